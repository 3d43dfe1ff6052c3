"""Scores of how well uncertainty orders rows. None of them is a mean over the rows.

Risk against coverage asks whether the rows that a method is least sure of are those that it gets
wrong. `shift_auroc` asks whether they are those that lie away from its data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.predictives import Bernoulli, Categorical, Predictive
from harness.predictives.parts.uncertainty import entropy
from harness.predictives.parts.views import Points, top_label
from harness.scoring.metrics.registry import declare, metric
from harness.scoring.metrics.scores import UNCERTAINTY

# Values this close, relative to their size, differ by rounding alone, and are tied.
_ROUNDING = 1e-10
# A width is the difference of two ends, which may be far larger than it, and have few digits.
_ROUNDING_OF_WIDTHS = 1e-3


@dataclass(frozen=True)
class RiskCoverage:
    """The rows' losses, and how unsure the prediction was of each. Both have shape (points,).

    The loss is the squared error, or for labels 1 where the likeliest is wrong.
    """

    losses: Array
    doubts: Array

    @classmethod
    def of(cls, points: Points) -> Self | None:
        """Read both from a summary's arrays of one output. None without a centre or a spread."""
        if "confidence" in points:
            return cls(1.0 - points["right"], 1 - points["confidence"])
        if "p" in points:
            right, _ = top_label(points["y"], points["p"])
            return cls(1 - right, np.minimum(points["p"], 1 - points["p"]))

        centre = _centre(points)
        spread = _first_of(points, "sd", "width", "predicted width")
        if centre is None or spread is None:
            return None
        if "sd" not in points and _is_one_width(spread):
            spread = np.ones(len(spread))
        return cls((points["y"] - centre) ** 2, spread)

    def risks(self) -> Array:
        """The mean loss of the k surest rows, for k from 1 to all.

        Tied rows each count with the mean loss of their tie, which gives the average over all the
        orders that they could come in. So a constant sd gives the flat line of a random order.
        """
        order = np.argsort(self.doubts)
        losses = self.losses[order]
        is_step = _are_steps(self.doubts[order])
        if is_step.all():
            return _running_mean(losses)
        ranks = np.concatenate([[0], np.cumsum(is_step)])
        sizes = np.bincount(ranks)
        mean_losses = np.bincount(ranks, losses) / sizes
        return _running_mean(np.repeat(mean_losses, sizes))

    def best_risks(self) -> Array:
        """As `risks`, had the rows been ordered by their losses themselves."""
        return _running_mean(np.sort(self.losses))


@metric("AURC", "lower", (UNCERTAINTY, 0))
def aurc(risk_coverage: RiskCoverage) -> float:
    """Area under risk against coverage: the mean loss of the surest rows, over all shares kept.

    The mean over k = 1, …, n of the mean loss of the k surest rows.
    """
    return risk_coverage.risks().mean()


def _centre(points: Points) -> Array | None:
    """The point prediction whose error counts as the loss, if the form has one.

    Quantiles without a median have the middle of their central interval, as an interval has.
    """
    centre = _first_of(points, "mean", "median", "predicted median", "predicted centre")
    if centre is None and "wis" in points and "low" in points:
        return points["low"] / 2 + points["high"] / 2
    return centre


def _first_of(points: Points, *names: str) -> Array | None:
    return next((points[name] for name in names if name in points), None)


def _is_one_width(widths: Array) -> bool:
    """Whether all are the same but for rounding, as those of split conformal prediction are."""
    return bool(widths.max() <= widths.min() * (1 + _ROUNDING_OF_WIDTHS))


def _running_mean(values: Array) -> Array:
    return np.cumsum(values) / np.arange(1, len(values) + 1)


def _are_steps(rising: Array) -> Array:
    """Whether each sorted value but the first exceeds the one before it by more than rounding."""
    return rising[1:] > rising[:-1] * (1 + _ROUNDING)


def _dense_ranks(values: Array) -> Array:
    """Each value's rank among the distinct ones, from 0. The values must not be negative."""
    order = np.argsort(values)
    is_step = _are_steps(values[order])
    ranks = np.empty(len(values), dtype=int)
    ranks[order] = np.concatenate([[0], np.cumsum(is_step)])
    return ranks


# ---- Telling a shifted set from the ordinary rows

