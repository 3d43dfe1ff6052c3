"""Join run folders whose shared tasks hold the same data."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.results.accuracy import copy_accuracies
from harness.results.draws import copy_draws
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import (
    FORMAT_VERSION,
    TABLES,
    TRUTH,
    MethodRecord,
    TaskRecord,
    points_file,
)
from harness.results.storage.write import FolderWriter
from harness.results.trust.remap import remap
from harness.stats.markers import Markers, stored_markers

Pair = tuple[str, str]
MapKey = tuple[str, int | None]  # a task and a repeat; None for the pooled map
# The folders that hold each map's test points. The merged run keeps the first one's regions.
Holders = dict[MapKey, list[RunFolder]]

_TIES = ("groups", "time")


def merge(folders: Sequence[RunFolder], writer: FolderWriter) -> None:
    """Each method's rows on a task come from the first folder that has them, whole runs first."""
    folders = sorted(folders, key=lambda folder: not folder.manifest.complete)
    first = folders[0]
    tasks: dict[str, TaskRecord] = {}
    methods: dict[str, MethodRecord] = {}
    taken: set[Pair] = set()
    for folder in folders:
        _refuse_mismatch(folder, first, tasks, methods)
    holders = _holders(folders)
    _copy_test_points(folders, writer, holders)
    for folder in folders:
        fits = folder.table("fits")
        pairs = set(zip(fits["task"], fits["method"], strict=True)) - taken
        _copy_fits(folder, writer, pairs, holders)
        copy_accuracies(folder, writer, pairs)
        copy_draws(folder, writer, pairs)
        taken |= pairs
    manifests = [folder.manifest for folder in folders]
    changes = {
        "format_version": FORMAT_VERSION,
        "kind": "run" if len(taken) > 1 else first.manifest.kind,
        "complete": all(manifest.complete for manifest in manifests),
        "command": "\n".join(dict.fromkeys(manifest.command for manifest in manifests)),
        "resumed_by": "",
        "repeats": max(manifest.repeats for manifest in manifests),
        "references": list(dict.fromkeys(name for m in manifests for name in m.references)),
        "methods": list(methods.values()),
        "tasks": list(tasks.values()),
        "study": next((manifest.study for manifest in manifests if manifest.study), None),
        **({"gate": None, "comparison": None} if len(taken) > 1 else {}),
        "versions": {
            name: " and ".join(dict.fromkeys(m.versions.get(name, "none") for m in manifests))
            for name in first.manifest.versions
        },
    }
    writer.write_tables(first.manifest.model_copy(update=changes))


def _refuse_mismatch(
    folder: RunFolder,
    first: RunFolder,
    tasks: dict[str, TaskRecord],
    methods: dict[str, MethodRecord],
) -> None:
    """Raise unless `folder` fits the earlier ones, and add its records to `tasks` and `methods`."""
    ours, theirs = asdict(folder.manifest.settings), asdict(first.manifest.settings)
    for name in ours:
        if ours[name] != theirs[name]:
            raise InputError(
                f"{folder.path} was scored with {name} {ours[name]}, and {first.path} with "
                f"{theirs[name]}. Repeat one with the other's settings; its fits are cached."
            )
    for task in folder.manifest.tasks:
        is_repeated = task.label in tasks
        first_seen = tasks.setdefault(task.label, task.model_copy(deep=True))
        if first_seen.data_digests != task.data_digests:
            raise InputError(
                f"The data of '{task.label}' in {folder.path} differ from an earlier folder's, so "
                "the runs cannot be paired. Use the same file, task options, reference, --seed and "
                "--repeats."
                + " For models with different inputs, or none, use evaluate --baseline."
                * (folder.manifest.kind == "evaluate")
            )
        if len({first_seen.n_groups, task.n_groups} - {None}) > 1:
            raise InputError(
                f"'{task.label}' in {folder.path} was scored with other --groups than in an "
                "earlier folder. Repeat one with the other's."
            )
        first_seen.n_groups = first_seen.n_groups or task.n_groups
        first_seen.is_series |= task.is_series
        first_seen.plain_errors = first_seen.plain_errors or task.plain_errors  # new in format 3
        first_seen.classes = first_seen.classes or task.classes
        for name, row in task.reference_rows.items():
            if (earlier := first_seen.reference_rows.setdefault(name, row)) != row:
                raise InputError(
                    f"Distances to {name} mean '{row}' in {folder.path}, but '{earlier}' in an "
                    "earlier folder. Run all methods together; their fits are cached."
                )
        for name, files in task.draws_digests.items():
            if first_seen.draws_digests.setdefault(name, files) != files:
                raise InputError(
                    f"'{name}' on '{task.label}' in {folder.path} has other draws than in an "
                    "earlier folder. Give one of them another name."
                )
        if is_repeated and ours["partition"] == "reference":
            raise InputError(
                f"Each run drew its own intervals for '{task.label}'. Run all methods together."
            )
    for method in folder.manifest.methods:
        if method.label != TRUTH and methods.setdefault(method.label, method) != method:
            raise InputError(
                f"'{method.label}' in {folder.path} is not the same method as in an earlier "
                "folder: its code, options, files or predictions differ. Give one of them "
                "another name."
            )


