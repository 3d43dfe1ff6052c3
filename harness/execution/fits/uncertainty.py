"""Split a fit's prediction into its epistemic and its aleatoric part, where the fit allows that.

The sources, in the order in which they are tried:

1. The prediction itself, where it is known to hold posterior draws.
2. `Fit.uncertainty`, if its parts add up to the prediction's total.
3. Draws of y's mean, from `Fit.sample_mean` or from the model under `Fit.weights`, if they agree
   with the prediction.

A prediction alone is never split: a mixture's components may as well describe the noise.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, as_floats, evenly_spaced, require
from harness.base.errors import InputError, Unsupported
from harness.core.fit import Fit, MixtureOfDraws
from harness.core.model import Model
from harness.core.scaling import Scaling
from harness.predictives import Bernoulli, Categorical, NormalMixture, Predictive, Samples
from harness.predictives.parts.uncertainty import Uncertainty, entropy
from harness.predictives.parts.views import Points

_MEAN_DRAWS = 2000  # which give a variance to about 3%
_VALUES_A_CALL = 500  # points times outputs: joint draws can cost the cube of their number
_RANDOM_STREAM = 2  # keeps these draws apart from others under the same seed
# A first, cheap look at what a fit's function gives takes only so many.
_PROBED_DRAWS = 8
_PROBED_POINTS = 16

_SINGLE_PRECISION_RANGE = (1e-20, 1e20)  # of the largest value, with room for the others and sums

_ROUNDING = 1e-4  # relative; a method may compute in single precision
_NO_SPREAD = 1e-12  # an epistemic share below this is the rounding of draws that are all equal
_SLACK_OF_SAMPLES = 0.25  # between the variance of draws of y and the true one, over all points

# Draws agree with a prediction where, at most points, their mean lies within its Monte Carlo
# error of the predicted one, or within what an approximate formula for that mean may be off by.
_AGREEING_SHARE = 0.95
_MOST_ERRORS = 5
_SLACK_IN_SDS = 0.1
_SLACK_OF_PROBABILITY = 0.03
_ERRORS_TO_RESOLVE = 3  # a remainder smaller than so many standard errors is unknown

# Takes inputs. Gives draws of y's mean, or of the classes' probabilities, along the last axis.
_MeanDraws = Callable[[Array], Array]


def uncertainty_at(
    fit: Fit, x: Array, predictive: Predictive, model: Model, scaling: Scaling, seed: int
) -> Points:
    """`epistemic` and `aleatoric` in the target's own units; empty if the fit has only a total.

    `x` and the `predictive` at it are in the method's units, as `checked_prediction` has them.
    For several outputs the names are those of a summary: `epistemic:0`, and so on.
    """
    parts = _in_methods_units(fit, x, predictive, model, seed)
    if parts is None or not np.isfinite(parts.epistemic).all():
        return {}
    most_noise = np.nan_to_num(parts.aleatoric).max(axis=0)
    if (parts.epistemic <= _NO_SPREAD * most_noise).all():  # a point estimate
        return {}
    points = scaling.restore_uncertainty(parts).as_points()
    return {name: _compact(values) for name, values in points.items()}


def _compact(values: Array) -> Array:
    """The values in single precision, which halves their room, unless they are too extreme."""
    least, most = _SINGLE_PRECISION_RANGE
    return values.astype(np.float32) if least < np.nan_to_num(values).max() < most else values


def _in_methods_units(
    fit: Fit, x: Array, predictive: Predictive, model: Model, seed: int
) -> Uncertainty | None:
    """The two parts, from the first source that has them. The module's docstring lists those."""
    is_of_draws = isinstance(fit.predict, MixtureOfDraws)
    if is_of_draws and isinstance(predictive, NormalMixture):
        return predictive.split_by_components()
    if isinstance(predictive, Bernoulli) and predictive.p.ndim == 2:
        return Uncertainty.of_probabilities(predictive.p)

    total = _total_of(predictive)
    if total is None:
        return None
    stated = _stated(fit, x, total.shape)
    if stated is not None and _adds_up(stated, total, predictive):
        return stated
    if is_of_draws:  # the model's y has no variance, and its draws can tell no more
        return None
    if isinstance(predictive, Categorical):
        of_draws = _of_predicted_draws(fit, x)
        if of_draws is not None:
            return _scaled_to(of_draws, total)

    mean_draws = _source_of_mean_draws(fit, model, seed)
    if mean_draws is None:
        return None
    try:
        if isinstance(predictive, NormalMixture) and _are_components(mean_draws, x, predictive):
            return predictive.split_by_components()
        return _of_mean_draws(mean_draws, x, predictive, total, model)
    except (np.linalg.LinAlgError, RuntimeError, Unsupported):
        # A plugin's covariance may be singular at repeated rows, or its y may have no mean. It
        # then lacks only the parts.
        return None


