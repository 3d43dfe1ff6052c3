"""The summary that `run` and `evaluate` print: which parts of the report, and in what order."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rich.console import Console

from harness.report.content.answer.opening import Answer, run_answer, run_title
from harness.report.content.common.blocks import Section, TextTable
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores, score_tasks
from harness.report.content.document import OVERVIEW, Document, compose
from harness.report.content.first_screen import Detail, Need, details, is_small, remarks
from harness.report.content.trust.evaluation_answer import evaluation_answer
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.content.truth.tables import judged, unjudged_notes
from harness.report.render.terminal_tables import (
    MARK_SIGNS,
    WIDEST,
    print_items,
    print_lines,
    print_table,
)
from harness.results.storage.folder import RunFolder

_SCREEN = 78  # lines. With those of the progress and the report's path, they make 80
_THE_REST = "--full shows the rest."


def print_summary(folder: RunFolder, console: Console, *, full: bool = False) -> None:
    """Print the answer of a run or, for `evaluate`, the verdicts on one model.

    A small run adds the detail that fits the screen. With `full`, all tables and notes follow.
    """
    manifest = folder.manifest
    shown = shown_map(folder, manifest.tasks[0]) if manifest.kind == "evaluate" else None
    if shown:
        _print_evaluation(console, compose(folder), shown)
        return

    tasks = score_tasks(folder)
    if full:
        _print_in_full(console, compose(folder, tasks))
    elif is_small(tasks):
        _print_with_details(console, compose(folder, tasks))
    else:  # the other sections take far longer to compose
        _print_answer(console, tasks, run_answer(folder, tasks))
        _print_remarks(console, tasks)
        print_lines(console, [_THE_REST], "dim")


def _print_evaluation(console: Console, document: Document, shown: ShownMap) -> None:
    verdict, *further = evaluation_answer(shown)
    print_lines(console, [verdict], "bold")
    print_lines(console, further)
    for section in document.sections:
        _print_section(console, section)


def _print_answer(console: Console, tasks: list[TaskScores], answer: Answer) -> None:
    print_lines(console, [run_title(tasks)], "bold")
    if answer.table:
        print_table(console, replace(answer.table, notes=_packed(answer.table)), compact=True)
    console.print()
    print_items(console, answer.alarms, "bold red")
    print_items(console, answer.advice, "bold")
    print_items(console, answer.cautions)


def _packed(table: TextTable) -> list[str]:
    """A table's notes and legend in few lines, each of which begins with a note."""
    lines: list[str] = []
    for note in [*table.notes, *_legend([table])]:
        if lines and len(f"{lines[-1]} {note}") <= WIDEST:
            lines[-1] += f" {note}"
        else:
            lines.append(note)
    return lines


def _print_remarks(console: Console, tasks: list[TaskScores]) -> None:
    if lines := [*remarks(tasks), *unjudged_notes(judged(tasks))]:
        print_lines(console, ["", *lines])


def _print_with_details(console: Console, document: Document) -> None:
    """Print the answer and then the details, of one need after another, as far as they fit."""

    def print_all(chosen: list[Detail], target: Console) -> None:
        _print_answer(target, document.tasks, document.opening)
        _print_remarks(target, document.tasks)
        _print_details(target, chosen, said=document.opening.table)

    every = details(document)
    needs: set[Need] = set()
    for need in sorted({detail.need for detail in every}):
        with_it = [detail for detail in every if detail.need in (*needs, need)]
        if _count_lines(console, partial(print_all, with_it)) <= _SCREEN:
            needs.add(need)
    print_all([detail for detail in every if detail.need in needs], console)


def _count_lines(console: Console, print_to: Callable[[Console], None]) -> int:
    """How many lines something takes on a console as wide as this one."""
    text = io.StringIO()
    print_to(Console(file=text, width=console.width, force_jupyter=False))
    return text.getvalue().count("\n")


def _print_details(console: Console, chosen: list[Detail], said: TextTable | None) -> None:
    """Print the tables, and a legend of the signs that the table already `said` does not have."""
    heading: tuple[str, ...] = ()
    for detail in chosen:
        if detail.heading != heading or not heading:
            console.print()
            print_lines(console, detail.heading[:1], "bold")
            print_lines(console, detail.heading[1:])
        heading = detail.heading
        print_table(console, detail.table, compact=True)

    known = _legend([said] if said else [])
    key = [line for line in _legend([detail.table for detail in chosen]) if line not in known]
    print_lines(console, ["", " ".join([*key, _THE_REST])], "dim")


def _print_in_full(console: Console, document: Document) -> None:
    """Print the answer, every section but the glossary, and the legend to them all."""
    _print_answer(console, document.tasks, document.opening)
    across_tasks = filter(None, [document.against_truth, document.across_tasks(OVERVIEW)])
    sections = [*across_tasks, *document.comparisons]
    for section in document.sections:
        if section.task is not None:
            further = document.further[section.task]
            sections.append(replace(section, tables=[*section.tables, *further]))

    for section in sections:
        _print_section(console, section)
    key = _legend([table for section in sections for table in section.tables])
    print_lines(console, ["", " ".join(key)], "dim")


def _legend(tables: list[TextTable]) -> list[str]:
    return legend(tables, best=MARK_SIGNS["best"], tied=MARK_SIGNS["tied"])


def _print_section(console: Console, section: Section) -> None:
    console.print()
    print_lines(console, [section.title], "bold")
    print_lines(console, section.paragraphs)
    for table in section.tables:
        print_table(console, table)
    if section.notes:
        console.print()
        print_lines(console, section.notes)
