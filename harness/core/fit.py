"""What a method is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.base.arrays import Array, as_floats, as_vector, evenly_spaced, require
from harness.base.errors import InputError, Unsupported
from harness.core.copies import find_copies
from harness.core.folds import FOLDS, Split, as_codes, validation_folds, with_copies
from harness.core.likelihoods import NUMPYRO, likelihood_of
from harness.core.model import Model
from harness.core.names import ColumnNames
from harness.predictives import Predictive
from harness.stats.dependence import Dependence

# A mixture over this many draws misplaces its mean by under 5% of the posterior's sd.
_PREDICTIVE_DRAWS = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """All that a method sees. It never holds test targets.

    Args:
        x: the training inputs, shape (points, features). Where its columns have names, or those of
            `y`, the result of `harness.fit` matches a DataFrame's columns to them.
        y: their targets, shape (points,), or (points, outputs). Classes count from 0.
        model: the model to infer.
        seed: the source of all the method's randomness.
        groups, time: for each row, its group or its time, where rows are not independent. `folds`
            follows them, and `take` keeps them.

    >>> problem = harness.Problem(x=[[0.0], [1.0]], y=[0.1, 0.9], model=harness.Model(inputs=1))
    >>> problem.log_joint(np.zeros((7, problem.model.n_parameters))).shape
    (7,)
    """

    x: Array
    y: Array
    model: Model
    seed: int = 0
    groups: Array | None = None
    time: Array | None = None

    def __post_init__(self) -> None:
        own = ColumnNames.of(self.x, self.y)
        earlier = self.model.column_names  # `replace` and `take` hand the arrays on without names
        names = ColumnNames(own.inputs or earlier.inputs, own.outputs or earlier.outputs)
        x = names.read_inputs(self.x)
        y = as_targets(names.read_targets(self.y), self.model, "y")
        require(np.isfinite(x), x, "x must be finite")
        require_same_rows(x, y, "x", "y")
        object.__setattr__(self, "model", self.model.bound_to(x, y).with_column_names(names))
        check_data(x, y, self.model, "x", "y")
        object.__setattr__(self, "x", x)
        object.__setattr__(self, "y", y)
        for name in ("groups", "time"):
            # Their length is checked on use: a method that ignores them may replace x and y alone.
            given = getattr(self, name)
            object.__setattr__(self, name, as_codes(given, name, np.size(given)))

    def log_joint(self, theta: Any, xp: Any = np) -> Any:
        """log p(y, theta | x), shape (...) for `theta` of shape (..., parameters)."""
        return self.model.log_joint(theta, self.x, self.y, xp)

    def take(self, rows: Array) -> "Problem":
        """The problem of these rows alone."""
        taken = self._dependence().take(rows)
        return replace(self, x=self.x[rows], y=self.y[rows], groups=taken.groups, time=taken.time)

    def folds(self) -> list[Split]:
        """Up to five pairs of row numbers, `(kept, held_out)`, for a method that tunes itself.

        A group stays on one side, and a series is held out after the rows kept, latest first.
        Without `groups`, the copies of a row are one.
        """
        if len(self.y) < FOLDS:
            raise Unsupported(f"Tuning holds out training rows, which takes at least {FOLDS} rows.")
        dependence = self._dependence()
        if dependence.groups is None:
            dependence = with_copies(dependence, find_copies(self.x, self.y))
        return validation_folds(len(self.y), self.seed, dependence)

    def _dependence(self) -> Dependence:
        dependence = Dependence(self.groups, self.time)
        for name, codes in dependence.arrays().items():
            if len(codes) != len(self.y):
                raise InputError(
                    f"{name} has {len(codes)} values for {len(self.y)} rows. To fit some of a "
                    "problem's rows, use problem.take(rows)."
                )
        return dependence


def as_targets(values: Any, model: Model, name: str) -> Array:
    """One number a point or, where the model may have several outputs, one row."""
    y = as_floats(values, name)
    may_be_rows = model.likelihood == NUMPYRO or likelihood_of(model).target_shape
    return y if may_be_rows and y.ndim == 2 and y.shape[1] > 1 else as_vector(y, name)


def check_data(x: Array, y: Array, model: Model, x_name: str, y_name: str) -> None:
    """Raise unless inputs, targets and model fit together."""
    require_same_rows(x, y, x_name, y_name)
    if x.shape[1] != model.inputs:
        raise InputError(f"{x_name} has {x.shape[1]} columns but the model takes {model.inputs}.")
    likelihood = likelihood_of(model)
    if y.shape[1:] != likelihood.target_shape:
        raise InputError(
            f"The model takes {y_name} of shape {(len(y), *likelihood.target_shape)}; "
            f"got {y.shape}."
        )
    likelihood.check_targets(y, y_name)


def require_same_rows(x: Array, y: Array, x_name: str, y_name: str) -> None:
    if len(x) != len(y) or not len(y):
        raise InputError(
            f"{x_name} has {len(x)} rows and {y_name} has {len(y)}; give both the same, at least 1."
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """What a method returns.

    Args:
        predict: takes inputs (points, features), and gives the predictive of y, noise included.
        weights: posterior draws in the model's layout, shape (draws, weights). The noise's columns
            may follow. Shape (chains, draws, weights) sets `chains`.
        chains: how many equally long Markov chains `weights` holds, one after the other. With it
            the fit gets R-hat and ESS, and is marked where they are poor.
        sample_joint: takes (x, n, rng), and gives n joint draws of y at x, shape (points, n), or
            (points, outputs, n).
        sample_mean: likewise, draws of y's mean without the noise; for labels, of their
            probabilities, with several classes in the place of outputs. Active learning uses it.
        update: takes further rows (x, y), and gives the fit after them. This fit stays as it is.
        diagnostics: numbers stored beside the scores, such as `rhat`. The one named
            `compile_seconds` is taken off the fit's time instead.
        converged: False marks the fit in every table; say why in `note`.
        own_model: True where the method did not infer `problem.model`.
        note: one line shown under the table.

    >>> fit = harness.Fit(predict=lambda x: harness.Normal(2 * x[:, 0], 0.1), own_model=True)
    >>> fit.predict(np.array([[3.0]])).mean
    array([6.])
    """

    predict: Callable[[Array], Predictive]
    weights: Array | None = None
    chains: int | None = None
    sample_joint: Callable[[Array, int, np.random.Generator], Array] | None = None
    sample_mean: Callable[[Array, int, np.random.Generator], Array] | None = None
    update: Callable[[Array, Array], "Fit"] | None = None
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    converged: bool = True
    own_model: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        if not callable(self.predict):
            raise InputError("predict must be a function of x, such as lambda x: Normal(...).")
        if not (self.update is None or callable(self.update)):
            raise InputError("update must be a function of x and y that returns a Fit.")
        if self.weights is not None:
            weights = as_floats(self.weights, "weights")
            if weights.ndim == 3:
                object.__setattr__(self, "chains", len(weights))
                weights = weights.reshape(-1, weights.shape[2])
            if self.chains is not None and (self.chains < 1 or len(weights) % self.chains):
                raise InputError(f"{len(weights)} draws do not make {self.chains} equal chains.")
            if weights.ndim != 2 or not len(weights):
                raise InputError(f"weights must have shape (draws, weights); got {weights.shape}.")
            require(np.isfinite(weights), weights, "weights must be finite")
            object.__setattr__(self, "weights", weights)
        try:
            diagnostics = {str(name): float(value) for name, value in self.diagnostics.items()}
        except (AttributeError, TypeError, ValueError):
            raise InputError("diagnostics must map names to single numbers.") from None
        object.__setattr__(self, "diagnostics", diagnostics)

    @classmethod
    def from_draws(cls, model: Model, draws: Any, **fields: Any) -> "Fit":
        """The whole fit, from posterior draws. Predictions mix at most 500 of them, evenly spaced.

        Args:
            model: the model that was inferred.
            draws: of its `theta`, shape (draws, model.n_parameters). Markov chains of shape
                (chains, draws, model.n_parameters) get R-hat and ESS.
            **fields: any of `update`, `diagnostics`, `converged`, `own_model` and `note`.

        >>> fit = harness.Fit.from_draws(harness.Model(inputs=1), np.zeros((100, 3)))
        >>> fit.predict(np.zeros((4, 1))).means.shape
        (4, 100)
        """
        given = as_floats(draws, "draws")
        if given.ndim not in (2, 3) or given.shape[-1] != model.n_parameters:
            last = ", the last being the log of the noise sd" * (
                model.n_parameters == model.n_weights + 1
            )
            raise InputError(
                f"draws must have shape (draws, {model.n_parameters}){last}; got {given.shape}."
            )
        mixture = MixtureOfDraws(model, given.reshape(-1, model.n_parameters))
        return cls(
            predict=mixture,
            weights=given,
            sample_joint=mixture.sample_joint,
            sample_mean=mixture.sample_mean,
            **fields,
        )


@dataclass(frozen=True, eq=False)
class MixtureOfDraws:
    """The `predict` of a fit that was made from posterior draws."""

    model: Model
    theta: Array

    @property
    def mixed(self) -> Array:
        """The draws that a prediction mixes."""
        return self.theta[evenly_spaced(len(self.theta), _PREDICTIVE_DRAWS)]

    def __call__(self, x: Array) -> Predictive:
        return likelihood_of(self.model).predictive(self.mixed, self._inputs(x))

    def sample_joint(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return likelihood_of(self.model).draw(self._some(n, rng), self._inputs(x), rng)

    def sample_mean(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return likelihood_of(self.model).means(self._some(n, rng), self._inputs(x))

    def _inputs(self, x: Array) -> Array:
        return self.model.column_names.read_inputs(x)

    def _some(self, n: int, rng: np.random.Generator) -> Array:
        return self.theta[rng.choice(len(self.theta), n, replace=n > len(self.theta))]

    def halves(self) -> list["MixtureOfDraws"]:
        """Of the chains, where there are several."""
        return [MixtureOfDraws(self.model, half) for half in np.array_split(self.theta, 2)]
