"""Run a NumPyro function at given values, and read the sites of its trace."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import jax.numpy as jnp
from numpyro import distributions, handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer import init_to_uniform

from harness.base.errors import InputError
from harness.base.tensors import Key, Tensor

Call: TypeAlias = Callable[[], object]  # a user's function, with its arguments filled in
Site: TypeAlias = Mapping[str, Any]  # NumPyro's record of one statement, such as `sample`
Trace: TypeAlias = Mapping[str, Site]
Distribution: TypeAlias = distributions.Distribution

_WRAPPERS = (
    distributions.ExpandedDistribution,
    distributions.Independent,
    distributions.MaskedDistribution,
)


def run(
    call: Call,
    unconstrained: Mapping[str, Tensor],
    *,
    key: Key = 0,
    unseen: str | None = None,
) -> Trace:
    """The trace in which the latent sites take these values, moved into their supports.

    Where new rows or groups make a site larger, its further elements are drawn from its prior.
    The site named `unseen` gets a placeholder, which spares drawing a y that nothing needs.
    """

    def value_of(site: Site) -> Tensor | None:
        """The value to give a site. None leaves it to NumPyro."""
        if site["type"] != "sample":
            return None
        shape = site["fn"].shape(site["kwargs"]["sample_shape"])
        if site["name"] == unseen:
            return site["fn"].support.feasible_like(jnp.zeros(shape, _type_of_values(site)))
        if site["name"] not in unconstrained:
            return None
        transform = biject_to(site["fn"].support)
        free = unconstrained[site["name"]]
        if math.prod(transform.inverse_shape(shape)) > free.size:
            return _extended(site, free, transform.inverse_shape(shape))
        # Within `scan` this is the whole series, of which NumPyro takes the step's own part.
        return transform(free)

    substituted = handlers.substitute(handlers.seed(call, key), substitute_fn=value_of)
    return trace_of(substituted)


def first_run(call: Call) -> Trace:
    """A trace at any values within the supports, for when the sites are not yet known."""
    started = handlers.substitute(handlers.seed(call, 0), substitute_fn=init_to_uniform)
    with without_validation():
        return trace_of(started)


def trace_of(call: Call) -> Trace:
    """Run the function, and record its sites, unseen by any handlers around this call.

    A method may be a NumPyro program itself. It must not take these sites for its own.
    """
    with handlers.block():
        return handlers.trace(call).get_trace()


def without_validation() -> AbstractContextManager[None]:
    """A context in which NumPyro neither checks nor warns, for values that are only tried."""
    return distributions.distribution.validation_enabled(False)


def _type_of_values(site: Site) -> type:
    return int if site["fn"].support.is_discrete else float


def _extended(site: Site, free: Tensor, larger_shape: tuple[int, ...]) -> Tensor:
    """The site's value: the known elements first, and draws from its prior after them."""
    independent_axes = len(site["fn"].shape(site["kwargs"]["sample_shape"]))
    independent_axes -= len(unwrapped(site["fn"]).event_shape)
    if free.shape[independent_axes:] != tuple(larger_shape[independent_axes:]):
        raise InputError(
            f"New rows enlarge the site '{site['name']}', whose elements are not independent, so "
            "the model cannot predict them. State it by independent parts, such as a walk by its "
            "steps; or compare the posteriors alone, with --no-hold-out."
        )
    drawn = site["fn"].sample(site["kwargs"]["rng_key"], site["kwargs"]["sample_shape"])
    known = leading_part(free.shape[:independent_axes])
    # The support may differ by element, so the known ones are transformed in their places.
    in_place = jnp.zeros(larger_shape).at[known].set(free)
    return drawn.at[known].set(biject_to(site["fn"].support)(in_place)[known])


def leading_part(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Where an array of this shape lies within one that new rows have enlarged."""
    return tuple(slice(length) for length in shape)


def log_jacobian(trace: Trace, unconstrained: Mapping[str, Tensor]) -> Tensor:
    """The log Jacobian of moving the values into their supports, as `run` did for this trace."""
    total = 0.0
    for name, free in unconstrained.items():
        transform = biject_to(trace[name]["fn"].support)
        total = total + transform.log_abs_det_jacobian(free, trace[name]["value"]).sum()
    return total


def log_density(trace: Trace, without: str | None = None) -> Tensor:
    """The summed log probability of all the trace's sites, or of all but one."""
    sites = [site for name, site in trace.items() if site["type"] == "sample" and name != without]
    return sum(log_probability(site).sum() for site in sites)


def named_values(trace: Trace, largest_derived: int) -> dict[str, Tensor]:
    """The values of the latent sites, and of deterministic ones with at most so many elements."""
    values = {}
    for name, site in trace.items():
        is_derived = site["type"] == "deterministic"
        if is_latent(site) or (is_derived and jnp.size(site["value"]) <= largest_derived):
            values[name] = site["value"]
    return values


def unconstrained_theta(call: Call, values: Mapping[str, Tensor]) -> Tensor:
    """The inverse of `run`: from each latent site's value, in the order of `theta`."""
    substituted = handlers.substitute(handlers.seed(call, 0), data=values)
    with without_validation():
        trace = trace_of(substituted)
    parts = [biject_to(trace[name]["fn"].support).inv(value) for name, value in values.items()]
    return jnp.concatenate([part.ravel() for part in parts])


def log_probability(site: Site, distribution: Distribution | None = None) -> Tensor:
    """The terms of the site's log probability, with its mask and scale.

    `distribution` may be the site's own `by_element`, which keeps more terms apart.
    """
    distribution = distribution or site["fn"]
    # NumPyro would check a NumPy value against the support in NumPy, which fails on a latent bound.
    terms = distribution.log_prob(jnp.asarray(site["value"]))
    if site["scale"] is None:
        return terms
    # The scale has the site's batch shape, and `distribution` may keep more axes apart.
    scale = jnp.asarray(site["scale"])
    opened_axes = len(site["fn"].event_shape) - len(distribution.event_shape)
    return scale.reshape(scale.shape + (1,) * opened_axes) * terms


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def is_observed(site: Site) -> bool:
    """Whether the site has data. A `numpyro.factor` counts too."""
    return site["type"] == "sample" and site["is_observed"]


def by_element(distribution: Distribution) -> Distribution:
    """The distribution without the `to_event` that would sum over the rows."""
    while isinstance(distribution, distributions.Independent):
        distribution = distribution.base_dist
    return distribution


def unwrapped(distribution: Distribution) -> Distribution:
    """The distribution without any `expand`, `to_event` or `mask`."""
    while isinstance(distribution, _WRAPPERS):
        distribution = distribution.base_dist
    return distribution


def counted_elements(site: Site) -> Tensor:
    """For each element of the site's value, whether no mask leaves it out."""
    shape = jnp.shape(site["value"])
    distribution = site["fn"]
    is_counted = jnp.ones(shape, bool)
    while isinstance(distribution, _WRAPPERS):
        if isinstance(distribution, distributions.MaskedDistribution):
            mask = jnp.asarray(distribution._mask)  # NumPyro has no public name for it
            is_counted &= mask.reshape(mask.shape + (1,) * len(distribution.event_shape))
        distribution = distribution.base_dist
    return is_counted
