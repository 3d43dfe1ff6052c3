"""Tables of each gap by itself: the middle or the top of one input, held out from training.

The gaps of a user's table may differ tenfold, which their mean hides.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from harness.base.set_names import on_set
from harness.base.wording import exact_percent, listing
from harness.report.content.common.blocks import ABSENT, Cell, TableColumn, TextTable
from harness.report.content.common.numbers import decimals_for, format_estimate
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_column
from harness.report.content.shift.sets import Gap, deciding_score, gaps_of
from harness.report.content.shift.verdicts import verdict_cell

_INPUT = TableColumn("Input", is_text=True)


def sets_in_turn(scores: TaskScores) -> Iterator[tuple[str, list[Gap]]]:
    """Each set for which the repeats held out different inputs, with its gaps."""
    for name in scores.task.shifted_sets:
        gaps = gaps_of(scores, name)
        if len(gaps) > 1 and scores.competitors:
            yield name, gaps


def held_out_in_words(scores: TaskScores) -> list[str]:
    """Sentences on what each gap or tail kept from training."""
    sentences = []
    for name in scores.task.shifted_sets:
        gaps = gaps_of(scores, name)
        if len(gaps) == 1:
            (gap,) = gaps
            sentences.append(f"The {name} is {gap.input} {gap.span}, with {gap.n_rows:,} rows.")
        elif gaps:
            held_out = {gap.input for gap in gaps}
            others = [feature for feature in scores.task.features if feature not in held_out]
            rest = f"; not those of {listing(others)}" if others else ""
            sentences.append(f"The repeats hold out the {name}s of {len(gaps)} inputs{rest}.")
    return sentences


def gap_score_tables(scores: TaskScores) -> list[TextTable]:
    """For each set whose gaps took turns: the deciding score, as inputs × methods."""
    score = deciding_score(scores)
    tables = []
    for name, gaps in sets_in_turn(scores):
        metric = on_set(score, name)
        means = [
            [gap.mean(scores, metric, method) for method in scores.competitors] for gap in gaps
        ]
        decimals = decimals_for(mean for of_gap in means for mean in of_gap)

        rows = []
        for gap, of_gap in zip(gaps, means, strict=True):
            row = [Cell(gap.input), Cell(gap.span), Cell(f"{gap.n_rows:,}")]
            for mean in of_gap:
                text, _ = format_estimate(mean, math.nan, decimals, fixed=False)
                row.append(Cell(text))
            rows.append(row)

        columns = [_INPUT, TableColumn("Held out"), TableColumn("Rows"), *_method_columns(scores)]
        title = f"{metric_column(score, scores.manifest).title} in each {name}"
        tables.append(TextTable(title, columns, rows, _same_rows_notes(gaps)))
    return tables


def gap_verdict_tables(scores: TaskScores) -> list[TextTable]:
    """For each set whose gaps took turns: the verdicts, as inputs × methods."""
    level = exact_percent(scores.manifest.settings.level)
    tables = []
    for name, gaps in sets_in_turn(scores):
        rows = []
        for gap in gaps:
            cells = [_verdict(scores, name, gap, method) for method in scores.competitors]
            rows.append([Cell(gap.input), *cells])
        notes = []
        if on_set("coverage", name) in scores.metrics:
            notes.append(f"In brackets: the coverage of the {level} intervals.")
        columns = [_INPUT, *_method_columns(scores)]
        tables.append(TextTable(f"Verdict in each {name}", columns, rows, notes))
    return tables


def _verdict(scores: TaskScores, name: str, gap: Gap, method: str) -> Cell:
    """A method's verdict in one gap, with its coverage, which tells in which way it is off."""
    by_repeat = scores.verdicts_on(name).get(method, {})
    cell = verdict_cell([by_repeat[repeat] for repeat in gap.repeats if repeat in by_repeat])
    coverage = gap.mean(scores, on_set("coverage", name), method)
    if cell.text == ABSENT or math.isnan(coverage):
        return cell
    return replace(cell, spread=f"{coverage:.2f}")


def _method_columns(scores: TaskScores) -> list[TableColumn]:
    names = [method_cell(scores, method) for method in scores.competitors]
    return [TableColumn(name.flagged, flags=name.flags) for name in names]


def _same_rows_notes(gaps: list[Gap]) -> list[str]:
    """Notes on the inputs whose gaps hold the same rows, as where one is a function of another."""
    by_rows: dict[str, list[str]] = {}
    for gap in gaps:
        by_rows.setdefault(gap.records[0].rows_digest, []).append(gap.input)
    alike = [inputs for inputs in by_rows.values() if len(inputs) > 1]
    return [f"The same rows are held out for {listing(inputs)}." for inputs in alike]
