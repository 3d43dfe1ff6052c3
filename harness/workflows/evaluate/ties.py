"""Take up the groups and the time that the errors show, where the user named none.

Such *ties* make rows count as fewer independent ones. See "Dependent rows" in `docs/trust-maps.md`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.core.copies import find_copies, joined_groups
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import neighbour_correlation
from harness.stats.elementary import mean_ranks
from harness.stats.markers import Marker, Timeline
from harness.stats.row_sets import RowSets
from harness.stats.shown_dependence import find_dependence
from harness.tabular.features.groups_and_time import tie_note
from harness.tabular.predictions import Predictions
from harness.trust.evidence.all_views import AllViews
from harness.trust.held_out import HeldOut
from harness.trust.places import Box, Trend
from harness.trust.regions.partition import kd_partition
from harness.trust.scan.marked import MarkerSearch
from harness.trust.scan.search import scan

# Taking up a marker that means nothing costs little trust; missing a real one raises false alarms.
_ERROR_RATE = 0.01
_ROWS_LOOKED_AT = 2000  # to see whether an input follows the rows' order
_NOTABLE_COPIES = 0.02  # of the rows: fewer change no standard error
_CONSEQUENCE = "they count as fewer independent rows"

# For testing a marker again, in the sound rows: those that lie in no grave fault.
_RATE_OF_RETEST = 0.05
# Fewer rows or groups might fail to show a real dependence.
_LEAST_SOUND_SHARE = 0.5
_FEWEST_SOUND_GROUPS = 10


def with_shown_ties(given: Predictions, summary: Summary, settings: Settings) -> Predictions:
    """The predictions with the dependence that their markers show, and that of copied rows."""
    return _with_copies_grouped(_with_marked_ties(given, summary, settings))


def _with_copies_grouped(given: Predictions) -> Predictions:
    """The predictions with copies of a row as one group, if there are notably many."""
    if given.ties.declines_groups or not given.has_inputs:
        return given
    copies = find_copies(given.x, given.y)  # a number a row, which copies share
    if copies is None:
        return given
    repeated = len(copies) - len(np.unique(copies))
    if repeated < _NOTABLE_COPIES * len(copies):
        return given

    known = given.dependence.groups
    groups = copies if known is None else joined_groups(known, copies)
    if groups is known:  # they hold the copies already
        return given
    note = (
        f"{repeated:,} rows repeat others, more than chance gives, so copies count as one row. "
        "To take them as independent, give --groups none (in Python, groups='none')."
    )
    dependence = replace(given.dependence, groups=groups)
    return replace(given, dependence=dependence, notes=[*given.notes, note])


def _with_marked_ties(given: Predictions, summary: Summary, settings: Settings) -> Predictions:
    """The predictions with those markers as the groups or the time by which the errors go together.

    The rows' own order is tried last, since a series often comes without its dates.
    """
    candidates: list[Marker] = list(given.markers)
    if given.ties.says_nothing and not _inputs_follow_order(given.x):
        candidates.append(Timeline(values=np.arange(float(len(given.y))), may_tie=True))
    if not any(marker.may_tie for marker in candidates):
        return given

    search = MarkerSearch(summary, given.markers, settings)
    ties = find_dependence(
        given.dependence, candidates, search.residuals, _ERROR_RATE, search.ordinary_rows
    )
    if ties.found and _faults_explain(ties.found, given, summary, search, settings):
        return given

    markers = [marker for marker in given.markers if marker not in ties.found]
    notes = list(given.notes)
    for marker in ties.found:
        # The scan of the inputs cannot see a fault along one that the rows are taken to depend by.
        markers.append(replace(marker, is_input=False, may_tie=False))
        notes.append(tie_note(marker, "errors", _CONSEQUENCE))
    return replace(given, dependence=ties.dependence, markers=markers, notes=notes)


def _faults_explain(
    found: Sequence[Marker],
    given: Predictions,
    summary: Summary,
    search: MarkerSearch,
    settings: Settings,
) -> bool:
    """Whether the errors go together only where an input is at fault, such as a high age.

    Taken for dependence, such a fault would be excused. So the markers that were `found` are tested
    again, without the rows of any grave fault.
    """
    is_sound = _outside_grave_faults(given, summary, search.evidence, settings)
    values_left = min(len(np.unique(marker.values[is_sound])) for marker in found)
    if is_sound.all() or is_sound.mean() < _LEAST_SOUND_SHARE or values_left < _FEWEST_SOUND_GROUPS:
        return False

    def sound_rows(marker: Marker) -> Array:
        return is_sound & search.ordinary_rows(marker)

    retest = find_dependence(given.dependence, found, search.residuals, _RATE_OF_RETEST, sound_rows)
    return not retest.found


def _outside_grave_faults(
    given: Predictions, summary: Summary, evidence: AllViews, settings: Settings
) -> Array:
    """A mask of the rows in no place of the inputs that the scan finds beyond the tolerance."""
    one_region = kd_partition(given.x, leaf_size=len(given.x))
    held_out = HeldOut(given.x, list(given.encoding.features), one_region)
    is_sound = np.ones(len(given.x), dtype=bool)
    for found in scan(summary, held_out, evidence, settings.error_rate):
        if isinstance(found.place, Box | Trend):
            (size,) = evidence.weigh(RowSets([found.rows])).size
            if size > 1:
                is_sound[found.rows] = False
    return is_sound


def _inputs_follow_order(x: Array) -> bool:
    """Whether any input is alike in neighbouring rows, as where the table is sorted by it.

    A fault along that input then makes neighbouring errors alike, and must not be excused.
    """
    first_rows = np.nan_to_num(x[:_ROWS_LOOKED_AT])
    return any(neighbour_correlation(mean_ranks(column)) > 0 for column in first_rows.T)
