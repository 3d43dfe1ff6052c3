"""Which model? Variants of a task that have the same rows, compared in pairs for each method."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from harness.base.set_names import on_set
from harness.base.wording import listing
from harness.report.content.common.basis import basis_of_contest
from harness.report.content.common.blocks import (
    ABSENT,
    Cell,
    Section,
    TableColumn,
    TextTable,
    mark_of,
    sign_of,
)
from harness.report.content.common.scores import TaskScores, any_tested
from harness.report.content.common.task_numbers import in_run_order
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.results.comparisons.contests import Contest, Contests
from harness.results.comparisons.entrants import Entrant
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord
from harness.scoring.metrics.registry import describe_metric

WHICH_MODEL = "Which model?"

_MOST_SHIFTED_SETS = 2  # that get a table
# By another variant's outcome: what the best one is to it.
_RELATIONS = {
    "worse": "better than",
    "best": "equal to",
    "tied": "tied with",
    "undecided": "not told apart from",
}


class Variants:
    """Tasks that differ in their model alone.

    by_name: the tasks, by what sets each apart, such as "hidden=20".
    title: the label that they share.
    ignoring: the methods that bring their own model, and so score the same on all.
    methods: the others that have a result on at least two.
    """

    def __init__(self, folder: RunFolder, tasks: list[TaskScores]) -> None:
        self._folder = folder
        self.first = tasks[0]
        records = [scores.task for scores in tasks]
        self.by_name = dict(zip(_variant_names(records), tasks, strict=True))
        self.title = _shared_name(records)

        n_fitted = Counter(method for scores in tasks for method in scores.competitors)
        in_order = in_run_order(folder.manifest, set(n_fitted))
        self.ignoring = [method for method in in_order if ignores_the_model(tasks, method)]
        self.methods = [
            method for method in in_order if method not in self.ignoring and n_fitted[method] > 1
        ]

    @property
    def metrics(self) -> list[str]:
        """The main score, on the ordinary rows and on the first shifted sets that have one."""
        score = self.first.main_score
        shifted = [on_set(score, name) for name in self.first.task.shifted_sets]
        measured = [metric for metric in shifted if self.first.by_repeat(metric)]
        return [score, *measured[:_MOST_SHIFTED_SETS]]

    def contest(self, metric: str, method: str) -> Contest:
        """The ranking of the variants for one method, by the same tests as for a task's methods."""
        about = describe_metric(metric)
        entered = {
            name: scores
            for name, scores in self.by_name.items()
            if method in scores.by_repeat(metric) and scores.repeats == self.first.repeats
        }
        if len(entered) < 2:
            return Contest({})

        fitted = {name: scores.fits[method].done_repeats for name, scores in entered.items()}
        contests = Contests(
            self._folder,
            self.first.task,
            self.first.sampling_of(metric),
            fitted,
            entrants=lambda name: Entrant(entered[name].task, method),
        )
        values = {name: scores.by_repeat(metric)[method] for name, scores in entered.items()}
        return contests.rank(about, values, noise=None)


def variant_sections(folder: RunFolder, tasks: list[TaskScores]) -> list[Section]:
    """A section for each set of rows that several tasks share."""
    return [_section(variants) for variants in variant_families(folder, tasks)]


def variant_families(folder: RunFolder, tasks: list[TaskScores]) -> list[Variants]:
    """The tasks that share their rows, where some method has run on several of them."""
    by_rows: dict[tuple[str, ...], list[TaskScores]] = defaultdict(list)
    for scores in tasks:
        if scores.task.n_test and scores.task.rows_digests:
            by_rows[tuple(scores.task.rows_digests)].append(scores)
    families = [Variants(folder, family) for family in by_rows.values() if len(family) > 1]
    return [variants for variants in families if variants.methods]


def ignores_the_model(tasks: list[TaskScores], method: str) -> bool:
    """Whether it brings its own model, and scores just the same on all these variants."""
    fitted = [scores for scores in tasks if method in scores.competitors]
    if len(fitted) < 2 or not all(scores.has_own_model(method) for scores in fitted):
        return False
    by_variant = [scores.values(fitted[0].main_score, method) for scores in fitted]
    return all(np.array_equal(by_variant[0], values) for values in by_variant[1:])


