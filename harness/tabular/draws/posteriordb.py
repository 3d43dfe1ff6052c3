"""Chains from JSON as posteriordb keeps it: a list of chains, each from names to their draws."""

import io
import json
import zipfile
import zlib

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import quoted
from harness.tabular.draws.chains import Chain
from harness.tabular.draws.names import gather, is_engines_own
from harness.tabular.files import limits

_LAYOUT = 'Give a list of chains, each like {"mu": [0.1, ...], "theta[1]": [2.3, ...]}.'


def unzipped_json(content: bytes, source: str) -> bytes | None:
    """The one JSON file in a zip file. None for a workbook, which is a zip file too."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "[Content_Types].xml" in archive.namelist():
                return None
            members = [
                member
                for member in archive.infolist()
                if member.filename.endswith(".json") and not member.filename.startswith("__MACOSX")
            ]
            if len(members) != 1:
                raise InputError(
                    f"{source} holds {len(members)} JSON files, where posteriordb's hold one. "
                    "Unpack it, and give the files of draws."
                )
            limits.check_bytes(members[0].file_size, source)
            return archive.read(members[0])
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"Cannot unpack {source}: {error}. Fetch or save it again.") from None


def chains_in_json(content: bytes, source: str) -> list[Chain]:
    """The chains in a JSON file's bytes: a list of them, or one alone."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}. {_LAYOUT}") from None
    chains = document if isinstance(document, list) else [document]
    if not chains or not all(isinstance(chain, dict) for chain in chains):
        raise InputError(f"{source} holds no chains. {_LAYOUT}")
    if len(chains) == 1:
        return [_chain(chains[0], source)]
    return [_chain(chain, f"chain {i} of {source}") for i, chain in enumerate(chains, start=1)]


def _chain(stored: dict[str, object], source: str) -> Chain:
    """One chain, from the JSON object that maps its columns' names to their draws."""
    columns = {
        name: _draws(draws, name, source)
        for name, draws in stored.items()
        if not is_engines_own(name)
    }
    first = next(iter(columns), "")
    for name, draws in columns.items():
        if len(draws) != len(columns[first]):
            raise InputError(
                f"In {source}, {quoted(first)} has {len(columns[first]):,} draws and "
                f"{quoted(name)} has {len(draws):,}. {_LAYOUT}"
            )
    values, notes = gather(columns, source)
    return Chain(source=source, values=values, notes=notes)


def _draws(stored: object, name: str, source: str) -> Array:
    """One column's nested lists as an array of shape (draws, ...)."""
    try:
        draws = np.array(stored, dtype=float)
    except (ValueError, TypeError, OverflowError):
        draws = None
    is_element = name.endswith("]")  # such as theta[1], which is one number a draw
    if draws is None or draws.ndim == 0 or (is_element and draws.ndim > 1):
        raise InputError(f"{quoted(name)} in {source} is no list of numbers. {_LAYOUT}")
    return draws
