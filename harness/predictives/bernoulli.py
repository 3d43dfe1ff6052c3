"""The probability of one of two classes."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logsumexp

from harness.base.arrays import Array, as_flat, as_floats, require_labels, row_blocks
from harness.base.errors import InputError
from harness.predictives.interface import Predictive
from harness.predictives.parts.distances import CompactProbability
from harness.predictives.parts.draws import (
    STORED_EXACTLY_UP_TO,
    as_draws,
    at_position,
    sorted_draws,
)
from harness.predictives.parts.names import name_of
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import EventView, Points, blank_points
from harness.stats.elementary import logistic, variances

ROUNDING = 1e-6  # by which single precision may put a probability past 0 or 1
CLASS_ONE = EventView(event="class 1", happened="y", chance="p")

_UNDERFLOW = 1e-280  # a smaller sum of probabilities is taken in logs

# The levels of `p_low` and `p_high` among the draws of p.
_LOW_LEVEL = 0.1
_HIGH_LEVEL = 0.9

# How far from 1 a sum of rounded probabilities may lie. Two decimals are off by up to 0.005 each.
_SLACK_A_CLASS = 0.006
_LARGEST_SLACK = 0.05

_SHARE_OF_ROWS_SUMMING_TO_ONE = 0.95  # above which the columns are classes
_MOST_CONSTANT_CLASSES = 20  # more columns than this, with all rows equal, are draws


@dataclass(frozen=True, eq=False, init=False)
class Bernoulli(Predictive):
    """The probability of class 1.

    Args:
        p: shape (points,), or (points, draws) for posterior draws of it.

    >>> probabilities = np.array([[0.2, 0.8], [0.6, 0.4]])  # as from predict_proba
    >>> harness.Bernoulli(probabilities[:, 1]).p
    array([0.8, 0.4])
    """

    task_kind = "classification"

    p: Array
    # The log odds of p's mean, if it came from logits. They stay exact where p rounds to 0 or 1.
    log_odds: Array | None

    def __init__(self, p: ArrayLike) -> None:
        name = name_of(p)
        if name:  # it may say which class this is about
            self._set(column_names=[name])

        p = as_floats(p, "p", keep_single=True)
        has_draws = p.ndim == 2 and p.shape[1] > 1
        p = as_draws(p, "p", least=2) if has_draws else as_flat(p, "p")
        self._check(np.isfinite(p), p, "p must be finite")
        p = as_probabilities(self, p)
        if has_draws and are_classes(p):
            raise InputError(
                f"The {p.shape[1]} columns of p sum to 1, so they are classes, as from "
                "predict_proba or a softmax, and not draws. Pass them to Categorical, or pass the "
                "column of one class alone: p[:, 1]."
            )
        self._set(p=p, log_odds=None)

    @classmethod
    def from_logits(cls, logits: ArrayLike) -> Self:
        """From log odds of shape (points,) or (points, draws), which may be infinite."""
        logits = as_floats(logits, "logits")
        p = np.empty(logits.shape)
        log_odds = np.empty(logits.shape[:1])
        if logits.ndim and logits.size:
            for rows in row_blocks(len(logits), width=logits[0].size):
                p[rows] = logistic(logits[rows])
                log_odds[rows] = _log_odds_of_mean(logits[rows], p[rows])

        # Flaws are named after what was given: the logits, and not p.
        predictive = cls(sealed(p))._with(flaws=())
        predictive._check(~np.isnan(logits), logits, "logits must be numbers")
        return predictive._with(log_odds=log_odds)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return copy.copy(self)  # nobody can edit its arrays, which may be large

    def _take(self, rows: Array) -> Self:
        log_odds = None if self.log_odds is None else self.log_odds[rows]
        return self._with(p=sealed(self.p[rows]), log_odds=log_odds)

    def rescaled(self, shift: float, scale: float) -> "Bernoulli":
        return self  # labels have no units

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return (rng.random((len(self), count)) < self._mean()[:, None]).astype(float)

    def probabilities(self, rows: slice | Array) -> Array:
        """Both classes' probabilities in some rows, shape (rows, 2), as from a Categorical."""
        p = self._mean()[rows]
        return np.column_stack([1 - p, p])

    def with_probabilities(self, p: Array) -> "Bernoulli":
        """A prediction with these probabilities of both classes, shape (points, 2)."""
        return Bernoulli(p[:, 1])

    def stored_fields(self) -> dict[str, Any]:
        p = self.p
        if p.ndim == 1 or p.size <= STORED_EXACTLY_UP_TO:
            return {"p": p, "log_odds": self.log_odds}
        # The signed distance to the nearer of 0 and 1 keeps both tails in single precision.
        tail = np.where(p > 0.5, -(1 - p), np.abs(p)).astype(np.float32)
        return {"tail": tail, "log_odds": self.log_odds}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        tail = stored.get("tail")
        # A negative distance, −0.0 included, is measured from 1.
        p = stored["p"] if tail is None else np.signbit(tail) + tail.astype(float)
        return cls(sealed(p))._with(log_odds=stored["log_odds"])

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        require_labels(y, "y")
        p = self._mean()
        points = {"p": p, "nll": -self._log_probability(y, p)}
        if self.p.ndim == 2:
            points |= self._spread_of_draws()
        return Summary(points, [CLASS_ONE], CompactProbability(p), axes={"predicted p": "p"})

    def _spread_of_draws(self) -> Points:
        """The sd and a central interval of each point's draws of p."""
        spread = blank_points(len(self))
        last = self.p.shape[1] - 1
        for rows in row_blocks(*self.p.shape):
            draws = sorted_draws(self.p[rows])
            spread["p_sd"][rows] = np.sqrt(variances(draws) * (last + 1) / last)
            spread["p_low"][rows] = at_position(draws, _LOW_LEVEL * last)
            spread["p_high"][rows] = at_position(draws, _HIGH_LEVEL * last)
        return spread

    def _log_probability(self, y: Array, p: Array) -> Array:
        """The log probability of each label y, from the log odds if they were kept."""
        if self.log_odds is not None:
            return log_expit(np.where(y == 1, self.log_odds, -self.log_odds))
        with np.errstate(divide="ignore"):
            return np.where(y == 1, np.log(p), np.log1p(-p))

    def _mean(self) -> Array:
        """Each point's probability of class 1, averaged over any draws."""
        return self.p.mean(axis=1, dtype=float) if self.p.ndim == 2 else self.p


