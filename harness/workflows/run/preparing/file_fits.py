"""The files of `--draws` in a run: as a row beside the methods, or as a task's reference.

All are read and checked here, before any method is fitted.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.seeds import digest
from harness.core.repeat import Repeat
from harness.core.task import Task
from harness.execution.fits.file_fit import fit_of_file
from harness.execution.fits.fitting import FitFacts, Fitted
from harness.execution.fits.task_archive import pack_task
from harness.results.storage.schema import TaskRecord
from harness.tabular.draws.chains import FileDraws
from harness.workflows.run.planning.draws_flag import DrawsFlag
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.instances import STORED_DIGEST_LENGTH, Instance
from harness.workflows.run.preparing.planned_fits import PlannedFit, plan_file_fit
from harness.workflows.run.tasks.sources import TaskSource


class _UsersReference(NamedTuple):
    """The fields that a task gains when a file of draws is its truth."""

    draws: Mapping[str, Array]  # by name
    note: str  # the task's own, and then what the truth is and whether it is in doubt
    data_digest: str  # of the data that they are the posterior of


def with_users_reference(source: TaskSource, plan: Plan) -> TaskSource:
    """The task, with the draws that `--reference` names as its truth."""
    flag = plan.reference_draws
    if flag is None:
        return source
    if not flag.has_files(source, repeat=0):
        note = f"No file of the reference '{flag.name}' is there for this task."
        return replace(source, notes=[*source.notes, note])
    reference: _UsersReference | None = None  # it is read once, for the first repeat

    def make(repeat: Repeat) -> Task:
        nonlocal reference
        task = source.make(repeat)
        data_digest = pack_task(task).digest()
        if reference is None:
            reference = _users_reference(flag.read(source, repeat=0), flag.name, task, data_digest)
        if data_digest != reference.data_digest:
            raise InputError(
                f"Its data differ between repeats, and the reference '{flag.name}' is the "
                "posterior of one set of data. Add --repeats 1."
            )
        return replace(task, reference=reference.draws, note=reference.note)

    return replace(source, make=make)


def _users_reference(draws: FileDraws, name: str, task: Task, data_digest: str) -> _UsersReference:
    """Match the draws to the task's model, and warn if they have not converged."""
    as_fit = fit_of_file(_checked_for_data(draws, task, data_digest), task)
    if as_fit.facts.converged:
        note = f"The truth is '{name}'. {as_fit.facts.message}"
    else:
        note = f"The truth is '{name}', which is itself in doubt. {as_fit.facts.message}"
        logging.getLogger("harness").warning(note)

    matched = as_fit.kept
    assert matched is not None
    # A dict's first axis is taken for the chains only where they are fewer than their draws.
    has_few_chains = (matched.chains or 1) ** 2 <= len(matched)
    by_name = matched.by_chain() if has_few_chains else matched.values
    return _UsersReference(by_name, f"{task.note} {note}".strip(), data_digest)


def plan_file_fits(
    plan: Plan, record: TaskRecord, instances: Sequence[Instance]
) -> list[PlannedFit]:
    """One task's rows of `--draws`. The `record` gains the digests of their files."""
    source = instances[0].source
    fits = []
    for position, flag in enumerate(plan.draws):
        with_files = [instance for instance in instances if flag.has_files(source, instance.repeat)]
        if not with_files:
            lacking = Fitted(FitFacts("unsupported", "It has no file for this task."))
            fits.append(plan_file_fit(plan, instances[0], flag.name, lacking, position))
            continue

        digests = []
        for instance in with_files:
            draws = flag.read(source, instance.repeat)
            fitted = _as_fit(draws, flag, instance, record)
            fits.append(plan_file_fit(plan, instance, flag.name, fitted, position))
            digests.append(replace(draws, source="", notes=[], faults={}).digest())
        record.draws_digests[flag.name] = digest(digests)[:STORED_DIGEST_LENGTH]
    return fits


def _as_fit(draws: FileDraws, flag: DrawsFlag, instance: Instance, record: TaskRecord) -> Fitted:
    """A file's draws as a fit of one repeat, with notes on any doubt about their data."""
    task = instance.load()
    repeats_differ = len(set(record.data_digests)) > 1
    if repeats_differ and not draws.data_digest:
        note = f"The repeats' data differ; these are scored on those of repeat {instance.repeat}."
        draws = draws.with_note(note)
    try:
        return fit_of_file(_checked_for_data(draws, task, instance.digest), task)
    except InputError as error:
        raise InputError(f"--draws {flag.name} on '{record.label}': {error}") from None


def _checked_for_data(draws: FileDraws, task: Task, data_digest: str) -> FileDraws:
    """Refuse draws that may have seen the test rows, and add a note to those of other data.

    `data_digest` is the task's. Only a file that the harness wrote has one to compare it with.
    """
    if draws.data_digest == data_digest:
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
