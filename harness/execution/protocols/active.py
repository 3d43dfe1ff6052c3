"""Start from a few labelled rows, and let a rule buy the labels of others in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.base.arrays import Array, join_columns
from harness.base.errors import InputError, Unsupported
from harness.core.candidates import Candidates
from harness.execution.fits.fitting import Fitted
from harness.execution.protocols.interface import Protocol
from harness.execution.protocols.learner import Learner
from harness.plugins.load import activate
from harness.plugins.select import Selected
from harness.scoring.metrics.curves import AREA, curve_terms, squared_errors
from harness.scoring.metrics.registry import METRICS

_USUAL_BUDGET, _USUAL_STEPS = 200, 15


@dataclass(frozen=True, kw_only=True)
class Active(Protocol):
    """budget: the labels in all, the first ones included."""

    name, rescales = "active", True

    rule: Selected
    budget: int | None = None
    refit: bool = True  # labels are dear and fits are cheap, and an update keeps its early settings

    def described(self) -> dict[str, Any]:
        return super().described() | {"rule": self.rule.label}

    def code_digest(self) -> str:
        return self.rule.source.digest

    def _teach(self, learner: Learner, level: float, shared_seed: int) -> Fitted:
        task, rng = learner.task, np.random.default_rng([shared_seed, 2])
        pool = len(task.y_train)
        budget = self.budget or min(_USUAL_BUDGET, pool // 2)
        if budget > pool:
            raise Unsupported(f"budget={budget} is more than the task's {pool:,} training rows.")
        start = self.first_rows(budget)
        batch = self.batch or math.ceil((budget - start) / _USUAL_STEPS)
        learner.learn(rng.permutation(pool)[:start])
        errors, steps = np.full(start, np.nan), [_test_scores(learner, level)]
        for known in range(start, budget, batch):
            with activate(self.rule.source) as choose:
                rows = self._buy(choose, learner, min(batch, budget - known), errors, rng)
            scores = learner.score(task.x_train[rows], task.y_train[rows], level)
            errors = np.append(errors, squared_errors(scores, level))
            learner.learn(rows)
            steps.append(_test_scores(learner, level))
        curves = join_columns(steps)
        areas = {
            AREA + name: float(np.trapezoid(values, curves["n_train"]) / (budget - start))
            for name, values in curves.items()
            if name != "n_train"
        }
        return replace(learner.finish(curves, areas), bought=learner.rows)

    def _buy(
        self,
        choose: Callable[..., Any],
        learner: Learner,
        count: int,
        errors: Array,
        rng: np.random.Generator,
    ) -> Array:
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
        are_places = chosen.dtype.kind in "iu" and np.isin(chosen, range(len(on_offer))).all()
        if not (are_places and chosen.shape == (count,) and len(set(chosen.tolist())) == count):
            raise InputError(
                f"The rule must return {count} different positions in candidates.x, as whole "
                f"numbers from 0; it returned {np.array2string(chosen, threshold=8)}."
            )
        return on_offer[chosen]


def _test_scores(learner: Learner, level: float) -> dict[str, Array]:
    terms = curve_terms(learner.score(learner.task.x_test, learner.task.y_test, level), level)
    means = {name: METRICS[name].finish(values.mean()) for name, values in terms.items()}
    return {name: np.array([v]) for name, v in ({"n_train": len(learner.rows)} | means).items()}
