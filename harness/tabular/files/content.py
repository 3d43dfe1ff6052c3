"""The bytes of a file or of the standard input, unpacked if they are gzipped."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import IO

from harness.base.errors import InputError, unknown_name
from harness.tabular.files import limits

STANDARD_INPUT = "-"

_GZIP_START = b"\x1f\x8b"
_BEST_PACKING = 1032  # no byte of a gzip file unpacks to more bytes than this
_BLOCK_BYTES = 1 << 22


def read_content(path: Path, source: str) -> bytes:
    try:
        if str(path) == STANDARD_INPUT:
            return _unpacked(_read_pipe(sys.stdin.buffer, source), source)
        _require_file(path)
        with path.open("rb") as file:
            return _unpacked(file if path.is_file() else _read_pipe(file, source), source)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read '{path}': {reason}. Give a readable table.") from None


def _require_file(path: Path) -> None:
    if not path.exists() and path.parent.is_dir():
        files = sorted(other.name for other in path.parent.iterdir() if other.is_file())
        raise unknown_name("file", path.name, files, f"in folder '{path.parent}'")


def _read_pipe(pipe: IO[bytes], source: str) -> io.BytesIO:
    """A pipe tells no size beforehand, and can be read only once."""
    content = io.BytesIO()
    while block := pipe.read(_BLOCK_BYTES):
        content.write(block)
        limits.check_bytes(content.tell(), source)
    return content


def _unpacked(file: IO[bytes], source: str) -> bytes:
    size = file.seek(0, io.SEEK_END)
    limits.check_bytes(size, source)
    file.seek(0)
    is_packed = file.read(len(_GZIP_START)) == _GZIP_START
    if is_packed and size * _BEST_PACKING > limits.MAX_BYTES:
        _check_unpacked_size(file, source)
    file.seek(0)
    return gzip.GzipFile(fileobj=file).read() if is_packed else file.read()


def _check_unpacked_size(file: IO[bytes], source: str) -> None:
    """Refuse a gzip file that is over the limits, without holding its content."""
    file.seek(-4, io.SEEK_END)
    stated_size = int.from_bytes(file.read(), "little")  # of its last part, modulo 4 GiB
    limits.check_bytes(stated_size, f"Unless it was cut short, {source}")
    file.seek(0)
    unpacked = gzip.GzipFile(fileobj=file)
    lines = 0
    while block := unpacked.read(_BLOCK_BYTES):
        limits.check_bytes(unpacked.tell(), source)
        lines += block.count(b"\n")
        limits.check_shape(lines - 1, 1, f"The start of {source}")
