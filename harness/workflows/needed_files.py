"""The user's files that it takes to repeat a call, as `run.json` names them."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.base.file_names import FileNames, last_name
from harness.base.wording import storable
from harness.plugins.options import Tune
from harness.plugins.select import Selected
from harness.plugins.source import Source, unversioned_files
from harness.results.storage.schema import NeededFile


def on_disk(path: str | Path, role: str, name: str | None = None) -> list[NeededFile]:
    """The file's record. There is none for what cannot be read again, such as a pipe."""
    expanded = os.path.expanduser(path)  # noqa: PTH111 (pathlib raises on a text that is no path)
    if not os.path.isfile(expanded):  # noqa: PTH113 (as above)
        return []
    try:
        with Path(expanded).open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # whatever needs the file says so itself
        return []
    return [NeededFile(name=storable(name or last_name(str(path))), role=role, sha256=sha256)]


def of_code(source: Source, role: str) -> Iterator[NeededFile]:
    """A plugin's or a model's file, and then the helpers that it imports."""
    for path in sorted(source.files, key=lambda path: path != source.main):
        yield NeededFile(
            name=storable(last_name(path)),
            role=role if path == source.main else "helper",
            sha256=hashlib.sha256(source.files[path]).hexdigest(),
        )
    for helper in unversioned_files(source.libraries, even_installed=False):
        yield from on_disk(helper, "helper")


def in_options(selected: Selected, names: FileNames) -> Iterator[NeededFile]:
    """The files that a plugin's options name, its defaults included."""
    values = selected.resolved_options | selected.options
    for text in _texts(values.values()):
        yield from on_disk(text, "option", last_name(names.shorten(text)))


def _texts(values: Iterable[object]) -> Iterator[str]:
    """The values that are texts or paths, also within lists and `tune(...)`."""
    for value in values:
        if isinstance(value, Tune):
            yield from _texts(value.values)
        elif isinstance(value, list | tuple):
            yield from _texts(value)
        elif isinstance(value, str | Path):
            yield str(value)
