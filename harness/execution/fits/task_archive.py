"""Tasks as archives, for other processes and for the digests that identify their data."""

from dataclasses import asdict
from typing import Any

from harness.base.archive import Archive
from harness.core.likelihoods import NUMPYRO
from harness.core.model import Model
from harness.core.noise import Noise
from harness.core.task import Task
from harness.execution.fits.program_code import fingerprint, pickled, unpickled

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


def pack_task(task: Task) -> Archive:
    """What identifies its data in a run folder.

    That leaves out `truth` and a NumPyro function, which are code, and the training rows' groups
    and time, which only guide the methods' tuning.
    """
    header = {
        "model": _described(task),
        "features": list(task.features),
        "target": task.target,
        "standardise": task.standardise,
    }
    header |= {"classes": task.classes} if task.classes else {}
    arrays = {name: getattr(task, name) for name in _TASK_ARRAYS if getattr(task, name) is not None}
    return Archive(header, {"data": arrays, "extras": task.extras})


def task_bytes(task: Task) -> bytes:
    """For a job. They may hold a pickled function, so they never enter a cache or a run folder."""
    packed = pack_task(task)
    groups = {**packed.groups, "training": task.train_dependence.arrays()}
    if task.model.likelihood == NUMPYRO:
        groups["code"] = {"function": pickled(task.model)}
    return Archive(packed.header, groups).to_bytes()


def task_from_bytes(data: bytes) -> Task:
    archive = Archive.from_bytes(data)
    fields = {**archive.header, **archive.group("data")}
    described = fields.pop("model")
    if code := archive.group("code"):
        model = Model.from_numpyro(unpickled(code["function"].tobytes()))
    else:
        noise = Noise(**described["noise"]) if described["noise"] else None
        model = Model(**{**described, "noise": noise})
    training = archive.group("training")
    return Task(
        model=model,
        extras=archive.group("extras"),
        train_groups=training.get("groups"),
        train_time=training.get("time"),
        **fields,
    )


def _described(task: Task) -> dict[str, Any]:
    if task.model.likelihood == NUMPYRO:
        return fingerprint(task.model)
    # One output is left unsaid, so that the digests in older run folders still match.
    return {name: v for name, v in asdict(task.model).items() if (name, v) != ("outputs", 1)}
