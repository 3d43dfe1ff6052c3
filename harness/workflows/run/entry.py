"""`run`: methods on tasks, scored and stored."""

import contextlib
import logging
import math
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.file_names import FileNames, paths_in_options, with_texts_changed
from harness.base.seeds import digest
from harness.base.settings import given_settings, whole_number
from harness.base.wording import file_name, storable
from harness.core.networks.choices import Hidden, NoiseChoice
from harness.execution.cache import Cache, NoCache
from harness.execution.cluster import ClusterPool
from harness.execution.environment import versions
from harness.execution.pool import Executor, LocalPool, available_cores
from harness.execution.this_process import ThisProcess
from harness.plugins.select import Typed
from harness.report.render.write import write_report
from harness.results.storage.disk import disk_errors
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import Manifest, MethodRecord, TaskRecord
from harness.results.storage.write import FolderWriter, open_folder
from harness.workflows.drawing import draw
from harness.workflows.load import Results
from harness.workflows.run.collecting.collect import collect_task
from harness.workflows.run.fits import complete_fits
from harness.workflows.run.planning.draws_flag import TypedDraws, typed_draws
from harness.workflows.run.planning.plan import Plan, make_plan
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.planning.study_metrics import warn_of_unknown_sets
from harness.workflows.run.preparing.file_fits import (
    file_record,
    plan_file_fits,
    with_users_reference,
)
from harness.workflows.run.preparing.instances import make_instances
from harness.workflows.run.preparing.planned_fits import PlannedFit, plan_fits
from harness.workflows.run.preparing.spool import spool_folder
from harness.workflows.run.progress import progress_bar
from harness.workflows.run.tasks.variants import typed_layers


def run(
    methods: Typed | None = None,
    tasks: Typed | None = None,
    *,
    study: str | Path | None = None,
    data: str | Path | None = None,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    hidden: Hidden | None = None,
    prior_sd: float | Sequence[float] | None = None,
    noise: NoiseChoice | Sequence[NoiseChoice] | None = None,
    model: str | Path | Sequence[str | Path] | None = None,
    hold_out: bool = True,
    groups: str | Sequence[str] | None = None,
    time: str | None = None,
    encoding: str | None = None,
    classes: bool = False,
    n_train: int | Sequence[int] | None = None,
    shift: str | None = None,
    protocol: Typed | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    reference: Typed | None = None,
    draws: TypedDraws | None = None,
    keep_draws: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    pdf: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    cache: bool = True,
    scheduler: Any = None,
    progress: bool = True,
    debug: bool = False,
    **settings: Any,
) -> Results:
    """Run methods on tasks and write a run folder, as `python -m harness run` does.

    None takes the study's value, or else the default. A failed fit raises nothing: see
    `Results.fits`.

    Args:
        methods, tasks: names or files, with options in brackets: "nuts[draws=200],./mine.py", or a
            list. By default all methods, on the eleven default tasks. `lr=grid(0.1,0.01)` gives one
            row a value, and `lr=tune(0.1,0.01)` chooses one for each fit on its training rows.
        study: a study's name or its TOML file.
        data, target, features: a file with a table to cross-validate on, the column or columns to
            predict, and the input columns.
        hidden: the hidden units of the network for `data`, such as 50 or "50x50"; none by default.
        prior_sd: of each of its weights; 1 by default.
        noise: "learned" lets its noise sd depend on the input; "constant" by default.
            Lists of these two, or hidden="0,50", give models that are compared on the same folds.
        model: a NumPyro, Pyro or PyMC model instead, as "file.py" or "file.py:name". Without
            `target` it takes no rows, and `data` may be a JSON file of its arguments. A list of
            models of a table is compared on the same folds.
        hold_out: False trains on all of `data`, and compares only the posteriors.
        groups: the columns of `data` whose values mark rows that belong together. A group stays
            in one fold.
        time: the column that orders `data`, which is then tested only on later rows.
        encoding: of `data`, where that is text but not UTF-8, such as "cp1250".
        classes: the target's numbers are labels of classes.
        n_train: train on so many rows of `data`; several sizes give a learning curve.
        shift: "gap" or "tail" keeps the middle or the top third of one input of `data` from
            training, and scores every fit on it too. "gap:COLUMN" names the input; otherwise the
            repeats take the inputs in turn.
        protocol: "online" streams the training rows; "active" lets rules buy their labels. With
            options in brackets: "active[rule=variance,budget=100]".
        repeats: the data sets or folds of each task; 5 by default.
        seed: seeds the data and the fits.
        reference: the methods to measure distances to, where they run; "gp,nuts" by default.
            A name of `draws` makes those the truth.
        draws: other engines' files of draws, by the names of their rows: {"stan": "out_*.csv"}.
            The methods are then "nuts" by default, and may be "none".
        keep_draws: store every fit's draws in the run folder, for `Results.draws`.
        out: the run folder; by default a new one under reports/.
        overwrite: replace a run in `out`.
        pdf: write the figures as PDF too.
        jobs: the number of worker processes; one a core by default.
        timeout: the limit on each fit with its predictions, in seconds.
        cache: False fits everything afresh.
        scheduler: the address or client of a Dask cluster to run the fits on.
        progress: show a progress bar.
        debug: fit afresh in this process, where breakpoints work, and print tracebacks.
        **settings: the evaluator's, as for `evaluate`.

    >>> results = harness.run("linear", "collinear[rho=0.5]", repeats=2, progress=False)
    >>> len(results.metrics.query("method == 'linear' and metric == 'nll'"))
    2
    """
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a number of seconds above 0; got {timeout}.")
    if debug and (timeout, scheduler) != (None, None):
        raise InputError("--debug fits in this process, so it takes no --timeout or --scheduler.")
    workers = available_cores() if jobs is None else whole_number("--jobs", jobs, least=1)
    store = Cache.from_environment() if cache and not debug else NoCache()
    models = [model] if isinstance(model, str | Path) else list(model or ())
    table: dict[str, Any] = {"data": data, "target": target, "features": features}
    table |= {"hidden": typed_layers(hidden), "prior_sd": prior_sd, "noise": noise}
    table |= {"groups": groups, "time": time, "classes": classes or None, "n_train": n_train}
    table |= {"model": models or None, "encoding": encoding, "no_hold_out": not hold_out or None}
    table |= {"shift": shift}
    plan = make_plan(
        {"study": study, "methods": methods, "tasks": tasks, **table, "protocol": protocol}
        | {"repeats": repeats, "seed": seed, "reference": reference, **given_settings(settings)}
        | {"draws": typed_draws(draws), "keep_draws": bool(keep_draws) or None}
    )
    with contextlib.ExitStack() as stack:
        claim = open_folder(out, command=plan.typed_command, overwrite=overwrite)
        writer = stack.enter_context(claim)
        stack.enter_context(disk_errors("the run's files"))
        spool = stack.enter_context(spool_folder())
        tasks_fits = _prepare(plan, spool, store)
        fits = [fit for _, planned in tasks_fits for fit in planned]
        if plan.study is not None:
            sets = {name for fit in fits for name in fit.instance.shifted_keys}
            warn_of_unknown_sets(plan.study, sets)
        local = stack.enter_context(contextlib.closing(LocalPool(workers)))
        executor: Executor = ThisProcess() if debug else local
        if scheduler is not None:
            executor = stack.enter_context(contextlib.closing(ClusterPool(scheduler)))
        try:
            with progress_bar(len(fits), shown=progress and not debug) as advance:
                complete_fits(
                    fits, plan, cache=store, executor=executor, timeout=timeout, on_finish=advance
                )
        except KeyboardInterrupt:
            executor.close()
            if any(fit.finished for fit in fits):
                _publish_unfinished(writer, _collect(writer, plan, tasks_fits, store), plan)
            raise
        folder = _collect(writer, plan, tasks_fits, store)
        try:
            draw(folder, writer.staging, pdf=pdf, pool=local, cache=store)
        except KeyboardInterrupt:
            local.close()
            _publish_unfinished(writer, folder, plan)
            raise
        writer.publish()
        store.trim()
    return Results(writer.folder)


