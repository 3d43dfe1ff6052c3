"""Tests of an interval's coverage, or of the share of targets below a quantile.

Call a row a *hit* if its target is inside the interval, or below the quantile. The prediction
claims one chance of a hit for all rows, its level. If that holds, the hits among n rows are
Binomial(n, level).
"""

import numpy as np
from scipy.special import rel_entr

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.predictives.parts.views import LevelView, Points
from harness.stats.row_sets import RowSets
from harness.stats.tails import binomial_tails
from harness.trust.evidence.interface import (
    Assessment,
    Residual,
    Tails,
    points_to_show,
    yes_no_residual,
)
from harness.trust.evidence.tolerance import Tolerance
from harness.trust.faults import Fault, WrongShare

_SCREEN_SLACK = 4.0  # -log p exceeds its Chernoff exponent by less than this near significance
_MANY_TIES = 0.002  # as a share of the rows


class LevelEvidence:
    """The `Evidence` of a level: exact binomial tests of the count of hits.

    A target on the boundary is a tie, and counts in the prediction's favour. So a set has two
    counts: the fewest hits, without its ties, and the most, with them.
    """

    def __init__(self, view: LevelView, points: Points, settings: Settings, far: float) -> None:
        self._view = view
        self._level_name = f"{view.happened}_level"  # where `recalibrated` puts another level
        self._level = float(points.get(self._level_name, view.level))

        self._hit_or_tie = points[view.happened] * 1.0
        self._strict_hit = points[view.strictly] * 1.0 if view.strictly else self._hit_or_tie
        self._share_of_ties = np.mean(self._strict_hit != self._hit_or_tie)

        limits = Tolerance(settings.tolerance)
        if view.is_quantile:
            self._band = limits.quantile(view.level)
        else:
            self._band = limits.coverage(view.level)

        self.counted = np.ones(len(self._hit_or_tie), dtype=bool)
        self.surprise = np.zeros(len(self._hit_or_tie))  # no single hit or miss is far off
        self.points_needed = points_to_show(
            self._band.margin(), sides=2, error_rate=settings.error_rate
        )

    def off(self, sets: RowSets) -> Tails:
        """Test that the hits are Binomial(n, level), against too few and against too many."""
        fewest, most = self._counts(sets)
        too_few, _ = binomial_tails(most, sets.sizes, self._level)
        _, too_many = binomial_tails(fewest, sets.sizes, self._level)
        return Tails(np.array([too_few, too_many]), shares=[0.5, 0.5])

    def assess(self, sets: RowSets) -> Assessment:
        """Also test the rate of hits against each edge of the tolerated band, from both sides."""
        n = sets.sizes
        fewest, most = self._counts(sets)
        # The band's lower edge is tested with the larger count, its upper edge with the smaller.
        (above_low_edge, _), (below_low_edge, _) = self._band.tails(most, n)
        (_, below_high_edge), (_, above_high_edge) = self._band.tails(fewest, n)
        hits = self._kindest_count(fewest, most, n)

        def faults(index: int) -> list[Fault]:
            observed = float(hits[index] / n[index])
            return [WrongShare(self._view.level, observed, self._view.is_quantile)]

        return Assessment(
            off=self.off(sets),
            within=np.array([above_low_edge, below_high_edge]),
            beyond=np.array([below_low_edge, above_high_edge]),
            size=self._band.size(hits, n),
            numbers={} if self._view.is_quantile else {"coverage": most / n},
            faults=faults,
        )

    def terms(self) -> list[Array]:
        if self._share_of_ties > 0:
            return [self._strict_hit, self._hit_or_tie]
        return [self._hit_or_tie]

    def screen(self, n: Array, sums: list[Array]) -> Array:
        """Chernoff's exponent for a binomial count: n KL(share of hits ‖ level)."""
        hits = self._kindest_count(fewest=sums[0], most=sums[-1], n=n)
        share = np.clip(hits / n, 0, 1)
        return n * (rel_entr(share, self._level) + rel_entr(1 - share, 1 - self._level))

    def least_screened(self, needed: float) -> float:
        return needed - _SCREEN_SLACK

    def residuals(self) -> list[Residual]:
        """The level minus the hit, where a tie is half a hit.

        Many ties leave no mean to expect, so a variance of 0 then keeps it out of the trends.
        """
        values = self._level - (self._strict_hit + self._hit_or_tie) / 2
        variance = 0.0 if self._share_of_ties > _MANY_TIES else self._level * (1 - self._level)
        return [yes_no_residual(values, np.full(len(values), variance))]

    def recalibrated(self, rows: Array) -> Points:
        """The rows' own share of hits as the level, kept off 0 and 1 by half a hit."""
        fewest = self._strict_hit[rows].sum()
        most = self._hit_or_tie[rows].sum()
        hits = self._kindest_count(fewest, most, np.array(len(rows)))
        return {self._level_name: np.array((hits + 0.5) / (len(rows) + 1))}

    def _counts(self, sets: RowSets) -> tuple[Array, Array]:
        """The fewest and the most hits that each set can be said to have."""
        return sets.sum(self._strict_hit[sets.rows]), sets.sum(self._hit_or_tie[sets.rows])

    def _kindest_count(self, fewest: Array, most: Array, n: Array) -> Array:
        """The count of hits nearest to the level that the ties allow."""
        return np.clip(self._level * n, fewest, most)
