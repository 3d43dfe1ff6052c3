"""Fit one method to one task, check what comes back, and keep its predictions."""

import copy
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.errors import InputError, Unsupported
from harness.base.records import Record
from harness.core.chains import with_chain_diagnostics
from harness.core.cost import counting, with_earlier_evaluations
from harness.core.fit import Fit, MixtureOfDraws
from harness.core.model import Model
from harness.core.posterior import Posterior
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fits.compile_time import Stopwatch, timed
from harness.execution.fits.global_state import seed_globals
from harness.execution.fits.joint_draws import joint_draws
from harness.execution.fits.tuning import TunedFit, tuned_fit
from harness.execution.fits.uncertainty import uncertainty_at
from harness.plugins.options import Tune
from harness.predictives import Predictive, Samples
from harness.predictives.interface import require_predictive
from harness.tabular.draws.chains import FileDraws

_SUBSET_POINTS = 1000
_FLOOR_POINTS = 300
_FEWEST_TO_HALVE = 4
_REBUILT = {"test": None, "train": None}
_FORMS_TAKEN = {
    "classification": "labels take a Bernoulli",
    "several classes": "several classes take a Categorical",
    "several outputs": "several outputs take a MultivariateNormal, or Samples of all together",
}


@dataclass(frozen=True)
class FitFacts(Record):
    """A fit's row of `fits.csv`, and its own diagnostics."""

    status: str = "ok"
    message: str = ""
    seconds: float | None = None
    compile_seconds: float | None = None
    startup_seconds: float | None = None
    converged: bool | None = None
    own_model: bool | None = None
    evaluations: float | None = None
    has_update: bool = False
    tuned: str = ""  # the chosen values, as JSON
    diagnostics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fitted(Record):
    """All that scoring needs of a fit, in the data's own units.

    draws: of the task's model, where `test` and `train` follow from them and take more room.
    joint: see `joint_draws.py`.
    uncertainty: the two parts of `test`'s, where the fit has them; see `uncertainty.py`.
    posterior: where the fit has draws of the task's model that can be compared with others.
    floor: the distance between the predictions of the two halves of its draws.
    curves, of_curves, bought: a protocol's learning curves, their metrics, and the rows it bought.
    shifted, mixed_draws: its predictions of the shifted sets, or the draws that give those of any
        set; see `shifted_predictions.py`.
    fit: what the method returned. It is never stored.
    kept: all its draws by name, where the run keeps them.
    """

    facts: FitFacts
    test: Predictive | None = None
    train: Predictive | None = None
    draws: Array | None = None
    joint: dict[str, Array] = field(default_factory=dict)
    uncertainty: dict[str, Array] = field(default_factory=dict)
    posterior: Posterior | None = None
    floor: float | None = None
    curves: dict[str, Array] = field(default_factory=dict)
    of_curves: dict[str, float] = field(default_factory=dict)
    bought: Array | None = None
    shifted: dict[str, "Fitted"] = field(default_factory=dict)
    mixed_draws: Array | None = None
    fit: Fit | None = None
    kept: FileDraws | None = None

    @property
    def weights(self) -> Array | None:
        return None if self.posterior is None else self.posterior.weights

    def stored_fields(self) -> dict[str, Any]:
        stored = super().stored_fields() | {"fit": None}
        return stored if self.draws is None else stored | _REBUILT

    def with_predictions(self, task: Task, known: "Fitted | None" = None) -> "Fitted":
        """With those that storing left out: the `known` ones, or else made again."""
        if self.draws is None:
            return self
        if known:
            return replace(self, test=known.test, train=known.train)
        scaling, predict = Scaling.of(task), MixtureOfDraws(task.model, self.draws)
        x_test, x_train = scaling.inputs(task.x_test), scaling.inputs(task.x_train)
        test, train = (scaling.restore(predict(x)) for x in (x_test, x_train[subset(len(x_train))]))
        return replace(self, test=test, train=train)


