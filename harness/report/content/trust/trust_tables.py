"""Where predictions can be trusted, as tables."""

import math
from collections.abc import Iterable, Mapping

from harness.base.wording import exact_percent, listing
from harness.report.content.common.blocks import ABSENT, METHOD, Cell, TableColumn, TextTable
from harness.report.content.common.numbers import (
    decimals_for,
    format_estimate,
    format_number,
    format_p,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import TIMES
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.report.content.trust.maps import VERDICTS, ShownMap
from harness.report.content.trust.regions import describe_region, worst_first
from harness.results.trust.map_rows import Row
from harness.scoring.faults import count_consistent
from harness.scoring.metrics.registry import columns_of, describe_metric
from harness.scoring.metrics.scores import PREDICTIONS
from harness.trust.places import Everywhere

_WORST_REGIONS = 5
# Scores that only some forms of prediction have.
_FURTHER_SCORES = ("interval_score", "wis", "energy", "energy_fair", "variogram")


def verdict_table(scores: TaskScores, shown: ShownMap) -> TextTable:
    """One row a method: the regions' verdicts, the whole space and the scan's gravest finding."""
    rows = []
    for method in shown.methods:
        counts = [Cell(f"{count:,}") for count in shown.verdict_counts(method).values()]
        whole = _whole_space_cell(shown.whole(method))
        finding = Cell(_gravest_finding(shown.findings(method)))
        rows.append([method_cell(scores, method), *counts, whole, finding])
    columns = [
        METHOD,
        *(TableColumn(verdict.capitalize()) for verdict in VERDICTS),
        TableColumn("Whole space", is_text=True),
        TableColumn("Gravest finding of the scan", is_text=True),
    ]

    all_advice = dict.fromkeys(shown.whole(method)["advice"] for method in shown.methods)
    notes = [advice for advice in all_advice if advice]
    if lacking := [method for method in scores.competitors if method not in shown.methods]:
        notes.append(f"Without this map, for want of a fit: {listing(lacking)}.")
    return TextTable(f"Regions by verdict ({shown.name})", columns, rows, notes)


def _whole_space_cell(whole: Row) -> Cell:
    verdict = whole["verdict"]
    text = f"{verdict}: {whole['reason']}" if verdict == "rejected" else verdict
    return Cell(text, verdict=verdict)


def _gravest_finding(findings: list[Row]) -> str:
    """The words of the first finding that has a place of its own, or else of the very first."""
    if not findings:
        return "none"
    local = [finding for finding in findings if finding["kind"] != Everywhere.kind]
    return (local or findings)[0]["description"]


def joint_tables(scores: TaskScores) -> list[TextTable]:
    """The table of how many of each method's fits are consistent with their own posterior."""
    error_rate = scores.manifest.settings.error_rate
    rows = []
    for method in scores.competitors:
        p_values = scores.values("joint_p", method)
        if len(p_values):
            tally = f"{count_consistent(p_values, error_rate)} of {len(p_values)} repeats"
            rows.append([method_cell(scores, method), Cell(tally)])
    if not rows:
        return []

    note = (
        "A separate question from the verdicts: could the fit's own posterior have produced errors "
        f"like these? Tested at {exact_percent(error_rate)}. A consistent fit can still have "
        "rejected regions, because the errors of one fit are correlated."
    )
    title = "Joint check of each fit against its own posterior"
    return [TextTable(title, [METHOD, TableColumn("Consistent in")], rows, [note])]


def evaluation_tables(scores: TaskScores, shown: ShownMap) -> list[TextTable]:
    """All tables on one model's predictions: where they fail, and then their scores."""
    method = shown.methods[0]
    tables = [
        _findings(shown, method),
        _regions_by_verdict(shown, method),
        _worst_regions(shown, method),
        _metric_list(scores, method, "Scores", _main_scores(), notes=[]),
        _by_output(scores, method),
        _further_measures(scores, method),
    ]
    return [table for table in tables if table.rows]


def scores_in_a_row(metrics: Mapping[str, float], errors: Mapping[str, float]) -> TextTable:
    """The main scores of one model, each ± its standard error."""
    columns = []
    cells = []
    for name in dict.fromkeys([*columns_of(PREDICTIONS), *_FURTHER_SCORES]):
        if name in metrics:
            mean = metrics[name]
            error = errors.get(name, math.nan)
            text, error_text = format_estimate(mean, error, decimals_for([mean]), fixed=False)
            columns.append(TableColumn(describe_metric(name).heading))
            cells.append(Cell(text, error=error_text))
    return TextTable("Scores", columns, [cells])


def _regions_by_verdict(shown: ShownMap, method: str) -> TextTable:
    """How many regions have each verdict, and how many points lie in them."""
    points = shown.regions(method).groupby("verdict")["n"].sum()
    rows = [
        [Cell(verdict, verdict=verdict), Cell(f"{count:,}"), Cell(f"{points.get(verdict, 0):,}")]
        for verdict, count in shown.verdict_counts(method).items()
    ]
    columns = [TableColumn("Verdict", is_text=True), TableColumn("Regions"), TableColumn("Points")]
    return TextTable("Regions", columns, rows)


def _worst_regions(shown: ShownMap, method: str) -> TextTable:
    """The worst few of the rejected regions: where each lies, and what is wrong there."""
    regions = shown.regions(method)
    rejected = regions[regions["verdict"] == "rejected"]
    worst = worst_first(rejected).head(_WORST_REGIONS).to_dict("records")

    columns = [
        TableColumn("Region"),
        TableColumn("Where", is_text=True),
        TableColumn("What is wrong", is_text=True),
        TableColumn("Points"),
    ]
    rows = [
        [
            Cell(str(region["region"])),
            Cell(describe_region(shown, region["region"])),
            Cell(region["reason"]),
            Cell(f"{region['n']:,}"),
        ]
        for region in worst
    ]
    if "width" in regions and regions["width"].notna().any():
        columns.append(TableColumn("Width"))
        for row, region in zip(rows, worst, strict=True):
            row.append(Cell(format_number(region["width"])))

    n_others = len(rejected) - len(worst)
    notes = [f"regions.csv and bounds.csv hold the other {n_others:,}."] if n_others else []
    return TextTable("Worst rejected regions", columns, rows, notes)


def _main_scores() -> list[str]:
    names = [name for name in columns_of(PREDICTIONS) if name != "ece"]
    return names + [name for name in _FURTHER_SCORES if name not in names]


def _further_measures(scores: TaskScores, method: str) -> TextTable:
    """The metrics that are easily taken for a second verdict, with a note that they give none."""
    shown_elsewhere = {*_main_scores(), "trusted_share"}
    of_all_outputs = [name for name in scores.metrics if "[" not in name]
    metrics = [name for name in of_all_outputs if name not in shown_elsewhere]
    note = "These give no verdict. Binned errors are above 0 even for a perfect model."
    if "rejected_share" in metrics:
        note += (
            " The rule of Walker et al. rejects a region for any fault that it can detect, however "
            "slight, so with many points it also rejects regions that are trusted above."
        )
    return _metric_list(scores, method, "Further measures of calibration", metrics, notes=[note])


def _metric_list(
    scores: TaskScores, method: str, title: str, metrics: Iterable[str], *, notes: list[str]
) -> TextTable:
    """A row for each of the metrics that the model has, with its value and its meaning."""
    rows = []
    for metric in metrics:
        if metric not in TIMES and not math.isnan(scores.mean(metric, method)):
            column = metric_column(metric, scores.manifest)
            value = metric_cells(scores, metric)[method]
            rows.append([Cell(column.title), value, Cell(column.meaning or ABSENT)])
    columns = [
        TableColumn("Metric", is_text=True),
        TableColumn("Value"),
        TableColumn("Meaning", is_text=True),
    ]
    return TextTable(title, columns, rows, notes)


def _by_output(scores: TaskScores, method: str) -> TextTable:
    """Where there are several outputs: a row for each, with the scores that all of them have."""
    outputs = scores.task.outputs
    names = [
        name
        for name in (*columns_of(PREDICTIONS), "anees")
        if all(f"{name}[{output}]" in scores.metrics for output in outputs)
    ]
    rows = []
    for output in outputs:
        cells = [metric_cells(scores, f"{name}[{output}]")[method] for name in names]
        rows.append([Cell(output), *cells])
    columns = [metric_column(name, scores.manifest) for name in names]
    return TextTable("Scores of each output", [TableColumn("Output", is_text=True), *columns], rows)


def _findings(shown: ShownMap, method: str) -> TextTable:
    """A row for each of the scan's findings, the gravest first."""
    rows = [
        [
            Cell(str(row["rank"])),
            Cell(row["description"]),
            Cell(f"{row['n']:,}"),
            Cell(format_p(row["p_value"])),
        ]
        for row in shown.findings(method)
    ]
    columns = [
        TableColumn("Rank"),
        TableColumn("Finding", is_text=True),
        TableColumn("Points"),
        TableColumn("p"),
    ]
    return TextTable("What the scan found", columns, rows)
