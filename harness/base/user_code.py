"""Tell the user's own code from the libraries that it calls, and say where it failed."""

import os
import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.base.errors import InputError
from harness.base.paths import PACKAGE_FOLDER
from harness.base.wording import on_one_line

_LONGEST_MESSAGE = 500  # characters of an error's own text
_LIBRARY_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
    )
)


def is_installed(path: Path | str) -> bool:
    """Whether a file belongs to Python or to an installed library."""
    return str(path).startswith(_LIBRARY_FOLDERS)


def explain(error: BaseException) -> str:
    """One line: the error, and the last line of the user's own code that led to it."""
    text = on_one_line(error)[:_LONGEST_MESSAGE]
    if isinstance(error, MemoryError):
        text = f"There is too little memory; try fewer --jobs. {text}".strip()
    elif not isinstance(error, InputError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")

    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_absolute() and not (is_installed(path) or path.is_relative_to(PACKAGE_FOLDER)):
            return f"{text} ({path.name}, line {frame.lineno})"
    return text


@contextmanager
def explaining_failure(what: str) -> Iterator[None]:
    """Turn an error of the user's code into one message, which begins "`what` failed"."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} failed: {explain(error)}") from error
