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
from harness.report.content.comparison.score_tables import method_cell, metric_cells, metric_column
from harness.report.content.trust.maps import VERDICTS, ShownMap
from harness.report.content.trust.regions import describe_region, worst_first
from harness.scoring.faults import count_consistent
from harness.scoring.metrics.registry import columns_of, describe_metric
from harness.scoring.metrics.scores import PREDICTIONS
from harness.trust.places import Everywhere

_WORST_REGIONS = 5
_FURTHER_SCORES = ("interval_score", "wis", "energy", "energy_fair", "variogram")


def verdict_table(scores: TaskScores, shown: ShownMap) -> TextTable:
    """One row a method: the whole space, the regions' verdicts and the scan's gravest finding."""
    rows = []
    for method in shown.methods:
        whole, findings = shown.whole(method), shown.findings(method)
        local = [finding for finding in findings if finding["kind"] != Everywhere.kind]
        reason = f": {whole['reason']}" if whole["verdict"] == "rejected" else ""
        rows.append(
            [
                method_cell(scores, method),
                *(Cell(f"{n:,}") for n in shown.verdict_counts(method).values()),
                Cell(whole["verdict"] + reason, verdict=whole["verdict"]),
                Cell((local or findings)[0]["description"] if findings else "none"),
            ]
        )
    columns = [
        METHOD,
        *(TableColumn(verdict.capitalize()) for verdict in VERDICTS),
        TableColumn("Whole space", is_text=True),
        TableColumn("Gravest finding of the scan", is_text=True),
    ]
    notes = list(dict.fromkeys(filter(None, (shown.whole(m)["advice"] for m in shown.methods))))
    if lacking := [method for method in scores.competitors if method not in shown.methods]:
        notes.append(f"Without this map, for want of a fit: {listing(lacking)}.")
    return TextTable(f"Regions by verdict ({shown.name})", columns, rows, notes)


def joint_counts(scores: TaskScores) -> dict[str, tuple[int, int]]:
    """By method: the repeats consistent with the fit's own posterior, and the repeats checked."""
    error_rate = scores.manifest.settings.error_rate
    p_values = {method: scores.values("joint_p", method) for method in scores.competitors}
    return {m: (count_consistent(p, error_rate), len(p)) for m, p in p_values.items() if len(p)}


def joint_tables(scores: TaskScores) -> list[TextTable]:
    rows = [
        [method_cell(scores, method), Cell(f"{consistent} of {checked} repeats")]
        for method, (consistent, checked) in joint_counts(scores).items()
    ]
    note = (
        "A separate question from the verdicts: could the fit's own posterior have produced errors "
        f"like these? Tested at {exact_percent(scores.manifest.settings.error_rate)}. A "
        "consistent fit can still have rejected regions, because the errors of one fit are "
        "correlated."
    )
    title = "Joint check of each fit against its own posterior"
    return [TextTable(title, [METHOD, TableColumn("Consistent in")], rows, [note])] if rows else []


def evaluation_tables(scores: TaskScores, shown: ShownMap) -> list[TextTable]:
    """Everything about one model's predictions."""
    method = shown.methods[0]
    counts = shown.verdict_counts(method)
    regions = shown.regions(method)
    points = regions.groupby("verdict")["n"].sum()
    verdicts = TextTable(
        "Regions",
        [TableColumn("Verdict", is_text=True), TableColumn("Regions"), TableColumn("Points")],
        [
            [Cell(verdict, verdict=verdict), Cell(f"{n:,}"), Cell(f"{points.get(verdict, 0):,}")]
            for verdict, n in counts.items()
        ],
    )
    tables = [_findings(shown, method), verdicts, _worst_regions(shown, method)]
    return [table for table in (*tables, *_metric_lists(scores, method)) if table.rows]


def scores_in_a_row(metrics: Mapping[str, float], errors: Mapping[str, float]) -> TextTable:
    """The main scores of one model, each ± its standard error."""
    names = [n for n in dict.fromkeys([*columns_of(PREDICTIONS), *_FURTHER_SCORES]) if n in metrics]
    estimates = [(metrics[name], errors.get(name, math.nan)) for name in names]
    cells = [Cell(*format_estimate(*each, decimals_for(each[:1]), False)) for each in estimates]
    return TextTable("Scores", [TableColumn(describe_metric(n).heading) for n in names], [cells])


def _worst_regions(shown: ShownMap, method: str) -> TextTable:
    regions = shown.regions(method)
    rejected = regions[regions["verdict"] == "rejected"]
    worst = worst_first(rejected).head(_WORST_REGIONS).to_dict("records")
    has_width = "width" in regions and regions["width"].notna().any()
    rows = [
        [
            Cell(str(region["region"])),
            Cell(describe_region(shown, region["region"])),
            Cell(region["reason"]),
            Cell(f"{region['n']:,}"),
            *([Cell(format_number(region["width"]))] if has_width else []),
        ]
        for region in worst
    ]
    columns = [
        TableColumn("Region"),
        TableColumn("Where", is_text=True),
        TableColumn("What is wrong", is_text=True),
        TableColumn("Points"),
        *([TableColumn("Width")] if has_width else []),
    ]
    more = len(rejected) - len(worst)
    notes = [f"regions.csv and bounds.csv hold the other {more:,}."] if more else []
    return TextTable("Worst rejected regions", columns, rows, notes)


def _metric_lists(scores: TaskScores, method: str) -> list[TextTable]:
    """The main scores, and after them those that are easily taken for a second verdict."""

    def table(title: str, metrics: Iterable[str], notes: list[str]) -> TextTable:
        rows = []
        for metric in metrics:
            if metric not in TIMES and not math.isnan(scores.estimate(metric, method)[0]):
                column = metric_column(metric, scores.manifest)
                value = metric_cells(scores, metric)[method]
                rows.append([Cell(column.title), value, Cell(column.meaning or ABSENT)])
        texts = [TableColumn(heading, is_text=True) for heading in ("Metric", "Meaning")]
        return TextTable(title, [texts[0], TableColumn("Value"), texts[1]], rows, notes)

    main = [name for name in columns_of(PREDICTIONS) if name != "ece"]
    main += [name for name in _FURTHER_SCORES if name not in main]
    others = [n for n in scores.metrics if n not in (*main, "trusted_share") and "[" not in n]
    note = "These give no verdict. Binned errors are above 0 even for a perfect model."
    if "rejected_share" in others:
        note += (
            " The rule of Walker et al. rejects a region for any fault that it can detect, however "
            "slight, so with many points it also rejects regions that are trusted above."
        )
    further = table("Further measures of calibration", others, [note])
    return [table("Scores", main, []), _by_output(scores, method), further]


def _by_output(scores: TaskScores, method: str) -> TextTable:
    outputs = scores.task.outputs
    names = [*columns_of(PREDICTIONS), "anees"]
    names = [name for name in names if all(f"{name}[{o}]" in scores.metrics for o in outputs)]
    rows = [
        [Cell(output), *(metric_cells(scores, f"{name}[{output}]")[method] for name in names)]
        for output in outputs
    ]
    columns = [metric_column(name, scores.manifest) for name in names]
    return TextTable("Scores of each output", [TableColumn("Output", is_text=True), *columns], rows)


def _findings(shown: ShownMap, method: str) -> TextTable:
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
