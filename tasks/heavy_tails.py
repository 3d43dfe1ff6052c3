"""A posterior with heavy tails: independent Student's t variables, with 3 degrees of freedom.

    p(theta[i]) ∝ (1 + theta[i]² / 3)^−2

It tests the tails. A normal can match the middle and still have too little mass far out, where the
gradient fades and a chain is slow to arrive and to return.

With up to 4 degrees the square of theta has no variance, so scores of sds and of squares are
erratic here. Those of ranks, such as `true_ess`, are not.
"""

import jax.numpy as jnp
import numpy as np

from harness import InputError, Model, Repeat, Task
from harness.base.tensors import Tensor


def make(repeat: Repeat, *, dimensions: int = 10, degrees: float = 3.0) -> Task:
    """`degrees` are those of freedom. At 1 the posterior is Cauchy's."""
    if dimensions < 1 or not 1 <= degrees < np.inf:
        raise InputError(f"Keep dimensions and degrees at least 1; got {dimensions} and {degrees}.")

    def log_density(theta: Tensor) -> Tensor:
        return -(degrees + 1) / 2 * jnp.log1p(theta**2 / degrees).sum()

    def draw(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        return {"theta": rng.standard_t(degrees, (n, dimensions))}

    return Task(model=Model.from_log_density(log_density, dimensions), reference=draw)
