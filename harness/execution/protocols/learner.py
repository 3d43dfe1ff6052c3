"""A method that is given a task's training rows a few at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.core.cost import total_evaluations, with_earlier_evaluations
from harness.core.fit import Fit
from harness.core.posterior import Posterior
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fits.compile_time import Seconds, timed
from harness.execution.fits.fitting import (
    FitFacts,
    Fitted,
    Method,
    add_predictions,
    call_method,
    checked_prediction,
    facts_of,
)
from harness.execution.fits.global_state import seed_globals
from harness.execution.fits.shifted_predictions import predict_shifted
from harness.predictives.parts.views import Points

_REFITTED = "It has no update, so it was refitted for each batch."


class Learner:
    """A method's latest `fit`, and what all of its fits and updates have cost.

    It knows the labels of the rows that it has learned, and no others: not even their mean.
    Unless it may `rescale`, the first rows in which the target varies fix the units, and so the
    model, for every method alike.
    """

    fit: Fit

    def __init__(
        self,
        method: Method,
        options: Mapping[str, Any],
        task: Task,
        seed: int,
        *,
        always_refit: bool,
        rescale: bool,
    ) -> None:
        if task.model.predictor.continues_series:
            raise Unsupported("The model depends on the order of its rows, so it needs them all.")
        self.task = task
        self.seed = seed
        self.scaling = Scaling()
        self._method = method
        self._options = options
        self._always_refit = always_refit
        self._rescale = rescale
        self._batches: list[Array] = []
        self._has_varied = np.zeros(task.y_train.shape[1:], dtype=bool)  # for each output
        self._seconds = Seconds()
        self._earlier_evaluations: float | None = 0.0  # before the latest fit, on as many rows
        self.refits = 0  # batches for which no update was to be had
        self._unconverged_fits = 0

    @property
    def rows(self) -> Array:
        """The positions of the training rows that it has learned, in that order."""
        return np.concatenate(self._batches)

    def learn(self, rows: Array) -> float:
        """Learn these training rows, by an update where possible and otherwise by a new fit.

        Returns the seconds that it took, without compilation and imports.
        """
        starts_afresh = True
        can_update = False
        if self._batches:
            has_update = not self._always_refit and self.fit.update is not None
            if not has_update:
                self.refits += 1
            starts_afresh = self._shows_first_spread(rows)
            can_update = has_update and not starts_afresh
            self._count_latest_fit(new_rows=len(rows), is_updated=can_update)

        self._batches.append(rows)
        self._has_varied = self._has_varied | self._varies(rows)
        if self.task.standardise and (starts_afresh or self._rescale):
            known_targets = self.task.y_train[self.rows]
            self.scaling = Scaling.fitted(self.task.x_train, known_targets, self.task.model)

        with timed() as stopwatch:
            self.fit = self._updated(rows) if can_update else self._refitted()
        reported = 0.0 if can_update else self.fit.diagnostics.get("compile_seconds", 0.0)
        seconds = stopwatch.seconds(reported_compiling=reported)
        self._seconds += seconds
        if not self.fit.converged:
            self._unconverged_fits += 1
        return seconds.fitting

    def problem(self) -> Problem:
        """All rows that it has learned, in the method's units."""
        x, y = self._scaled(self.rows)
        known = self.task.train_dependence.take(self.rows)
        return Problem(
            x=x, y=y, model=self.task.model, seed=self.seed, groups=known.groups, time=known.time
        )

    def score(self, x: Array, y: Array, level: float) -> Points:
        """Each row's scores under the latest fit, in the data's units."""
        predictive = checked_prediction(self.fit.predict, self.scaling.inputs(x), self.task.model)
        seed = self.seed + len(self._batches)
        return self.scaling.restore(predictive).summarise(y, level, seed).points

    def finish(self, curves: dict[str, Array], of_curves: dict[str, float]) -> Fitted:
        """The last fit as any other is kept, with the learning curves and their metrics.

        It is not scored on training rows.
        """
        problem = self.problem()
        x_test = self.scaling.inputs(self.task.x_test)
        test = checked_prediction(self.fit.predict, x_test, problem.model)
        last_fit = with_earlier_evaluations(self.fit, self._earlier_evaluations)
        fitted = Fitted(self._facts_of_all_fits(last_fit), fit=last_fit)
        fitted = add_predictions(fitted, self.fit, self.task, problem, test, self.scaling)
        return replace(
            fitted,
            train=None,
            posterior=Posterior.of(last_fit, problem.model),
            shifted=predict_shifted(self.fit, self.task, problem, self.scaling),
            curves=curves,
            of_curves={**of_curves, "refits": self.refits},
        )

    def _facts_of_all_fits(self, last_fit: Fit) -> FitFacts:
        """The last fit's facts, with the time and the convergence of all."""
        facts = facts_of(last_fit)
        notes = [facts.message] if facts.message else []
        if self.refits and not self._always_refit:
            notes.append(_REFITTED)
        unconverged = self._unconverged_fits
        said_by_last_fit = 0 if last_fit.converged else 1
        if unconverged > said_by_last_fit:
            notes.append(f"{unconverged} of its {len(self._batches)} fits did not converge.")
        return replace(
            facts,
            message=" ".join(notes),
            converged=not unconverged,
            seconds=self._seconds.fitting,
            evaluations=None,  # the last fit's count says nothing of the others
            compile_seconds=self._seconds.compiling,
            startup_seconds=self._seconds.importing,
        )

    def _count_latest_fit(self, new_rows: int, is_updated: bool) -> None:
        """Add the latest fit's evaluations to the earlier ones, before new rows are learned.

        An evaluation on fewer rows counts by their share of all rows, the new ones included.
        """
        so_far = total_evaluations([self._earlier_evaluations, self.fit.evaluations])
        if so_far is None or is_updated:  # an update's count may or may not include earlier ones
            self._earlier_evaluations = None
        else:
            self._earlier_evaluations = so_far * len(self.rows) / (len(self.rows) + new_rows)

    def _shows_first_spread(self, rows: Array) -> bool:
        """Whether a target that was constant so far varies in these rows.

        A constant has neither a unit nor a noise, so what was fitted to it is nothing to build on.
        """
        is_news = np.any(self._varies(rows) & ~self._has_varied)
        return bool(is_news) and self.task.model.target_kind.has_units

    def _varies(self, rows: Array) -> Array:
        """For each output, whether these rows differ from the first that was learned."""
        targets = self.task.y_train
        first_row = self._batches[0][0]
        return np.any(targets[rows] != targets[first_row], axis=0)

    def _scaled(self, rows: Array) -> tuple[Array, Array]:
        x = self.scaling.inputs(self.task.x_train[rows])
        y = self.scaling.targets(self.task.y_train[rows])
        return x, y

    def _refitted(self) -> Fit:
        seed_globals(self.seed)
        return call_method(self._method, self.problem(), self._options)

    def _updated(self, rows: Array) -> Fit:
        assert self.fit.update
        x, y = self._scaled(rows)
        later = self.fit.update(x, y)
        if not isinstance(later, Fit):
            raise InputError(
                f"update must return a harness.Fit; it returned {type(later).__name__}."
            )
        return later
