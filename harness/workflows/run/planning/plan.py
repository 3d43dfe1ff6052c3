"""From a run's arguments to a checked plan. Nothing is fitted here."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, unknown_name
from harness.base.file_names import FileNames
from harness.base.settings import SETTINGS, Settings, whole_number
from harness.execution.protocols.active import Active
from harness.plugins.choices import parse_choices
from harness.plugins.describe import COMMON_TASK_OPTIONS, Kind
from harness.plugins.find import catalogue
from harness.plugins.select import Selected, Typed, select
from harness.results.storage.schema import TRUTH, StudyRecord
from harness.tabular.files.stan_data import is_stan_data
from harness.workflows.command_line import command_line, plugin_texts, typed_command
from harness.workflows.run.planning.draws_flag import DrawsFlag, read_draws_flags, reference_among
from harness.workflows.run.planning.protocols import MethodRow, method_rows, read_protocols
from harness.workflows.run.planning.study import Study, find_study, read_study
from harness.workflows.run.tasks.sources import TaskSource, plugin_source, program_source
from harness.workflows.run.tasks.table_source import table_sources
from harness.workflows.run.tasks.variants import NETWORK_FLAGS, VARIED_FLAGS, table_variants

DEFAULT_TASKS_WITH_ROWS = "softplus,hinge,parabola,quartic,collinear,diabetes,breast-cancer"
DEFAULT_TASKS = f"{DEFAULT_TASKS_WITH_ROWS},ridge,funnel,banana,two-modes"
DEFAULT_REFERENCES = ("gp", "nuts")
DEFAULT_REPEATS = 5
_METHOD_BESIDE_DRAWS = "nuts"  # a yardstick for a file, and its reference where none is stored
_NO_METHODS = "none"
_TABLE_FLAGS = (
    "target",
    "features",
    *NETWORK_FLAGS,
    "groups",
    "time",
    "classes",
    "n_train",
    "shift",
    "model",
    "no_hold_out",
    "encoding",
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`methods` maps each task's label to the methods that run on it.

    `fewer_repeats` holds, by task and method, a study's limit on those that take long.
    `draws` are the files that are scored as rows, and `reference_draws` those that are the truth.
    `command` and the labels name files by their `file_names`; `typed_command` is never stored.
    """

    tasks: list[TaskSource]
    methods: dict[str, list[MethodRow]]
    repeats: int
    fewer_repeats: dict[tuple[str, str], int]
    seed: int
    settings: Settings
    references: list[str]
    draws: list[DrawsFlag]
    reference_draws: DrawsFlag | None
    keeps_draws: bool
    study: StudyRecord | None
    command: str
    typed_command: str
    file_names: FileNames

    @property
    def all_methods(self) -> list[MethodRow]:
        return list({m.label: m for methods in self.methods.values() for m in methods}.values())

    def reference_rows(self, task: str) -> dict[str, str]:
        """Each reference's row: the one of its name, or else its first variant alphabetically."""
        rows = {}
        for name in self.references:
            labels = [
                m.label for m in self.methods[task] if name in (m.method_label, m.plugin.name)
            ]
            if labels:
                rows[name] = name if name in labels else min(labels)
        return rows


def make_plan(arguments: Mapping[str, Any]) -> Plan:
    """`arguments` are `run`'s that bear on the numbers; None means not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    study, folder = None, Path()
    if "study" in given:
        path = find_study(given["study"])
        study, folder = read_study(path), path.parent
    wanted = {**(study.model_dump(exclude_none=True) if study else {}), **given}
    settings = Settings(**{name: wanted[name] for name in SETTINGS.keys() & wanted})
    repeats = whole_number("--repeats", wanted.get("repeats", DEFAULT_REPEATS), least=1)
    seed = whole_number("--seed", wanted.get("seed", 0), least=0)

    def chosen(kind: Kind, default: Typed) -> list[Selected]:
        typed = wanted.get(f"{kind}s", default)
        return select(kind, typed, Path() if f"{kind}s" in given else folder)

    references = _typed_references(wanted.get("reference"))
    draws = read_draws_flags(given.get("draws", ()))
    reference_draws = reference_among(draws, references if "reference" in wanted else ())
    if reference_draws is not None:
        draws.remove(reference_draws)
        references.remove(reference_draws.name)
    methods = []
    if not (draws and wanted.get("methods") in (_NO_METHODS, [])):
        methods = chosen("method", _METHOD_BESIDE_DRAWS if draws else "all")
    table_alone = ("data" in given or "model" in given) and "tasks" not in given
    tasks = [] if table_alone else [plugin_source(task) for task in chosen("task", DEFAULT_TASKS)]
    tasks += _users_programs(given) if _is_a_program(given) else _users_table(given)
    by_task = {task.label: list(methods) for task in tasks}
    if len(by_task) < len(tasks):
        raise InputError(f"Two tasks would both be named '{tasks[-1].label}'. Rename the file.")
    fewer, keep_tasks = {}, "tasks" in given or table_alone
    if study and "methods" not in given:
        fewer = _add_extras(study, folder, tasks, by_task, keep_tasks=keep_tasks)
    protocols = read_protocols(wanted.get("protocol"), Path() if "protocol" in given else folder)
    # Rules buy different rows, so their fits have no posterior in common.
    buys_labels = any(isinstance(each, Active) for each in protocols)
    rows = {task: method_rows(methods, protocols) for task, methods in by_task.items()}
    labels = [*rows, *(row.label for task_rows in rows.values() for row in task_rows)]
    file_names = FileNames([*plugin_texts(given), *labels])
    plan = Plan(
        tasks=tasks,
        methods=rows,
        repeats=repeats,
        fewer_repeats=fewer,
        seed=seed,
        settings=settings,
        references=[] if buys_labels else _references(references, by_task, draws),
        draws=draws,
        reference_draws=reference_draws,
        keeps_draws="keep_draws" in given,
        study=study.record() if study else None,
        command=command_line("run", given, names=file_names),
        typed_command=typed_command("run", given),
        file_names=file_names,
    )
    _check_rows(plan)
    _check_sweeps(plan)
    plan = _with_short_labels(plan)
    _check_draws(plan, has_protocol=bool(protocols))
    return plan


def _with_short_labels(plan: Plan) -> Plan:
    """A label shows the options as they were typed, and an option may be a file's path."""
    shorten = plan.file_names.shorten

    def relabelled(row: MethodRow) -> MethodRow:
        return replace(row, label=shorten(row.label), method_label=shorten(row.method_label))

    study = plan.study.model_copy(deep=True) if plan.study else None
    for figure in study.published if study else ():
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


