"""Read the file under `points/` that holds what all methods' maps of one repeat share.

`MapWriter.add_data` writes it. Its header has the inputs' encoding and the markers, and its groups
of arrays include:

    test         x, y, each row's region and, where rows depend on each other, groups and time;
                 no x and y in a repeat whose predictions are not kept
    partition    the tree of regions
    markers      the markers' values

A method's own file is read by `RunFolder.summary`, and a shifted set by `results/shifted.py`.
"""

from dataclasses import dataclass
from typing import Self

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.results.storage.folder import RunFolder
from harness.stats.dependence import Dependence
from harness.stats.markers import Marker, stored_markers
from harness.tabular.features.encoding import Encoding
from harness.trust.regions.partition import Partition


@dataclass(frozen=True, eq=False)
class DataFile:
    """A map's test rows and regions. Each part is decoded when it is asked for."""

    archive: Archive

    @classmethod
    def read(cls, folder: RunFolder, task: str, repeat: int | None) -> Self:
        """The file of one repeat of a task or, without a repeat, of its pooled map."""
        return cls(folder.points(task, repeat))

    @property
    def test(self) -> dict[str, Array]:
        """All arrays of the test rows, by name."""
        return self.archive.group("test")

    @property
    def x(self) -> Array:
        return self.test["x"]

    @property
    def y(self) -> Array:
        return self.test["y"]

    @property
    def dependence(self) -> Dependence:
        return Dependence.from_arrays(self.test)

    @property
    def markers(self) -> list[Marker]:
        return stored_markers(self.archive)

    @property
    def encoding(self) -> Encoding:
        return Encoding.from_json(self.archive.header["encoding"])

    @property
    def features(self) -> list[Feature]:
        """What each column of `x` is."""
        return list(self.encoding.features)

    @property
    def partition(self) -> Partition:
        return Partition.from_stored(self.archive.group("partition"))
