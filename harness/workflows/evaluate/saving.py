"""Write scored predictions as a run folder."""

import contextlib
import platform
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.execution.environment import versions
from harness.results.storage.disk import disk_errors
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import (
    TRUTH,
    ComparisonRecord,
    Manifest,
    MethodRecord,
    NeededFile,
    TaskRecord,
)
from harness.results.storage.swap import Companion
from harness.results.storage.write import FolderWriter, open_folder
from harness.results.trust.maps import MapWriter
from harness.workflows.evaluate.scored_predictions import ScoredPredictions
from harness.workflows.gate.building.target_range import TargetRange
from harness.workflows.gate.storage import gate_bytes

_DIGEST_LENGTH = 16  # hex digits


def save_evaluation(
    scored: ScoredPredictions,
    out: str | Path | None,
    method: str,
    command: str,
    *,
    overwrite: bool,
    pdf: bool,
    gate: Path | None = None,
    target_range: TargetRange | None = None,
    comparison: ComparisonRecord | None = None,
    files: Sequence[NeededFile] = (),
) -> Path:
    """Write a run folder with its report, and return where it is.

    `method` is the model's name there, and `command` the call that is recorded. Where a file is
    named for the `gate`, that is written too. `files` are those that the call has read.
    """
    from harness.workflows.drawing import draw  # matplotlib is slow to import

    with open_folder(out, command=command, overwrite=overwrite) as writer:
        contents = scored.gate_within(target_range) if gate else None
        record = contents.record if contents else None
        folder = _write(
            scored, writer, method, command, gate=record, comparison=comparison, files=list(files)
        )
        draw(folder, writer.staging, pdf=pdf)

        # The report describes the gate, so the two must change in one step.
        companion = None
        if gate and contents:
            companion = Companion(gate, gate_bytes(contents), "the gate")
        writer.publish(companion)
    return writer.folder


@contextlib.contextmanager
def temporary_folder(scored: ScoredPredictions) -> Iterator[RunFolder]:
    """A run folder that lasts as long as the block, since figures are drawn from one."""
    with disk_errors("a temporary file"), tempfile.TemporaryDirectory() as path:
        yield _write(scored, FolderWriter(Path(path)), method="model", command="")


def _write(
    scored: ScoredPredictions, writer: FolderWriter, method: str, command: str, **more: object
) -> RunFolder:
    """Write the tables and the map, as a run of one method on one task, named after the target.

    `more` holds further fields of the manifest.
    """
    if method == TRUTH:  # that row means the generating distribution
        method += " (model)"
    task = scored.given.target
    fit = {"task": task, "method": method, "repeat": 0, "status": "ok", "cached": False}
    writer.add_row("fits", fit)

    maps = MapWriter(writer, task, 0, scored.held_out, scored.settings.level, paired_by_row=True)
    maps.add_data(scored.given.y, scored.given.encoding)
    maps.add_map(method, scored.score)

    manifest = _manifest(scored, method, command).model_copy(update=more)
    writer.write_tables(manifest)
    return RunFolder(writer.staging)


def _manifest(scored: ScoredPredictions, method: str, command: str) -> Manifest:
    """The folder's `run.json`. The model has no source here, so its predictions identify it."""
    points = scored.score.summary.points
    predicted = {name: values for name, values in points.items() if name != "y"}
    return Manifest(
        kind="evaluate",
        command=command,
        seed=scored.seed,
        settings=scored.settings,
        references=list(scored.score.distances),
        methods=[MethodRecord(label=method, name=method, source_digest=_digest(predicted))],
        tasks=[_task_record(scored)],
        versions=versions(),
        platform=platform.platform(),
    )


def _task_record(scored: ScoredPredictions) -> TaskRecord:
    """The evaluated table, described as a task without training rows."""
    given = scored.given
    groups = given.dependence.groups
    read_by = {}
    if given.saved_columns and not given.has_inputs:
        read_by = given.saved_columns.flags
    return TaskRecord(
        label=given.target,
        name=given.target,
        kind=given.predictive.task_kind,
        features=[feature.name for feature in given.encoding.features],
        target=given.target,
        n_train=0,
        n_test=len(given.y),
        n_groups=None if groups is None else len(np.unique(groups)),
        is_series=given.dependence.time is not None,
        notes=scored.notes,
        outputs=scored.score.summary.outputs,
        read_by=read_by,
        data_digests=[_digest({"x": given.x, "y": given.y})],
    )


def _digest(test_arrays: dict[str, Array]) -> str:
    return Archive({}, {"test": test_arrays}).digest()[:_DIGEST_LENGTH]
