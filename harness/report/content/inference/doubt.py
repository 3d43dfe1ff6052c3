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
    """One sentence for each reference that is in doubt on some task."""
    by_row: dict[str, list[str]] = {}
    for scores in tasks:
        row = scores.task.reference_rows.get(scores.exact_reference or "")
        if row is None or len(scores.competitors) < 2:
            continue
        why = reference_doubt(scores, row)
        if why:
            by_row.setdefault(row, []).append(f"on {scores.task.label} ({why})")
    return [
        f"The reference {row} is itself in doubt {listing(cases, most=4)}. No truth is stored "
        "there, so a method that is far from it may be the right one, and none gets a speed-up."
        for row, cases in by_row.items()
    ]
