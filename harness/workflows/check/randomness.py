"""Check that a method's result follows from its problem and its seed, and from nothing else."""

import numpy as np

from harness.base.arrays import Array
from harness.core.task import Task
from harness.predictives import Samples
from harness.workflows.check.result import CheckResult
from harness.workflows.check.trials import Fitter, Trial


def is_reproducible(name: str, fitter: Fitter, task: Task) -> CheckResult:
    """Check that the same seed gives the same result, whatever was fitted before.

    `fitter` has fitted other problems by now, so a fresh process must agree with it.
    """
    warm = fitter.fit(task)
    fresh = fitter.fit_afresh(task)
    if warm.equals(fresh) and warm.equals(fitter.fit(task)):
        return CheckResult(name, "ok", "The same seed gives the same result, and no state leaks.")
    if fresh.equals(fitter.fit_afresh(task)):
        return CheckResult(
            name,
            "BROKEN",
            "State leaks between fits: the result depends on what the process fitted before. "
            "Make every model, optimiser, generator and buffer inside fit.",
        )
    return CheckResult(
        name,
        "BROKEN",
        "The same seed gives different results. Take all randomness from problem.seed, "
        "as in np.random.default_rng(problem.seed).",
    )


def follows_the_seed(name: str, fitter: Fitter, task: Task) -> CheckResult:
    """Check that the draws differ from each other, and from those of another seed."""
    trial = fitter.fit(task, seed=1)
    weights = trial.fitted.weights
    if weights is not None and _are_all_the_same(weights):
        return CheckResult(
            name,
            "BROKEN",
            "All weight draws are the same. Store a copy of each (in torch, .clone()), and check "
            "that the sampler moves.",
        )
    if not trial.equals(fitter.fit(task, seed=2)):
        return CheckResult(name, "ok", "Another seed gives other random numbers.")
    if _has_random_draws(trial):
        return CheckResult(
            name,
            "BROKEN",
            "The draws are the same for every seed, so repeats share their Monte Carlo error. "
            "Seed the generator with problem.seed, not with a constant.",
        )
    return CheckResult(
        name, "ok", "The result is the same for every seed: right if nothing is random."
    )


def _are_all_the_same(weights: Array) -> bool:
    """Whether there are several draws, shape (draws, parameters), and no two differ."""
    return len(weights) > 1 and not np.ptp(weights, axis=0).any()


def _has_random_draws(trial: Trial) -> bool:
    """Whether the fit holds draws that are not sorted.

    Sorted values may be quantiles, which are rightly the same for every seed.
    """
    draws: list[Array] = []  # each with the draws along its second axis
    if trial.fitted.weights is not None:
        draws.append(trial.fitted.weights.T)
    if isinstance(trial.fitted.test, Samples):
        draws.append(trial.fitted.test.values)
    return any((np.diff(values, axis=1) < 0).any() for values in draws)
