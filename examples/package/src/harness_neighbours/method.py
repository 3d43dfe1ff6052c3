"""The targets of the nearest training points, as draws."""

import numpy as np
from scipy.spatial import KDTree

from harness import Fit, Problem, Samples, Unsupported


def fit(problem: Problem, *, k: int = 20) -> Fit:
    if problem.model.likelihood != "gaussian" or problem.y.ndim > 1:
        raise Unsupported("This example does regression with one output.")
    tree = KDTree(problem.x)

    def predict(x: np.ndarray) -> Samples:
        nearest = tree.query(x, min(k, len(problem.y)))[1]
        return Samples(np.sort(problem.y[nearest], axis=1))

    return Fit(predict=predict, own_model=True)
