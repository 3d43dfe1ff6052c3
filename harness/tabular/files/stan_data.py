"""A model's data in Stan's JSON: an object from names to numbers and nested lists of them."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import quoted
from harness.tabular.files import limits
from harness.tabular.files.content import read_content

_SUFFIXES = (".json", ".json.gz", ".json.zip")


def is_stan_data(path: str | Path) -> bool:
    return str(path).lower().endswith(_SUFFIXES)


def read_stan_data(path: Path) -> dict[str, Any]:
    """The file's values by name.

    Lists become arrays. Whole numbers stay whole, so that they can index and give sizes.
    """
    content = read_content(path, path.name)
    try:
        if path.suffix.lower() == ".zip":
            content = _unzipped(content, path.name)
        data = json.loads(content)
    except InputError:
        raise
    except (ValueError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is no valid JSON ({error}). Correct it there.") from None
    if not isinstance(data, dict):
        raise InputError(
            f'{path.name} must map names to values, as in {{"N": 2, "y": [1.5, 0.3]}}.'
        )
    return {name: _as_numbers(value, name, path.name) for name, value in data.items()}


def _unzipped(content: bytes, source: str) -> bytes:
    """The one file of a zip archive, which is how posteriordb keeps each data set."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if len(members) != 1:
            raise zipfile.BadZipFile(f"the archive holds {len(members)} files, not one")
        limits.check_bytes(members[0].file_size, source)
        return archive.read(members[0])


def _as_numbers(value: object, name: str, source: str) -> Array | float | None:
    """A value from JSON as one number, or as an array of them. A null stays None."""
    if value is None:
        return None
    try:
        array = np.array(value)
        if array.dtype.kind == "U":  # Stan writes "Inf" and "NaN" as text
            array = array.astype(float)
    except ValueError:  # ragged lists, or other text
        array = None
    if array is None or array.dtype.kind not in "biuf":
        raise InputError(
            f"In {source}, {quoted(name)} must be a number, or nested lists of numbers that are "
            'equally long. Number any labels, and write a missing value as "NaN".'
        )
    return array if array.ndim else array.item()
