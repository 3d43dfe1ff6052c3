"""Make each repeat of each task and its regions once, on disk, so that all methods see the same."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.base.feature import Feature
from harness.base.seeds import derive_seed, digest
from harness.base.settings import Settings
from harness.base.user_code import explain
from harness.base.wording import storable
from harness.core.repeat import Repeat
from harness.core.task import Task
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

STORED_DIGEST_LENGTH = 16  # the characters that `run.json` keeps of a digest


@dataclass(frozen=True, kw_only=True, eq=False)
class Instance:
    """One repeat of a task, which waits on disk with its regions and any truth.

    path: the task's file. The other files of the repeat differ from it in their suffix.
    seen_digest: of what a method sees, which leaves out the test rows' targets.
    digest: of the model and all rows.
    rows_digest: of the rows alone.
    program_digest: of the user's code in its model, and the values that it holds; else empty.
    truth_digest: of its true predictive, where that is known.
    reference: its true posterior. No fit depends on it, so only scores are cached under it.
    shifted_keys: of its shifted sets, by name. No fit depends on those, but it must predict them.
    """

    source: TaskSource
    repeat: int
    path: Path
    encoding: Encoding | None = None  # None for a task without rows, and in a further repeat
    seen_digest: str
    digest: str
    rows_digest: str
    program_digest: str
    truth_digest: str | None = None
    reference: PreparedReference | None = None
    shifted_keys: dict[str, str]

    @property
    def data_digest(self) -> str:
        """A digest of its rows and its reference. Runs are paired only where this is the same."""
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
    """Make every repeat of a task in a new `folder`. Returns its entry of `run.json` too."""
    folder.mkdir()
    references = References(folder, cache)
    instances: list[Instance] = []
    for index in range(plan.repeats):
        task, truth = make_repeat(source, index, plan.seed)
        if index == 0:
            record = _record(source, task, plan)
            encoding = source.encoding or _numeric_encoding(task)
        _require_like_first(task, record, index)

        instance = _bare_instance(source, task, index, folder / f"{index}.task")
        posterior_digest = digest(instance.seen_digest, instance.program_digest)
        with _explaining_faults_of(source):
            reference = references.of(task, posterior_digest)
        instance = replace(
            instance,
            encoding=encoding,
            truth_digest=truth.digest() if truth else None,
            reference=reference,
        )
        _write_files(instance, task, truth, plan.settings)

        instances.append(instance)
        record.data_digests.append(instance.data_digest[:STORED_DIGEST_LENGTH])
        record.rows_digests.append(instance.rows_digest[:STORED_DIGEST_LENGTH])

    prepared = [instance.reference for instance in instances if instance.reference]
    if prepared:
        record.truth = record_over_repeats(prepared)
        notes = [note for reference in prepared for note in reference.notes]
        record.notes.extend(dict.fromkeys(notes))
    return record, instances


def further_instance(
    source: TaskSource, record: TaskRecord, index: int, seed: int, path: Path
) -> Instance:
    """Make a further repeat of a task at `path`. It gets no regions, truth or reference."""
    task = _make_task(source, index, seed)
    _require_like_first(task, record, index)
    path.write_bytes(task_bytes(task))
    return _bare_instance(source, task, index, path)


def _bare_instance(source: TaskSource, task: Task, index: int, path: Path) -> Instance:
    """A repeat with the digests of its model and its rows, which is all that a fit needs."""
    program_digest = digest_of_code(task.model)
    code = [source.code_digest, source.options] if program_digest else None
    packed = pack_task(task)
    return Instance(
        source=source,
        repeat=index,
        path=path,
        seen_digest=seen_digest(task, code, packed),
        digest=packed.digest(),
        rows_digest=rows_digest(task),
        program_digest=program_digest,
        shifted_keys={name: rows.prediction_key() for name, rows in task.shifted.items()},
    )


def _require_like_first(task: Task, record: TaskRecord, index: int) -> None:
    if list(task.features) != record.features or task.kind != record.kind:
        raise InputError(
            f"Task '{record.label}' changes its features or likelihood in repeat {index}. "
            "Keep them the same in every repeat."
        )


def make_repeat(source: TaskSource, index: int, seed: int) -> tuple[Task, Fitted | None]:
    """One repeat of a task in a run with this `seed`, and its true predictions if it has any."""
    task = _make_task(source, index, seed)
    if not (task.truth and len(task.y_test)):
        return task, None
    with _explaining_faults_of(source):
        return task, predict_truth_of_every_set(task)


def _make_task(source: TaskSource, index: int, seed: int) -> Task:
    repeat = Repeat(
        index=index,
        seed=derive_seed(seed, source.name, index),
        shared_seed=derive_seed(seed, source.name),
    )
    with _explaining_faults_of(source):
        return source.make(repeat)


def fit_seed(run_seed: int, source: TaskSource, repeat: int, method_name: str) -> int:
    """The seed that a method gets in one repeat of a task, whatever the options of either."""
    return derive_seed(run_seed, source.name, repeat, method_name)


def seen_digest(task: Task, code: object, packed: Archive | None = None) -> str:
    """A digest of all that a method sees of a task. `code` stands for any in its model.

    Pass the task `packed` where that is at hand, since packing a program evaluates its density.
    """
    if packed is None:
        packed = pack_task(task)
    header = {name: packed.header[name] for name in ("model", "standardise")}
    header["code"] = code
    rows = {name: packed.groups["data"][name] for name in ("x_train", "y_train", "x_test")}
    groups = {"data": rows, "training": task.train_dependence.arrays()}
    return Archive(header, groups).digest()


def _write_files(instance: Instance, task: Task, truth: Fitted | None, settings: Settings) -> None:
    """Put on disk what the jobs of a repeat need: the task, its regions and any truth."""
    instance.path.write_bytes(task_bytes(task))
    regions = RepeatRegions.of(task, instance.features, settings)
    instance.regions_path.write_bytes(regions.to_bytes())
    if truth:
        instance.truth_path.write_bytes(truth.to_bytes())


def _numeric_encoding(task: Task) -> Encoding | None:
    return Encoding.numeric(task.features) if task.features else None


@contextlib.contextmanager
def _explaining_faults_of(source: TaskSource) -> Iterator[None]:
    """Turn any error within into an `InputError` that names the task."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Task '{source.label}': {error}") from None
    except Exception as error:
        raise InputError(f"Task '{source.label}' failed: {explain(error)}") from error


def _record(source: TaskSource, task: Task, plan: Plan) -> TaskRecord:
    """The task's entry of `run.json`, as far as its first repeat tells."""
    if plan.settings.partition == "reference" and task.model.inputs != 1:
        raise InputError(
            f"--partition reference takes tasks with one input, and '{source.label}' has "
            f"{task.model.inputs}. Choose others with --tasks, or leave the flag out."
        )

    sampled_from = 0  # about how many rows `n_train` chose among
    if source.options.get("n_train") and task.test_rows is not None and task.time is None:
        table_rows = int(task.test_rows.max()) + 1
        sampled_from = table_rows - len(task.test_rows)
    notes = list(source.notes)
    if task.note:
        notes.append(task.note)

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
        notes=notes,
    )
