"""The law of a distribution of torch, Pyro or NumPyro.

It is taken apart down to named families wherever that is possible. Their parameters are then
plain arrays in double precision, and logits stay logits.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax, logit

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.predictives.univariates.copies import TENSOR_LIBRARIES, libraries_of, library_of
from harness.predictives.univariates.families import ScipyFamily, flat_copy, named_family
from harness.predictives.univariates.foreign import ForeignUnivariate, TransformedUnivariate
from harness.predictives.univariates.interface import Univariate
from harness.predictives.univariates.mixtures import FiniteUnivariate, MixtureUnivariate
from harness.predictives.univariates.shapes import require_one_a_point
from harness.predictives.univariates.tensors import DoubleCopy

Shape = tuple[int, ...]

# By the libraries' name: SciPy's, and its parameters from their attributes.
_FAMILIES: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "Normal": ("norm", lambda loc, scale: {"loc": loc, "scale": scale}),
    "StudentT": ("t", lambda df, loc, scale: {"df": df, "loc": loc, "scale": scale}),
    "Laplace": ("laplace", lambda loc, scale: {"loc": loc, "scale": scale}),
    "Logistic": ("logistic", lambda loc, scale: {"loc": loc, "scale": scale}),
    "Cauchy": ("cauchy", lambda loc, scale: {"loc": loc, "scale": scale}),
    "Gumbel": ("gumbel_r", lambda loc, scale: {"loc": loc, "scale": scale}),
    "LogNormal": ("lognorm", lambda loc, scale: {"s": scale, "scale": np.exp(loc)}),
    "HalfNormal": ("halfnorm", lambda scale: {"scale": scale}),
    "HalfCauchy": ("halfcauchy", lambda scale: {"scale": scale}),
    "Exponential": ("expon", lambda rate: {"scale": 1 / rate}),
    "Gamma": ("gamma", lambda concentration, rate: {"a": concentration, "scale": 1 / rate}),
    "InverseGamma": ("invgamma", lambda concentration, rate: {"a": concentration, "scale": rate}),
    "Pareto": ("pareto", lambda alpha, scale: {"b": alpha, "scale": scale}),
    "Weibull": ("weibull_min", lambda concentration, scale: {"c": concentration, "scale": scale}),
    "Beta": (
        "beta",
        lambda concentration1, concentration0: {"a": concentration1, "b": concentration0},
    ),
    "Uniform": ("uniform", lambda low, high: {"loc": low, "scale": high - low}),
    "Poisson": ("poisson", lambda rate: {"mu": rate}),
    "Bernoulli": ("bernoulli", lambda logits: {"logits": logits}),
    "Binomial": ("binom", lambda total_count, logits: {"n": total_count, "logits": logits}),
    "Geometric": ("nbinom", lambda logits: {"n": 1, "logits": logits}),
    # The libraries count successes up to so many failures, and SciPy the reverse.
    "NegativeBinomial": (
        "nbinom",
        lambda total_count, logits: {"n": total_count, "logits": -logits},
    ),
    "GammaPoisson": (
        "nbinom",
        lambda concentration, rate: {"n": concentration, "logits": np.log(rate)},
    ),
}
_WRAPPERS = {"Independent", "ExpandedDistribution", "MaskedDistribution"}


def is_of_tensors(d: object) -> bool:
    return bool(libraries_of(d) & TENSOR_LIBRARIES) and hasattr(d, "log_prob")


def law_of_tensors(d: Any) -> Univariate:
    return _law(d, _shape_of_batch(d))


def logits_of_classes(d: Any) -> Array | None:
    """Shape (points, classes), if `d` is a categorical distribution whose classes have no order."""
    inner = _unwrapped(d)
    if next(_kinds(inner), "") != "Categorical":
        return None
    return _log_probabilities(inner, _shape_of_batch(d)).T


def _shape_of_batch(d: Any) -> Shape:
    """`to_event` only says how densities are summed, so its axes may be the points'."""
    shape = (*d.batch_shape, *d.event_shape)
    has_outputs = bool(d.event_shape) and math.prod(shape[1:]) > 1
    if has_outputs or _unwrapped(d).event_shape:
        raise InputError(
            f"Each point's distribution must be of one number, but its event shape is "
            f"{tuple(d.event_shape)}. For several outputs use MultivariateNormal or Samples."
        )
    require_one_a_point(shape)
    return shape