def _copy_fits(folder: RunFolder, writer: FolderWriter, pairs: set[Pair], holders: Holders) -> None:
    """A map whose regions differ from those that the merged run keeps is made again in these."""
    remade: set[tuple[str, str, int | None]] = set()
    other_regions: dict[MapKey, Archive | None] = {}
    for row in folder.table("maps").to_dict("records"):
        task, method, repeat = row["task"], row["method"], _repeat(row["repeat"])
        if (task, method) not in pairs:
            continue
        if (task, repeat) not in other_regions:
            other_regions[task, repeat] = _other_regions(folder, holders, (task, repeat))
        if (data := other_regions[task, repeat]) is None:
            writer.add_file(points_file(task, repeat, method), folder.points(task, repeat, method))
        else:
            remap(folder, data, writer, task, method, repeat)
            remade.add((task, method, repeat))
    for table in TABLES.keys() - {"bounds"}:
        for row in folder.table(table).to_dict("records"):
            key = row["task"], row["method"], _repeat(row["repeat"])
            if key[:2] in pairs and (key not in remade or table in ("fits", "shifted")):
                writer.add_row(table, row)


def _holders(folders: Sequence[RunFolder]) -> Holders:
    """Those that know more of the rows' dependence come first, as their regions allow for it."""
    holders: Holders = {}
    for folder in folders:
        bounds = folder.table("bounds")
        for key in dict.fromkeys(zip(bounds["task"], map(_repeat, bounds["repeat"]), strict=True)):
            holders.setdefault(key, []).append(folder)
    for (task, _), holding in holders.items():
        holding.sort(key=partial(_count_ties, task=task), reverse=True)
    return holders


def _count_ties(folder: RunFolder, task: str) -> int:
    record = next(each for each in folder.manifest.tasks if each.label == task)
    return (record.n_groups is not None) + record.is_series


def _copy_test_points(folders: Sequence[RunFolder], writer: FolderWriter, holders: Holders) -> None:
    for key, holding in holders.items():
        writer.add_file(points_file(*key), _shared_points(holding, key))
    for folder in dict.fromkeys(folders):
        for row in folder.table("bounds").to_dict("records"):
            if holders[row["task"], _repeat(row["repeat"])][0] is folder:
                writer.add_row("bounds", row)


def _shared_points(holding: list[RunFolder], key: MapKey) -> Archive:
    """The first one's points and regions, with the groups, times and markers of them all.

    One model's errors may show that rows depend on each other, where another's do not.
    """
    kept, *others = (folder.points(*key) for folder in holding)
    test = kept.group("test")
    markers = {marker.key: marker for marker in stored_markers(kept)}
    for other in others:
        test = {name: v for name, v in other.group("test").items() if name in _TIES} | test
        markers = {marker.key: marker for marker in stored_markers(other)} | markers
    stored = Markers(list(markers.values())).to_archive()
    groups = {**kept.groups, "test": test, "markers": stored.group("arrays")}
    return Archive(kept.header | {"markers": stored.header}, groups)


def _other_regions(folder: RunFolder, holders: Holders, key: MapKey) -> Archive | None:
    """The merged run's points, if their regions or their dependence are not the folder's own."""
    shared = _shared_points(holders[key], key)
    ours = folder.points(*key).group("test")
    theirs = shared.group("test")
    names = [name for name in ("region", *_TIES) if name in theirs]
    is_same = all(name in ours and np.array_equal(ours[name], theirs[name]) for name in names)
    return None if is_same else shared


def _repeat(cell: int | None) -> int | None:
    return None if cell is None or pd.isna(cell) else int(cell)
