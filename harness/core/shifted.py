"""Further test rows for the same fit, which are unlike its training rows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy  # which loads `scipy.spatial` on first use

from harness.base.archive import Archive
from harness.base.arrays import Array, as_floats, evenly_spaced, require
from harness.base.errors import InputError
from harness.base.records import Record
from harness.base.set_names import ORDINARY, SET_NAME
from harness.base.wording import counted, quoted
from harness.core.copies import find_copies
from harness.core.model import Model
from harness.core.names import ColumnNames, Columns
from harness.core.problem import as_targets, check_data
from harness.stats.dependence import Dependence

_MOST_NEIGHBOURS = 5000  # training rows, among which the nearest is sought
_FORM = 'shifted={"name": (x, y)}, with None for y where there is no right answer'
_TO_NEAREST_ROW = "distance from the nearest training row, in sds"
_TO_NEAREST_VALUE = "distance from the nearest training value, in sds"


@dataclass(frozen=True)
class HeldRange(Record):
    """The values of one input that were kept from training, from `low` to `high` inclusive."""

    feature: str
    position: int
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class ShiftSize(Record):
    """How far each row is shifted, shape (rows,). Sets whose sizes have one `name` compare."""

    name: str
    values: Array


@dataclass(frozen=True, eq=False)
class ShiftedSet(Record):
    """One set of rows. `y` is None where there is no right answer, as for an unseen class.

    size: where the task states one.
    held_range: of a gap or a tail.
    """

    x: Array
    y: Array | None = None
    size: ShiftSize | None = None
    held_range: HeldRange | None = None
    dependence: Dependence = field(default_factory=Dependence)

    def prediction_key(self) -> str:
        """A digest of all that a fit's prediction of the set depends on."""
        return Archive({"is_scored": self.y is not None}, {"rows": {"x": self.x}}).digest()

    def rows_digest(self) -> str:
        """A digest that is the same in two repeats that test on the same rows."""
        return ShiftedSet(self.x, self.y).digest()

    def size_from(self, x_train: Array) -> ShiftSize:
        """The stated size, or else each row's distance from these training rows.

        For a gap or a tail that is along its input. Otherwise it is the root mean square over all
        inputs that vary.
        """
        if self.size is not None:
            return self.size
        if self.held_range is not None:
            along = [self.held_range.position]
            return ShiftSize(_TO_NEAREST_VALUE, _distances(self.x[:, along], x_train[:, along]))
        neighbours = x_train[evenly_spaced(len(x_train), _MOST_NEIGHBOURS)]
        return ShiftSize(_TO_NEAREST_ROW, _distances(self.x, neighbours))


def _distances(x: Array, x_train: Array) -> Array:
    """Each row's distance to the nearest training row, as a root mean square in sds.

    A missing value counts as the training mean.
    """
    known = np.ma.masked_invalid(x_train)
    varies = (known.max(axis=0) > known.min(axis=0)).filled(False)
    if not varies.any():
        return np.zeros(len(x))
    mean = known.mean(axis=0).filled(0.0)[varies]
    sd = known.std(axis=0).filled(1.0)[varies]

    def standardised(rows: Array) -> Array:
        return np.nan_to_num((rows[:, varies] - mean) / sd)

    distances, _ = scipy.spatial.KDTree(standardised(x_train)).query(standardised(x))
    return distances / np.sqrt(varies.sum())


