"""The outcomes on which `evaluate --fail-on` stops a pipeline."""

from harness.base.errors import InputError, unknown_name
from harness.results.storage.schema import ComparisonRecord

_OUTCOMES = ("rejected", "untrusted", "worse")


def outcomes_in(typed: str | None, *, has_baseline: bool) -> list[str]:
    """The outcomes that were `typed` after --fail-on, with commas between them."""
    if typed is None:
        return []
    outcomes = [word.strip().lower() for word in typed.split(",")]
    for word in outcomes:
        if word not in _OUTCOMES:
            raise unknown_name("outcome", word, _OUTCOMES, "for --fail-on")
    if "worse" in outcomes and not has_baseline:
        raise InputError("--fail-on worse needs a model to compare with: give --baseline DIR.")
    return outcomes


def failures(outcomes: list[str], verdict: str, comparison: ComparisonRecord | None) -> list[str]:
    """Those of the outcomes that came about, in words."""
    failed = []
    if verdict != "trusted" and ("untrusted" in outcomes or verdict in outcomes):
        failed.append(f"the verdict is {verdict}")
    if comparison and comparison.verdict in outcomes:
        failed.append("the model is worse than the baseline")
    return failed
