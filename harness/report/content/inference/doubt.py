"""Doubts about a reference: where no truth is stored a fit stands in, and may be wrong itself."""

from harness.base.wording import listing
from harness.report.content.common.scores import TaskScores


def reference_doubt(scores: TaskScores, row: str) -> str:
    """Why the fits in this row are no sure reference. Empty where nothing speaks against them."""
    fits = scores.fits[row]
    if fits.not_converged:
        if len(fits.done) == 1:
            return "it did not converge"
        return f"it did not converge in {len(fits.not_converged)} of {len(fits.done)} repeats"
    if disputed := scores.disputed_parameter(row):
        return f"its repeats disagree about {disputed}"
    return ""


def doubt_answer(tasks: list[TaskScores]) -> list[str]:
    """One line for each reference that is in doubt on some task."""
    reasons_by_row: dict[str, dict[str, str]] = {}
    for scores in tasks:
        row = scores.exact_reference_row
        if row is None or len(scores.competitors) < 2:
            continue
        if why := reference_doubt(scores, row):
            reasons_by_row.setdefault(row, {})[scores.task.label] = why

    lines = []
    for row, reasons in reasons_by_row.items():
        first, why = next(iter(reasons.items()))
        reason = why if len(reasons) == 1 else f"on {first}, {why}"
        lines.append(
            f"The reference {row} is itself in doubt on {listing(list(reasons), most=4)}: "
            f"{reason}. A method that is far from it may be the right one, and none gets a "
            "speed-up."
        )
    return lines
