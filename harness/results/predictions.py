"""One fit's predictions as a table: a row for each test point, ordinary or shifted."""

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.set_names import ORDINARY
from harness.base.settings import whole_number
from harness.predictives.categorical import MOST_SINGLE
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points
from harness.results.one_fit import require_fit
from harness.results.storage.data_file import DataFile
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord, shifted_group
from harness.tabular.features.encoding import Encoding

# The arrays that describe a prediction of one output, in the order of their columns.
_OF_A_NUMBER = ("mean", "median", "sd", "low", "high")
_OF_A_LABEL = ("p", "p_sd", "p_low", "p_high")
_PARTS_OF_UNCERTAINTY = ("epistemic", "aleatoric")

Columns = dict[str, Array]


def stored_predictions(folder: RunFolder, task: str, method: str, repeat: int) -> pd.DataFrame:
    """The table of one fit's inputs, targets and predictions that `Results.predictions` gives."""
    repeat = whole_number("repeat", repeat, least=0)
    require_fit(folder, task, method, repeat, wanted="predictions")
    record = folder.manifest.task(task)
    if folder.map_rows("maps", task, method, repeat).empty:
        raise InputError(f"'{method}' predicted no test rows of '{task}'. See fits.csv.")
    if not folder.has_points(task, repeat, method):
        if not record.keeps_predictions(repeat):
            raise InputError(
                f"This run is large, so it keeps the predictions of '{task}' only for repeat 0. "
                "Repeat it with --keep-predictions (keep_predictions=True in Python); its fits "
                "are cached."
            )
        raise InputError(f"{folder.path} was passed on without its points/, which holds them.")

    data = DataFile.read(folder, task, repeat)
    predicted = folder.points(task, repeat, method)
    encoding = data.encoding
    group_of_set = {ORDINARY: "test"} | {name: shifted_group(name) for name in record.shifted_sets}

    frames = []
    for set_name, group in group_of_set.items():
        points = predicted.group(group)
        if not points:
            continue
        rows = data.archive.group(group)
        columns = _targets(rows, record) | _prediction(points, record)
        if record.shifted:
            columns["shift_size"] = rows.get("size", np.full(len(rows["x"]), np.nan))
        inputs = _inputs(rows["x"], encoding, taken={"set", *columns})
        frames.append(pd.DataFrame({"set": set_name, **inputs, **columns}))
    return pd.concat(frames, ignore_index=True)


def _inputs(x: Array, encoding: Encoding, taken: set[str]) -> Columns:
    """The user's own columns, with their labels and dates. One whose name is `taken` is marked."""
    numbers = encoding.column_values(x)
    columns = {}
    for column in encoding.columns:
        values = numbers[column.name]
        if column.levels:
            values = _labels(values, column.levels)
        elif column.kind == "date":
            values = pd.to_datetime(values, unit="D").round("ms").to_numpy()
        name = f"{column.name} (input)" if column.name in taken else column.name
        columns[name] = values
    return columns


def _labels(positions: Array, labels: tuple[str, ...] | list[str]) -> Array:
    """The label at each of the positions, and None where that is NaN."""
    known = np.where(np.isnan(positions), len(labels), positions).astype(int)
    return np.array([*labels, None], dtype=object)[known]


def _targets(rows: Points, task: TaskRecord) -> Columns:
    """The column `y`, or one for each output. They are NaN for a set without targets."""
    shape = (len(rows["x"]), len(task.outputs)) if task.outputs else len(rows["x"])
    y = rows.get("y", np.full(shape, np.nan))
    if task.outputs:
        return {f"y[{output}]": y[:, index] for index, output in enumerate(task.outputs)}
    return {"y": _labels(y, task.classes) if task.classes else y}


def _prediction(points: Points, task: TaskRecord) -> Columns:
    """The columns that describe the prediction, named like `mean[NO2]` for several outputs."""
    if not task.outputs:
        return _of_one_output(points, task)
    summary = Summary(points, views=[], outputs=task.outputs)
    columns: Columns = {}
    for index, output in enumerate(task.outputs):
        for name, values in _of_one_output(summary.of_output(index), task).items():
            columns[f"{name}[{output}]"] = values
    return columns


def _of_one_output(points: Points, task: TaskRecord) -> Columns:
    """One output's columns. The two parts of uncertainty are NaN where a fit has only a total."""
    if task.kind == "several classes":
        columns = _of_classes(points, task.classes)
    else:
        columns = {name: points[name] for name in (*_OF_A_NUMBER, *_OF_A_LABEL) if name in points}
    unknown = np.full(len(next(iter(points.values()))), np.nan)
    return columns | {name: points.get(name, unknown) for name in _PARTS_OF_UNCERTAINTY}


def _of_classes(points: Points, classes: list[str]) -> Columns:
    """The likeliest of several classes, its probability, and that of each class.

    Earlier formats lack the classes' labels, and so give the confidence alone.
    """
    columns = {}
    if classes and "predicted" in points:
        columns["predicted"] = _labels(points["predicted"], classes)
    columns["confidence"] = points["confidence"]
    if len(classes) <= MOST_SINGLE:  # with more, only pools of them are stored
        columns |= {f"p_{label}": points[f"p_class_{i}"] for i, label in enumerate(classes)}
    return columns