@dataclass(frozen=True, kw_only=True, eq=False)
class ShiftedReader:
    """Reads a task's `shifted`, and checks it against the task's model and training rows."""

    model: Model
    names: ColumnNames
    x_train: Array
    y_train: Array
    allows_missing: bool

    def read(self, given: object) -> dict[str, ShiftedSet]:
        """The sets by name, from what the user gave as `shifted`."""
        if not isinstance(given, Mapping):
            raise InputError(f"shifted must be a dict; got {type(given).__name__}. Write {_FORM}.")
        if self.model.predictor.continues_series:
            raise InputError(
                "The model depends on the order of its rows, so it predicts only the test rows "
                "that follow them. Leave out shifted."
            )
        sets = {_checked_name(name): self._read_set(name, rows) for name, rows in given.items()}
        for name, rows in sets.items():
            self._require_predictable(name, rows)
        return sets

    def _require_predictable(self, name: str, rows: ShiftedSet) -> None:
        """Refuse now, and not after the fits, a set that the model cannot predict."""
        y = self.y_train[np.zeros(len(rows.x), dtype=int)] if rows.y is None else rows.y
        try:
            self.model.predictor.check_test_rows(np.nan_to_num(rows.x), y)
        except InputError as error:
            raise InputError(f"In the shifted set '{name}': {error}") from None

    def _read_set(self, name: str, given: object) -> ShiftedSet:
        """One set, from a tuple (x, y) or (x, y, size)."""
        if isinstance(given, ShiftedSet):
            return given
        what = f"shifted[{name!r}]"
        if not isinstance(given, tuple) or len(given) not in (2, 3):
            raise InputError(f"{what} must be a tuple (x, y) or (x, y, size). Write {_FORM}.")

        given_x, given_y = given[:2]
        x = self._read_inputs(given_x, f"x of {what}")
        size = _read_size(given[2], rows=len(x), what=what) if len(given) == 3 else None
        if given_y is None:
            self._refuse_copies(x, self.x_train, what)
            return ShiftedSet(x, None, size)

        y_name = f"y of {what}"
        y = as_targets(self.names.read_targets(given_y, y_name), y_name)
        check_data(x, y, self.model, f"x of {what}", y_name)
        training_rows = np.column_stack([self.x_train, self.y_train])
        self._refuse_copies(np.column_stack([x, y]), training_rows, what)
        return ShiftedSet(x, y, size)

    def _read_inputs(self, given: Columns, name: str) -> Array:
        x = self.names.read_inputs(given, name)
        if not len(x):
            raise InputError(f"{name} has no rows. Give at least one, or leave the set out.")
        if x.shape[1] != self.model.inputs:
            raise InputError(
                f"{name} has {x.shape[1]} columns but the model takes {self.model.inputs}. Give it "
                "the columns of x_train."
            )
        usable = ~np.isinf(x) if self.allows_missing else np.isfinite(x)
        require(usable, x, f"{name} must be finite")
        return x

    def _refuse_copies(self, rows: Array, training_rows: Array, what: str) -> None:
        """Raise if the set repeats a training row. Rows that are alike by chance are no copies."""
        both = np.vstack([training_rows, rows])
        copies = find_copies(both[:, :-1], both[:, -1])
        if copies is None:
            return
        of_training, of_set = np.split(copies, [len(training_rows)])
        is_trained_on = np.isin(of_set, of_training)
        if is_trained_on.any():
            raise InputError(
                f"{what} has {counted(int(is_trained_on.sum()), 'row')} that the training rows "
                f"have too, first row {is_trained_on.argmax()} (counting from 0). Take such rows "
                "out of one of the two."
            )


def _checked_name(name: object) -> str:
    """A set's name, if it can be part of a metric's, as in `nll@gap`."""
    if not isinstance(name, str) or not re.fullmatch(SET_NAME, name):
        raise InputError(
            f"A shifted set cannot be named {quoted(name)}, since the name becomes part of its "
            "metrics' names. Use text of letters, digits, '_', '-' and '.'."
        )
    if name == ORDINARY:
        raise InputError(f"'{ORDINARY}' names the ordinary test rows. Rename the shifted set.")
    return name


def _read_size(given: object, *, rows: int, what: str) -> ShiftSize:
    """A shift's size, from a number or one a row, or from a dict such as {"angle": 30}."""
    rule = f'The size of {what} must be a number or one a row, alone or named as in {{"angle": 30}}'
    name = "size of the shift"
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise InputError(f"{rule}; got {len(given)} names.")
        ((name, given),) = given.items()
    values = as_floats(given, f"The size of {what}")
    if values.shape not in ((), (rows,)):
        raise InputError(f"{rule}; got shape {values.shape} for {counted(rows, 'row')}.")
    values = np.full(rows, values)
    require(np.isfinite(values), values, f"The size of {what} must be finite")
    return ShiftSize(str(name), values)
