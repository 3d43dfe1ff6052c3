"""Write the trust maps that share one set of test points."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.results.storage.schema import points_file
from harness.results.storage.write import FolderWriter
from harness.results.trust.map_rows import Row, bound_rows, map_rows
from harness.scoring.pipeline import Score
from harness.stats.markers import Markers
from harness.tabular.features.encoding import Encoding
from harness.trust.held_out import HeldOut

_ONLY_FOR_PAIRING = ("nll", "crps")


@dataclass(frozen=True)
class MapWriter:
    """For the maps of one repeat of a task. No `repeat` means the pooled map.

    Where models will be `paired_by_row`, every row's scores are kept too.
    """

    writer: FolderWriter
    task: str
    repeat: int | None
    held_out: HeldOut
    level: float
    paired_by_row: bool = False

    def add_data(self, y: Array, encoding: Encoding, **groups: Mapping[str, Array]) -> None:
        """The points and regions that all methods share, with further `groups` of arrays."""
        for row in bound_rows(self.held_out):
            self.writer.add_row("bounds", self._key() | row)
        test = {"x": self.held_out.x, "y": y, "region": self.held_out.region}
        test |= self.held_out.dependence.arrays()
        markers = Markers(self.held_out.all_markers).to_archive()
        archive = Archive(
            {"task": self.task, "encoding": encoding.to_json(), "markers": markers.header},
            {
                "test": test,
                "partition": self.held_out.partition.stored_fields(),
                "markers": markers.group("arrays"),
                **groups,
            },
        )
        self.writer.add_file(points_file(self.task, self.repeat), archive)

    def add_map(self, method: str, score: Score, **groups: Mapping[str, Array]) -> None:
        """One method's map and predictions and, unless it is pooled, its metrics."""
        key = self._key() | {"method": method}
        for table, rows in map_rows(score, self.held_out, self.level).items():
            for row in rows:
                self.writer.add_row(table, key | row)
        for name, value in score.metrics.items() if self.repeat is not None else ():
            error = {"standard_error": score.errors[name]} if name in score.errors else {}
            fit = {"task": self.task, "method": method, "repeat": self.repeat}
            self.writer.add_row("metrics", fit | {"metric": name, "value": value} | error)
        stored: dict[str, Mapping[str, Array]] = {
            group: self._worth_keeping(group, arrays)
            for group, arrays in {"test": score.summary.points, **groups}.items()
        }
        views = [view.to_json() for view in score.summary.views]
        header = {"task": self.task, "method": method, "views": views, "axes": score.summary.axes}
        archive = Archive(header, stored | {"wasserstein": score.distances})
        self.writer.add_file(points_file(self.task, self.repeat, method), archive)

    def _worth_keeping(self, group: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """A shifted set always keeps its rows' scores, to be drawn against the shift's size."""
        left_out = ["y"]  # which is with the data
        if group in ("test", "train") and not self.paired_by_row:
            left_out += _ONLY_FOR_PAIRING
        return {name: array for name, array in arrays.items() if name not in left_out}

    def _key(self) -> Row:
        kind = "pooled" if self.repeat is None else "fit"
        return {"task": self.task, "map": kind, "repeat": self.repeat}
