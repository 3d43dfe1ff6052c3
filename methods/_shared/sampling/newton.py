"""The mode near a given point, by Newton's method.

`refine_mode` is for a sampler that is already close, and wants the exact top and its shape.
Newton's steps do not depend on the parameters' units or correlations, so they finish where Adam
crawls. Each takes a Hessian, so a search from far away is left to `survey_modes`.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.density import Data, Density
from harness.core.search.mode import sds_from_top

from ..compilation.compiling import compiled

_MOST_PARAMETERS = 1000  # each step decomposes a matrix of this many rows
_MOST_STEPS = 40
_MOST_HALVINGS = 30  # of one step
_CLOSE = 0.01  # to the top, in sds: the search ends
_CLOSE_ENOUGH = 1.0  # for a search that gets no further, as at the kink of a ReLU
_FLATTEST = 1e-14  # of the curvatures, relative to those along the axes: the rest is rounding


class Bowl(NamedTuple):
    """A mode, and coordinates u in which the posterior is round there: `theta + root @ u`."""

    theta: Array  # (parameters,)
    root: Array  # (parameters, parameters)


class _Expansion(NamedTuple):
    """The log density around a point, to second order."""

    log_density: Tensor
    gradient: Tensor  # (parameters,)
    hessian: Tensor  # (parameters, parameters)


def refine_mode(density: Density, start: Array, data: Data) -> Bowl | None:
    """Climb by steps of H⁻¹ g, for the gradient g and the curvature H. Call it in double precision.

    Column i of the result's root moves mainly parameter i. None for very many parameters, and
    where there is no mode, as in a funnel.
    """
    if len(start) > _MOST_PARAMETERS:
        return None
    density = density.exact()
    theta = start
    mode = None
    for _ in range(_MOST_STEPS):
        here = jax.device_get(_expand(density, theta, data))
        spend(1 + len(theta))  # the gradient, and its change along each axis
        if not (np.isfinite(here.hessian).all() and np.isfinite(here.gradient).all()):
            return None

        root, is_concave = _inverse_root(-here.hessian)
        distance = sds_from_top(here.gradient, root)
        is_at_top = is_concave and distance < _CLOSE_ENOUGH
        mode = Bowl(theta, root) if is_at_top else None
        if distance < _CLOSE:
            break

        newton_step = root @ (here.gradient @ root)
        higher = _first_higher(density, theta, newton_step, here.log_density, data)
        if higher is None:
            break
        theta = higher
    return mode


def _inverse_root(curvature: Array) -> tuple[Array, bool]:
    """A root of the curvature's inverse, and whether the curvature is positive in every direction.

    The root is D V |Λ|^(−1/2) V', where D scales the curvature's diagonal to 1, and V Λ V' is the
    scaled curvature. Taking |Λ| turns a negative curvature round, so that a step still goes uphill.
    """
    diagonal = np.abs(curvature.diagonal())
    units = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    values, vectors = np.linalg.eigh(units[:, None] * curvature * units)
    lengths = np.maximum(np.abs(values), _FLATTEST) ** -0.5
    root = units[:, None] * (vectors * lengths) @ vectors.T
    return root, bool(values.min() > _FLATTEST)


def _first_higher(
    density: Density, theta: Array, step: Array, to_beat: float, data: Data
) -> Array | None:
    """The step's end, or its half's, and so on: the first whose log density exceeds `to_beat`."""
    for halvings in range(_MOST_HALVINGS):
        tried = theta + step / 2**halvings
        spend(1)
        log_density, _ = density.value_and_gradient(tried, data)
        if log_density > to_beat:
            return tried
    return None


@partial(compiled, as_one_kernel=False)
def _expand(density: Density, theta: Tensor, data: Data) -> _Expansion:
    def value_and_gradient(point: Tensor) -> tuple[Tensor, Tensor]:
        return jax.value_and_grad(density.log_density)(point, data)

    (log_density, gradient), changes_along = jax.linearize(value_and_gradient, theta)

    def hessian_times(direction: Tensor) -> Tensor:
        _, change_of_gradient = changes_along(direction)
        return change_of_gradient

    # A column at a time, since all at once would take rows times parameters of memory.
    hessian = jax.lax.map(hessian_times, jnp.eye(len(theta)))
    return _Expansion(log_density, gradient, hessian)
