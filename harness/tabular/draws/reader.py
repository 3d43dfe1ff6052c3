"""The one reader of files of draws. A file's content, not its name, tells its format."""

import glob
import os
import re
from pathlib import Path

from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.wording import file_name
from harness.tabular.draws.chains import Chain, FileDraws, join_chains
from harness.tabular.draws.posteriordb import chains_in_json, unzipped_json
from harness.tabular.draws.stan import StanComments
from harness.tabular.draws.tables import chains_in_table
from harness.tabular.files.content import PARQUET_START, ZIP_START, read_content, unknown_file
from harness.tabular.files.delimited import decode
from harness.tabular.files.reader import read_table

_NETCDF_STARTS = (b"\x89HDF", b"CDF\x01", b"CDF\x02")
# After any byte order mark: { or [{ or [[ or []
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[\[\]{])")
_NUMBER = re.compile(r"(\d+)")  # splits "chain_10.csv" into "chain_", "10" and ".csv"


def read_draws(path_or_pattern: str | os.PathLike[str]) -> FileDraws:
    """The draws of one fit, without any warm-up.

    It takes Stan's CSV, ArviZ's netCDF, posteriordb's JSON, zipped or not, and any table with one
    row a draw. A pattern such as `output_*.csv` joins the chains of several files.
    """
    path = user_path(path_or_pattern)
    chains = [chain for file in _require_files(path) for chain in _chains_in(file)]
    return join_chains(chains, file_name(path))


def matching_files(path_or_pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that name, or else the files that the pattern matches, in order."""
    path = user_path(path_or_pattern)
    if path.is_file():
        return [path]
    matches = map(Path, glob.glob(str(path)))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return sorted(filter(Path.is_file, matches), key=_with_numbers_in_order)


def _require_files(path: Path) -> list[Path]:
    """As `matching_files`, but an error says what is wrong if there are none."""
    if files := matching_files(path):
        return files
    if path.is_dir():
        raise InputError(
            f"'{path}' is a folder. Give a file of draws, or a pattern such as '{path / '*.csv'}'."
        )
    if not path.parent.is_dir():
        raise InputError(f"No file of draws matches '{path}'. Check the name of its folder.")
    raise unknown_file(path)


def _with_numbers_in_order(path: Path) -> list[str | int]:
    """A key for sorting by which chain 10 follows chain 9."""
    return [int(part) if part.isdecimal() else part for part in _NUMBER.split(str(path))]


def _chains_in(path: Path) -> list[Chain]:
    """The chains in one file of any format."""
    source = file_name(path)
    content = read_content(path, source)
    if content.startswith(_NETCDF_STARTS):
        from harness.tabular.draws.netcdf import chains_in_netcdf  # xarray is slow to import

        return chains_in_netcdf(content, source)
    if content.startswith(ZIP_START):
        unzipped = unzipped_json(content, source)
        if unzipped is not None:
            return chains_in_json(unzipped, source)
    if _JSON_START.match(content):
        return chains_in_json(content, source)

    # It is a table. If it is text, it may be Stan's, whose comments the table's reader skips.
    comments = None
    if not content.startswith((ZIP_START, PARQUET_START)):
        text, _ = decode(content, source)
        comments = StanComments.find(text, source)
    return chains_in_table(read_table(path), comments)
