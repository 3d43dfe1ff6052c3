"""The notes below a task's tables: what went wrong with which fits, and why."""

from harness.base.wording import counted, listing, sentence
from harness.report.content.common.fits import OUTCOMES
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.further_notes import further_notes
from harness.results.storage.schema import FAILED
from harness.results.trust.map_rows import Row

NO_FIT = "No fit finished."

_MOST_MESSAGES = 3  # different ones, for one method and status
_LONGEST_MESSAGE = 600  # characters


def failure_notes(scores: TaskScores, *, lists_declined: bool = True) -> list[str]:
    """The terminal's short notes: the failures with their causes, and what did not apply.

    Why a method did not apply is said only if nothing ran.
    """
    if not scores.methods:
        return [NO_FIT]
    statuses = FAILED if scores.competitors else OUTCOMES
    notes = []
    for method in scores.methods:
        for status in statuses:
            notes += _status_notes(scores, method, status)

    declined = [method for method, fits in scores.fits.items() if fits.with_status("unsupported")]
    if declined and scores.competitors and lists_declined:
        notes.append(f"n/a: {', '.join(declined)}.")
    return notes


def fit_notes(scores: TaskScores) -> list[str]:
    """The report's full notes: all that went wrong, and why; and what the other fits noted."""
    if not scores.methods:
        return [NO_FIT]
    notes = []
    declined: dict[str, list[str]] = {}  # by the reason, which many share where there are no rows
    for method, fits in scores.fits.items():
        reasons = {row["message"] for row in fits.rows}
        if not scores.task.n_test and not fits.were_tried and len(reasons) == 1:
            declined.setdefault(reasons.pop(), []).append(method)
        else:
            notes += _method_notes(scores, method)

    for reason, methods in declined.items():
        verb = "is" if len(methods) == 1 else "are"
        notes.append(_note(f"{listing(methods, len(methods))} {verb} n/a", reason))
    return notes + further_notes(scores)


def _method_notes(scores: TaskScores, method: str) -> list[str]:
    """All notes on one method: its failures, its warnings, and the repeats that it lacks."""
    fits = scores.fits[method]
    n_repeats = len(scores.repeats)
    notes = []
    for status in OUTCOMES:
        notes += _status_notes(scores, method, status)
    notes += _by_message(f"{method} did not converge", fits.not_converged, n_repeats)
    noted = [row for row in fits.done if row["message"] and row["converged"] is not False]
    notes += _by_message(method, noted, n_repeats)

    if collapsed := scores.collapses[method]:
        notes.append(f"{method} collapses in {_repeats_in_words(collapsed)}.")
    if scores.is_partial(method):
        partial = f"{method} has results for {len(fits.done)} of {n_repeats} repeats"
        if scores.sampling.differ_by_seed_alone:
            notes.append(f"{partial}.")
        else:
            notes.append(
                f"{partial}, so its means are over other data than the others'. Marks compare it "
                "on the repeats that it has."
            )
    return notes


def _status_notes(scores: TaskScores, method: str, status: str) -> list[str]:
    """Notes on a method's fits that ended with one status, such as "timeout"."""
    verb = "is n/a" if status == "unsupported" else OUTCOMES[status]
    rows = scores.fits[method].with_status(status)
    return _by_message(f"{method} {verb}", rows, len(scores.repeats))


def _by_message(subject: str, rows: list[Row], n_repeats: int) -> list[str]:
    """A note for each of the fits' messages, which names its repeats unless all have it."""
    repeats_by_message: dict[str, list[int]] = {}
    for row in rows:
        repeats_by_message.setdefault(row["message"], []).append(row["repeat"])
    messages = list(repeats_by_message)

    notes = []
    for message in messages[:_MOST_MESSAGES]:
        repeats = repeats_by_message[message]
        where = "" if len(repeats) == n_repeats else f" in {_repeats_in_words(repeats)}"
        notes.append(_note(subject + where, message))
    n_further = sum(len(repeats_by_message[message]) for message in messages[_MOST_MESSAGES:])
    if n_further:
        notes.append(f"{subject} in {counted(n_further, 'further repeat')}: see fits.csv.")
    return notes


def _repeats_in_words(repeats: list[int]) -> str:
    noun = "repeat" if len(repeats) == 1 else "repeats"
    return f"{noun} {listing([str(repeat) for repeat in repeats])}"


def _note(subject: str, message: str) -> str:
    """The subject, followed by the start of the fit's message if it left one."""
    if not message:
        return sentence(subject)
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_LONGEST_MESSAGE]}... (the rest is in fits.csv)"
    return f"{subject}: {message}"
