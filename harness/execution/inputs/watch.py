"""Keep track of what a worker process reads from outside.

Python reports every file and folder that it opens, whichever library asks. What compiled code or
another program reads is not reported. So the watch vouches for a fit only while all compiled code
in the process is known, and the process has started no other.
"""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from importlib.util import source_from_cache
from pathlib import Path

from harness.base.paths import PACKAGE_FOLDER
from harness.base.user_code import is_installed
from harness.execution.compiled_code import folders_of_compiled_code
from harness.execution.inputs import callers
from harness.execution.inputs.record import Followed, Inputs, NotFollowed, listing, stamp
from harness.plugins.libraries import KNOWN_LIBRARIES, top_package
from harness.plugins.load import COPIED_FOLDERS, LOADED_FILES

_NO_INPUTS = ("/proc/", "/sys/", f"{PACKAGE_FOLDER}{os.sep}")  # folders that hold no user's data
_LOOK_ONLY_FOR_CODE = ("harness", "jax", "threadpoolctl")  # when they probe a path or list a folder
_CREATES = os.O_TRUNC | os.O_EXCL  # the flags of `open` after which a file has no earlier content

_STARTS_A_PROCESS = "starts another process"
_MAKES_A_LINK = "links to a file"  # which would then pass for its own
# Audit events after which reading goes unseen, each with what the user is told. Known libraries use
# these to learn about the machine.
_HIDDEN_UNLESS_KNOWN = {
    "ctypes.dlopen": "calls compiled code through ctypes",
    "ctypes.dlsym": "calls compiled code through ctypes",
    "os.getxattr": "reads a file's attributes",
    "os.link": _MAKES_A_LINK,
    "os.posix_spawn": _STARTS_A_PROCESS,
    "os.spawn": _STARTS_A_PROCESS,
    "os.symlink": _MAKES_A_LINK,
    "os.system": _STARTS_A_PROCESS,
    "subprocess.Popen": _STARTS_A_PROCESS,
    "winreg.OpenKey": "reads the registry",
}
# These bring in the user's data, whichever library asks.
_ALWAYS_HIDDEN = {
    "os.fork": _STARTS_A_PROCESS,
    "os.forkpty": _STARTS_A_PROCESS,
    "multiprocessing.start": _STARTS_A_PROCESS,
    "socket.connect": "uses the network",
    "socket.getaddrinfo": "uses the network",
    "socket.sendto": "uses the network",
    "sqlite3.connect": "reads a database",
}
_PYTHONS_COMPILED_READERS = {"_dbm", "_gdbm", "_tkinter"}
_KNOWN_COMPILED_CODE = (KNOWN_LIBRARIES | sys.stdlib_module_names) - _PYTHONS_COMPILED_READERS
_TORCHS_COMPILED_READER = re.compile(rb"(torch|Storage)\.from_file\(")


