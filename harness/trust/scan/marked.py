"""Search the markers for a label or a period that is off, while the other rows are not.

Markers are the ids, labels and dates that are no inputs. A fault can still lie in one store, or in
the latest weeks. The tests for dependent rows would take such a place for a sign of strong
dependence, and let it go. So here it is tested against the dependence that the other rows show.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import Correlations, Dependence, Inflation
from harness.stats.markers import Labelling, Marker, Timeline
from harness.stats.one_way import OneWay
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.places import Label, Period
from harness.trust.scan.boxes import FEWEST_POINTS
from harness.trust.scan.found import Found

MARKERS_SHARE = 0.1  # of the scan's error rate

_FEWEST_ROWS_IN_LABEL = 5
_FEWEST_LABELS = 4  # with more than one row each
_MOST_LABELS_FOUND = 20
_LARGEST_SHARE_FOUND = 0.1  # where more labels stand out, the labels simply differ
# Effects on a rate or on a spread have longer tails than a normal distribution's.
_ALLOWANCE_FOR_TAILS = 3.0
_NEARLY_ALIKE = 0.5  # the correlation above which a label's rows may just share one outcome

_TIME_BINS = 64
_LONGEST_PERIOD = 0.75  # of the rows: the others must show how dependent rows are
_MOST_PERIODS = 3


class MarkerSearch:
    """The search for labels and periods that are off.

    A calibrated model has any in at most `MARKERS_SHARE` of the error rate, which the markers share
    equally. Markers that are inputs are left to the scan proper.

    evidence: takes the rows as independent, and so judges the places once they are found.
    """

    def __init__(self, summary: Summary, markers: Sequence[Marker], settings: Settings) -> None:
        self.evidence = AllViews(summary, Dependence(), settings)
        self._scanned = self.evidence.for_the_scan()
        self._markers = [marker for marker in markers if not marker.is_input]
        self._error_rate = settings.error_rate
        self._log_marker_factor = math.log(max(len(self._markers), 1) / MARKERS_SHARE)

    @cached_property
    def residuals(self) -> list[Array]:
        """The residuals of all views that are scanned, each with one value a row."""
        return [residual.values for view in self._scanned.by_view for residual in view.residuals()]

    def all_found(self) -> list[Found]:
        """The places of all markers."""
        return [found for marker in self._markers for found in self._found(marker)]

    def ordinary_rows(self, marker: Marker) -> Array:
        """A mask of the rows that lie in none of the marker's places."""
        is_ordinary = np.ones(len(marker.values), dtype=bool)
        if not marker.names:  # such as the rows' own order
            return is_ordinary
        for found in self._found(marker):
            is_ordinary[found.rows] = False
            if isinstance(found.place, Period):
                is_ordinary[_is_near(found.place, marker.values)] = False
        return is_ordinary

    def _found(self, marker: Marker) -> list[Found]:
        if isinstance(marker, Labelling):
            return self._labels(marker)
        assert isinstance(marker, Timeline)
        return self._periods(marker)

    @cached_property
    def _absolute_and_relative(self) -> tuple[AllViews, AllViews]:
        """The evidence as it is, and without the overall fault. A place must be off in both."""
        all_rows = np.arange(len(self.residuals[0]))
        return self._scanned, self._scanned.recalibrated(all_rows)

    def _independent_log_p(self, members: list[Array]) -> Array:
        """The log p that each set of rows is off, as if its rows were independent."""
        sets = RowSets(members)
        return np.max([evidence.off(sets) for evidence in self._absolute_and_relative], axis=0)

    def _screen(self, codes: Array, first: Array, last: Array) -> tuple[Array, Array]:
        """For each range of codes, from `first` to `last`: its count of rows, and a rough -log p.

        `codes` has one whole number a row, such as its label or its bin of time.
        """

        def sum_by_range(term: Array | None) -> Array:
            by_code = np.bincount(codes, weights=term, minlength=last.max() + 1)
            running = np.cumsum([0, *by_code])
            return running[last + 1] - running[first]

        sizes = sum_by_range(None)
        scores = [
            evidence.screen(np.maximum(sizes, 1), map(sum_by_range, evidence.terms))
            for evidence in self._absolute_and_relative
        ]
        return sizes, np.min(scores, axis=0)

    def _labels(self, marker: Labelling) -> list[Found]:
        """The labels whose rows are off by more than the other labels' differences explain.

        With the correlation ρ among a label's rows, a sum over n of them varies 1 + (n − 1) ρ
        times as much as over independent rows. ρ is estimated without the suspects. Several bad
        labels would hide each other, so all suspects are set aside first, and then ever fewer,
        until each of those is off. That is Rosner's generalised test for outliers.
        """
        codes = marker.values
        every_code = np.arange(codes.max() + 1)
        sizes, scores = self._screen(codes, first=every_code, last=every_code)
        tested = np.flatnonzero(sizes >= _FEWEST_ROWS_IN_LABEL)
        is_repeated = sizes > 1
        n_repeated = np.count_nonzero(is_repeated)
        if not len(tested) or n_repeated < _FEWEST_LABELS:
            return []
        log_factor = math.log(len(tested)) + self._log_marker_factor

        most = min(math.ceil(_LARGEST_SHARE_FOUND * n_repeated), _MOST_LABELS_FOUND)
        suspects = tested[np.argsort(-scores[tested], kind="stable")[:most]]
        members = [np.flatnonzero(codes == code) for code in suspects]
        independent_log_p = self._independent_log_p(members)

        analyses = [OneWay.of(values, codes) for values in self.residuals]

        def correlation_within(is_chosen_label: Array) -> float:
            return max(analysis.among(is_chosen_label).correlation for analysis in analyses)

        overall_correlation = correlation_within(is_repeated)
        for count in range(len(suspects), 0, -1):
            set_aside = suspects[:count]
            is_other = is_repeated & ~np.isin(every_code, set_aside)
            correlation = min(_ALLOWANCE_FOR_TAILS * correlation_within(is_other), 1.0)
            if overall_correlation > _NEARLY_ALIKE:
                # Where a label's rows share one rare outcome, the other labels cannot show that.
                correlation = max(correlation, overall_correlation)

            factor = 1 + (sizes[set_aside] - 1) * correlation
            inflation = Inflation(factor, degrees=np.array(n_repeated - count - 1.0), worst=None)
            log_p = inflation.correct(independent_log_p[:count]) + log_factor
            if (log_p <= math.log(self._error_rate)).all():
                return [
                    Found(_label(marker, rows), rows, float(label_log_p), log_factor)
                    for rows, label_log_p in zip(members[:count], log_p, strict=True)
                ]
        return []

    def _periods(self, marker: Timeline) -> list[Found]:
        """The stretches of time that are off by more than the other rows' dependence explains.

        Every run of quantile bins is tried, and then again those beside what was found.
        """
        bins = _quantile_bins(marker.values)
        n_bins = int(bins[~np.isnan(marker.values)].max()) + 1
        first, last = np.triu_indices(n_bins)  # of each run
        sizes, scores = self._screen(bins, first, last)
        is_candidate = (sizes >= FEWEST_POINTS) & (sizes <= _LONGEST_PERIOD * len(bins))
        log_factor = math.log(max(int(is_candidate.sum()), 1)) + self._log_marker_factor
        needed = math.log(self._error_rate) - log_factor

        periods: list[Found] = []
        is_other_row = np.ones(len(bins), dtype=bool)
        while is_candidate.any() and len(periods) < _MOST_PERIODS:
            best = int(np.argmax(np.where(is_candidate, scores, -np.inf)))
            rows = np.flatnonzero((first[best] <= bins) & (bins <= last[best]))
            is_other_row[rows] = False

            # The correction can only raise p, so it is spared where p is too large already.
            log_p = self._independent_log_p([rows])
            if log_p[0] <= needed and is_other_row.any():
                others = Correlations(Dependence(time=marker.steps), self.residuals, is_other_row)
                log_p = others.expected_inflation(rows).correct(log_p)
            if log_p[0] > needed:
                break

            place = _period(marker, rows)
            periods.append(Found(place, rows, float(log_p[0]) + log_factor, log_factor))
            is_candidate &= (last < first[best]) | (first > last[best])
        return periods


