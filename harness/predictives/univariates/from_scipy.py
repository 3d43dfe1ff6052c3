"""Turn one of SciPy's distributions, of the older kind or the newer, into a `Univariate`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.predictives.univariates.copies import double_copy
from harness.predictives.univariates.families import flat_copy, named_family
from harness.predictives.univariates.foreign import BatchFunction, ForeignUnivariate
from harness.predictives.univariates.interface import Univariate
from harness.predictives.univariates.shapes import require_one_a_point

# Newer classes that are a named family: its name, and their attribute for each of its parameters.
_NAMED = {
    "Normal": ("norm", {"loc": "mu", "scale": "sigma"}),
    "Binomial": ("binom", {"n": "n", "p": "p"}),
}


def univariate_of_frozen(frozen: Any) -> Univariate:
    """The univariate of a family with its parameters set, such as `stats.t(5, loc=mean)`."""
    generator = frozen.dist
    shape_names = (generator.shapes or "").replace(",", " ").split()
    positional = dict(zip([*shape_names, "loc", "scale"], frozen.args, strict=False))
    given = positional | frozen.kwds
    parameters = {name: as_floats(values, name) for name, values in given.items()}

    try:
        shape = np.broadcast_shapes(*(values.shape for values in parameters.values()))
    except ValueError:
        raise InputError("The distribution's parameters must have one shape, (points,).") from None
    require_one_a_point(shape)

    namesake_in_scipy = vars(stats).get(str(generator.name))
    if type(generator) is type(namesake_in_scipy):
        return named_family(generator.name, parameters, shape)
    name = type(generator).__name__
    return named_family(name, parameters, shape, custom_generator=copy.deepcopy(generator))


def univariate_of_random_variable(distribution: Any) -> Univariate:
    """The univariate of one of SciPy's newer classes, such as `stats.Normal(mu=mean, sigma=sd)`."""
    kind = type(distribution).__name__
    with np.errstate(invalid="ignore"):  # such rows are marked below
        median = distribution.median()
    shape = np.shape(median)
    require_one_a_point(shape)
    if kind in _NAMED and type(distribution) is getattr(stats, kind, None):
        name, attributes = _NAMED[kind]
        parameters = {
            key: getattr(distribution, attribute) for key, attribute in attributes.items()
        }
        return named_family(name, parameters, shape)

    distribution = double_copy(distribution)
    is_discrete = any("Discrete" in base.__name__ for base in type(distribution).__mro__)

    def batched(function: Callable[[Array], Array]) -> BatchFunction:
        def flat(values: Array) -> Array:
            with np.errstate(all="ignore"):
                return function(values.reshape(shape)).ravel()

        return BatchFunction(flat, shape[0], np.arange(shape[0]))

    ends = np.array([flat_copy(end, shape) for end in distribution.support()])
    # SciPy gives invalid rows no support, but lets an infinite shift or scale pass.
    ends[:, ~np.isfinite(flat_copy(median, shape))] = np.nan
    return ForeignUnivariate(
        name=kind,
        has_whole_values=is_discrete,
        library_cdf=batched(distribution.cdf),
        library_log_density=batched(distribution.logpmf if is_discrete else distribution.logpdf),
        ends=ends,
        stated_moments=None,
    )
