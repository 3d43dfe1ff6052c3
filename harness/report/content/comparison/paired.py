"""What a report says of two models that were compared on the same rows."""

from harness.base.wording import sentence
from harness.report.content.common.blocks import ABSENT, Cell, Section, TableColumn, TextTable
from harness.report.content.common.numbers import decimals_for, format_estimate
from harness.report.content.common.scores import TaskScores
from harness.results.comparisons.comparison import as_number, compare_rows, main_score
from harness.results.storage.schema import ComparisonRecord, Difference
from harness.scoring.metrics.registry import describe_metric


def comparison_lines(comparison: ComparisonRecord, new: str, old: str) -> list[str]:
    """The verdict, and the places where one of the two is shown to be better."""
    claims = {
        "better": f"{new} is better than {old}",
        "worse": f"{new} is worse than {old}",
        "tied": f"{new} is tied with {old}",
        "undecided": f"{new} is not shown to differ from {old}, nor to be tied with it",
    }
    places = [each for each in comparison.places if each.verdict in ("better", "worse")]
    where = [f"It is {each.verdict} for {each.place}." for each in places]
    if len(places) > 1 and all(each.verdict == comparison.verdict for each in places):
        where = [f"They differ most for {max(places, key=lambda p: abs(p.difference)).place}."]
    return [sentence(f"{claims[comparison.verdict]}: {comparison.reason}"), *where]


def comparison_section(
    comparison: ComparisonRecord, new: str = "This model", old: str = "the baseline"
) -> Section:
    rows = [_row(describe_metric(each.metric).heading, each) for each in comparison.metrics]
    note = "The first row decides the verdict. The others are not corrected for their number."
    tables = [TextTable("Paired differences", _columns("Metric"), rows, [note])]
    if comparison.places:
        title = f"Where they differ, by {describe_metric(comparison.places[0].metric).heading}"
        note = "The places were found on one half of the rows, and measured on the other."
        rows = [_row(each.place, each) for each in comparison.places]
        tables.append(TextTable(title, _columns("Place"), rows, [note], keys=0))
    lines = [*comparison_lines(comparison, new, old), *comparison.notes]
    return Section(f"{new} against {old}", lines, tables)


def _columns(first: str) -> list[TableColumn]:
    numbers = map(TableColumn, ("Old", "New", "Difference", "Interval"))
    return [TableColumn(first, is_text=True), *numbers, TableColumn("New is", is_text=True)]


def _row(name: str, each: Difference) -> list[Cell]:
    stored = each.old, each.new, each.difference, each.low, each.high
    numbers = [as_number(value) for value in stored]
    decimals = decimals_for(numbers[:2], [(numbers[4] - numbers[3]) / 4])
    *texts, low, high = (
        format_estimate(v, float("nan"), decimals, fixed=abs(v) < 1e6 and decimals <= 6)[0]
        for v in numbers
    )
    interval = f"{low} to {high}" if each.high < 1e100 else ABSENT
    return list(map(Cell, [name, *texts, interval, each.verdict or ABSENT]))


def merged_sections(scores: TaskScores) -> list[Section]:
    """Of merged evaluations: each later model against the first."""
    if not scores.by_row:
        return []
    (first, old), *later = scores.by_row.items()
    return [
        comparison_section(compare_rows(old, new), name, first)
        for name, new in later
        if main_score(old.shared_with(new))
    ]
