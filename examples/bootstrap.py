"""Least squares on bootstrap resamples of the training rows."""

import numpy as np

from harness import Fit, NormalMixture, Problem, Unsupported


def fit(problem: Problem, *, resamples: int = 200) -> Fit:
    if problem.model.likelihood != "gaussian" or problem.y.ndim > 1:
        raise Unsupported("This example does regression with one output.")
    rng = np.random.default_rng(problem.seed)
    x = np.insert(problem.x, 0, 1, axis=1)
    y = problem.y
    n = len(y)
    lines = np.array([np.linalg.lstsq(x[i], y[i])[0] for i in rng.integers(n, size=(resamples, n))])
    noise_sd = np.std(y - x @ lines.mean(axis=0), ddof=x.shape[1])
    return Fit(
        predict=lambda new: NormalMixture(np.insert(new, 0, 1, axis=1) @ lines.T, noise_sd),
        own_model=True,
    )
