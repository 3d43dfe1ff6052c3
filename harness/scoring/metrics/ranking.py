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
        """From a summary's arrays of one output. None where they hold no centre or no spread."""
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
        ties = _ties(self.doubts)
        sizes = np.bincount(ties)
        mean_losses = np.bincount(ties, self.losses) / sizes
        return _running_mean(np.repeat(mean_losses, sizes))

    def best_risks(self) -> Array:
        """As `risks`, had the rows been ordered by their losses themselves."""
        return _running_mean(np.sort(self.losses))


@metric("AURC", "lower", (UNCERTAINTY, 0))
def aurc(risk_coverage: RiskCoverage) -> float:
    """Area under risk against coverage: the mean loss of the surest rows, over all shares kept."""
    return risk_coverage.risks().mean()


def _centre(points: Points) -> Array | None:
    """Quantiles without a median have the middle of their central interval, as an interval has."""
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


def _ties(values: Array) -> Array:
    """For values of 0 or more, each one's place among the distinct ones, counting from 0."""
    order = np.argsort(values)
    rising = values[order]
    is_step = rising[1:] > rising[:-1] * (1 + _ROUNDING)
    places = np.empty(len(values), dtype=int)
    places[order] = np.concatenate([[0], np.cumsum(is_step)])
    return places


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

    epistemic = [_epistemic(ordinary_parts), _epistemic(shifted_parts)]
    is_epistemic = all(epistemic)
    value = shift_auroc(*map(np.column_stack, epistemic)) if is_epistemic else of_total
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
    ties = _ties(both.sum(axis=1))
    of_ordinary, of_shifted = np.split(ties, [len(ordinary)])

    tied = np.bincount(of_ordinary, minlength=ties.max() + 1)
    below = np.cumsum(tied) - tied
    return float(np.mean(below[of_shifted] + tied[of_shifted] / 2) / len(ordinary))


def _epistemic(parts: Points) -> list[Array]:
    """One array an output."""
    return [values for name, values in parts.items() if name.startswith("epistemic")]


def _totals(predictives: Sequence[Predictive]) -> list[Array] | None:
    """Of each set, by one measure: the entropy, the variance, or else the width."""
    if isinstance(predictives[0], Bernoulli | Categorical):
        labelled = [each for each in predictives if isinstance(each, Bernoulli | Categorical)]
        return [entropy(each.probabilities(slice(None))) for each in labelled]

    sds = [_spreads(each, "predicted sd") for each in predictives]
    if all(np.isfinite(each).all() for each in sds):
        return [each**2 for each in sds]
    widths = [_spreads(each, "predicted width") for each in predictives]
    together = np.concatenate(widths)
    if not np.isfinite(together).any():
        return None
    return [np.ones_like(each) for each in widths] if _is_one_width(together) else widths


def _spreads(predictive: Predictive, label: str) -> Array:
    """One of its coordinates, shape (points, outputs). It is infinite where a row has none."""
    missing = np.full(len(predictive), np.nan)
    columns = [each.all_coordinates().get(label, missing) for each in predictive.marginals()]
    spreads = np.column_stack(columns)
    return np.where(np.isnan(spreads), np.inf, spreads)
