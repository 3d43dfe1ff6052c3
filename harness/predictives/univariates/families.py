"""SciPy's named families as univariates. They stand for those of torch and NumPyro too.

`named_family` chooses the class, and `parameter_flaw` finds the rows with invalid parameters.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import stats
from scipy.special import expit, log_expit, log_ndtr, ndtr

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives.parts.flaws import Flaw
from harness.predictives.univariates import grid
from harness.predictives.univariates.far_tails import FAR_SCORE, LOWER, UPPER
from harness.predictives.univariates.interface import HoldsCode, Univariate
from harness.predictives.univariates.tabulation import WORTH_A_TABLE, tabulated

# SciPy's object for a family whose parameters are not yet set, such as `stats.t`.
Generator: TypeAlias = stats.rv_continuous | stats.rv_discrete

# If SciPy's log of a far tail is this near to ours, it has not been rounded away.
_LOG_TAIL_AGREEMENT = 0.02


@dataclass(frozen=True, eq=False)
class ScipyFamily(Univariate):
    """One of `scipy.stats`' named families, with one value of each parameter a point.

    As in SciPy, the *shapes* are the parameters besides `loc` and `scale`, such as t's `df`.
    """

    name: str
    parameters: dict[str, Array]

    @property
    def generator(self) -> Generator:
        generator = getattr(stats, self.name, None)
        if not isinstance(generator, Generator):
            raise InputError(f"SciPy has no distribution named {self.name}.")
        return generator

    @property
    def size(self) -> int:
        return len(next(iter(self.parameters.values())))

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.generator, stats.rv_discrete)

    @property
    def family(self) -> str:
        return self.name

    @property
    def loc(self) -> Array:
        return self.parameters.get("loc", np.zeros(self.size))

    @property
    def scale(self) -> Array:
        return self.parameters.get("scale", np.ones(self.size))

    def take(self, rows: Array) -> Self:
        parameters = {name: values[rows] for name, values in self.parameters.items()}
        return replace(self, parameters=parameters)

    def rescaled(self, shift: Array, factor: Array) -> Self:
        """The distribution of shift + factor × Y, for a continuous Y and factors above 0."""
        moved = {"loc": shift + factor * self.loc, "scale": factor * self.scale}
        return replace(self, parameters=self.parameters | moved)

    def support(self) -> tuple[Array, Array]:
        low, high = self._call("support")
        # The ends of a discrete family may be integers.
        return np.broadcast_to(low * 1.0, self.size), np.broadcast_to(high * 1.0, self.size)

    def cdf(self, y: Array) -> Array:
        return self._call("cdf", y)

    def log_density(self, y: Array) -> Array:
        return self._call("logpmf" if self.is_discrete else "logpdf", y)

    def log_far_tail(self, y: Array, side: int) -> Array:
        """SciPy's tail where it agrees with the sum over the density, and otherwise that sum.

        SciPy's is the more exact in some families, and saturates in others.
        """
        summed = super().log_far_tail(y, side)
        tail = self._call("sf" if side == UPPER else "cdf", y)
        with np.errstate(divide="ignore", invalid="ignore"):
            by_scipy = np.log(np.maximum(tail, 0))
            agrees = np.abs(by_scipy - summed) < _LOG_TAIL_AGREEMENT
        return np.where(np.isinf(summed) | agrees, by_scipy, summed)

    def quantiles(self, levels: Array) -> Array:
        """By SciPy's quantile function. It is slow, so shared shapes are computed only once."""
        if not self._has_quantile_function:
            return super().quantiles(levels)
        shapes = self._shapes_of_first_point if self._has_one_shape else self._shapes
        with np.errstate(all="ignore"):
            standard = self.generator.ppf(levels.reshape(len(levels), -1), **shapes)
        return self.loc + self.scale * standard

    def values_at(self, scores: Array) -> Array:
        """The quantiles at normal `scores`, from one table if only `loc` and `scale` vary."""
        is_worth_a_table = scores.size >= WORTH_A_TABLE and not self.is_discrete
        if is_worth_a_table and self._has_quantile_function and self._has_one_shape:
            return self.loc + self.scale * tabulated(self._standard_values_at, scores)
        return super().values_at(scores)

    def _standard_values_at(self, scores: Array) -> Array:
        """The quantiles at flat `scores` for the first point's shapes, `loc` 0 and `scale` 1."""
        standard = replace(self, parameters=self._shapes_of_first_point | {"loc": np.zeros(1)})
        values = np.full(len(scores), np.nan)
        is_near = np.abs(scores) <= FAR_SCORE
        if is_near.any():
            values[is_near] = standard.quantiles(ndtr(scores[is_near]))[:, 0]
        for side in (LOWER, UPPER):
            is_far = side * scores > FAR_SCORE
            if is_far.any():
                values[is_far] = standard.far_values(side * scores[is_far, None], side)[:, 0]
        return values

    def rough_range(self) -> tuple[Array, Array]:
        return self.loc - self.scale, self.loc + self.scale

    def far_values(self, depths: Array, side: int) -> Array:
        """SciPy's far quantiles, or ours where those have rounded to the end of the support."""
        if self.is_discrete or not self._has_quantile_function:
            return super().far_values(depths, side)
        values = self._call("isf" if side == UPPER else "ppf", ndtr(-depths))
        low, high = self.support()
        is_inside = (low < values) & (values < high)
        rows = np.flatnonzero(~is_inside.all(axis=0))
        summed = Univariate.far_values(self.take(rows), depths[:, rows], side)
        values[:, rows] = np.where(is_inside[:, rows], values[:, rows], summed)
        return values

    def _moments(self) -> tuple[Array, Array]:
        return self._call("mean"), self._call("std")

    @property
    def _shapes(self) -> dict[str, Array]:
        return {
            name: values for name, values in self.parameters.items() if name not in ("loc", "scale")
        }

    @property
    def _shapes_of_first_point(self) -> dict[str, Array]:
        return {name: values[:1] for name, values in self._shapes.items()}

    @property
    def _has_one_shape(self) -> bool:
        return all((values == values[:1]).all() for values in self._shapes.values())

    @property
    def _has_quantile_function(self) -> bool:
        """Whether the family overrides `_ppf`, SciPy's hook for a quantile function.

        Without one, SciPy solves for one value at a time.
        """
        base = stats.rv_discrete if self.is_discrete else stats.rv_continuous
        return type(self.generator)._ppf is not base._ppf

    def _call(self, function: str, *values: Array) -> Any:
        """Call the SciPy family's method of this name, with the parameters."""
        with np.errstate(all="ignore"):
            return getattr(self.generator, function)(*values, **self.parameters)


