"""The one trust map of a task that the report shows, for every method that has it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.report.content.common.task_numbers import in_run_order
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH, TaskRecord
from harness.results.trust.map_rows import Row

VERDICTS = ("trusted", "inconclusive", "rejected")


@dataclass(frozen=True)
class ShownMap:
    """One trust map of a task, read from the run folder. No `repeat` means the pooled map."""

    folder: RunFolder
    task: TaskRecord
    repeat: int | None

    @property
    def name(self) -> str:
        """Which map it is, in the words of a caption."""
        if self.folder.manifest.kind == "evaluate":
            return "all rows"
        return "all folds pooled" if self.repeat is None else f"repeat {self.repeat}"

    @cached_property
    def methods(self) -> list[str]:
        return in_run_order(self.folder.manifest, set(self._records["maps"]))

    @cached_property
    def data(self) -> Archive:
        """The stored points: the inputs and targets, and the region of each."""
        return self.folder.points(self.task.label, self.repeat)

    @cached_property
    def boxes(self) -> tuple[Array, Array]:
        """The regions' low and high corners, each (regions, features)."""
        bounds = self._rows("bounds")
        index_of = {name: index for index, name in enumerate(self.task.features)}
        regions = bounds["region"].to_numpy(int)
        features = bounds["feature"].map(index_of).to_numpy(int)

        shape = (regions.max() + 1, len(index_of))
        low = np.full(shape, np.nan)
        high = np.full(shape, np.nan)
        low[regions, features] = bounds["low"]
        high[regions, features] = bounds["high"]
        return low, high

    def whole(self, method: str) -> Row:
        """A method's row of maps.csv, which has the verdict on the whole input space."""
        return self._records["maps"][method][0]

    def regions(self, method: str) -> pd.DataFrame:
        """A method's rows of regions.csv, in the order of the regions' numbers."""
        return self._regions[self._regions["method"] == method]

    def findings(self, method: str) -> list[Row]:
        """A method's rows of findings.csv, the gravest first."""
        return sorted(self._records["findings"].get(method, []), key=lambda row: row["rank"])

    def verdict_counts(self, method: str) -> dict[str, int]:
        """How many of a method's regions have each verdict."""
        return {verdict: self._verdicts[method, verdict] for verdict in VERDICTS}

    @cached_property
    def _regions(self) -> pd.DataFrame:
        return self._rows("regions").sort_values("region")

    @cached_property
    def _verdicts(self) -> Counter[tuple[str, str]]:
        return Counter(zip(self._regions["method"], self._regions["verdict"], strict=True))

    @cached_property
    def _records(self) -> dict[str, dict[str, list[Row]]]:
        """The rows, by table and method. Asking pandas for each method's takes far longer."""
        records: dict[str, dict[str, list[Row]]] = {"maps": {}, "findings": {}}
        for table, by_method in records.items():
            for row in self._rows(table).to_dict("records"):
                by_method.setdefault(row["method"], []).append(row)
        return records

    def _rows(self, table: str) -> pd.DataFrame:
        return self.folder.map_rows(table, self.task.label, method=None, repeat=self.repeat)


def shown_map(folder: RunFolder, task: TaskRecord, *, pooled: bool = True) -> ShownMap | None:
    """The pooled map, or else the first of the kept repeats that most methods finished."""
    maps = folder.table("maps")
    maps = maps[(maps["task"] == task.label) & (maps["method"] != TRUTH)]
    if pooled and (maps["map"] == "pooled").any():
        return ShownMap(folder, task, None)
    repeats = maps["repeat"].dropna()
    repeats = repeats[[task.keeps_predictions(repeat) for repeat in repeats]]
    if repeats.empty:
        return None
    return ShownMap(folder, task, int(repeats.mode().min()))
