"""What the terminal shows of a run beside its answer: notes, and for a small run some detail."""

from enum import IntEnum
from typing import NamedTuple

from harness.base.wording import counted, listing
from harness.report.content.brief import brief_table
from harness.report.content.common.blocks import TextTable
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.fit_notes import failure_notes
from harness.report.content.comparison.learning import learning_tables
from harness.report.content.comparison.parameters import parameter_tables
from harness.report.content.comparison.published import published_tables
from harness.report.content.document import Document, task_facts
from harness.report.content.shift.gaps import held_out_in_words
from harness.report.content.shift.side_by_side import brief_shift_tables

_MOST_RESULTS = 40  # methods × tasks, of a small run
_MOST_FAILURES = 5  # different ones, whose causes are shown
_MOST_NOTES = 6  # of a large run's tasks; more would crowd the answer off the screen


class Need(IntEnum):
    """The order in which details get room. Those of one need are shown all together, or not."""

    COMPARISONS = 0
    VERDICTS = 1
    ASKED_FOR = 2  # learning curves, shifted sets, published figures and parameters
    SCORES = 3
    REASONS = 4
    SPEEDS = 5
    ACROSS_TASKS = 6


class Detail(NamedTuple):
    """A table, with the lines that open the part it belongs to, such as its task's."""

    need: Need
    table: TextTable
    heading: tuple[str, ...] = ()


def is_small(tasks: list[TaskScores]) -> bool:
    """Whether a run asks a narrow question, so that its detail may be worth the room."""
    n_results = sum(len(scores.competitors) for scores in tasks)
    return len(tasks) == 1 or n_results <= _MOST_RESULTS


def remarks(tasks: list[TaskScores]) -> list[str]:
    """Why fits failed, and what the tasks note. Tasks that have the same remark share it."""
    failures = _by_task({scores: failure_notes(scores, lists_declined=False) for scores in tasks})
    if len(failures) > _MOST_FAILURES + 1:
        rest = counted(len(failures) - _MOST_FAILURES, "further cause")
        failures = [*failures[:_MOST_FAILURES], f"fits.csv has {rest}."]
    notes = _by_task({scores: scores.task.notes for scores in tasks}, lead="Note on ")
    if len(notes) > _MOST_NOTES and not is_small(tasks):
        notes = [f"The tasks have {len(notes)} notes, which the report shows."]
    return [*failures, *notes]


def _by_task(notes: dict[TaskScores, list[str]], lead: str = "") -> list[str]:
    """Each note once, after the `lead` and the tasks that have it, unless the run has one."""
    labels_by_note: dict[str, list[str]] = {}
    for scores, of_task in notes.items():
        for note in of_task:
            labels_by_note.setdefault(note, []).append(scores.task.label)
    if len(notes) == 1:
        return list(labels_by_note)
    return [f"{lead}{listing(labels, most=3)}: {note}" for note, labels in labels_by_note.items()]


def details(document: Document) -> list[Detail]:
    """All tables that a small run may show, in the order in which they are printed."""
    found = []
    for section in document.comparisons:
        heading = (section.title, *section.notes)
        found += [Detail(Need.COMPARISONS, table, heading) for table in section.tables]
    if against_truth := document.against_truth:
        for index, table in enumerate(against_truth.tables):
            need = Need.REASONS if table.has_prose else Need.SPEEDS
            found.append(Detail(need if index else Need.VERDICTS, table))
    for scores in document.tasks:
        if not scores.is_judged_by_truth_alone:
            found += _of_task(scores, document.tasks)
    found += [Detail(Need.ACROSS_TASKS, table) for table in document.overview]
    return [detail for detail in found if detail.table.rows]


def _of_task(scores: TaskScores, tasks: list[TaskScores]) -> list[Detail]:
    heading = (f"{scores.task.label}: {task_facts(scores)}", *held_out_in_words(scores))
    curves = learning_tables(scores)
    asked_for = [
        *curves,
        *brief_shift_tables(scores),
        *published_tables(scores),
        *parameter_tables(scores),
    ]
    found = [] if curves else [Detail(Need.SCORES, brief_table(scores, tasks), heading)]
    return found + [Detail(Need.ASKED_FOR, table, heading) for table in asked_for]
