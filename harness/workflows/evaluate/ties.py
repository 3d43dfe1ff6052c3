"""Take up the groups and the time that the errors show, where the user named none."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.base.wording import counted
from harness.core.copies import find_copies, joined_groups
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import neighbour_correlation
from harness.stats.markers import Marker, Timeline
from harness.stats.shown_dependence import shown_ties
from harness.tabular.features.groups_and_time import tie_note
from harness.tabular.predictions import Predictions
from harness.trust.scan.marked import MarkerSearch

# Taking up a marker that means nothing costs little trust; missing a real one raises false alarms.
_ERROR_RATE = 0.01
_ROWS_LOOKED_AT = 2000
_USE = "they count as fewer independent rows"


def with_shown_ties(given: Predictions, summary: Summary, settings: Settings) -> Predictions:
    """With the dependence that its markers show, and that of rows which are copies."""
    return _with_copies_grouped(_with_marked_ties(given, summary, settings))


def _with_copies_grouped(given: Predictions) -> Predictions:
    if given.ties.declines_groups or not given.has_inputs:
        return given
    if (copies := find_copies(given.x, given.y)) is None:
        return given
    known = given.dependence.groups
    groups = copies if known is None else joined_groups(known, copies)
    if groups is known:  # they hold the copies already
        return given
    repeated = counted(len(copies) - len(np.unique(copies)), "row")
    note = (
        f"Copies of a row count as one, since there are more than chance gives: {repeated}. "
        "To take them as independent, give --groups none (in Python, groups='none')."
    )
    dependence = replace(given.dependence, groups=groups)
    return replace(given, dependence=dependence, notes=[*given.notes, note])


def _with_marked_ties(given: Predictions, summary: Summary, settings: Settings) -> Predictions:
    """The rows' own order is tried last, since a series often comes without its dates."""
    candidates: list[Marker] = list(given.markers)
    if given.ties.says_nothing and not _inputs_follow_order(given.x):
        candidates.append(Timeline(values=np.arange(float(len(given.y))), may_tie=True))
    if not any(marker.may_tie for marker in candidates):
        return given
    search = MarkerSearch(summary, given.markers, settings)
    ties = shown_ties(
        given.dependence, candidates, search.residuals, _ERROR_RATE, search.ordinary_rows
    )
    markers = [marker for marker in given.markers if marker not in ties.found]
    # The scan of the inputs cannot see a fault along one that the rows are taken to depend by.
    markers += [replace(marker, is_input=False, may_tie=False) for marker in ties.found]
    return replace(
        given,
        dependence=ties.dependence,
        markers=markers,
        notes=[*given.notes, *(tie_note(marker, "errors", _USE) for marker in ties.found)],
    )


def _inputs_follow_order(x: Array) -> bool:
    """If they do, a fault along them makes neighbouring errors alike, and must not be excused."""
    first_rows = np.nan_to_num(x[:_ROWS_LOOKED_AT])
    return any(neighbour_correlation(rankdata(column)) > 0 for column in first_rows.T)
