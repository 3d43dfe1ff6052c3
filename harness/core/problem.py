"""What a method is given: training rows and a model, checked against each other."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats, as_vector, require
from harness.base.errors import InputError, Unsupported
from harness.base.seeds import derive_seed
from harness.base.settings import whole_number
from harness.base.tensors import Library, Tensor
from harness.core.copies import find_copies
from harness.core.folds import FOLDS, Split, as_codes, validation_folds, with_copies
from harness.core.model import Model
from harness.core.names import ColumnNames
from harness.core.search.starts import dispersed_starts, starts_near_a_mode
from harness.stats.dependence import Dependence

if TYPE_CHECKING:
    from harness.core.density import Data, Density


def no_rows() -> Array:
    """What stands for x and y where they are left out."""
    return np.empty(0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """All that a method sees. It never holds test targets.

    Args:
        x: the training inputs, shape (points, features). Where its columns have names, or those of
            `y`, the result of `harness.fit` matches a DataFrame's columns to them.
        y: their targets, shape (points,), or (points, outputs). Classes count from 0.
        model: the model to infer. One that holds its own data takes no x and y. A method that
            reads them is then n/a.
        seed: the source of all the method's randomness.
        groups, time: for each row, its group or its time, where rows are not independent. `folds`
            follows them, and `take` keeps them.

    >>> problem = harness.Problem(x=[[0.0], [1.0]], y=[0.1, 0.9], model=harness.Model(inputs=1))
    >>> problem.log_joint(np.zeros((7, problem.model.n_parameters))).shape
    (7,)
    """

    x: Array = field(default_factory=no_rows, repr=False)
    y: Array = field(default_factory=no_rows, repr=False)
    model: Model
    seed: int = 0
    groups: Array | None = None
    time: Array | None = None

    def __post_init__(self) -> None:
        require_model_for(self.model, self.x, self.y)
        if self.model.takes_rows:
            self._settle_rows()
            return
        # Empty arrays would make a method for tables fail, or fit nothing. See `__getattr__`.
        object.__delattr__(self, "x")
        object.__delattr__(self, "y")
        self.model.bound_to(*self._rows)  # which checks it

    if not TYPE_CHECKING:  # a type checker would take it to allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            if name in ("x", "y"):
                raise Unsupported("It needs rows of x and y, and the task has none.")
            raise AttributeError(f"'Problem' object has no attribute {name!r}")

    @property
    def _rows(self) -> tuple[Array, Array]:
        """x and y as the model takes them: empty, if it holds its own data."""
        return (self.x, self.y) if self.model.takes_rows else (no_rows(), no_rows())

    def _settle_rows(self) -> None:
        """Check x and y, store them as arrays, and bind the model to them."""
        stated = ColumnNames.of(self.x, self.y)
        earlier = self.model.column_names  # `replace` and `take` hand the arrays on without names
        names = ColumnNames(stated.inputs or earlier.inputs, stated.outputs or earlier.outputs)
        x = names.read_inputs(self.x)
        y = as_targets(names.read_targets(self.y), "y")
        require(np.isfinite(x), x, "x must be finite")
        require_same_rows(x, y, "x", "y")

        model = self.model.bound_to(x, y).with_column_names(names)
        object.__setattr__(self, "model", model)
        check_data(x, y, self.model, "x", "y")
        object.__setattr__(self, "x", x)
        object.__setattr__(self, "y", y)
        for name in ("groups", "time"):
            # Their length is checked on use: a method that ignores them may replace x and y alone.
            given = getattr(self, name)
            object.__setattr__(self, name, as_codes(given, name, np.size(given)))

    def log_joint(self, theta: Tensor, xp: Library = np) -> Tensor:
        """log p(y, theta | x), shape (...) for `theta` of shape (..., parameters)."""
        x, y = self._rows
        return self.model.log_joint(theta, x, y, xp)

    def density(self, dtype: type = np.float64) -> "tuple[Density, Data]":
        """`log_joint` for compiled JAX code: the formula, and the data that it takes."""
        x, y = self._rows
        return self.model.density(x, y, dtype)

    def starting_point(self, rng: np.random.Generator) -> Array:
        """A random `theta` with a finite density."""
        x, y = self._rows
        return self.model.starting_point(x, y, rng)

    def initial_points(self, n: int, near_mode: bool = False) -> Array:
        """Where to start, shape (n, parameters). They follow from `seed`.

        Args:
            n: how many. Each has a finite density and gradient.
            near_mode: False disperses them, so that chains which agree have shown something. True
                puts them near a mode, where an optimiser does best to start.
        """
        count = whole_number("n", n, least=1)
        rng = np.random.default_rng(derive_seed(self.seed, "initial points"))
        choose = starts_near_a_mode if near_mode else dispersed_starts
        return choose(self, count, rng)

    def take(self, rows: Array) -> "Problem":
        """The problem of these rows alone."""
        taken = self._dependence().take(rows)
        return replace(self, x=self.x[rows], y=self.y[rows], groups=taken.groups, time=taken.time)

    def folds(self) -> list[Split]:
        """Up to five pairs of row numbers, `(kept, held_out)`, for a method that tunes itself.

        A group stays on one side, and a series is held out after the rows kept, latest first.
        Without `groups`, the copies of a row are one.
        """
        if not self.model.takes_rows or len(self.y) < FOLDS:
            raise Unsupported(f"Tuning holds out training rows, which takes at least {FOLDS} rows.")
        dependence = self._dependence()
        if dependence.groups is None:
            dependence = with_copies(dependence, find_copies(self.x, self.y))
        return validation_folds(len(self.y), self.seed, dependence)

    def _dependence(self) -> Dependence:
        """The rows' groups and times, once it is checked that there is one for each row."""
        dependence = Dependence(self.groups, self.time)
        for name, codes in dependence.arrays().items():
            if len(codes) != len(self.y):
                raise InputError(
                    f"{name} has {len(codes)} values for {len(self.y)} rows. To fit some of a "
                    "problem's rows, use problem.take(rows)."
                )
        return dependence


def require_model_for(model: Model, x: ArrayLike, y: ArrayLike) -> None:
    """Raise for what is no model, and for rows that the model would ignore."""
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model; got {type(model).__name__}.")
    if not model.takes_rows and (np.size(x) or np.size(y)):
        raise InputError(f"{model!r} holds its own data, and would ignore rows. Leave out x and y.")


def as_targets(values: ArrayLike, name: str) -> Array:
    """Finite targets of shape (points,) or, for several outputs, (points, outputs)."""
    y = as_floats(values, name)
    if y.ndim != 2 or y.shape[1] == 1:
        return as_vector(y, name)
    require(np.isfinite(y), y, f"{name} must be finite")
    return y


def check_data(x: Array, y: Array, model: Model, x_name: str, y_name: str) -> None:
    """Raise unless inputs, targets and model fit together."""
    require_same_rows(x, y, x_name, y_name)
    if x.shape[1] != model.inputs:
        raise InputError(f"{x_name} has {x.shape[1]} columns but the model takes {model.inputs}.")
    shape = (len(y), *model.target_kind.shape)
    if y.shape != shape:
        raise InputError(f"The model takes {y_name} of shape {shape}; got {y.shape}.")
    model.target_kind.check(y, y_name)


def require_same_rows(x: Array, y: Array, x_name: str, y_name: str) -> None:
    if len(x) != len(y) or not len(y):
        raise InputError(
            f"{x_name} has {len(x)} rows and {y_name} has {len(y)}; give both the same, at least 1."
        )
