"""Typed records that can be saved as arrays and JSON, for the cache and for other processes."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from harness.base.archive import Archive, DamagedArchive
from harness.base.arrays import Array
from harness.base.bundle import Layout, bundled, unbundled

_BY_TAG: dict[str, type["Record"]] = {}  # every kind of record that has been imported


@dataclass(frozen=True, eq=False)
class Record:
    """A dataclass that is stored under its class's name, its tag. Loading one runs no stored code.

    Its fields may hold arrays, bytes, JSON values, other records, and lists and dicts of these.
    """

    def __init_subclass__(cls) -> None:
        _BY_TAG[cls.__name__] = cls

    def stored_fields(self) -> dict[str, Any]:
        """What is saved. Override it and `from_stored` together, to save a more compact form."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """The record whose `stored_fields` these are."""
        return cls(**stored)

    def to_json(self) -> dict[str, Any]:
        """The record as JSON, which is all of it only if it has no arrays."""
        return self.to_archive().header

    @classmethod
    def from_json(cls, stored: dict[str, Any], arrays: dict[str, Array] | None = None) -> Self:
        """The record that an archive's header and its arrays describe.

        Raises DamagedArchive for an unknown tag, and for a record of another class.
        """
        try:
            record = _decode(stored, arrays or {})
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DamagedArchive(f"unknown or malformed content: {error}") from None
        if not isinstance(record, cls):
            raise DamagedArchive(f"it holds no {cls.__name__}")
        return record

    def digest(self) -> str:
        return self.to_archive().digest()

    def to_bytes(self) -> bytes:
        """The record for the cache or another process. Users' files take `to_archive`."""
        arrays: dict[str, Array] = {}
        encoded = _encode(self, arrays)
        layouts, content = bundled(arrays.values())
        header = {"record": encoded, "layouts": layouts}
        return Archive(header, {"arrays": {"bundle": content}}).to_bytes(compress_header=True)

    def to_archive(self) -> Archive:
        arrays: dict[str, Array] = {}
        return Archive(_encode(self, arrays), {"arrays": arrays})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The reverse of `to_bytes`. Raises DamagedArchive for anything else."""
        archive = Archive.from_bytes(data)
        try:
            encoded = archive.header["record"]
            layouts = [Layout(*layout) for layout in archive.header["layouts"]]
            arrays = list(unbundled(layouts, archive.groups["arrays"]["bundle"]))
        except (LookupError, TypeError, ValueError) as error:
            raise DamagedArchive(f"malformed arrays: {error}") from None
        return cls.from_json(encoded, {str(key): array for key, array in enumerate(arrays)})


def _encode(value: object, arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Each array is added to `arrays`, and replaced by its key there.

    A JSON object says by its keys what it stands for: `array`, `bytes`, `items` for a dict, or
    `tag` and `items` for a record.
    """
    if isinstance(value, np.ndarray):
        key = str(len(arrays))
        arrays[key] = value
        return {"array": key}
    if isinstance(value, bytes):
        return {"bytes": _encode(np.frombuffer(value, np.uint8), arrays)}
    if isinstance(value, Record):
        return {"tag": type(value).__name__, **_encode(value.stored_fields(), arrays)}
    if isinstance(value, dict):
        return {"items": {name: _encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    """The reverse of `_encode`."""
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "bytes" in value:
        return _decode(value["bytes"], arrays).tobytes()
    items = {name: _decode(item, arrays) for name, item in value["items"].items()}
    return _BY_TAG[value["tag"]].from_stored(items) if "tag" in value else items