def _section(variants: Variants) -> Section:
    """For each metric a table of the variants, and a sentence on each method's best."""
    sentences = []
    tables = []
    for metric in variants.metrics:
        contests = {method: variants.contest(metric, method) for method in variants.methods}
        tables.append(_table(variants, metric, contests))
        sentences += [
            _in_words(variants, metric, method, contest)
            for method, contest in contests.items()
            if contest.standings
        ]
    notes = []
    if variants.ignoring:
        notes.append(f"Left out, as the model is their own: {listing(variants.ignoring)}.")
    return Section(f"{WHICH_MODEL} {variants.title}", sentences, tables, notes)


def _table(variants: Variants, metric: str, contests: dict[str, Contest]) -> TextTable:
    """Variants × methods. `contests` holds each method's ranking of the variants."""
    column = metric_column(metric, variants.first.manifest)
    columns = [TableColumn("Model", is_text=True)]
    columns += [replace(column, heading=method) for method in contests]
    rows = []
    for name, scores in variants.by_name.items():
        plain = metric_cells(scores, metric, contest=False)
        cells = [Cell(name)]
        for method, contest in contests.items():
            cell = plain.get(method, Cell(ABSENT))
            if name in contest.standings:
                standing = contest.standings[name]
                cell = replace(
                    cell,
                    mark=mark_of(standing),
                    flags=sign_of(standing) + method_cell(scores, method).flags,
                    basis=basis_of_contest(scores, metric, contest),
                )
            cells.append(cell)
        rows.append(cells)
    title = f"{column.heading} of each model of {variants.title}, ranked within each method"
    return TextTable(title, columns, rows)


def _in_words(variants: Variants, metric: str, method: str, contest: Contest) -> str:
    """A sentence on which variant is best with one method, and how the others stand to it."""
    by_outcome: dict[str, list[str]] = defaultdict(list)
    for name, standing in contest.standings.items():
        by_outcome[standing.outcome].append(f"'{name}'")
    opening = f"With {method} on {variants.title}, in {describe_metric(metric).heading},"
    if not by_outcome["best"]:
        return f"{opening} no model has a finite score."
    best = by_outcome["best"].pop(0)
    if not any_tested(contest):
        return f"{opening} {best} leads, which is untested and may be chance."
    relations = [
        f"{words} {listing(by_outcome[outcome], most=4)}"
        for outcome, words in _RELATIONS.items()
        if by_outcome[outcome]
    ]
    return f"{opening} {best} is {'; and '.join(relations)}."


def _variant_names(records: list[TaskRecord]) -> list[str]:
    """A name for each: the options in which they differ, if those tell, or else its label."""
    differing = []
    for option in dict.fromkeys(name for record in records for name in record.options):
        values = {str(record.options.get(option)) for record in records}
        if len(values) > 1:
            differing.append(option)

    names = []
    for record in records:
        stated = [_as_typed(record, key) for key in differing if key in record.options]
        names.append(", ".join(stated) or "default")
    if len(set(names)) < len(names):
        return [record.label for record in records]
    return names


def _as_typed(record: TaskRecord, option: str) -> str:
    """`option=value`, with the value as the task's label has it, if it does."""
    value = record.options[option]
    for typed in _typed_options(record):
        name, _, text = map(str.strip, typed.partition("="))
        if name == option and isinstance(value, float):  # whose 1 would otherwise read 1.0
            return f"{option}={text}"
    return f"{option}={value}"


def _shared_name(records: list[TaskRecord]) -> str:
    """Their label with the options that all of them have, such as `yacht[shift=gap]`."""
    stem, _, _ = records[0].label.removesuffix("]").partition("[")
    shared = [
        option
        for option in _typed_options(records[0])
        if all(option in _typed_options(record) for record in records)
    ]
    return f"{stem}[{','.join(shared)}]" if any(shared) else stem


def _typed_options(record: TaskRecord) -> list[str]:
    """The options in the brackets of a task's label, each as `name=value`."""
    _, _, typed = record.label.removesuffix("]").partition("[")
    return typed.split(",")
