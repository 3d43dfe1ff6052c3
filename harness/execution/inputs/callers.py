"""Who reached outside the process: the user's code, or a library about its own business?

Libraries read hundreds of variables and files to set themselves up. Those are no inputs of a fit.
"""

import inspect
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from harness.base.user_code import is_installed
from harness.plugins.libraries import KNOWN_LIBRARIES, top_package
from harness.plugins.load import PACKAGE_PREFIX

_KNOWN = KNOWN_LIBRARIES | {"harness"}
_THE_WATCH = f"{__package__}."  # the modules of this folder, whose own calls do not count
_IMPORT_SYSTEM = ("importlib._bootstrap", "_frozen_importlib", "zipimport")
# Parts of Python that look around the disk for code, where the caller asked for no file.
_SEARCHING_FOR_CODE = (
    *_IMPORT_SYSTEM,
    "importlib.metadata",
    "inspect",
    "linecache",
    "pkgutil",
)
_PANDAS_READERS = "pandas.io."  # they hand a path or an address to other libraries


class _Call(NamedTuple):
    """One frame of the stack."""

    module: str
    package: str
    is_import: bool  # the module's top level is running


def asker() -> str:
    """The nearest package that is not part of Python. Empty for the user's own code."""
    return next((call.package for call in _calls() if not _is_pythons(call)), "")


def is_library_import() -> bool:
    """Whether a known library is being imported, and so is setting itself up."""
    return any(call.is_import and call.package in _KNOWN for call in _calls())


def is_known_library() -> bool:
    """Whether a known library is the asker, or is being imported."""
    return asker() in _KNOWN or is_library_import()


def is_search_for_code() -> bool:
    """Whether Python is looking for source files, as for an import or a traceback."""
    in_python = takewhile(_is_pythons, _calls())
    return any(call.module.startswith(_SEARCHING_FOR_CODE) for call in in_python)


def is_loading_a_module() -> bool:
    """Whether the import system itself made the call."""
    nearest = next(_calls(), None)
    return nearest is not None and nearest.module.startswith(_IMPORT_SYSTEM)


def loads_own_dependency() -> bool:
    """Whether a known library wants the module that is being imported for its own work."""
    if is_library_import():
        return True
    if any(call.module.startswith(_PANDAS_READERS) for call in _calls()):
        return False
    return any(call.package in KNOWN_LIBRARIES for call in _calls())


def _calls() -> Iterator[_Call]:
    """The calls that led here, nearest first, back to the last one in the user's own code.

    One at a time, because an import asks thousands of times from a hundred calls deep.
    """
    frame = inspect.currentframe()
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(_THE_WATCH):
            if _is_users_code(module, frame.f_code.co_filename):
                return
            yield _Call(module, top_package(module), frame.f_code.co_name == "<module>")
        frame = frame.f_back


def _is_pythons(call: _Call) -> bool:
    return call.package in sys.stdlib_module_names


def _is_users_code(module: str, file: str) -> bool:
    """Whether a module is a plugin, or anything else that is neither installed nor known."""
    if module.startswith(PACKAGE_PREFIX):
        return True
    is_library = top_package(module) in _KNOWN or is_installed(file)
    return not (is_library or file.startswith("<frozen "))
