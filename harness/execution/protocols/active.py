"""Start from a few labelled rows, and let a rule buy the labels of others in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, join_columns
from harness.base.errors import InputError, Unsupported
from harness.core.candidates import Candidates
from harness.execution.fits.fitting import Fitted
from harness.execution.protocols.interface import LearningProtocol
from harness.execution.protocols.learner import Learner
from harness.plugins.load import activate
from harness.plugins.select import Selected
from harness.scoring.metrics.curves import AREA, curve_terms, squared_errors
from harness.scoring.metrics.registry import METRICS

_USUAL_BUDGET = 200  # labels, but at most half of the training rows
_USUAL_STEPS = 15  # batches that are bought
_RANDOM_STREAM = 2  # keeps these draws apart from others under the same seed
_SHOWN_POSITIONS = 8  # a rule's answer that is longer is cut short in a message


@dataclass(frozen=True, kw_only=True)
class Active(LearningProtocol):
    """Active learning, in which the test rows are scored after each batch.

    rule: the plugin whose `choose` picks the rows to buy.
    budget: the labels in all, the first ones included.
    """

    name = "active"
    rescales = True

    rule: Selected
    budget: int | None = None
    refit: bool = True  # labels are dear and fits are cheap, and an update keeps its early settings

    def described(self) -> dict[str, Any]:
        return super().described() | {"rule": self.rule.label}

    def code_digest(self) -> str:
        return self.rule.source.digest

    def _teach(self, learner: Learner, level: float, shared_seed: int) -> Fitted:
        """Learn a random start, and then buy and learn batches until the budget is spent."""
        task = learner.task
        n_rows = len(task.y_train)
        budget = self.budget or min(_USUAL_BUDGET, n_rows // 2)
        if budget > n_rows:
            raise Unsupported(f"budget={budget} is more than the task's {n_rows:,} training rows.")
        start = self.first_rows(budget)
        batch = self.batch or math.ceil((budget - start) / _USUAL_STEPS)

        rng = np.random.default_rng([shared_seed, _RANDOM_STREAM])
        learner.learn(rng.permutation(n_rows)[:start])
        errors = np.full(start, np.nan)  # nothing predicted the first rows
        steps = [_point_of_curves(learner, level)]
        for n_bought in range(start, budget, batch):
            count = min(batch, budget - n_bought)
            with activate(self.rule.source) as choose:
                rows = self._buy(choose, learner, count=count, errors=errors, rng=rng)
            scores = learner.score(task.x_train[rows], task.y_train[rows], level)
            errors = np.append(errors, squared_errors(scores, level))
            learner.learn(rows)
            steps.append(_point_of_curves(learner, level))

        curves = join_columns(steps)
        fitted = learner.finish(curves, _mean_heights(curves, length=budget - start))
        return replace(fitted, bought=learner.rows)

    def _buy(
        self,
        choose: Callable[..., ArrayLike],
        learner: Learner,
        *,
        count: int,
        errors: Array,
        rng: np.random.Generator,
    ) -> Array:
        """The `count` training rows that the rule picks among those not yet learned."""
        on_offer = np.setdiff1d(np.arange(len(learner.task.x_train)), learner.rows)
        candidates = Candidates(
            x=learner.scaling.inputs(learner.task.x_train[on_offer]),
            count=count,
            fit=learner.fit,
            bought=learner.problem(),
            errors=errors.copy(),
            rng=rng,
        )
        chosen = np.asarray(choose(candidates, **self.rule.options))
        _check_choice(chosen, count, n_candidates=len(on_offer))
        return on_offer[chosen]


def _check_choice(chosen: Array, count: int, n_candidates: int) -> None:
    """Refuse a rule's answer unless it is `count` different positions among the candidates."""
    are_positions = chosen.dtype.kind in "iu" and np.isin(chosen, range(n_candidates)).all()
    if are_positions and chosen.shape == (count,) and len(np.unique(chosen)) == count:
        return
    shown = np.array2string(chosen, threshold=_SHOWN_POSITIONS)
    raise InputError(
        f"The rule must return {count} different positions in candidates.x, as whole "
        f"numbers from 0; it returned {shown}."
    )


def _point_of_curves(learner: Learner, level: float) -> dict[str, Array]:
    """`n_train` and each metric of the test rows as they are now, as arrays of one number."""
    scores = learner.score(learner.task.x_test, learner.task.y_test, level)
    point = {"n_train": np.array([len(learner.rows)])}
    for name, terms in curve_terms(scores, level).items():
        point[name] = np.array([METRICS[name].finish(terms.mean())])
    return point


def _mean_heights(curves: dict[str, Array], length: int) -> dict[str, float]:
    """The area under each metric's curve, divided by the curve's `length` in rows."""
    return {
        AREA + name: float(np.trapezoid(values, curves["n_train"]) / length)
        for name, values in curves.items()
        if name != "n_train"
    }
