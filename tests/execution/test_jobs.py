import builtins
import contextlib
import sys
import time
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from harness import Repeat
from harness.core.fit import Fit
from harness.execution.fits import fitting
from harness.execution.fits.compile_time import compile_spans, covered_seconds, import_spans
from harness.execution.worker import Worker
from harness.predictives import Normal
from harness.workflows.check.problems import orthogonal
from tasks import collinear


@dataclass
class Nap:
    """A job that has nothing to do with fits."""

    seconds: float
    limit: float

    def perform(self, channel):
        channel.send("before", 1)
        with channel.time_limit(self.limit, "overslept"):
            time.sleep(self.seconds)
        time.sleep(2 * self.limit)  # outside the limit
        channel.send("after", 2)


def test_a_worker_runs_any_job_under_that_jobs_own_limits():
    with contextlib.closing(Worker()) as worker:
        late, timely = worker.perform(Nap(600, 0.2)), worker.perform(Nap(0, 0.5))
    assert (late.status, late.message, late.results["before"]) == ("timeout", "overslept", 1)
    assert (timely.status, timely.results["after"]) == ("ok", 2)


def test_nested_spans_count_once():
    assert covered_seconds([(5, 9), (1, 3), (6, 7), (8, 10)]) == 7


def test_compilation_is_taken_off_a_fits_time(monkeypatch):
    import jax

    clock = iter([100.0, 110.0])
    stopped = SimpleNamespace(perf_counter=lambda: next(clock), time=lambda: 0.0)
    monkeypatch.setattr("harness.execution.fits.compile_time.time", stopped)

    def method(problem):
        jax.monitoring.record_event_time_span("/jax/core/compile/backend_compile_duration", 1, 4)
        jax.monitoring.record_event_time_span("/jax/other", 4, 9)
        return Fit(predict=lambda x: Normal(x[:, 0], 1), diagnostics={"compile_seconds": 2})

    facts = fitting.fit_and_predict(method, {}, orthogonal(0), seed=0).facts
    assert (facts.seconds, facts.compile_seconds, facts.diagnostics) == (5, 5, {})


def test_jax_reports_its_compilation_under_the_name_that_is_listened_for():
    import jax

    with compile_spans() as spans:
        jax.jit(lambda x: x + 12345)(1.0)
    assert covered_seconds(spans) > 0


def test_an_import_statement_goes_through_the_hook_that_times_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with import_spans() as spans:
        import colorsys  # noqa: F401
    assert spans


def test_an_import_hook_that_a_fit_sets_outlives_the_timing_of_imports(monkeypatch):
    plain = builtins.__import__
    with import_spans():
        pass
    assert builtins.__import__ is plain

    monkeypatch.setattr(builtins, "__import__", plain)  # so that the test's end restores it
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with import_spans() as spans:
        theirs = builtins.__import__ = partial(builtins.__import__)
    assert builtins.__import__ is theirs
    assert __import__("colorsys").ONE_THIRD == 1 / 3
    assert spans == []


def test_a_fit_from_draws_is_stored_as_draws_and_predicts_the_same():
    def method(problem):
        draws = np.random.default_rng(0).normal(size=(900, problem.model.n_parameters))
        return Fit.from_draws(problem.model, draws)

    task = replace(collinear.make(Repeat(seed=1)), standardise=True, true_weights=None)
    fresh = fitting.fit_and_predict(method, {}, task, seed=0)
    stored = fitting.Fitted.from_bytes(fresh.to_bytes())
    assert stored.test is None and stored.train is None
    rebuilt = stored.with_predictions(task)
    assert (rebuilt.test.digest(), rebuilt.train.digest()) == (
        fresh.test.digest(),
        fresh.train.digest(),
    )
    assert not stored.joint and not stored.uncertainty
    for part in ("epistemic", "aleatoric"):
        assert np.array_equal(rebuilt.uncertainty[part], fresh.uncertainty[part])
    assert np.array_equal(rebuilt.joint["draws"], fresh.joint["draws"])
