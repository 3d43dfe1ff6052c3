"""Observed values must lie in their distributions' supports, whatever the parameters are.

Where a bound can pass the data, the posterior ends at a wall. Samplers diverge there, and
variational methods, whose gradients do not show the wall, settle beyond it.
"""

from collections import defaultdict
from collections.abc import Callable

import jax
import numpy as np

from harness.base.arrays import Array, require
from harness.base.errors import InputError
from harness.core.programs.numpyro.tracing import (
    Site,
    Trace,
    counted_elements,
    is_observed,
    unwrapped,
    without_validation,
)
from harness.core.programs.refusals import TRIED_VALUES


def check_supports(trace_at: Callable[[Array], Trace], size: int) -> None:
    """Raise if observed values lie outside their support, at any `theta` that is tried.

    `trace_at` takes a `theta` of this size.
    """
    allowed: dict[str, list[Array]] = defaultdict(list)  # by site: at each value that was tried
    with jax.enable_x64(True), without_validation():
        for value in TRIED_VALUES:
            trace = trace_at(np.full(size, value))
            observed = [site for site in trace.values() if is_observed(site)]
            for site in observed:
                if not any(np.isnan(limit).any() for limit in _limits(site)):
                    allowed[site["name"]].append(_is_allowed(site))
            if not any(map(_limits, observed)):  # then no parameter can change a support
                break

    for name, tried in allowed.items():
        values = np.asarray(trace[name]["value"])
        family = type(unwrapped(trace[name]["fn"])).__name__
        depends_on_theta = np.any(tried, axis=0) != np.all(tried, axis=0)
        if np.any(depends_on_theta):
            raise InputError(
                f"The site '{name}' has a {family} whose bound is a parameter, and the prior lets "
                f"that bound pass the data, which run from {values.min():.6g} to "
                f"{values.max():.6g}. No method can follow such a wall. Give the bound a prior "
                "that starts beyond the data, such as a TruncatedNormal with `low` or `high`."
            )
        require(tried[0], values, f"{name} must lie in the support of {family}")


def _limits(site: Site) -> list[Array]:
    """The bounds of its support that are arrays, and so may be parameters."""
    return jax.tree.leaves(unwrapped(site["fn"]).support)


def _is_allowed(site: Site) -> Array:
    """For each element of the site's value, whether it lies in the support or under a mask."""
    value = np.asarray(site["value"])
    support = unwrapped(site["fn"]).support
    # A support may judge the last axes together, as that of a simplex does.
    is_inside = np.asarray(support(value))
    is_inside = is_inside.reshape(is_inside.shape + (1,) * support.event_dim)
    is_inside = np.broadcast_to(is_inside, np.broadcast_shapes(is_inside.shape, value.shape))
    extra_axes = tuple(range(is_inside.ndim - value.ndim))
    return is_inside.all(axis=extra_axes) | ~np.asarray(counted_elements(site))
