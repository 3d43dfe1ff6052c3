"""The manifest of a merged run, and the refusal of folders that do not belong together."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.base.errors import InputError
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import (
    FORMAT_VERSION,
    TRUTH,
    LadderRecord,
    Manifest,
    MethodRecord,
    TaskRecord,
    distinct_files,
)


class MergedRecords:
    """The records of all tasks and methods in some folders, of which the first leads.

    Making it raises InputError unless each folder fits those before it.
    """

    def __init__(self, folders: Sequence[RunFolder]) -> None:
        self._manifests = [folder.manifest for folder in folders]
        self._tasks: dict[str, TaskRecord] = {}
        self._methods: dict[str, MethodRecord] = {}
        for folder in folders:
            _require_same_settings(folder, folders[0])
            for task in folder.manifest.tasks:
                self._add_task(task, folder)
            for method in folder.manifest.methods:
                self._add_method(method, folder)

    def manifest(self, *, has_several_results: bool) -> Manifest:
        """The first folder's manifest, with what the others add to it.

        With results of several pairs of a task and a method, it is no longer one evaluation.
        """
        manifests = self._manifests
        first = manifests[0]
        commands = dict.fromkeys(manifest.command for manifest in manifests)
        references = dict.fromkeys(name for manifest in manifests for name in manifest.references)
        changes: dict[str, object] = {
            "format_version": FORMAT_VERSION,
            "complete": all(manifest.complete for manifest in manifests),
            "command": "\n".join(commands),
            "resumed_by": "",
            "repeats": max(manifest.repeats for manifest in manifests),
            "references": list(references),
            "methods": list(self._methods.values()),
            "tasks": list(self._tasks.values()),
            "files": distinct_files(file for manifest in manifests for file in manifest.files),
            "study": next((manifest.study for manifest in manifests if manifest.study), None),
            "versions": {library: self._versions_of(library) for library in first.versions},
        }
        if has_several_results:
            changes.update(kind="run", gate=None, comparison=None)
        return first.model_copy(update=changes)

    def _versions_of(self, library: str) -> str:
        versions = [manifest.versions.get(library, "none") for manifest in self._manifests]
        return " and ".join(dict.fromkeys(versions))

    def _add_task(self, task: TaskRecord, folder: RunFolder) -> None:
        """Enter a folder's record of a task, or complete an earlier one with it."""
        is_repeated = task.label in self._tasks
        merged = self._tasks.setdefault(task.label, task.model_copy(deep=True))
        _require_same_data(task, merged, folder)

        merged.n_groups = merged.n_groups or task.n_groups
        merged.is_series |= task.is_series
        merged.is_abridged |= task.is_abridged
        merged.plain_errors = merged.plain_errors or task.plain_errors  # new in format 3
        merged.classes = merged.classes or task.classes
        merged.ladder = _merged_ladder(merged, task, folder)

        for name, row in task.reference_rows.items():
            earlier = merged.reference_rows.setdefault(name, row)
            if earlier != row:
                raise InputError(
                    f"Distances to {name} mean '{row}' in {folder.path}, but '{earlier}' in an "
                    "earlier folder. Run all methods together; their fits are cached."
                )
        for name, digest in task.draws_digests.items():
            earlier = merged.draws_digests.setdefault(name, digest)
            if earlier != digest:
                raise InputError(
                    f"'{name}' on '{task.label}' in {folder.path} has other draws than in an "
                    "earlier folder. Give one of them another name."
                )
        if is_repeated and folder.manifest.settings.partition == "reference":
            raise InputError(
                f"Each run drew its own intervals for '{task.label}'. Run all methods together."
            )

    def _add_method(self, method: MethodRecord, folder: RunFolder) -> None:
        """Enter a folder's record of a method. One label must mean one method in all folders."""
        if method.label == TRUTH:
            return
        earlier = self._methods.setdefault(method.label, method)
        if earlier != method:
            raise InputError(
                f"'{method.label}' in {folder.path} is not the same method as in an earlier "
                "folder: its code, options, files or predictions differ. Give one of them "
                "another name."
            )


def _merged_ladder(earlier: TaskRecord, task: TaskRecord, folder: RunFolder) -> LadderRecord | None:
    """The looks of both records. A method that either entitled to them has spent its shares."""
    if earlier.ladder is None or task.ladder is None:
        return earlier.ladder or task.ladder
    if (earlier.ladder.metric, earlier.ladder.shares) != (task.ladder.metric, task.ladder.shares):
        raise InputError(
            f"The further repeats of '{task.label}' in {folder.path} are not of the same score or "
            "looks as an earlier folder's. Run all methods together; their fits are cached."
        )
    methods = sorted({*earlier.ladder.methods, *task.ladder.methods})
    return earlier.ladder.model_copy(update={"methods": methods})


def _require_same_settings(folder: RunFolder, first: RunFolder) -> None:
    of_first = asdict(first.manifest.settings)
    for name, value in asdict(folder.manifest.settings).items():
        if value != of_first[name]:
            raise InputError(
                f"{folder.path} was scored with {name} {value}, and {first.path} with "
                f"{of_first[name]}. Repeat one with the other's settings; its fits are cached."
            )


def _require_same_data(task: TaskRecord, earlier: TaskRecord, folder: RunFolder) -> None:
    """Raise unless both records have the same data and, where both have groups, as many."""
    if earlier.data_digests != task.data_digests:
        message = (
            f"The data of '{task.label}' in {folder.path} differ from an earlier folder's, so "
            "the runs cannot be paired. Use the same file, task options, reference, --seed and "
            "--repeats."
        )
        if folder.manifest.kind == "evaluate":
            message += " For models with different inputs, or none, use evaluate --baseline."
        raise InputError(message)

    both_have_groups = earlier.n_groups is not None and task.n_groups is not None
    if both_have_groups and earlier.n_groups != task.n_groups:
        raise InputError(
            f"'{task.label}' in {folder.path} was scored with other --groups than in an "
            "earlier folder. Repeat one with the other's."
        )
