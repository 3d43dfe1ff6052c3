"""Measure the shape of the errors that are left after the local shift and scale.

Their quantiles give a conformal predictive distribution (Vovk, Shen, Manokhin and Xie, 2019),
which is right at every level at once. Here a monotone cubic runs through a few of them, so that a
density exists and no row is stored. Past the outermost ones a fitted tail goes on.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from harness.base.arrays import Array, evenly_spaced
from harness.predictives.parts.error_shape import FURTHEST_SCORE, ErrorShape
from harness.predictives.parts.jitter import random_shares
from harness.stats.conformal import conformal_quantiles, conformal_reach
from harness.stats.dependence import Dependence, overall_inflation
from harness.stats.splits import deal
from harness.trust.gate.corrections.errors import Errors
from harness.trust.gate.held_out_units import held_out_units

FEWEST_ROWS = 50  # independent ones
_TABULATED_SCORES = np.linspace(-FURTHEST_SCORE, FURTHEST_SCORE, 141)  # where a shape is stored
_FLATTEST = 0.01  # of the overall slope. Tied errors would otherwise have an infinite density

# Among n independent rows, the knots' normal scores lie `_KNOT_STEP` × n^(−1/5) apart.
_KNOT_STEP = 2.2
_FINER = 2.5  # times as many knots, for a shape with kinks or several modes
_ROWS_BEYOND_KNOTS = 8  # on each side
# The least distance from a knot to the first score of a tail, and to any other that is stored.
_GAP_TO_TAIL = 0.05
_GAP_TO_TABULATED = 0.02

_TAIL_ROWS_FACTOR = 3  # a tail is fitted to so many times the rows beyond the last knot
# The tail index of a generalised Pareto: 0 is an exponential tail, and at 0.5 the sd is infinite.
_TAIL_INDEXES = np.linspace(0.02, 0.38, 10)
_PARETO_ROUNDS = 10

_IMPUTATIONS = 8
_FEW_UNKNOWN = 0.02  # of the errors; so few hardly move the shape that they are drawn from
_IMPUTATIONS_OF_FEW = 2

# Of the cross-validation that measures a shape's gain.
_FOLDS = 5
_MOST_TESTED = 20_000


@dataclass(frozen=True)
class ShapeFitter:
    """How a shape is fitted.

    level: its central interval at this level gets conformal ends.
    inflation: how many rows count as one.
    has_pareto_tails: otherwise the map goes on straight, which stretches the model's own tails.
    fineness: how many times as many knots it has as a smooth shape needs.
    """

    level: float
    inflation: float
    has_pareto_tails: bool
    seed: int
    fineness: float = 1.0

    def fit(self, errors: Errors) -> ErrorShape:
        """The shape of these errors.

        An error that is only known to lie in a range is drawn from the shape so far, in turns.
        That settles on Turnbull's (1976) self-consistent estimate, under which the randomised
        ranks of these rows are uniform.
        """
        unknown = np.flatnonzero(errors.lower < errors.upper)
        if not len(unknown):
            return self._shape_of(errors.point)

        shares = random_shares(len(unknown), np.random.default_rng(self.seed))
        are_few = len(unknown) < _FEW_UNKNOWN * len(errors)
        # Starting from the points themselves, those on a bound would stay heaped up at it.
        shape = _rough_normal(errors.point)
        for _ in range(_IMPUTATIONS_OF_FEW if are_few else _IMPUTATIONS):
            shape = self._shape_of(errors.redrawn(unknown, shape, shares).point)
        return shape

    def best(self, errors: Errors, dependence: Dependence) -> tuple["ShapeFitter", float]:
        """This fitter, or a finer one if that gains more, as for two modes; and its `gain`."""
        gain = self.gain(errors, dependence)
        if gain <= 0:
            return self, gain
        finer = replace(self, fineness=_FINER)
        finer_gain = finer.gain(errors, dependence)
        return (finer, finer_gain) if finer_gain > gain else (self, gain)

    def gain(self, errors: Errors, dependence: Dependence) -> float:
        """The log likelihood that the shape gains over a normal, in all, on rows that it never saw.

        Dependent rows count for less. Where a normal is right, chance gives a gain of g with a
        probability of about exp(−g) or less.
        """
        tested = evenly_spaced(len(errors), _MOST_TESTED)
        errors = errors.take(tested)
        dependence = dependence.take(tested)
        units = held_out_units(len(errors), dependence)
        fold = deal(units, _FOLDS, np.random.default_rng(self.seed))

        gains = np.zeros(len(errors))
        for number in np.unique(fold):
            others = errors.take(np.flatnonzero(fold != number))
            if len(others) < FEWEST_ROWS / 2:  # one group holds nearly all rows
                continue
            reach = conformal_reach(others.point, self.level, self.inflation)
            normal = ErrorShape.normal(max(reach, 1e-9) / self._score_at_level)
            rows = np.flatnonzero(fold == number)
            held = errors.take(rows)
            gains[rows] = held.log_likelihoods(self.fit(others)) - held.log_likelihoods(normal)
        return float(gains.sum()) / overall_inflation(gains, dependence)

    def _shape_of(self, values: Array) -> ErrorShape:
        """The shape of exact errors: a monotone cubic through their quantiles and fitted tails."""
        from scipy.interpolate import PchipInterpolator  # slow to import

        ordered = np.sort(values)
        # So many rows lie beyond the outermost knot on each side: up to a tenth, and at least 2.
        beyond = max(min(round(_ROWS_BEYOND_KNOTS * self.inflation), len(ordered) // 10), 2)
        knots = self._knots(len(ordered), beyond)
        quantiles = self._quantiles_at(knots, ordered)
        last_knot = knots[-1]
        overall_slope = (quantiles[-1] - quantiles[0]) / (2 * last_knot)
        least_slope = _FLATTEST * (overall_slope or 1.0)

        far = _TABULATED_SCORES[last_knot + _GAP_TO_TAIL < _TABULATED_SCORES]
        tail_rows = _TAIL_ROWS_FACTOR * beyond
        upper_tail = quantiles[-1] + self._tail(ordered, tail_rows, last_knot, far)
        lower_tail = quantiles[0] - self._tail(-ordered[::-1], tail_rows, last_knot, far)
        scores = np.concatenate([-far[::-1], knots, far])
        errors = np.concatenate([lower_tail[::-1], quantiles, upper_tail])
        curve = PchipInterpolator(scores, _rising(scores, errors, least_slope))

        to_nearest_knot = np.abs(_TABULATED_SCORES[:, None] - knots).min(axis=1)
        tabulated = np.union1d(_TABULATED_SCORES[to_nearest_knot > _GAP_TO_TABULATED], knots)
        return ErrorShape(tabulated, _rising(tabulated, curve(tabulated), least_slope))

    @property
    def _score_at_level(self) -> float:
        """The normal score at the upper end of the central interval."""
        return ndtri((1 + self.level) / 2)

    def _knots(self, count: int, beyond: int) -> Array:
        """The normal scores at which the quantiles of `count` errors are taken, symmetric about 0.

        More rows bear closer knots: their distance falls as a smoother's bandwidth does.
        """
        step = _KNOT_STEP * (count / self.inflation) ** -0.2 / self.fineness
        at_level = self._score_at_level
        outermost = -ndtri((beyond + 1) / (count + 1))
        positive = _steps_up_to(0, at_level, step)
        if outermost > at_level + step / 3:
            positive = np.r_[positive, _steps_up_to(at_level, outermost, step)]
        return np.concatenate([-positive[::-1], [0.0], positive])

    def _quantiles_at(self, knots: Array, ordered: Array) -> Array:
        """The errors' quantiles at these normal scores. Those of the interval are conformal."""
        count = len(ordered)
        # A further error falls below the k-th of n with probability k / (n + 1).
        positions = ndtr(knots) * (count + 1) - 1
        quantiles = np.interp(positions, np.arange(count), ordered)
        ends = np.flatnonzero(np.abs(knots) == self._score_at_level)
        quantiles[ends] = conformal_quantiles(ordered, ndtr(knots[ends]), self.inflation)
        return quantiles

    def _tail(self, ordered: Array, count: int, start: float, scores: Array) -> Array:
        """How far the errors at `scores` lie above that at `start`, by the `count` largest."""
        excesses = _excesses(ordered, count)
        threshold_share = (count + 1) / (len(ordered) + 1)
        if not self.has_pareto_tails:
            scores_of_largest = -ndtri(np.arange(1, count + 1) / (len(ordered) + 1))
            slope = excesses.mean() / np.mean(scores_of_largest + ndtri(threshold_share))
            return slope * (scores - start)

        # The excess that a share p of all errors lies above is σ/ξ × ((threshold_share/p)^ξ − 1).
        index = _tail_index(ordered)
        (scale,) = _pareto_scales(excesses, np.array([index]))
        shares_above = ndtr(-np.r_[start, scores])
        growth = (threshold_share / shares_above) ** index
        return scale / index * (growth[1:] - growth[0])


