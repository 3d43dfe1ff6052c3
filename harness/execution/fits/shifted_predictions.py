"""One fit's predictions of its task's shifted sets.

Each set is predicted as the test rows are, after them, so that it changes none of their numbers. A
fit that is a mixture over draws of the task's model keeps those draws in place of these
predictions. It can then serve any later set from the cache.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.core.fit import Fit, MixtureOfDraws
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fits.fitting import (
    FitFacts,
    Fitted,
    Method,
    add_predictions,
    checked_prediction,
    fit_and_predict,
    predict_truth,
    problem_of,
)

_MOST_KEPT_NUMBERS = 4_000_000  # 32 MB in the cache: 500 draws of 8,000 parameters


def fit_and_predict_every_set(
    method: Method, options: Mapping[str, Any], task: Task, seed: int
) -> Fitted:
    """`fit_and_predict`, with the predictions of the shifted sets or the draws that give them."""
    fitted = fit_and_predict(method, options, task, seed)
    if fitted.fit is None or fitted.test is None:
        return fitted
    problem = problem_of(task, seed)
    draws = _draws_that_predict(fitted.fit, problem)
    if draws is not None:
        return replace(fitted, mixed_draws=draws)
    return replace(fitted, shifted=predict_shifted(fitted.fit, task, problem, Scaling.of(task)))


def _draws_that_predict(fit: Fit, problem: Problem) -> Array | None:
    """The draws from which `Fit.from_draws` makes the same predictions again, if there are such."""
    mixture = fit.predict
    if type(mixture) is not MixtureOfDraws or mixture.model != problem.model:
        return None
    is_unchanged = (
        fit.sample_joint == mixture.sample_joint and fit.sample_mean == mixture.sample_mean
    )
    draws = mixture.mixed
    return draws if is_unchanged and draws.size <= _MOST_KEPT_NUMBERS else None


def predict_shifted(fit: Fit, task: Task, problem: Problem, scaling: Scaling) -> dict[str, Fitted]:
    """The fit's predictions of the task's shifted sets, by each set's `prediction_key`.

    A set that the fit calls `Unsupported` gets an empty entry.
    """
    by_key = {}
    for name, rows in task.shifted.items():
        # Joint draws serve only scores, which take targets.
        fit_for_set = replace(fit, sample_joint=None) if rows.y is None else fit
        predicted = Fitted(FitFacts())
        try:
            test = checked_prediction(fit.predict, scaling.inputs(rows.x), problem.model)
            on_set = task.tested_on(name)
            predicted = add_predictions(
                predicted, fit_for_set, on_set, problem, test, scaling, of_training=False
            )
        except Unsupported:
            pass
        except InputError as error:
            raise InputError(f"On the shifted set '{name}': {error}") from None
        by_key[rows.prediction_key()] = predicted
    return by_key


def serves_every_set(fitted: Fitted, keys: list[str]) -> bool:
    """Whether a stored fit can be scored on the sets with these keys, without a new fit."""
    if fitted.test is None and fitted.draws is None:  # it predicts nothing at all
        return True
    return fitted.mixed_draws is not None or all(key in fitted.shifted for key in keys)


def with_shifted_from_draws(fitted: Fitted, task: Task, seed: int) -> Fitted:
    """The fit, with the predictions of the shifted sets that its `mixed_draws` stand for."""
    if fitted.mixed_draws is None or not task.shifted:
        return fitted
    problem = problem_of(task, seed)
    fit = Fit.from_draws(problem.model, fitted.mixed_draws)
    return replace(fitted, shifted=predict_shifted(fit, task, problem, Scaling.of(task)))


def predict_truth_of_every_set(task: Task) -> Fitted:
    """The generating distribution, in the form of a fit. It says nothing of a set without y."""
    shifted = {
        rows.prediction_key(): replace(predict_truth(task.tested_on(name)), train=None)
        for name, rows in task.shifted.items()
        if rows.y is not None
    }
    return replace(predict_truth(task), shifted=shifted)
