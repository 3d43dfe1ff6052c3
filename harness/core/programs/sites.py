"""Run a NumPyro function, and find out what its sites are."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions, handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer import init_to_uniform

from harness.base.arrays import Array, require
from harness.base.errors import InputError
from harness.base.wording import listed_quoted

Function = Callable[..., Any]
Trace = Mapping[str, Mapping[str, Any]]

_WRAPPERS = (
    distributions.ExpandedDistribution,
    distributions.Independent,
    distributions.MaskedDistribution,
)


@dataclass(frozen=True)
class Sites:
    """`shapes` are those of the latent sites, unconstrained.

    per_row: the latent sites that grow with the rows.
    is_rowwise: False where y has one joint density, as in a Gaussian process.
    """

    shapes: dict[str, tuple[int, ...]]
    per_row: frozenset[str]
    observed: str
    family: type
    is_discrete: bool
    classes: int
    is_rowwise: bool

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def split(self, theta: Any) -> dict[str, Any]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), jnp.split(theta, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}


def run(
    function: Function, x: Any, y: Any, unconstrained: Mapping[str, Any], key: Any = 0
) -> tuple[Trace, Any]:
    """The trace at these values, and the log Jacobian of constraining them.

    Where new rows or groups make a site larger, its further elements are drawn from its prior.
    """
    jacobians = []

    def constrained(site: Mapping[str, Any]) -> Any:
        if site["type"] != "sample" or site["name"] not in unconstrained:
            return None
        transform, free = biject_to(site["fn"].support), unconstrained[site["name"]]
        jacobians.append(transform.log_abs_det_jacobian(free, value := transform(free)).sum())
        is_larger = math.prod(site["fn"].shape(site["kwargs"]["sample_shape"])) > value.size
        return _extended(site, value) if is_larger else value

    substituted = handlers.substitute(handlers.seed(function, key), substitute_fn=constrained)
    return handlers.trace(substituted).get_trace(x, y), sum(jacobians)


def _extended(site: Mapping[str, Any], known: Any) -> Any:
    joint = tuple(by_element(site["fn"]).event_shape)
    if known.shape[known.ndim - len(joint) :] != joint:
        raise InputError(
            f"New rows enlarge '{site['name']}', whose elements are not independent, so the model "
            "cannot predict. State it by independent parts, or give the task no test rows."
        )
    drawn = site["fn"].sample(site["kwargs"]["rng_key"], site["kwargs"]["sample_shape"])
    return drawn.at[tuple(map(slice, known.shape))].set(known)


def log_probability(site: Mapping[str, Any], distribution: Any = None) -> Any:
    """Of the site's value, with its scale. `distribution` may be its own, `by_element`."""
    distribution = distribution or site["fn"]
    terms = distribution.log_prob(site["value"])
    if site["scale"] is None:
        return terms
    # The scale has the site's batch shape, and `distribution` may keep more axes apart.
    scale = jnp.asarray(site["scale"])
    opened_axes = len(site["fn"].event_shape) - len(distribution.event_shape)
    return scale.reshape(scale.shape + (1,) * opened_axes) * terms


def by_element(distribution: Any) -> Any:
    """Without the `to_event` that would sum over the rows."""
    while isinstance(distribution, distributions.Independent):
        distribution = distribution.base_dist
    return distribution


def innermost(distribution: Any) -> Any:
    while isinstance(distribution, _WRAPPERS):
        distribution = distribution.base_dist
    return distribution


def inspect_sites(function: Function, x: Array, y: Array) -> Sites:
    """Refuses what no method here can infer."""
    are_whole = bool((y == np.rint(y)).all())
    trace = _first_trace(function, x, y.astype(int) if are_whole else y)
    name = _observed_name(trace, y)
    _refuse_unusable(trace)
    observed, shapes = by_element(trace[name]["fn"]), _latent_shapes(trace)
    if not shapes:
        raise InputError("The model samples no latent site, so there is nothing to infer.")
    is_discrete, family = bool(observed.support.is_discrete), type(innermost(observed))
    if is_discrete:
        require(y == np.rint(y), y, f"y must hold whole numbers for {family.__name__}")
    shape = tuple(observed.batch_shape + observed.event_shape)
    if not _broadcasts_to(shape, y.shape):
        raise InputError(
            f"The distribution of '{name}' has shape {shape}, and y has {y.shape}. Give it one "
            "set of parameters a row: x is 2-D, so a single input is x[:, 0]."
        )
    if not jax.tree.leaves(observed.support):  # bounds that are parameters may yet move
        rule = f"y must lie in the support of {family.__name__}"
        is_allowed = np.asarray(observed.support(y))
        require(is_allowed.reshape(is_allowed.shape + (1,) * (y.ndim - is_allowed.ndim)), y, rule)
    is_categorical = issubclass(
        family, distributions.CategoricalProbs | distributions.CategoricalLogits
    )
    return Sites(
        shapes=shapes,
        per_row=_growing_sites(function, x, y.astype(int) if is_discrete else y, shapes),
        observed=name,
        family=family,
        is_discrete=is_discrete,
        classes=innermost(observed).probs.shape[-1] if is_categorical else 0,
        is_rowwise=len(observed.event_shape) < y.ndim,
    )


def _first_trace(function: Function, x: Array, y: Array) -> Trace:
    started = handlers.substitute(handlers.seed(function, 0), substitute_fn=init_to_uniform)
    with distributions.distribution.validation_enabled(False):
        return handlers.trace(started).get_trace(x, y)


def _observed_name(trace: Trace, y: Array) -> str:
    observed = [n for n, site in trace.items() if site["type"] == "sample" and site["is_observed"]]
    names = [name for name in observed if np.array_equal(trace[name]["value"], y)]
    if len(names) != 1:
        raise InputError(
            "The model must observe y, unchanged, at one site: numpyro.sample('y', ..., obs=y)."
        )
    return names[0]


def _refuse_unusable(trace: Trace) -> None:
    def named(test: Callable[[Mapping[str, Any]], Any]) -> str:
        names = [name for name, site in trace.items() if test(site)]
        return listed_quoted(names) if names else ""

    if names := named(lambda site: _is_latent(site) and site["fn"].support.is_discrete):
        raise InputError(
            f"The model has discrete latent sites ({names}), and the methods take continuous ones "
            "only. Sum them out, for instance with MixtureSameFamily."
        )
    if names := named(lambda site: site["type"] == "param"):
        raise InputError(f"Nothing would infer the numpyro.param {names}. Sample it from a prior.")
    if names := named(lambda s: s["type"] == "plate" and s["args"][1] not in (None, s["args"][0])):
        raise InputError(f"The plate {names} subsamples its rows. Remove subsample_size.")


def _is_latent(site: Mapping[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _latent_shapes(trace: Trace) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(biject_to(site["fn"].support).inverse_shape(jnp.shape(site["value"])))
        for name, site in trace.items()
        if _is_latent(site)
    }


def _growing_sites(
    function: Function, x: Array, y: Array, shapes: Mapping[str, tuple[int, ...]]
) -> frozenset[str]:
    """Found by repeating a row, which adds no new group."""
    try:
        longer = _first_trace(function, *(np.concatenate([each, each[-1:]]) for each in (x, y)))
    except (ValueError, TypeError):  # the function has its number of rows written in
        return frozenset()
    return frozenset(n for n, shape in _latent_shapes(longer).items() if shape != shapes.get(n))


def _broadcasts_to(shape: tuple[int, ...], whole: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], whole[::-1], strict=False)
    return len(shape) <= len(whole) and all(own in (1, wanted) for own, wanted in pairs)
