"""Find a table's markers: its ids, its columns of many labels, and its dates.

Most are no inputs, but they can show that rows depend on each other, or that a model fails for
one label or period. A marker is a `Labelling` or a `Timeline` (see `stats/markers.py`).
"""

import warnings
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.stats.markers import Labelling, Marker, Timeline
from harness.tabular.features import looks
from harness.tabular.features.added_columns import added_by_lookup
from harness.tabular.features.columns import (
    Labels,
    Numbers,
    read_days,
    read_each_day,
    read_labels,
    read_numbers,
)
from harness.tabular.files.spelling import is_word
from harness.tabular.files.table import Table

_CELLS_SAMPLED = 200
_EPOCH = pd.Timestamp(0, tz="UTC")


class GroupLabels(NamedTuple):
    """A column as the labels of groups."""

    codes: Array  # each row's position in `labels`, or -1 where its label is missing
    labels: Array  # as text


def find_markers(
    table: Table, taken: Collection[str], inputs: Collection[str], *, are_inputs_chosen: bool
) -> list[Marker]:
    """The markers among the columns that are not `taken`.

    `inputs` names the columns that are inputs too. An id that the user chose as an input is none.
    """
    markers: list[Marker] = []
    skipped = {*taken, *added_by_lookup(table)}
    is_doubled = pd.Index(table.names).duplicated(keep=False)
    for name, has_twin in zip(table.names, is_doubled, strict=True):
        if name in skipped or has_twin or not name:
            continue
        try:
            marker = _read_marker(table, name, is_input=name in inputs)
        except InputError:  # nobody asked for this column, so it stops nothing
            continue
        is_chosen_id = isinstance(marker, Labelling) and marker.is_input and are_inputs_chosen
        if marker and not is_chosen_id:
            markers.append(marker)
    return markers


def group_labels(table: Table, name: str) -> GroupLabels:
    """A column of any type as the labels of groups. The number 3.0 has the label '3'."""
    column = table.as_written(name)
    if column.dtype.kind in "iufM":  # numbers or dates
        codes, distinct = pd.factorize(column, sort=True)
        texts = distinct.astype(str).str.removesuffix(".0")
        return GroupLabels(codes, np.asarray(texts, dtype=object))
    labels = read_labels(table, name)
    return GroupLabels(labels.codes, np.array(labels.levels, dtype=object))


def read_times(table: Table, name: str, *, is_date: bool, date_format: str = "") -> Numbers:
    """New rows' times for a `Timeline`: numbers, or days since 1970-01-01; NaN for none."""
    if not is_date:
        return read_numbers(table, name, strict=False)
    if not date_format or table.column(name).dtype.kind == "M":
        return read_each_day(table, name)
    labels = read_labels(table, name)
    days = _days_in_format(labels, date_format)
    return Numbers(days, np.isnan(days) & (labels.codes >= 0))


def _read_marker(table: Table, name: str, *, is_input: bool) -> Marker | None:
    """The marker that one column is, judged by its type, its cells and its name."""
    column = table.column(name)
    if column.dtype.kind == "M":  # dates
        return _timeline(name, read_days(table, name), is_date=True, is_input=is_input)
    if column.dtype.kind in "bcm":  # truth values, complex numbers or durations
        return None
    if not _holds_words(column):
        return _read_numeric_marker(table, name, is_input=is_input)

    labels = read_labels(table, name)
    if looks.look_like_dates(labels.levels):
        timeline = _timeline_of_dates(table, name, labels, is_input=is_input)
        return timeline or _labelling(table, name, is_input=is_input)
    are_many = len(labels.levels) > min(looks.MAX_LEVELS, len(column) // 2)
    if are_many or looks.has_group_name(name):
        return _labelling(table, name, is_input=is_input)
    return None


def _holds_words(column: pd.Series) -> bool:
    """Whether an evenly spaced sample of the column has a word, or a sheet's date or time."""
    if column.dtype.kind in "iuf":
        return False
    step = len(column) // _CELLS_SAMPLED + 1
    sample = column.iloc[::step].dropna().tolist()
    return any(is_word(cell) or hasattr(cell, "isoformat") for cell in sample)


def _read_numeric_marker(table: Table, name: str, *, is_input: bool) -> Marker | None:
    """The marker that a column of numbers is. Only its name can tell it from a quantity."""
    if looks.has_date_name(name):
        return _timeline(name, read_numbers(table, name).values, is_input=is_input)
    if looks.has_time_name(name):  # it may be a duration, so it is treated as an input is
        return _timeline(name, read_numbers(table, name).values, is_input=True)
    if looks.has_group_name(name):
        values = read_numbers(table, name).values
        if np.array_equal(values, np.rint(values), equal_nan=True):
            return _labelling(table, name, is_input=is_input)
    return None


def _labelling(table: Table, name: str, *, is_input: bool) -> Labelling | None:
    """The column as groups. None unless there are several labels, and some repeat."""
    codes, labels = group_labels(table, name)
    is_missing = codes < 0
    labelled_rows = np.count_nonzero(~is_missing)
    if not looks.FEWEST_GROUPS <= len(labels) < labelled_rows:
        return None

    # A row without a label is a group of its own, numbered after the labels.
    codes = np.where(is_missing, len(labels) - 1 + np.cumsum(is_missing), codes)
    return Labelling(values=codes, names=[name], labels=[labels], may_tie=True, is_input=is_input)


def _timeline(
    name: str, times: Array, *, is_input: bool, is_date: bool = False, date_format: str = ""
) -> Timeline | None:
    """The rows' `times` as a marker. None unless most rows have one, and there are several."""
    times = np.where(np.isfinite(times), times, np.nan)
    known = times[~np.isnan(times)]
    if 2 * len(known) <= len(times) or len(np.unique(known)) < looks.FEWEST_GROUPS:
        return None
    return Timeline(
        values=times,
        names=[name],
        may_tie=True,
        is_input=is_input,
        is_date=is_date,
        date_format=date_format,
    )


def _timeline_of_dates(
    table: Table, name: str, labels: Labels, *, is_input: bool
) -> Timeline | None:
    """A column of dates in any one format, as a marker. `labels` are its cells.

    None where the cells leave open whether the day or the month comes first.
    """
    try:
        return _timeline(name, read_days(table, name), is_date=True, is_input=is_input)
    except InputError:
        pass  # they are not all written with the year first

    # Guess the format from one cell, in both orders, and see which guess fits all cells.
    example = labels.levels[0]
    with warnings.catch_warnings(action="ignore"):  # pandas warns where only one order fits
        guesses = {
            guess_datetime_format(example, dayfirst=True),
            guess_datetime_format(example, dayfirst=False),
        }
    is_present = labels.codes >= 0
    fitting = {}
    for guess in filter(None, guesses):
        days = _days_in_format(labels, guess)
        if not np.isnan(days[is_present]).any():
            fitting[guess] = days
    if len(fitting) != 1:
        return None

    date_format, days = fitting.popitem()
    return _timeline(name, days, is_date=True, date_format=date_format, is_input=is_input)


def _days_in_format(labels: Labels, date_format: str) -> Array:
    """Each row's days since 1970-01-01, with NaN where its label is no date in this format."""
    dates = pd.to_datetime(labels.levels, format=date_format, errors="coerce", utc=True)
    days = np.asarray((dates - _EPOCH) / pd.Timedelta(days=1), dtype=float)
    return np.append(days, np.nan)[labels.codes]  # the code -1 takes the last
