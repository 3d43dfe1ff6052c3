"""Stochastic variational inference: fit any guide to a problem, in as few steps as will do."""

import time
from typing import NamedTuple

import numpy as np
import torch
from pyro.distributions import Distribution

from harness import Fit, Problem
from harness.base.arrays import Array
from harness.core.fit import with_warning

from ..importance_check import CHECKED_DRAWS, NormalDraws, with_importance_check
from .descent import descend, has_levelled_off, last_gains
from .elbo import Guide, NegativeElbo
from .frame import Frame
from .gradients import differentiate
from .guide_start import Start

_STEPS = 2000
_STEPS_WITH_HIDDEN_LAYERS = 10_000
_DRAWS_WITH_HIDDEN_LAYERS = 2000  # from the fitted guide
_ELBO_STRETCHES = 5  # the reported ELBO is the mean over the last of so many

# Up to these sizes, a step's cost is mostly that of starting its operations.
_SMALL_NETWORK = 30  # parameters
_FEW_ROWS = 1000


class _Schedule(NamedTuple):
    steps: int
    particles: int
    learning_rate: float


class _Run(NamedTuple):
    """What one schedule ends with."""

    steps: int
    parameters: Array  # of the guide
    draws: NormalDraws
    elbo: float
    converged: bool
    compile_seconds: float


def variational_fit(
    problem: Problem,
    guide: Guide,
    start: Start,
    *,
    steps: int | None,
    particles: int,
    learning_rate: float,
    cure: str,
) -> Fit:
    """The fit of the guide's draws. Without `steps`, short tries come before the full run.

    `cure` is what to do where the best guide is still off the posterior.
    """
    usual_steps = _STEPS_WITH_HIDDEN_LAYERS if problem.model.has_mirrored_modes else _STEPS
    full = _Schedule(steps or usual_steps, particles, learning_rate)
    tries = [] if steps else _short_tries(problem, full)

    runs = []
    latest = start
    for schedule in tries:
        try:
            run = _run(problem, guide, latest, schedule)
        except FloatingPointError:  # the full run may yet succeed, with its lower rate
            break
        runs.append(run)
        if run.converged:
            return _as_fit(problem, runs, cure)
        latest = start._replace(parameters=run.parameters)
    runs.append(_run(problem, guide, start, full))
    return _as_fit(problem, runs, cure)


def _short_tries(problem: Problem, full: _Schedule) -> list[_Schedule]:
    """A small model's step costs hardly more with more particles, and then far fewer will do.

    The second try goes on from the first, at the full run's rate, so it is judged as strictly.
    """
    model = problem.model
    if model.has_mirrored_modes and model.n_parameters > _SMALL_NETWORK:
        return []
    second = _Schedule(full.steps // 5, 4 * full.particles, full.learning_rate)
    has_many_rows = model.takes_rows and len(problem.y) > _FEW_ROWS
    if model.has_mirrored_modes or has_many_rows:
        first = second._replace(learning_rate=2 * full.learning_rate)
    else:
        first = _Schedule(full.steps // 10, 8 * full.particles, 3 * full.learning_rate)
    return [first, second]


def _run(problem: Problem, guide: Guide, start: Start, schedule: _Schedule) -> _Run:
    size = problem.model.n_parameters
    # A frame is made for a guide that can come near the posterior.
    is_framed = start.frame is not None
    negative_elbo = NegativeElbo(guide, size, schedule.particles, sticks_the_landing=is_framed)

    began = time.perf_counter()
    loss = differentiate(
        negative_elbo, problem, len(start.parameters), schedule.particles, start.frame
    )
    compile_seconds = time.perf_counter() - began

    with torch.random.fork_rng(devices=[]):  # leaves the caller's generator as it was
        torch.default_generator.manual_seed(problem.seed)
        descent = descend(
            loss, start.parameters, start.strides, schedule.learning_rate, schedule.steps
        )
        _require_finite(descent.end)
        draws = _draws(problem, guide(torch.tensor(descent.end), size), start.frame)
        gains = last_gains(loss, descent)

    last_losses = descent.losses[-(schedule.steps // _ELBO_STRETCHES) :]
    elbo = -last_losses.mean()
    if start.frame is not None:
        elbo += start.frame.log_volume()
    return _Run(
        steps=schedule.steps,
        parameters=descent.end,
        draws=draws,
        elbo=elbo,
        converged=has_levelled_off(gains, schedule.steps, schedule.learning_rate, size),
        compile_seconds=compile_seconds,
    )


def _draws(problem: Problem, q: Distribution, frame: Frame | None) -> NormalDraws:
    """Of `theta`, from a normal guide."""
    count = _DRAWS_WITH_HIDDEN_LAYERS if problem.model.has_mirrored_modes else CHECKED_DRAWS
    drawn = q.sample((count,))
    _require_finite(drawn.numpy())
    squared_distances = 2 * (q.log_prob(q.mean) - q.log_prob(drawn)).numpy()
    if frame is None:
        return NormalDraws(q.mean.numpy(), drawn.numpy(), squared_distances)
    mean = frame.to_theta(q.mean.numpy())
    return NormalDraws(mean, frame.to_theta(drawn.numpy()), squared_distances)


def _require_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError("the optimisation diverged; lower `learning_rate`")


def _as_fit(problem: Problem, runs: list[_Run], cure: str) -> Fit:
    """Of the last run."""
    last = runs[-1]
    compile_seconds = sum(run.compile_seconds for run in runs)
    unsettled = (
        f"The ELBO had not levelled off after {last.steps:,} steps. "
        "Raise `steps`, or `learning_rate` if you lowered it."
    )
    fit = Fit.from_draws(
        problem.model,
        last.draws.theta,
        diagnostics={"elbo": last.elbo, "compile_seconds": compile_seconds},
    )
    fit = with_warning(fit, "" if last.converged else unsettled)
    return with_importance_check(fit, problem, last.draws, cure)
