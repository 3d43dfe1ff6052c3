"""`run`: methods on tasks, scored and stored."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.seeds import digest
from harness.base.settings import given_settings
from harness.core.networks.choices import Hidden, NoiseChoice
from harness.execution.cache import Cache
from harness.execution.cluster import ClusterPool
from harness.execution.pool import Executor, LocalPool
from harness.execution.this_process import ThisProcess
from harness.plugins.select import Typed
from harness.report.render.write import write_report
from harness.results.storage.disk import disk_errors
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import FolderWriter, open_folder
from harness.workflows.drawing import draw
from harness.workflows.load import Results
from harness.workflows.run.collecting.abridging import abridge_if_large
from harness.workflows.run.collecting.manifest import collect_run
from harness.workflows.run.collecting.settled import plan_settling
from harness.workflows.run.fits import complete_fits
from harness.workflows.run.further.rounds import FurtherRepeats
from harness.workflows.run.planning.draws_flag import TypedDraws, typed_draws
from harness.workflows.run.planning.plan import Plan, make_plan
from harness.workflows.run.planning.request import Execution, Request
from harness.workflows.run.planning.study_metrics import warn_of_unknown_sets
from harness.workflows.run.preparing.file_fits import plan_file_fits, with_users_reference
from harness.workflows.run.preparing.instances import make_instances
from harness.workflows.run.preparing.planned_fits import PreparedTask, all_fits, plan_fits
from harness.workflows.run.preparing.spool import spool_folder
from harness.workflows.run.tasks.table_options import TableOptions, typed_layers, typed_models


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
    keep_predictions: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    pdf: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    cache: bool = True,
    scheduler: object = None,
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
        repeats: the data sets or folds of each task. By default 5, and within a budget up to 40
            where a standing on the main score is open.
        seed: seeds the data and the fits.
        reference: the methods to measure distances to, where they run; "gp,nuts" by default.
            A name of `draws` makes those the truth.
        draws: other engines' files of draws, by the names of their rows: {"stan": "out_*.csv"}.
            The methods are then "nuts" by default, and may be "none".
        keep_draws: store every fit's draws in the run folder, for `Results.draws`.
        keep_predictions: store every fit's predictions unrounded, for `Results.predictions`. Of
            built-in tasks, a large run otherwise keeps only what its report shows.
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
    execution = Execution(
        jobs=jobs,
        timeout=timeout,
        uses_cache=cache,
        scheduler=scheduler,
        shows_progress=progress,
        debug=debug,
    )
    table = TableOptions(
        data=data,
        target=target,
        features=features,
        groups=groups,
        time=time,
        classes=classes,
        encoding=encoding,
        hold_out=hold_out,
        shift=shift,
        model=typed_models(model),
        hidden=typed_layers(hidden),
        prior_sd=prior_sd,
        noise=noise,
        n_train=n_train,
    )
    request = Request(
        study=study,
        methods=methods,
        tasks=tasks,
        table=table,
        protocol=protocol,
        repeats=repeats,
        seed=seed,
        reference=reference,
        settings=given_settings(settings),
        draws=typed_draws(draws),
        keep_draws=bool(keep_draws),
        keep_predictions=bool(keep_predictions),
        execution=execution,
    )

    fit_cache = execution.open_cache()
    plan = make_plan(request)
    with (
        open_folder(out, command=plan.typed_command, overwrite=overwrite) as writer,
        disk_errors("the run's files"),
        spool_folder() as spool,
    ):
        prepared = _prepare(plan, spool, fit_cache)
        with _open_pools(plan.execution) as pools:
            _fit(writer, prepared, plan, fit_cache, pools.for_fits)
            folder = collect_run(writer, prepared, plan, fit_cache)
            if plan.may_add_repeats:
                further = FurtherRepeats(folder, plan, spool)
                folder = _look_again(writer, further, plan, fit_cache, pools.for_fits)
            _draw_report(writer, folder, plan, fit_cache, pools.for_figures, pdf=pdf)
            writer.publish()
            fit_cache.trim()
    return Results(writer.folder)


def _prepare(plan: Plan, spool: Path, cache: Cache) -> list[PreparedTask]:
    """Make each repeat of each task in the folder `spool`, and list its fits."""
    prepared = []
    for position, task in enumerate(plan.tasks):
        source = with_users_reference(task, plan)
        record, instances = make_instances(source, plan, spool / str(position), cache)
        fits = plan_fits(plan, instances) + plan_file_fits(plan, record, instances)
        fits.sort(key=lambda fit: fit.instance.repeat)
        prepared.append(PreparedTask(record, fits))

    if not plan.keeps_predictions:
        abridge_if_large(prepared)
    plan_settling(prepared)
    if plan.study is not None:
        sets = {name for fit in all_fits(prepared) for name in fit.instance.shifted_keys}
        warn_of_unknown_sets(plan.study, sets)
    return prepared


class _Pools(NamedTuple):
    """Where a run's jobs go. The figures need the run folder, so they stay on this machine."""

    for_fits: Executor
    for_figures: Executor


@contextlib.contextmanager
def _open_pools(execution: Execution) -> Iterator[_Pools]:
    with contextlib.closing(LocalPool(execution.n_workers)) as local:
        if execution.scheduler is not None:
            with contextlib.closing(ClusterPool(execution.scheduler)) as cluster:
                yield _Pools(for_fits=cluster, for_figures=local)
        elif execution.debug:
            yield _Pools(for_fits=ThisProcess(), for_figures=local)
        else:
            yield _Pools(for_fits=local, for_figures=local)


def _fit(
    writer: FolderWriter, tasks: Sequence[PreparedTask], plan: Plan, cache: Cache, pool: Executor
) -> None:
    """Get every fit's score. On Ctrl-C, those that have finished are published."""
    fits = all_fits(tasks)
    try:
        complete_fits(fits, plan, cache, pool)
    except KeyboardInterrupt:
        pool.close()
        if any(fit.finished for fit in fits):
            folder = collect_run(writer, tasks, plan, cache)
            _publish_unfinished(writer, folder, plan)
        raise


def _look_again(
    writer: FolderWriter, further: FurtherRepeats, plan: Plan, cache: Cache, pool: Executor
) -> RunFolder:
    """Add the further repeats. On Ctrl-C, the run is published with those that have finished."""
    try:
        further.make(cache, pool)
    except KeyboardInterrupt:
        pool.close()
        _publish_unfinished(writer, further.write(writer), plan)
        raise
    return further.write(writer)


def _draw_report(
    writer: FolderWriter, folder: RunFolder, plan: Plan, cache: Cache, pool: Executor, *, pdf: bool
) -> None:
    """Add the figures and the report. On Ctrl-C, the run is published without figures."""
    try:
        draw(folder, writer.staging, pdf=pdf, pool=pool, cache=cache)
    except KeyboardInterrupt:
        pool.close()
        _publish_unfinished(writer, folder, plan)
        raise


def _publish_unfinished(writer: FolderWriter, folder: RunFolder, plan: Plan) -> None:
    """Publish an interrupted run, marked so that the same command may carry it on.

    It gets no figures, so that Ctrl-C ends the run at once, and it never replaces a whole run.
    """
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
