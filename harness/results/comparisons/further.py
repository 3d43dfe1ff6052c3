"""Read the further repeats that a run spent on a task's open standings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord
from harness.scoring.comparisons.looks import Looks


def further_rows(folder: RunFolder, task: TaskRecord) -> pd.DataFrame:
    """The task's rows of `further.csv`."""
    rows = folder.table("further")
    return rows[rows["task"] == task.label]


def stored_looks(
    folder: RunFolder, task: TaskRecord, metric: str, methods: Sequence[str]
) -> Looks | None:
    """The looks at these methods' standings on a metric. None where there was to be only one."""
    ladder = task.ladder
    if ladder is None or ladder.metric != metric:
        return None
    rows = further_rows(folder, task)
    rows = rows[rows["metric"] == metric]
    table = rows.pivot(index="method", columns="repeat", values="value")
    repeats = range(min(ladder.shares), max(ladder.shares))
    further = table.reindex(index=methods, columns=repeats).to_numpy(float)
    return Looks(ladder.shares, np.isin(methods, ladder.methods), further)
