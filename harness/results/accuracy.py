"""Store and read how right a method's posteriors are on a task, with what its figures need."""

import math

from harness.base.archive import Archive
from harness.results.storage.folder import RunFolder
from harness.results.storage.manifest_file import damaged
from harness.results.storage.schema import accuracy_file
from harness.results.storage.write import FolderWriter
from harness.scoring.accuracy.picture import Picture
from harness.scoring.accuracy.pooled import Accuracy, Estimate

# The fields of an `Accuracy` that go into the file's header as they are.
_PLAIN_FIELDS = ("ceiling", "evaluations", "seconds", "fits", "compared", "not_compared", "repeat")


def write_accuracy(writer: FolderWriter, task: str, method: str, accuracy: Accuracy) -> None:
    """Add the file of one method's accuracy on one task."""
    picture = accuracy.picture
    worth = accuracy.true_ess
    header = {
        "task": task,
        "method": method,
        "true_ess": worth.value,
        "interval": None if math.isnan(worth.low) else [worth.low, worth.high],
        "is_lower_bound": worth.is_lower_bound,
        **{name: getattr(accuracy, name) for name in _PLAIN_FIELDS},
        "worst": picture.worst,
        "pair": picture.pair,
        "pictured": list(picture.draws),
    }
    # Users' names may hold anything, so the arrays go by their positions in `pictured`.
    groups = {
        "curve": accuracy.curve,
        "draws": {str(i): draws for i, draws in enumerate(picture.draws.values())},
        "reference": {str(i): draws for i, draws in enumerate(picture.reference_draws.values())},
        "ranks": {"counts": picture.ranks},
    }
    writer.add_file(accuracy_file(task, method), Archive(header, groups))


def read_accuracy(folder: RunFolder, task: str, method: str) -> Accuracy | None:
    """A method's stored accuracy on a task. None where none of its fits there was judged."""
    name = accuracy_file(task, method)
    if name not in folder.manifest.points_checksums:
        return None
    try:
        return _accuracy_in(folder.archive(name))
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(folder.path / name, error) from None


def copy_accuracies(folder: RunFolder, writer: FolderWriter, pairs: set[tuple[str, str]]) -> None:
    """Copy the files of these pairs of a task and a method into a merged run."""
    for task, method in sorted(pairs):
        name = accuracy_file(task, method)
        if name in folder.manifest.points_checksums:
            writer.add_file(name, folder.archive(name))


def _accuracy_in(file: Archive) -> Accuracy:
    """Decode what `write_accuracy` stored."""
    header = file.header
    keys = {name: str(position) for position, name in enumerate(header["pictured"])}
    picture = Picture(
        worst=header["worst"],
        pair=header["pair"],
        draws={name: file.groups["draws"][key] for name, key in keys.items()},
        reference_draws={name: file.groups["reference"][key] for name, key in keys.items()},
        ranks=file.groups["ranks"]["counts"],
    )
    low, high = header["interval"] or (math.nan, math.nan)
    return Accuracy(
        true_ess=Estimate(header["true_ess"], low, high, header["is_lower_bound"]),
        curve=file.group("curve"),
        picture=picture,
        **{name: header[name] for name in _PLAIN_FIELDS},
    )
