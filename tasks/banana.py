"""A curved posterior: a normal one, bent into a parabola (Haario et al. 1999).

    x1 ~ N(0, 10²)
    x2 ~ N(0.03 (x1² − 100), 1)

It tests a dependence that no covariance shows: x1 and x2 are uncorrelated, yet x1 nearly decides
x2. The mode lies at the bend, so a normal fitted there misses both arms.
"""

import numpy as np
import numpyro
from numpyro import distributions

from harness import InputError, Model, Repeat, Task
from harness.base.tensors import Tensor

_X1_SD = 10.0


def make(repeat: Repeat, *, curvature: float = 0.03) -> Task:
    """`curvature` takes the place of 0.03. At 0 the posterior is normal."""
    if not np.isfinite(curvature):
        raise InputError(f"curvature must be finite; got {curvature}.")

    def parabola(x1: Tensor) -> Tensor:
        return curvature * (x1**2 - _X1_SD**2)  # whose mean is 0

    def banana() -> None:
        x1 = numpyro.sample("x1", distributions.Normal(0, _X1_SD))
        numpyro.sample("x2", distributions.Normal(parabola(x1), 1))

    def draw(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        x1 = rng.normal(0, _X1_SD, n)
        return {"x1": x1, "x2": rng.normal(parabola(x1), 1, n)}

    return Task(model=Model.from_numpyro(banana, data={}), reference=draw)
