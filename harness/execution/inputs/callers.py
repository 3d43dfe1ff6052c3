"""Who reached outside the process: the user's code, or a library about its own business?

Libraries read hundreds of variables and files to set themselves up. Those are no inputs of a fit.
"""

import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from types import FrameType

from harness.plugins.libraries import KNOWN_LIBRARIES, is_installed, top_package
from harness.plugins.load import PACKAGE_PREFIX

_KNOWN = KNOWN_LIBRARIES | {"harness"}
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


@dataclass(frozen=True)
class _Call:
    module: str
    is_import: bool  # the module's top level is running

    @property
    def package(self) -> str:
        return top_package(self.module)


class Callers:
    """The calls that led here, nearest first, back to the last one in the user's own code."""

    def __init__(self) -> None:
        self._calls = list(_calls_from(inspect.currentframe()))

    @property
    def asker(self) -> str:
        """The nearest package that is not part of Python. Empty for the user's own code."""
        packages = (call.package for call in self._calls)
        return next((name for name in packages if name not in sys.stdlib_module_names), "")

    @property
    def is_library_import(self) -> bool:
        return any(call.is_import and call.package in _KNOWN for call in self._calls)

    @property
    def is_known_library(self) -> bool:
        return self.asker in _KNOWN or self.is_library_import

    @property
    def is_search_for_code(self) -> bool:
        in_python = takewhile(lambda call: call.package in sys.stdlib_module_names, self._calls)
        return any(call.module.startswith(_SEARCHING_FOR_CODE) for call in in_python)

    @property
    def is_loading_a_module(self) -> bool:
        return bool(self._calls) and self._calls[0].module.startswith(_IMPORT_SYSTEM)

    @property
    def loads_own_dependency(self) -> bool:
        """Whether a known library wants the module that is being imported for its own work."""
        if self.is_library_import:
            return True
        if any(call.module.startswith(_PANDAS_READERS) for call in self._calls):
            return False
        return any(call.package in KNOWN_LIBRARIES for call in self._calls)


def _calls_from(frame: FrameType | None) -> Iterator[_Call]:
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if _is_users_code(module, frame.f_code.co_filename):
            return
        if not module.startswith(f"{__package__}."):  # the watch itself asked for nothing
            yield _Call(module, is_import=frame.f_code.co_name == "<module>")
        frame = frame.f_back


def _is_users_code(module: str, file: str) -> bool:
    if module.startswith(PACKAGE_PREFIX):
        return True
    return not (top_package(module) in _KNOWN or is_installed(file) or file.startswith("<frozen "))
