"""Search for a fault that grows along a direction in many inputs, which no box can see.

The hypothesis is that a residual r, such as the normal score, has mean 0 whatever the inputs x.
With the inputs centred, and v each residual's variance, the score test of a linear trend takes

    s = Σ r x,   C = Σ v x x',   Q = s' C⁻¹ s

For z, Q is exactly chi-square with one degree of freedom an input. For other residuals the
chi-square distribution is matched to Q's mean and variance (Satterthwaite). Where a trend is shown,
the finding is that end of its direction where the predictions are most clearly off.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from harness.base.arrays import Array, evenly_spaced, row_blocks
from harness.base.feature import Feature
from harness.stats.dependence import Correlations
from harness.stats.tails import chi_square_tails
from harness.trust.evidence.interface import Residual
from harness.trust.places import Trend
from harness.trust.scan.boxes import FEWEST_POINTS
from harness.trust.scan.found import Found, Round

_MOST_INPUTS = 500
_MOST_ROWS = 200_000  # more would only show trends that are far too slight to matter
_FEWEST_ROWS_AN_INPUT = 10
_WIDEST_BLOCK = 32  # with more inputs, a block of rows that fits the cache would be too short
# Inputs are clipped to these quantiles, or a wild one would hand the whole test to its row.
_CLIPPED_AT = (0.005, 0.995)
_ENDS = (0.5, 0.75, 0.875, 0.9375)  # the shares of points that a finding may leave behind
_CARRIES = 2.0  # standard errors that an input's slope must reach to be named
_FEWEST_CARRIERS = 2
_RIDGE = 0.1  # as a share of one input's own entry in C

_NO_VARIANCE = 1e-9  # a direction that varies less, relative to the widest, is left out
# These keep divisions finite, and the ridge's matrix invertible, where nothing varies at all.
_TINY = 1e-300
_LEAST_WIDEST_VARIANCE = 1e-200
_LEAST_RIDGE = 1e-100


class _TrendTest(NamedTuple):
    """What one residual says of a trend."""

    log_p: float  # of the hypothesis that there is none
    slopes: Array  # (inputs,), for standardised inputs
    standard_errors: Array  # of the slopes


class TrendSearch:
    """The search for a trend in the inputs `x`, shape (points, features), which may hold NaN."""

    def __init__(self, x: Array, features: Sequence[Feature]) -> None:
        self._columns = {feature.name: x[:, index] for index, feature in enumerate(features)}
        self._rows = evenly_spaced(len(x), _MOST_ROWS)
        self._names: list[str] = []  # of the inputs that take part
        if x.shape[1] > min(_MOST_INPUTS, len(x) / _FEWEST_ROWS_AN_INPUT):
            return

        standardised = np.empty((x.shape[1], len(self._rows)))
        centres = []
        scales = []
        for name, column in self._columns.items():
            clipped = _filled_and_clipped(column if len(x) <= _MOST_ROWS else column[self._rows])
            if np.ptp(clipped) > 0:
                centres.append(clipped.mean())
                clipped -= centres[-1]
                scales.append(np.sqrt(clipped @ clipped / len(clipped)))
                np.divide(clipped, scales[-1], out=standardised[len(self._names)])
                self._names.append(name)
        self._centres = np.array(centres)
        self._scales = np.array(scales)
        self._standardised = standardised[: len(self._names)]  # (inputs, rows)

    @property
    def applies(self) -> bool:
        """Whether at least two inputs vary, and they are not too many for the points."""
        return len(self._names) > 1

    def strongest(
        self, this_round: Round, share: float, error_rate: float, rival_log_p: float
    ) -> Found | None:
        """The worse end of the clearest trend, if its corrected p is within the error rate.

        One that is less clear than another search's find, with `rival_log_p`, is of no use.
        """
        tests = self._tests(this_round)
        if not tests:
            return None
        best_test = min(tests, key=lambda test: test.log_p)
        log_p = best_test.log_p + math.log(len(tests) / share)
        if log_p > min(math.log(error_rate), rival_log_p):
            return None

        ends = []
        members = []
        for end in self._ends(best_test, this_round.remaining):
            rows = np.flatnonzero(end.contains(self._columns))
            if this_round.remaining[rows].sum() >= FEWEST_POINTS:
                ends.append(end)
                members.append(rows)
        if not ends:
            return None
        clearest = this_round.clearest(members, needed=math.log(error_rate))
        if clearest is None:
            return None

        # The direction was fitted, so a claim about its end must hold for any direction (Scheffé).
        log_factor = float(chdtri(len(self._names), share * error_rate / len(tests))) / 2
        return Found(ends[clearest.position], members[clearest.position], log_p, log_factor)

    def _tests(self, this_round: Round) -> list[_TrendTest]:
        """A test of each residual of each view, at the remaining points; none if those are few."""
        is_remaining = this_round.remaining[self._rows]
        if not self.applies or is_remaining.sum() < _FEWEST_ROWS_AN_INPUT * len(self._names):
            return []
        rows: Array | slice = self._rows[is_remaining]
        if len(self._rows) == len(this_round.remaining) and this_round.is_first:
            rows = slice(None)  # which spares copies
        inputs = self._standardised
        if not is_remaining.all():
            inputs = inputs.compress(is_remaining, axis=1)

        evidence = this_round.relative or this_round.evidence
        tests = []
        for view, correlations in zip(evidence.by_view, evidence.correlations, strict=True):
            for residual in view.residuals():
                tests.append(_test_trend(inputs, residual, rows, correlations))
        return tests

    def _ends(self, test: _TrendTest, remaining: Array) -> list[Trend]:
        """The places to try: both ends of the trend's direction, each cut at several depths.

        The direction keeps only the inputs that clearly carry the trend, the clearest first.
        """
        clarity = np.abs(test.slopes) / test.standard_errors
        n_carriers = max(_FEWEST_CARRIERS, np.count_nonzero(clarity >= _CARRIES))
        carriers = np.argsort(-clarity)[:n_carriers]
        names = [self._names[carrier] for carrier in carriers]
        centres = dict(zip(names, self._centres[carriers].tolist(), strict=True))
        slopes = test.slopes[carriers]
        direction = slopes / self._scales[carriers] / np.linalg.norm(slopes)  # in the inputs' units

        ends = []
        for signed_direction in (direction, -direction):
            weights = dict(zip(names, signed_direction.tolist(), strict=True))
            trend = Trend(weights, centres, cut=0.0)
            for cut in np.quantile(trend.position(self._columns)[remaining], _ENDS):
                ends.append(replace(trend, cut=float(cut)))
        return ends


def _filled_and_clipped(column: Array) -> Array:
    """A copy of one input, with its mean in place of missing values, and without wild ones."""
    is_known = np.isfinite(column)
    if not is_known.all():
        mean = column[is_known].mean() if is_known.any() else 0.0
        column = np.where(is_known, column, mean)

    # NumPy selects two ranks one after the other much faster than both at once.
    lowest, highest = (round(level * (len(column) - 1)) for level in _CLIPPED_AT)
    reordered = np.partition(column, lowest)
    low = reordered[lowest]
    reordered.partition(highest)
    return np.clip(column, low, reordered[highest], out=reordered)


def _test_trend(
    inputs: Array, residual: Residual, rows: Array | slice, correlations: Correlations | None
) -> _TrendTest:
    """Test one residual for a trend at these `rows`, whose `inputs` are (inputs, rows).

    With the leverages h = x' C⁻¹ x, and each residual's fourth cumulant κ, the statistic Q of d
    inputs has mean d and variance 2d + Σ κ h². So Q / a is taken as χ²(d / a), where
    a = 1 + Σ κ h² / 2d, and at least 1.
    """
    values = residual.values[rows]
    variance = np.ascontiguousarray(residual.variance[rows])
    total_variance = max(variance.sum(), _TINY)
    centre = inputs @ variance[:, None] / total_variance
    blocks = list(row_blocks(len(values), width=min(len(inputs), _WIDEST_BLOCK)))

    sums: Array = np.zeros(len(inputs))  # s
    covariance = np.zeros((len(inputs), len(inputs)))  # C
    for block in blocks:
        centred = inputs[:, block] - centre
        sums += centred @ values[block]
        covariance += (centred * variance[block]) @ centred.T

    whitening = _whitening(covariance)
    degrees = max(whitening.shape[1], 1)
    cumulant = np.ascontiguousarray(residual.cumulant[rows])
    excess = 0.0  # Σ κ h²
    if cumulant.any():
        for block in blocks:
            white = whitening.T @ (inputs[:, block] - centre)
            excess += cumulant[block] @ np.einsum("ir,ir->r", white, white) ** 2
    scale = max(1.0, 1 + excess / (2 * degrees))  # a
    # Residuals that vary more than they should are a fault, but no trend.
    overdispersion = max(1.0, values @ values / total_variance)
    statistic = np.sum((sums @ whitening) ** 2) / overdispersion  # Q
    _, log_p = chi_square_tails(statistic / scale, np.array(degrees / scale))

    # For dependent rows the trend must also show with a covariance from the clusters' own sums,
    # which holds whatever the dependence within them.
    for cluster in correlations.clusters if correlations else []:
        of_rows = cluster[rows]
        totals = np.array([np.bincount(of_rows, values * column) for column in inputs - centre])
        statistic = np.sum((sums @ _whitening(totals @ totals.T)) ** 2)
        _, clustered_log_p = chi_square_tails(statistic, np.array(degrees))
        log_p = max(log_p, clustered_log_p)

    # A ridge shares a slope among correlated inputs, where least squares would pick at random.
    # With A = (C + ridge)⁻¹ the slopes are A s, and their variances the diagonal of A C A.
    ridge = _RIDGE * variance.sum() + _LEAST_RIDGE
    inverse = np.linalg.inv(covariance + ridge * np.eye(len(sums)))
    slope_variances = overdispersion * np.sum(inverse @ covariance * inverse, axis=1)
    return _TrendTest(
        log_p=float(log_p),
        slopes=inverse @ sums,
        standard_errors=np.sqrt(np.maximum(slope_variances, _TINY)),
    )


def _whitening(covariance: Array) -> Array:
    """The matrix W with W' covariance W = I, without the directions in which nothing varies."""
    variances, directions = np.linalg.eigh(covariance)
    varies = variances > _NO_VARIANCE * max(variances.max(), _LEAST_WIDEST_VARIANCE)
    return directions[:, varies] / np.sqrt(variances[varies])
