"""Compare one task's scored fits with their references, and write their rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.settings import Settings
from harness.execution.cache import Cache
from harness.execution.fits.fit_scoring import RepeatRegions, ScoredFit
from harness.execution.fits.fitting import subset
from harness.results.accuracy import write_accuracy
from harness.results.draws import write_draws
from harness.results.storage.schema import TABLES, TRUTH, TaskRecord
from harness.results.storage.write import FolderWriter
from harness.results.trust.maps import MapWriter
from harness.scoring.accuracy import pooled
from harness.scoring.accuracy.one_fit import FitAccuracy
from harness.scoring.metrics import parameters
from harness.scoring.metrics.registry import FLOOR, compute_metrics, diagnostic_name
from harness.scoring.pipeline import Score, score
from harness.scoring.yardsticks import ONE_TARGET, noise_of_distances, plain_error, shared_test_rows
from harness.trust.held_out import HeldOut
from harness.trust.regions.reference_intervals import reference_partition
from harness.workflows.run.collecting.collect_shifted import (
    ShiftedSets,
    point_groups,
    shifted_metrics,
)
from harness.workflows.run.collecting.pooled import PooledFolds
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.planned_fits import PlannedFit


def collect_task(
    writer: FolderWriter, record: TaskRecord, fits: Sequence[PlannedFit], plan: Plan, cache: Cache
) -> None:
    """`fits` are the task's, in order of repeat. One repeat's scores are in memory at a time."""
    pool, settings = PooledFolds(), plan.settings
    reference_rows = {TRUTH: TRUTH, **record.reference_rows}
    test_rows = []
    accuracies: dict[str, dict[int, FitAccuracy]] = {}  # by method and repeat
    for instance, planned in groupby(fits, key=lambda fit: fit.instance):
        task, scored = instance.load(), {}
        if task.test_rows is not None and len(task.test_rows):
            test_rows.append(task.test_rows)
        if record.kind in ONE_TARGET and len(task.y_test) and not instance.truth_digest:
            record.plain_errors.append(plain_error(task))
        pool.add_fold(task)
        for fit in (fit for fit in planned if fit.finished):
            scored[fit.label] = fit.scored()
            facts = {k: v for k, v in vars(scored[fit.label].facts).items() if k in TABLES["fits"]}
            key = {"task": record.label, "method": fit.label, "repeat": instance.repeat}
            if accuracy := scored[fit.label].accuracy:
                facts["posterior_verdict"] = accuracy.verdict
                facts["posterior_reason"] = accuracy.reason
                accuracies.setdefault(fit.label, {})[instance.repeat] = accuracy
            writer.add_row("fits", {**facts, **key, "cached": fit.cached})
            for row in _curve_rows(scored[fit.label].curves):
                writer.add_row("curves", key | row)
            if (draws := scored[fit.label].kept) is not None:
                draws = replace(draws, data_digest=instance.digest)
                write_draws(writer, draws, record.label, fit.label, instance.repeat)
        scored = {method: fit for method, fit in scored.items() if fit.facts.status == "ok"}
        references = {name: scored[row] for name, row in reference_rows.items() if row in scored}
        for method, result in scored.items():
            if result.score is None:  # the task has no test rows, or a file predicts none
                key = {"task": record.label, "method": method, "repeat": instance.repeat}
                for name, value in _posterior_metrics(result, references).items():
                    writer.add_row("metrics", key | {"metric": name, "value": value})
        scored = {method: fit for method, fit in scored.items() if fit.score is not None}
        regions = RepeatRegions.from_bytes(instance.regions_path.read_bytes())
        held_out = regions.all
        if held_out is None or instance.encoding is None:
            continue
        if settings.partition == "reference":
            held_out = _in_reference_intervals(held_out, references, settings, record)
        maps = MapWriter(
            writer,
            record.label,
            instance.repeat,
            held_out,
            settings.level,
            paired_by_row=record.has_fixed_data,  # its repeats cannot show the test rows' error
        )
        shifted = ShiftedSets(task, instance.repeat, regions, settings.level)
        record.shifted += shifted.records
        rows = subset(len(task.y_train))
        maps.add_data(
            task.y_test,
            instance.encoding,
            train={"x": task.x_train[rows], "y": task.y_train[rows]},
            extras=task.extras,
            weights={} if task.true_weights is None else {"true": task.true_weights},
            **shifted.data_groups(),
        )
        for method, result in scored.items():
            final = _final_score(result, references, held_out, settings)
            maps.add_map(method, final, **result.pictured, **point_groups(result))
            key = {"task": record.label, "method": method, "repeat": instance.repeat}
            for row in shifted.verdict_rows(result):
                writer.add_row("shifted", key | row)
            pool.add_fit(method, final, result.for_pooling)
    if test_rows:
        record.shared_test_rows = shared_test_rows(test_rows)
    _store_accuracies(writer, record, accuracies, fits)
    first = fits[0].instance
    if first.encoding is not None:
        pool.store(writer, record, first.encoding, first.source.markers, settings, cache)


def _store_accuracies(
    writer: FolderWriter,
    record: TaskRecord,
    accuracies: Mapping[str, Mapping[int, FitAccuracy]],
    fits: Sequence[PlannedFit],
) -> None:
    prepared = next((fit.instance.reference for fit in fits if fit.instance.reference), None)
    if prepared is None:
        return
    reference = prepared.load()
    for method, by_repeat in accuracies.items():
        if accuracy := pooled.pool(by_repeat, reference):
            write_accuracy(writer, record.label, method, accuracy)


def _curve_rows(curves: Mapping[str, Array]) -> list[dict[str, Any]]:
    return [
        {"n_train": int(rows), "metric": name, "value": value}
        for name, values in curves.items()
        for rows, value in zip(curves["n_train"], values, strict=True)
        if name != "n_train"
    ]


def _final_score(
    fit: ScoredFit, references: Mapping[str, ScoredFit], held_out: HeldOut, settings: Settings
) -> Score:
    assert fit.score
    final = fit.score
    if settings.partition == "reference":  # the worker could not know these regions
        remapped = score(final.summary, held_out, settings)
        final = replace(remapped, metrics=final.metrics | remapped.metrics)
    for name, reference in _comparable(fit, references).items():
        final = final.compared(name, _distance(fit, reference))
    metrics = final.metrics | _posterior_metrics(fit, references)
    as_reference = {name: each for name, each in references.items() if each is fit}
    metrics |= shifted_metrics(fit, _comparable(fit, references) | as_reference)
    return replace(final, metrics=metrics)


def _comparable(fit: ScoredFit, references: Mapping[str, ScoredFit]) -> dict[str, ScoredFit]:
    """A reference that infers the task's model is compared only with methods that do so too."""
    return {
        name: reference
        for name, reference in references.items()
        if reference is not fit and (reference.facts.own_model or not fit.facts.own_model)
    }


