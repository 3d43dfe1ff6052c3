"""SciPy's named families, which stand for those of torch and NumPyro too."""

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

Generator: TypeAlias = stats.rv_continuous | stats.rv_discrete

_AGREEMENT = 0.02  # between two logs of a tail, within which SciPy's has not been rounded away


@dataclass(frozen=True, eq=False)
class ScipyFamily(Univariate):
    """One of `scipy.stats`' named families, with one value of each parameter a point."""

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
        return replace(self, parameters={name: v[rows] for name, v in self.parameters.items()})

    def rescaled(self, shift: Array, factor: Array) -> Self:
        """The law of shift + factor × Y, for a continuous Y and factors above 0."""
        moved = {"loc": shift + factor * self.loc, "scale": factor * self.scale}
        return replace(self, parameters=self.parameters | moved)

    def support(self) -> tuple[Array, Array]:
        low, high = self._call("support")
        return np.broadcast_to(low * 1.0, self.size), np.broadcast_to(high * 1.0, self.size)

    def cdf(self, y: Array) -> Array:
        return self._call("cdf", y)

    def log_density(self, y: Array) -> Array:
        return self._call("logpmf" if self.is_discrete else "logpdf", y)

    def log_far_tail(self, y: Array, side: int) -> Array:
        """SciPy's own is the more exact in some families, and saturates in others."""
        summed = super().log_far_tail(y, side)
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.log(np.maximum(self._call("sf" if side == UPPER else "cdf", y), 0))
            return np.where(np.isinf(summed) | (np.abs(own - summed) < _AGREEMENT), own, summed)

    def quantiles(self, levels: Array) -> Array:
        """Quantile functions are slow, so a shape that all points share is computed once."""
        if not self._has_quantile_function:
            return super().quantiles(levels)
        shapes = self._shapes
        if self._has_one_shape:
            shapes = {name: values[:1] for name, values in shapes.items()}
        with np.errstate(all="ignore"):
            standard = self.generator.ppf(levels.reshape(len(levels), -1), **shapes)
        return self.loc + self.scale * standard

    def values_at(self, scores: Array) -> Array:
        """Points that differ only in `loc` and `scale` share one curve, which is tabulated."""
        is_worth_a_table = scores.size >= WORTH_A_TABLE and not self.is_discrete
        if is_worth_a_table and self._has_quantile_function and self._has_one_shape:
            return self.loc + self.scale * tabulated(self._standard_values_at, scores)
        return super().values_at(scores)

    def _standard_values_at(self, scores: Array) -> Array:
        """Of the first point's shape with `loc` 0 and `scale` 1, for a flat array of scores."""
        shapes = {name: values[:1] for name, values in self._shapes.items()}
        standard = replace(self, parameters=shapes | {"loc": np.zeros(1)})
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
        """SciPy's own, unless it has rounded to the end of the support."""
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
        """The parameters besides `loc` and `scale`."""
        return {name: v for name, v in self.parameters.items() if name not in ("loc", "scale")}

    @property
    def _has_one_shape(self) -> bool:
        return all((values == values[:1]).all() for values in self._shapes.values())

    @property
    def _has_quantile_function(self) -> bool:
        """A family states one as `_ppf`. Without it, SciPy solves for one value at a time."""
        base = stats.rv_discrete if self.is_discrete else stats.rv_continuous
        return type(self.generator)._ppf is not base._ppf

    def _call(self, function: str, *values: Array) -> Any:
        with np.errstate(all="ignore"):
            return getattr(self.generator, function)(*values, **self.parameters)