class Watch:
    """All that the process has read. Earlier fits count too, since a module may remember things."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)  # before a plugin can change it
        self._variables: set[str] = set()
        self._all_variables = False
        # By path: its stamp, or a folder's listing, when it was first seen.
        self._read: dict[str, str] = {}
        self._probed: dict[str, str] = {}
        self._listed: dict[str, str] = {}
        # What the process made itself is its output, and no input.
        self._own_files: set[str] = set()
        self._own_folders: set[str] = set()
        self._not_followed: NotFollowed | None = None
        self._busy: set[int] = set()  # threads in which the watch itself is looking at files
        self._handlers: dict[str, Callable[..., None]] = {
            "compile": self._on_compile,
            "import": self._on_import,
            "import.missing": self._on_missing_module,
            "open": self._on_open,
            "os.environ": self._on_variable,
            "os.listdir": self._on_listing,
            "os.mkdir": self._on_new_folder,
            "os.rename": self._on_rename,
            "os.scandir": self._on_listing,
            "os.stat": self._on_probe,
        }
        self.events = frozenset([*self._handlers, *_HIDDEN_UNLESS_KNOWN, *_ALWAYS_HIDDEN])

    def notice(self, event: str, arguments: tuple[object, ...]) -> None:
        """Take note of one of `events`."""
        thread = threading.get_ident()
        if thread in self._busy:
            return
        self._busy.add(thread)
        try:
            if event in self._handlers:
                self._handlers[event](*arguments)
            else:
                self._on_hidden_reader(event)
        except (OSError, ValueError, RuntimeError):  # the fit should meet its own error, not ours
            self._give_up("uses a path that cannot be resolved")
        finally:
            self._busy.remove(thread)

    def inputs(self) -> Followed | NotFollowed:
        """What has been read so far, or the first reason why something may have gone unseen."""
        self._busy.add(threading.get_ident())
        try:
            return self._not_followed or self._followed_inputs()
        finally:
            self._busy.remove(threading.get_ident())

    def _followed_inputs(self) -> Followed | NotFollowed:
        """The inputs that were seen, unless their state cannot stand for what the fit read."""
        read = _users_paths(self._read)
        probed = _users_paths(self._probed)
        listed = _users_paths(self._listed)
        if any(_is_within(path, COPIED_FOLDERS) for path in (*read, *probed, *listed)):
            return NotFollowed("looks for files beside a copy of its source")

        inputs = Inputs(
            read=sorted(read),
            probed=sorted(probed.keys() - read.keys()),
            listed=sorted(listed),
            variables=sorted(self._variables),
            all_variables=self._all_variables,
        )
        state = inputs.state(self._environment)

        # Checked after the state is taken, so that no edit can fall between the two.
        changed = [path for path, old in (read | probed).items() if stamp(path) != old]
        changed += [path for path, old in listed.items() if listing(path) != old]
        if changed:
            return NotFollowed(f"reads {Path(changed[0]).name}, which changed during the run")
        return Followed(inputs, state)

    def _on_open(self, file: object, mode: object, flags: int) -> None:
        """Note a file as an input, or as the process's own. `mode` is None for `os.open`."""
        path = self._outside_path(file)
        if not path:
            return
        if flags & _CREATES:
            self._own_files.add(path)
            return
        if flags & os.O_WRONLY or path in self._read or not _reads_data(path):
            return
        if Path(path).is_fifo() or (mode is None and Path(path).is_dir()):
            # Files can be opened relative to an open folder, and their paths are then unknown.
            self._give_up(f"reads {Path(path).name}, which is no plain file")
        elif not Path(path).is_char_device():
            self._read[path] = stamp(path)

    def _on_probe(self, file: object) -> None:
        path = self._outside_path(file)
        if path and path not in self._probed and _looks_for_data():
            self._probed[path] = stamp(path)

    def _on_listing(self, folder: object) -> None:
        path = self._outside_path(os.curdir if folder is None else folder)
        if path and path not in self._listed and _looks_for_data():
            self._listed[path] = listing(path)

    def _on_new_folder(self, folder: object, *_: object) -> None:
        path = self._outside_path(folder)
        if path and not Path(path).exists() and callers.asker() != "harness":
            self._own_folders.add(path)

    def _on_rename(self, source: object, destination: object, *_: object) -> None:
        self._on_probe(source)  # a file of the user's must not become our own unnoticed
        if path := self._outside_path(destination):
            self._own_files.add(path)

    def _on_variable(self, name: str | None) -> None:
        """Note an environment variable that the user's code reads. None stands for all of them."""
        if self._all_variables or name in self._variables or callers.is_known_library():
            return
        if name is None:
            self._all_variables = True
        else:
            self._variables.add(name)

    def _on_import(self, module: str, compiled_file: str | None, *_: object) -> None:
        """Give up at compiled code that is not known, since it could read anything unseen."""
        if compiled_file is None or top_package(module) in _KNOWN_COMPILED_CODE:
            return
        if not callers.loads_own_dependency():
            self._give_up(f"runs the compiled code of {top_package(module)}")

    def _on_missing_module(self, module: str, folders: Iterable[str]) -> None:
        """Note where a module was looked for in vain, since it may be there in a later run."""
        if top_package(module) in sys.stdlib_module_names or callers.loads_own_dependency():
            return
        name = module.rpartition(".")[2]
        for folder in filter(os.path.isdir, folders):
            for candidate in (name, f"{name}.py"):
                if path := self._outside_path(Path(folder, candidate)):
                    self._probed.setdefault(path, stamp(path))

    def _on_compile(self, source: object, file: object) -> None:
        """Give up at a user's source that mentions torch's `from_file`.

        `torch.from_file` is the one reader in the known libraries that Python never sees.
        """
        if not isinstance(source, bytes) or is_installed(str(file)):
            return
        if _TORCHS_COMPILED_READER.search(source):
            self._give_up("reads a file with torch's from_file")

    def _on_hidden_reader(self, event: str) -> None:
        """Give up at an event after which reading goes unseen, unless a library is excused."""
        if event in _ALWAYS_HIDDEN and not callers.is_library_import():
            self._give_up(_ALWAYS_HIDDEN[event])
        if event in _HIDDEN_UNLESS_KNOWN and not callers.is_known_library():
            self._give_up(_HIDDEN_UNLESS_KNOWN[event])

    def _give_up(self, reason: str) -> None:
        """Stop vouching for this process's fits. The first reason stands."""
        self._not_followed = self._not_followed or NotFollowed(reason)

    def _outside_path(self, file: object) -> str | None:
        """The absolute path of what may be an input. Cached bytecode stands for its source.

        None for a descriptor, a library's file, and what the process made itself.
        """
        if not isinstance(file, str | bytes | os.PathLike):
            return None
        path = _absolute(os.fsdecode(file))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path = source_from_cache(path)
        if is_installed(path) or path.startswith(_NO_INPUTS):
            return None
        if path in self._own_files or _is_within(path, self._own_folders):
            return None
        return path


def _absolute(path: str) -> str:
    """The path from the root, with any ".." resolved as the system would.

    Without pathlib, which is too slow: importing torch asks about 30,000 paths.
    """
    if os.pardir in path:  # where ".." leads depends on the links before it
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)  # noqa: PTH118
    return os.path.abspath(path)  # noqa: PTH100


def _reads_data(path: str) -> bool:
    """Whether the file that is being opened is an input, and not a library's own business."""
    if callers.is_loading_a_module():  # a checkout of a known library may be edited too
        return Path(path).exists()
    is_introspection = callers.is_search_for_code() and bool(callers.asker())
    return not (is_introspection or callers.is_library_import())


def _looks_for_data() -> bool:
    """Whether the present probe or listing is an input, and not a search for code."""
    if callers.is_search_for_code() or callers.asker() in _LOOK_ONLY_FOR_CODE:
        return False
    return not callers.is_library_import()


def _users_paths(seen: dict[str, str]) -> dict[str, str]:
    """The paths seen, without JAX's cache and the plugins' code, which is in the key already."""
    compiled = folders_of_compiled_code()
    return {
        path: old
        for path, old in seen.copy().items()
        if path not in LOADED_FILES and not _is_within(path, compiled)
    }


def _is_within(path: str, folders: set[str]) -> bool:
    return any(path == folder or path.startswith(folder + os.sep) for folder in folders.copy())