def _posterior_metrics(fit: ScoredFit, references: Mapping[str, ScoredFit]) -> dict[str, float]:
    """Those that need no test rows. A reference gets the floors of the distances to it."""
    metrics = fit.of_curves | fit.against_truth
    if fit.marginals is not None:
        metrics |= parameters.own_metrics(fit.marginals)
    for name, reference in references.items():
        if reference is fit:
            metrics |= {key.format(name) + FLOOR: floor for key, floor in fit.floors.items()}
    for name, reference in _comparable(fit, references).items():
        if fit.marginals is not None and reference.marginals is not None:
            both = parameters.matched(fit.marginals, reference.marginals)
            metrics |= parameters.metrics_against(*both, name)
            known = {"posterior": fit.posterior, "reference": reference.posterior}
            metrics |= compute_metrics(known | parameters.as_known(*both), name)
        metrics |= noise_of_distances(fit.floors, reference.floors, name)
    if fit.accuracy is not None:
        metrics |= fit.accuracy.metrics
    reported = fit.facts.diagnostics.items()
    return metrics | {diagnostic_name(name): v for name, v in reported if not math.isnan(v)}


def _distance(fit: ScoredFit, other: ScoredFit) -> Array | None:
    assert fit.score and other.score
    return fit.score.summary.distance(other.score.summary)


def _in_reference_intervals(
    held_out: HeldOut, references: Mapping[str, ScoredFit], settings: Settings, record: TaskRecord
) -> HeldOut:
    methods = [fit for name, fit in references.items() if name != TRUTH]
    try:
        if len(methods) < 2 or (distance := _distance(*methods[:2])) is None:
            raise InputError("A reference has no fit.")
        intervals = reference_partition(held_out.x, distance, settings)
        return replace(held_out, partition=intervals, leaf_size=0)
    except InputError as reason:  # the fits are done, and worth keeping
        note = f"Some maps use k-d regions in place of the references' intervals. {reason}"
        record.notes += [] if note in record.notes else [note]
        return held_out
