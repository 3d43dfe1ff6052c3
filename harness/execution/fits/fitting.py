"""Fit one method to one task, check what comes back, and keep its predictions."""

import copy
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from harness.base.arrays import Array, evenly_spaced
from harness.base.errors import InputError, Unsupported
from harness.base.records import Record
from harness.base.wording import on_one_line
from harness.core.chains import with_chain_diagnostics
from harness.core.cost import counting, with_earlier_evaluations
from harness.core.fit import Fit, MixtureOfDraws
from harness.core.model import Model
from harness.core.posterior import Posterior
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fits.compile_time import Stopwatch, timed
from harness.execution.fits.free_memory import release_free_memory
from harness.execution.fits.global_state import seed_globals
from harness.execution.fits.halves import distance_between_halves
from harness.execution.fits.joint_draws import joint_draws
from harness.execution.fits.stored_forms import (
    restored_joint,
    restored_posterior,
    restored_prediction,
    stored_joint,
    stored_posterior,
    stored_prediction,
)
from harness.execution.fits.tuning import TunedFit, tuned_fit
from harness.execution.fits.uncertainty import uncertainty_at
from harness.plugins.options import Tune
from harness.predictives import Predictive
from harness.predictives.interface import require_predictive
from harness.tabular.draws.chains import FileDraws

_MANY_TEST_ROWS = 10_000  # whose mixture takes 40 MB

# A plugin's `fit(problem, **options)`. What it returns is checked before it counts as a `Fit`.
Method = Callable[..., object]

_SUBSET_POINTS = 1000
_SAME_AS_DRAWS = "draws"  # is stored in place of `mixed_draws`
# By the kind of task: what to tell a method that predicts another form.
_FORMS_TAKEN = {
    "classification": "labels take a Bernoulli",
    "several classes": "several classes take a Categorical",
    "several outputs": "several outputs take a MultivariateNormal, or Samples of all together",
}


@dataclass(frozen=True)
class FitFacts(Record):
    """A fit's row of `fits.csv`, and its own diagnostics.

    `seconds` leaves out the time of compiling, and that of importing, which is `startup_seconds`.
    """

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

    test, train: its predictions of the test rows, and of a `subset` of the training rows.
    draws: of the task's model, where `test` and `train` follow from them and take more room.
    joint: see `joint_draws.py`.
    seed: the fit's, where `joint` and `uncertainty` follow from it and from `draws`.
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
    seed: int | None = None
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

    @classmethod
    def unsupported(cls, reason: Unsupported) -> "Fitted":
        """What stands for the fit of a method that has declined the task."""
        return cls(FitFacts("unsupported", on_one_line(reason)))

    @property
    def weights(self) -> Array | None:
        return None if self.posterior is None else self.posterior.weights

    def stored_fields(self) -> dict[str, Any]:
        stored = super().stored_fields()
        stored["fit"] = None
        stored["posterior"] = stored_posterior(self.posterior)

        # `with_predictions` makes again what follows from the draws.
        for name in ("test", "train"):
            stored[name] = stored_prediction(stored[name]) if self.draws is None else None
        if self.seed is None:
            stored["joint"] = stored_joint(self.joint)
        else:
            stored.update(joint={}, uncertainty={})

        # Where a fit has both, they are the same draws.
        if self.draws is not None and self.mixed_draws is not None:
            stored["mixed_draws"] = _SAME_AS_DRAWS
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        for name in ("test", "train"):
            stored[name] = restored_prediction(stored[name])
        stored["posterior"] = restored_posterior(stored["posterior"])
        stored["joint"] = restored_joint(stored["joint"])
        if isinstance(stored["mixed_draws"], str):
            stored["mixed_draws"] = stored["draws"]
        return cls(**stored)

    def with_predictions(self, task: Task, known: "Fitted | None" = None) -> "Fitted":
        """With the predictions that storing left out: those of `known`, or else made again."""
        if self.draws is None:
            return self
        if known:
            fitted = replace(self, test=known.test, train=known.train)
            if self.seed is None:
                return fitted
            return replace(fitted, joint=known.joint, uncertainty=known.uncertainty)

        scaling = Scaling.of(task)
        fit = Fit.from_draws(task.model, self.draws)
        x_test = scaling.inputs(task.x_test)
        x_train = scaling.inputs(task.x_train)[subset(len(task.x_train))]
        test = fit.predict(x_test)
        uncertainty = self.uncertainty
        if self.seed is not None:
            uncertainty = uncertainty_at(fit, x_test, test, task.model, scaling, self.seed)
        fitted = replace(
            self,
            test=scaling.restore(test, in_place=True),  # many rows leave no room for a copy
            train=scaling.restore(fit.predict(x_train)),
            uncertainty=uncertainty,
        )
        return fitted if self.seed is None else fitted.with_joint_of_draws(task)

    def with_joint_of_draws(self, task: Task) -> "Fitted":
        """With the `joint` draws that its `draws` and its `seed` give."""
        assert self.draws is not None and self.seed is not None
        scaling = Scaling.of(task)
        fit = Fit.from_draws(task.model, self.draws)
        x = scaling.inputs(task.x_test[subset(len(task.x_test))])
        return replace(self, joint=joint_draws(fit, x, problem_of(task, self.seed), scaling))


