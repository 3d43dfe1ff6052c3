"""A correlated normal posterior: long and thin, along directions that are not its axes.

    theta ~ N(0, R diag(s²) R')

The sds s are evenly spaced on a log scale around 1, and R is a random rotation, the same in every
repeat.

It tests whether a method learns correlations. A sampler with a diagonal metric has to cross the
longest direction in steps that suit the shortest, and a mean-field fit is far too narrow.
"""

import numpy as np

from harness import InputError, Model, Repeat, Task
from harness.base.tensors import Tensor

_ROTATION_SEED = 0


def make(repeat: Repeat, *, dimensions: int = 50, ratio: float = 100.0) -> Task:
    """`ratio` is the largest of the sds s over the smallest, so by default they span 0.1 to 10."""
    if dimensions < 2 or not 1 <= ratio < np.inf:
        raise InputError(
            f"Keep dimensions at least 2 and ratio at least 1; got {dimensions} and {ratio}."
        )
    sds = np.geomspace(ratio**-0.5, ratio**0.5, dimensions)
    normals = np.random.default_rng(_ROTATION_SEED).standard_normal((dimensions, dimensions))
    directions = np.linalg.qr(normals).Q  # one in each column

    def log_density(theta: Tensor) -> Tensor:
        standardised = theta @ (directions / sds)
        return -0.5 * (standardised**2).sum()

    def draw(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        return {"theta": rng.normal(0, sds, (n, dimensions)) @ directions.T}

    return Task(model=Model.from_log_density(log_density, dimensions), reference=draw)
