"""Tasks as archives, for other processes and for the digests that identify their data."""

from typing import Any

from harness.base.archive import Archive
from harness.core.shifted import ShiftedSet
from harness.core.task import Task
from harness.execution.fits.model_code import pickled, unpickled

_TASK_ARRAYS = (
    "x_train",
    "y_train",
    "x_test",
    "y_test",
    "true_weights",
    "test_rows",
    "groups",
    "time",
)
_SHIFTED = "shifted:"  # starts the name of a set's group


def pack_task(task: Task) -> Archive:
    """The task as an archive, with all that identifies its data in a run folder.

    That leaves out `truth` and the model's code, and the training rows' groups and time, which only
    guide the methods' tuning.
    """
    rows = _pack_without_model(task)
    return Archive({"model": task.model.description(), **rows.header}, rows.groups)


def _pack_without_model(task: Task) -> Archive:
    """This copies no array, whereas to describe a program takes evaluating its density."""
    header: dict[str, Any] = {
        "features": list(task.features),
        "target": task.target,
        "standardise": task.standardise,
    }
    if task.classes:
        header["classes"] = task.classes
    arrays = {name: getattr(task, name) for name in _TASK_ARRAYS if getattr(task, name) is not None}
    groups = {"data": arrays, "extras": task.extras}

    for name, rows in task.shifted.items():
        archive = rows.to_archive()
        header.setdefault("shifted", {})[name] = archive.header
        groups[_SHIFTED + name] = archive.group("arrays")
    return Archive(header, groups)


def rows_digest(task: Task) -> str:
    """A digest of the task's training, test and shifted rows, whatever its model."""
    packed = _pack_without_model(task)
    data = packed.group("data")
    data.pop("true_weights", None)
    return Archive(groups={**packed.groups, "data": data}).digest()


def task_bytes(task: Task) -> bytes:
    """The task as a job carries it.

    These bytes hold the pickled model, so they never enter a cache or a run folder.
    """
    packed = _pack_without_model(task)
    groups = {
        **packed.groups,
        "training": task.train_dependence.arrays(),
        "model": {"pickled": pickled(task.model)},
    }
    return Archive(packed.header, groups).to_bytes()


def task_from_bytes(data: bytes) -> Task:
    """The reverse of `task_bytes`. It unpickles, so the bytes must be our own."""
    archive = Archive.from_bytes(data)
    fields = {**archive.header, **archive.group("data")}
    fields["model"] = unpickled(archive.group("model")["pickled"].tobytes())
    fields["shifted"] = {
        name: ShiftedSet.from_json(stored, archive.group(_SHIFTED + name))
        for name, stored in fields.get("shifted", {}).items()
    }
    training = archive.group("training")
    return Task(
        extras=archive.group("extras"),
        train_groups=training.get("groups"),
        train_time=training.get("time"),
        **fields,
    )
