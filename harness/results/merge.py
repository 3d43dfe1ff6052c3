"""Join run folders whose shared tasks hold the same data.

Rows and files are copied as they are. But all maps of one repeat must share their regions, so the
merged run keeps those of one folder, and a map that has others is made again in them.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from harness.base.archive import Archive
from harness.results.accuracy import copy_accuracies
from harness.results.draws import copy_draws
from harness.results.merge_records import MergedRecords
from harness.results.storage.data_file import DataFile
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TABLES, points_file
from harness.results.storage.write import FolderWriter
from harness.results.trust.map_rows import Row
from harness.results.trust.remap import remap
from harness.stats.markers import Markers

_DEPENDENCE = ("groups", "time")  # the arrays of the test rows that hold it
_UNCHANGED_BY_REGIONS = ("fits", "shifted")  # tables


class _MapKey(NamedTuple):
    """The test rows that maps share: those of a task's repeat, or with None its pooled ones."""

    task: str
    repeat: int | None

    @classmethod
    def of(cls, row: Row) -> Self:
        """The key of a row of any table."""
        repeat = row["repeat"]
        return cls(row["task"], None if pd.isna(repeat) else int(repeat))


_Pair = tuple[str, str]  # a task and a method
# The folders that hold each map's test rows. The merged run keeps the first one's regions.
_Holders = dict[_MapKey, list[RunFolder]]


def merge(folders: Sequence[RunFolder], writer: FolderWriter) -> None:
    """Write one run that holds the results of all the folders.

    Each method's rows on a task come from the first folder that has them, whole runs first.
    """
    folders = sorted(folders, key=lambda folder: not folder.manifest.complete)
    records = MergedRecords(folders)
    holders = _holders(folders)
    _copy_test_rows(folders, writer, holders)

    taken: set[_Pair] = set()
    for folder in folders:
        fits = folder.table("fits")
        pairs = set(zip(fits["task"], fits["method"], strict=True)) - taken
        remade = _copy_maps(folder, writer, pairs, holders)
        _copy_table_rows(folder, writer, pairs, remade)
        copy_accuracies(folder, writer, pairs)
        copy_draws(folder, writer, pairs)
        taken |= pairs
    _copy_further_repeats(folders, writer)
    writer.write_tables(records.manifest(has_several_results=len(taken) > 1))


def _holders(folders: Sequence[RunFolder]) -> _Holders:
    """The folders that hold each map's test rows.

    Abridged ones come first, since their maps cannot be made again. Then come those that know more
    of the rows' dependence, as their regions allow for it.
    """
    holders: _Holders = {}
    for folder in folders:
        bounds = folder.table("bounds")[["task", "repeat"]].drop_duplicates()
        for row in bounds.to_dict("records"):
            holders.setdefault(_MapKey.of(row), []).append(folder)
    for key, holding in holders.items():
        holding.sort(key=partial(_precedence, task=key.task), reverse=True)
    return holders


def _precedence(folder: RunFolder, task: str) -> tuple[bool, int]:
    """Whether the task is abridged in this folder, and how many of groups and a time it has."""
    record = folder.manifest.task(task)
    return record.is_abridged, (record.n_groups is not None) + record.is_series


def _copy_test_rows(folders: Sequence[RunFolder], writer: FolderWriter, holders: _Holders) -> None:
    """Write each map's data file, and the bounds of the regions that are kept."""
    for key, holding in holders.items():
        data = _merged_data(holding, key).archive
        is_abridged = holding[0].manifest.task(key.task).is_abridged
        writer.add_file(points_file(key.task, key.repeat), data, compress=is_abridged)

    for folder in dict.fromkeys(folders):
        for row in folder.table("bounds").to_dict("records"):
            if holders[_MapKey.of(row)][0] is folder:
                writer.add_row("bounds", row)


def _copy_maps(
    folder: RunFolder, writer: FolderWriter, pairs: set[_Pair], holders: _Holders
) -> set[tuple[_MapKey, str]]:
    """Copy the predictions of these pairs, or make their maps again where the regions differ.

    Returns the keys and methods of the maps that were made again, whose rows are then written too.
    """
    remade = set()
    other_data: dict[_MapKey, DataFile | None] = {}
    for row in folder.table("maps").to_dict("records"):
        key = _MapKey.of(row)
        task, repeat = key
        method = row["method"]
        if (task, method) not in pairs:
            continue

        if key not in other_data:
            other_data[key] = _merged_data_if_other(folder, holders[key], key)
        data = other_data[key]
        record = folder.manifest.task(task)
        if data is not None:
            remap(folder, data, writer, task=task, method=method, repeat=repeat)
            remade.add((key, method))
        elif record.keeps_predictions(repeat) or folder.has_points(task, repeat, method):
            name = points_file(task, repeat, method)
            writer.add_file(name, folder.archive(name), compress=record.is_abridged)
    return remade


def _copy_table_rows(
    folder: RunFolder, writer: FolderWriter, pairs: set[_Pair], remade: set[tuple[_MapKey, str]]
) -> None:
    """Copy the rows of these pairs, but not those that the `remade` maps have replaced."""
    for table in TABLES.keys() - {"bounds", "further"}:
        for row in folder.table(table).to_dict("records"):
            is_wanted = (row["task"], row["method"]) in pairs
            is_remade = (_MapKey.of(row), row["method"]) in remade
            if is_wanted and (not is_remade or table in _UNCHANGED_BY_REGIONS):
                writer.add_row(table, row)


def _copy_further_repeats(folders: Sequence[RunFolder], writer: FolderWriter) -> None:
    """Copy each further fit from the first folder that has it.

    Each run may have taken the reference to another look, and its methods need all of those.
    """
    copied = set()
    for folder in folders:
        for row in folder.table("further").to_dict("records"):
            fit = (row["task"], row["method"], row["repeat"], row["metric"])
            if fit not in copied:
                copied.add(fit)
                writer.add_row("further", row)


def _merged_data(holding: list[RunFolder], key: _MapKey) -> DataFile:
    """The first folder's test rows and regions, with the groups, times and markers of them all.

    One model's errors may show that rows depend on each other, where another's do not. And
    one folder may hold rows that an abridged one has left out.
    """
    kept, *others = (DataFile.read(folder, key.task, key.repeat) for folder in holding)
    test = kept.test
    groups = dict(kept.archive.groups)
    markers = {marker.key: marker for marker in kept.markers}
    for other in others:  # where both have one, the earlier folder's stays
        test = other.test | test
        groups = dict(other.archive.groups) | groups
        markers = {marker.key: marker for marker in other.markers} | markers

    stored_markers = Markers(list(markers.values())).to_archive()
    header = kept.archive.header | {"markers": stored_markers.header}
    groups.update(test=test, markers=stored_markers.group("arrays"))
    return DataFile(Archive(header, groups))


def _merged_data_if_other(
    folder: RunFolder, holding: list[RunFolder], key: _MapKey
) -> DataFile | None:
    """The merged run's data, unless its regions and its dependence are the folder's own."""
    merged = _merged_data(holding, key)
    of_folder = DataFile.read(folder, key.task, key.repeat).test
    for name in ("region", *_DEPENDENCE):
        if name not in merged.test:
            continue
        if name not in of_folder or not np.array_equal(of_folder[name], merged.test[name]):
            return merged
    return None
