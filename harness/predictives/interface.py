"""What every form of prediction offers.

A new form must define `_summarise`, `rescaled` and `draw`. The other methods have defaults, which
forms with classes, several outputs or a repair override. docs/architecture.md has an example.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats, as_vector, broken_rule, require
from harness.base.errors import InputError
from harness.base.records import Record
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.distances import CompactPrediction
from harness.predictives.parts.flaws import Flaw
from harness.predictives.parts.names import row_labels
from harness.predictives.parts.ownership import owned, sealed
from harness.predictives.parts.repairs import QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary

TaskKind = Literal["regression", "classification", "several classes", "several outputs"]

_ANY_LEVEL = 0.9  # for a summary whose intervals are not read


@dataclass(frozen=True, eq=False)
class Predictive(Record, ABC):
    """A prediction of y, observation noise included, at each of several points.

    It is the base of all forms, for annotations and `isinstance`; `len` counts its points.
    `quantile`, `cdf` and `is_repaired` are public, and its other methods serve the evaluator. Its
    arrays are read-only copies of those that it was given; one that is read-only already is not
    copied.

    A row that holds no valid prediction, such as a NaN, is refused by `evaluate`. A gate calls it
    `outside`, and answers the other rows.

    >>> isinstance(harness.Normal([1.0, 2.0], 0.5), harness.Predictive)
    True
    """

    # The tasks that the form can predict; see the likelihoods.
    task_kind: ClassVar[TaskKind] = "regression"
    # The names in the DataFrame or xarray that its classes or outputs came from, if any.
    column_names: ClassVar[Sequence[str]] = ()
    # The rows that hold no valid prediction.
    flaws: ClassVar[Sequence[Flaw]] = ()
    # The prediction that a gate made this one from, if any.
    unrepaired: ClassVar["Predictive | None"] = None
    # For each point, a hash of that gate and of the inputs that it was repaired for.
    repair_stamps: ClassVar[Array | None] = None
    # The range that a gate keeps each output to, if it has set any.
    bounds: ClassVar[Sequence[Bounds]] = ()
    # Whether a gate can give it other skew and tails.
    takes_any_shape: ClassVar[bool] = False
    # The row labels of those of its arguments that had any.
    _pandas_indexes: ClassVar[list[Any]]

    def __new__(cls, *given: object, **named: object) -> Self:
        self = super().__new__(cls)
        # Kept so that `evaluate` can tell if rows come in another order than y's.
        indexes = map(row_labels, (*given, *named.values()))
        self._set(_pandas_indexes=[index for index in indexes if index is not None])
        return self

    def __post_init__(self) -> None:
        """Take ownership of the fields' arrays, in a form without an `__init__` of its own."""
        self._set(**{field.name: getattr(self, field.name) for field in fields(self)})

    def __len__(self) -> int:
        return len(self.main_array)

    @property
    def is_repaired(self) -> bool:
        """Whether `Gate.repair` returned it."""
        return self.unrepaired is not None

    def quantile(self, levels: ArrayLike) -> Array:
        """The values that y stays at or below with the probabilities `levels`.

        The shape is (points, levels), or (points, outputs, levels) for several outputs. Classes
        have no quantiles. `Quantiles` have none beyond their outermost levels, and an `Interval`
        has only its ends.

        Args:
            levels: numbers between 0 and 1, in any order. One number alone drops the last axis.

        >>> harness.Normal([0.0, 10.0], 1.0).quantile([0.5, 0.975]).round(2)
        array([[ 0.  ,  1.96],
               [10.  , 11.96]])
        """
        self.require_valid()
        levels = as_floats(levels, "levels")
        if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise InputError(
                "levels must be a list of numbers between 0 and 1, such as [0.05, 0.5, 0.95]; "
                f"got {levels.tolist()}."
            )

        if self.task_kind == "several outputs":
            return np.stack([marginal.quantile(levels) for marginal in self.marginals()], axis=1)
        values = self._quantile(levels.reshape(-1))
        if self.bounds:
            values = self.bounds[0].clip(values)
        return values if levels.ndim else values[..., 0]

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a target at or below `y`, at each point.

        Several outputs each get their own, in the shape (points, outputs). Classes and an
        `Interval` have none, and that of `Quantiles` is NaN beyond their outermost values.

        Args:
            y: one value for each point and output, or one for all points.

        >>> harness.Normal([0.0, 1.0], 1.0).cdf(1.0).round(2)
        array([0.84, 0.5 ])
        """
        self.require_valid()
        y = self._broadcast_to_points(y)
        if self.task_kind == "several outputs":
            by_output = zip(self.marginals(), y.T, strict=True)
            return np.column_stack([marginal.cdf(column) for marginal, column in by_output])
        cdf = self._cdf(y)
        return self.bounds[0].cdf(cdf, y) if self.bounds else cdf

    def _broadcast_to_points(self, y: ArrayLike) -> Array:
        """The argument of `cdf`, checked, with one value for each point and output."""
        y = as_floats(y, "y")
        require(~np.isnan(y), y, "y must be a number")
        point_shape = self.main_array.shape[1:2] if self.task_kind == "several outputs" else ()
        shape = (len(self), *point_shape)
        if not point_shape and y.shape == (len(self), 1):
            y = y[:, 0]
        if y.shape not in {(), point_shape, shape}:
            raise InputError(f"y must be one number or have shape {shape}; got {y.shape}.")
        return np.broadcast_to(y, shape)

    def _quantile(self, levels: Array) -> Array:
        """`quantile` of one output, for a flat array of levels that have been checked."""
        raise self._lacks("quantiles")

    def _cdf(self, y: Array) -> Array:
        """`cdf` of one output, for one y a point."""
        raise self._lacks("CDF")

    def _lacks(self, what: str) -> InputError:
        """The error for a form that is asked for quantiles or a CDF, and has none."""
        name = type(self).__name__
        if self.task_kind == "regression":
            return InputError(f"A {name} has no {what}. Pass draws from it as Samples.")
        return InputError(f"A {name} predicts classes, and so has no {what}. Read its .p.")

    def as_repair_of(self, unrepaired: "Predictive", stamps: Array | None = None) -> Self:
        """A copy that is marked as what a gate made of `unrepaired`."""
        return self._with(
            unrepaired=unrepaired, repair_stamps=stamps, _pandas_indexes=unrepaired._pandas_indexes
        )

    @property
    def times_repaired(self) -> int:
        """How many gates have repaired it. A second one was itself made from repaired ones."""
        return 0 if self.unrepaired is None else 1 + self.unrepaired.times_repaired

    @property
    def main_array(self) -> Array:
        """The first field, which has one row a point."""
        return getattr(self, fields(self)[0].name)

    def hint_at_shape(self, points: int) -> str:
        """A sentence for the message that there are not `points` predictions, or nothing."""
        is_transposed = points != len(self) and points in self.main_array.shape[1:]
        return " One row must be one point: transpose the array (.T)." if is_transposed else ""

    def summarise(
        self,
        y: ArrayLike,
        level: float,
        seed: int,
        *,
        for_distances: bool = False,
        names: Sequence[str] = (),
    ) -> Summary:
        """Reduce the prediction and its targets to a few numbers a point.

        Args:
            y: the targets, one row a point.
            level: that of the central intervals.
            seed: fixes whatever is random, such as the ranks of ties.
            for_distances: also keep what the distance to another prediction needs, which may be
                costly.
            names: those of several outputs.
        """
        self.require_valid()
        y = self.as_targets(y)
        summary = self._summarise(y, level, int(seed), for_distances)
        if self.bounds and y.ndim == 1:  # several outputs leave this to their marginals
            summary = self.bounds[0].applied_to(summary, y)
        return replace(summary, points={"y": y, **summary.points}).with_output_names(names)

    def compacted(self, level: float, seed: int) -> CompactPrediction | None:
        """The `compact` of its summary, without targets. None for a form that has no distances."""
        any_y = self.draw(1, np.random.default_rng(0))[..., 0]
        return self.summarise(any_y, level, seed, for_distances=True).compact

    @property
    def is_invalid(self) -> Array:
        """A mask of the rows that hold no valid prediction."""
        is_invalid = np.zeros(len(self), dtype=bool)
        for flaw in self.flaws:
            is_invalid |= flaw.is_in_row
        return is_invalid

    def require_valid(self) -> None:
        """Raises InputError if any row holds no valid prediction."""
        if self.flaws:
            raise InputError(self.flaws[0].message)

    def _check(self, valid: Array, values: Array, rule: str) -> None:
        """Note a flaw in the rows whose `values` are not all `valid`. It serves `__init__`."""
        if not valid.all():
            is_in_row = np.asarray(~valid.reshape(len(valid), -1).all(axis=1))
            self._note_flaw(is_in_row, rule, broken_rule(valid, values, rule))

    def _note_flaw(self, is_in_row: Array, rule: str, message: str) -> None:
        self._set(flaws=(*self.flaws, Flaw(is_in_row, rule, message)))

    def as_targets(self, y: ArrayLike) -> Array:
        """y as floats, one row a point."""
        values = self._checked_targets(y)
        if len(values) != len(self) or not len(values):
            raise InputError(
                f"There are {len(self)} predictions and {len(values)} targets; "
                "give one prediction a target, at least 1."
            )
        return values

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        """A few columns that describe the prediction at each point.

        Where there are no inputs, the map is drawn over these. Draws need `y` to keep them from
        saying anything about its rank.
        """
        summary = self.summarise(np.zeros(len(self)), _ANY_LEVEL, seed=0)
        return {label: summary.points[name] for label, name in summary.axes.items()}

    def all_coordinates(self) -> dict[str, Array]:
        """Every column that `coordinates` might choose for any batch; NaN where a row has none."""
        return self.coordinates()

    def predicted_mean(self) -> Array:
        """The mean of y, or NaN in a row without one. Override it if coordinates are costly."""
        return self.all_coordinates()["predicted mean"]

    def natural_level(self, usual: float) -> float:
        """The level at which to judge it, unless the user asks for one."""
        return usual

    def for_one_output(self) -> "Predictive":
        """The same prediction in the form that a task with one output, or two classes, takes."""
        return self

    def for_classes(self, labels: Sequence[str]) -> "Predictive":
        """A method's prediction of the classes 0, 1, 2, ... under the task's labels for them."""
        return self

    def reordered(self, order: Array) -> Self:
        """The prediction with the classes or outputs at these positions, in this order."""
        if np.array_equal(order, np.arange(len(order))):
            return self
        names = [self.column_names[position] for position in order] if self.column_names else ()
        bounds = [self.bounds[position] for position in order] if self.bounds else ()
        unrepaired = None if self.unrepaired is None else self.unrepaired.reordered(order)
        in_order = self._fields_in_order(order)
        return self._with(column_names=names, unrepaired=unrepaired, bounds=bounds, **in_order)

    def _fields_in_order(self, order: Array) -> dict[str, object]:
        """The fields that `reordered` changes, in a form with classes or outputs."""
        raise NotImplementedError

    def named_as(self, other: Self) -> Self:
        """A copy with the names that `other` has for the same classes or outputs."""
        return self._with(column_names=other.column_names)

    def for_pooling(self) -> Self | None:
        """Itself, if its views depend on the rows, so that folds must be summarised together."""
        return None

    def followed_by(self, other: Self) -> Self:
        """The points of both, for a form that is kept `for_pooling`."""
        raise NotImplementedError

    def _checked_targets(self, y: ArrayLike) -> Array:
        """y as finite floats, in the shape that the form takes."""
        return as_vector(y, "y")

    def take(self, rows: Array) -> Self:
        """The prediction at some of its points."""
        taken = self._take(rows)
        taken._set(bounds=self.bounds)
        if self.flaws:
            flaws = [flaw.take(rows) for flaw in self.flaws]
            taken._set(flaws=tuple(flaw for flaw in flaws if flaw.is_in_row.any()))
        if self.unrepaired is None:
            return taken
        stamps = None if self.repair_stamps is None else self.repair_stamps[rows]
        return taken.as_repair_of(self.unrepaired.take(rows), stamps)

    def _take(self, rows: Array) -> Self:
        """The fields at some points, for `take`. By default every field has one row a point."""
        taken = {field.name: sealed(getattr(self, field.name)[rows]) for field in fields(self)}
        return self._with(**taken)

    @abstractmethod
    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        """`summarise`, for targets that have been checked."""

    @abstractmethod
    def rescaled(self, shift: Any, scale: Any) -> "Predictive":
        """The prediction of shift + scale * y, for a scale above 0: one number an output."""

    def rescaled_in_place(self, shift: Any, scale: Any) -> "Predictive":
        """`rescaled`, which may overwrite its arrays. Only for a prediction that nobody keeps."""
        return self.rescaled(shift, scale)

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of y, shape (points, count)."""

    # The rest serves the gate, for forms that predict numbers. See `parts/repairs.py`.

    def marginals(self) -> Sequence["Predictive"]:
        """The prediction of each output alone."""
        if self.task_kind != "several outputs":
            return [self]
        if not self.bounds:
            return self._marginals()
        by_output = zip(self._marginals(), self.bounds, strict=True)
        return [marginal._with(bounds=[bounds]) for marginal, bounds in by_output]

    def _marginals(self) -> Sequence["Predictive"]:
        """`marginals` without their bounds, in a form with several outputs."""
        raise NotImplementedError

    def with_marginals(self, marginals: Sequence["Predictive"], mixing: Array) -> "Predictive":
        """The prediction with new marginals, and a new correlation between them.

        Their normal scores are correlated as `mixing` @ z is, where z are the present scores.
        `mixing` has shape (outputs, outputs).
        """
        return marginals[0]

    def mean_correlation(self) -> Array:
        """The correlation matrix of the outputs' normal scores, averaged over the points."""
        return np.ones((1, 1))

    def centre_and_spread(self, target: TargetValues) -> Sequence[Array]:
        """Each point's value at the normal score 0, and the size of one score in y's units."""
        centre, spread = self.coordinates().values()
        return centre, spread

    def monte_carlo_variance(self) -> float:
        """About how much the centre and the spread would vary between equal rows."""
        return 0.0

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        """The normal score of each y."""
        return self.summarise(y, _ANY_LEVEL, seed).points["z"]

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """The least and the largest normal score of each y, of which `scores` are random ones."""
        return scores, scores

    def stated_levels(self, level: float) -> Array:
        """The levels of the quantiles that a repair must get right."""
        return np.array([1 - level, 1 + level]) / 2

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Predictive":
        """The repaired prediction, in the same form."""
        raise InputError(f"A {type(self).__name__} cannot be repaired.")

    @property
    def has_normal_tails(self) -> bool:
        """Whether y rises in proportion to its normal score, far out."""
        return True

    def within(self, bounds: Sequence[Bounds]) -> Self:
        """The prediction with no quantile beyond the `bounds`, of which each output has its own."""
        if not any(bounds):
            return self
        return self._with(bounds=list(bounds), **self._clipped(bounds))

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        """Those of its fields that hold values of y, moved within the bounds."""
        return {}

    def _set(self, **values: object) -> None:
        """Set fields although they are frozen, as `__init__` must. Arrays become its own."""
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                value = owned(value)
            object.__setattr__(self, name, value)

    def _with(self, **values: object) -> Self:
        """A copy with other values in some fields. They are not checked again."""
        changed = copy.copy(self)
        changed._set(_pandas_indexes=[])
        changed._set(**values)
        return changed


def require_predictive(given: object, rule: str) -> Predictive:
    """`given`, if it is a prediction that is valid in every row. See `require_form` for `rule`."""
    predictive = require_form(given, rule)
    predictive.require_valid()
    return predictive


def require_form(given: object, rule: str) -> Predictive:
    """`given`, if it is any form of prediction. `rule` begins the error: "predict must return"."""
    if not isinstance(given, Predictive):
        raise InputError(
            f"{rule} a Normal(mean, sd), NormalMixture(means, sd), Samples(values), "
            "Interval(low, high), Quantiles(values, levels), Distribution(d), "
            "MultivariateNormal(mean, cov), Bernoulli(p) or Categorical(p); "
            f"got {type(given).__name__}."
        )
    return given