def subset(n: int) -> Array:
    """The fixed positions among `n` rows at which training scores and the joint check are made."""
    return evenly_spaced(n, _SUBSET_POINTS)


def call_method(method: Method, problem: Problem, options: Mapping[str, Any]) -> Fit:
    """Fit the method, tuning any options that ask for it. The fit is checked and diagnosed."""
    if any(isinstance(value, Tune) for value in options.values()):
        return tuned_fit(
            fit=partial(call_method, method),
            checked_prediction=partial(checked_prediction, model=problem.model),
            problem=problem,
            options=options,
        )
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


def checked_prediction(predict: Callable[[Array], object], x: Array, model: Model) -> Predictive:
    """What a plugin's `predict` gives at `x`, if that has the length and the kind that are due."""
    predictive = require_predictive(predict(x.copy()), "predict must return")
    if len(predictive) != len(x):
        hint = predictive.hint_at_shape(len(x))
        raise InputError(
            f"predict returned {len(predictive)} predictions for {len(x)} points.{hint}"
        )

    target = model.target_kind
    for reading in (predictive, predictive.for_one_output()):
        if reading.task_kind != target.task_kind:
            continue
        if target.shape and len(reading.marginals()) != model.outputs:
            raise InputError(
                f"predict returned {len(reading.marginals())} outputs for {model.outputs} targets."
            )
        return reading.for_classes([str(label) for label in range(model.outputs)])

    form = type(predictive).__name__
    # The shortest plugins do regression with one output, and never look at the likelihood.
    if model.outputs > 1 or predictive.task_kind == "regression":
        raise Unsupported(f"It predicts a {form}; {_FORMS_TAKEN[target.task_kind]}.")
    raise InputError(
        f"predict returned a {form}, but the task's likelihood is {model.likelihood}. "
        "Raise Unsupported for tasks that the method cannot do."
    )


def problem_of(task: Task, seed: int) -> Problem:
    """What a method sees of a task: its model, and its training rows in the method's units."""
    scaling = Scaling.of(task)
    return Problem(
        x=scaling.inputs(task.x_train),
        y=scaling.targets(task.y_train),
        model=task.model,
        seed=seed,
        groups=task.train_groups,
        time=task.train_time,
    )


def fit_and_predict(method: Method, options: Mapping[str, Any], task: Task, seed: int) -> Fitted:
    """Fit the method to all training rows, and predict the test rows. Both are timed."""
    problem = problem_of(task, seed)
    scaling = Scaling.of(task)
    x_test = scaling.inputs(task.x_test)
    seed_globals(seed)
    try:
        with timed() as stopwatch:
            fit = call_method(method, problem, options)
            if len(x_test) >= _MANY_TEST_ROWS:
                release_free_memory()
            test = checked_prediction(fit.predict, x_test, problem.model) if len(x_test) else None
        facts = facts_of(fit, stopwatch)
        posterior = Posterior.of(fit, problem.model)
        if test is None and posterior is None:
            raise Unsupported("The task has no test rows, and the fit no draws of its model.")
    except Unsupported as reason:
        return Fitted.unsupported(reason)

    fitted = Fitted(facts, posterior=posterior, fit=fit)
    if test is None:
        return fitted
    fitted = replace(fitted, draws=draws_behind(fit, task))
    if fitted.draws is not None and _is_one_mixture(fit):
        fitted = replace(fitted, seed=seed).with_joint_of_draws(task)
        fit = replace(fit, sample_joint=None)  # so that they are not drawn twice
    return add_predictions(fitted, fit, task, problem, test, scaling)


