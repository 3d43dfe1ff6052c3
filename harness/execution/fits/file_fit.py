"""Another engine's draws in the form of a fit, which is then scored as any method's is."""

import contextlib
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.base.wording import counted, listed, listed_quoted, on_one_line
from harness.core.chains import has_too_many_divergences, with_chain_diagnostics
from harness.core.cost import WARMUP_EVALUATIONS
from harness.core.fit import Fit
from harness.core.model import Model
from harness.core.named_draws import match_draws, stuck_values, theta_of, varies
from harness.core.posterior import Posterior, named_scalars
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fits.fitting import (
    FitFacts,
    Fitted,
    add_predictions,
    checked_prediction,
    draws_behind,
    facts_of,
    problem_of,
)
from harness.execution.fits.shifted_predictions import predict_shifted
from harness.predictives.univariates import NotStorable
from harness.tabular.draws.chains import FileDraws


def fit_of_file(draws: FileDraws, task: Task) -> Fitted:
    """A file's draws as a fit of the task's model, which has no predictions yet.

    A worker adds those, from the matched draws that are `kept`. The fit has no time. It counts as
    having warned where a plugin's chains would be marked.
    """
    model = task.model
    draws = match_draws(draws, model)
    stuck = stuck_values(draws, model)
    if stuck:
        draws = draws.with_note(f"The same in every draw: {listed(stuck)}.")
    theta = theta_of(draws, model)
    if theta is None:
        return _of_some_values(draws, task, is_stuck=bool(stuck))

    fit = Fit.from_draws(model, theta, **_reported(draws, model))
    fit = with_chain_diagnostics(fit, problem_of(task, seed=0), cure="")
    return Fitted(_facts(fit, draws), posterior=Posterior.of(fit, model), kept=draws)


def with_test_rows_predicted(fitted: Fitted, task: Task, seed: int) -> Fitted:
    """A `fit_of_file` with its predictions, where the task has test rows and the file a `theta`."""
    if fitted.kept is None or not len(task.y_test):
        return fitted
    theta = theta_of(fitted.kept, task.model)
    if theta is None:
        return fitted

    fit = Fit.from_draws(task.model, theta)
    scaling = Scaling.of(task)
    test = checked_prediction(fit.predict, scaling.inputs(task.x_test), task.model)
    problem = problem_of(task, seed)
    fitted = replace(fitted, draws=draws_behind(fit, task))
    predicted = add_predictions(fitted, fit, task, problem, test, scaling)
    predicted = replace(predicted, shifted=predict_shifted(fit, task, problem, scaling))
    with contextlib.suppress(NotStorable):  # methods are scored in their stored form, if any
        return Fitted.from_bytes(predicted.to_bytes()).with_predictions(task, known=predicted)
    return predicted


def _of_some_values(draws: FileDraws, task: Task, *, is_stuck: bool) -> Fitted:
    """The fit of draws that give no `theta`. It is compared by name alone, and predicts nothing."""
    model = task.model
    latents = list(model.latent_shapes)
    if not model.has_own_units or model.has_mirrored_modes:
        raise InputError(
            f"A network's draws are scored as a whole, so {draws.source} must hold "
            f"{listed_quoted(latents)}, with every noise sd above 0."
        )
    if set(latents) <= draws.values.keys():
        note = "Some draws lie outside their support or on its edge, so they have no log density."
        draws = draws.with_note(note)
    if len(task.y_test):
        draws = draws.with_note("Without every latent value, it predicts no test rows.")

    # To R-hat and the ESS, which take any model's chains, the values stand in for the weights.
    watched = dict(named_scalars(draws.values))
    if not is_stuck:
        watched = _without_constants(watched)
    columns = np.column_stack(list(watched.values()))
    fit = Fit(predict=_no_prediction, weights=columns, own_model=True, **_reported(draws, model))
    fit = with_chain_diagnostics(fit, problem_of(task, seed=0), cure="", names=list(watched))
    posterior = replace(
        Posterior.from_named(draws.values, model, draws.chains),
        divergences=draws.divergences,
        evaluations=draws.evaluations,
    )
    return Fitted(_facts(fit, draws), posterior=posterior, kept=draws)


def _reported(draws: FileDraws, model: Model) -> dict[str, Any]:
    """The fields of a `Fit` that the file gives."""
    counts = {"divergences": draws.divergences, WARMUP_EVALUATIONS: draws.warmup_evaluations}
    warning = ""
    if draws.divergences and has_too_many_divergences(model, draws.divergences, len(draws)):
        warning = f"{counted(draws.divergences, 'divergence')}."
    return {
        "chains": draws.chains,
        "evaluations": draws.evaluations,
        "diagnostics": {name: count for name, count in counts.items() if count is not None},
        "converged": not (warning or draws.warning),
        "note": warning,
    }


def _facts(fit: Fit, draws: FileDraws) -> FitFacts:
    """The facts of a file's fit. Its message has any warning, the file's size, and its notes."""
    size = counted(len(draws), "independent draw")
    if draws.chains:
        size = f"{counted(draws.chains, 'chain')} of {len(draws) // draws.chains:,} draws"
    warning = draws.warning or fit.note  # a fit's own words repeat its R-hat and divergences
    sentences = [warning, f"Read from {draws.source}: {size}.", *draws.notes]
    return replace(
        facts_of(fit),
        message=on_one_line(" ".join(sentences)),
        own_model=False,
        seconds=None,
        compile_seconds=None,
        startup_seconds=None,
    )


def _without_constants(scalars: dict[str, Array]) -> dict[str, Array]:
    """The scalars that vary, or all of them if none does.

    A derived value may rightly be constant. If all are, the chains have not moved.
    """
    moving = {name: draws for name, draws in scalars.items() if varies(draws)}
    return moving or scalars


def _no_prediction(x: Array) -> NoReturn:
    raise Unsupported("The file does not give every latent value.")