@dataclass(frozen=True, eq=False)
class CustomFamily(HoldsCode, ScipyFamily):
    """A user's own subclass of `rv_continuous` or `rv_discrete`."""

    custom_generator: Generator

    @property
    def generator(self) -> Generator:
        return self.custom_generator


class NormalFamily(ScipyFamily):
    """The commonest family, whose tails have closed forms."""

    def cdf(self, y: Array) -> Array:
        return ndtr(self.scores(y))

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        scores = self.scores(y)
        return log_ndtr(scores), log_ndtr(-scores)

    def scores(self, y: Array) -> Array:
        return (y - self.loc) / self.scale

    def values_at(self, scores: Array) -> Array:
        return self.loc + self.scale * scores


class AngleFamily(ScipyFamily):
    """The von Mises distribution, cut open opposite its centre.

    SciPy's circular CDF would leave [0, 1], so this is its `vonmises_line`.
    """

    @property
    def is_of_angles(self) -> bool:
        return True

    def unwrapped(self, y: Array) -> Array:
        turn = 2 * math.pi * self.scale
        return y - turn * np.rint((y - self.loc) / turn)

    def _moments(self) -> tuple[Array, Array]:
        _, sd = grid.moments(self)  # SciPy integrates one point at a time
        return self.loc, sd


