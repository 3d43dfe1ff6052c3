"""The whole report, in the order in which it is read."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from harness.base.wording import counted, exact_percent, sentence
from harness.report.content.common.blocks import Cell, Section, TableColumn, TextTable
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores, score_tasks
from harness.report.content.comparison.leaders import standings_in_words
from harness.report.content.comparison.learning import learning_tables
from harness.report.content.comparison.overview import ratio_tables
from harness.report.content.comparison.paired import comparison_section, merged_sections
from harness.report.content.comparison.parameters import parameter_tables
from harness.report.content.comparison.published import published_tables
from harness.report.content.comparison.score_tables import (
    fit_notes,
    full_tables,
    further_tables,
    output_tables,
)
from harness.report.content.comparison.variants import variant_sections
from harness.report.content.inference.nearness import inference_tables
from harness.report.content.run_answer import run_answer, trust_answer, undecided_notes
from harness.report.content.shift.answer import task_shift_answer
from harness.report.content.shift.gaps import held_out_in_words
from harness.report.content.shift.side_by_side import shift_tables
from harness.report.content.trust.evaluation_answer import evaluation_answer
from harness.report.content.trust.gate import gate_section
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.content.trust.trust_tables import evaluation_tables, joint_tables, verdict_table
from harness.report.content.truth import tables as truth_tables
from harness.report.content.truth.answer import verdicts_in_words
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH, Manifest, MethodRecord, TaskRecord
from harness.scoring.metrics.registry import describe_metric

OVERVIEW = "Overview"
AGAINST_TRUTH = "Against the truth"


@dataclass(frozen=True)
class Document:
    """`further` holds, by task, the metrics that its section leaves out.

    `comparisons` are those of its sections that set merged evaluations, or the variants of a task,
    against each other.
    """

    manifest: Manifest
    tasks: list[TaskScores]
    title: str
    description: str
    answer: list[str]
    sections: list[Section]
    further: dict[str, list[TextTable]]
    repetition: Section
    comparisons: list[Section]

    def across_tasks(self, title: str) -> Section | None:
        """A task may have the same name as such a section."""
        return next((s for s in self.sections if s.task is None and s.title == title), None)

    @property
    def overview(self) -> list[TextTable]:
        section = self.across_tasks(OVERVIEW)
        return section.tables if section else []

    @property
    def against_truth(self) -> Section | None:
        return self.across_tasks(AGAINST_TRUTH)

    @property
    def judged_by_truth_alone(self) -> list[str]:
        return [scores.task.label for scores in self.tasks if scores.is_judged_by_truth_alone]

    @property
    def figures_follow(self) -> Section | None:
        """The section after which come the figures across tasks that no section has named."""
        return self.across_tasks(OVERVIEW) or self.against_truth

    @property
    def tables(self) -> list[TextTable]:
        return [table for section in self.sections for table in section.tables]

    def in_brief(self) -> Section:
        """The answer, and the first tables."""
        tables = self.sections[0].tables if self.sections else []
        if self.against_truth:
            tables = [*tables, *self.overview]
        key = " ".join(legend(tables, "Bold", "Italic"))
        return Section(self.title, self.answer, tables, [key] if key else [])


def compose(folder: RunFolder) -> Document:
    manifest, study = folder.manifest, folder.manifest.study
    tasks = score_tasks(folder)
    maps = {task.label: shown_map(folder, task) for task in manifest.tasks}
    shown = [each for each in maps.values() if each]
    further, paired = {}, []
    if manifest.kind == "evaluate" and shown:
        title = f"Where the predictions of {shown[0].task.target} can be trusted"
        answer, sections = evaluation_answer(shown[0]), [evaluation_section(tasks[0], shown[0])]
        sections += further_sections(manifest)
        answer += [section.paragraphs[0] for section in sections[1:]]
    else:
        methods = {method for scores in tasks for method in scores.methods} - {TRUTH}
        title = f"{counted(len(methods), 'method')} on {counted(len(tasks), 'task')}"
        answer = run_answer(tasks)
        sections = [_task_section(scores, maps[scores.task.label], tasks) for scores in tasks]
        further = {
            scores.task.label: further_tables(scores, [t for t in section.tables if t.keys == 1])
            for scores, section in zip(tasks, sections, strict=True)
        }
        if paired := [section for scores in tasks for section in merged_sections(scores)]:
            answer = [section.paragraphs[0] for section in paired] + trust_answer(tasks)
            sections += paired
        variants = variant_sections(folder, tasks)
        sections[:0] = variants
        paired += variants
        if overview := [*ratio_tables(tasks), *inference_tables(tasks)]:
            sections.insert(0, Section(OVERVIEW, tables=overview))
        if with_truth := truth_tables.judged(tasks):
            sections.insert(0, _truth_section(with_truth))
    if study and study.differences:
        sections.append(Section("Differences from the published results", study.differences))
    if manifest.kind == "run":
        sections += _glossary([*(t for s in sections for t in s.tables), *chain(*further.values())])
    return Document(
        manifest,
        tasks,
        study.title if study and study.title else title,
        study.description if study else "",
        answer,
        sections,
        further,
        _repetition(manifest),
        paired,
    )


def further_sections(manifest: Manifest) -> list[Section]:
    """Of an evaluation: its comparison with a baseline, and its gate."""
    sections = [comparison_section(manifest.comparison)] if manifest.comparison else []
    return sections + ([gate_section(manifest.gate)] if manifest.gate else [])


def task_facts(scores: TaskScores) -> str:
    task = scores.task
    if task.kind == "posterior":
        return _posterior_facts(scores)
    facts = [task.kind, "no inputs" if task.read_by else counted(len(task.features), "input")]
    if scores.manifest.kind == "evaluate" or scores.by_row:
        return ", ".join(
            [*facts, counted(task.n_test, "row") + _ties(task), f"target {task.target}"]
        )
    training = f"{task.n_train:,} training and " if task.n_train else ""
    tested = counted(task.n_test, "test point") if task.n_test else "no test points"
    facts.append(training + tested + _ties(task))
    facts.append(counted(len(scores.repeats), "repeat"))
    return ", ".join(facts)


def _posterior_facts(scores: TaskScores) -> str:
    facts = ["a posterior"]
    if scores.parameter_names:
        facts.append(counted(len(scores.parameter_names), "named value"))
    if truth := scores.task.truth:
        draws = counted(truth.draws, "exact draw" if truth.is_exact else "draw")
        facts.append(f"a truth of {draws}")
    facts.append(counted(len(scores.repeats), "repeat"))
    return ", ".join(facts)


def _truth_section(tasks: list[TaskScores]) -> Section:
    return Section(
        AGAINST_TRUTH,
        tables=truth_tables.leading_tables(tasks),
        notes=truth_tables.absence_notes(tasks),
        figures=("verdicts", "true-ess", "true-ess-by-time"),
    )


def _ties(task: TaskRecord) -> str:
    groups = "" if task.n_groups is None else f" in {counted(task.n_groups, 'group')}"
    return groups + " in a series" * task.is_series


def evaluation_section(scores: TaskScores, shown: ShownMap) -> Section:
    advice = shown.whole(shown.methods[0])["advice"]
    evidence = []
    if effective := shown.whole(shown.methods[0]).get("n_effective"):
        groups = scores.task.n_groups
        units = f"The evidence is {counted(groups, 'group')}: the" if groups else "The"
        count = f"count as about {effective:,.0f} independent ones"
        evidence = [f"{units} rows depend on each other, and {count}."]
    return Section(
        scores.task.label,
        [_facts_sentence(scores), *evidence, *scores.task.notes],
        evaluation_tables(scores, shown),
        [advice] if advice else [],
        scores.task.label,
    )


def _facts_sentence(scores: TaskScores) -> str:
    facts = task_facts(scores)
    return f"{facts[0].upper()}{facts[1:]}."


def _task_section(scores: TaskScores, shown: ShownMap | None, tasks: list[TaskScores]) -> Section:
    task = scores.task
    about = [sentence(task.summary)] * bool(task.summary) + [_facts_sentence(scores)]
    about += held_out_in_words(scores)
    tables = full_tables(scores)
    tables[1:1] = [*published_tables(scores), *parameter_tables(scores), *output_tables(scores)]
    tables[:0] = [*learning_tables(scores), *shift_tables(scores)]
    if shown:
        tables += [verdict_table(scores, shown), *joint_tables(scores)]
    notes = fit_notes(scores) or ["No fit finished."] * (not scores.methods)
    notes = [*undecided_notes(scores), *notes, *_tuning_notes(scores)]
    paragraphs = [" ".join(about), *task.notes, *standings_in_words(scores, scores.headline)]
    paragraphs += task_shift_answer(scores)
    if task.truth and len(truth_tables.judged(tasks)) > 1:  # or else the report opens with this
        paragraphs += verdicts_in_words(scores)
        tables[:0] = [table for table in [truth_tables.task_table(scores)] if table.rows]
    return Section(task.label, paragraphs, tables, notes, task.label)


def _tuning_notes(scores: TaskScores) -> list[str]:
    notes = []
    for method, fits in scores.fits.items():
        chosen = Counter(_options(json.loads(row["tuned"])) for row in fits.done if row["tuned"])
        tallies = [f"{values} in {counted(n, 'repeat')}" for values, n in chosen.most_common()]
        notes += [f"{method} chose {'; '.join(tallies)}."] * bool(tallies)
    return notes


def _glossary(tables: list[TextTable]) -> list[Section]:
    meanings = {}
    for column in (each for table in tables for each in table.columns if each.meaning):
        about = describe_metric(column.metric)
        if about.shifted_set:  # one entry serves for all sets
            plain = describe_metric(about.plain_name)
            meanings[plain.heading] = plain.meaning
        else:
            meanings[column.heading] = column.meaning
    table = _pairs("What each column means", ("Column", "Meaning"), meanings)
    return [Section("Metrics", tables=[table])] if meanings else []


def _repetition(manifest: Manifest) -> Section:
    settings = manifest.settings
    facts = {
        "seed": str(manifest.seed),
        "repeats": str(manifest.repeats),
        "settings": _options(asdict(settings)),
        "references": ", ".join(manifest.references),
        "versions": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
        "platform": manifest.platform,
    }
    tables = [_pairs("Run", ("Item", "Value"), {k: v for k, v in facts.items() if v})]
    records: dict[str, list[MethodRecord] | list[TaskRecord]] = {
        "Method": manifest.methods,
        "Task": manifest.tasks,
    }
    for kind, entries in records.items():
        if options := {entry.label: _options(entry.options) for entry in entries if entry.options}:
            tables.append(_pairs(f"{kind} options, defaults included", (kind, "Options"), options))
    if protocols := {e.label: _options(e.protocol) for e in manifest.methods if e.protocol}:
        tables.append(
            _pairs("Protocol; null depends on the task's size", ("Row", "Options"), protocols)
        )
    note = (
        f"Intervals are central {exact_percent(settings.level)} intervals. Verdicts hold an "
        f"error rate of {exact_percent(settings.error_rate)} across the regions of a map."
    )
    has_maps = any(task.n_test for task in manifest.tasks)
    return Section("How to repeat this run", tables=tables, notes=[note] if has_maps else [])


def _pairs(title: str, headings: tuple[str, str], pairs: dict[str, str]) -> TextTable:
    columns = [TableColumn(heading, is_text=True) for heading in headings]
    return TextTable(title, columns, [[Cell(key), Cell(value)] for key, value in pairs.items()])


def _options(options: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
    )