SHIFT_AUROC = "shift_auroc"
SHIFT_AUROC_OF_TOTAL = "shift_auroc_of_total"
SHIFT_AUROC_IS_EPISTEMIC = "shift_auroc_is_epistemic"

declare(
    SHIFT_AUROC,
    "Shift AUROC",
    "higher",
    "chance that a shifted row is more uncertain than an ordinary one, by the epistemic part "
    "where there is one, else by the total",
    decimals=3,
)
declare(
    SHIFT_AUROC_OF_TOTAL,
    "Shift AUROC of total",
    "higher",
    "the same by the total uncertainty, for every method",
    decimals=3,
)
declare(
    SHIFT_AUROC_IS_EPISTEMIC,
    "By epistemic",
    meaning="1 where Shift AUROC is by the epistemic part, and 0 where it is by the total",
    decimals=0,
)


def shift_metrics(
    ordinary: Predictive, shifted: Predictive, ordinary_parts: Points, shifted_parts: Points
) -> dict[str, float]:
    """The three metrics above, from one fit's predictions of two sets. They need no targets.

    The parts are as `uncertainty_at` gives them. The result is empty for a form without a spread.
    """
    totals = _totals([ordinary, shifted])
    if totals is None:
        return {}
    of_total = shift_auroc(*totals)

    of_ordinary = _epistemic(ordinary_parts)
    of_shifted = _epistemic(shifted_parts)
    is_epistemic = bool(of_ordinary and of_shifted)
    value = of_total
    if is_epistemic:
        value = shift_auroc(np.column_stack(of_ordinary), np.column_stack(of_shifted))
    return {
        SHIFT_AUROC: value,
        SHIFT_AUROC_OF_TOTAL: of_total,
        SHIFT_AUROC_IS_EPISTEMIC: float(is_epistemic),
    }


def shift_auroc(ordinary: Array, shifted: Array) -> float:
    """P(a shifted row's uncertainty > an ordinary row's) + P(they are tied) / 2.

    Both have shape (points,), or (points, outputs). Several outputs are summed, each in units of
    its mean on the ordinary rows, so that their own units do not matter.
    """
    both = np.concatenate([ordinary, shifted], dtype=float)
    both = both.reshape(len(both), -1)
    if both.shape[1] > 1:
        units = ordinary.mean(axis=0)
        both = both / np.where(units > 0, units, 1.0)
    ranks = _dense_ranks(both.sum(axis=1))
    of_ordinary, of_shifted = np.split(ranks, [len(ordinary)])

    # For each distinct uncertainty: the ordinary rows that have it, and those that have less.
    tied = np.bincount(of_ordinary, minlength=ranks.max() + 1)
    below = np.cumsum(tied) - tied
    return float(np.mean(below[of_shifted] + tied[of_shifted] / 2) / len(ordinary))


def _epistemic(parts: Points) -> list[Array]:
    """The epistemic uncertainty, as one array an output. Empty where the fit has only a total."""
    return [values for name, values in parts.items() if name.startswith("epistemic")]


def _totals(predictives: Sequence[Predictive]) -> list[Array] | None:
    """Each predictive's total uncertainty by row. None for a form without a spread.

    All get the same measure: the entropy of classes, or the variance, or else the width.
    """
    of_classes = [one for one in predictives if isinstance(one, Bernoulli | Categorical)]
    if of_classes:
        return [entropy(predictive.probabilities(slice(None))) for predictive in of_classes]

    sds = [_spreads(predictive, "predicted sd") for predictive in predictives]
    if all(np.isfinite(sd).all() for sd in sds):
        return [sd**2 for sd in sds]

    widths = [_spreads(predictive, "predicted width") for predictive in predictives]
    together = np.concatenate(widths)
    if not np.isfinite(together).any():
        return None
    if _is_one_width(together):
        return [np.ones_like(width) for width in widths]
    return widths


def _spreads(predictive: Predictive, coordinate: str) -> Array:
    """The sd or the width that `coordinate` names: (points, outputs), infinite where absent."""
    missing = np.full(len(predictive), np.nan)
    outputs = predictive.marginals()
    columns = [output.all_coordinates().get(coordinate, missing) for output in outputs]
    spreads = np.column_stack(columns)
    return np.where(np.isnan(spreads), np.inf, spreads)
