"""A study's published figures, set beside ours."""

from harness.report.content.common.blocks import ABSENT, METHOD, Cell, TableColumn, TextTable
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_cell, metric_cells, metric_column
from harness.results.storage.schema import Published


def published_tables(scores: TaskScores) -> list[TextTable]:
    """Under each method, our row and then one row a source."""
    study = scores.manifest.study
    if study is None:
        return []
    entries = [entry for entry in study.published if entry.task == scores.task.label]
    if not entries:
        return []
    sources = list(dict.fromkeys(entry.source for entry in study.published if entry.source))
    number = {source: f"[{index}]" for index, source in enumerate(sources, 1)}
    metrics = list(dict.fromkeys(entry.metric for entry in entries))
    # Our marks would come from a contest that the published figures took no part in.
    ours = [metric_cells(scores, metric, contest=False) for metric in metrics]
    named = list(dict.fromkeys(entry.method for entry in entries))

    rows = []
    for method in sorted(named, key=lambda method: method not in scores.methods):
        if method in scores.methods:
            cells = [column[method] for column in ours]
            rows.append([method_cell(scores, method), Cell("ours"), *cells])
        for line in _lines([entry for entry in entries if entry.method == method]):
            source = next(iter(line.values())).source
            label = f"published {number.get(source, '')}".strip()
            rows.append([Cell(method), Cell(label), *(_cell(line.get(m)) for m in metrics)])

    notes = [f"{number[s]} {s}" for s in sources if any(entry.source == s for entry in entries)]
    if any(entry.error is not None for entry in entries):
        notes.append("In parentheses: the spread that the source gives, as it defines it.")
    columns = [metric_column(metric, scores.manifest) for metric in metrics]
    keys = [METHOD, TableColumn("Source", is_text=True)]
    return [TextTable("Published beside ours", [*keys, *columns], rows, notes, keys=len(keys))]


def _lines(entries: list[Published]) -> list[dict[str, Published]]:
    """One line a source, and another where a source gives a metric twice."""
    lines: dict[tuple[str, int], dict[str, Published]] = {}
    for entry in entries:
        taken = sum(entry.metric in line for key, line in lines.items() if key[0] == entry.source)
        lines.setdefault((entry.source, taken), {})[entry.metric] = entry
    return list(lines.values())


def _cell(entry: Published | None) -> Cell:
    if entry is None:
        return Cell(ABSENT)
    return Cell(f"{entry.value:.10g}", spread="" if entry.error is None else f"{entry.error:.10g}")