def _unwrapped(d: Any) -> Any:
    while _WRAPPERS.intersection(_kinds(d)):
        d = d.base_dist
    return d


def _kinds(d: Any) -> Iterator[str]:
    """The names of the libraries' classes that have the density of `d`, its own first."""
    for kind in type(d).__mro__:
        if library_of(kind) in TENSOR_LIBRARIES:
            yield kind.__name__.removesuffix("Probs").removesuffix("Logits")
        # Pyro's wrappers of torch's classes add only checks and care with rounding.
        if "log_prob" in vars(kind) and kind.__module__ != "pyro.distributions.torch":
            return


def _law(d: Any, shape: Shape) -> Univariate:
    """The batch of `d`, broadcast to `shape` and flattened."""
    d = _unwrapped(d)
    for kind in _kinds(d):
        if kind in _FAMILIES:
            return _named(d, kind, shape)
        if kind in _COMPOSITES and (law := _COMPOSITES[kind](d, shape)):
            return law
    return _foreign(d, shape)


def _named(d: Any, kind: str, shape: Shape) -> Univariate:
    name, convert = _FAMILIES[kind]
    given = {key: _parameter(d, key) for key in inspect.signature(convert).parameters}
    with np.errstate(divide="ignore", invalid="ignore"):  # invalid parameters are refused next
        parameters = convert(**given)
    return named_family(name, parameters, shape)


def _parameter(d: Any, name: str) -> Array:
    if name == "logits" and not _was_given_logits(d):
        return logit(_parameter(d, "probs"))
    return as_floats(getattr(d, name), name)


def _was_given_logits(d: Any) -> bool:
    """The other of logits and probabilities is derived in single precision, and saturates."""
    if any(kind.__name__.endswith("Probs") for kind in type(d).__mro__):
        return False
    # Torch keeps whichever it derived too, and the one that it was given as `_param`.
    return "logits" in vars(d) and getattr(d, "_param", d.logits) is d.logits


def _log_probabilities(d: Any, shape: Shape) -> Array:
    """Of a categorical distribution, with shape (classes, points)."""
    if hasattr(d, "cutpoints") and hasattr(d, "predictor"):
        logs = _ordered_logistic(_parameter(d, "predictor"), _parameter(d, "cutpoints"))
    elif _was_given_logits(d):
        logs = _parameter(d, "logits")
    else:
        with np.errstate(divide="ignore"):
            logs = np.log(_parameter(d, "probs"))
    classes = logs.shape[-1]
    return flat_copy(log_softmax(logs, axis=-1), (*shape, classes)).reshape(-1, classes).T


def _ordered_logistic(predictor: Array, cutpoints: Array) -> Array:
    """log(σ(upper) − σ(lower)) between each two cutpoints, as a product that does not cancel."""
    cuts = cutpoints - predictor[..., None]
    beyond = np.full((*cuts.shape[:-1], 1), np.inf)
    lower = np.concatenate([-beyond, cuts], axis=-1)
    upper = np.concatenate([cuts, beyond], axis=-1)
    with np.errstate(divide="ignore"):
        return log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))


def _finite(d: Any, shape: Shape) -> Univariate:
    return FiniteUnivariate(_log_probabilities(d, shape))


def _mixture(d: Any, shape: Shape) -> Univariate | None:
    mixing = d.mixing_distribution if hasattr(d, "mixing_distribution") else d.mixture_distribution
    log_weights = _log_probabilities(_unwrapped(mixing), shape)
    count = len(log_weights)
    if hasattr(d, "component_distributions"):
        parts = [_law(each, shape) for each in d.component_distributions]
    else:
        whole = _law(d.component_distribution, (*shape, count))
        parts = [whole.take(np.arange(part, whole.size, count)) for part in range(count)]
    if len({part.is_discrete for part in parts}) > 1:
        return None
    return MixtureUnivariate(parts, log_weights)


