"""A short simulation-based calibration on a line, of the predictions and of any weight draws.

Where the truth is drawn from the prior, its rank in a right posterior is uniform (Talts et al.
2018). `calibration/` does the same in depth, on a user's own model.
"""

import time

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.stats.exact_tests import chi_square_p
from harness.stats.posteriors.simulated_ranks import rank_scores
from harness.workflows.check import problems
from harness.workflows.check.clock import Clock
from harness.workflows.check.result import CheckResult
from harness.workflows.check.timed_worker import OutOfTime
from harness.workflows.check.trials import Fitter

_FEWEST_SIMULATIONS = 10
_FIRST_SEED = 100  # past those of the other checks' problems
_LEVEL = 0.9  # of the intervals whose coverage is reported
_LEAST_P_IF_OK = 0.01
_LEAST_P_IF_APPROX = 1e-4


def is_calibrated(name: str, fitter: Fitter, clock: Clock, simulations: int) -> CheckResult:
    """Check that new targets and true weights fall where the method's posterior expects them.

    A slow method gets fewer than the `simulations` that are wanted.
    """
    rng = np.random.default_rng(0)
    # One score of each kind a fit, since those of the same fit are correlated.
    target_scores: list[float] = []
    weight_scores: list[float] = []
    fewest = min(_FEWEST_SIMULATIONS, simulations)
    deadline = time.monotonic() + clock.longest_fit
    for number in range(1, simulations + 1):
        clock.doing = f"{name}, problem {number}"
        task = problems.correlated(seed=_FIRST_SEED + number)
        try:
            trial = fitter.fit(task, seed=number)
        except OutOfTime as stop:
            if stop.is_overlong:
                raise
            break

        target_scores.append(trial.array("z")[0])
        if trial.fitted.weights is not None:
            assert task.true_weights is not None
            scores = rank_scores(task.true_weights, trial.fitted.weights, rng)
            weight_scores.append(scores[-1])
        if number >= fewest and time.monotonic() > deadline:
            break
    if len(target_scores) < fewest:
        raise OutOfTime(f"It takes {fewest} fits, and there was time for {len(target_scores)}.")

    tested = {"new targets": np.array(target_scores)}
    if weight_scores:
        tested["true weights"] = np.array(weight_scores)
    return _judged(name, tested, wanted=simulations)


def _judged(name: str, tested: dict[str, Array], wanted: int) -> CheckResult:
    """Test whether the scores are standard normal. `tested` holds them by what they are of."""
    interval_end = ndtri((1 + _LEVEL) / 2)
    shares = [f"{np.mean(np.abs(z) < interval_end):.0%} of {kind}" for kind, z in tested.items()]
    done = max(map(len, tested.values()))
    cut_short = "" if done == wanted else f" (there was no time for {wanted})"
    found = (
        f"In {done} problems drawn from the prior{cut_short}, {_LEVEL:.0%} intervals hold "
        f"{' and '.join(shares)}"
    )

    p_value = len(tested) * min(map(_p_value, tested.values()))  # Bonferroni's correction
    if p_value > _LEAST_P_IF_OK:
        return CheckResult(name, "ok", f"{found}, as chance allows.")
    detail = f"{found}, and the ranks are not uniform."
    return CheckResult(name, "approx" if p_value > _LEAST_P_IF_APPROX else "FAR", detail)


def _p_value(z: Array) -> float:
    """The p-value that the scores are standard normal, from their mean and their squares."""
    of_mean = 2 * ndtr(-abs(z.sum()) / np.sqrt(len(z)))
    of_squares = float(chi_square_p(z @ z, len(z)))
    return 2 * min(of_mean, of_squares)
