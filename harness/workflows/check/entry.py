"""`check`: does a method keep the contract, and how far is it from the exact answer?

Each check fits the method to a small problem from `problems.py`, and gives one line of the output.
`conclude` then says what the lines come to.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from harness.base.wording import listing
from harness.core.model import Model
from harness.workflows.check import answers, problems, randomness
from harness.workflows.check.clock import Clock
from harness.workflows.check.counting.audit import counts_rightly
from harness.workflows.check.coverage import is_calibrated
from harness.workflows.check.result import MORE_TIME, CheckResult, Conclusion
from harness.workflows.check.timed_worker import OutOfTime
from harness.workflows.check.trials import Fitter, NoFit, Trial
from harness.workflows.fit_in_process import select_one

_SIMULATIONS = 200  # of the calibration, if there is time
_MANY_ROWS = 200  # so many that the weights are all but known

# By the name of the check that the method can fit it at all. The simplest comes first.
_MODELS = {
    "linear regression": problems.LINEAR,
    "classification": problems.CLASSIFIER,
    "network regression": problems.NETWORK,
}
_EXACT_POSTERIOR = "exact posterior"
_CORRELATED = "correlated weights"
_CALIBRATION = "calibration"
_MEASURES_ALONE = (_CORRELATED, _CALIBRATION)  # they show how large an error is, and no fault

_Check = Callable[[str, Fitter], CheckResult]  # takes its own name


def check(
    method: str | Path, clock: Clock, *, simulations: int = _SIMULATIONS
) -> Iterator[CheckResult]:
    """Each check's result as it ends. The quick ones and those that can find a fault come first."""
    with contextlib.closing(Fitter(select_one(method), clock)) as fitter:
        first_fits = _FirstFits()
        waiting: dict[str, _Check] = {
            name: partial(first_fits.fits_at_all, model=model) for name, model in _MODELS.items()
        }

        # The other checks need a model that the method takes, so try them in turn.
        marks = set()
        while waiting and not first_fits.by_model:
            name = next(iter(waiting))
            result = _performed(waiting.pop(name), name, fitter, clock)
            marks.add(result.mark)
            yield result

        if first_fits.by_model:
            model, first_fit = next(iter(first_fits.by_model.items()))
            remaining = _checks_on(model, first_fit) | waiting | _measures(clock, simulations)
            for name, one_check in remaining.items():
                yield _performed(one_check, name, fitter, clock)
        elif marks == {"n/a"}:
            detail = "The method declines them all, so it is untested. Try it with --model."
            yield CheckResult("all problems", "BROKEN", detail)
        elif "no time" in marks:
            yield CheckResult("all other checks", "no time", "They need a first fit that ends.")


class _FirstFits:
    """The check that a method can fit a model at all, which keeps the fits that succeed."""

    def __init__(self) -> None:
        self.by_model: dict[Model, Trial] = {}

    def fits_at_all(self, name: str, fitter: Fitter, model: Model) -> CheckResult:
        self.by_model[model] = fitter.fit(problems.drawn_from_prior(model, seed=0))
        return CheckResult(name, "ok", "Predictions have the right kind and shape, and are finite.")


def _performed(one_check: _Check, name: str, fitter: Fitter, clock: Clock) -> CheckResult:
    """A check's result, also where one of its fits fails or runs out of time."""
    clock.doing = name
    try:
        return one_check(name, fitter)
    except NoFit as failure:
        return CheckResult(name, "n/a" if failure.is_declined else "BROKEN", str(failure))
    except OutOfTime as stop:
        return CheckResult(name, "no time", str(stop))


def _checks_on(model: Model, first_fit: Trial) -> dict[str, _Check]:
    """The checks that can find a fault, by name. `model` is the simplest that the method takes."""
    task = problems.drawn_from_prior(model, seed=1)
    regression = model if model.noise else problems.LINEAR
    with_many_rows = problems.drawn_from_prior(regression, seed=2, rows=_MANY_ROWS)
    orthogonal = problems.orthogonal(seed=3)
    checks: dict[str, _Check] = {
        "reproducible": partial(randomness.is_reproducible, task=task),
        "follows the seed": partial(randomness.follows_the_seed, task=task),
        "evaluations": partial(counts_rightly, task=task),
        "noise included": partial(answers.includes_noise, task=with_many_rows),
        _EXACT_POSTERIOR: partial(answers.matches_exact, task=orthogonal, is_easy=True),
        "update": answers.updates_as_batch,
    }

    facts = first_fit.fitted.facts
    if facts.evaluations is None:
        checks["evaluations"] = _not_applicable("It reports none, so seconds alone are compared.")
    if not facts.has_update:
        checks["update"] = _not_applicable("The fit has none, so --protocol online refits it.")
    return checks


def _measures(clock: Clock, simulations: int) -> dict[str, _Check]:
    """The checks that only measure an error, by name."""
    correlated = problems.correlated(seed=4)
    return {
        _CORRELATED: partial(answers.matches_exact, task=correlated, is_easy=False),
        _CALIBRATION: partial(is_calibrated, clock=clock, simulations=simulations),
    }


def _not_applicable(reason: str) -> _Check:
    return lambda name, _: CheckResult(name, "n/a", reason)


def conclude(results: Sequence[CheckResult], expects_exact: bool) -> Conclusion:
    """What all results come to. With `expects_exact`, any large error is a fault.

    A method passes only if no check that was left out could have failed it.
    """
    marks = [result.mark for result in results]
    untested = [result.name for result in results if result.mark == "no time"]
    no_time = ""
    if untested:
        no_time = f" There was no time for {listing(untested, most=len(untested))}. {MORE_TIME}"

    if "BROKEN" in marks:
        broken = f"The contract is broken in {marks.count('BROKEN')} of the checks."
        return Conclusion(f"{broken} Mend these before comparing.{no_time}", passes=False)
    if any(expects_exact or name not in _MEASURES_ALONE for name in untested):
        return Conclusion(f"The method is not shown to be sound.{no_time}", passes=False)
    conclusion = _conclusion_from_errors(results, expects_exact)
    return conclusion._replace(words=conclusion.words + no_time)


def _conclusion_from_errors(results: Sequence[CheckResult], expects_exact: bool) -> Conclusion:
    """The conclusion for a method that keeps the contract, by how large its errors are."""
    marks = [result.mark for result in results]
    is_compared = any(
        result.name == _EXACT_POSTERIOR and result.mark != "n/a" for result in results
    )
    far = f"The contract holds, but the method is far off in {marks.count('FAR')} of the checks."

    if "FAR" in marks and expects_exact:
        return Conclusion(f"{far} For an exact method that is a fault.", passes=False)
    if "FAR" in marks:
        return Conclusion(
            f"{far} This may be a fault, or the nature of its approximation. If it should be "
            "exact, mend it, and test it with --expect exact.",
            passes=True,
        )
    if not is_compared and expects_exact:
        return Conclusion(
            "--expect exact is not met: the method could not be compared with an exact posterior, "
            "which needs one that infers the task's model. The contract holds.",
            passes=False,
        )
    if not is_compared:
        words = "The contract holds. It could not be compared with an exact posterior."
    elif "approx" in marks:
        words = "The contract holds. A line marked 'approx' is a small error."
    else:
        words = "The contract holds."
    return Conclusion(words, passes=True)