def _zero_inflated(d: Any, shape: Shape) -> Univariate | None:
    if not d.base_dist.support.is_discrete:
        return None
    if "gate_logits" in vars(d):
        logits = flat_copy(_parameter(d, "gate_logits"), shape)
    else:
        logits = flat_copy(logit(_parameter(d, "gate")), shape)
    zero = FiniteUnivariate(np.zeros((1, len(logits))))
    return MixtureUnivariate(
        [zero, _law(d.base_dist, shape)], log_expit(np.array([logits, -logits]))
    )


def _transformed(d: Any, shape: Shape) -> Univariate | None:
    if d.base_dist.support.is_discrete or _unwrapped(d.base_dist).event_shape:
        return None
    base = _law(d.base_dist, shape)
    return _rescaled(base, d.transforms, shape) or _monotone(base, d, shape)


def _rescaled(base: Univariate, transforms: list[Any], shape: Shape) -> Univariate | None:
    """A named family stays one if it is only shifted and stretched."""
    if not isinstance(base, ScipyFamily):
        return None
    for transform in transforms:
        if type(transform).__name__ != "AffineTransform":
            return None
        shift, factor = (flat_copy(_parameter(transform, name), shape) for name in ("loc", "scale"))
        if not (factor > 0).all():
            return None
        base = base.rescaled(shift, factor)
    return base


def _monotone(base: Univariate, d: Any, shape: Shape) -> Univariate | None:
    """None where the transforms fold the line over."""
    if any(type(step).__name__ == "AbsTransform" for step in d.transforms):
        return None
    copy = DoubleCopy(d, shape)
    steps = copy.distribution.transforms
    forward = copy.batched(partial(_applied, steps))
    inverse = copy.batched(partial(_applied, [step.inv for step in reversed(steps)]))
    lower, upper = forward(base.quantiles(np.array([0.25, 0.75])))
    return TransformedUnivariate(
        base=base,
        forward=forward,
        inverse=inverse,
        own_log_density=copy.batched(copy.distribution.log_prob),
        signs=np.where(upper < lower, -1.0, 1.0),
        ends=_ends(d, shape),
    )


def _applied(transforms: list[Any], value: Any) -> Any:
    for transform in transforms:
        value = transform(value)
    return value


def _foreign(d: Any, shape: Shape) -> Univariate:
    copy = DoubleCopy(d, shape)
    own = copy.distribution
    is_discrete = bool(d.support.is_discrete)
    return ForeignUnivariate(
        name=type(d).__name__,
        has_whole_values=is_discrete,
        own_cdf=None if is_discrete else copy.batched(own.cdf),
        own_log_density=copy.batched(own.log_prob),
        ends=_ends(d, shape),
        stated_moments=_stated_moments(copy),
    )


def _stated_moments(copy: DoubleCopy) -> Array | None:
    try:
        mean = copy.computed(lambda: copy.distribution.mean)
        variance = copy.computed(lambda: copy.distribution.variance)
    except NotImplementedError:
        return None
    return np.array([mean, np.sqrt(np.maximum(variance, 0))])


def _ends(d: Any, shape: Shape) -> Array:
    """Of the support, with shape (2, points)."""
    low = as_floats(getattr(d.support, "lower_bound", -np.inf), "The support")
    high = as_floats(getattr(d.support, "upper_bound", np.inf), "The support")
    return np.array([flat_copy(low, shape), flat_copy(high, shape)])


# Distributions that are made of others. None means that this one cannot be taken apart.
_COMPOSITES: dict[str, Callable[[Any, Shape], Univariate | None]] = {
    "Categorical": _finite,
    "MixtureSameFamily": _mixture,
    "MixtureGeneral": _mixture,
    "ZeroInflated": _zero_inflated,
    "ZeroInflatedDistribution": _zero_inflated,
    "TransformedDistribution": _transformed,
}