@dataclass(frozen=True, eq=False)
class LogitFamily(ScipyFamily):
    """`bernoulli`, `binom` or `nbinom`, with the `logits` of p, which stay exact where p rounds."""

    logits: Array

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), logits=self.logits[rows])

    def log_density(self, y: Array) -> Array:
        """log(sequences) + successes × log p + failures × log(1 − p).

        `sequences` is the number of orders of the trials that give y.
        """
        if self.name == "nbinom":
            successes = np.broadcast_to(self._trials, y.shape)
            failures = y
        else:
            successes = y
            failures = self._trials - y

        # With p = 1/2 every sequence of trials is equally likely, which leaves their number.
        fair = ScipyFamily(self.name, self.parameters | {"p": np.full(self.size, 0.5)})
        log_probability = fair.log_density(y) + (successes + failures) * math.log(2)
        log_probability += successes * np.where(successes > 0, log_expit(self.logits), 0)
        log_probability += failures * np.where(failures > 0, log_expit(-self.logits), 0)
        return log_probability

    def _moments(self) -> tuple[Array, Array]:
        p = expit(self.logits)
        q = expit(-self.logits)
        if self.name == "nbinom":
            with np.errstate(divide="ignore", over="ignore"):
                return self._trials * q / p, np.sqrt(self._trials * q) / p
        return self._trials * p, np.sqrt(self._trials * p * q)

    @property
    def _trials(self) -> Array:
        """The number of trials or, for `nbinom`, of the successes to wait for."""
        return self.parameters.get("n", np.ones(self.size))


def named_family(
    name: str,
    parameters: Mapping[str, Array | float],
    shape: tuple[int, ...],
    custom_generator: Generator | None = None,
) -> ScipyFamily:
    """SciPy's family `name`, with flat copies of the `parameters`, broadcast to `shape`.

    `logits` may stand for `p`. The shape is (points,), or (points, components) for a mixture,
    whose invalid parameters are refused here.
    """
    arrays = {key: flat_copy(values, shape) for key, values in parameters.items()}
    univariate: ScipyFamily
    if custom_generator is not None:
        univariate = CustomFamily(name, arrays, custom_generator)
    elif "logits" in arrays:
        logits = arrays.pop("logits")
        univariate = LogitFamily(name, arrays | {"p": expit(logits)}, logits)
    elif name == "norm":
        univariate = NormalFamily(name, arrays)
    elif name == "vonmises":
        univariate = AngleFamily("vonmises_line", arrays)
    else:
        univariate = ScipyFamily(name, arrays)

    components = math.prod(shape[1:])
    if components > 1:  # otherwise `Distribution` notes the invalid rows
        _require_valid(univariate, components)
    return univariate


def flat_copy(values: Array | float, shape: tuple[int, ...]) -> Array:
    """The `values` as floats of their own, broadcast to `shape` and flattened."""
    return np.broadcast_to(values, shape).astype(float).ravel()


def parameter_flaw(univariate: ScipyFamily, per_row: int = 1) -> Flaw | None:
    """The rows with invalid parameters. `per_row` is above 1 for the components of a mixture."""
    # SciPy's CDF is NaN for invalid parameters. A subclass's own formula need not be.
    scipy_cdf = ScipyFamily.cdf(univariate, np.zeros(univariate.size))
    is_wrong = np.isnan(scipy_cdf) | _lies_at_infinity(univariate)
    if not is_wrong.any():
        return None

    # The message shows the parameters of the first such row.
    first = is_wrong.argmax()
    given = ", ".join(f"{key} {values[first]:g}" for key, values in univariate.parameters.items())
    return Flaw(
        is_in_row=np.asarray(is_wrong.reshape(-1, per_row).any(axis=1)),
        rule=f"the parameters must be valid for {univariate.name}",
        message=f"The parameters of row {first // per_row} (counting from 0) are invalid for "
        f"{univariate.name}: {given}. Correct the prediction.",
    )


def _lies_at_infinity(univariate: ScipyFamily) -> Array:
    """The rows that an infinite parameter leaves without a distribution, which SciPy lets pass.

    An infinite shape may be sound, as t's df or truncnorm's ends are. Its quartiles tell.
    """
    is_wrong = np.isinf(univariate.loc) | np.isinf(univariate.scale)
    has_infinity = np.any([np.isinf(values) for values in univariate.parameters.values()], axis=0)
    doubtful = np.flatnonzero(has_infinity & ~is_wrong)
    if len(doubtful):
        lower, upper = univariate.take(doubtful).quantiles(np.array([0.25, 0.75]))
        has_spread = univariate.is_discrete | (lower < upper)
        is_wrong[doubtful] = ~(np.isfinite(lower) & np.isfinite(upper) & has_spread)
    return is_wrong


def _require_valid(univariate: ScipyFamily, per_row: int) -> None:
    flaw = parameter_flaw(univariate, per_row)
    if flaw:
        raise InputError(flaw.message)
