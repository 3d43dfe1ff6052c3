"""The one table that a run opens with. A column that does not apply to the run is left out."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.base.wording import amount, counted
from harness.report.content.answer.tally import (
    AS_GOOD,
    Tally,
    against_in_words,
    common_tasks,
    reference_row,
    speed_ups_of,
)
from harness.report.content.answer.trust import TrustShares
from harness.report.content.common.blocks import (
    AT_LEAST,
    CACHED,
    COLLAPSES,
    FEWER_REPEATS,
    NOT_CONVERGED,
    Cell,
    MethodColumn,
    TableColumn,
    TextTable,
    signs,
    table_of_methods,
)
from harness.report.content.common.numbers import two_digits
from harness.report.content.common.scores import TaskScores, headline_names
from harness.report.content.common.task_numbers import PER_SECOND
from harness.report.content.comparison.cells import name_across
from harness.report.content.comparison.overview import format_ratio
from harness.report.content.inference.doubt import reference_doubt
from harness.report.content.standing_words import either, tasks_in_words
from harness.report.content.truth.cells import verdict_cell
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT

_POSTERIOR = "Posterior"
_PREDICTIONS = "Predictions"
_ITSELF = "itself"  # in the reference's row


@dataclass(frozen=True)
class _Part:
    """Columns that belong together, with the note that explains them.

    numbers: by key and method, what they show, for JSON.
    """

    columns: list[MethodColumn] = field(default_factory=list)
    note: str = ""
    numbers: dict[str, dict[str, float]] = field(default_factory=dict)


def answer_table(
    tallies: list[Tally], trust: TrustShares
) -> tuple[TextTable, list[dict[str, object]]]:
    """The table of the methods that were tried, and its rows as plain records."""
    tried = [tally for tally in tallies if tally.tried]
    efficiency = _efficiency(tried)
    parts = [
        _verdicts(tried),
        efficiency,
        _nearness(tried),
        _Part() if efficiency.columns else _speed_ups(tried),
        _standings(tried),
        _worst_ratios(tried),
        _trust(trust),
        _times(tried),
    ]
    parts = [part for part in parts if part.columns]
    columns = [column for part in parts for column in part.columns]
    if len({column.head.group for column in columns} - {""}) < 2:  # nothing to tell apart
        columns = [MethodColumn(replace(head, group=""), cells) for head, cells in columns]

    notes = [part.note for part in parts if part.note]
    if declined := [tally.method for tally in tallies if not tally.tried]:
        notes.append(f"n/a: {', '.join(declined)}.")
    names = [_name(tally) for tally in tried]
    table = table_of_methods("", names, columns, notes, "answer")

    numbers = {key: by_method for part in parts for key, by_method in part.numbers.items()}
    records: list[dict[str, object]] = [
        {"method": tally.method, **{key: _finite(numbers[key], tally.method) for key in numbers}}
        for tally in tried
    ]
    return table, records


def _finite(numbers: dict[str, float], method: str) -> float | None:
    number = numbers.get(method, math.nan)
    return number if math.isfinite(number) else None


def _name(tally: Tally) -> Cell:
    """A method's name with its signs. Against a stored truth, a warning is part of the verdict."""
    method = tally.method
    unjudged = [scores for scores in tally.fitted if not scores.is_judged_by_truth_alone]
    applies = {
        NOT_CONVERGED: any(scores.fits[method].not_converged for scores in unjudged),
        FEWER_REPEATS: any(scores.is_partial(method) for scores in tally.fitted),
    }
    name = name_across(tally.tried, method)
    return replace(name, flags=name.flags + signs(applies))


def _tasks_among(by_method: Sequence[Sequence[TaskScores]]) -> list[TaskScores]:
    return list(dict.fromkeys(scores for tasks in by_method for scores in tasks))


def _counts(tallies: list[Tally], count: Callable[[Tally], Sequence[object]]) -> dict[str, float]:
    return {tally.method: len(count(tally)) for tally in tallies}


def _out_of(counts: dict[str, float], totals: dict[str, float]) -> dict[str, Cell]:
    return {method: Cell(f"{counts[method]}/{totals[method]}") for method in counts}


