"""Tests of the sum or the difference of two outputs, which show a missed correlation.

If two outputs go together more than was predicted, their standardised sum varies too much and
their difference too little, though each output alone may be calibrated.
"""

import math
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import PairView
from harness.stats.row_sets import RowSets
from harness.trust.evidence.interface import Assessment, span_of
from harness.trust.evidence.normal_scores import ScoreEvidence
from harness.trust.faults import Fault, WrongCorrelation

_FEWEST_ROWS = 4  # for a correlation
_LARGEST_SCORE = 6  # so that one wild row does not decide the correlation
_LARGEST_CORRELATION = 0.9999  # Fisher's scale is infinite at 1
# Two correlations differ where their gap on Fisher's scale is both this large and this clear.
_NOTABLE_GAP = 0.1
_NOTABLE_STANDARD_ERRORS = 2.5


class PairEvidence(ScoreEvidence):
    """Tested like any normal score. A fault is put down to the correlation where that is off."""

    _view: PairView

    def assess(self, sets: RowSets) -> Assessment:
        assessment = super().assess(sets)

        def faults(index: int) -> list[Fault]:
            fault = self._wrong_correlation(sets.rows[span_of(sets, index)])
            return assessment.faults(index) if fault is None else [fault]

        return replace(assessment, faults=faults)

    def _wrong_correlation(self, rows: Array) -> WrongCorrelation | None:
        """The fault, if the outputs' normal scores are correlated otherwise than predicted.

        The two are compared on Fisher's scale, artanh r, where the standard error is about 1/√n.
        """
        first, second = (self._scores_of(output, rows) for output in self._view.outputs)
        if len(rows) < _FEWEST_ROWS or first.std() == 0 or second.std() == 0:
            return None

        predicted = float(self._points[self._view.correlation][rows].mean())
        observed = float(np.corrcoef(first, second)[0, 1])
        both = np.clip([predicted, observed], -_LARGEST_CORRELATION, _LARGEST_CORRELATION)
        gap = np.ptp(np.arctanh(both))
        if gap < max(_NOTABLE_GAP, _NOTABLE_STANDARD_ERRORS / math.sqrt(len(rows))):
            return None
        return WrongCorrelation(self._view.names, predicted, observed)

    def _scores_of(self, output: int, rows: Array) -> Array:
        return np.clip(self._points[f"z:{output}"][rows], -_LARGEST_SCORE, _LARGEST_SCORE)