def subset(n: int) -> Array:
    """The fixed points on which training scores and the joint check are computed."""
    return evenly_spaced(n, _SUBSET_POINTS)


def call_method(method: Callable[..., Any], problem: Problem, options: Mapping[str, Any]) -> Fit:
    if any(isinstance(value, Tune) for value in options.values()):
        check = partial(checked_prediction, model=problem.model)
        return tuned_fit(partial(call_method, method), check, problem, options)
    with counting() as of_starts:  # a plugin cannot count what the problem spends on its behalf
        fit = method(problem, **options)
    if not isinstance(fit, Fit):
        raise InputError(f"fit must return a harness.Fit; it returned {type(fit).__name__}.")
    widths = {problem.model.n_weights, problem.model.n_parameters}
    if fit.weights is not None and not fit.own_model and fit.weights.shape[1] not in widths:
        raise InputError(
            f"weights has {fit.weights.shape[1]} columns but the model has "
            f"{problem.model.n_weights} weights. For another model, set own_model=True."
        )
    if of_starts.total:
        fit = with_earlier_evaluations(fit, of_starts.total)
    return with_chain_diagnostics(fit, problem)


def checked_prediction(predict: Callable[[Array], Any], x: Array, model: Model) -> Predictive:
    predictive = require_predictive(predict(x.copy()), "predict must return")
    if len(predictive) != len(x):
        hint = predictive.hint_at_shape(len(x))
        raise InputError(
            f"predict returned {len(predictive)} predictions for {len(x)} points.{hint}"
        )
    form = type(predictive).__name__
    target = model.target_kind
    for each in (predictive, predictive.for_one_output()):
        if each.task_kind == target.task_kind:
            if target.shape and len(each.marginals()) != model.outputs:
                raise InputError(
                    f"predict returned {len(each.marginals())} outputs for {model.outputs} targets."
                )
            return each.for_classes([str(label) for label in range(model.outputs)])
    # The shortest plugins do regression with one output, and never look at the likelihood.
    if model.outputs > 1 or predictive.task_kind == "regression":
        raise Unsupported(f"It predicts a {form}; {_FORMS_TAKEN[target.task_kind]}.")
    raise InputError(
        f"predict returned a {form}, but the task's likelihood is {model.likelihood}. "
        "Raise Unsupported for tasks that the method cannot do."
    )


def problem_of(task: Task, seed: int) -> Problem:
    scaling = Scaling.of(task)
    return Problem(
        x=scaling.inputs(task.x_train),
        y=scaling.targets(task.y_train),
        model=task.model,
        seed=seed,
        groups=task.train_groups,
        time=task.train_time,
    )


def fit_and_predict(
    method: Callable[..., Any], options: Mapping[str, Any], task: Task, seed: int
) -> Fitted:
    problem, x_test = problem_of(task, seed), Scaling.of(task).inputs(task.x_test)
    seed_globals(seed)
    try:
        with timed() as stopwatch:
            fit = call_method(method, problem, options)
            test = checked_prediction(fit.predict, x_test, problem.model) if len(x_test) else None
        fitted = Fitted(
            facts_of(fit, stopwatch), posterior=Posterior.of(fit, problem.model), fit=fit
        )
        if test is None and fitted.posterior is None:
            raise Unsupported("The task has no test rows, and the fit no draws of its model.")
    except Unsupported as reason:
        return Fitted(FitFacts("unsupported", " ".join(str(reason).split())))
    if test is None:
        return fitted
    return replace(fitted, draws=_draws_behind(fit, task), **predictions(fit, task, problem, test))


def _draws_behind(fit: Fit, task: Task) -> Array | None:
    """The draws to store in place of the predictions, where they take less room."""
    model = task.model
    predict = fit.predict
    if type(predict) is not MixtureOfDraws or predict.model != model:
        return None
    if model.code is not None:  # a user's code may take long to make the predictions again
        return None
    is_smaller = model.outputs == 1 and model.n_parameters < len(task.x_test)
    return predict.mixed.copy() if is_smaller else None


