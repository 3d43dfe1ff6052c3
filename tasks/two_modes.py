"""A posterior with two modes: normals of unequal weight, too far apart for a chain to cross.

    theta[0] ~ 0.7 N(6, 1) + 0.3 N(−6, 1)
    theta[i] ~ N(0, 1)   each of the other nine

It tests whether a method finds both modes and weighs them rightly, or else says that it failed.
Within one mode every diagnostic looks fine. The origin lies midway, so that starts around it favour
neither.
"""

import jax.numpy as jnp
import numpy as np

from harness import InputError, Model, Repeat, Task
from harness.base.tensors import Tensor


def make(repeat: Repeat, *, dimensions: int = 10, gap: float = 12.0, weight: float = 0.3) -> Task:
    """The same posterior in every repeat.

    Args:
        gap: the distance between the modes, in sds.
        weight: of the mode below 0.
    """
    if not (dimensions >= 1 and 0 <= gap < np.inf and 0 < weight < 1):
        raise InputError("Keep dimensions >= 1, gap >= 0 and 0 < weight < 1.")
    centre = gap / 2

    def log_density(theta: Tensor) -> Tensor:
        lower = np.log(weight) - 0.5 * (theta[0] + centre) ** 2
        upper = np.log(1 - weight) - 0.5 * (theta[0] - centre) ** 2
        return jnp.logaddexp(lower, upper) - 0.5 * (theta[1:] ** 2).sum()

    def draw(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        theta = rng.standard_normal((n, dimensions))
        theta[:, 0] += rng.choice([-centre, centre], n, p=[weight, 1 - weight])
        return {"theta": theta}

    return Task(model=Model.from_log_density(log_density, dimensions), reference=draw)
