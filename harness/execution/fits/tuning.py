"""Choose a method's `tune(...)` options on the training rows alone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.base.user_code import explain
from harness.core.cost import total_evaluations, with_earlier_evaluations
from harness.core.fit import Fit
from harness.core.folds import Split
from harness.core.problem import Problem
from harness.execution.fits.global_state import seed_globals
from harness.plugins.choices import combinations_of
from harness.plugins.options import Tune
from harness.predictives import Predictive
from harness.scoring.metrics.registry import compute_metrics
from harness.scoring.metrics.scores import MAIN_SCORES

_ENOUGH_HELD_OUT = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class TunedFit(Fit):
    chosen: dict[str, Any] = field(default_factory=dict)


def tuned_fit(
    fit: Callable[[Problem, Mapping[str, Any]], Fit],
    checked: Callable[[Callable[[Array], Any], Array], Predictive],
    problem: Problem,
    options: Mapping[str, Any],
) -> TunedFit:
    """The fit on all rows, with the values that have the best main score on rows held out.

    Values with which the method fails are passed over. If all fail, so does the fit. Its
    evaluations include those of the trials, and are unknown once one has failed.
    """
    candidates = combinations_of({k: v.values for k, v in options.items() if isinstance(v, Tune)})
    splits = _enough_folds(problem)
    compiling = 0.0
    evaluations: list[float | None] = []
    losses = []
    errors: list[Exception] = []
    for candidate in candidates:
        total = 0.0
        try:
            for kept, held_out in splits:
                seed_globals(problem.seed)
                trial = fit(problem.take(kept), {**options, **candidate})
                compiling += trial.diagnostics.get("compile_seconds", 0.0)
                evaluations.append(_evaluations_on_all_rows(trial, len(kept) / len(problem.y)))
                total += _loss(checked(trial.predict, problem.x[held_out]), problem.y[held_out])
        except Exception as error:
            errors.append(error)
            evaluations.append(None)
            total = math.inf
        losses.append(total)
    if len(errors) == len(candidates):
        # A value that is out of the method's reach must not hide another's fault as n/a.
        faults = [error for error in errors if not isinstance(error, Unsupported)]
        raise (faults or errors)[0]
    chosen = candidates[int(np.argmin(losses))]
    seed_globals(problem.seed)
    final = fit(problem, {**options, **chosen})
    final = with_earlier_evaluations(final, total_evaluations(evaluations))
    compiling += final.diagnostics.get("compile_seconds", 0.0)
    passed_over = errors and f"Tuning passed over {len(errors)} that failed: {explain(errors[0])}"
    changes: dict[str, Any] = {
        "diagnostics": {**final.diagnostics, "compile_seconds": compiling},
        "note": f"{final.note} {passed_over or ''}".strip(),
    }
    return TunedFit(**vars(final) | changes, chosen=chosen)


def _evaluations_on_all_rows(trial: Fit, share_of_rows: float) -> float | None:
    """An evaluation on some of the rows counts by their share, as a minibatch does."""
    return None if trial.evaluations is None else share_of_rows * trial.evaluations


def _enough_folds(problem: Problem) -> list[Split]:
    """The folds of a cross-validation; fewer than all where they are large."""
    splits = problem.folds()
    held_out_so_far = np.cumsum([len(split.held_out) for split in splits])
    return splits[: 1 + np.count_nonzero(held_out_so_far < _ENOUGH_HELD_OUT)]


def _loss(predictive: Predictive, y: Array) -> float:
    level = predictive.natural_level(0.9)
    scores = compute_metrics({"level": level, **predictive.summarise(y, level, seed=0).points})
    if not (names := [name for name in MAIN_SCORES if name in scores]):
        raise InputError("The prediction has no proper score to tune by.")
    return scores[names[0]] * len(y)
