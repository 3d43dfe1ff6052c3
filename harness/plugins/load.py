"""Import a plugin, keeping its helpers and its settings apart from those of other plugins.

A *helper* is a module or package beside the plugin's file. Two plugins may each have a `utils.py`,
so a plugin's helpers are in `sys.modules` only while it is active. The same goes for the folders
that it adds to `sys.path`, and for the process-wide settings in `switches.py`.
"""

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.base.user_code import is_installed
from harness.plugins.libraries import KNOWN_LIBRARIES, top_package
from harness.plugins.loaders import (
    EditableLoader,
    JaxLoader,
    LibraryLoader,
    OwnFileLoader,
    file_holds,
    forget_edited_modules,
    module_attribute,
    switches_set_by,
)
from harness.plugins.source import Source
from harness.plugins.switches import switched

# A plugin's file is imported within a package of its own, named by this and its source's digest.
PACKAGE_PREFIX = "harness_plugin_"
_DIGEST_CHARACTERS = 16
_KNOWN_PACKAGES = KNOWN_LIBRARIES | sys.stdlib_module_names | {"harness"}

# The source files of every plugin that this process has loaded, which their digests cover.
LOADED_FILES: set[str] = set()
# Where plugins have run from a copy of their source, without the other files beside it.
COPIED_FOLDERS: set[str] = set()