def _total_of(predictive: Predictive) -> Array | None:
    """The variance, or for classes the entropy. None for a form that states no finite one."""
    if isinstance(predictive, Bernoulli | Categorical):
        return entropy(predictive.probabilities(slice(None)))
    sds = _of_each_output(predictive, "predicted sd")
    return None if sds is None else sds**2


def _of_each_output(predictive: Predictive, label: str) -> Array | None:
    """One of its `coordinates`, shape (points,), or (points, outputs) for several."""
    by_output = [output.coordinates() for output in predictive.marginals()]
    if not all(label in coordinates for coordinates in by_output):
        return None
    values = np.column_stack([coordinates[label] for coordinates in by_output])
    return values if predictive.task_kind == "several outputs" else values[:, 0]


# ---- Parts that the fit gives itself


def _stated(fit: Fit, x: Array, shape: tuple[int, ...]) -> Uncertainty | None:
    """The parts that `Fit.uncertainty` gives, checked. None if it gives none."""
    given = fit.uncertainty(x.copy()) if fit.uncertainty else None
    if given is None:
        return None
    both = as_floats(given, "The result of uncertainty")
    if both.shape != (2, *shape):
        raise InputError(
            "uncertainty must return the pair (epistemic, aleatoric), each of shape "
            f"{shape}; together they have shape {both.shape}."
        )
    parts = Uncertainty(*both.copy())
    for name, values in parts._asdict().items():
        require(values >= 0, values, f"uncertainty's {name} part must be 0 or more")
    return parts


def _adds_up(parts: Uncertainty, total: Array, predictive: Predictive) -> bool:
    """Whether the parts add up to the prediction's total.

    They do not where a plugin has taken another method's fit and replaced its `predict`.
    """
    if not isinstance(predictive, Samples):
        return np.allclose(parts.total, total, rtol=_ROUNDING, atol=_NO_SPREAD * total.max())
    # The variance of draws is only an estimate, and is right on average.
    varies = parts.total > 0
    ratios = total[varies] / parts.total[varies]
    return bool(varies.any() and abs(ratios.mean() - 1) < _SLACK_OF_SAMPLES)


def _of_predicted_draws(fit: Fit, x: Array) -> Uncertainty | None:
    """The parts from a Categorical's draws, if `predict` gives any. A run keeps only their mean."""
    if fit.predict(x[:_PROBED_POINTS].copy()).main_array.ndim < 3:
        return None
    p = fit.predict(x.copy()).main_array
    return Uncertainty.of_probabilities(p / p.sum(axis=1, keepdims=True))


def _scaled_to(parts: Uncertainty, total: Array) -> Uncertainty:
    """The same shares of the prediction's own total. Other draws give a slightly different one."""
    share = np.divide(parts.epistemic, parts.total, out=np.zeros(len(total)), where=parts.total > 0)
    return Uncertainty(share * total, (1 - share) * total)


# ---- Parts from draws of y's mean


def _source_of_mean_draws(fit: Fit, model: Model, seed: int) -> _MeanDraws | None:
    """A function that draws y's mean: by `sample_mean`, or else from the fit's weights."""
    if fit.sample_mean is not None:
        return partial(
            _checked_mean_draws, fit, model, np.random.default_rng([seed, _RANDOM_STREAM])
        )
    if fit.weights is None or fit.own_model:
        return None
    draws = fit.weights[evenly_spaced(len(fit.weights), _MEAN_DRAWS)]
    theta = np.zeros((len(draws), model.n_parameters))  # no mean depends on the noise's columns
    theta[:, : draws.shape[1]] = draws
    return partial(model.predictor.means, theta)


def _checked_mean_draws(fit: Fit, model: Model, rng: np.random.Generator, x: Array) -> Array:
    """What the plugin's `sample_mean` gives at `x`, if it has the right shape."""
    assert fit.sample_mean is not None
    draws = as_floats(fit.sample_mean(x.copy(), _MEAN_DRAWS, rng), "The result of sample_mean")
    outputs = (model.outputs,) if model.outputs > 1 else ()
    shape = (len(x), *outputs, _MEAN_DRAWS)
    if draws.shape != shape:
        axes = "(points, outputs or classes, n)" if outputs else "(points, n)"
        raise InputError(f"sample_mean must return shape {axes} = {shape}; got {draws.shape}.")
    return draws


