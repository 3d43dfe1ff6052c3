"""What a report says of two models that were compared on the same rows."""

import math

from harness.base.wording import sentence
from harness.report.content.common.blocks import ABSENT, Cell, Section, TableColumn, TextTable
from harness.report.content.common.numbers import MOST_DECIMALS, decimals_for, format_estimate
from harness.report.content.common.scores import TaskScores
from harness.results.comparisons.comparison import as_number, compare_rows, main_score
from harness.results.storage.schema import ComparisonRecord, Difference
from harness.scoring.metrics.registry import describe_metric

_ERRORS_IN_AN_INTERVAL = 4  # about so many standard errors lie between its ends
_LARGEST_PLAIN = 1e6  # a larger number gets an exponent
_LARGEST_END = 1e100  # an interval that reaches further is not shown


def comparison_lines(comparison: ComparisonRecord, new: str, old: str) -> list[str]:
    """The verdict, and the places where one of the two is shown to be better."""
    claims = {
        "better": f"{new} is better than {old}",
        "worse": f"{new} is worse than {old}",
        "tied": f"{new} is tied with {old}",
        "undecided": f"{new} is not shown to differ from {old}, nor to be tied with it",
    }
    lines = [sentence(f"{claims[comparison.verdict]}: {comparison.reason}")]

    decided = [found for found in comparison.places if found.verdict in ("better", "worse")]
    all_agree = all(found.verdict == comparison.verdict for found in decided)
    if len(decided) > 1 and all_agree:
        largest = max(decided, key=lambda found: abs(found.difference))
        lines.append(f"They differ most for {largest.place}.")
    else:
        lines += [f"It is {found.verdict} for {found.place}." for found in decided]
    return lines


def comparison_section(
    comparison: ComparisonRecord, new: str = "This model", old: str = "the baseline"
) -> Section:
    """The verdict on two models, with tables of their differences by metric and by place."""
    rows = [_row(describe_metric(found.metric).heading, found) for found in comparison.metrics]
    note = "The first row decides the verdict. The others are not corrected for their number."
    tables = [TextTable("Paired differences", _columns("Metric"), rows, [note])]
    if comparison.places:
        title = f"Where they differ, by {describe_metric(comparison.places[0].metric).heading}"
        note = "The places were found on one half of the rows, and measured on the other."
        rows = [_row(found.place, found) for found in comparison.places]
        tables.append(TextTable(title, _columns("Place"), rows, [note], keys=0))
    lines = [*comparison_lines(comparison, new, old), *comparison.notes]
    return Section(f"{new} against {old}", lines, tables)


def _columns(first: str) -> list[TableColumn]:
    numbers = map(TableColumn, ("Old", "New", "Difference", "Interval"))
    return [TableColumn(first, is_text=True), *numbers, TableColumn("New is", is_text=True)]


def _row(name: str, found: Difference) -> list[Cell]:
    """One difference as a row, with the same decimals for all of its numbers."""
    old = as_number(found.old)
    new = as_number(found.new)
    low = as_number(found.low)
    high = as_number(found.high)
    decimals = decimals_for([old, new], errors=[(high - low) / _ERRORS_IN_AN_INTERVAL])

    def text_of(number: float) -> str:
        is_fixed = abs(number) < _LARGEST_PLAIN and decimals <= MOST_DECIMALS
        text, _ = format_estimate(number, math.nan, decimals, fixed=is_fixed)
        return text

    interval = f"{text_of(low)} to {text_of(high)}" if found.high < _LARGEST_END else ABSENT
    return [
        Cell(name),
        Cell(text_of(old)),
        Cell(text_of(new)),
        Cell(text_of(as_number(found.difference))),
        Cell(interval),
        Cell(found.verdict or ABSENT),
    ]


def merged_sections(scores: TaskScores) -> list[Section]:
    """Where evaluations were merged: a section on each later model against the first."""
    if not scores.by_row:
        return []
    first, *later = scores.by_row
    old = scores.by_row[first]
    sections = []
    for name in later:
        new = scores.by_row[name]
        if main_score(old.shared_with(new)):
            sections.append(comparison_section(compare_rows(old, new), new=name, old=first))
    return sections
