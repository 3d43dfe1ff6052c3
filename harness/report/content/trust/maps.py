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
    """No `repeat` means the pooled map."""

    folder: RunFolder
    task: TaskRecord
    repeat: int | None

    @property
    def name(self) -> str:
        if self.folder.manifest.kind == "evaluate":
            return "all rows"
        return "all folds pooled" if self.repeat is None else f"repeat {self.repeat}"

    @cached_property
    def methods(self) -> list[str]:
        return in_run_order(self.folder.manifest, set(self._records["maps"]))

    @cached_property
    def data(self) -> Archive:
        return self.folder.points(self.task.label, self.repeat)

    @cached_property
    def boxes(self) -> tuple[Array, Array]:
        """The regions' low and high corners, each (regions, features)."""
        bounds = self._rows("bounds")
        place = {name: index for index, name in enumerate(self.task.features)}
        cells = bounds["region"].to_numpy(int), bounds["feature"].map(place).to_numpy(int)
        low, high = np.full((2, cells[0].max() + 1, len(place)), np.nan)
        low[cells], high[cells] = bounds["low"], bounds["high"]
        return low, high

    def whole(self, method: str) -> Row:
        """The verdict on the whole input space."""
        return self._records["maps"][method][0]

    def regions(self, method: str) -> pd.DataFrame:
        return self._regions[self._regions["method"] == method]

    def findings(self, method: str) -> list[Row]:
        return sorted(self._records["findings"].get(method, []), key=lambda row: row["rank"])

    def verdict_counts(self, method: str) -> dict[str, int]:
        return {verdict: self._verdicts[method, verdict] for verdict in VERDICTS}

    @cached_property
    def _regions(self) -> pd.DataFrame:
        return self._rows("regions").sort_values("region")

    @cached_property
    def _verdicts(self) -> Counter[tuple[str, str]]:
        return Counter(zip(self._regions["method"], self._regions["verdict"], strict=True))

    @cached_property
    def _records(self) -> dict[str, dict[str, list[Row]]]:
        """By table and method. Asking pandas for each method's rows takes far longer."""
        records: dict[str, dict[str, list[Row]]] = {"maps": {}, "findings": {}}
        for table, by_method in records.items():
            for row in self._rows(table).to_dict("records"):
                by_method.setdefault(row["method"], []).append(row)
        return records

    def _rows(self, table: str) -> pd.DataFrame:
        return self.folder.map_rows(table, self.task.label, None, self.repeat)


def shown_map(folder: RunFolder, task: TaskRecord, *, pooled: bool = True) -> ShownMap | None:
    """The pooled map, or else the first of the repeats that most methods finished."""
    maps = folder.table("maps")
    maps = maps[(maps["task"] == task.label) & (maps["method"] != TRUTH)]
    if pooled and (maps["map"] == "pooled").any():
        return ShownMap(folder, task, None)
    repeats = maps["repeat"].dropna()
    return ShownMap(folder, task, int(repeats.mode().min())) if len(repeats) else None
