"""Learn what varies from row to row, and keep only what is more than chance.

Patches come first, since a few parameters fix their edges far better than trees can. A trend and
trees then learn what they leave, in three folds, and are kept if they predict the held-out rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, row_blocks
from harness.base.records import Record
from harness.stats.dependence import Dependence, overall_inflation, standard_error
from harness.trust.gate.learner.folds import Fold, boost_together
from harness.trust.gate.learner.losses import Loss
from harness.trust.gate.learner.patches.patch import Patch
from harness.trust.gate.learner.patches.selection import find_patches
from harness.trust.gate.learner.trees import Trees

FOLDS = 3
_CHANCE_GAIN = 0.16  # how often chance may make a trend and trees beat a constant
_LARGEST_STRETCH = 1.5  # the most that the weights of the two sets of trees may sum to
_STRETCH_PENALTY = 1e3  # times the square of any excess
_FIRST_WEIGHT = 0.4  # of each set, where the search starts
# Of the search for the best constant.
_MOST_STEPS = 30
_LONGEST_STEP = 2
_SETTLED_STEP = 1e-6
_FAINT_TREND = 0.02  # an sd so small that trees learn the same with the trend as without it


@dataclass(frozen=True)
class LearningRows:
    """The rows that the learner sees, without their targets.

    x: (rows, columns), of normal scores.
    fold: each row's fold, below `FOLDS`. Without it, only constants are learned.
    rivals: how many things are learned from these rows, any of which may seem local by chance.
    """

    x: Array
    fold: Array | None
    dependence: Dependence
    most_trees: int = 150  # of one booster
    rivals: int = 1


@dataclass(frozen=True, eq=False)
class LocalModel(Record):
    """One learned number a row, such as the local bias.

    It is constant + trend_weight × the mean of the folds' trends + trees + patches.

    `slopes` is (inputs, folds), or empty without a trend and trees. The trees see the inputs and
    then each fold's trend, along which they can place a step that no single input shows.

    unpatched: a trend and trees that were learned without the patches, and did about as well. The
        mean of the two is then better than either, and is what it predicts.
    """

    constant: float
    slopes: Array
    trend_weight: float
    trees: Trees
    patches: list[Patch] = field(default_factory=list)
    unpatched: "LocalModel | None" = None

    @classmethod
    def flat(cls, constant: float) -> "LocalModel":
        """The model that has this value in every row."""
        return cls(constant, np.zeros((0, FOLDS)), 0.0, Trees.none())

    def with_constant(self, constant: float) -> "LocalModel":
        unpatched = self.unpatched.with_constant(constant) if self.unpatched else None
        return replace(self, constant=constant, unpatched=unpatched)

    @property
    def is_local(self) -> bool:
        return bool(self.slopes.size or self.patches)

    def predict(self, x: Array) -> Array:
        return _in_blocks(self._predict, x)

    def _predict(self, x: Array) -> Array:
        total = np.full(len(x), self.constant)
        if self.slopes.size:
            trends = x @ self.slopes
            total += self.trend_weight * trends.mean(axis=1)
            total += self.trees.predict(np.hstack([x, trends]))
        for patch in self.patches:
            total += patch.predict(x)
        if self.unpatched:
            total = (total + self.unpatched.predict(x)) / 2
        return total

    def edge_doubt(self, x: Array) -> Array:
        """For each row, the most that a likely error in any patch's edge would change it by."""
        return _in_blocks(self._edge_doubt, x)

    def _edge_doubt(self, x: Array) -> Array:
        doubt = np.zeros(len(x))
        for patch in self.patches:
            doubt = np.maximum(doubt, patch.edge_doubt(x))
        return doubt / 2 if self.unpatched else doubt


def _in_blocks(function: Callable[[Array], Array], x: Array) -> Array:
    """`function` of `x`, in blocks of rows that stay in the processor's cache."""
    values = np.empty(len(x))
    for rows in row_blocks(len(x), 1):
        values[rows] = function(x[rows])
    return values


