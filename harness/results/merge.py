"""Join run folders whose shared tasks hold the same data."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from harness.base.errors import InputError
from harness.results.folder import RunFolder
from harness.results.remap import remap
from harness.results.schema import (
    FORMAT_VERSION,
    TABLES,
    TRUTH,
    MethodRecord,
    TaskRecord,
    points_file,
)
from harness.results.write import FolderWriter

Pair = tuple[str, str]
# By task and repeat: the folder whose test points and regions the merged run keeps.
Regions = dict[tuple[str, int | None], RunFolder]


def merge(folders: Sequence[RunFolder], writer: FolderWriter) -> None:
    """Each method's rows on a task come from the first folder that has them, whole runs first."""
    folders = sorted(folders, key=lambda folder: not folder.manifest.complete)
    first = folders[0]
    tasks: dict[str, TaskRecord] = {}
    methods: dict[str, MethodRecord] = {}
    taken: set[Pair] = set()
    regions: Regions = {}
    for folder in folders:
        _refuse_mismatch(folder, first, tasks, methods)
        fits = folder.table("fits")
        pairs = set(zip(fits["task"], fits["method"], strict=True)) - taken
        _copy_test_points(folder, writer, regions)
        _copy_fits(folder, writer, pairs, regions)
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
        if tasks.setdefault(task.label, task).data_digests != task.data_digests:
            raise InputError(
                f"The data of '{task.label}' in {folder.path} differ from an earlier folder's, so "
                "the runs cannot be paired. Use the same file, task options, --seed and --repeats."
                + " For models with different inputs, or none, use evaluate --baseline."
                * (folder.manifest.kind == "evaluate")
            )
        first_seen = tasks[task.label]
        if (first_seen.n_groups, first_seen.is_series) != (task.n_groups, task.is_series):
            raise InputError(
                f"'{task.label}' in {folder.path} was scored with other --groups or --time than in "
                "an earlier folder. Repeat one with the other's."
            )
        first_seen.plain_errors = first_seen.plain_errors or task.plain_errors  # new in format 3
        for name, row in task.reference_rows.items():
            if (earlier := tasks[task.label].reference_rows.setdefault(name, row)) != row:
                raise InputError(
                    f"Distances to {name} mean '{row}' in {folder.path}, but '{earlier}' in an "
                    "earlier folder. Run all methods together; their fits are cached."
                )
        if tasks[task.label] is not task and ours["partition"] == "reference":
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


def _copy_fits(folder: RunFolder, writer: FolderWriter, pairs: set[Pair], regions: Regions) -> None:
    """A map whose regions differ from those that the merged run keeps is made again in these."""
    remade: set[tuple[str, str, int | None]] = set()
    for row in folder.table("maps").to_dict("records"):
        task, method, repeat = row["task"], row["method"], _repeat(row["repeat"])
        if (task, method) not in pairs:
            continue
        kept = regions[task, repeat]
        if kept is folder or _regions_of(kept, task, repeat) == _regions_of(folder, task, repeat):
            writer.add_file(points_file(task, repeat, method), folder.points(task, repeat, method))
        else:
            remap(folder, kept, writer, task, method, repeat)
            remade.add((task, method, repeat))
    for table in TABLES.keys() - {"bounds"}:
        for row in folder.table(table).to_dict("records"):
            key = row["task"], row["method"], _repeat(row["repeat"])
            if key[:2] in pairs and (key not in remade or table == "fits"):
                writer.add_row(table, row)


def _regions_of(folder: RunFolder, task: str, repeat: int | None) -> tuple[bytes, ...]:
    data = folder.points(task, repeat).group("test")
    return tuple(data[name].tobytes() for name in ("region", "groups", "time") if name in data)


def _copy_test_points(folder: RunFolder, writer: FolderWriter, regions: Regions) -> None:
    for row in folder.table("bounds").to_dict("records"):
        key = (row["task"], _repeat(row["repeat"]))
        if key not in regions:
            writer.add_file(points_file(*key), folder.points(*key))
        if regions.setdefault(key, folder) is folder:
            writer.add_row("bounds", row)


def _repeat(cell: int | None) -> int | None:
    return None if cell is None or pd.isna(cell) else int(cell)