@dataclass(frozen=True, eq=False)
class CustomFamily(HoldsCode, ScipyFamily):
    """A user's own subclass of `rv_continuous` or `rv_discrete`."""

    own: Generator

    @property
    def generator(self) -> Generator:
        return self.own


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
    """Von Mises' law, cut open opposite its centre. SciPy's circular CDF leaves [0, 1]."""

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
        if self.name == "nbinom":
            successes = np.broadcast_to(self._trials, y.shape)
            failures = y
        else:
            successes = y
            failures = self._trials - y
        # With p = 1/2 every sequence of trials is equally likely, which leaves their number.
        fair = ScipyFamily(self.name, self.parameters | {"p": np.full(self.size, 0.5)})
        logs = fair.log_density(y) + (successes + failures) * math.log(2)
        for count, logits in ((successes, self.logits), (failures, -self.logits)):
            logs += count * np.where(count > 0, log_expit(logits), 0)
        return logs

    def _moments(self) -> tuple[Array, Array]:
        p = expit(self.logits)
        q = expit(-self.logits)
        if self.name == "nbinom":
            with np.errstate(divide="ignore", over="ignore"):
                return self._trials * q / p, np.sqrt(self._trials * q) / p
        return self._trials * p, np.sqrt(self._trials * p * q)

    @property
    def _trials(self) -> Array:
        """Or, for `nbinom`, the successes to wait for."""
        return self.parameters.get("n", np.ones(self.size))


def named_family(
    name: str,
    parameters: Mapping[str, Array | float],
    shape: tuple[int, ...],
    own: Generator | None = None,
) -> ScipyFamily:
    """A checked law with copies of the `parameters`, among which `logits` may stand for `p`."""
    arrays = {key: flat_copy(values, shape) for key, values in parameters.items()}
    law: ScipyFamily
    if own is not None:
        law = CustomFamily(name, arrays, own)
    elif "logits" in arrays:
        logits = arrays.pop("logits")
        law = LogitFamily(name, arrays | {"p": expit(logits)}, logits)
    elif name == "norm":
        law = NormalFamily(name, arrays)
    elif name == "vonmises":
        law = AngleFamily("vonmises_line", arrays)
    else:
        law = ScipyFamily(name, arrays)
    components = math.prod(shape[1:])
    if components > 1:  # otherwise `Distribution` notes the invalid rows
        _require_valid(law, components)
    return law


def flat_copy(values: Array | float, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(values, shape).astype(float).ravel()


def parameter_flaw(law: ScipyFamily, per_row: int = 1) -> Flaw | None:
    """The rows with invalid parameters. `per_row` is above 1 for the components of a mixture."""
    is_wrong = np.isnan(ScipyFamily.cdf(law, np.zeros(law.size))) | _lies_at_infinity(law)
    if not is_wrong.any():
        return None
    first = is_wrong.argmax()
    given = ", ".join(f"{key} {values[first]:g}" for key, values in law.parameters.items())
    return Flaw(
        np.asarray(is_wrong.reshape(-1, per_row).any(axis=1)),
        f"the parameters must be valid for {law.name}",
        f"The parameters of row {first // per_row} (counting from 0) are invalid for "
        f"{law.name}: {given}. Correct the prediction.",
    )


def _lies_at_infinity(law: ScipyFamily) -> Array:
    """The rows that an infinite parameter leaves without a distribution, which SciPy lets pass.

    An infinite shape may be sound, as t's df or truncnorm's ends are. Its quartiles tell.
    """
    is_wrong = np.isinf(law.loc) | np.isinf(law.scale)
    has_infinity = np.any([np.isinf(values) for values in law.parameters.values()], axis=0)
    doubtful = np.flatnonzero(has_infinity & ~is_wrong)
    if len(doubtful):
        lower, upper = law.take(doubtful).quantiles(np.array([0.25, 0.75]))
        has_spread = law.is_discrete | (lower < upper)
        is_wrong[doubtful] = ~(np.isfinite(lower) & np.isfinite(upper) & has_spread)
    return is_wrong


def _require_valid(law: ScipyFamily, per_row: int) -> None:
    flaw = parameter_flaw(law, per_row)
    if flaw:
        raise InputError(flaw.message)