def _is_a_program(given: Mapping[str, Any]) -> bool:
    """Whether the user's model comes without a table."""
    has_table = "target" in given or ("data" in given and not is_stan_data(given["data"]))
    return "model" in given and not has_table


def _users_programs(given: Mapping[str, Any]) -> list[TaskSource]:
    for name in _TABLE_FLAGS:
        if name in given and name not in ("model", "no_hold_out"):
            raise InputError(
                f"--{name.replace('_', '-')} belongs to a table. Leave it out, or add --data FILE "
                "--target COLUMN."
            )
    return [program_source(model, given.get("data")) for model in given["model"]]


def _users_table(given: Mapping[str, Any]) -> list[TaskSource]:
    columns = {name: given[name] for name in _TABLE_FLAGS if name in given}
    if "data" not in given:
        if columns:
            raise _needs_a_table(next(iter(columns)), given)
        return []
    if "target" not in given:
        raise InputError("--data needs --target COLUMN: the column to predict.")
    if {"shift", "no_hold_out"} <= columns.keys():
        raise InputError("--shift holds rows out, and --no-hold-out none. Give one of them.")
    others = {name: value for name, value in columns.items() if name not in VARIED_FLAGS}
    return table_sources(given["data"], table_variants(given), **others)


def _needs_a_table(name: str, given: Mapping[str, Any]) -> InputError:
    message = f"--{name.replace('_', '-')} belongs to a table of your own. Add --data FILE."
    if any(name == option.name for option in COMMON_TASK_OPTIONS):
        value = 100 if name == "n_train" else given[name]  # which may be a list
        message += f" A task takes it in brackets: 'diabetes[{name}={value}]'."
    return InputError(message)


def _add_extras(
    study: Study,
    folder: Path,
    tasks: list[TaskSource],
    by_task: dict[str, list[Selected]],
    *,
    keep_tasks: bool,
) -> dict[tuple[str, str], int]:
    """Returns the limits on their repeats."""
    limits: dict[tuple[str, str], int] = {}
    for also in study.also:
        methods = select("method", also.methods, folder)
        for task in select("task", also.tasks, folder):
            if task.label not in by_task:
                if keep_tasks:
                    continue
                tasks.append(plugin_source(task))
            present = by_task.setdefault(task.label, [])
            present += [m for m in methods if m.label not in {other.label for other in present}]
            limits |= {(task.label, m.label): also.repeats for m in methods if also.repeats}
    return limits


def _typed_references(typed: Typed | None) -> list[str]:
    if typed is None:
        return list(DEFAULT_REFERENCES)
    return list(dict.fromkeys(choice.label for choice in parse_choices(typed)))


def _references(
    names: list[str], by_task: Mapping[str, Sequence[Selected]], draws: Sequence[DrawsFlag]
) -> list[str]:
    in_run = {name for row in by_task.values() for m in row for name in (m.label, m.plugin.name)}
    for name in set(names) - in_run - set(DEFAULT_REFERENCES):
        if name not in (known := {*in_run, *catalogue("method").plugins}):
            raise unknown_name("reference", name, sorted({*known, *(each.name for each in draws)}))
    return [name for name in names if name in in_run]


def _check_rows(plan: Plan) -> None:
    if any(method.label == TRUTH for method in plan.all_methods):
        raise InputError(f"'{TRUTH}' names the row of the true distribution. Rename the method.")
    if plan.settings.partition == "reference" and len(plan.references) < 2:
        raise InputError(
            "--partition reference cuts the input where two methods disagree. Name both in "
            "--methods and in --reference, such as --methods nuts,mfvi --reference nuts,mfvi."
        )


def _check_draws(plan: Plan, *, has_protocol: bool) -> None:
    taken = {TRUTH, *(method.label for method in plan.all_methods)}
    for flag in filter(None, [*plan.draws, plan.reference_draws]):
        if has_protocol:
            raise InputError("A file of draws cannot learn in batches. Drop --draws or --protocol.")
        if flag.name in taken and flag in plan.draws:
            raise InputError(f"'{flag.name}' names another row. Give --draws another name.")
        flag.require_files(plan.tasks, plan.repeats)


def _check_sweeps(plan: Plan) -> None:
    """A sweep that nothing has would silently draw nothing."""
    options = [m.resolved_options for m in plan.all_methods] + [t.options for t in plan.tasks]
    known = sorted({name for each in options for name in each})
    for sweep in plan.study.sweeps if plan.study else ():
        if sweep.option not in known:
            message = unknown_name("option", sweep.option, known, "in a sweep, which is left out")
            logging.getLogger("harness").warning(message)
