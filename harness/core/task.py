"""A task: data, one model, and what is known of the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats, as_vector, require
from harness.base.errors import InputError
from harness.core.cross_validation import fold_fields
from harness.core.folds import as_codes
from harness.core.model import Model
from harness.core.names import (
    USUAL_TARGET,
    ColumnNames,
    different_names,
    feature_names,
    named_fields,
    target_name,
    target_names,
)
from harness.core.networks.choices import Hidden, NetworkChoices
from harness.core.problem import (
    as_targets,
    check_data,
    no_rows,
    require_model_for,
    require_same_rows,
)
from harness.core.repeat import Repeat
from harness.core.shifted import ShiftedReader, ShiftedSet
from harness.predictives import Predictive
from harness.predictives.interface import TaskKind
from harness.stats.dependence import Dependence

_MIRRORED_BY_PREDICTIONS = (
    "The model's hidden units can change places, so fits are judged by their predictions. Their "
    "weights are not compared, and may lie in any of the mirrored modes."
)
_MIRRORED_BY_PARAMETERS = (
    "The model's hidden units can change places, so weights that differ may predict the same, and "
    "distances between them say little. With test rows and no reference, predictions are compared."
)
_NETWORK_IN_OWN_UNITS = "It gets the rows in their own units; standardise=True would scale them."

# Draws by name, each of shape (draws, ...): as they are, in a file, or from an exact sampler.
Draws = Mapping[str, ArrayLike]
Reference = Draws | str | Path | Callable[[np.random.Generator, int], Draws]


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """One repeat's data and model.

    Args:
        x_train, x_test: the inputs, shape (points, features).
        y_train, y_test: their targets, shape (points,), or (points, outputs). Classes count from 0.
            Without test rows, only the posteriors are compared.
        shifted: further test sets for the same fit, as {"name": (x, y)}. y is None where there is
            no right answer. A third entry may state the size of the shift: a number or one a row,
            alone or named as in {"angle": 30}.
        model: the model that methods infer. One that holds its own data takes no rows at all.
        reference: the true posterior, by the names of `model.constrain`: a dict of draws, each of
            shape (draws, ...); a file of draws; or `function(rng, n)`, which gives such a dict of
            n exact draws.
        features: the inputs' names; by default those of `x_train`'s columns, or x1, x2, ...
            A DataFrame's columns are taken by these names.
        target: the target's name, or one name an output, which are matched likewise.
        classes: the labels of three or more classes, in order.
        truth: takes inputs, and gives the predictive that y was drawn from, where known.
        true_weights: the weights that made the data, where the model is right. They are laid out
            as in `theta`, so a NumPyro model's are unconstrained.
        standardise: scale inputs and target by the training rows before a method sees them.
            Missing inputs (NaN) then become the training mean.
        test_rows: the test points' row numbers in a table that the repeats split. The repeats'
            predictions are then pooled into one map, and comparisons allow for shared training
            rows.
        extras: further numbers for each test point, stored for figures and never shown to a method.
            A classification with `abundance` gets detection rates; `row` and `column` place pixels.
        groups, time: for each test point, its group or its time, where rows are not independent.
        train_groups, train_time: the same for each training row. Tuning follows them.
        note: one line shown with the task's results.

    >>> x = np.linspace(0, 1, 10)
    >>> line = harness.Model(inputs=1)
    >>> harness.Task(x_train=x, y_train=2 * x, x_test=x, y_test=2 * x, model=line).features
    ('x1',)
    """

    x_train: Array = field(default_factory=no_rows)
    y_train: Array = field(default_factory=no_rows)
    x_test: Array = field(default_factory=no_rows)
    y_test: Array = field(default_factory=no_rows)
    shifted: Mapping[str, ShiftedSet] = field(default_factory=dict)
    model: Model
    reference: Reference | None = None
    features: Sequence[str] = ()
    target: str | Sequence[str] = USUAL_TARGET
    classes: Sequence[str] = ()
    truth: Callable[[Array], Predictive] | None = None
    true_weights: Array | None = None
    standardise: bool = False
    test_rows: Array | None = None
    extras: Mapping[str, Array] = field(default_factory=dict)
    groups: Array | None = None
    time: Array | None = None
    train_groups: Array | None = None
    train_time: Array | None = None
    note: str = ""

    def __post_init__(self) -> None:
        require_model_for(self.model, self.x_train, self.y_train)
        require_model_for(self.model, self.x_test, self.y_test)
        names = ColumnNames()
        if self.model.takes_rows:
            names = self._settle_table()
        else:
            self._settle_without_rows()
        is_usable = isinstance(self.reference, Mapping | str | Path | None)
        if not (is_usable or callable(self.reference)):
            raise InputError(
                "reference must be a dict of named draws, a file of draws, or function(rng, n); "
                f"got {type(self.reference).__name__}."
            )
        self._settle_further_columns()
        if self.true_weights is not None:
            self._settle_true_weights(as_vector(self.true_weights, "true_weights"))
        if len(self.y_test):
            self._check_predictions()
        self._settle_shifted(names)

    @property
    def kind(self) -> TaskKind | Literal["posterior"]:
        """What is predicted. A task without rows asks for the posterior alone."""
        return self.model.target_kind.task_kind if self.model.takes_rows else "posterior"

    @property
    def output_names(self) -> list[str]:
        """The names of several outputs. Empty for a task with one."""
        return [] if isinstance(self.target, str) else list(self.target)

    @property
    def train_dependence(self) -> Dependence:
        return Dependence(self.train_groups, self.train_time)

    def with_training_rows(self, rows: Array) -> "Task":
        """The task with these of its training rows alone. The test rows stay."""
        if len(rows) < len(self.y_train) and self.model.predictor.continues_series:
            raise InputError(
                "The model depends on the order of its rows, so it cannot learn from a sample of "
                "them. Leave out n_train."
            )
        taken = self.train_dependence.take(rows)
        return replace(
            self,
            x_train=self.x_train[rows],
            y_train=self.y_train[rows],
            train_groups=taken.groups,
            train_time=taken.time,
        )

    def with_network(self, choices: NetworkChoices) -> "Task":
        """The same rows under another network."""
        model = choices.applied_to(self.model)
        if model == self.model:
            return self
        if self.reference is not None:
            raise InputError(
                "Its reference is the posterior of its own model. Leave out "
                f"{next(iter(choices.made))}."
            )
        has_same_weights = model.layer_shapes == self.model.layer_shapes
        true_weights = self.true_weights if has_same_weights else None
        return replace(self, model=model, true_weights=true_weights)

    def tested_on(self, name: str) -> "Task":
        """The task with a shifted set as its test rows. A set without y gets stand-ins for it."""
        rows = self.shifted[name]
        stand_ins = self.y_test[np.zeros(len(rows.x), dtype=int)]
        return replace(
            self,
            x_test=rows.x,
            y_test=stand_ins if rows.y is None else rows.y,
            shifted={},
            test_rows=None,
            extras={},
            groups=rows.dependence.groups,
            time=rows.dependence.time,
        )

    # ---- To settle a field is to check what the user gave, and to store it in its usual form.

    def _settle_table(self) -> ColumnNames:
        """Settle the rows, their names and the model. Returns the names that columns match by."""
        names = self._match_columns()
        if self.model.standardises:
            self._set("standardise", True)
        self._settle_rows("x_train", "y_train")
        has_test_rows = bool(np.size(self.x_test) or np.size(self.y_test))
        if self.model.has_mirrored_modes and self.model.code is not None:
            self._settle_users_network(by_predictions=has_test_rows and self.reference is None)
        if has_test_rows:
            self._settle_rows("x_test", "y_test")
        elif self.model.has_mirrored_modes:
            raise InputError("Networks are compared by their predictions, so give test rows.")
        else:
            self._set("x_test", self.x_train[:0])
            self._set("y_test", self.y_train[:0])
        self._settle_names()
        return names

    def _settle_users_network(self, *, by_predictions: bool) -> None:
        """Note how a program with hidden units is judged, since only its density showed them."""
        if by_predictions:
            self._add_note(_MIRRORED_BY_PREDICTIONS)
        else:
            self._set("model", self.model.judged_by_parameters())
            self._add_note(_MIRRORED_BY_PARAMETERS)
        if not self.standardise:
            self._add_note(_NETWORK_IN_OWN_UNITS)

    def _add_note(self, note: str) -> None:
        if note not in self.note:
            self._set("note", f"{self.note} {note}".strip())

    def _settle_without_rows(self) -> None:
        if self.standardise:
            raise InputError("The model holds its own data, so there is nothing to standardise.")
        self.model.bound_to(no_rows(), no_rows())  # which checks it
        for part in ("train", "test"):
            self._set(f"x_{part}", np.empty((0, 0)))
            self._set(f"y_{part}", no_rows())
        self._set("features", ())

    def _match_columns(self) -> ColumnNames:
        """Put the columns of the training and the test rows in one order, where they have names."""
        names = ColumnNames.of(self.x_train, self.y_train, self.features, self.target)
        for rows in ("x_train", "x_test"):
            self._set(rows, names.read_inputs(getattr(self, rows), rows))
        for rows in ("y_train", "y_test"):
            self._set(rows, names.read_targets(getattr(self, rows), rows))
        for name, value in named_fields(names, self.features, self.target).items():
            self._set(name, value)
        return names

    def _settle_rows(self, x_name: str, y_name: str) -> None:
        """Settle the training or the test rows. The former also give the model its sizes."""
        x = getattr(self, x_name)
        y = as_targets(getattr(self, y_name), y_name)
        usable = ~np.isinf(x) if self.standardise else np.isfinite(x)
        require(usable, x, f"{x_name} must be finite")
        require_same_rows(x, y, x_name, y_name)
        if x_name == "x_train":
            self._set("model", self.model.bound_to(np.nan_to_num(x), y))
        check_data(x, y, self.model, x_name, y_name)
        self._set(x_name, x)
        self._set(y_name, y)

    def _settle_names(self) -> None:
        """Give the features, the target and the classes one name each."""
        kind = self.model.target_kind.task_kind
        count = self.model.outputs
        self._set("features", feature_names(self.features, self.model.inputs))
        if kind == "several outputs":
            self._set("target", target_names(self.target, count))
        else:
            self._set("target", target_name(self.target))
        if kind == "several classes":
            labels = self.classes if len(self.classes) else range(count)
            self._set("classes", different_names(labels, count, "classes"))
        else:
            self._set("classes", ())

    def _settle_further_columns(self) -> None:
        """Settle the fields that hold one value for each test row, or for each training row."""
        extras = {name: self._per_point(values, name) for name, values in self.extras.items()}
        self._set("extras", extras)
        if self.test_rows is not None:
            self._set("test_rows", self._per_point(self.test_rows, "test_rows").astype(int))
        for name in ("groups", "time"):
            self._set(name, as_codes(getattr(self, name), name, len(self.y_test)))
        for name in ("train_groups", "train_time"):
            self._set(name, as_codes(getattr(self, name), name, len(self.y_train)))

    def _settle_true_weights(self, weights: Array) -> None:
        if self.standardise or len(weights) != self.model.n_weights:
            raise InputError(
                f"true_weights must hold the model's {self.model.n_weights} weights, "
                "and the task must not be standardised."
            )
        self._set("true_weights", weights)

    def _check_predictions(self) -> None:
        """Refuse now, and not after the fits, a model that cannot predict the test rows."""
        predictor = self.model.predictor
        self._add_note(predictor.check_test_rows(np.nan_to_num(self.x_test), self.y_test))
        is_cut_from_a_table = self.test_rows is not None
        if is_cut_from_a_table and predictor.continues_series and not self._is_in_order_of_time():
            raise InputError(
                "The model depends on the order of its rows, as a series does, and the folds would "
                "shuffle them. Sort the table by its time, and name that column with --time and "
                "none with --groups; or compare the posteriors alone, with --no-hold-out."
            )

    def _settle_shifted(self, names: ColumnNames) -> None:
        """Read the shifted sets, whose columns are matched by the same `names` as the rest."""
        if isinstance(self.shifted, Mapping) and not self.shifted:
            return
        if not len(self.y_test):
            raise InputError("Shifted sets are set against ordinary test rows, so give those too.")
        reader = ShiftedReader(
            model=self.model,
            names=names,
            x_train=self.x_train,
            y_train=self.y_train,
            allows_missing=self.standardise,
        )
        self._set("shifted", reader.read(self.shifted))

    def _is_in_order_of_time(self) -> bool:
        """Whether the test rows run on from the training rows, one row for each time."""
        if self.time is None or self.train_time is None or self.groups is not None:
            return False
        return bool(np.all(np.diff(np.concatenate([self.train_time, self.time])) > 0))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _per_point(self, values: ArrayLike, name: str) -> Array:
        array = as_floats(values, name)
        if array.shape != self.y_test.shape[:1]:
            raise InputError(f"{name} must hold one number a test point; got shape {array.shape}.")
        return array

    @classmethod
    def cross_validate(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        repeat: Repeat,
        *,
        hidden: Hidden = 0,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        **fields: Any,
    ) -> "Task":
        """One of five folds of a table, standardised: fold `index mod 5` of shuffle `index div 5`.

        Copies of a row share a fold, where there are more of them than chance gives.

        Args:
            x, y: the whole table, shapes (rows, features) and (rows,) or (rows, outputs).
            repeat: as `make` was given it.
            hidden: the ReLU units of the default model, such as 50 or (50, 50). It has N(0, 1)
                weights. Its likelihood is categorical where `classes` are given, and Bernoulli
                where y holds only 0 and 1.
            groups: each row's group. A group's rows stay in one fold.
            time: each row's time. The table is then tested only on rows later than its training.
            **fields: the task's others, such as `features`, `classes` or another `model`. A
                program gets the data in their own units, unless it asks otherwise.

        >>> x = np.arange(50.0)
        >>> len(harness.Task.cross_validate(x, 2 * x, harness.Repeat(index=0)).y_test)
        10
        """
        return cls(**fold_fields(x, y, repeat, fields, hidden=hidden, groups=groups, time=time))
