"""How the modules that a plugin imports are run, so that we learn which switches they set.

A *switch* is a setting of the whole process (see `switches.py`). `load.py` chooses the loader.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from harness.plugins.libraries import top_package
from harness.plugins.switches import (
    Switches,
    changes_since,
    current_switches,
    follow_precision_variable,
    numerical_switches,
    remember_jax_defaults,
)

# A package is imported once, but each plugin that uses it counts on what it set then.
_SET_BY_PACKAGE: dict[str, Switches] = defaultdict(dict)


class JaxLoader(SourceFileLoader):
    """Sees JAX's options before the plugin that imports it can change them."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        remember_jax_defaults()


class LibraryLoader(SourceFileLoader):
    """Adds what a module sets on import to `switches`, those of the plugin that imports it."""

    def __init__(self, fullname: str, path: str, switches: Switches) -> None:
        super().__init__(fullname, path)
        self._switches = switches

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """Pickle as a plain loader: a module takes it along to a worker, but not our switches."""
        return SourceFileLoader, (self.name, self.path)

    def exec_module(self, module: ModuleType) -> None:
        before = current_switches()
        super().exec_module(module)
        follow_precision_variable(before)
        self._remember(changes_since(before))

    def _remember(self, changes: Switches) -> None:
        self._switches.update(changes)
        _SET_BY_PACKAGE[top_package(self.name)].update(numerical_switches(changes))


class EditableLoader(LibraryLoader):
    """Runs the user's code on `sys.path` from its source, and can tell if that has changed.

    A .pyc file would miss an edit within the same second.
    """

    _text = b""  # the source that was run

    def get_code(self, fullname: str) -> CodeType:
        self._text = self.get_data(self.path)
        return compile(self._text, self.path, "exec", dont_inherit=True)

    def is_outdated(self) -> bool:
        return not file_holds(Path(self.path), self._text)


class OwnFileLoader(LibraryLoader):
    """Runs a plugin's file or a helper beside it. `text` is what it held when the run began."""

    def __init__(self, fullname: str, path: str, switches: Switches, text: bytes | None) -> None:
        super().__init__(fullname, path, switches)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_data(self.path) if self._text is None else self._text
        return compile(text, self.path, "exec", dont_inherit=True)

    def _remember(self, changes: Switches) -> None:
        """Keep them for this plugin alone, since no other shares its files."""
        self._switches.update(changes)


def switches_set_by(packages: Iterable[str]) -> Switches:
    """What these packages set when an earlier plugin imported them."""
    switches: Switches = {}
    for package in sorted(packages):
        switches |= _SET_BY_PACKAGE.get(package, {})
    return switches


def forget_edited_modules() -> None:
    """If one of the user's modules that plugins imported was edited, forget them all.

    The others may hold its old values.
    """
    loaders = {}
    for name, module in sys.modules.copy().items():
        loader = module_attribute(module, "__loader__")
        if isinstance(loader, EditableLoader):
            loaders[name] = loader

    if any(loader.is_outdated() for loader in loaders.values()):
        for name in loaders:
            del sys.modules[name]
            _SET_BY_PACKAGE.pop(top_package(name), None)


def module_attribute(module: object, name: str) -> object:
    """An attribute of an entry of `sys.modules`, or None, without calling its `__getattr__`."""
    return getattr(module, "__dict__", {}).get(name)


def file_holds(path: Path, data: bytes) -> bool:
    """Whether the file can be read, and has exactly this content."""
    try:
        return path.read_bytes() == data
    except OSError:
        return False
