"""Recognise a file that a monitor has counted already, or that has only grown since."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.records import Record
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table

_MOST_FILES = 1000
_DIGEST_BYTES = 16


def row_hashes(table: Table, target_columns: Sequence[str]) -> Array:
    """A number for each row's cells. A file's name, encoding and order of columns play no part.

    The hashes differ where no targets were found, so that the file counts again once they are.
    """
    keys = [name_key(name) for name in table.names]
    cells = table.frame.iloc[:, np.argsort(keys, kind="stable")]
    hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy(dtype="<u8")
    return hashes if target_columns else ~hashes


@dataclass(frozen=True, eq=False)
class SeenFiles(Record):
    """The last files that were given, the oldest first: the digest of each, and its rows."""

    digests: Array
    lengths: Array

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, _DIGEST_BYTES), dtype=np.uint8), np.zeros(0, dtype=np.int64))

    def rows_counted(self, hashes: Array) -> int:
        """The length of the longest seen file with which these rows begin."""
        # One pass over the rows gives the digest of their beginning at each length that was seen.
        counted = 0
        hasher = hashlib.blake2b(digest_size=_DIGEST_BYTES)
        start = 0
        for length in np.unique(self.lengths[self.lengths <= len(hashes)]).tolist():
            hasher.update(hashes[start:length].tobytes())
            start = length
            if self._matches(hasher.digest()).any():
                counted = length
        return counted

    def with_file(self, hashes: Array) -> "SeenFiles":
        """The files with this one as the latest, in place of any earlier entry for it."""
        digest = hashlib.blake2b(hashes.tobytes(), digest_size=_DIGEST_BYTES).digest()
        is_other = ~self._matches(digest)
        digests = np.vstack([self.digests[is_other], np.frombuffer(digest, dtype=np.uint8)])
        lengths = np.append(self.lengths[is_other], len(hashes))
        return SeenFiles(digests[-_MOST_FILES:], lengths[-_MOST_FILES:])

    def _matches(self, digest: bytes) -> Array:
        """A mask of the seen files that have this digest."""
        return (self.digests == np.frombuffer(digest, dtype=np.uint8)).all(axis=1)
