"""Read what earlier releases stored as if this one had."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.predictives.bernoulli import CLASS_ONE
from harness.predictives.parts.views import EventView, ScoreView, View
from harness.results.storage.privacy import manifest_without_folders
from harness.results.storage.schema import TABLES, Manifest, TaskRecord
from harness.trust.places import Box, Everywhere

FIRST_WITH_OWN_CHECKSUM = 3
_FOLDS = 5  # into which formats 1 and 2 cut each shuffle of a table
_LEAST_FOLD = 1 / 8  # of the rows. The published splits test on a tenth

_NEW_TABLES = {"curves": 2, "shifted": 3, "further": 3}  # with the format that added each
# By the format that added them, and by table.
_NEW_COLUMNS: dict[int, dict[str, tuple[str, ...]]] = {
    2: {"fits": ("tuned",), "findings": ("bias", "sd_ratio", "coverage", "view", "kind", "place")},
    3: {"fits": ("evaluations", "posterior_verdict", "posterior_reason", "has_update")},
}


def manifest_of_today(manifest: Manifest) -> Manifest:
    """The manifest as this release would have written it. Its `format_version` stays.

    Formats 1 and 2 named files with their folders, and did not say which rows repeats share.
    """
    if manifest.format_version > 2:
        return manifest
    migrated = manifest_without_folders(manifest)
    for task in migrated.tasks:
        if task.shares_rows and not task.is_series:
            counts = range(1, manifest.repeats + 1)
            task.shared_test_rows = [_usual_shared_test_rows(task, count) for count in counts]
    return migrated


def _usual_shared_test_rows(task: TaskRecord, repeats: int) -> float:
    """The part of their test rows that two of so many repeats shared, in formats 1 and 2.

    Those releases cut a table into five folds a shuffle, or took published random splits.
    """
    if repeats == 1:
        return 0.0
    n_rows = task.n_test + max(task.n_train, task.sampled_from)
    tested_share = task.n_test / max(n_rows, 1)
    if tested_share < _LEAST_FOLD:
        return tested_share

    # Two folds of one shuffle share no rows, and two of different shuffles a fifth.
    shuffles, further_folds = divmod(repeats, _FOLDS)
    pairs_within_shuffles = shuffles * math.comb(_FOLDS, 2) + math.comb(further_folds, 2)
    return (1 - pairs_within_shuffles / math.comb(repeats, 2)) / _FOLDS


def tables_of_format(version: int) -> list[str]:
    return [table for table in TABLES if _NEW_TABLES.get(table, 1) <= version]


def columns_of_format(table: str, version: int) -> dict[str, str]:
    """The columns that the table always had in that format, with their kinds."""
    absent: set[str] = set()
    for since, added in _NEW_COLUMNS.items():
        if since > version:
            absent.update(added.get(table, ()))
    return {column: kind for column, kind in TABLES[table].items() if column not in absent}


def table_from_format_2(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """A table of format 2, with the columns that format 3 added.

    Its fits had no count of evaluations, their posteriors were not judged, and it is not known
    which of them could be updated.
    """
    if name != "fits":
        return table
    unknown = pd.Series(pd.NA, index=table.index, dtype="boolean")
    return table.assign(
        evaluations=np.nan, posterior_verdict="", posterior_reason="", has_update=unknown
    )


def table_from_format_1(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """A table of format 1, with the columns that format 2 added.

    Its findings were boxes, or without sides the whole space, and had no numbers.
    """
    if name == "fits":
        return table.assign(tuned="")
    if name != "findings":
        return table
    kind = np.where(table["feature_1"] == "", Everywhere.kind, Box.kind)
    return table.assign(bias=np.nan, sd_ratio=np.nan, coverage=np.nan, view=0, kind=kind, place="")


def views_of_today(stored: list[View], task: TaskRecord) -> list[View]:
    """A map's views, whichever format stored them. A merged folder may hold files of each."""
    if not stored:  # format 1 had none, since each kind of task had just one
        return [ScoreView() if task.kind == "regression" else CLASS_ONE]
    if task.kind == "several classes":
        return [_with_classes_marked(view) for view in stored]
    return stored


def _with_classes_marked(view: View) -> View:
    """A view of several classes, marked if its event is one of them.

    Format 2 did not say which events are classes. They were all but the top label.
    """
    if isinstance(view, EventView) and not view.is_top_label:
        return replace(view, is_among_classes=True)
    return view
