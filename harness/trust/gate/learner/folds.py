"""Fit a trend and boosted trees in each fold, and stop the boosters by the held-out rows."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.trust.gate.learner.boosters import trees_of
from harness.trust.gate.learner.losses import Booster, Loss
from harness.trust.gate.learner.trees import LEAVES, Trees
from harness.trust.gate.learner.trend import fit_trend

_MOST_PROBES = 200  # rows at which the trees that we read are checked
# Trees cut a column at `_STEPS` equal steps on each side of 0, which reach to `_REACH` sds.
_STEPS = 50
_REACH = 3.0
_BOOSTING = {
    "max_leaf_nodes": LEAVES,
    "learning_rate": 0.15,
    "min_samples_leaf": 30,
    "l2_regularization": 10.0,
    "max_bins": 2 * _STEPS + 1,
    "early_stopping": True,
    "n_iter_no_change": 14,
    "random_state": 0,
}


@dataclass(frozen=True)
class Boosted:
    """A fitted booster, or None where the targets did not vary.

    scores: minus the total loss of the held rows, after 0, 1, 2, ... trees.
    """

    booster: "Booster | None"
    scores: Array


class Fold:
    """What is learned from the rows that are not held: a trend, and boosters.

    Args:
        x: the inputs as normal scores, shape (rows, inputs).
        is_held: the mask of the rows that are held out.
        target: what the `loss` is about in each row, such as its normal score.
        start: each row's estimate so far, to which the trend and the trees add.
        inflation: so many dependent rows count as one.

    Attributes:
        slopes: of the trend, one an input.
        trend: its value in every row, without the intercept.
        x: the inputs, with the trend as a last column.
    """

    def __init__(
        self, x: Array, is_held: Array, target: Array, start: Array, loss: Loss, inflation: float
    ) -> None:
        self.is_held = is_held
        self._target = target
        self._start = start
        self._loss = loss

        seen = ~is_held
        self._intercept, self.slopes = fit_trend(
            x[seen], target[seen], start[seen], loss, inflation
        )
        self.trend = x @ self.slopes
        self.x = np.column_stack([x, self.trend])

        # Rounded here, since the booster's own binning takes longer than its trees.
        sds = np.r_[np.ones(x.shape[1]), self.trend.std() or 1.0]
        step = _REACH / _STEPS * sds
        self._binned = np.clip(np.rint(self.x / step), -_STEPS, _STEPS) * step
        # Cuts lie on these steps or halfway between two, so a quarter step is clear of them all.
        self._probes = self._binned[evenly_spaced(len(x), _MOST_PROBES)] + step / 4

    def boost(self, most_trees: int, *, on_trend: bool) -> Boosted:
        """Fit trees to what the start leaves or, `on_trend`, to what it and the trend leave."""
        fitted = self._start
        if on_trend:
            fitted = fitted + self._intercept + self.trend
        values, weights = self._loss.for_boosting(self._target, fitted)
        held = self.is_held
        if np.ptp(values[held]) == 0 or np.ptp(values[~held]) == 0:
            return Boosted(None, np.zeros(1))

        options = {"X_val": self._binned[held], "y_val": values[held]}
        if weights is not None:
            options["sample_weight"] = weights[~held]
            options["sample_weight_val"] = weights[held]
        booster = self._loss.booster(max_iter=most_trees, **_BOOSTING)
        booster.fit(self._binned[~held], values[~held], **options)
        return Boosted(booster, booster.validation_score_ * held.sum())

    def first_trees(self, boosted: Boosted, most: int) -> Trees:
        """Up to so many of the booster's trees, as plain arrays."""
        count = min(most, len(boosted.scores) - 1)
        if boosted.booster is None or not count:
            return Trees.none()
        return trees_of(boosted.booster, count, self._probes)


def boost_together(folds: list[Fold], most_trees: int, *, on_trend: bool) -> tuple[Trees, Array]:
    """The trees of all folds, stopped where together they do best, and the held-out values.

    A row's held-out value comes from the fold that did not see it.
    """
    boosters = [fold.boost(most_trees, on_trend=on_trend) for fold in folds]
    best_count = _best_count(boosters)

    held_out = np.zeros(len(folds[0].x))
    trees_by_fold = []
    for index, (fold, boosted) in enumerate(zip(folds, boosters, strict=True)):
        trees = fold.first_trees(boosted, best_count)
        local = trees.predict(fold.x)
        if on_trend:
            local += fold.trend
        # A fold's constant is left out: it errs the other way than the rows that it lacks.
        held_out[fold.is_held] = local[fold.is_held] - local.mean()

        # In the stored model, each fold's trend has a column of its own.
        trend_column = len(fold.slopes)
        trees.feature[trees.feature == trend_column] += index
        trees_by_fold.append(trees)
    return Trees.joined(trees_by_fold, np.ones(len(folds))), held_out


def _best_count(boosters: list[Boosted]) -> int:
    """The number of trees with the best total score. A booster that stopped keeps its last."""
    longest = max(len(boosted.scores) for boosted in boosters)
    total = np.zeros(longest)
    for boosted in boosters:
        total += np.pad(boosted.scores, (0, longest - len(boosted.scores)), "edge")
    return int(total.argmax())
