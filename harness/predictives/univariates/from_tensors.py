"""Turn a distribution of torch, Pyro or NumPyro into a `Univariate`.

It is taken apart down to named families wherever that is possible. Their parameters are then
plain arrays in double precision, and logits stay logits. What cannot be taken apart is computed by
the library's own functions. No library is imported, so their classes are known by name.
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
from harness.base.tensors import Tensor
from harness.predictives.univariates.copies import TENSOR_LIBRARIES, libraries_of, library_of
from harness.predictives.univariates.families import ScipyFamily, flat_copy, named_family
from harness.predictives.univariates.foreign import ForeignUnivariate, TransformedUnivariate
from harness.predictives.univariates.interface import Univariate
from harness.predictives.univariates.mixtures import FiniteUnivariate, MixtureUnivariate
from harness.predictives.univariates.shapes import require_one_a_point
from harness.predictives.univariates.tensors import DoubleCopy

Shape = tuple[int, ...]

# For each of the libraries' classes: SciPy's name for the family, and a function that gives SciPy's
# parameters. That function's arguments are named after the attributes that it needs.
_FAMILIES: dict[str, tuple[str, Callable[..., dict[str, Array | float]]]] = {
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
# Classes that leave the distribution of each single number as it is.
_WRAPPERS = {"Independent", "ExpandedDistribution", "MaskedDistribution"}


def is_of_tensors(distribution: object) -> bool:
    """Whether it is a distribution of torch, Pyro or NumPyro."""
    return bool(libraries_of(distribution) & TENSOR_LIBRARIES) and hasattr(distribution, "log_prob")


def univariate_of_tensors(distribution: Any) -> Univariate:
    """The univariate of a distribution for which `is_of_tensors` holds."""
    return _flattened(distribution, _shape_of_batch(distribution))


def logits_of_classes(distribution: Any) -> Array | None:
    """The logits, (points, classes), of a categorical distribution without order; else None."""
    inner = _unwrapped(distribution)
    if next(_kinds(inner), "") != "Categorical":
        return None
    return _log_probabilities(inner, _shape_of_batch(distribution)).T


def _shape_of_batch(distribution: Any) -> Shape:
    """The shape of the points, after checking that each has a distribution of one number.

    `to_event` only says how densities are summed, so the event's axes may be the points'.
    """
    shape = (*distribution.batch_shape, *distribution.event_shape)
    has_outputs = bool(distribution.event_shape) and math.prod(shape[1:]) > 1
    if has_outputs or _unwrapped(distribution).event_shape:
        raise InputError(
            f"Each point's distribution must be of one number, but its event shape is "
            f"{tuple(distribution.event_shape)}. For several outputs use MultivariateNormal or "
            "Samples."
        )
    require_one_a_point(shape)
    return shape


def _unwrapped(distribution: Any) -> Any:
    """The distribution inside any `_WRAPPERS`."""
    while _WRAPPERS.intersection(_kinds(distribution)):
        distribution = distribution.base_dist
    return distribution


def _kinds(distribution: Any) -> Iterator[str]:
    """The names of the libraries' classes whose density it has, from its own class upwards.

    They end at the class that defines `log_prob`, since the bases of that have other densities.
    """
    for kind in type(distribution).__mro__:
        if library_of(kind) in TENSOR_LIBRARIES:
            yield kind.__name__.removesuffix("Probs").removesuffix("Logits")
        # Pyro's wrappers of torch's classes add only checks and care with rounding.
        if "log_prob" in vars(kind) and kind.__module__ != "pyro.distributions.torch":
            return


def _flattened(distribution: Any, shape: Shape) -> Univariate:
    """The univariate of a batch of distributions, broadcast to `shape` and flattened."""
    distribution = _unwrapped(distribution)
    for kind in _kinds(distribution):
        if kind in _FAMILIES:
            return _named(distribution, kind, shape)
        if kind in _COMPOSITES:
            composite = _COMPOSITES[kind](distribution, shape)
            if composite is not None:
                return composite
    return _foreign(distribution, shape)


def _named(distribution: Any, kind: str, shape: Shape) -> Univariate:
    """The SciPy family that stands for a `kind` in `_FAMILIES`."""
    name, to_scipy = _FAMILIES[kind]
    attributes = inspect.signature(to_scipy).parameters
    given = {attribute: _parameter(distribution, attribute) for attribute in attributes}
    with np.errstate(divide="ignore", invalid="ignore"):  # invalid parameters are refused next
        parameters = to_scipy(**given)
    return named_family(name, parameters, shape)


def _parameter(distribution: Any, name: str) -> Array:
    """An attribute in double precision. Logits that were not given are derived here."""
    if name == "logits" and not _was_given_logits(distribution):
        return logit(_parameter(distribution, "probs"))
    return as_floats(getattr(distribution, name), name)


def _was_given_logits(distribution: Any) -> bool:
    """Whether it was made from logits, and not from probabilities.

    The library derives the other of the two in single precision, where it saturates.
    """
    if any(kind.__name__.endswith("Probs") for kind in type(distribution).__mro__):  # NumPyro's
        return False
    if "logits" not in vars(distribution):
        return False
    # Torch keeps whichever it derived too, and only its private `_param` is the one that it was
    # given. `test_library_internals.py` fails if that changes.
    given = getattr(distribution, "_param", distribution.logits)
    return given is distribution.logits


def _log_probabilities(distribution: Any, shape: Shape) -> Array:
    """The log probabilities of a categorical distribution, with shape (classes, points)."""
    if hasattr(distribution, "cutpoints") and hasattr(distribution, "predictor"):
        predictor = _parameter(distribution, "predictor")
        logs = _ordered_logistic(predictor, _parameter(distribution, "cutpoints"))
    elif _was_given_logits(distribution):
        logs = _parameter(distribution, "logits")
    else:
        with np.errstate(divide="ignore"):
            logs = np.log(_parameter(distribution, "probs"))
    classes = logs.shape[-1]
    normalised = flat_copy(log_softmax(logs, axis=-1), (*shape, classes))
    return normalised.reshape(-1, classes).T


def _ordered_logistic(predictor: Array, cutpoints: Array) -> Array:
    """The log probability of each grade: log(σ(upper) − σ(lower)), between its two cutpoints.

    The difference is computed as a product, in which no digits cancel.
    """
    cuts = cutpoints - predictor[..., None]
    beyond = np.full((*cuts.shape[:-1], 1), np.inf)
    lower = np.concatenate([-beyond, cuts], axis=-1)
    upper = np.concatenate([cuts, beyond], axis=-1)
    with np.errstate(divide="ignore"):
        return log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))


def _finite(distribution: Any, shape: Shape) -> Univariate:
    """A categorical distribution, read as one of the numbers 0, 1, 2, ..."""
    return FiniteUnivariate(_log_probabilities(distribution, shape))


def _mixture(distribution: Any, shape: Shape) -> Univariate | None:
    """A mixture of its components, or None if only some of them are discrete."""
    if hasattr(distribution, "mixing_distribution"):  # NumPyro's name
        mixing = distribution.mixing_distribution
    else:
        mixing = distribution.mixture_distribution
    log_weights = _log_probabilities(_unwrapped(mixing), shape)
    count = len(log_weights)

    if hasattr(distribution, "component_distributions"):
        parts = [_flattened(part, shape) for part in distribution.component_distributions]
    else:  # one batch, whose last axis runs over the components
        batch = _flattened(distribution.component_distribution, (*shape, count))
        parts = [batch.take(np.arange(part, batch.size, count)) for part in range(count)]
    if len({part.is_discrete for part in parts}) > 1:
        return None
    return MixtureUnivariate(parts, log_weights)


def _zero_inflated(distribution: Any, shape: Shape) -> Univariate | None:
    """A mixture of the value 0 and the base distribution, or None if that is continuous."""
    if not distribution.base_dist.support.is_discrete:
        return None
    if "gate_logits" in vars(distribution):
        logits = flat_copy(_parameter(distribution, "gate_logits"), shape)
    else:
        logits = flat_copy(logit(_parameter(distribution, "gate")), shape)
    zero = FiniteUnivariate(np.zeros((1, len(logits))))
    counts = _flattened(distribution.base_dist, shape)
    return MixtureUnivariate([zero, counts], log_weights=log_expit(np.array([logits, -logits])))


def _transformed(distribution: Any, shape: Shape) -> Univariate | None:
    """The univariate of a transformed distribution, if its base is continuous and of one number."""
    if distribution.base_dist.support.is_discrete or _unwrapped(distribution.base_dist).event_shape:
        return None
    base = _flattened(distribution.base_dist, shape)
    return _rescaled(base, distribution.transforms, shape) or _monotone(base, distribution, shape)


def _rescaled(base: Univariate, transforms: list[Any], shape: Shape) -> Univariate | None:
    """The named family `base` after transforms that only shift and stretch it; otherwise None."""
    if not isinstance(base, ScipyFamily):
        return None
    for transform in transforms:
        if type(transform).__name__ != "AffineTransform":
            return None
        shift = flat_copy(_parameter(transform, "loc"), shape)
        factor = flat_copy(_parameter(transform, "scale"), shape)
        if not (factor > 0).all():
            return None
        base = base.rescaled(shift, factor)
    return base


def _monotone(base: Univariate, distribution: Any, shape: Shape) -> Univariate | None:
    """`base` seen through the distribution's transforms, or None if they fold the line over."""
    if any(type(step).__name__ == "AbsTransform" for step in distribution.transforms):
        return None
    copy = DoubleCopy(distribution, shape)
    steps = copy.distribution.transforms
    forward = copy.batched(partial(_applied, steps))
    inverse = copy.batched(partial(_applied, [step.inv for step in reversed(steps)]))
    lower, upper = forward(base.quantiles(np.array([0.25, 0.75])))
    return TransformedUnivariate(
        base=base,
        forward=forward,
        inverse=inverse,
        library_log_density=copy.batched(copy.distribution.log_prob),
        signs=np.where(upper < lower, -1.0, 1.0),
        ends=_ends(distribution, shape),
    )


