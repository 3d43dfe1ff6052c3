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

# The first bytes of a file tell its format.
ZIP_START = b"PK\x03\x04"  # an xlsx workbook is a zip file too
PARQUET_START = b"PAR1"
_GZIP_START = b"\x1f\x8b"

_GZIP_SIZE_BYTES = 4  # the length of the size at a gzip file's end
_BEST_PACKING = 1032  # no byte of a gzip file unpacks to more bytes than this
_BLOCK_BYTES = 1 << 22
_LONGEST_LINE = 64_000_000  # over 3,000 bytes a cell, in the widest table


def read_content(path: Path, source: str) -> bytes:
    """All of a file's bytes, within the limits. `source` is what messages call the file."""
    try:
        if str(path) == STANDARD_INPUT:
            return _unpacked(_read_pipe(sys.stdin.buffer, source), source)
        if not path.exists() and path.parent.is_dir():
            raise unknown_file(path)
        with path.open("rb") as file:
            seekable = file if path.is_file() else _read_pipe(file, source)
            return _unpacked(seekable, source)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read '{path}': {reason}. Give a readable table.") from None


def unknown_file(path: Path) -> InputError:
    """The error for a file that its folder lacks, with the nearest name there."""
    files = sorted(other.name for other in path.parent.iterdir() if other.is_file())
    return unknown_name("file", path.name, files, f"in folder '{path.parent}'")


def _read_pipe(pipe: IO[bytes], source: str) -> io.BytesIO:
    """Copy a pipe into memory: it tells no size beforehand, and can be read only once."""
    content = io.BytesIO()
    while block := pipe.read(_BLOCK_BYTES):
        content.write(block)
        limits.check_bytes(content.tell(), source)
    return content


def _unpacked(file: IO[bytes], source: str) -> bytes:
    """The file's bytes, unpacked if they are gzipped. Their size is checked first."""
    size = file.seek(0, io.SEEK_END)
    limits.check_bytes(size, source)
    file.seek(0)
    is_packed = file.read(len(_GZIP_START)) == _GZIP_START
    if is_packed:
        _check_stated_size(file, size, source)
        _check_unpacked_size(file, source)
    file.seek(0)
    return gzip.GzipFile(fileobj=file).read() if is_packed else file.read()


def _check_stated_size(file: IO[bytes], packed_size: int, source: str) -> None:
    """Refuse a gzip file that says that it is too large, without unpacking it.

    A gzip file ends with the unpacked size of its last part, modulo 4 GiB.
    """
    file.seek(max(packed_size - _GZIP_SIZE_BYTES, 0))
    stated_size = int.from_bytes(file.read(), "little")
    if stated_size <= packed_size * _BEST_PACKING:  # or else these bytes are no size
        limits.check_bytes(stated_size, f"Unless it was cut short, {source}")


def _check_unpacked_size(file: IO[bytes], source: str) -> None:
    """Refuse a gzip file that is over the limits, without holding its content."""
    file.seek(0)
    unpacked = gzip.GzipFile(fileobj=file)
    lines = 0
    last_line_end = 0
    while block := unpacked.read(_BLOCK_BYTES):
        limits.check_bytes(unpacked.tell(), source)
        if b"\n" in block or b"\r" in block:
            last_line_end = unpacked.tell()
            lines += block.count(b"\n")
            limits.check_shape(lines - 1, 1, f"The start of {source}")
        elif unpacked.tell() - last_line_end > _LONGEST_LINE:
            raise InputError(
                f"{source} unpacks to a line that is over the limit of {_LONGEST_LINE:,} bytes. "
                "Give a table with one line a row."
            )