def facts_of(fit: Fit, stopwatch: Stopwatch) -> FitFacts:
    diagnostics = dict(fit.diagnostics)
    seconds, compiling, importing = stopwatch.parts(diagnostics.pop("compile_seconds", 0.0))
    return FitFacts(
        message=" ".join(str(fit.note).split()),
        seconds=seconds,
        startup_seconds=importing,
        compile_seconds=compiling,
        converged=bool(fit.converged),
        own_model=bool(fit.own_model),
        evaluations=fit.evaluations,
        has_update=fit.update is not None,
        tuned=json.dumps(fit.chosen, default=repr) if isinstance(fit, TunedFit) else "",
        diagnostics=diagnostics,
    )


def predictions(
    fit: Fit,
    task: Task,
    problem: Problem,
    test: Predictive,
    scaling: Scaling | None = None,
    *,
    of_training: bool = True,
) -> dict[str, Any]:
    """The fields of `Fitted` that the fit's functions give."""
    scaling, model = scaling or Scaling.of(task), problem.model

    def restored(predictive: Predictive) -> Predictive:
        # A copy, since a method may reuse its output buffer on the next call.
        return copy.deepcopy(scaling.restore(predictive))

    x_train, x_test = scaling.inputs(task.x_train), scaling.inputs(task.x_test)
    fields: dict[str, Any] = {"test": restored(test)}
    fields["uncertainty"] = uncertainty_at(fit, x_test, test, model, scaling, problem.seed)
    if model.predictor.continues_series:  # it predicts the test rows together, and no others
        return fields
    if of_training:
        fields["train"] = restored(
            checked_prediction(fit.predict, x_train[subset(len(x_train))], model)
        )
    if fit.sample_joint is not None:
        fields["joint"] = joint_draws(fit, x_test[subset(len(x_test))], problem, scaling)
    few = evenly_spaced(len(x_test), _FLOOR_POINTS)
    if halves := _predictions_of_halves(fit, x_test[few], fields["test"].take(few), scaling):
        fields["floor"] = _distance(*halves)
    return fields


def _predictions_of_halves(
    fit: Fit, x: Array, whole: Predictive, scaling: Scaling
) -> list[Predictive]:
    """What each half of the draws behind `whole` predicts at `x`. Empty if it has no draws."""
    if isinstance(fit.predict, MixtureOfDraws):
        if len(fit.predict.theta) >= _FEWEST_TO_HALVE:
            return [scaling.restore(half(x)) for half in fit.predict.halves()]
    elif isinstance(whole, Samples) and whole.values.shape[-1] >= _FEWEST_TO_HALVE:
        rng = np.random.default_rng(0)
        # They may be sorted, so each point's are shuffled. A draw's outputs stay together.
        shuffled = np.array([rng.permutation(draws, axis=-1) for draws in whole.values])
        halves = np.array_split(shuffled, 2, axis=-1)
        if all(np.ptp(half, axis=-1).any() for half in halves):
            return [Samples(half) for half in halves]
    return []


def _distance(first: Predictive, second: Predictive) -> float | None:
    y = first.draw(1, np.random.default_rng(0))[..., 0]  # a summary needs some; no distance does
    summaries = [each.summarise(y, 0.9, seed=0, for_distances=True) for each in (first, second)]
    distance = summaries[0].distance(summaries[1])
    return None if distance is None else float(distance.mean())


def predict_truth(task: Task) -> Fitted:
    """The generating distribution, in the form of a fit."""
    assert task.truth is not None
    inputs = task.x_test, task.x_train[subset(len(task.x_train))]
    test, train = (checked_prediction(task.truth, x, task.model) for x in inputs)
    return Fitted(FitFacts(converged=True, own_model=True), test, train)