def _are_components(mean_draws: _MeanDraws, x: Array, mixture: NormalMixture) -> bool:
    """Whether each draw of the mean is one of the mixture's components, as in an ensemble."""
    draws = mean_draws(x[:_PROBED_POINTS])
    means = mixture.means[:_PROBED_POINTS]
    some_draws = draws[:, evenly_spaced(draws.shape[1], _PROBED_DRAWS)]
    gaps = np.abs(some_draws[:, :, None] - means[:, None, :]).max(axis=0)  # (draws, components)
    is_among_them = (gaps.min(axis=1) <= _ROUNDING * means.std(axis=1).max()).all()
    return bool(is_among_them and np.ptp(draws, axis=1).any())


class _Estimate(NamedTuple):
    """The two parts at some points, as draws of y's mean give them."""

    parts: Uncertainty
    agrees: Array  # with the prediction, at each point


def _of_mean_draws(
    mean_draws: _MeanDraws, x: Array, predictive: Predictive, total: Array, model: Model
) -> Uncertainty | None:
    """The two parts from draws of y's mean, which are made for a block of points at a time.

    None where the draws are not those of the posterior behind the prediction.
    """
    n_calls = math.ceil(len(x) * model.outputs / _VALUES_A_CALL)
    if model.predictor.continues_series:  # it predicts all rows together
        n_calls = 1
    estimate = _estimate_for_numbers
    if isinstance(predictive, Bernoulli | Categorical):
        estimate = _estimate_for_classes

    blocks = [
        estimate(mean_draws(x[rows]), predictive.take(rows), total[rows])
        for rows in np.array_split(np.arange(len(x)), min(n_calls, len(x)))
    ]
    if np.concatenate([block.agrees for block in blocks]).mean() < _AGREEING_SHARE:
        return None
    return Uncertainty.joined(block.parts for block in blocks)


def _estimate_for_numbers(draws: Array, predictive: Predictive, total: Array) -> _Estimate:
    """The draws' variance is epistemic, and the rest of the total aleatoric.

    Far from the data that rest may be lost in the variance's Monte Carlo error. It is then NaN.
    """
    draws = np.where(np.isfinite(draws), draws, np.nan)  # a y without a mean agrees with nothing
    count = draws.shape[-1]
    mean = draws.mean(axis=-1)
    squares = (draws - mean[..., None]) ** 2
    epistemic = squares.mean(axis=-1)
    rest = total - epistemic

    rest_error = squares.std(axis=-1) / math.sqrt(count)
    mean_error = np.sqrt(epistemic / count)
    if isinstance(predictive, Samples):  # whose own moments are estimates too
        own_count = predictive.values.shape[-1]
        rest_error = np.hypot(rest_error, epistemic * math.sqrt(2 / own_count))
        mean_error = np.hypot(mean_error, np.sqrt(total / own_count))

    gap = np.abs(mean - _of_each_output(predictive, "predicted mean"))
    has_its_mean = gap <= _MOST_ERRORS * mean_error + _SLACK_IN_SDS * np.sqrt(total)
    fits_in_total = rest >= -_MOST_ERRORS * rest_error
    aleatoric = np.where(rest >= _ERRORS_TO_RESOLVE * rest_error, rest, np.nan)
    parts = Uncertainty(np.minimum(epistemic, total), aleatoric)
    return _Estimate(parts, agrees=has_its_mean & fits_in_total)


def _estimate_for_classes(draws: Array, predictive: Predictive, total: Array) -> _Estimate:
    """The parts of the entropy, from draws of probabilities of shape (points, [classes,] draws)."""
    assert isinstance(predictive, Bernoulli | Categorical)
    is_probability = (draws >= 0) & (draws <= 1)
    require(is_probability, draws, "For labels, sample_mean's draws must be probabilities")
    if draws.ndim == 2:
        draws = np.stack([1 - draws, draws], axis=1)

    gaps = np.abs(draws.mean(axis=2) - predictive.probabilities(slice(None)))
    errors = draws.std(axis=2) / math.sqrt(draws.shape[2])
    agrees = (gaps <= _MOST_ERRORS * errors + _SLACK_OF_PROBABILITY).all(axis=1)
    return _Estimate(_scaled_to(Uncertainty.of_probabilities(draws), total), agrees)