def _verdicts(tallies: list[Tally]) -> _Part:
    """On how many known posteriors each is accurate, flagged or silent. On one, its verdict."""
    judged = [tally for tally in tallies if tally.verdicts]
    tasks = _tasks_among([list(tally.verdicts) for tally in judged])
    if not tasks:
        return _Part()
    numbers = {
        "posteriors": _counts(judged, lambda tally: list(tally.verdicts)),
        ACCURATE: _counts(judged, lambda tally: tally.with_verdict(ACCURATE)),
        FLAGGED: _counts(judged, lambda tally: tally.with_verdict(FLAGGED)),
        SILENT: _counts(judged, lambda tally: tally.with_verdict(SILENT)),
    }
    if len(tasks) == 1:
        cells = {tally.method: verdict_cell(tasks[0], tally.method) for tally in judged}
        column = MethodColumn(TableColumn("Verdict", group=_POSTERIOR), cells)
        return _Part([column], f"Verdict: against the truth of {tasks[0].short_label}.", numbers)

    silent = {
        method: Cell(f"{count} SILENT", verdict=SILENT) if count else Cell("0")
        for method, count in numbers[SILENT].items()
    }
    by_heading = {
        "Accurate": _out_of(numbers[ACCURATE], numbers["posteriors"]),
        "Flagged": {method: Cell(str(count)) for method, count in numbers[FLAGGED].items()},
        "Silent": silent,
    }
    columns = [
        MethodColumn(TableColumn(heading, group=_POSTERIOR), cells)
        for heading, cells in by_heading.items()
    ]
    note = (
        f"Accurate: on how many of {counted(len(tasks), 'known posterior')}. Flagged: off, and it "
        "warned. Silent: it did not."
    )
    return _Part(columns, note, numbers)


def _efficiency(tallies: list[Tally]) -> _Part:
    """The true ESS a second, over the same posteriors, for the methods accurate on them all."""
    speeds = {
        tally.method: {
            scores: estimate
            for scores in tally.with_verdict(ACCURATE)
            if (estimate := scores.pooled(PER_SECOND, tally.method))
        }
        for tally in tallies
    }
    tasks = common_tasks(speeds, tallies)
    means = {}
    cells = {}
    for method, by_task in speeds.items():
        if tasks and set(tasks) <= set(by_task):
            means[method] = statistics.geometric_mean(by_task[scores].value for scores in tasks)
            is_lower_bound = any(by_task[scores].is_lower_bound for scores in tasks)
            text = two_digits(means[method])
            cells[method] = Cell(AT_LEAST + text if is_lower_bound else text)
    if len(cells) < 2:
        return _Part()
    where = tasks_in_words(tasks, "posterior")
    note = f"ESS/s: effective draws a second on {where}, for the methods that are accurate there."
    column = MethodColumn(TableColumn("ESS/s", group=_POSTERIOR), cells)
    return _Part([column], note, {PER_SECOND: means})


def _nearness(tallies: list[Tally]) -> _Part:
    """On how many of the tasks without a stored truth each has the reference's posterior."""
    compared = [tally for tally in tallies if tally.matches]
    tasks = _tasks_among([list(tally.matches) for tally in compared])
    if not tasks:
        return _Part()
    totals = _counts(compared, lambda tally: list(tally.matches))
    matched = _counts(compared, lambda tally: tally.matched)
    cells = _out_of(matched, totals)
    for tally in compared:
        if all(reference_row(scores) == tally.method for scores in tally.matches):
            cells[tally.method] = Cell(_ITSELF)
            continue
        if len(tasks) == 1:
            cells[tally.method] = Cell("yes" if tally.matched else "no")
        if any(reference_doubt(scores, reference_row(scores)) for scores in tally.matches):
            cell = cells[tally.method]
            cells[tally.method] = replace(cell, flags=NOT_CONVERGED, doubts_reference=True)

    references = either(list(dict.fromkeys(map(reference_row, tasks))))
    where = "whether" if len(tasks) == 1 else "tasks on which"
    note = f"Match: {where} it converged to the same posterior as {references}, within the noise."
    column = MethodColumn(TableColumn("Match", group=_POSTERIOR), cells)
    return _Part([column], note, {"compared": totals, "matches": matched})


def _speed_ups(tallies: list[Tally]) -> _Part:
    """The speed over the reference's, on the same tasks, for those that match it on them all."""
    by_method = {tally.method: speed_ups_of(tally) for tally in tallies}
    tasks = common_tasks(by_method, tallies)
    medians = {
        method: statistics.median(by_task[scores] for scores in tasks)
        for method, by_task in by_method.items()
        if tasks and set(tasks) <= set(by_task)
    }
    if not medians:
        return _Part()
    cells = {method: Cell(amount(median)) for method, median in medians.items()}
    note = f"Speed-up: over the reference, for equal accuracy, on {tasks_in_words(tasks)}."
    column = MethodColumn(TableColumn("Speed-up", group=_POSTERIOR), cells)
    return _Part([column], note, {"speed_up": medians})


