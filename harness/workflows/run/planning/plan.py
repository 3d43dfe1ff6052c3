"""From a run's request to a checked plan. Nothing is fitted here."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError, unknown_name
from harness.base.file_names import FileNames
from harness.base.settings import SETTINGS, Settings, whole_number
from harness.execution.protocols.active import Active
from harness.plugins.choices import parse_choices
from harness.plugins.find import catalogue
from harness.plugins.select import Selected, Typed, select
from harness.results.storage.schema import TRUTH, NeededFile, StudyRecord
from harness.workflows.command_line import command_line, plugin_texts, typed_command
from harness.workflows.run.planning.draws_flag import DrawsFlag, read_draws_flags, reference_among
from harness.workflows.run.planning.files import files_of_run
from harness.workflows.run.planning.protocols import MethodRow, method_rows, read_protocols
from harness.workflows.run.planning.request import Execution, Request
from harness.workflows.run.planning.study import Also, Study, find_study, read_study
from harness.workflows.run.tasks.sources import TaskSource, plugin_source
from harness.workflows.run.tasks.users_tasks import users_tasks

DEFAULT_TASKS_WITH_ROWS = "softplus,hinge,parabola,quartic,collinear,diabetes,breast-cancer"
DEFAULT_TASKS = f"{DEFAULT_TASKS_WITH_ROWS},ridge,funnel,banana,two-modes"
DEFAULT_REFERENCES = ("gp", "nuts")
DEFAULT_REPEATS = 5
_METHOD_BESIDE_DRAWS = "nuts"  # a yardstick for a file, and its reference where none is stored
_NO_METHODS = "none"
# A study gives these fields of a request, and the evaluator's settings, unless they were typed.
_FIELDS_OF_A_STUDY = ("methods", "tasks", "protocol", "repeats", "seed", "reference")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a run will do, with every name and option resolved.

    tasks: in the order of the report.
    methods: the rows that run on each task, by the task's label.
    repeats: the data sets or folds of each task.
    may_add_repeats: whether open standings may get more, as they do if no number was given.
    fewer_repeats: a study's limit on the methods that take long, by task and method.
    seed: all other seeds follow from it.
    settings: the evaluator's.
    references: the names of the methods that distances are measured to.
    draws: the files of draws that are scored as rows.
    reference_draws: the files of draws that are the truth.
    keeps_draws: whether the run folder stores every fit's draws.
    keeps_predictions: whether it stores every fit's predictions, however large the run.
    study: what a study adds to the report.
    command: the command line for the run folder. Like the labels, it names files by `file_names`.
    typed_command: the same with whole paths. It is never stored.
    file_names: the short names of the files that the plugins and their options name.
    files: those of the user's that repeating the run takes, as they were when it began.
    execution: how the fits are carried out.
    """

    tasks: list[TaskSource]
    methods: dict[str, list[MethodRow]]
    repeats: int
    may_add_repeats: bool
    fewer_repeats: dict[tuple[str, str], int]
    seed: int
    settings: Settings
    references: list[str]
    draws: list[DrawsFlag]
    reference_draws: DrawsFlag | None
    keeps_draws: bool
    keeps_predictions: bool
    study: StudyRecord | None
    command: str
    typed_command: str
    file_names: FileNames
    files: list[NeededFile]
    execution: Execution

    @property
    def all_methods(self) -> list[MethodRow]:
        """Each row that runs on any task, once."""
        by_label = {row.label: row for rows in self.methods.values() for row in rows}
        return list(by_label.values())

    def repeats_of(self, task: str, method: str) -> int:
        """In how many of a task's first repeats a method runs."""
        return self.fewer_repeats.get((task, method), self.repeats)

    def reference_rows(self, task: str) -> dict[str, str]:
        """Each reference's row: the one of its name, or else its first variant alphabetically."""
        rows = self.methods[task]
        chosen = {}
        for name in self.references:
            labels = [row.label for row in rows if name in (row.method_label, row.plugin.name)]
            if labels:
                chosen[name] = name if name in labels else min(labels)
        return chosen


class _StudyFile(NamedTuple):
    """The run's study, if it has one, and the folder that the study's paths start from."""

    study: Study | None = None
    folder: Path = Path()

    def folder_for(self, typed: Typed | None) -> Path:
        """Where a flag's files are found: in the working folder if it was typed."""
        return self.folder if typed is None else Path()


