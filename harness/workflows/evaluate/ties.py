"""Take up the groups and the time that the errors show, where the user named none."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from harness.base.arrays import Array
from harness.base.settings import Settings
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
    """The rows' own order is tried last, since a series often comes without its dates."""
    candidates: list[Marker] = list(given.markers)
    if given.may_follow_order and not _inputs_follow_order(given.x):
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
