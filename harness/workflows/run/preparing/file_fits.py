"""The files of `--draws` in a run: as a row beside the methods, or as a task's reference.

All are read and checked here, before any method is fitted.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.base.errors import InputError
from harness.base.seeds import digest
from harness.core.task import Repeat, Task
from harness.execution.fits.file_fit import fit_of_file
from harness.execution.fits.fitting import FitFacts, Fitted
from harness.execution.fits.task_archive import pack_task
from harness.results.storage.schema import MethodRecord, TaskRecord
from harness.tabular.draws.chains import FileDraws
from harness.workflows.run.planning.draws_flag import DrawsFlag
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.instances import Instance
from harness.workflows.run.preparing.planned_fits import PlannedFit, plan_file_fit
from harness.workflows.run.tasks.sources import TaskSource

_DIGEST_LENGTH = 16  # as in `TaskRecord.data_digests`


def with_users_reference(source: TaskSource, plan: Plan) -> TaskSource:
    """The task, with the draws that `--reference` names as its truth."""
    flag = plan.reference_draws
    if flag is None:
        return source
    if not flag.has_files(source, 0):
        note = f"No file of the reference '{flag.name}' is there for this task."
        return replace(source, notes=[*source.notes, note])
    by_data: dict[str, dict[str, Any]] = {}  # the fields that the task gains, by its data's digest

    def make(repeat: Repeat) -> Task:
        task = source.make(repeat)
        data_digest = pack_task(task).digest()
        if not by_data:
            by_data[data_digest] = _reference_fields(flag.read(source, 0), flag.name, task)
        if data_digest not in by_data:
            raise InputError(
                f"Its data differ between repeats, and the reference '{flag.name}' is the "
                "posterior of one set of data. Add --repeats 1."
            )
        return replace(task, **by_data[data_digest])

    return replace(source, make=make)


def _reference_fields(draws: FileDraws, name: str, task: Task) -> dict[str, Any]:
    """The task's `reference`, and a `note` that says what it is and whether it is in doubt."""
    as_fit = fit_of_file(_checked_for_data(draws, task), task)
    matched = as_fit.kept
    assert matched is not None
    doubt = "" if as_fit.facts.converged else ", which is itself in doubt"
    note = f"The truth is '{name}'{doubt}. {as_fit.facts.message}"
    if doubt:
        logging.getLogger("harness").warning(note)
    # A dict's first axis is taken for the chains only where they are fewer than their draws.
    has_few_chains = (matched.chains or 1) ** 2 <= len(matched)
    reference = matched.by_chain() if has_few_chains else matched.values
    return {"reference": reference, "note": f"{task.note} {note}".strip()}


def plan_file_fits(
    plan: Plan, record: TaskRecord, instances: Sequence[Instance]
) -> list[PlannedFit]:
    """One task's rows of `--draws`. The `record` gains the digests of their files."""
    fits = []
    for position, flag in enumerate(plan.draws):
        source = instances[0].source
        with_files = [each for each in instances if flag.has_files(source, each.repeat)]
        digests = []
        for instance in with_files or instances[:1]:
            if with_files:
                draws = flag.read(source, instance.repeat)
                fitted = _fitted(draws, flag, instance, record)
                digests.append(replace(draws, source="", notes=[], faults={}).digest())
            else:
                fitted = Fitted(FitFacts("unsupported", "It has no file for this task."))
            fits.append(plan_file_fit(plan, instance, flag.name, fitted, position))
        if digests:
            record.draws_digests[flag.name] = digest(digests)[:_DIGEST_LENGTH]
    return fits


def file_record(flag: DrawsFlag) -> MethodRecord:
    """It names no file, so that runs of one engine on different tasks merge."""
    return MethodRecord(label=flag.name, name=flag.name, summary="Draws read from files.")


def _fitted(draws: FileDraws, flag: DrawsFlag, instance: Instance, record: TaskRecord) -> Fitted:
    task = instance.load()
    if len(set(record.data_digests)) > 1 and not draws.data_digest:
        note = f"The repeats' data differ; these are scored on those of repeat {instance.repeat}."
        draws = draws.with_note(note)
    try:
        return fit_of_file(_checked_for_data(draws, task), task)
    except InputError as error:
        raise InputError(f"--draws {flag.name} on '{record.label}': {error}") from None


def _checked_for_data(draws: FileDraws, task: Task) -> FileDraws:
    """Only a file that the harness wrote says which data it was fitted to."""
    if draws.data_digest == pack_task(task).digest():
        return draws
    if task.test_rows is not None and len(task.test_rows):
        raise InputError(
            f"The task holds out some rows of a table, and {draws.source} may have been fitted "
            "to them. For --data, add --no-hold-out, and give draws that were fitted to all rows."
        )
    if not draws.data_digest:
        return draws
    note = "They were exported from a run with other data, or with the model written otherwise."
    return draws.with_note(note)
