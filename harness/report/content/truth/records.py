"""The table of methods × posteriors as plain records, for JSON and DataFrames."""

import math
from collections.abc import Iterator, Sequence

from harness.report.content.common.fits import VERDICT
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED
from harness.report.content.truth.tables import ranked_methods, reason
from harness.scoring.accuracy.pooled import Estimate


def posterior_records(tasks: Sequence[TaskScores]) -> Iterator[dict[str, object]]:
    """A record for each task and method with a verdict. A method that is off has no speeds."""
    for scores in tasks:
        for method in ranked_methods([scores]):
            fits = scores.fits[method]
            if fits.verdict:
                yield {
                    "task": scores.task.label,
                    "method": method,
                    VERDICT: fits.verdict,
                    "verdicts": [row[VERDICT] for row in fits.judged],
                    "reason": reason(scores, method),
                    **{metric: _plain(scores.pooled(metric, method)) for metric in POOLED},
                }


def _plain(estimate: Estimate | None) -> dict[str, object] | None:
    """An estimate as JSON can hold it, with None for a number that is not finite."""
    if estimate is None:
        return None
    numbers = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    finite = {
        name: float(number) if math.isfinite(number) else None for name, number in numbers.items()
    }
    return {**finite, "is_lower_bound": bool(estimate.is_lower_bound)}
