"""The libraries and harness code that a result depends on, as digests for the cache's keys."""

import ast
import contextlib
import platform
import re
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from harness.base.paths import PACKAGE_FOLDER
from harness.base.seeds import digest
from harness.version import __version__

_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "jax",
    "jaxlib",
    "numpyro",
    "blackjax",
    "torch",
    "pyro-ppl",
    "arviz-stats",
    "scikit-learn",
    "matplotlib",
)
# A text by which a class is imported on first use, as in "package.module:Class".
_LAZY_IMPORT = re.compile(r"(?P<module>harness[\w.]+):\w+")


@cache
def versions() -> dict[str, str]:
    """The versions of the harness, of Python, and of those main libraries that are installed."""
    found = {"bayes-harness": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def libraries_digest() -> str:
    """A digest of every installed package, since a plugin may use any of them.

    A package's RECORD holds a hash of each file, so other code under the same version counts too.
    """
    installed = {
        (folder.name, _record_digest(folder))
        for parent in sys.path
        for folder in Path(parent).glob("*.*-info")
    }
    return digest(sorted(installed), versions())


def _record_digest(folder: Path) -> str:
    try:
        return digest((folder / "RECORD").read_bytes())
    except OSError:  # Debian's packages have none
        return ""


@cache
def code_digest(*modules: str) -> str:
    """A digest of these modules of the harness, and of every other one that they import.

    Pass a module's `__name__` or a function's `__module__`, so that moving a file moves the key.
    """
    for module in modules:
        if _source_file(module) is None:
            raise ModuleNotFoundError(f"The harness has no module {module}.")

    files = set()
    unread = list(modules)
    while unread:
        module = unread.pop()
        file = _source_file(module)
        if file is None or file in files:
            continue
        files.add(file)
        package = module.rpartition(".")[0]
        unread += [package, *_imports(file)]
    return digest(*(file.read_bytes() for file in sorted(files)))


def _source_file(module: str) -> Path | None:
    """The file of one of the harness's modules.

    None for other libraries, and for `harness` itself, whose names load on first use.
    """
    top, *parts = module.split(".")
    if top != "harness" or not parts:
        return None
    path = PACKAGE_FOLDER.joinpath(*parts)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file if file.is_file() else None


@cache
def _imports(file: Path) -> list[str]:
    """The modules that a file imports, or loads by a name such as "package.module:Class".

    Of `from a import b` they are both a and a.b, since b may be a module.
    """
    modules = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            modules.append(f"{node.module}")
            modules += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant):
            lazy_import = _LAZY_IMPORT.fullmatch(str(node.value))
            if lazy_import:
                modules.append(lazy_import["module"])
    return modules
