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

_ENOUGH_HELD_OUT = 500  # rows to judge a candidate by: further folds are not fitted
_LEVEL = 0.9  # of the intervals that are scored, unless the form has a level of its own

_FitWithOptions = Callable[[Problem, Mapping[str, Any]], Fit]
# Takes a fit's `predict` and the inputs to call it with.
_CheckedPrediction = Callable[[Callable[[Array], object], Array], Predictive]


@dataclass(frozen=True, kw_only=True, eq=False)
class TunedFit(Fit):
    """A fit, and the values that tuning has `chosen` for its options."""

    chosen: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Trials:
    """Cross-validates one set of options after another, and keeps account of the cost."""

    fit: _FitWithOptions
    checked_prediction: _CheckedPrediction
    problem: Problem
    splits: list[Split]
    compile_seconds: float = 0.0
    evaluations: list[float | None] = field(default_factory=list)  # None where it is not known
    errors: list[Exception] = field(default_factory=list)

    def loss(self, options: Mapping[str, Any]) -> float:
        """The main score, summed over all rows held out. Infinite if the method fails."""
        total = 0.0
        try:
            for split in self.splits:
                total += self._loss_on_fold(options, split)
        except Exception as error:
            self.errors.append(error)
            self.evaluations.append(None)
            return math.inf
        return total

    def _loss_on_fold(self, options: Mapping[str, Any], split: Split) -> float:
        problem = self.problem
        kept, held_out = split
        seed_globals(problem.seed)
        trial = self.fit(problem.take(kept), options)
        self.compile_seconds += trial.diagnostics.get("compile_seconds", 0.0)
        self.evaluations.append(_evaluations_on_all_rows(trial, len(kept) / len(problem.y)))
        predictive = self.checked_prediction(trial.predict, problem.x[held_out])
        return _summed_score(predictive, problem.y[held_out])


def tuned_fit(
    fit: _FitWithOptions,
    checked_prediction: _CheckedPrediction,
    problem: Problem,
    options: Mapping[str, Any],
) -> TunedFit:
    """The fit on all rows, with the values that have the best main score on rows held out.

    Values with which the method fails are passed over. If all fail, so does the fit. Its
    evaluations include those of the trials, and are unknown once one has failed.
    """
    to_tune = {name: value.values for name, value in options.items() if isinstance(value, Tune)}
    candidates = combinations_of(to_tune)
    trials = _Trials(fit, checked_prediction, problem, splits=_enough_folds(problem))
    losses = [trials.loss({**options, **candidate}) for candidate in candidates]
    errors = trials.errors
    if len(errors) == len(candidates):
        # A value that is out of the method's reach must not hide another's fault as n/a.
        faults = [error for error in errors if not isinstance(error, Unsupported)]
        raise faults[0] if faults else errors[0]

    chosen = candidates[int(np.argmin(losses))]
    seed_globals(problem.seed)
    final = fit(problem, {**options, **chosen})
    final = with_earlier_evaluations(final, total_evaluations(trials.evaluations))

    compile_seconds = trials.compile_seconds + final.diagnostics.get("compile_seconds", 0.0)
    note = str(final.note)
    if errors:
        note += f" Tuning passed over {len(errors)} that failed: {explain(errors[0])}"
    fields = dict(vars(final))
    fields["diagnostics"] = {**final.diagnostics, "compile_seconds": compile_seconds}
    fields["note"] = note.strip()
    return TunedFit(**fields, chosen=chosen)


def _evaluations_on_all_rows(trial: Fit, share_of_rows: float) -> float | None:
    """A trial's evaluations, each counted by its share of the rows, as a minibatch is."""
    return None if trial.evaluations is None else share_of_rows * trial.evaluations


def _enough_folds(problem: Problem) -> list[Split]:
    """The folds of a cross-validation; fewer than all where they are large."""
    splits = problem.folds()
    held_out_so_far = np.cumsum([len(split.held_out) for split in splits])
    return splits[: 1 + np.count_nonzero(held_out_so_far < _ENOUGH_HELD_OUT)]


def _summed_score(predictive: Predictive, y: Array) -> float:
    """The first of the main scores that this form has, summed over the rows."""
    level = predictive.natural_level(_LEVEL)
    points = predictive.summarise(y, level, seed=0).points
    scores = compute_metrics({"level": level, **points})
    for name in MAIN_SCORES:
        if name in scores:
            return scores[name] * len(y)
    raise InputError("The prediction has no proper score to tune by.")