@dataclass
class _Pairings:
    """Which methods run on which tasks. The fields are as in `Plan`."""

    tasks: list[TaskSource]
    methods: dict[str, list[Selected]]
    fewer_repeats: dict[tuple[str, str], int] = field(default_factory=dict)

    def add_extras(self, also: Also, folder: Path, *, may_add_tasks: bool) -> None:
        """Add the methods that a study runs on some tasks only."""
        methods = select("method", also.methods, folder)
        for task in select("task", also.tasks, folder):
            if task.label not in self.methods:
                if not may_add_tasks:
                    continue
                self.tasks.append(plugin_source(task))
            on_task = self.methods.setdefault(task.label, [])
            present = {method.label for method in on_task}
            for method in methods:
                if method.label not in present:
                    on_task.append(method)
                if also.repeats:
                    self.fewer_repeats[task.label, method.label] = also.repeats


def make_plan(request: Request) -> Plan:
    """Resolve every name and option of a request. Raises `InputError` where one is wrong."""
    study_file = _study_file(request.study)
    study = study_file.study
    wanted = _filled_from(study, request)
    settings = Settings(**wanted.settings)
    repeats = DEFAULT_REPEATS if wanted.repeats is None else wanted.repeats
    repeats = whole_number("--repeats", repeats, least=1)
    seed = 0 if wanted.seed is None else whole_number("--seed", wanted.seed, least=0)

    references = _reference_names(wanted.reference)
    draws = read_draws_flags(request.draws)
    reference_draws = None if wanted.reference is None else reference_among(draws, references)
    if reference_draws is not None:
        draws.remove(reference_draws)
        references.remove(reference_draws.name)

    pairings = _pair_methods_with_tasks(request, wanted, study_file, has_draws=bool(draws))
    protocols = read_protocols(wanted.protocol, study_file.folder_for(request.protocol))
    rows = {task: method_rows(methods, protocols) for task, methods in pairings.methods.items()}
    if any(isinstance(protocol, Active) for protocol in protocols):
        references = []  # rules buy different rows, so their fits have no posterior in common
    else:
        references = _references_in_run(references, pairings.methods, draws)

    flags = request.as_flags()
    row_labels = [row.label for task_rows in rows.values() for row in task_rows]
    file_names = FileNames([*plugin_texts(flags), *rows.keys(), *row_labels])
    files = files_of_run(
        request,
        [row for task_rows in rows.values() for row in task_rows],
        pairings.tasks,
        [*draws, reference_draws] if reference_draws else draws,
        repeats=repeats,
        names=file_names,
    )
    plan = Plan(
        tasks=pairings.tasks,
        methods=rows,
        repeats=repeats,
        may_add_repeats=wanted.repeats is None,
        fewer_repeats=pairings.fewer_repeats,
        seed=seed,
        settings=settings,
        references=references,
        draws=draws,
        reference_draws=reference_draws,
        keeps_draws=request.keep_draws,
        keeps_predictions=request.keep_predictions,
        study=study.record() if study else None,
        command=command_line("run", flags, names=file_names),
        typed_command=typed_command("run", flags),
        file_names=file_names,
        files=files,
        execution=request.execution,
    )

    _check_rows(plan)
    _warn_of_unknown_sweeps(plan)
    plan = _with_short_labels(plan)
    _check_draws(plan, has_protocol=bool(protocols))
    return plan


def _study_file(name: str | Path | None) -> _StudyFile:
    if name is None:
        return _StudyFile()
    path = find_study(name)
    return _StudyFile(read_study(path), path.parent)


def _filled_from(study: Study | None, request: Request) -> Request:
    """The request, with the study's values wherever it gives none."""
    if study is None:
        return request
    not_given = [name for name in _FIELDS_OF_A_STUDY if getattr(request, name) is None]
    values = {name: getattr(study, name) for name in not_given}
    settings = study.model_dump(include=set(SETTINGS), exclude_none=True)
    settings.update(request.settings)
    return replace(request, settings=settings, **values)


def _pair_methods_with_tasks(
    request: Request, wanted: Request, study_file: _StudyFile, *, has_draws: bool
) -> _Pairings:
    """Find the methods and the tasks. `wanted` is the `request`, filled in from its study."""
    methods = _methods(wanted.methods, study_file.folder_for(request.methods), has_draws=has_draws)

    # The user's own data replace the default tasks and the study's, but not those that are typed.
    has_own_task = request.table.data is not None or bool(request.table.model)
    tasks = []
    if request.tasks is not None or not has_own_task:
        names = DEFAULT_TASKS if wanted.tasks is None else wanted.tasks
        selected = select("task", names, study_file.folder_for(request.tasks))
        tasks = [plugin_source(task) for task in selected]
    tasks += users_tasks(request.table)

    pairings = _Pairings(tasks, {task.label: list(methods) for task in tasks})
    if len(pairings.methods) < len(tasks):
        raise InputError(f"Two tasks would both be named '{tasks[-1].label}'. Rename the file.")
    if study_file.study and request.methods is None:
        study_chooses_tasks = request.tasks is None and not has_own_task
        for also in study_file.study.also:
            pairings.add_extras(also, study_file.folder, may_add_tasks=study_chooses_tasks)
    return pairings


