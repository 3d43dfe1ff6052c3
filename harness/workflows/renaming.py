"""The names that a user gives methods and tasks, to be shown in place of their labels."""

import re
from collections.abc import Mapping, Sequence

from harness.base.errors import InputError, unknown_name
from harness.results.storage.folder import RunFolder


def typed_names(folder: RunFolder, renamings: Sequence[str]) -> dict[str, str]:
    """By label, the new names that the flags `--rename OLD=NEW` give."""
    known = _labels(folder)
    new_names = {}
    for typed in renamings:
        new_names.update(_read_renaming(typed, known))
    _refuse_shared_names(new_names, known, "--rename")
    return new_names


def given_names(folder: RunFolder, rename: Mapping[str, str] | None) -> dict[str, str]:
    """By label, the new names that the argument `rename={OLD: NEW}` gives."""
    if rename is None:
        return {}
    if not isinstance(rename, Mapping) or not all(isinstance(new, str) for new in rename.values()):
        raise InputError(f"rename takes a dict of texts, as in {{'nuts': 'NUTS'}}; got {rename!r}.")
    known = _labels(folder)
    for old in rename:
        if old not in known:
            raise unknown_name("method or task", str(old), known, "in rename")
    _refuse_shared_names(rename, known, "rename")
    return dict(rename)


def _labels(folder: RunFolder) -> list[str]:
    """The labels of the run's tasks and methods."""
    tasks = [task.label for task in folder.manifest.tasks]
    return list(dict.fromkeys([*tasks, *folder.table("fits")["method"]]))


def _refuse_shared_names(new_names: Mapping[str, str], known: list[str], argument: str) -> None:
    """Raise an `InputError` if two of the `known` labels would be shown by the same name."""
    shown = {new_names.get(label, label) for label in known}
    if len(shown) < len(known):
        raise InputError(
            f"After {argument} only {len(shown)} of {len(known)} names differ. Give each its own."
        )


def _read_renaming(typed: str, known: list[str]) -> dict[str, str]:
    """Read OLD=NEW, or several with commas.

    A label may hold `=` and commas itself, so the known ones decide where to split.
    """
    longest_first = sorted(known, key=len, reverse=True)
    any_label = "|".join(map(re.escape, longest_first))
    before, *parts = re.split(rf"(?:^|,)\s*({any_label})\s*=", typed)  # old, new, old, new, ...
    if before or not parts:
        unknown = typed.rpartition("=")[0] or typed
        raise unknown_name("method or task", unknown, known, "in --rename OLD=NEW")
    olds = parts[::2]
    news = parts[1::2]
    return {old: new.strip() for old, new in zip(olds, news, strict=True)}
