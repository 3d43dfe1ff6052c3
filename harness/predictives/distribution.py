"""Any distribution of SciPy, torch or NumPyro."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives.bernoulli import Bernoulli
from harness.predictives.categorical import Categorical
from harness.predictives.interface import Predictive
from harness.predictives.parts.atoms import LEAST_MASS, with_atoms
from harness.predictives.parts.distances import SLICE_LEVELS, CompactQuantiles
from harness.predictives.parts.jitter import rank_jitter
from harness.predictives.parts.repairs import QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.parts.views import Points
from harness.predictives.univariates.copies import is_random_variable
from harness.predictives.univariates.families import LogitFamily
from harness.predictives.univariates.from_scipy import law_of_frozen, law_of_random_variable
from harness.predictives.univariates.from_tensors import (
    is_of_tensors,
    law_of_tensors,
    logits_of_classes,
)
from harness.predictives.univariates.grid import in_blocks
from harness.predictives.univariates.interface import Univariate, normal_scores
from harness.predictives.univariates.repaired import MovedUnivariate
from harness.predictives.univariates.validity import flaws_of

_ARRAY_OF_AXIS = {
    "predicted mean": "mean",
    "predicted sd": "sd",
    "predicted median": "median",
    "predicted width": "width",
}
# Stands in for the infinite score of a y that the distribution rules out.
_SCORE_OF_THE_IMPOSSIBLE = -ndtri(1e-300)
_WIDTH_IN_SCORES = 2 * ndtri(0.95)


@dataclass(frozen=True, eq=False, init=False)
class Distribution(Predictive):
    """One distribution a point, continuous or discrete, judged by its own CDF and density.

    Args:
        d: a SciPy, torch or NumPyro distribution of y whose parameters have shape (points,). A
            categorical one, whose classes have no order, gives a `Categorical`.

    >>> from scipy import stats
    >>> counts = harness.Distribution(stats.poisson([1.0, 4.0]))
    >>> round(harness.evaluate([0, 1], [0, 0], counts).metrics["nll"], 6)
    2.5
    """

    takes_any_shape = True

    univariate: Univariate
    shift: float
    scale: float

    def __new__(cls, d: Any = None) -> Any:
        logits = logits_of_classes(d) if is_of_tensors(d) else None
        return super().__new__(cls) if logits is None else Categorical.from_logits(logits)

    def __init__(self, d: Any) -> None:
        self._set(univariate=_univariate_of(d), shift=0.0, scale=1.0)
        if flaws := flaws_of(self.univariate):
            self._set(flaws=tuple(flaws))

    def __len__(self) -> int:
        return self.univariate.size

    @property
    def main_array(self) -> Array:
        return np.empty(len(self))

    def _take(self, rows: Array) -> Self:
        return self._with(univariate=self.univariate.take(np.arange(len(self))[rows]))

    def _quantile(self, levels: Array) -> Array:
        return self._quantiles(self.univariate, levels).T

    def _cdf(self, y: Array) -> Array:
        is_finite = np.isfinite(y)
        own = self._in_law_units(np.where(is_finite, y, 0.0))
        if self.univariate.is_discrete:
            own = np.floor(own)
        return np.where(is_finite, np.clip(self.univariate.cdf(own), 0, 1), y > 0)

    def rescaled(self, shift: float, scale: float) -> Self:
        return self._with(shift=shift + scale * self.shift, scale=scale * self.scale, bounds=())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        levels = (np.arange(max(count, 1000)) + rng.random()) / max(count, 1000)
        values = self._quantiles(self.univariate, levels).T
        return rng.permuted(values, axis=1)[:, :count]

    def for_one_output(self) -> Predictive:
        if getattr(self.univariate, "name", "") != "bernoulli" or self.scale != 1:
            return self
        if isinstance(self.univariate, LogitFamily):
            return Bernoulli.from_logits(self.univariate.logits)
        return Bernoulli(self.univariate.moments[0])

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        by_moments = self._by_moments()
        if np.isfinite(list(by_moments.values())).all():
            return by_moments
        return self._by_quantiles()

    def all_coordinates(self) -> dict[str, Array]:
        by_moments = self._by_moments()
        known = {label: np.where(np.isfinite(v), v, np.nan) for label, v in by_moments.items()}
        return known | self._by_quantiles()

    def predicted_mean(self) -> Array:
        mean = self._by_moments()["predicted mean"]
        return np.where(np.isfinite(mean), mean, np.nan)

    def centre_and_spread(self, target: TargetValues) -> list[Array]:
        """The mean and the sd. A row that lacks one is described by its quantiles."""
        centre, spread = self._by_moments().values()
        rows = np.flatnonzero(~(np.isfinite(centre) & np.isfinite(spread)))
        if len(rows):
            median, width = self.take(rows)._by_quantiles().values()
            centre[rows] = median
            spread[rows] = width / _WIDTH_IN_SCORES
        return [centre, spread]

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self._scores(self._in_law_units(y), seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        lower, upper = self.univariate.score_range(self._in_law_units(y))
        has_mass = lower < upper
        return np.where(has_mass, lower, scores), np.where(has_mass, upper, scores)

    @property
    def has_normal_tails(self) -> bool:
        return self.univariate.family == "norm"

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> Self:
        return self._with(univariate=MovedUnivariate(self.univariate, *moves.as_line()))

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["univariate"])._with(**stored)

    def _quantiles(self, univariate: Univariate, levels: Array) -> Array:
        """Of the univariate, or of some of its rows, in the units of y."""
        return self.shift + self.scale * univariate.quantiles(levels)

    def _by_moments(self) -> dict[str, Array]:
        mean, sd = self.univariate.moments
        return {"predicted mean": self.shift + self.scale * mean, "predicted sd": self.scale * sd}

    def _by_quantiles(self) -> dict[str, Array]:
        low, median, high = self._quantiles(self.univariate, np.array([0.05, 0.5, 0.95]))
        return {"predicted median": median, "predicted width": high - low}

    def _in_law_units(self, y: Array) -> Array:
        own = self.univariate.unwrapped((y - self.shift) / self.scale)
        if not self.univariate.is_discrete:
            return own
        is_whole_but_for_rounding = np.abs(own - np.rint(own)) < 1e-6 * (1 + np.abs(own))
        return np.where(is_whole_but_for_rounding, np.rint(own), own)

    def _scores(self, own: Array, seed: int) -> Array:
        if self.univariate.is_discrete:
            return finite_scores(self._randomised_scores(own, seed))
        return finite_scores(self.univariate.scores(own))

    def _randomised_scores(self, own: Array, seed: int) -> Array:
        """A discrete y lies at random within its own step of the CDF."""
        jitter = rank_jitter(len(own), seed)
        log_at_most, log_above = self.univariate.log_tails(own)
        log_moved = np.log1p(-jitter) + self.univariate.log_density(own)
        with np.errstate(invalid="ignore"):
            share_moved = np.minimum(np.nan_to_num(np.exp(log_moved - log_at_most)), 1 - jitter)
        log_below = log_at_most + np.log1p(-share_moved)
        return normal_scores(log_below, np.logaddexp(log_above, log_moved))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        univariate = self.univariate
        own = self._in_law_units(y)
        z = self._scores(own, seed)
        low, high = self._quantiles(univariate, np.array([1 - level, 1 + level]) / 2)
        along = self.coordinates()
        axes = {label: _ARRAY_OF_AXIS[label] for label in along}
        points = {axes[label]: values for label, values in along.items()}
        mean = self._by_moments()["predicted mean"]
        if np.isfinite(mean).all():  # as it may be although an sd is not
            points["mean"] = mean
        points |= {"low": low, "high": high, "z": z, "crps": self.scale * univariate.crps(own)}
        points["nll"] = (
            0 if univariate.is_discrete else math.log(self.scale)
        ) - univariate.log_density(own)
        if univariate.is_discrete:
            points["is_discrete"] = np.ones(len(y), dtype=bool)
        elif (turns := (y - self.shift) / self.scale - own).any():
            # Errors of angles go the short way round. The axes stay, so as to say nothing of y.
            points |= along | {n: points[n] + self.scale * turns for n in ("mean", "low", "high")}
            axes = {label: label for label in along}
        summary = summary_of_scores(points, level, self._compact() if for_distances else None)
        summary = replace(summary, axes=axes)
        return with_atoms(summary, self._atoms(own, ndtr(z))) if univariate.is_discrete else summary

    def _compact(self) -> CompactQuantiles:
        compact = CompactQuantiles.blank(len(self))
        for rows, block in in_blocks(self.univariate):
            compact.fill_from_quantiles(rows, self._quantiles(block, SLICE_LEVELS).T)
        return compact

    def _atoms(self, own: Array, below: Array) -> Points:
        """As `atom_points` gives them for draws. An atom holds one of the quartiles."""
        candidates = self.univariate.quantiles(np.array([0.25, 0.5, 0.75]))
        masses = np.exp([self.univariate.log_mass(each) for each in candidates])
        best = masses.argmax(axis=0), np.arange(len(own))
        mass = np.where(masses[best] >= LEAST_MASS, np.minimum(masses[best], 1), 0.0)
        atom = np.where(mass > 0, candidates[best], np.nan)
        rest = np.maximum(1 - mass, 1e-12)
        rank = np.clip((below - mass * (atom < own)) / rest, 1e-15, 1 - 1e-15)
        rest_mean = (self.univariate.moments[0] - mass * candidates[best]) / rest
        return {
            "atom": self.shift + self.scale * atom,
            "is_atom": own == atom,
            "atom_chance": mass,
            "rest_z": np.where(own == atom, np.nan, ndtri(rank)),
            "rest_mean": self.shift + self.scale * rest_mean,
        }


def finite_scores(scores: Array) -> Array:
    wrong = np.flatnonzero(np.isnan(scores))
    if len(wrong):
        raise InputError(
            f"The distribution of row {wrong[0]} (counting from 0) gives NaN. Correct it."
        )
    return np.where(np.isinf(scores), np.sign(scores) * _SCORE_OF_THE_IMPOSSIBLE, scores)


def _univariate_of(d: Any) -> Univariate:
    if isinstance(d, Univariate):
        return d
    if is_of_tensors(d):
        return law_of_tensors(d)
    if hasattr(d, "dist") and hasattr(d, "kwds"):
        return law_of_frozen(d)
    if is_random_variable(d):
        return law_of_random_variable(d)
    raise InputError(
        "Distribution takes a batch of SciPy, torch or NumPyro distributions with their "
        f"parameters set, such as scipy.stats.t(5, loc=mean, scale=sd); got {type(d).__name__}."
    )
