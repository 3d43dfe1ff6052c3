"""Read what earlier releases stored as if this one had."""

import numpy as np
import pandas as pd

from harness.predictives.bernoulli import CLASS_ONE
from harness.predictives.parts.views import ScoreView, View
from harness.results.privacy import manifest_without_folders
from harness.results.schema import TABLES, Manifest, TaskRecord
from harness.trust.places import Box, Everywhere

FIRST_WITH_OWN_CHECKSUM = 3
_FIRST_WITHOUT_FOLDERS = 3

# What format 2 added.
NEW_TABLES = ("curves",)
NEW_COLUMNS = {
    "fits": ("tuned",),
    "findings": ("bias", "sd_ratio", "coverage", "view", "kind", "place"),
}


def manifest_of_today(manifest: Manifest) -> Manifest:
    """Earlier formats named files with their folders, which a redrawn report must not show."""
    if manifest.format_version >= _FIRST_WITHOUT_FOLDERS:
        return manifest
    return manifest_without_folders(manifest)


def tables_of_format(version: int) -> list[str]:
    return [table for table in TABLES if version > 1 or table not in NEW_TABLES]


def table_from_format_1(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Its findings were boxes, or without sides the whole space, and had no numbers."""
    if name == "fits":
        return table.assign(tuned="")
    if name != "findings":
        return table
    kind = np.where(table["feature_1"] == "", Everywhere.kind, Box.kind)
    return table.assign(bias=np.nan, sd_ratio=np.nan, coverage=np.nan, view=0, kind=kind, place="")


def views_of_format_1(task: TaskRecord) -> list[View]:
    """It stored none, since each kind of task had just one."""
    return [ScoreView() if task.kind == "regression" else CLASS_ONE]
