"""A study's published figures, set beside ours."""

from collections import Counter

from harness.report.content.common.blocks import ABSENT, METHOD, Cell, TableColumn, TextTable
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.results.storage.schema import Published


def published_tables(scores: TaskScores) -> list[TextTable]:
    """The table of a task with published figures: for each method our row, then one a source."""
    study = scores.manifest.study
    if study is None:
        return []
    entries = [entry for entry in study.published if entry.task == scores.task.label]
    if not entries:
        return []

    # A source has the same number on all tasks.
    sources = dict.fromkeys(entry.source for entry in study.published if entry.source)
    citations = {source: f"[{number}]" for number, source in enumerate(sources, start=1)}
    metrics = list(dict.fromkeys(entry.metric for entry in entries))
    methods = list(dict.fromkeys(entry.method for entry in entries))
    # Our marks would come from a contest that the published figures took no part in.
    our_columns = [metric_cells(scores, metric, contest=False) for metric in metrics]

    rows = []
    for method in sorted(methods, key=lambda method: method not in scores.methods):
        if method in scores.methods:
            cells = [column[method] for column in our_columns]
            rows.append([method_cell(scores, method), Cell("ours"), *cells])
        of_method = [entry for entry in entries if entry.method == method]
        for (source, _), by_metric in _lines(of_method).items():
            label = f"published {citations.get(source, '')}".strip()
            cells = [_cell(by_metric.get(metric)) for metric in metrics]
            rows.append([Cell(method), Cell(label), *cells])

    cited = {entry.source for entry in entries}
    notes = [f"{citation} {source}" for source, citation in citations.items() if source in cited]
    if any(entry.error is not None for entry in entries):
        notes.append("In parentheses: the spread that the source gives, as it defines it.")
    keys = [METHOD, TableColumn("Source", is_text=True)]
    columns = [metric_column(metric, scores.manifest) for metric in metrics]
    return [TextTable("Published beside ours", [*keys, *columns], rows, notes, keys=len(keys))]


def _lines(entries: list[Published]) -> dict[tuple[str, int], dict[str, Published]]:
    """One method's entries in lines, each by metric. A line's key is its source and a count.

    A source takes one line, and another where it gives a metric twice.
    """
    lines: dict[tuple[str, int], dict[str, Published]] = {}
    times_given: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        line = times_given[entry.source, entry.metric]
        lines.setdefault((entry.source, line), {})[entry.metric] = entry
        times_given[entry.source, entry.metric] += 1
    return lines


def _cell(entry: Published | None) -> Cell:
    """A published figure with the digits that its source gives."""
    if entry is None:
        return Cell(ABSENT)
    spread = "" if entry.error is None else f"{entry.error:.10g}"
    return Cell(f"{entry.value:.10g}", spread=spread)