def _label(marker: Labelling, rows: Array) -> Label:
    """The place of these rows, which share one label."""
    code = int(marker.values[rows[0]])
    return Label(
        names=marker.names,
        labels=marker.labels_of(code),
        code=code,
        first_row=int(rows[0]),
    )


def _period(marker: Timeline, rows: Array) -> Period:
    """The place of these rows, which is open at an end where they reach that of all rows."""
    known = marker.values[~np.isnan(marker.values)]
    first = float(marker.values[rows].min())
    last = float(marker.values[rows].max())
    return Period(
        names=marker.names,
        first=None if first == known.min() else first,
        last=None if last == known.max() else last,
        shares=[float(np.mean(known < first)), float(np.mean(known <= last))],
        is_date=marker.is_date,
        date_format=marker.date_format,
        counts_rows=np.array_equal(marker.values, np.arange(len(marker.values))),
    )


def _is_near(period: Period, times: Array) -> Array:
    """A mask of the times within a bin of the period, whose fault may go on past the grid's cut."""
    before, up_to_end = period.shares
    shares = np.clip([before - 1 / _TIME_BINS, up_to_end + 1 / _TIME_BINS], 0, 1)
    first, last = np.nanquantile(times, shares)
    return (first <= times) & (times <= last)


def _quantile_bins(times: Array) -> Array:
    """Each row's bin, from 0 on. Equal times share one, and missing ones lie past the last."""
    is_known = ~np.isnan(times)
    known = times[is_known]
    n_earlier = np.searchsorted(np.sort(known), known)
    quantile_bin = n_earlier * _TIME_BINS // len(known)
    _, renumbered = np.unique(quantile_bin, return_inverse=True)  # ties leave some bins empty

    bins = np.full(len(times), _TIME_BINS)
    bins[is_known] = renumbered
    return bins
