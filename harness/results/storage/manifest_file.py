"""`run.json` as bytes. From format 3 on, its last entry is a checksum of the rest."""

import json
from pathlib import Path

from pydantic import ValidationError

from harness.base.errors import InputError
from harness.base.validation import first_fault
from harness.results.storage.migrations import FIRST_WITH_OWN_CHECKSUM
from harness.results.storage.schema import FORMAT_VERSION, MANIFEST, Manifest, checksum

_OWN_CHECKSUM = "own_checksum"
_CHECKSUM_ENTRY = f',\n "{_OWN_CHECKSUM}": '.encode()
_END = b"\n}"


def manifest_bytes(manifest: Manifest) -> bytes:
    """The content of `run.json`."""
    entries = manifest.model_dump_json(indent=1).encode().removesuffix(_END)
    return _with_own_checksum(entries)


def read_manifest(folder: Path) -> Manifest:
    """A folder's `run.json`, as it was stored.

    Raises InputError unless it is whole, and of a format that this release reads.
    """
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{folder} is not a run folder: it has no {MANIFEST}. "
            "Give the folder that `run` or `evaluate` wrote."
        )
    try:
        stored = path.read_bytes()
        content = json.loads(stored)
        version = content["format_version"]
        is_newer = version > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise damaged(path, error) from None

    # One flipped bit can hide either sign that there is a checksum, but not both.
    has_checksum = version >= FIRST_WITH_OWN_CHECKSUM or _OWN_CHECKSUM in content
    is_whole = not has_checksum or _matches_own_checksum(stored)
    if is_newer:
        doubt = "" if is_whole else "is damaged, or "
        raise InputError(
            f"{folder} {doubt}has format {version}, and this version of bayes-harness reads up to "
            f"format {FORMAT_VERSION}. Upgrade bayes-harness to open it."
        )
    if not is_whole:
        raise damaged(path, "it was changed after it was written, as its checksum shows")

    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise damaged(path, first_fault(error)) from None


def damaged(path: Path, cause: object) -> InputError:
    """The error to raise for any file of a run folder that cannot be read."""
    return InputError(f"{path} is missing or damaged: {cause}. Restore it, or repeat the run.")


def _with_own_checksum(entries: bytes) -> bytes:
    """Close the JSON object, which lacks its last brace, with the checksum of its `entries`."""
    return entries + _CHECKSUM_ENTRY + f'"{checksum(entries)}"'.encode() + _END


def _matches_own_checksum(stored: bytes) -> bool:
    """Whether the file is as it was written.

    Git and editors may change the line ends, and add one at the end.
    """
    text = stored.replace(b"\r\n", b"\n").removesuffix(b"\n")
    entries, _, _ = text.rpartition(_CHECKSUM_ENTRY)
    return text == _with_own_checksum(entries)
