"""The summary that `run` and `evaluate` print: which parts of the report, and in what order."""

from dataclasses import replace

from rich.console import Console
from rich.text import Text

from harness.base.wording import printable
from harness.report.content.brief import brief_table
from harness.report.content.common.blocks import Section, TextTable
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.fit_notes import failure_notes
from harness.report.content.comparison.learning import learning_tables
from harness.report.content.comparison.parameters import parameter_tables
from harness.report.content.comparison.published import published_tables
from harness.report.content.document import Document, compose, task_facts
from harness.report.content.shift.gaps import held_out_in_words
from harness.report.content.shift.side_by_side import brief_shift_tables
from harness.report.content.trust.evaluation_answer import evaluation_answer
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.render.terminal_tables import (
    MARK_SIGNS,
    print_lines,
    print_table,
    print_trimmed,
)
from harness.results.storage.folder import RunFolder


def print_summary(folder: RunFolder, console: Console, *, full: bool = False) -> None:
    """Print one table a task and then the answer or, for `evaluate`, the verdicts on one model.

    With `full`, each task gets all of its tables and notes.
    """
    document = compose(folder)
    shown = None
    if folder.manifest.kind == "evaluate":
        shown = shown_map(folder, document.tasks[0].task)
    if shown is None:
        _print_run(console, document, full=full)
    else:
        _print_evaluation(console, document, shown)


def _print_evaluation(console: Console, document: Document, shown: ShownMap) -> None:
    verdict, *details = evaluation_answer(shown)
    print_lines(console, [verdict], "bold")
    print_lines(console, details)
    for section in document.sections:
        _print_section(console, section)


def _print_run(console: Console, document: Document, *, full: bool) -> None:
    """Print the tasks, the tables across them, the legend to all these, and last the answer."""
    study = document.manifest.study
    if study and study.title:
        print_lines(console, [document.title, ""], "bold")

    printed: list[TextTable] = []
    for scores in document.tasks:
        if full:
            printed += _print_task_in_full(console, document, scores)
        elif scores.is_judged_by_truth_alone:
            _print_remarks(console, scores)
        else:
            printed += _print_task_in_brief(console, document, scores)

    for section in document.comparisons:
        _print_section(console, section)
    _print_compact_tables(console, document.overview)
    printed += document.overview
    if against_truth := document.against_truth:  # last, so that it stays on the screen
        _print_compact_tables(console, against_truth.tables)
        print_lines(console, against_truth.notes)
        printed += against_truth.tables

    key = legend(printed, best=MARK_SIGNS["best"], tied=MARK_SIGNS["tied"])
    if not full:
        key.append("--full shows the rest.")
    print_lines(console, [" ".join(key), ""], "dim")
    print_lines(console, document.answer, "bold")


def _print_task_in_full(
    console: Console, document: Document, scores: TaskScores
) -> list[TextTable]:
    """Print a task's section with its further metrics. Returns the tables, for the legend."""
    label = scores.task.label
    section = next(section for section in document.sections if section.task == label)
    tables = [*section.tables, *document.further[label]]
    _print_section(console, replace(section, tables=tables))
    console.print()
    return tables


def _print_task_in_brief(
    console: Console, document: Document, scores: TaskScores
) -> list[TextTable]:
    """Print a task's main tables and its failures. Returns the tables, for the legend."""
    _print_heading(console, scores)
    print_lines(console, [*scores.task.notes, *held_out_in_words(scores)])
    tables = learning_tables(scores) or [brief_table(scores, document.tasks)]
    tables += brief_shift_tables(scores)
    tables += published_tables(scores)
    tables += parameter_tables(scores)
    for table in tables:
        if table.rows:
            print_table(console, table, compact=True)
    print_lines(console, failure_notes(scores))
    console.print()
    return tables


def _print_remarks(console: Console, scores: TaskScores) -> None:
    """Print only the notes of a task whose results all stand in the tables against the truth."""
    remarks = [*scores.task.notes, *failure_notes(scores, lists_declined=False)]
    if remarks:
        _print_heading(console, scores)
        print_lines(console, [*remarks, ""])


def _print_heading(console: Console, scores: TaskScores) -> None:
    label = printable(scores.task.label)
    print_trimmed(console, Text.assemble((label, "bold"), f": {task_facts(scores)}"))


def _print_section(console: Console, section: Section) -> None:
    console.print()
    print_lines(console, [section.title], "bold")
    print_lines(console, section.paragraphs)
    for table in section.tables:
        print_table(console, table)
    if section.notes:
        console.print()
        print_lines(console, section.notes)


def _print_compact_tables(console: Console, tables: list[TextTable]) -> None:
    for table in tables:
        print_table(console, table, compact=True)
        console.print()
