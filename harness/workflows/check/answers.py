"""Hold a method's predictions against what they should be, on problems where that is known."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.core.task import Task
from harness.execution.protocols.online import Online
from harness.workflows.check import problems
from harness.workflows.check.result import CheckResult
from harness.workflows.check.trials import Fitter, Trial

_FAR_RATIO = 1.25  # of two sds, either way
_FAR_OFFSET = 0.5  # of two means, in sds
_CLOSE_RATIO_GAP = 0.1
_CLOSE_OFFSET = 0.25
_ROUNDING = 1e-6
_LEAST_VARIANCE = 1e-12  # keeps the ratio for a point estimate finite

# The predictive sd over the noise's, where the weights are all but known.
_LEAST_WITH_NOISE = 0.7
_MOST_WITHOUT_NOISE = 0.3
_FAR_WITH_NOISE = 2.0

# Counting the data twice gives 0.71 of the exact sd. Near 0 it is a point estimate.
_LEAST_IF_COUNTED_TWICE = 0.3
_MOST_IF_COUNTED_TWICE = 0.82

_FIRST_ROWS = 16  # of a fit that is then updated
_ROWS_AN_UPDATE = 12
_STREAMED_ROWS = _FIRST_ROWS + 4 * _ROWS_AN_UPDATE


class _Gap(NamedTuple):
    """How far a prediction is from what it should be."""

    ratio: float  # of their sds
    offset: float  # of their means, in sds

    @property
    def is_far(self) -> bool:
        return not (1 / _FAR_RATIO < self.ratio < _FAR_RATIO and self.offset < _FAR_OFFSET)

    @property
    def is_close(self) -> bool:
        return abs(self.ratio - 1) < _CLOSE_RATIO_GAP and self.offset < _CLOSE_OFFSET

    @property
    def is_rounding(self) -> bool:
        return abs(self.ratio - 1) < _ROUNDING and self.offset < _ROUNDING


def includes_noise(name: str, fitter: Fitter, task: Task) -> CheckResult:
    """Check that the predictive sd includes the noise.

    `task` has so many rows that nearly all of a right prediction's sd is noise.
    """
    predictive_sds = fitter.fit(task).array("sd")
    ratio = float(np.median(predictive_sds)) / problems.NOISE_SD
    found = f"With {len(task.y_train)} points the predictive sd is {ratio:.2f} times the noise's."
    if ratio >= _FAR_WITH_NOISE:
        return CheckResult(name, "FAR", found)
    if ratio >= _FAR_RATIO:
        return CheckResult(name, "approx", found)
    if ratio >= _LEAST_WITH_NOISE:
        return CheckResult(name, "ok", found)

    if ratio < _MOST_WITHOUT_NOISE:
        cause = "The noise is left out"
    else:
        cause = "It is too small, as if scaled or squared"
    cure = "a predictive describes y, so its sd is sqrt(latent variance + noise variance)"
    return CheckResult(name, "BROKEN", f"{found} {cause}: {cure}.")


def matches_exact(name: str, fitter: Fitter, task: Task, is_easy: bool) -> CheckResult:
    """Compare the method's posterior of a line with the exact one.

    On a task that `is_easy`, no approximation excuses an sd that is too small.
    """
    trial = fitter.fit(task)
    if trial.fitted.facts.own_model:
        return CheckResult(name, "n/a", "The method brings its own model.")

    exact = problems.exact_function(task)
    variance = _mean_variance(trial, less=problems.NOISE_SD**2)
    gap = _Gap(
        ratio=float(np.sqrt(variance / np.mean(exact.sd**2))),
        offset=_root_mean_square((trial.array("mean") - exact.mean) / exact.sd),
    )
    found = (
        f"The latent sd is {gap.ratio:.2f} times the exact one, and the mean {gap.offset:.2f} sd "
        "off."
    )

    is_as_if_twice = _LEAST_IF_COUNTED_TWICE < gap.ratio < _MOST_IF_COUNTED_TWICE
    if is_easy and is_as_if_twice and gap.offset < _FAR_OFFSET:  # a wrong mean is another fault
        return CheckResult(
            name,
            "BROKEN",
            f"{found} Any normal approximation can be exact on this problem, and counting the "
            "data twice gives 0.71. Use each row once, and check the likelihood's scale. In a "
            "sampler, check the acceptance ratio too.",
        )
    if gap.is_far:
        return CheckResult(name, "FAR", f"{found} That is far off.")
    return CheckResult(name, "ok" if gap.is_close else "approx", found)


def updates_as_batch(name: str, fitter: Fitter) -> CheckResult:
    """Check that rows which come in four updates give about the fit of all of them at once."""
    task = problems.drawn_from_prior(
        problems.LINEAR, seed=5, rows=_STREAMED_ROWS, reach=problems.FAR_REACH
    )
    whole = fitter.fit(task)
    streamed = fitter.fit(task, protocol=Online(start=_FIRST_ROWS, batch=_ROWS_AN_UPDATE))
    if streamed.fitted.of_curves["refits"]:
        return CheckResult(name, "BROKEN", "The fit that update returns must have an update too.")

    # A model of its own may take the noise for another, so it is judged by the whole prediction.
    has_own_model = whole.fitted.facts.own_model
    noise_variance = 0.0 if has_own_model else problems.NOISE_SD**2
    batch_sd = np.sqrt(_mean_variance(whole, less=noise_variance))
    streamed_sd = np.sqrt(_mean_variance(streamed, less=noise_variance))
    gap = _Gap(
        ratio=float(streamed_sd / batch_sd),
        offset=_root_mean_square((streamed.array("mean") - whole.array("mean")) / batch_sd),
    )

    if gap.is_rounding:
        return CheckResult(name, "ok", "Four updates give the fit of all rows at once.")
    found = (
        f"Updated, the sd is {gap.ratio:.2f} times the batch fit's, the mean {gap.offset:.2f} sd "
        "off."
    )
    if not gap.is_far:
        return CheckResult(name, "approx", found)
    if has_own_model:
        return CheckResult(name, "FAR", f"{found} That is far off.")
    return CheckResult(name, "BROKEN", f"{found} Keep what was learned, and use each new row once.")


def _mean_variance(trial: Trial, less: float) -> float:
    """The predictive variance on average over the test points, `less` that of the noise."""
    variance = float(np.mean(trial.array("sd") ** 2))
    return max(variance - less, _LEAST_VARIANCE)


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