def _prepare(plan: Plan, spool: Path, cache: Cache) -> list[tuple[TaskRecord, list[PlannedFit]]]:
    prepared = []
    for position, task in enumerate(plan.tasks):
        source = with_users_reference(task, plan)
        record, instances = make_instances(source, plan, spool / str(position), cache)
        fits = plan_fits(plan, instances) + plan_file_fits(plan, record, instances)
        prepared.append((record, sorted(fits, key=lambda fit: fit.instance.repeat)))
    return prepared


def _collect(
    writer: FolderWriter,
    plan: Plan,
    tasks_fits: list[tuple[TaskRecord, list[PlannedFit]]],
    cache: Cache,
) -> RunFolder:
    for record, fits in tasks_fits:
        collect_task(writer, record, fits, plan, cache)
        record.options = with_texts_changed(record.options, plan.file_names.shorten)
    methods = [_method_record(method, plan.file_names) for method in plan.all_methods]
    manifest = Manifest(
        kind="run",
        complete=all(fit.finished for _, fits in tasks_fits for fit in fits),
        command=plan.command,
        seed=plan.seed,
        repeats=plan.repeats,
        settings=plan.settings,
        references=plan.references,
        methods=methods + [file_record(flag) for flag in plan.draws],
        tasks=[record for record, _ in tasks_fits],
        study=plan.study,
        versions=versions(),
        platform=platform.platform(),
    )
    writer.write_tables(manifest)
    return RunFolder(writer.staging)


def _method_record(method: MethodRow, file_names: FileNames) -> MethodRecord:
    protocol = method.protocol.described() if method.protocol else {}
    # The label names these files without their folders, so a merge tells them apart by a digest.
    paths = paths_in_options(",".join(map(str, [*method.options.values(), *protocol.values()])))
    return MethodRecord(
        label=method.label,
        name=storable(method.plugin.name),
        summary=method.plugin.summary,
        options=with_texts_changed(method.resolved_options, file_names.shorten),
        source=method.plugin.module or file_name(method.plugin.path),
        source_digest=method.source.digest[:16],
        paths_digest=digest(paths)[:16] if paths else "",
        protocol=with_texts_changed(protocol, file_names.shorten),
        method_label=method.method_label if method.protocol else "",
    )


def _publish_unfinished(writer: FolderWriter, folder: RunFolder, plan: Plan) -> None:
    """Without figures, so that Ctrl-C ends the run at once."""
    log = logging.getLogger("harness")
    if writer.replaces_whole_run:
        log.warning("Interrupted. %s keeps its earlier run; new fits are cached.", writer.folder)
        return
    folder.manifest.complete = False
    folder.manifest.resumed_by = digest(plan.typed_command)
    writer.write_manifest(folder.manifest)
    write_report(folder, writer.staging, [])
    writer.publish()
    log.warning(
        "Interrupted. What had finished is in %s; the same command carries on.", writer.folder
    )
