"""The command line that a run folder records, rebuilt from a call's arguments.

The arguments come as a mapping from a flag's name, such as `n_train`, to its value. None stands
for a flag that was not given, and True for one that takes no value.
"""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.base.file_names import FileNames, last_name
from harness.base.wording import storable

_FILE_FLAGS = ("data", "study", "gate", "baseline")
_PLUGIN_FLAGS = ("methods", "tasks", "reference", "protocol")
# These are written once for each value, and not with commas, which a file's name may hold.
_REPEATED_FLAGS_OF_RUN = ("draws", "model")


def command_line(
    command: str, given: Mapping[str, Any], *files: Path, names: FileNames | None = None
) -> str:
    """The command that repeats a call, with files named without their folders.

    `files` are its positional arguments. `names` are those of the files that plugins and their
    options name.
    """
    shown = dict(given)
    for name, value in given.items():
        if value is None:
            continue
        if command == "run" and name == "model":
            shown[name] = [last_name(str(file)) for file in value]
        elif command == "run" and name == "draws":
            shown[name] = [_named_file_without_folder(named_file) for named_file in value]
        elif name in _FILE_FLAGS:
            shown[name] = last_name(_as_typed(value))
        elif name in _PLUGIN_FLAGS and names:
            shown[name] = names.shorten(_as_typed(value))
    positional = [last_name(str(file)) for file in files]
    return typed_command(command, shown, *positional)


def typed_command(command: str, given: Mapping[str, Any], *positional: str) -> str:
    """The command of a call, with every value as it was given."""
    words = ["python", "-m", "harness", command, *positional]
    for name, value in given.items():
        if value is None:
            continue
        flag = flag_of(name)
        if value is True:
            words.append(flag)
        elif command == "run" and name in _REPEATED_FLAGS_OF_RUN:
            for item in value:
                words += [flag, str(item)]
        else:
            words += [flag, _as_typed(value)]
    return storable(shlex.join(words))


def plugin_texts(given: Mapping[str, object]) -> list[str]:
    """What was typed for the flags that take plugins."""
    return [_as_typed(given[name]) for name in _PLUGIN_FLAGS if name in given]


def flag_of(name: str) -> str:
    """`--n-train` for `n_train`."""
    return "--" + name.replace("_", "-")


def _named_file_without_folder(named_file: str) -> str:
    """`stan=out.csv` for `stan=fits/out.csv`."""
    name, _, path = named_file.partition("=")
    return f"{name}={last_name(path)}"


def _as_typed(value: object) -> str:
    """A value as one word of a command line, where a list has commas."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
