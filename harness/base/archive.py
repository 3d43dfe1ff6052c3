"""Arrays with a JSON header, as one .npz. Reading one never runs code."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.seeds import digest

_HEADER = "header"  # the file's entry that holds the JSON, as an array of bytes
_FASTEST = 1  # of the levels of compression. Higher ones take far longer, and gain little


class DamagedArchive(Exception):
    """The bytes are not an archive, or fail their checksum."""


@dataclass(frozen=True)
class Archive:
    """A JSON `header`, and arrays in named groups.

    `groups` maps a group's name to its named arrays; the file calls them `group/name`.
    """

    header: dict[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)

    def group(self, name: str) -> dict[str, Array]:
        """A new dict of one group's arrays. Empty if there is no such group."""
        return dict(self.groups.get(name, {}))

    def digest(self) -> str:
        """A digest of the content, whatever the arrays' layout in memory."""
        parts: list[object] = []
        for group in sorted(self.groups):
            for name, array in sorted(self.groups[group].items()):
                parts.append([group, name, array.dtype.str, array.shape])
                parts.append(array.tobytes())
        return digest(self.header, *parts)

    def to_bytes(self, *, compress: bool = False, compress_header: bool = False) -> bytes:
        """The file's content. To `compress` all of it pays only where the numbers were rounded."""
        entries = {
            f"{group}/{name}": np.asarray(array)
            for group, arrays in self.groups.items()
            for name, array in arrays.items()
        }
        entries[_HEADER] = np.frombuffer(json.dumps(self.header).encode(), dtype=np.uint8)
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", compresslevel=_FASTEST) as file:
            for name, array in entries.items():
                is_compressed = compress or (compress_header and name == _HEADER)
                file.compression = zipfile.ZIP_DEFLATED if is_compressed else zipfile.ZIP_STORED
                is_huge = array.nbytes > zipfile.ZIP64_LIMIT // 2
                with file.open(f"{name}.npy", "w", force_zip64=is_huge) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Archive":
        """The reverse of `to_bytes`. Raises `DamagedArchive` for anything else."""
        groups: dict[str, dict[str, Array]] = {}
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as file:
                header = dict(json.loads(file[_HEADER].tobytes()))
                for key in file.files:
                    if key != _HEADER:
                        group, name = key.split("/", 1)
                        groups.setdefault(group, {})[name] = file[key]
        except Exception as error:  # zipfile, zlib, NumPy and json each have their own
            raise DamagedArchive(str(error)) from None
        return cls(header, groups)
