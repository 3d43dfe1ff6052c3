"""Any distribution of SciPy, torch or NumPyro.

The form holds a `Univariate`, which does the computing, and the units: y is `shift` + `scale` × a
value of the univariate. So any distribution can be rescaled, counts too.
"""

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
from harness.predictives.univariates.from_scipy import (
    univariate_of_frozen,
    univariate_of_random_variable,
)
from harness.predictives.univariates.from_tensors import (
    is_of_tensors,
    logits_of_classes,
    univariate_of_tensors,
)
from harness.predictives.univariates.grid import in_blocks
from harness.predictives.univariates.interface import Univariate, normal_scores
from harness.predictives.univariates.repaired import MovedUnivariate
from harness.predictives.univariates.validity import flaws_of

# For each coordinate, its name among a summary's arrays.
_ARRAY_OF_AXIS = {
    "predicted mean": "mean",
    "predicted sd": "sd",
    "predicted median": "median",
    "predicted width": "width",
}
# Stands in for the infinite score of a y that the distribution rules out.
_SCORE_OF_THE_IMPOSSIBLE = -ndtri(1e-300)
_WIDTH_IN_SCORES = 2 * ndtri(0.95)  # of the predicted width, from the 5% to the 95% quantile
_FEWEST_DRAWN_LEVELS = 1000  # draws are chosen among so many evenly spaced quantiles, or more
_ROUNDING_OF_A_COUNT = 1e-6  # that a change of units may leave, as a share of 1 + |count|
_LEAST_REST = 1e-12  # of the probability beside an atom, so that it can be divided by
_RANK_MARGIN = 1e-15  # at exactly 0 or 1, a normal score would be infinite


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

    def __new__(cls, d: object = None) -> Any:
        logits = logits_of_classes(d) if is_of_tensors(d) else None
        if logits is not None:
            return Categorical.from_logits(logits)
        return super().__new__(cls)

    def __init__(self, d: object) -> None:
        self._set(univariate=_univariate_of(d), shift=0.0, scale=1.0)
        flaws = flaws_of(self.univariate)
        if flaws:
            self._set(flaws=tuple(flaws))

    def __len__(self) -> int:
        return self.univariate.size

    @property
    def main_array(self) -> Array:
        """A stand-in with one row a point, since no field is an array."""
        return np.empty(len(self))

    def _take(self, rows: Array) -> Self:
        return self._with(univariate=self.univariate.take(np.arange(len(self))[rows]))

    def _quantile(self, levels: Array) -> Array:
        return self._quantiles(self.univariate, levels).T

    def _cdf(self, y: Array) -> Array:
        is_finite = np.isfinite(y)
        values = self._in_univariate_units(np.where(is_finite, y, 0.0))
        if self.univariate.is_discrete:
            values = np.floor(values)
        cdf = np.clip(self.univariate.cdf(values), 0, 1)
        return np.where(is_finite, cdf, y > 0)  # 0 at −inf, and 1 at +inf

    def rescaled(self, shift: float, scale: float) -> Self:
        return self._with(shift=shift + scale * self.shift, scale=scale * self.scale, bounds=())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """A random choice, for each point, among its quantiles at evenly spaced levels."""
        level_count = max(count, _FEWEST_DRAWN_LEVELS)
        levels = (np.arange(level_count) + rng.random()) / level_count
        values = self._quantiles(self.univariate, levels).T
        return rng.permuted(values, axis=1)[:, :count]

    def for_one_output(self) -> Predictive:
        """A `Bernoulli` if that is its family, and otherwise itself."""
        if getattr(self.univariate, "name", "") != "bernoulli" or self.scale != 1:
            return self
        if isinstance(self.univariate, LogitFamily):
            return Bernoulli.from_logits(self.univariate.logits)
        return Bernoulli(self.univariate.moments[0])

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        """The mean and the sd or, if any row lacks one, the median and the width."""
        mean_and_sd = self._mean_and_sd()
        if np.isfinite(list(mean_and_sd.values())).all():
            return mean_and_sd
        return self._median_and_width()

    def all_coordinates(self) -> dict[str, Array]:
        moments = {label: _finite_or_nan(values) for label, values in self._mean_and_sd().items()}
        return moments | self._median_and_width()

    def predicted_mean(self) -> Array:
        return _finite_or_nan(self._mean_and_sd()["predicted mean"])

    def centre_and_spread(self, target: TargetValues) -> list[Array]:
        """The mean and the sd. A row that lacks one is described by its quantiles."""
        centre, spread = self._mean_and_sd().values()
        rows = np.flatnonzero(~(np.isfinite(centre) & np.isfinite(spread)))
        if len(rows):
            median, width = self.take(rows)._median_and_width().values()
            centre[rows] = median
            spread[rows] = width / _WIDTH_IN_SCORES
        return [centre, spread]

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self._scores(self._in_univariate_units(y), seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        lower, upper = self.univariate.score_range(self._in_univariate_units(y))
        has_mass = lower < upper
        return np.where(has_mass, lower, scores), np.where(has_mass, upper, scores)

    @property
    def has_normal_tails(self) -> bool:
        return self.univariate.family == "norm"

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> Self:
        shift, scale = moves.as_line()
        return self._with(univariate=MovedUnivariate(self.univariate, shift, scale))

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["univariate"])._with(**stored)

    def _quantiles(self, univariate: Univariate, levels: Array) -> Array:
        """The quantiles of its univariate, or of some rows of it, in y's units: (levels, rows)."""
        return self._in_target_units(univariate.quantiles(levels))

    def _mean_and_sd(self) -> dict[str, Array]:
        mean, sd = self.univariate.moments
        return {"predicted mean": self._in_target_units(mean), "predicted sd": self.scale * sd}

    def _median_and_width(self) -> dict[str, Array]:
        low, median, high = self._quantiles(self.univariate, np.array([0.05, 0.5, 0.95]))
        return {"predicted median": median, "predicted width": high - low}

    def _in_target_units(self, values: Array) -> Array:
        return self.shift + self.scale * values

    def _in_univariate_units(self, y: Array) -> Array:
        """y as values of the univariate: angles at their nearest turn, and counts whole again."""
        values = self.univariate.unwrapped((y - self.shift) / self.scale)
        if not self.univariate.is_discrete:
            return values
        counts = np.rint(values)
        is_count = np.abs(values - counts) < _ROUNDING_OF_A_COUNT * (1 + np.abs(values))
        return np.where(is_count, counts, values)

    def _scores(self, values: Array, seed: int) -> Array:
        """The finite normal scores of `values` in the univariate's units."""
        if self.univariate.is_discrete:
            return finite_scores(self._randomised_scores(values, seed))
        return finite_scores(self.univariate.scores(values))

    def _randomised_scores(self, values: Array, seed: int) -> Array:
        """The normal scores of discrete values, each at random within its own step of the CDF.

        The level is P(Y ≤ y) − (1 − jitter) P(Y = y). Both its tails are computed in logs.
        """
        jitter = rank_jitter(len(values), seed)
        log_at_most, log_above = self.univariate.log_tails(values)
        # The part of the step that moves from the lower tail to the upper.
        log_moved = np.log1p(-jitter) + self.univariate.log_density(values)
        with np.errstate(invalid="ignore"):
            share_moved = np.nan_to_num(np.exp(log_moved - log_at_most))
        share_moved = np.minimum(share_moved, 1 - jitter)
        log_below = log_at_most + np.log1p(-share_moved)
        return normal_scores(log_below, np.logaddexp(log_above, log_moved))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        univariate = self.univariate
        values = self._in_univariate_units(y)
        z = self._scores(values, seed)
        low, high = self._quantiles(univariate, np.array([1 - level, 1 + level]) / 2)

        coordinates = self.coordinates()
        axes = {label: _ARRAY_OF_AXIS[label] for label in coordinates}
        points = {axes[label]: column for label, column in coordinates.items()}
        mean = self._mean_and_sd()["predicted mean"]
        if np.isfinite(mean).all():  # as it may be although an sd is not
            points["mean"] = mean

        # A density changes with the units, and a probability does not.
        log_scale = 0 if univariate.is_discrete else math.log(self.scale)
        points["low"] = low
        points["high"] = high
        points["z"] = z
        points["crps"] = self.scale * univariate.crps(values)
        points["nll"] = log_scale - univariate.log_density(values)

        if univariate.is_discrete:
            points["is_discrete"] = np.ones(len(y), dtype=bool)
        else:
            # Errors of angles go the short way round, so the prediction moves to y's own turn.
            # The axes stay where they were, so as to say nothing of y.
            turns = (y - self.shift) / self.scale - values
            if turns.any():
                points |= coordinates
                axes = {label: label for label in coordinates}
                for name in ("mean", "low", "high"):
                    points[name] = points[name] + self.scale * turns

        compact = self._compact() if for_distances else None
        summary = replace(summary_of_scores(points, level, compact), axes=axes)
        if univariate.is_discrete:
            return with_atoms(summary, self._atoms(values, ndtr(z)))
        return summary

    def _compact(self) -> CompactQuantiles:
        compact = CompactQuantiles.blank(len(self))
        for rows, block in in_blocks(self.univariate):
            compact.fill_from_quantiles(rows, self._quantiles(block, SLICE_LEVELS).T)
        return compact

    def _atoms(self, values: Array, levels: Array) -> Points:
        """Each row's atom and the rank among the rest, as `atom_points` gives them for draws.

        `values` are the targets in the univariate's units, and `levels` their randomised CDF.
        """
        # An atom has more than a quarter of the probability, so it is one of the quartiles.
        quartiles = self.univariate.quantiles(np.array([0.25, 0.5, 0.75]))
        masses = np.exp([self.univariate.log_mass(quartile) for quartile in quartiles])
        heaviest = (masses.argmax(axis=0), np.arange(len(values)))
        mass = np.where(masses[heaviest] >= LEAST_MASS, np.minimum(masses[heaviest], 1), 0.0)
        atom = np.where(mass > 0, quartiles[heaviest], np.nan)
        is_atom = values == atom

        # The distribution without the atom.
        rest_mass = np.maximum(1 - mass, _LEAST_REST)
        rest_below = levels - mass * (atom < values)
        rank = np.clip(rest_below / rest_mass, _RANK_MARGIN, 1 - _RANK_MARGIN)
        mean, _ = self.univariate.moments
        rest_mean = (mean - mass * quartiles[heaviest]) / rest_mass
        return {
            "atom": self._in_target_units(atom),
            "is_atom": is_atom,
            "atom_chance": mass,
            "rest_z": np.where(is_atom, np.nan, ndtri(rank)),
            "rest_mean": self._in_target_units(rest_mean),
        }


def finite_scores(scores: Array) -> Array:
    """The scores, with a large number in place of an infinite one. A NaN is refused."""
    wrong = np.flatnonzero(np.isnan(scores))
    if len(wrong):
        raise InputError(
            f"The distribution of row {wrong[0]} (counting from 0) gives NaN. Correct it."
        )
    return np.where(np.isinf(scores), np.sign(scores) * _SCORE_OF_THE_IMPOSSIBLE, scores)


def _finite_or_nan(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def _univariate_of(d: object) -> Univariate:
    """The univariate that stands for a distribution of any of the libraries."""
    if isinstance(d, Univariate):
        return d
    if is_of_tensors(d):
        return univariate_of_tensors(d)
    if hasattr(d, "dist") and hasattr(d, "kwds"):
        return univariate_of_frozen(d)
    if is_random_variable(d):
        return univariate_of_random_variable(d)
    raise InputError(
        "Distribution takes a batch of SciPy, torch or NumPyro distributions with their "
        f"parameters set, such as scipy.stats.t(5, loc=mean, scale=sd); got {type(d).__name__}."
    )
