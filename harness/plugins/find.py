"""Find plugins: bundled, installed with an entry point, or lying in `./methods` and `./tasks`."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError, unknown_name
from harness.base.paths import PACKAGE_FOLDER
from harness.plugins.describe import Kind, Plugin, describe

_PACKAGE = PACKAGE_FOLDER.resolve()
# The folder that holds `methods/`, `rules/` and `tasks/`: within a wheel, or else a checkout.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


class _Candidate(NamedTuple):
    """Something that may be a plugin. `read` raises InputError if it is none."""

    name: str
    read: Callable[[], Plugin]


@dataclass(frozen=True)
class Catalogue:
    """The plugins of one kind by name, and why each other candidate is none."""

    kind: Kind
    plugins: dict[str, Plugin]
    broken: dict[str, str]

    def get(self, name: str) -> Plugin:
        if name in self.plugins:
            return self.plugins[name]
        if name in self.broken:
            raise InputError(self.broken[name])
        raise unknown_name(self.kind, name, self.plugins)


def catalogue(kind: Kind) -> Catalogue:
    """All plugins of a kind: the bundled ones, then the installed, then the working folder's.

    A name that is already taken keeps its meaning: a later namesake must be given by path.
    """
    candidates = [*_in_folder(kind, BUNDLED), *_installed(kind), *_in_folder(kind, Path.cwd())]
    plugins: dict[str, Plugin] = {}
    broken = {}
    for name, read in candidates:
        try:
            plugin = read()
        except InputError as error:
            broken[name] = str(error)
            continue
        first = plugins.setdefault(name, plugin)
        if first.path.read_bytes() != plugin.path.read_bytes():
            broken[name] = (
                f"{plugin.path} is not used, because another {kind} is already named '{name}'. "
                "Rename it, or give it by path."
            )
    return Catalogue(kind, plugins, broken)


def from_file(kind: Kind, file: Path) -> Plugin:
    return describe(kind, file.stem, file.absolute())


def bundled_studies() -> dict[str, Path]:
    """By name, the study files that come with the harness."""
    folder = BUNDLED / "tasks" / "studies"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def locate_module(name: str) -> Path | None:
    """The source file of a module, found without importing it or its parents."""
    package, *submodules = name.split(".")
    with contextlib.suppress(ImportError, ValueError):
        spec = sys.modules[package].__spec__ if package in sys.modules else find_spec(package)
        for submodule in submodules:
            folders = spec.submodule_search_locations if spec else None
            spec = PathFinder.find_spec(submodule, list(folders)) if folders else None
        if spec and spec.origin and spec.origin.endswith(".py"):
            return Path(spec.origin)
    return None


def _in_folder(kind: Kind, parent: Path) -> list[_Candidate]:
    """The files in a folder such as `parent/methods`, but for those that begin with _ or a dot."""
    candidates = []
    for file in sorted((parent / f"{kind}s").glob("[!_.]*.py")):
        if parent == BUNDLED:
            name = file.stem.replace("_", "-")
        elif _is_bundled_copy(kind, file):  # a checkout beside an installed copy holds the same
            continue
        else:
            name = file.stem
        candidates.append(_Candidate(name, partial(describe, kind, name, file)))
    return candidates


def _installed(kind: Kind) -> list[_Candidate]:
    """What installed packages offer as entry points, in a group such as `harness.methods`."""
    entries = sorted(entry_points(group=f"harness.{kind}s"), key=lambda entry: entry.name)
    return [_Candidate(entry.name, partial(_from_entry_point, kind, entry)) for entry in entries]


def _is_bundled_copy(kind: Kind, file: Path) -> bool:
    twin = BUNDLED / f"{kind}s" / file.name
    return twin.is_file() and twin.read_bytes() == file.read_bytes()


def _from_entry_point(kind: Kind, entry: EntryPoint) -> Plugin:
    path = locate_module(entry.module)
    if path is None:
        raise InputError(
            f"The entry point '{entry.name}' names the module {entry.module}, which has no source "
            "file here. Reinstall its package."
        )
    return describe(kind, entry.name, path, module=entry.module, function=entry.attr)
