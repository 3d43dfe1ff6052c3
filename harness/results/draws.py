"""The draws that a run folder keeps of its fits, after `--keep-draws`."""

from dataclasses import replace

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.base.file_names import without_folders
from harness.base.settings import whole_number
from harness.results.one_fit import require_fit
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import DRAWS_ENDING, draws_file
from harness.results.storage.write import FolderWriter
from harness.tabular.draws.chains import FileDraws

# The fields of `FileDraws` that go into the file's header.
_FACTS = ("chains", "divergences", "evaluations", "warmup_evaluations", "warning", "data_digest")


def write_draws(
    writer: FolderWriter, draws: FileDraws, task: str, method: str, repeat: int
) -> None:
    """Add the file of one fit's draws."""
    draws = replace(draws, warning=without_folders(draws.warning))
    header = {"task": task, "method": method, "repeat": repeat}
    facts = {name: getattr(draws, name) for name in _FACTS}
    archive = Archive(header | facts, {"draws": draws.values})
    writer.add_file(draws_file(task, repeat, method), archive)


def copy_draws(folder: RunFolder, writer: FolderWriter, pairs: set[tuple[str, str]]) -> None:
    """Copy the draws of these pairs of a task and a method into a merged run.

    They are large, so the user may have removed some.
    """
    for fit in folder.table("fits").to_dict("records"):
        name = draws_file(fit["task"], fit["repeat"], fit["method"])
        is_kept = name in folder.manifest.points_checksums and (folder.path / name).is_file()
        if is_kept and (fit["task"], fit["method"]) in pairs:
            writer.add_file(name, folder.archive(name))


def stored_draws(folder: RunFolder, task: str, method: str, repeat: int) -> FileDraws:
    """One fit's draws. Raises InputError, with the reason, where the folder has none."""
    repeat = whole_number("repeat", repeat, least=0)
    require_fit(folder, task, method, repeat, wanted="draws")
    name = draws_file(task, repeat, method)
    if name not in folder.manifest.points_checksums:
        raise InputError(_why_none(folder, task, method))

    file = folder.archive(name)
    facts = {fact: file.header[fact] for fact in _FACTS}
    return FileDraws(values=file.group("draws"), **facts)


def _why_none(folder: RunFolder, task: str, method: str) -> str:
    """The message for a fit that succeeded, but whose draws the folder lacks."""
    kept = folder.manifest.points_checksums
    if any(name.endswith(DRAWS_ENDING) for name in kept):
        return (
            f"{folder.path} holds no draws of '{method}' on '{task}'. That method gives none, or "
            "its fit was merged in from a run without --keep-draws."
        )
    return (
        f"{folder.path} holds no draws. Repeat the run with --keep-draws (keep_draws=True in "
        "Python), which keeps those of every method that gives any."
    )