def _standings(tallies: list[Tally]) -> _Part:
    """On how many tasks each predicts as well as the reference, or worse. On one, its standing."""
    entered = [tally for tally in tallies if tally.outcomes]
    tasks = _tasks_among([list(tally.outcomes) for tally in entered])
    if not any(scores.is_tested(scores.headline) for scores in tasks):
        return _Part()
    numbers = {
        "scored": _counts(entered, lambda tally: list(tally.outcomes)),
        "as_good": _counts(entered, lambda tally: tally.with_outcome(*AS_GOOD)),
        "worse": _counts(entered, lambda tally: tally.with_outcome("worse")),
    }
    score = headline_names(tasks)
    against = against_in_words(tasks)
    if len(tasks) == 1:
        cells = {tally.method: Cell(tally.outcomes[tasks[0]]) for tally in entered}
        column = MethodColumn(TableColumn("Standing", group=_PREDICTIONS), cells)
        return _Part([column], f"Standing: its {score}, tested against {against}.", numbers)

    as_good = _out_of(numbers["as_good"], numbers["scored"])
    for tally in entered:
        if set(tally.outcomes.values()) == {"reference"}:
            as_good[tally.method] = Cell(_ITSELF)
    worse = {method: Cell(str(count)) for method, count in numbers["worse"].items()}
    columns = [
        MethodColumn(TableColumn("As good", group=_PREDICTIONS), as_good),
        MethodColumn(TableColumn("Worse", group=_PREDICTIONS), worse),
    ]
    note = f"As good, Worse: tasks on which it is shown to predict as well as {against}, or worse."
    return _Part(columns, note, numbers)


def _worst_ratios(tallies: list[Tally]) -> _Part:
    """Each method's worst task, since a mean over tasks would hide a gross failure."""
    scored = [tally for tally in tallies if tally.ratios]
    tasks = _tasks_among([list(tally.ratios) for tally in scored])
    if not tasks:
        return _Part()
    cells = {}
    for tally in scored:
        collapses = any(scores.collapses[tally.method] for scores in tally.ratios)
        cells[tally.method] = Cell(
            format_ratio(tally.worst_ratio), flags=signs({COLLAPSES: collapses})
        )
    score = headline_names(tasks)
    if len(tasks) == 1:
        heading = "Ratio"
        note = f"Ratio: its {score} divided by the best method's."
    else:
        heading = "Worst"
        note = f"Worst: its error ({score}) on its worst task, if the best method's is 1."
    column = MethodColumn(TableColumn(heading, group=_PREDICTIONS), cells)
    return _Part(
        [column], note, {"worst_ratio": {each.method: each.worst_ratio for each in scored}}
    )


def _trust(trust: TrustShares) -> _Part:
    """The share of trusted regions or, where none could earn trust, that of rejected ones."""
    verdict = "trusted" if trust.shares else "rejected"
    shares = trust.shares or trust.rejected
    if not trust.shares and not any(shares.values()):
        return _Part()
    heading = verdict.capitalize()
    cells = {method: Cell(f"{share:.0%}") for method, share in shares.items()}
    note = f"{heading}: its share of the regions on {tasks_in_words(trust.tasks)}"
    if any(scores.task.shifted_sets for scores in trust.tasks):
        note += ", without the shifted rows"
    if trust.shares and trust.by_scan_alone:
        note += ", with none for a map that only the scan rejects"
    column = MethodColumn(TableColumn(heading, group=_PREDICTIONS), cells)
    return _Part([column], f"{note}.", {f"{verdict}_share": shares})


def _times(tallies: list[Tally]) -> _Part:
    """The median time of a fit. A method without a result has the reason there."""
    medians = {}
    cells = {}
    for tally in tallies:
        method = tally.method
        seconds = [scores.mean("seconds", method) for scores in tally.fitted]
        known = [each for each in seconds if not math.isnan(each)]
        if known:
            medians[method] = statistics.median(known)
            is_cached = any(scores.fits[method].any_done("cached") for scores in tally.fitted)
            cells[method] = Cell(amount(medians[method]), flags=signs({CACHED: is_cached}))
        elif not tally.fitted:
            cells[method] = Cell(tally.tried[0].fits[method].outcome)
    if not cells:
        return _Part()
    is_over_tasks = any(len(tally.fitted) > 1 for tally in tallies)
    note = "Fit: the median over its tasks." if is_over_tasks else ""
    return _Part([MethodColumn(TableColumn("Fit (s)"), cells)], note, {"seconds": medians})