def _rough_normal(values: Array) -> ErrorShape:
    """A normal with about the median and the spread of the `values`."""
    centre, low, high = np.quantile(values, [0.5, 0.02, 0.98])
    sd = (high - low) / 4  # those two lie about 2 sds from the centre
    normal = ErrorShape.normal(sd or 1.0)
    return ErrorShape(normal.scores, centre + normal.errors)


def _steps_up_to(start: float, end: float, longest: float) -> Array:
    """The ends of equal steps from `start` to `end`, as few as the `longest` step allows."""
    steps = math.ceil((end - start) / longest)
    return np.linspace(start, end, steps + 1)[1:]


def _excesses(ordered: Array, count: int) -> Array:
    """How far the `count` largest values lie above the next one. Ties get a tiny excess."""
    return np.maximum(ordered[-count:] - ordered[-count - 1], 1e-12)


def _tail_index(ordered: Array) -> float:
    """The index ξ of the upper tail: its posterior mean under a flat prior on `_TAIL_INDEXES`.

    It comes from as many of the largest values as Vehtari et al. (2024) take.
    """
    count = math.ceil(min(len(ordered) / 5, 3 * math.sqrt(len(ordered))))
    excesses = _excesses(ordered, count)
    scales = _pareto_scales(excesses, _TAIL_INDEXES)
    logs = np.log1p(excesses[:, None] * _TAIL_INDEXES / scales).sum(axis=0)
    log_likelihoods = -count * np.log(scales) - (1 + 1 / _TAIL_INDEXES) * logs
    return float(softmax(log_likelihoods) @ _TAIL_INDEXES)


def _pareto_scales(excesses: Array, indexes: Array) -> Array:
    """The most likely scale σ for each index ξ, which solves mean(x / (σ + ξx)) = 1 / (1 + ξ).

    Unlike the mean excess, it moves little for one wild row.
    """
    scales = np.full(len(indexes), np.median(excesses) + np.quantile(excesses, 0.75))
    for _ in range(_PARETO_ROUNDS):
        shares = excesses[:, None] / (scales + indexes * excesses[:, None])
        scales = scales * (1 + indexes) * shares.mean(axis=0)
    return scales


def _rising(scores: Array, errors: Array, least_slope: float) -> Array:
    """The `errors`, pushed outwards wherever they rise too slowly, so that no interval shrinks."""
    middle = len(scores) // 2
    excess = errors - least_slope * scores
    upper = np.maximum.accumulate(excess[middle:])
    lower = np.minimum.accumulate(excess[middle::-1])
    return np.concatenate([lower[:0:-1], upper]) + least_slope * scores
