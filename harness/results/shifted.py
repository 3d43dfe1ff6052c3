"""What a run folder holds of shifted sets: write it, and read it back."""

from dataclasses import dataclass

from harness.base.arrays import Array
from harness.base.set_names import on_set
from harness.core.shifted import ShiftedSet, ShiftSize
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import ShiftedRecord, TaskRecord, shifted_group
from harness.scoring.pipeline import scores_by_row
from harness.stats.dependence import Dependence

_DIGEST_LENGTH = 16  # characters


def shifted_record(
    name: str, repeat: int, rows: ShiftedSet, size: ShiftSize, plain_error: float | None
) -> ShiftedRecord:
    """What `run.json` says of one shifted set in one repeat."""
    held = rows.held_range
    return ShiftedRecord(
        name=name,
        repeat=repeat,
        n=len(rows.x),
        has_targets=rows.y is not None,
        input=held.feature if held else "",
        low=held.low if held else None,
        high=held.high if held else None,
        size_name=size.name,
        size=float(size.values.mean()),
        plain_error=plain_error,
        rows_digest=rows.rows_digest()[:_DIGEST_LENGTH],
    )


def data_arrays(rows: ShiftedSet, size: ShiftSize) -> dict[str, Array]:
    """A set's group in the file of a repeat's data."""
    arrays = {"x": rows.x, "size": size.values, **rows.dependence.arrays()}
    if rows.y is not None:
        arrays["y"] = rows.y
    return arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredSet:
    """One repeat's shifted rows. `size` is that of each row's shift, and `y` may be None."""

    x: Array
    y: Array | None
    size: Array
    dependence: Dependence


def stored_set(folder: RunFolder, task: str, repeat: int, name: str) -> StoredSet:
    """Read the rows of the shifted set with this `name`, as `data_arrays` stored them."""
    arrays = folder.points(task, repeat).group(shifted_group(name))
    dependence = Dependence.from_arrays(arrays)
    return StoredSet(x=arrays["x"], y=arrays.get("y"), size=arrays["size"], dependence=dependence)


def stored_points(folder: RunFolder, task: str, repeat: int, method: str, name: str) -> Points:
    """One fit's arrays on a set, with `y` where it has one. Empty if it did not predict the set."""
    points = folder.points(task, repeat, method).group(shifted_group(name))
    y = stored_set(folder, task, repeat, name).y
    if points and y is not None:
        points["y"] = y
    return points


def stored_set_terms(
    folder: RunFolder, task: TaskRecord, repeat: int, method: str, name: str
) -> dict[str, Array]:
    """By metric, as `nll@gap`: each row's term in one fit. Empty for a set without targets."""
    points = stored_points(folder, task.label, repeat, method, name)
    if "y" not in points:
        return {}
    summary = Summary(points, views=[], outputs=task.outputs)
    terms = scores_by_row(summary, folder.manifest.settings.level)
    return {on_set(metric, name): values for metric, values in terms.items()}
