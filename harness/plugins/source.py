"""A plugin's code as it stood when the run began: what the cache keys on and workers run."""

import ast
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError
from harness.base.seeds import digest
from harness.base.user_code import is_installed
from harness.plugins.describe import Plugin, parse_source
from harness.plugins.find import locate_module
from harness.plugins.libraries import top_package


@dataclass(frozen=True, kw_only=True)
class Source:
    """A plugin's code, which a worker can run even where the files are missing or were edited.

    folder, main: the folder of the plugin's file, and that file's name.
    function, module: as in `Plugin`.
    files: the plugin's file and the helpers beside it, by path within `folder`. Empty for an
        installed plugin.
    libraries: the other packages that these files import.
    harness_modules: the private modules of the harness among them, as built-in methods import.
    digest: changes with any of the code that has no version.
    """

    folder: Path
    main: str
    function: str
    module: str | None
    files: dict[str, bytes]
    libraries: frozenset[str]
    harness_modules: tuple[str, ...]
    digest: str


class _Import(NamedTuple):
    """One imported name: `from .a import b` has one dot and the names [a, b]."""

    dots: int
    names: list[str]


def read_source(plugin: Plugin) -> Source:
    """Read the plugin's file and all that it imports from beside it, without running any."""
    folder = plugin.path.parent
    if plugin.module:
        own_files: set[Path] = set()
        libraries = {plugin.module}
    else:
        own_files, libraries = _follow_imports(plugin.path)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(own_files)}

    # The cache knows installed libraries by their versions. Other imported code has no version,
    # so its content goes into the digest.
    paths = unversioned_files(libraries, even_installed=plugin.module is not None)
    unversioned = [path.read_bytes() for path in paths]

    entry = [plugin.module, plugin.path.name, plugin.function]
    return Source(
        folder=folder,
        main=plugin.path.name,
        function=plugin.function,
        module=plugin.module,
        files=files,
        libraries=frozenset(libraries),
        harness_modules=_harness_modules(own_files),
        digest=digest(entry, list(files), *files.values(), *sorted(unversioned)),
    )


def unversioned_files(libraries: Iterable[str], *, even_installed: bool) -> list[Path]:
    """The source files of those imported packages that are the user's own code."""
    paths = []
    for package in set(map(top_package, libraries)) - {"harness"}:
        paths += _package_files(package, even_installed=even_installed)
    return sorted(paths)


def _follow_imports(main: Path) -> tuple[set[Path], set[str]]:
    """`main` with the files beside it that it imports, directly or not; and all other packages."""
    own_files = {main}
    libraries = set()
    unread = [main]
    while unread:
        path = unread.pop()
        depth = len(path.relative_to(main.parent).parts)
        for dots, names in _imports(path):
            if dots > depth:  # Python refuses an import that climbs out of the plugin's folder
                continue
            if dots:
                found = _relative_files(path.parents[dots - 1], names)
            else:
                found = _absolute_files(main, names[0])
                if not found:
                    libraries.add(names[0])
            unread += found - own_files
            own_files |= found
    return own_files, libraries


def _harness_modules(files: set[Path]) -> tuple[str, ...]:
    """The modules within the harness that these files import, with their parent packages."""
    candidates: set[str] = set()
    for path in files:
        for dots, names in _imports(path):
            if not dots and names[0] == "harness":
                candidates.update(".".join(names[:end]) for end in range(2, len(names) + 1))
    # An import's last name may be a function's or a class's.
    return tuple(sorted(name for name in candidates if locate_module(name)))


def _absolute_files(main: Path, name: str) -> set[Path]:
    """The module or the whole package beside `main` that `import name` refers to, if any."""
    if name == "harness":
        return set()
    module = main.parent / f"{name}.py"
    package = main.parent / name
    found = {module} if module.is_file() and module != main else set()
    # A plain folder loses to an installed library of the same name, as in Python.
    if (package / "__init__.py").is_file() or (package.is_dir() and locate_module(name) is None):
        found |= set(package.rglob("*.py"))
    return found


def _relative_files(folder: Path, names: list[str]) -> set[Path]:
    """The files that a relative import of the dotted `names` from `folder` refers to.

    A package with an `__init__.py` counts whole, since it may load its modules by name. From a
    plain folder only the named module counts, so plugins can share a folder of helpers without
    depending on each other's files and libraries.
    """
    name, *inner_names = names
    module = folder / f"{name}.py"
    package = folder / name
    found = {module} if module.is_file() else set()
    if not package.is_dir():
        return found

    is_plain_folder = not (package / "__init__.py").is_file()
    if is_plain_folder and inner_names:
        named_files = _relative_files(package, inner_names)
        if named_files:
            return found | named_files
    return found | set(package.rglob("*.py"))


def _imports(path: Path) -> Iterator[_Import]:
    """Everything that a file imports, within functions too."""
    try:
        tree = parse_source(path)
    except InputError:  # a helper's syntax error is reported by the fit
        return
    for node in _import_statements(tree):
        for alias in node.names:
            if isinstance(node, ast.Import):
                yield _Import(dots=0, names=alias.name.split("."))
            else:
                module = node.module.split(".") if node.module else []
                yield _Import(dots=node.level, names=[*module, alias.name])


@lru_cache(maxsize=256)  # many methods share their helpers
def _import_statements(tree: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]


def _package_files(name: str, *, even_installed: bool) -> list[Path]:
    """The source files of a top-level module or package, if it is the user's own code.

    With `even_installed`, also if it is an installed library, but never for the standard library.
    """
    path = None if name in sys.stdlib_module_names else locate_module(name)
    if path is None or (is_installed(path) and not even_installed):
        return []
    return list(path.parent.rglob("*.py")) if path.name == "__init__.py" else [path]