def learn(
    rows: LearningRows, target: Array, loss: Loss, start: Array | None = None
) -> tuple[LocalModel, Array]:
    """A model of what to add to `start`; and its value in each row, by trees that never saw it."""
    if start is None:
        start = np.zeros(len(target))
    level = _best_constant(target, start, loss)
    if rows.fold is None:
        return LocalModel.flat(level), np.full(len(target), level)

    start = start + level
    found = find_patches(rows.x, target, start, loss, rows.dependence, rivals=rows.rivals)
    model, by_trees = _trend_and_trees(rows, target, start + found.added, loss)
    model = replace(model, patches=found.patches)
    local = found.added + by_trees

    # Where the patches leave something to the trees, they may be the wrong picture altogether.
    if found.patches and model.slopes.size:
        unpatched, by_unpatched = _trend_and_trees(rows, target, start, loss)
        lead = np.sum(loss.of(target, start + by_unpatched) - loss.of(target, start + local))
        if unpatched.is_local and lead < found.flattery:
            model = replace(model, unpatched=unpatched)
            local = (local + by_unpatched) / 2

    # The constant makes the stored model's mean that of the held-out values.
    constant = level + local.mean() - model.predict(rows.x).mean()
    return model.with_constant(float(constant)), level + local


def _trend_and_trees(
    rows: LearningRows, target: Array, start: Array, loss: Loss
) -> tuple[LocalModel, Array]:
    """A model without its constant; and its value in each row by the fold that did not see it.

    The model is 0 unless it predicts those rows better than chance would.
    """
    assert rows.fold is not None
    residuals, weights = loss.linearised(target, start)
    inflation = overall_inflation(residuals * weights, rows.dependence)
    folds = [
        Fold(rows.x, rows.fold == number, target, start, loss, inflation) for number in range(FOLDS)
    ]

    # Trees that start from the trend suit a smooth fault, and those that start from 0 a step.
    smooth, by_smooth = boost_together(folds, rows.most_trees, on_trend=True)
    steps = Trees.none()
    by_steps = np.zeros(len(target))
    if max(fold.trend.std() for fold in folds) > _FAINT_TREND:
        steps, by_steps = boost_together(folds, rows.most_trees, on_trend=False)

    # Shrinking and stopping early understate a fault, so the held-out rows set the two weights.
    by_both = np.column_stack([by_smooth, by_steps])
    shares, offset = _blend(by_both, target, start, loss)
    held_out = offset + by_both @ shares

    gains = loss.of(target, start) - loss.of(target, start + held_out)
    needed = -ndtri(_CHANCE_GAIN / rows.rivals) * standard_error(gains, rows.dependence)
    if not gains.mean() > needed > 1e-12:
        return LocalModel.flat(0.0), np.zeros(len(target))

    model = LocalModel(
        constant=0.0,
        slopes=np.column_stack([fold.slopes for fold in folds]),
        trend_weight=float(shares[0]),
        trees=Trees.joined([smooth, steps], shares / FOLDS),
    )
    return model, held_out


def _blend(predictions: Array, target: Array, start: Array, loss: Loss) -> tuple[Array, float]:
    """The best weights, none below 0, for the columns of `predictions`; and the best constant."""
    from scipy.optimize import minimize  # slow to import

    def total_loss(parameters: Array) -> float:
        constant = parameters[0]
        weights = parameters[1:]
        fitted = start + constant + predictions @ weights
        excess = max(weights.sum() - _LARGEST_STRETCH, 0)
        return loss.of(target, fitted).sum() + _STRETCH_PENALTY * excess**2

    count = predictions.shape[1]
    bounds_of_weights = [(0, _LARGEST_STRETCH)] * count
    first = np.r_[0, np.full(count, _FIRST_WEIGHT)]
    best = minimize(total_loss, first, bounds=[(None, None), *bounds_of_weights]).x
    return best[1:], float(best[0])


def _best_constant(target: Array, start: Array, loss: Loss) -> float:
    """The constant that is best added to `start`, by short steps of Fisher scoring."""
    level = 0.0
    for _ in range(_MOST_STEPS):
        residuals, weights = loss.linearised(target, start + level)
        full_step = np.average(residuals, weights=weights)
        step = float(np.clip(full_step, -_LONGEST_STEP, _LONGEST_STEP))
        level += step
        if abs(step) < _SETTLED_STEP:
            break
    return level