def _applied(transforms: list[Callable[[Tensor], Tensor]], value: Tensor) -> Tensor:
    for transform in transforms:
        value = transform(value)
    return value


def _foreign(distribution: Any, shape: Shape) -> Univariate:
    """The last resort: a univariate that calls the library's own CDF and density."""
    copy = DoubleCopy(distribution, shape)
    is_discrete = bool(distribution.support.is_discrete)
    return ForeignUnivariate(
        name=type(distribution).__name__,
        has_whole_values=is_discrete,
        library_cdf=None if is_discrete else copy.batched(copy.distribution.cdf),
        library_log_density=copy.batched(copy.distribution.log_prob),
        ends=_ends(distribution, shape),
        stated_moments=_stated_moments(copy),
    )


def _stated_moments(copy: DoubleCopy) -> Array | None:
    """The library's mean and sd, with shape (2, points), or None if it has none."""
    try:
        mean = copy.computed(lambda: copy.distribution.mean)
        variance = copy.computed(lambda: copy.distribution.variance)
    except NotImplementedError:
        return None
    return np.array([mean, np.sqrt(np.maximum(variance, 0))])


def _ends(distribution: Any, shape: Shape) -> Array:
    """The ends of the support, with shape (2, points)."""
    low = as_floats(getattr(distribution.support, "lower_bound", -np.inf), "The support")
    high = as_floats(getattr(distribution.support, "upper_bound", np.inf), "The support")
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
