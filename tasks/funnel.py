"""A funnel (Neal 2003): one parameter sets the scale of all the others, as in a hierarchy.

    v ~ N(0, 3²)
    x ~ N(0, exp v)   each of nine, with the variance exp v

It tests a posterior whose width changes from place to place. A step that suits the mouth cannot
enter the neck, where v is low, and no normal fits both.
"""

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions

from harness import InputError, Model, Repeat, Task

_V_SD = 3.0


def make(repeat: Repeat, *, dimensions: int = 10, centred: bool = True) -> Task:
    """The same posterior in every repeat.

    Args:
        dimensions: v and the x together.
        centred: sample x itself. Otherwise z = x / exp(v / 2) is sampled, which is standard normal
            whatever v is, so that the same model has no neck.
    """
    if dimensions < 2:
        raise InputError(f"dimensions counts v too, so it must be at least 2; got {dimensions}.")

    def funnel() -> None:
        v = numpyro.sample("v", distributions.Normal(0, _V_SD))
        with numpyro.plate("others", dimensions - 1):
            if centred:
                numpyro.sample("x", distributions.Normal(0, jnp.exp(v / 2)))
            else:
                z = numpyro.sample("z", distributions.Normal(0, 1))
                numpyro.deterministic("x", jnp.exp(v / 2) * z)

    def draw(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        v = rng.normal(0, _V_SD, n)
        z = rng.standard_normal((n, dimensions - 1))
        x = np.exp(v / 2)[:, None] * z
        return {"v": v, "x": x} if centred else {"v": v, "z": z, "x": x}

    return Task(model=Model.from_numpyro(funnel, data={}), reference=draw)
