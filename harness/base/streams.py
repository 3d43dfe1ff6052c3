"""Standard streams that neither lose output unseen nor stop the work when nobody reads them."""

import contextlib
import io
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    """A file that drops what it cannot write, as when its reader has gone."""

    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def forgiving(stream: TextIO) -> TextIO:
    """The stream, made to ignore failed writes: progress and warnings are not worth a run."""
    return _reopened(stream, _Forgiving, "backslashreplace")


def buffered(stream: TextIO) -> TextIO:
    """The stream with a buffer, so that a failed write raises an error.

    For results. Without a buffer, as under PYTHONUNBUFFERED, a partial write raises nothing.
    """
    return _reopened(stream, io.FileIO, "replace")


def _reopened(stream: TextIO, kind: type[io.FileIO], errors: str) -> TextIO:
    """A new stream on the same descriptor, with `errors` for what its encoding lacks.

    A terminal stays as it is, since on Windows it is no plain file.
    """
    with contextlib.suppress(AttributeError, OSError, ValueError):  # it has no descriptor
        if stream.isatty():
            stream.reconfigure(errors=errors)  # type: ignore[attr-defined]
        else:
            file = io.BufferedWriter(kind(stream.fileno(), "w", closefd=False))
            return io.TextIOWrapper(file, stream.encoding, errors, line_buffering=True)
    return stream