def _methods(typed: Typed | None, folder: Path, *, has_draws: bool) -> list[Selected]:
    """The methods for all tasks. Only beside a file of draws may there be none."""
    if has_draws and typed in (_NO_METHODS, []):
        return []
    if typed is None:
        typed = _METHOD_BESIDE_DRAWS if has_draws else "all"
    return select("method", typed, folder)


def _reference_names(typed: Typed | None) -> list[str]:
    if typed is None:
        return list(DEFAULT_REFERENCES)
    return list(dict.fromkeys(choice.label for choice in parse_choices(typed)))


def _references_in_run(
    names: list[str], methods_by_task: Mapping[str, Sequence[Selected]], draws: Sequence[DrawsFlag]
) -> list[str]:
    """Those of the references that run on some task. A name that no method has is refused."""
    in_run = set()
    for methods in methods_by_task.values():
        for method in methods:
            in_run.update([method.label, method.plugin.name])

    for name in set(names) - in_run - set(DEFAULT_REFERENCES):
        known = in_run.union(catalogue("method").plugins)
        if name not in known:
            draws_names = [flag.name for flag in draws]
            raise unknown_name("reference", name, sorted(known.union(draws_names)))
    return [name for name in names if name in in_run]


def _with_short_labels(plan: Plan) -> Plan:
    """The plan, with no folders in its labels.

    A label shows the options as they were typed, and an option may be a file's path.
    """
    shorten = plan.file_names.shorten

    def relabelled(row: MethodRow) -> MethodRow:
        return replace(row, label=shorten(row.label), method_label=shorten(row.method_label))

    study = None
    if plan.study:
        study = plan.study.model_copy(deep=True)
        for figure in study.published:
            figure.task = shorten(figure.task)
            figure.method = shorten(figure.method)
    return replace(
        plan,
        tasks=[replace(task, label=shorten(task.label)) for task in plan.tasks],
        methods={shorten(task): list(map(relabelled, rows)) for task, rows in plan.methods.items()},
        fewer_repeats={
            (shorten(task), shorten(method)): limit
            for (task, method), limit in plan.fewer_repeats.items()
        },
        references=list(map(shorten, plan.references)),
        study=study,
    )


def _check_rows(plan: Plan) -> None:
    """Refuse a method with the truth's name, and a partition that lacks its two references."""
    if any(method.label == TRUTH for method in plan.all_methods):
        raise InputError(f"'{TRUTH}' names the row of the true distribution. Rename the method.")
    if plan.settings.partition == "reference" and len(plan.references) < 2:
        raise InputError(
            "--partition reference cuts the input where two methods disagree. Name both in "
            "--methods and in --reference, such as --methods nuts,mfvi --reference nuts,mfvi."
        )


def _check_draws(plan: Plan, *, has_protocol: bool) -> None:
    """Refuse draws that have no files, that take a row's name, or that come with a protocol."""
    if has_protocol and (plan.draws or plan.reference_draws):
        raise InputError("A file of draws cannot learn in batches. Drop --draws or --protocol.")
    taken = {TRUTH, *(method.label for method in plan.all_methods)}
    for flag in plan.draws:
        if flag.name in taken:
            raise InputError(f"'{flag.name}' names another row. Give --draws another name.")
        flag.require_files(plan.tasks, plan.repeats)
    if plan.reference_draws:
        plan.reference_draws.require_files(plan.tasks, plan.repeats)


def _warn_of_unknown_sweeps(plan: Plan) -> None:
    """Warn of a study's sweep over an option that nothing has, which would draw nothing."""
    if plan.study is None:
        return
    known: set[str] = set()
    for method in plan.all_methods:
        known.update(method.resolved_options)
    for task in plan.tasks:
        known.update(task.options)

    for sweep in plan.study.sweeps:
        if sweep.option not in known:
            where = "in a sweep, which is left out"
            message = unknown_name("option", sweep.option, sorted(known), where)
            logging.getLogger("harness").warning(message)