def _is_one_mixture(fit: Fit) -> bool:
    """Whether its joint draws and its uncertainty come from the same draws as its predictions."""
    mixture = fit.predict
    if not isinstance(mixture, MixtureOfDraws):
        return False
    return fit.sample_joint == mixture.sample_joint and fit.uncertainty == mixture.uncertainty


def draws_behind(fit: Fit, task: Task) -> Array | None:
    """The draws to store in place of the predictions, where they take less room."""
    model = task.model
    predict = fit.predict
    if type(predict) is not MixtureOfDraws or predict.model != model:
        return None
    if model.code is not None:  # a user's code may take long to make the predictions again
        return None
    is_smaller = model.outputs == 1 and model.n_parameters < len(task.x_test)
    return predict.mixed.copy() if is_smaller else None


def facts_of(fit: Fit, stopwatch: Stopwatch | None = None) -> FitFacts:
    """What a fit says of itself, and its time. Without a stopwatch, none has been measured."""
    diagnostics = dict(fit.diagnostics)
    reported_compiling = diagnostics.pop("compile_seconds", 0.0)
    seconds = (stopwatch or Stopwatch()).seconds(reported_compiling)
    return FitFacts(
        message=on_one_line(fit.note),
        seconds=seconds.fitting,
        startup_seconds=seconds.importing,
        compile_seconds=seconds.compiling,
        converged=bool(fit.converged),
        own_model=bool(fit.own_model),
        evaluations=fit.evaluations,
        has_update=fit.update is not None,
        tuned=json.dumps(fit.chosen, default=repr) if isinstance(fit, TunedFit) else "",
        diagnostics=diagnostics,
    )


def add_predictions(
    fitted: Fitted,
    fit: Fit,
    task: Task,
    problem: Problem,
    test: Predictive,
    scaling: Scaling,
    *,
    of_training: bool = True,
) -> Fitted:
    """`fitted`, with the `test`, `uncertainty`, `train`, `joint` and `floor` that `fit` gives.

    `test` is the fit's prediction of the task's test rows, still in the method's units. The
    caller must not use it afterwards.
    """
    model = problem.model

    def in_datas_units(predictive: Predictive) -> Predictive:
        # A copy, since a method may reuse its output buffer on the next call.
        return copy.deepcopy(scaling.restore(predictive))

    x_test = scaling.inputs(task.x_test)
    if type(fit.predict) is MixtureOfDraws:  # it keeps nothing, and many rows leave no room to copy
        uncertainty = uncertainty_at(fit, x_test, test, model, scaling, problem.seed)
        restored_test = scaling.restore(test, in_place=True)
    else:
        restored_test = in_datas_units(test)
        uncertainty = uncertainty_at(fit, x_test, test, model, scaling, problem.seed)
    fitted = replace(fitted, test=restored_test, uncertainty=uncertainty)
    if model.predictor.continues_series:  # it predicts the test rows together, and no others
        return fitted

    if of_training:
        x_train = scaling.inputs(task.x_train)[subset(len(task.x_train))]
        train = in_datas_units(checked_prediction(fit.predict, x_train, model))
        fitted = replace(fitted, train=train)
    if fit.sample_joint is not None:
        joint = joint_draws(fit, x_test[subset(len(x_test))], problem, scaling)
        fitted = replace(fitted, joint=joint)
    return replace(fitted, floor=distance_between_halves(fit, x_test, restored_test, scaling))


def predict_truth(task: Task) -> Fitted:
    """The generating distribution, in the form of a fit."""
    assert task.truth is not None
    x_train = task.x_train[subset(len(task.x_train))]
    return Fitted(
        FitFacts(converged=True, own_model=True),
        test=checked_prediction(task.truth, task.x_test, task.model),
        train=checked_prediction(task.truth, x_train, task.model),
    )
