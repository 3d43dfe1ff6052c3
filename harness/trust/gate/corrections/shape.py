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
from harness.predictives.univariates.interface import scores_between
from harness.stats.conformal import conformal_quantiles, conformal_reach
from harness.stats.dependence import Dependence, overall_inflation
from harness.stats.splits import deal, split_units
from harness.trust.gate.corrections.errors import Errors

FEWEST_ROWS = 50  # independent ones
_TABULATED_SCORES = np.linspace(-FURTHEST_SCORE, FURTHEST_SCORE, 141)
_ROWS_BEYOND_KNOTS = 8  # on each side
# The tail index of a generalised Pareto: 0 is an exponential tail, and at 0.5 the sd is infinite.
_TAIL_INDEXES = np.linspace(0.02, 0.38, 10)
_FLATTEST = 0.01  # of the overall slope. Tied errors would otherwise have an infinite density
_IMPUTATIONS = 8
_FEW_UNKNOWN = 0.02  # of the errors; so few hardly move the shape that they are drawn from
_FINER = 2.5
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
        """An error that is only known to lie in a range is drawn from the shape so far, in turns.

        That settles on Turnbull's (1976) self-consistent estimate, under which the randomised
        ranks of these rows are uniform.
        """
        values = errors.point.copy()
        rows = np.flatnonzero(errors.lower < errors.upper)
        if not len(rows):
            return self._through(values)
        jitter = random_shares(len(rows), np.random.default_rng(self.seed))
        # Starting from the points themselves, those on a bound would stay heaped up at it.
        centre, low, high = np.quantile(values, [0.5, 0.02, 0.98])
        normal = ErrorShape.normal((high - low) / 4 or 1.0)
        shape = ErrorShape(normal.scores, centre + normal.errors)
        is_rare = len(rows) < _FEW_UNKNOWN * len(errors)
        for _ in range(2 if is_rare else _IMPUTATIONS):
            lower = shape.score_of(errors.lower[rows])
            upper = shape.score_of(errors.upper[rows])
            values[rows] = shape.error_at(scores_between(lower, upper, jitter))
            shape = self._through(values)
        return shape

    def best(self, errors: Errors, dependence: Dependence) -> tuple["ShapeFitter", float]:
        """Itself, or a finer one if the shape has kinks or several modes; and the `gain` of it."""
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
        units = split_units(len(errors), dependence)
        if not units.any():  # one group cannot be held out from itself
            units = np.arange(len(units))
        fold = deal(units, _FOLDS, np.random.default_rng(self.seed))

        gains = np.zeros(len(errors))
        for number in np.unique(fold):
            others = errors.take(np.flatnonzero(fold != number))
            if len(others) < FEWEST_ROWS / 2:  # one group holds nearly all rows
                continue
            reach = conformal_reach(others.point, self.level, self.inflation)
            normal = ErrorShape.normal(max(reach, 1e-9) / ndtri((1 + self.level) / 2))
            rows = np.flatnonzero(fold == number)
            held = errors.take(rows)
            gains[rows] = held.log_likelihoods(self.fit(others)) - held.log_likelihoods(normal)
        return float(gains.sum()) / overall_inflation(gains, dependence)

    def _through(self, values: Array) -> ErrorShape:
        from scipy.interpolate import PchipInterpolator  # slow to import

        ordered = np.sort(values)
        beyond = max(min(round(_ROWS_BEYOND_KNOTS * self.inflation), len(ordered) // 10), 2)
        knots, quantiles = self._knots(ordered, beyond)
        least_slope = _FLATTEST * ((quantiles[-1] - quantiles[0]) / (2 * knots[-1]) or 1.0)

        far = _TABULATED_SCORES[knots[-1] + 0.05 < _TABULATED_SCORES]
        upper_tail = quantiles[-1] + self._tail(ordered, 3 * beyond, knots[-1], far)
        lower_tail = quantiles[0] - self._tail(-ordered[::-1], 3 * beyond, knots[-1], far)
        scores = np.concatenate([-far[::-1], knots, far])
        errors = np.concatenate([lower_tail[::-1], quantiles, upper_tail])
        curve = PchipInterpolator(scores, _rising(scores, errors, least_slope))

        apart = np.abs(_TABULATED_SCORES[:, None] - knots).min(axis=1)
        tabulated = np.union1d(_TABULATED_SCORES[apart > 0.02], knots)
        return ErrorShape(tabulated, _rising(tabulated, curve(tabulated), least_slope))

    def _knots(self, ordered: Array, beyond: int) -> tuple[Array, Array]:
        """Normal scores on both sides of 0, and the errors' quantiles there.

        More rows bear closer knots: their distance falls as a smoother's bandwidth does.
        """
        count = len(ordered)
        step = 2.2 * (count / self.inflation) ** -0.2 / self.fineness
        at_level = ndtri((1 + self.level) / 2)
        outermost = -ndtri((beyond + 1) / (count + 1))
        positive = np.linspace(0, at_level, math.ceil(at_level / step) + 1)[1:]
        if outermost > at_level + step / 3:
            steps = math.ceil((outermost - at_level) / step)
            positive = np.r_[positive, np.linspace(at_level, outermost, steps + 1)[1:]]
        knots = np.concatenate([-positive[::-1], [0.0], positive])

        # A further error falls below the k-th of n with probability k / (n + 1).
        quantiles = np.interp(ndtr(knots) * (count + 1) - 1, np.arange(count), ordered)
        ends = np.flatnonzero(np.abs(knots) == at_level)
        quantiles[ends] = conformal_quantiles(ordered, ndtr(knots[ends]), self.inflation)
        return knots, quantiles

    def _tail(self, ordered: Array, count: int, start: float, scores: Array) -> Array:
        """How far the errors at `scores` lie above that at `start`, by the `count` largest."""
        excesses = _excesses(ordered, count)
        threshold_share = (count + 1) / (len(ordered) + 1)
        if not self.has_pareto_tails:
            own_scores = -ndtri(np.arange(1, count + 1) / (len(ordered) + 1))
            slope = excesses.mean() / np.mean(own_scores + ndtri(threshold_share))
            return slope * (scores - start)

        index = _tail_index(ordered)
        (scale,) = _pareto_scales(excesses, np.array([index]))
        growth = (threshold_share / ndtr(-np.r_[start, scores])) ** index
        return scale / index * (growth[1:] - growth[0])


def _excesses(ordered: Array, count: int) -> Array:
    """Of the `count` largest values over the next one. Ties get a tiny one."""
    return np.maximum(ordered[-count:] - ordered[-count - 1], 1e-12)


def _tail_index(ordered: Array) -> float:
    """Its posterior mean under a flat prior, from as many rows as Vehtari et al. (2024) take."""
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
    for _ in range(10):
        shares = excesses[:, None] / (scales + indexes * excesses[:, None])
        scales = scales * (1 + indexes) * shares.mean(axis=0)
    return scales


def _rising(scores: Array, errors: Array, least_slope: float) -> Array:
    """Pushed outwards from the middle wherever they rise too slowly, so no interval shrinks."""
    middle = len(scores) // 2
    excess = errors - least_slope * scores
    upper = np.maximum.accumulate(excess[middle:])
    lower = np.minimum.accumulate(excess[middle::-1])
    return np.concatenate([lower[:0:-1], upper]) + least_slope * scores
