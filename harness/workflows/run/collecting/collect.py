"""Write one task's scored fits to the run folder: their rows, metrics and trust maps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.cache import Cache
from harness.execution.fits.fit_scoring import RepeatRegions, ScoredFit
from harness.execution.fits.fitting import subset
from harness.results.accuracy import write_accuracy
from harness.results.draws import write_draws
from harness.results.storage.schema import TABLES, TRUTH, TaskRecord
from harness.results.storage.write import FolderWriter
from harness.results.trust.map_rows import Row
from harness.results.trust.maps import MapWriter
from harness.scoring.accuracy import pooled
from harness.scoring.accuracy.one_fit import FitAccuracy
from harness.scoring.yardsticks import ONE_TARGET, plain_error, shared_test_rows
from harness.trust.held_out import HeldOut
from harness.trust.regions.reference_intervals import reference_partition
from harness.workflows.run.collecting.collect_shifted import ShiftedSets, point_groups
from harness.workflows.run.collecting.distances import distance
from harness.workflows.run.collecting.pooled import PooledFolds
from harness.workflows.run.collecting.settled import SettledFit, cache_settled
from harness.workflows.run.preparing.instances import Instance
from harness.workflows.run.preparing.planned_fits import PlannedFit, PreparedTask


def collect_task(
    writer: FolderWriter, prepared: PreparedTask, settings: Settings, cache: Cache
) -> None:
    """Write the rows and maps of a task's finished fits, and complete its record.

    One repeat's scores are in memory at a time.
    """
    collector = _TaskCollector(writer, prepared.record, settings, cache)
    for instance, fits in groupby(prepared.fits, key=lambda fit: fit.instance):
        collector.add_repeat(instance, list(fits))
    collector.finish([fit.instance for fit in prepared.fits])


class _TaskCollector:
    """Writes a task's repeats one by one, and gathers what is then said of all of them."""

    def __init__(
        self, writer: FolderWriter, record: TaskRecord, settings: Settings, cache: Cache
    ) -> None:
        self._writer = writer
        self._record = record
        self._settings = settings
        self._cache = cache
        self._folds = PooledFolds()
        self._test_rows: list[Array] = []  # of each repeat, as numbers of a table's rows
        self._accuracies: dict[str, dict[int, FitAccuracy]] = {}  # by method and repeat

    def add_repeat(self, instance: Instance, fits: Sequence[PlannedFit]) -> None:
        """Write each finished fit's row, its metrics, and its trust map if it has one."""
        task = instance.load()
        self._add_data(task, instance)

        succeeded: dict[PlannedFit, ScoredFit] = {}
        for fit in fits:
            if fit.finished:
                scored = fit.scored()
                self._write_fit(fit, scored)
                if scored.facts.status == "ok":
                    succeeded[fit] = scored
        planned = fits[0].references or {}  # which all fits of a repeat share
        references = {name: succeeded[fit] for name, fit in planned.items() if fit in succeeded}

        regions = RepeatRegions.from_bytes(instance.regions_path.read_bytes())
        held_out = regions.all
        if held_out is not None and self._settings.partition == "reference":
            held_out = self._in_reference_intervals(held_out, references)

        settled = {}  # by method
        for fit, scored in succeeded.items():
            if not isinstance(scored, SettledFit):
                scored = SettledFit.of(
                    scored,
                    references,
                    held_out,
                    self._settings,
                    kept_points=fit.kept_points,
                )
                cache_settled(fit, scored, self._cache)
            settled[fit.label] = scored
            for name, value in scored.metrics.items():
                self._add_row("metrics", fit.label, instance, {"metric": name, "value": value})
        self._write_maps(instance, task, replace(regions, all=held_out), settled)

    def finish(self, instances: Sequence[Instance]) -> None:
        """Write what pools the repeats: each method's accuracy, and its map of all rows."""
        if self._test_rows:
            self._record.shared_test_rows = shared_test_rows(self._test_rows)
        self._write_accuracies(instances)
        first = instances[0]
        if first.encoding is not None:
            self._folds.store(
                self._writer,
                self._record,
                encoding=first.encoding,
                markers=first.source.markers,
                settings=self._settings,
                cache=self._cache,
            )

    def _add_data(self, task: Task, instance: Instance) -> None:
        """Note what one repeat's rows tell, whatever was fitted to them."""
        if task.test_rows is not None and len(task.test_rows):
            self._test_rows.append(task.test_rows)
        if self._record.kind in ONE_TARGET and len(task.y_test) and not instance.truth_digest:
            self._record.plain_errors.append(plain_error(task))
        self._folds.add_fold(task)

    def _write_fit(self, fit: PlannedFit, scored: ScoredFit) -> None:
        """Write what needs no other fit: its row of `fits.csv`, its curves and its draws."""
        instance = fit.instance
        row = {name: fact for name, fact in vars(scored.facts).items() if name in TABLES["fits"]}
        row["cached"] = fit.cached
        if accuracy := scored.accuracy:
            row["posterior_verdict"] = accuracy.verdict
            row["posterior_reason"] = accuracy.reason
            self._accuracies.setdefault(fit.label, {})[instance.repeat] = accuracy
        self._add_row("fits", fit.label, instance, row)

        for point in _curve_rows(scored.curves):
            self._add_row("curves", fit.label, instance, point)
        if scored.kept is not None:
            draws = replace(scored.kept, data_digest=instance.digest)
            write_draws(self._writer, draws, self._record.label, fit.label, instance.repeat)

    def _write_maps(
        self,
        instance: Instance,
        task: Task,
        regions: RepeatRegions,
        fits: Mapping[str, SettledFit],
    ) -> None:
        """Write a repeat's data, and each method's map and scores. Without test rows, nothing."""
        settings = self._settings
        held_out = regions.all
        if held_out is None or instance.encoding is None:
            return

        maps = MapWriter(
            self._writer,
            self._record.label,
            instance.repeat,
            held_out,
            settings.level,
            paired_by_row=self._record.has_fixed_data,  # repeats cannot show the test rows' error
            is_abridged=self._record.is_abridged,
            keeps_predictions=self._record.keeps_predictions(instance.repeat),
        )
        shifted = ShiftedSets(task, instance.repeat, regions, settings.level)
        self._record.shifted += shifted.records
        shown_rows = subset(len(task.y_train))
        maps.add_data(
            task.y_test,
            instance.encoding,
            train={"x": task.x_train[shown_rows], "y": task.y_train[shown_rows]},
            extras=task.extras,
            weights={} if task.true_weights is None else {"true": task.true_weights},
            **shifted.data_groups(),
        )

        for method, scored in fits.items():
            if scored.score is None:
                continue
            maps.add_map(method, scored.score, **scored.pictured, **point_groups(scored))
            for row in shifted.verdict_rows(scored):
                self._add_row("shifted", method, instance, row)
            self._folds.add_fit(method, scored.score, scored.for_pooling)

    def _in_reference_intervals(
        self, held_out: HeldOut, references: Mapping[str, ScoredFit]
    ) -> HeldOut:
        """The test rows, cut into intervals by where the first two references disagree.

        Where that fails, they keep their k-d regions, since the fits are done and worth keeping.
        """
        methods = [fit for name, fit in references.items() if name != TRUTH]
        try:
            distances = distance(methods[0], methods[1]) if len(methods) >= 2 else None
            if distances is None:
                raise InputError("A reference has no fit.")
            intervals = reference_partition(held_out.x, distances, self._settings)
            return replace(held_out, partition=intervals, leaf_size=0)
        except InputError as reason:
            note = f"Some maps use k-d regions in place of the references' intervals. {reason}"
            if note not in self._record.notes:
                self._record.notes.append(note)
            return held_out

    def _write_accuracies(self, instances: Sequence[Instance]) -> None:
        """Write each method's accuracy against the stored reference, pooled over the repeats."""
        prepared = [instance.reference for instance in instances if instance.reference]
        if not prepared:
            return
        reference = prepared[0].load()
        for method, by_repeat in self._accuracies.items():
            if accuracy := pooled.pool(by_repeat, reference):
                write_accuracy(self._writer, self._record.label, method, accuracy)

    def _add_row(self, table: str, method: str, instance: Instance, row: Row) -> None:
        """Add a row to a table, with the columns that name its fit."""
        fit = {"task": self._record.label, "method": method, "repeat": instance.repeat}
        self._writer.add_row(table, fit | row)


def _curve_rows(curves: Mapping[str, Array]) -> list[Row]:
    """One row of `curves.csv` for each metric and step of a protocol."""
    rows = []
    for metric, values in curves.items():
        if metric == "n_train":
            continue
        for n_train, value in zip(curves["n_train"], values, strict=True):
            rows.append({"n_train": int(n_train), "metric": metric, "value": value})
    return rows
