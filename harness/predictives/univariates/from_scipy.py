"""The law of one of SciPy's distributions."""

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


def law_of_frozen(d: Any) -> Univariate:
    """Of a family with its parameters set, such as `stats.t(5, loc=mean)`."""
    generator = d.dist
    names = [*(generator.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, d.args, strict=False)) | d.kwds
    parameters = {name: as_floats(values, name) for name, values in given.items()}
    try:
        shape = np.broadcast_shapes(*(values.shape for values in parameters.values()))
    except ValueError:
        raise InputError("The distribution's parameters must have one shape, (points,).") from None
    require_one_a_point(shape)
    if type(generator) is type(vars(stats).get(str(generator.name))):
        return named_family(generator.name, parameters, shape)
    return named_family(type(generator).__name__, parameters, shape, copy.deepcopy(generator))


def law_of_random_variable(d: Any) -> Univariate:
    """Of one of SciPy's newer classes, such as `stats.Normal(mu=mean, sigma=sd)`."""
    kind = type(d).__name__
    with np.errstate(invalid="ignore"):  # such rows are marked below
        median = d.median()
    shape = np.shape(median)
    require_one_a_point(shape)
    if kind in _NAMED and type(d) is getattr(stats, kind, None):
        name, attributes = _NAMED[kind]
        return named_family(name, {key: getattr(d, own) for key, own in attributes.items()}, shape)

    d = double_copy(d)
    is_discrete = any("Discrete" in each.__name__ for each in type(d).__mro__)

    def batched(function: Callable[[Array], Array]) -> BatchFunction:
        def flat(values: Array) -> Array:
            with np.errstate(all="ignore"):
                return function(values.reshape(shape)).ravel()

        return BatchFunction(flat, shape[0], np.arange(shape[0]))

    ends = np.array([flat_copy(end, shape) for end in d.support()])
    # SciPy gives invalid rows no support, but lets an infinite shift or scale pass.
    ends[:, ~np.isfinite(flat_copy(median, shape))] = np.nan
    return ForeignUnivariate(
        name=kind,
        has_whole_values=is_discrete,
        own_cdf=batched(d.cdf),
        own_log_density=batched(d.logpmf if is_discrete else d.logpdf),
        ends=ends,
        stated_moments=None,
    )
