"""Make each repeat of each task and its regions once, on disk, so that all methods see the same."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.base.feature import Feature
from harness.base.seeds import derive_seed, digest
from harness.base.user_code import explain
from harness.base.wording import storable
from harness.core.task import Repeat, Task
from harness.execution.cache import Cache
from harness.execution.fits.fit_scoring import RepeatRegions
from harness.execution.fits.fitting import Fitted
from harness.execution.fits.model_code import digest_of_code
from harness.execution.fits.shifted_predictions import predict_truth_of_every_set
from harness.execution.fits.task_archive import pack_task, rows_digest, task_bytes, task_from_bytes
from harness.results.storage.schema import TaskRecord
from harness.tabular.features.encoding import Encoding
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.references import (
    PreparedReference,
    References,
    record_over_repeats,
)
from harness.workflows.run.tasks.sources import TaskSource


@dataclass(frozen=True, kw_only=True, eq=False)
class Instance:
    """One repeat of a task. `seen_digest` covers what a method sees; `digest` covers all rows.

    program_digest: of the user's code in its model, and the values that it holds; else empty.
    reference: its true posterior. No fit depends on it, so only scores are cached under it.
    shifted_keys: of its shifted sets, by name. No fit depends on those, but it must predict them.
    """

    source: TaskSource
    repeat: int
    path: Path
    encoding: Encoding | None  # None for a task without rows
    seen_digest: str
    digest: str
    program_digest: str
    truth_digest: str | None
    reference: PreparedReference | None
    shifted_keys: dict[str, str]

    @property
    def data_digest(self) -> str:
        """Runs are paired only where this is the same."""
        return digest(self.digest, self.reference.draws_digest) if self.reference else self.digest

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.encoding.features if self.encoding else ()

    @property
    def truth_path(self) -> Path:
        return self.path.with_suffix(".truth")

    @property
    def regions_path(self) -> Path:
        return self.path.with_suffix(".regions")

    def load(self) -> Task:
        return task_from_bytes(self.path.read_bytes())


def make_instances(
    source: TaskSource, plan: Plan, folder: Path, cache: Cache
) -> tuple[TaskRecord, list[Instance]]:
    folder.mkdir()
    references = References(folder, cache)
    instances: list[Instance] = []
    for index in range(plan.repeats):
        task, truth = make_repeat(source, index, plan.seed)
        if index == 0:
            record = _record(source, task, plan)
            encoding = source.encoding or _numeric_encoding(task)
        elif list(task.features) != record.features or task.kind != record.kind:
            raise InputError(
                f"Task '{source.label}' changes its features or likelihood in repeat {index}. "
                "Keep them the same in every repeat."
            )
        code_digest = digest_of_code(task.model)
        code = [source.code_digest, source.options] if code_digest else None
        seen = seen_digest(task, code)
        with _explaining_faults_of(source):
            reference = references.of(task, digest(seen, code_digest))
        instance = Instance(
            source=source,
            repeat=index,
            path=folder / f"{index}.task",
            encoding=encoding,
            seen_digest=seen,
            digest=pack_task(task).digest(),
            program_digest=code_digest,
            truth_digest=truth.digest() if truth else None,
            reference=reference,
            shifted_keys={name: rows.prediction_key() for name, rows in task.shifted.items()},
        )
        instance.path.write_bytes(task_bytes(task))
        regions = RepeatRegions.of(task, instance.features, plan.settings)
        instance.regions_path.write_bytes(regions.to_bytes())
        if truth:
            instance.truth_path.write_bytes(truth.to_bytes())
        instances.append(instance)
        record.data_digests.append(instance.data_digest[:16])
        record.rows_digests.append(rows_digest(task)[:16])
    if prepared := [instance.reference for instance in instances if instance.reference]:
        record.truth = record_over_repeats(prepared)
        record.notes += dict.fromkeys(note for each in prepared for note in each.notes)
    return record, instances


def _numeric_encoding(task: Task) -> Encoding | None:
    return Encoding.numeric(task.features) if task.features else None


def seen_digest(task: Task, code: object) -> str:
    """Of all that a method sees of a task. `code` stands for any in its model."""
    packed = pack_task(task)
    header = {name: packed.header[name] for name in ("model", "standardise")}
    rows = {name: packed.groups["data"][name] for name in ("x_train", "y_train", "x_test")}
    groups = {"data": rows, "training": task.train_dependence.arrays()}
    return Archive(header | {"code": code}, groups).digest()


def make_repeat(source: TaskSource, index: int, seed: int) -> tuple[Task, Fitted | None]:
    repeat = Repeat(
        index=index,
        seed=derive_seed(seed, source.name, index),
        shared_seed=derive_seed(seed, source.name),
    )
    with _explaining_faults_of(source):
        task = source.make(repeat)
        has_truth = task.truth and len(task.y_test)
        return task, predict_truth_of_every_set(task) if has_truth else None


@contextlib.contextmanager
def _explaining_faults_of(source: TaskSource) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Task '{source.label}': {error}") from None
    except Exception as error:
        raise InputError(f"Task '{source.label}' failed: {explain(error)}") from error


def _record(source: TaskSource, task: Task, plan: Plan) -> TaskRecord:
    if plan.settings.partition == "reference" and task.model.inputs != 1:
        raise InputError(
            f"--partition reference takes tasks with one input, and '{source.label}' has "
            f"{task.model.inputs}. Choose others with --tasks, or leave the flag out."
        )
    sampled_from = 0
    if source.options.get("n_train") and task.test_rows is not None and task.time is None:
        sampled_from = int(task.test_rows.max()) + 1 - len(task.test_rows)
    return TaskRecord(
        label=source.label,
        name=storable(source.name),
        summary=source.summary,
        options=source.options,
        kind=task.kind,
        features=list(task.features),
        target=", ".join(task.output_names) or str(task.target),
        outputs=task.output_names,
        classes=list(task.classes),
        hidden=list(task.model.hidden),
        n_train=len(task.y_train),
        n_test=len(task.y_test),
        shares_rows=task.test_rows is not None,
        sampled_from=sampled_from,
        is_series=task.time is not None,
        n_groups=None if task.groups is None else len(np.unique(task.groups)),
        reference_rows=plan.reference_rows(source.label),
        notes=[*source.notes, *filter(None, [task.note])],
    )
