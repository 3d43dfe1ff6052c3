"""A user's file that holds one record, under a version and a checksum."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.base.archive import Archive, DamagedArchive
from harness.base.errors import InputError
from harness.base.records import Record

Stored = TypeVar("Stored")


@dataclass(frozen=True, kw_only=True)
class VersionedFile:
    """One kind of such file.

    key: under which the header holds the record. It also names the kind.
    version: the one that is written, and the latest that is read.
    noun: what the file is, for messages, such as "a gate".
    cure: what to do about a file that is not one.
    """

    key: str
    version: int
    noun: str
    cure: str

    @property
    def _kind(self) -> str:
        return f"bayes-harness {self.key}"

    def to_bytes(self, record: Record) -> bytes:
        """The content of a file that holds this record."""
        inner = record.to_archive()
        header = {
            "kind": self._kind,
            "version": self.version,
            "digest": inner.digest(),
            self.key: inner.header,
        }
        return Archive(header, inner.groups).to_bytes()

    def load(self, path: Path, decode: Callable[[Archive, int], Stored]) -> Stored:
        """Read the file, and give what `decode` makes of it.

        Raises InputError unless the file is whole, and of a version that this release reads.

        `decode` takes the record's archive and the file's version.
        """
        try:
            inner, version = self._checked(Archive.from_bytes(path.read_bytes()), path)
            return decode(inner, version)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except DamagedArchive:
            raise InputError(f"{path} is not {self.noun}, or is damaged. {self.cure}") from None

    def _checked(self, archive: Archive, path: Path) -> tuple[Archive, int]:
        """The archive of the record within the file's, and the file's version, both checked."""
        version = archive.header.get("version")
        if archive.header.get("kind") != self._kind or not isinstance(version, int):
            raise DamagedArchive
        if version > self.version:
            raise InputError(
                f"{path} is {self.noun} of version {version}, and this version of "
                f"bayes-harness reads up to {self.version}. Upgrade bayes-harness to open it."
            )

        inner = Archive(archive.header.get(self.key, {}), archive.groups)
        if inner.digest() != archive.header.get("digest"):
            raise DamagedArchive
        return inner, version
