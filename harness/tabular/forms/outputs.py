"""Columns for several targets: a mean and a spread, or draws, for each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed, listed_quoted
from harness.predictives import MultivariateNormal, Normal, Predictive, ReshapedOutputs, Samples
from harness.predictives.parts.outputs import correlation_of
from harness.tabular.features.columns import require_numbers
from harness.tabular.files.table import Table
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.numbers import DrawColumns, MeanAndSd
from harness.tabular.forms.pairing import pair_by_name, pairing_note

_NUMBER = re.compile(r"\d+")  # "2" and "17" in "y2_17"


def paired_with(targets: Sequence[str], flags: Mapping[str, str]) -> dict[str, str]:
    """What was typed for each flag, with its columns or patterns in the order of their targets."""
    lists = {flag: _split_list(text) for flag, text in flags.items()}
    if any(len(items) != len(targets) for items in lists.values()):
        return dict(flags)  # OutputColumns refuses it

    orders = {flag: pair_by_name(targets, items, flag) for flag, items in lists.items()}
    as_typed = list(range(len(targets)))
    new_orders = {flag: order for flag, order in orders.items() if order and order != as_typed}
    if not new_orders:
        return dict(flags)

    # A list whose names say nothing may be in the targets' order, or in the other list's.
    reordered_flag = next(iter(new_orders))
    for flag, items in lists.items():
        if orders[flag] is None and len(set(items)) > 1:
            raise InputError(
                f"The targets are {listed_quoted(targets)}, and --{reordered_flag} has another "
                f"order: {listed_quoted(lists[reordered_flag])}. So it is unclear which of "
                f"{listed_quoted(items)} belongs to which. Give every list in the targets' order."
            )

    paired = dict(flags)
    for flag, order in new_orders.items():
        paired[flag] = _join_list([lists[flag][position] for position in order])
    return paired


def _split_list(text: str) -> list[str]:
    """The items of a list with commas. As in CSV, one that holds a comma is in quotes."""
    return next(csv.reader([text], skipinitialspace=True), [])


def _join_list(items: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(items)
    return text.getvalue()


class OutputColumns(PredictionColumns):
    """One prediction of the given `form` a target. Each flag lists them in the targets' order."""

    def __init__(
        self,
        form: type[PredictionColumns],
        table: Table,
        typed: Sequence[str],
        reserved: set[str],
        outputs: int,
    ) -> None:
        if not issubclass(form, MeanAndSd | DrawColumns):
            raise InputError(
                f"--{form.flags[0]} takes one target. Evaluate each on its own, or give several "
                "with --mean and --sd, or with --draws."
            )
        lists = [_split_list(text) for text in typed]
        for flag, items in zip(form.flags, lists, strict=True):
            if len(items) != outputs:
                raise InputError(
                    f"There are {outputs} targets, but --{flag} lists {len(items)}. Give one for "
                    "each target, with commas between."
                )

        # One prediction a target.
        self._parts = [form(table, texts, reserved) for texts in zip(*lists, strict=True)]
        if any(part.table is not table for part in self._parts):
            raise InputError(
                "A table with one row a draw takes one target. Evaluate each on its own, or give "
                "one column a draw."
            )
        if issubclass(form, DrawColumns):
            self._align_draws()

        self.table = table
        self.reserved = reserved
        self.notes = []
        self.names = list(dict.fromkeys(name for part in self._parts for name in part.names))
        counts = [len(part.names) for part in self._parts]
        if len(set(counts)) > 1:
            raise InputError(f"Every target needs the same number of draws; got {listed(counts)}.")

    def _align_draws(self) -> None:
        """Put each target's draws into the first's order, if they have the same numbers.

        Columns such as a_7 and b_7 are one joint draw, wherever they stand.
        """
        first, *others = self._parts
        wanted = _draw_numbers(first.names)
        for part in others:
            by_number = dict(zip(_draw_numbers(part.names), part.names, strict=True))
            if len(by_number) == len(part.names) and sorted(by_number) == sorted(wanted):
                part.names = [by_number[number] for number in wanted]

    def read(self) -> Array:
        """The values, of shape (rows, targets, columns of each)."""
        return np.stack([part.read() for part in self._parts], axis=1)

    def read_each_row(self) -> tuple[Array, Array]:
        values = []
        faults = np.full(len(self.table.frame), "", dtype=object)
        for part in self._parts:
            part_values, part_faults = part.read_each_row()
            values.append(part_values)
            faults = np.where(faults == "", part_faults, faults)  # a row keeps its first fault
        return np.stack(values, axis=1), faults

    def read_target(self, targets: list[str], positive: str | None) -> tuple[Array, list[str]]:
        note = pairing_note([part.names[0] for part in self._parts], targets)
        y = np.column_stack([require_numbers(self.table, name) for name in targets])
        return y, [note]

    def cells(self, predictive: Predictive) -> dict[str, Array]:
        """Each target's cells. Means and sds gain the correlations, which had no columns."""
        cells: dict[str, Array] = {}
        for index, marginal in enumerate(predictive.marginals()):
            for name, values in self._parts[index].cells(marginal).items():
                # Targets may have shared a column, such as one sd.
                distinct_name = f"{name}_{index + 1}" if name in cells else name
                cells[distinct_name] = values
        if isinstance(predictive, MultivariateNormal | ReshapedOutputs):
            correlation = correlation_of(predictive.cov)
            for i, j in combinations(range(len(self._parts)), 2):
                cells[f"correlation_{i + 1}_{j + 1}"] = correlation[:, i, j]
        return cells

    def predictive(self, values: Array) -> Predictive:
        """Joint draws or independent normals, from `values` as `read` gives them."""
        marginals = [part.predictive(values[:, index]) for index, part in enumerate(self._parts)]
        sds = [marginal.sd for marginal in marginals if isinstance(marginal, Normal)]
        if not sds:
            return Samples(values)

        self.notes.append("Means and sds claim independent outputs; joint draws can claim more.")
        means = values[:, :, 0]
        sd = np.column_stack(sds)[:, :, None]  # (rows, targets, 1)
        with np.errstate(invalid="ignore", over="ignore"):  # an invalid sd gives an invalid cov
            covariance = sd * np.abs(sd) * np.eye(len(sds))
        return MultivariateNormal(means, covariance)


def _draw_numbers(names: list[str]) -> list[tuple[int, ...]]:
    """The numbers in each name, but for those that all share, such as the 2 in y2_1 and y2_2."""
    numbers_by_name = [list(map(int, _NUMBER.findall(name))) for name in names]
    # All names' first numbers, then all their second ones, and so on.
    slots = zip(*numbers_by_name, strict=False)
    varying = [index for index, slot in enumerate(slots) if len(set(slot)) > 1]
    return [tuple(numbers[index] for index in varying) for numbers in numbers_by_name]
