"""Keep the middle or the top third of one input from training, and test on it.

These are the gap splits of Foong et al. (2019), "'In-between' uncertainty in Bayesian neural
networks". They cut the sorted rows at a third and at two thirds. We never cut through equal values:
a value that is trained on is not in a gap.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError, unknown_name
from harness.base.wording import quoted
from harness.core.shifted import HeldRange, ShiftedSet
from harness.core.task import Task
from harness.stats.dependence import Dependence

SHIFTS = ("gap", "tail")

_FEWEST_VALUES = 3  # one to hold out, and two from which the input's effect can be learned
_LEAST_SHARE = 0.1  # of the rows. With fewer held out, an input does not take a turn
_FEWEST_TRAINING_ROWS = 2
# The middle and the top third of the sorted rows, on a scale from 0 to 1.
_CENTRE_OF_GAP = 1 / 2
_CENTRE_OF_TAIL = 5 / 6
_HALF_WIDTH = 1 / 6


@dataclass(frozen=True)
class Shift:
    """Which third of which input to keep from training.

    `kind` is one of `SHIFTS`. Without a `column`, the repeats take the inputs in turn.
    """

    kind: str
    column: str = ""

    @classmethod
    def read(cls, typed: object) -> "Shift":
        """The shift that a user typed as `gap`, `tail` or `gap:COLUMN`."""
        kind, colon, column = str(typed).partition(":")
        if kind not in SHIFTS:
            raise unknown_name("shift", kind, SHIFTS)
        if colon and not column.strip():
            raise InputError(f"'{typed}' names no column. Write {kind}:COLUMN, or {kind} alone.")
        return cls(kind, column.strip())

    def applied_to(self, task: Task, repeat: int, labels: Collection[str] = ()) -> Task:
        """The task without the range's rows, which become a shifted set.

        `labels` names the inputs whose numbers only stand for labels, and so have no middle.
        """
        self._require_table(task)
        x = np.vstack([task.x_train, task.x_test])
        if self.column:
            return self._cut(task, self._named_range(task, x, labels))
        ranges = self._ranges_in_turn(task, x, labels)
        turn = repeat % len(ranges)
        # In a series, an input that grows with time may leave a fold no rows on one side.
        for held in ranges[turn:] + ranges[:turn]:
            if not _Sides(task, held).lack:
                return self._cut(task, held)
        return self._cut(task, ranges[turn])  # which says what it lacks

    def _require_table(self, task: Task) -> None:
        """Raise unless rows can be cut out of this task."""
        if not len(task.y_test):
            raise InputError(f"A {self.kind} is cut from training and test rows. Leave out shift.")
        if task.model.predictor.continues_series:
            raise InputError(
                "The model depends on the order of its rows, so none can be cut out. Leave out "
                "shift."
            )
        if task.reference is not None:
            raise InputError(
                f"Its reference is the posterior of all training rows, some of which a {self.kind} "
                "takes away. Leave out shift."
            )
        if self.kind in task.shifted:
            raise InputError(f"It has a shifted set named '{self.kind}' already. Leave out shift.")

    def _named_range(self, task: Task, x: Array, labels: Collection[str]) -> HeldRange:
        """The range to hold out of the input that the user named."""
        cure = f"Choose another, or write {self.kind} alone."
        if self.column in labels:
            raise InputError(f"{quoted(self.column)} holds labels, which have no order. {cure}")
        if self.column not in task.features:
            numbers = [name for name in task.features if name not in labels]
            raise unknown_name("input", self.column, numbers, f"for the {self.kind}")
        held = self._range(task, x, list(task.features).index(self.column))
        if held is None:
            raise InputError(
                f"A {self.kind} takes an input with at least {_FEWEST_VALUES} different values, "
                f"and {quoted(self.column)} has fewer. {cure}"
            )
        return held

    def _ranges_in_turn(self, task: Task, x: Array, labels: Collection[str]) -> list[HeldRange]:
        """A range for each input that has a large enough one. The repeats take them in turn."""
        ranges = []
        for position, name in enumerate(task.features):
            held = None if name in labels else self._range(task, x, position)
            if held is not None and _is_inside(x, held).mean() >= _LEAST_SHARE:
                ranges.append(held)
        if not ranges:
            raise InputError(
                f"No input has a {self.kind}: that takes numbers with at least {_FEWEST_VALUES} "
                f"different values, and {_LEAST_SHARE:.0%} of the rows in it. Name an input, as in "
                f"{self.kind}:COLUMN, or leave out shift."
            )
        return ranges

    def _range(self, task: Task, x: Array, position: int) -> HeldRange | None:
        """The third of this input to hold out. None if it has too few different values.

        A value is held out, with all its rows, if the middle one of them lies in the third.
        """
        column = x[:, position]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) < _FEWEST_VALUES:
            return None
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()  # from 0 to 1
        # Two values always stay: for a gap the outermost, for a tail the lowest.
        if self.kind == "gap":
            candidates = values[1:-1]
            from_centre = np.abs(ranks[1:-1] - _CENTRE_OF_GAP)
        else:
            candidates = values[2:]
            from_centre = np.abs(ranks[2:] - _CENTRE_OF_TAIL)
        is_held = from_centre <= _HALF_WIDTH
        if not is_held.any():
            is_held[from_centre.argmin()] = True
        held = candidates[is_held]
        return HeldRange(task.features[position], position, float(held.min()), float(held.max()))

    def _cut(self, task: Task, held: HeldRange) -> Task:
        """The task with this range as a shifted set. Raises if a side would be left empty."""
        sides = _Sides(task, held)
        if sides.lack:
            raise InputError(
                f"The {self.kind} of {quoted(held.feature)} leaves this repeat {sides.lack}. "
                f"Choose another input, as in {self.kind}:COLUMN."
            )
        return replace(sides.rest(), shifted={**task.shifted, self.kind: sides.shifted_set()})


def _is_inside(x: Array, held: HeldRange) -> Array:
    values = x[:, held.position]
    return (held.low <= values) & (values <= held.high)


def _is_outside(x: Array, held: HeldRange) -> Array:
    """Whether each row lies below or above the range.

    A row that lacks the input is on neither side: filled with the mean, it would be in a gap.
    """
    values = x[:, held.position]
    return (values < held.low) | (held.high < values)


class _Sides:
    """Where a range puts each of a task's training and test rows."""

    def __init__(self, task: Task, held: HeldRange) -> None:
        self._task = task
        self._held = held
        self._is_trained = _is_outside(task.x_train, held)
        self._is_ordinary = _is_outside(task.x_test, held)
        self._from_test = _is_inside(task.x_test, held)
        self._from_training = _is_inside(task.x_train, held) & self._could_be_tested()

    @property
    def lack(self) -> str:
        """What the task would be left without, or ""."""
        if self._is_trained.sum() < _FEWEST_TRAINING_ROWS:
            return "no rows to train on"
        if not self._is_ordinary.any():
            return "no ordinary test rows"
        if not (self._from_test.any() or self._from_training.any()):
            return "no shifted rows"
        return ""

    def rest(self) -> Task:
        """The task with the training and the test rows that lie outside the range."""
        task = self._task.with_training_rows(np.flatnonzero(self._is_trained))
        kept = self._is_ordinary
        dependence = Dependence(task.groups, task.time).take(kept)
        return replace(
            task,
            x_test=task.x_test[kept],
            y_test=task.y_test[kept],
            test_rows=None if task.test_rows is None else task.test_rows[kept],
            extras={name: values[kept] for name, values in task.extras.items()},
            groups=dependence.groups,
            time=dependence.time,
        )

    def shifted_set(self) -> ShiftedSet:
        """The rows within the range, from both sides, that can be tested."""
        task = self._task
        x = np.concatenate([task.x_train[self._from_training], task.x_test[self._from_test]])
        y = np.concatenate([task.y_train[self._from_training], task.y_test[self._from_test]])
        # In an order of their own, so that repeats with the same rows have the same set.
        order = np.lexsort(np.column_stack([x, y]).T)
        dependence = self._dependence().take(order)
        return ShiftedSet(x[order], y[order], held_range=self._held, dependence=dependence)

    def _could_be_tested(self) -> Array:
        """The former training rows of which those that remain tell nothing.

        That rules out a row whose group is still trained on and, in a series, all of the past.
        """
        task = self._task
        is_series = task.time is not None or task.train_time is not None
        has_unknown_groups = task.groups is not None and task.train_groups is None
        if is_series or has_unknown_groups:
            return np.zeros(len(task.y_train), dtype=bool)
        if task.train_groups is None:
            return np.ones(len(task.y_train), dtype=bool)
        return ~np.isin(task.train_groups, task.train_groups[self._is_trained])

    def _dependence(self) -> Dependence:
        """The groups and times of the shifted rows, with the former training rows first."""
        task = self._task
        of_test = Dependence(task.groups, task.time).take(self._from_test)
        if task.groups is None or task.train_groups is None:
            return of_test
        # The two sides may number their groups each in its own way.
        first_free = task.groups.max() + 1 - task.train_groups.min()
        of_training = task.train_groups[self._from_training] + first_free
        groups = np.concatenate([of_training, task.groups[self._from_test]])
        return replace(of_test, groups=groups)