class _LoadedPlugin:
    """One plugin's modules. While it is active it is also the finder of what it imports.

    folder: where its files are imported from: their own folder, or a copy.
    package: the name of the package that stands for that folder.
    helpers: the top-level names of the modules beside its file.
    modules, added_folders: its share of `sys.modules` and `sys.path`, kept while it is inactive.
    switches: what its imports have set.
    function: its `fit`, `make` or `choose`, once it is imported.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.package = f"{PACKAGE_PREFIX}{source.digest[:_DIGEST_CHARACTERS]}"
        self.helpers = {
            name.split("/")[0].removesuffix(".py") for name in source.files if name != source.main
        }
        self.modules: dict[str, ModuleType] = {}
        self.added_folders: list[str] = []
        self.switches = switches_set_by(source.libraries)
        self.function: Callable[..., Any] | None = None

        self.folder = source.folder
        if not all(file_holds(source.folder / name, data) for name, data in source.files.items()):
            self._copy_files()
            COPIED_FOLDERS.add(str(self.folder))
        for folder in (source.folder, self.folder):
            LOADED_FILES.update(str(folder / name) for name in source.files)

    def _copy_files(self) -> None:
        """Write the source as it was when the run began, for it is missing here or has changed."""
        # The folder lasts as long as this attribute does.
        self._copy = tempfile.TemporaryDirectory(prefix="harness-plugin-")
        self.folder = Path(self._copy.name)
        for name, data in self.source.files.items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    def owns(self, module: str) -> bool:
        """Whether a module of this name is the plugin's file or one of its helpers."""
        package = top_package(module)
        return package == self.package or package in self.helpers

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python's hook for each import: find the module, and choose which of `loaders` runs it."""
        is_own = self.owns(name)
        spec = self._find_beside(name, path) if is_own else self._find_as_usual(name, path)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return spec

        file = spec.loader.path
        if is_own:
            spec.loader = self._own_loader(name, file)
        elif name == "jax":
            spec.loader = JaxLoader(name, file)
        elif top_package(name) not in _KNOWN_PACKAGES:
            loader = LibraryLoader if is_installed(file) else EditableLoader
            spec.loader = loader(name, file, self.switches)
        return spec

    def _own_loader(self, name: str, file: str) -> OwnFileLoader:
        texts = {self.folder / relative: text for relative, text in self.source.files.items()}
        return OwnFileLoader(name, file, self.switches, texts.get(Path(file)))

    def _find_beside(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Look for a source file in the plugin's folder, or in the `path` of a package there."""
        folder = next(iter(path)) if path else str(self.folder)
        return FileFinder(folder, (SourceFileLoader, [".py"])).find_spec(name)

    def _find_as_usual(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Ask the finders that Python would ask if no plugin were active."""
        for finder in sys.meta_path:
            if isinstance(finder, _LoadedPlugin) or not hasattr(finder, "find_spec"):
                continue
            if spec := finder.find_spec(name, path, None):
                return spec
        return None

    def take_helpers(self) -> dict[str, ModuleType]:
        """Take the modules with its helpers' names out of `sys.modules`, and return them."""
        if not self.helpers:
            return {}
        beginnings = tuple(self.helpers)  # a quick first look, since there are thousands of modules
        alike = [name for name in sys.modules if name.startswith(beginnings)]
        names = [name for name in alike if top_package(name) in self.helpers]
        return {name: sys.modules.pop(name) for name in names}

    def take_added_folders(self, path_before: list[str], modules_before: set[str]) -> None:
        """Take back the folders that the plugin put on `sys.path`, and the pure Python in them.

        Another plugin may add other folders, with other modules of the same names.
        """
        self.added_folders = [folder for folder in sys.path if folder not in path_before]
        sys.path[:] = [folder for folder in sys.path if folder in path_before]
        if not self.added_folders:
            return

        files = _module_files_within(self.added_folders)
        # Compiled libraries cannot be imported twice.
        compiled = {top_package(name) for name, file in files.items() if not file.endswith(".py")}
        staying = {*compiled, "harness", self.package}
        for name in files:
            if top_package(name) not in staying and name not in modules_before:
                self.modules[name] = sys.modules.pop(name)

    def import_module(self) -> ModuleType:
        """Run the plugin's file."""
        if self.source.module:
            return importlib.import_module(self.source.module)

        # As part of a package, the file can import its helpers by relative names too.
        package = ModuleType(self.package)
        package.__path__ = [str(self.folder)]
        sys.modules[self.package] = package

        name = f"{self.package}.plugin"
        file = str(self.folder / self.source.main)
        spec = spec_from_file_location(name, file, loader=self._own_loader(name, file))
        assert spec and spec.loader
        module = module_from_spec(spec)
        sys.modules[name] = module
        spec.loader.exec_module(module)
        return module


_LOADED: dict[tuple[Path, str], _LoadedPlugin] = {}  # by the source's folder and digest


@contextlib.contextmanager
def activate(source: Source) -> Iterator[Callable[..., Any]]:
    """The plugin's function, imported once a process. Call it within the block.

    What its import set for the whole process, such as JAX's options, holds within the block alone.
    """
    key = (source.folder, source.digest)
    loaded = _LOADED.get(key)
    if loaded is None:
        loaded = _LOADED.setdefault(key, _LoadedPlugin(source))

    displaced = loaded.take_helpers()  # others' modules of the same names
    path_before = list(sys.path)
    modules_before = set(sys.modules)
    sys.path[:0] = loaded.added_folders
    sys.modules.update(loaded.modules)
    sys.meta_path.insert(0, loaded)
    try:
        with switched(loaded.switches):
            if loaded.function is None:
                loaded.function = getattr(loaded.import_module(), source.function)
            yield loaded.function
    finally:
        sys.meta_path.remove(loaded)
        loaded.modules = loaded.take_helpers()
        loaded.take_added_folders(path_before, modules_before)
        sys.modules.update(displaced)


def forget(source: Source) -> None:
    """Make the next `activate` import the plugin afresh, with any code that has been edited."""
    forget_edited_modules()
    loaded = _LOADED.pop((source.folder, source.digest), None)
    if loaded is None:
        return
    for name in list(sys.modules):
        if name.startswith(loaded.package) or name == source.module:
            del sys.modules[name]


def own_modules(source: Source) -> list[ModuleType]:
    """The modules of an active plugin's file and of the helpers beside it."""
    loaded = _LOADED[source.folder, source.digest]
    return [
        module
        for name, module in sys.modules.copy().items()
        if loaded.owns(name) or name == source.module
    ]


def _module_files_within(folders: list[str]) -> dict[str, str]:
    """By name, the file of each imported module that lies within one of these folders."""
    prefixes = tuple(f"{Path(folder).resolve()}{os.sep}" for folder in folders)
    files = {name: _users_file_of(module) for name, module in sys.modules.copy().items()}
    return {name: file for name, file in files.items() if file.startswith(prefixes)}


def _users_file_of(module: ModuleType) -> str:
    """The real path of a module's file. Empty if it has none, or is an installed library's."""
    file = module_attribute(module, "__file__")
    if not isinstance(file, str) or is_installed(Path(file)):
        return ""
    return os.path.realpath(file)