def _log_odds_of_mean(logits: Array, p: Array) -> Array:
    """log(Σ p / Σ (1 − p)) of each row, with sums over its draws. `p` is that of the `logits`."""
    draws = logits.reshape(len(logits), -1)
    if draws.shape[1] == 1:
        return draws[:, 0]
    for_one = p.reshape(draws.shape).sum(axis=1)
    for_zero = logistic(-draws).sum(axis=1)  # 1 − p would lose a small chance to rounding
    with np.errstate(divide="ignore"):
        log_odds = np.log(for_one) - np.log(for_zero)

    is_far = np.minimum(for_one, for_zero) < _UNDERFLOW
    if is_far.any():
        far = draws[is_far]
        log_odds[is_far] = logsumexp(log_expit(far), axis=1) - logsumexp(log_expit(-far), axis=1)
    return log_odds


def as_probabilities(predictive: Predictive, p: Array) -> Array:
    """p, with values that were rounded just past 0 or 1 moved back. Others are noted as flaws."""
    if p.size and not (p.min() >= 0 and p.max() <= 1):
        is_near = (p >= -ROUNDING) & (p <= 1 + ROUNDING)
        predictive._check(is_near, p, "p must lie between 0 and 1")
        return np.where(is_near, np.clip(p, 0, 1), p)
    return p


def rounding_slack(classes: int) -> float:
    """How far from 1 half precision, or two decimals, may leave a sum of probabilities."""
    return min(_SLACK_A_CLASS * classes, _LARGEST_SLACK)


def are_classes(p: Array) -> bool:
    """Whether the columns of p sum to 1, and so are classes and not draws."""
    columns = p.shape[1]
    sums_to_one = np.abs(p.sum(axis=1, dtype=float) - 1) <= rounding_slack(columns)
    if not np.mean(sums_to_one) > _SHARE_OF_ROWS_SUMMING_TO_ONE:
        return False
    # Many equal rows are the draws of a constant p, whose sum may be 1 by chance.
    if np.ptp(p) == 0:
        return False
    return columns <= _MOST_CONSTANT_CLASSES or bool(np.ptp(p, axis=0).any())
