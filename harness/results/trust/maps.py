"""Write the trust maps that share one set of test points."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.results.storage.rounding import rounded, rounded_points
from harness.results.storage.schema import points_file
from harness.results.storage.write import FolderWriter
from harness.results.trust.map_rows import Row, bound_rows, map_rows
from harness.scoring.pipeline import Score
from harness.stats.markers import Markers
from harness.tabular.features.encoding import Encoding
from harness.trust.held_out import HeldOut

ONLY_FOR_PAIRING = ("nll", "crps")  # arrays that are stored only to compare models row by row
_MOST_DRAWN_INPUTS = 2  # a task with more has no figure that shows its training rows

_Groups = Mapping[str, Mapping[str, Array]]


@dataclass(frozen=True)
class MapWriter:
    """Writes the maps of one repeat of a task. No `repeat` means the pooled map.

    Where models will be `paired_by_row`, every row's scores are kept too. An abridged task
    keeps what its figures show, rounded, and only in the repeats where it `keeps_predictions`. Of
    the others it keeps the regions, for lookups.
    """

    writer: FolderWriter
    task: str
    repeat: int | None
    held_out: HeldOut
    level: float
    paired_by_row: bool = False
    is_abridged: bool = False
    keeps_predictions: bool = True

    def add_data(self, y: Array, encoding: Encoding, **groups: Mapping[str, Array]) -> None:
        """Add the points and regions that all methods share, with further `groups` of arrays.

        `DataFile` reads them back.
        """
        held_out = self.held_out
        for row in bound_rows(held_out):
            self.writer.add_row("bounds", self._key() | row)

        markers = Markers(held_out.all_markers).to_archive()
        header = {"task": self.task, "encoding": encoding.to_json(), "markers": markers.header}
        test = {"region": held_out.region, **held_out.dependence.arrays()}
        if self.keeps_predictions:
            test = {"x": held_out.x, "y": y, **test}
        else:
            groups = {}
        if self.is_abridged and len(held_out.features) > _MOST_DRAWN_INPUTS:
            groups.pop("train", None)
        arrays = {
            "test": test,
            "partition": held_out.partition.stored_fields(),
            "markers": markers.group("arrays"),
            **groups,
        }
        self._add_file(Archive(header, arrays))

    def add_map(self, method: str, score: Score, **groups: Mapping[str, Array]) -> None:
        """Add one method's map and predictions and, unless it is pooled, its metrics."""
        key = self._key() | {"method": method}
        for table, rows in map_rows(score, self.held_out, self.level).items():
            for row in rows:
                self.writer.add_row(table, key | row)
        if self.repeat is not None:
            self._add_metrics(method, score)
        if self.keeps_predictions:
            self._add_predictions(method, score, groups)

    def _add_metrics(self, method: str, score: Score) -> None:
        fit = {"task": self.task, "method": method, "repeat": self.repeat}
        for name, value in score.metrics.items():
            row = {**fit, "metric": name, "value": value}
            if name in score.errors:
                row["standard_error"] = score.errors[name]
            self.writer.add_row("metrics", row)

    def _add_predictions(self, method: str, score: Score, groups: _Groups) -> None:
        """Add the method's file under `points/`, which `RunFolder.summary` reads back."""
        summary = score.summary
        views = [view.to_json() for view in summary.views]
        header = {"task": self.task, "method": method, "views": views, "axes": summary.axes}

        stored = {}
        for group, arrays in {"test": summary.points, **groups}.items():
            stored[group] = self._worth_keeping(group, arrays)
        stored["wasserstein"] = score.distances
        if self.is_abridged:
            self._add_file(Archive(header | {"is_rounded": True}, self._abridged(stored)), method)
        else:
            self._add_file(Archive(header, stored), method)

    def _abridged(self, groups: _Groups) -> _Groups:
        """What figures show of a method's arrays, rounded."""
        abridged = dict(groups)
        abridged["test"] = rounded_points(groups["test"])
        train = abridged.pop("train", {})
        if len(self.held_out.features) == 1:  # a band runs through the training rows too
            abridged["train"] = rounded_points(train)
        if "weights" in groups:
            abridged["weights"] = {"draws": rounded(groups["weights"]["draws"])}

        to_first_reference = islice(groups["wasserstein"].items(), 1)
        abridged["wasserstein"] = {name: rounded(values) for name, values in to_first_reference}
        return abridged

    def _add_file(self, file: Archive, method: str | None = None) -> None:
        name = points_file(self.task, self.repeat, method)
        self.writer.add_file(name, file, compress=self.is_abridged)

    def _worth_keeping(self, group: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """Those of a group's arrays that go into the method's file.

        A shifted set always keeps its rows' scores, to be drawn against the shift's size.
        """
        left_out = ["y"]  # which is with the data
        if group in ("test", "train") and not self.paired_by_row:
            left_out += ONLY_FOR_PAIRING
        return {name: array for name, array in arrays.items() if name not in left_out}

    def _key(self) -> Row:
        """The columns that name this map in every table."""
        kind = "pooled" if self.repeat is None else "fit"
        return {"task": self.task, "map": kind, "repeat": self.repeat}
