"""One task's fits and numbers, arranged by method and repeat."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.set_names import on_set
from harness.report.content.common.fits import Fits
from harness.results.accuracy import read_accuracy
from harness.results.comparisons.further import further_rows
from harness.results.comparisons.repeats import Repeats
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH, Manifest, TaskRecord, accuracy_file
from harness.scoring.accuracy.pooled import Accuracy, Estimate
from harness.scoring.comparisons.draw_noise import is_within_noise
from harness.scoring.metrics.curves import AREA
from harness.scoring.metrics.parameters import MEAN, MEAN_ERROR, SD, SD_RATIO
from harness.scoring.metrics.ranking import SHIFT_AUROC, SHIFT_AUROC_IS_EPISTEMIC
from harness.scoring.metrics.registry import NOISE, describe_metric
from harness.scoring.metrics.scores import MAIN_SCORES
from harness.scoring.yardsticks import noise_from_floors
from harness.stats.estimates import mean_and_error

SET_UP_TIMES = ("compile_seconds", "startup_seconds")
TIMES = ("seconds", *SET_UP_TIMES)

TRUE_ESS = "true_ess"
PER_GRADIENTS = "true_ess_per_1000_gradients"
PER_SECOND = "true_ess_per_second"
SQUARED_BIAS = "squared_bias"
POOLED = (TRUE_ESS, PER_GRADIENTS, PER_SECOND)  # shown of all repeats together, not as a mean

_Values = dict[str, dict[str, Array]]  # by metric and method: one number a repeat, or NaN


class TaskNumbers:
    """One task's fits and metrics, to be looked up by metric and method.

    A method is known by its label, which is also called its row, since it names one in each table.

    methods: those with a fit of this task, in the run's order and with `truth` last.
    fits: by method, how its fits ended.
    repeats: the numbers of the repeats that were run.
    sampling: how far those are independent.
    curves: the task's rows of curves.csv.
    """

    def __init__(self, folder: RunFolder, task: TaskRecord) -> None:
        self._folder = folder
        self.manifest = folder.manifest
        self.task = task

        fits = folder.table("fits")
        rows = fits[fits["task"] == task.label].to_dict("records")
        self.methods = in_run_order(self.manifest, {row["method"] for row in rows})
        self.fits = {
            method: Fits([row for row in rows if row["method"] == method])
            for method in self.methods
        }
        self.repeats = sorted({row["repeat"] for row in rows})

        self.sampling = Repeats(task, self.repeats)
        self._set_sampling = {name: Repeats(task, self.repeats, name) for name in task.shifted_sets}
        self._values = self._arranged_values()
        self._row_errors = _errors_over_rows(folder, task)
        self._estimates: dict[tuple[str, str], tuple[float, float]] = {}
        self._accuracies: dict[str, Accuracy | None] = {}
        curves = folder.table("curves")
        self.curves = curves[curves["task"] == task.label]

    @property
    def further(self) -> pd.DataFrame:
        """The task's rows of further.csv."""
        return further_rows(self._folder, self.task)

    @property
    def metrics(self) -> list[str]:
        return list(self._values)

    @property
    def competitors(self) -> list[str]:
        """The methods with a result. `truth` is a yardstick and does not compete."""
        return [method for method in self.methods if method != TRUTH and self.fits[method].done]

    def by_repeat(self, metric: str) -> dict[str, Array]:
        """By method, one number for each of `repeats`; NaN where there is none."""
        if metric in self._values:
            return self._values[metric]
        return _derive(metric, self._values)

    def values(self, metric: str, method: str) -> Array:
        """The numbers of the repeats that have one."""
        values = self.by_repeat(metric).get(method, np.empty(0))
        return values[~np.isnan(values)]

    def estimate(self, metric: str, method: str) -> tuple[float, float]:
        """The mean over repeats and its standard error; NaN for either where there is none."""
        if (metric, method) not in self._estimates:  # several tables ask for each
            self._estimates[metric, method] = self._estimate(metric, method)
        return self._estimates[metric, method]

    def _estimate(self, metric: str, method: str) -> tuple[float, float]:
        values = self.by_repeat(metric).get(method)
        if values is None:
            return np.nan, np.nan
        about = describe_metric(metric)
        if about.has_sign:
            values = np.abs(values)
        mean, plain_error = mean_and_error(values)
        if about.is_time:
            return mean, plain_error
        if (metric, method) in self._row_errors:
            return mean, self._row_errors[metric, method]
        return mean, self.sampling_of(metric).standard_error(values)

    def mean(self, metric: str, method: str) -> float:
        """The mean over repeats, as `estimate` gives it."""
        mean, _ = self.estimate(metric, method)
        return mean

    def sampling_of(self, metric: str) -> Repeats:
        """How far the repeats are independent on the rows that the metric is measured on."""
        return self._set_sampling.get(describe_metric(metric).shifted_set, self.sampling)

    @property
    def is_judged_by_truth_alone(self) -> bool:
        """Whether it has a stored truth, and no test rows to score predictions on."""
        return self.task.truth is not None and not self.task.n_test

    @cached_property
    def short_label(self) -> str:
        """`arK-arK` for `posteriordb[name=arK-arK]`, if that tells it from the run's others."""
        all_short = [_without_collection(task.label) for task in self.manifest.tasks]
        short = _without_collection(self.task.label)
        return short if all_short.count(short) == 1 else self.task.label

    def accuracy(self, method: str) -> Accuracy | None:
        """A method's fits against the stored truth.

        None without one, or in a folder that was passed on without its points.
        """
        if method not in self._accuracies:
            label = self.task.label
            is_stored = (self._folder.path / accuracy_file(label, method)).is_file()
            found = read_accuracy(self._folder, label, method) if is_stored else None
            self._accuracies[method] = found
        return self._accuracies[method]

    def pooled(self, metric: str, method: str) -> Estimate | None:
        """One of the `POOLED` figures, where the method has it.

        A method that is off has no speed: wrong draws are no bargain.
        """
        accuracy = self.accuracy(method)
        if accuracy is None:
            return None
        if metric == TRUE_ESS:
            return accuracy.true_ess
        if self.fits[method].is_off:
            return None
        return accuracy.per_1000_gradients if metric == PER_GRADIENTS else accuracy.per_second

    def shown(self, metric: str, method: str) -> Estimate:
        """The pooled figure with its interval, or else the mean ± its standard error, or NaN."""
        if metric in POOLED:
            return self.pooled(metric, method) or Estimate(np.nan, np.nan, np.nan)
        mean, error = self.estimate(metric, method)
        return Estimate(mean, mean - error, mean + error)

    @property
    def has_errors_over_rows(self) -> bool:
        """Whether the standard errors are over test rows, as in an evaluation, not over repeats."""
        return bool(self._row_errors)

    def noise(self, metric: str, method: str) -> float:
        """What its distance would be by the chance of draws alone. 0 for any other metric."""
        stored = self.values(NOISE + metric, method)
        if len(stored):
            return float(stored.mean())
        about = describe_metric(metric)
        floors = self.values(about.floor, self.reference_row(metric) or "")
        if not len(floors):
            return 0.0
        # Formats 1 and 2 hold only the reference's floor, which must stand in for the method's.
        floor = float(floors.mean())
        return noise_from_floors(about, [floor, floor])

    def is_within_noise(self, metric: str, method: str) -> bool:
        noise = self.noise(metric, method)
        return noise > 0 and is_within_noise(self.values(metric, method), noise)

    @property
    def headline(self) -> str:
        """The metric that the methods are ranked by. As a rule it is the `main_score`.

        Without test rows it is the true ESS or, with no stored truth, the distance to the
        reference's posterior. Under a protocol it is the area under the main score's curve.
        """
        if self.is_judged_by_truth_alone:
            return TRUE_ESS
        if not self.task.n_test:
            return self.distance_metric
        area = AREA + self.main_score
        return area if area in self._values else self.main_score

    @property
    def main_score(self) -> str:
        """The proper score that most methods have here; sampled predictions lack an NLL."""
        rivals = set(self.competitors)
        return max(MAIN_SCORES, key=lambda name: len(rivals & set(self._values.get(name, ()))))

    @property
    def exact_reference(self) -> str | None:
        """The first reference that has inferred this task's own model."""
        return next(filter(self.has_exact_reference, self.task.reference_rows), None)

    @property
    def exact_reference_row(self) -> str | None:
        """The label of the `exact_reference`, which has its options too."""
        return self.task.reference_rows.get(self.exact_reference or "")

    def has_exact_reference(self, reference: str) -> bool:
        """Whether the reference of this name has a result here, and for the task's own model."""
        row = self.task.reference_rows.get(reference)
        return row in self.competitors and not self.fits[row].any_done("own_model")

    @property
    def distance_metric(self) -> str:
        """The distance to the exact reference: of predictions or, without test rows, posteriors."""
        reference = self.exact_reference or "nuts"
        if self.task.n_test:
            return f"wasserstein_{reference}"
        if self.parameter_names:
            return f"parameter_distance_{reference}"
        return f"kl_{reference}"

    @cached_property
    def parameter_names(self) -> list[str]:
        """The names by which the posteriors are compared. A network's weights have none."""
        described = map(describe_metric, self.metrics)
        return [about.part for about in described if about.family == MEAN]

    def is_of_one_parameter(self, metric: str) -> bool:
        """Whether the metric is about a single parameter, as `mean_error_nuts[tau]` is.

        The brackets alone do not tell, since a reference's own label may end in some too.
        """
        about = describe_metric(metric)
        if about.family in (MEAN_ERROR + "_{}", SD_RATIO + "_{}"):
            return about.reference != TRUTH and self.reference_row(metric) is None
        return about.family in (MEAN, SD)

    def reference_row(self, metric: str) -> str | None:
        """The row that a distance is measured to."""
        return self.task.reference_rows.get(describe_metric(metric).reference)

    def is_by_total(self, metric: str, method: str) -> bool:
        """Whether it is a shift AUROC for which some fit of the method had no epistemic part."""
        about = describe_metric(metric)
        if about.plain_name != SHIFT_AUROC:
            return False
        is_epistemic = self.values(on_set(SHIFT_AUROC_IS_EPISTEMIC, about.shifted_set), method)
        return not is_epistemic.all()

    def curve(self, metric: str, method: str) -> pd.DataFrame:
        """A learning curve as repeats × training rows, at the sizes that all repeats have."""
        rows = self.curves[(self.curves["method"] == method) & (self.curves["metric"] == metric)]
        table = rows.pivot(index="repeat", columns="n_train", values="value").astype(float)
        shared = table.dropna(axis=1)
        n_sizes = table.count(axis=1)  # of each repeat
        if table.empty or shared.shape[1] >= n_sizes.min() - 1:
            return shared

        # Folds of unequal size have steps of unequal size. All take those of the shortest curve.
        sizes = table.iloc[n_sizes.argmin()].dropna().index
        table.columns = table.columns.astype(float)
        filled = table.interpolate("index", axis=1, limit_direction="both")
        return filled[sizes.astype(float)]

    def has_own_model(self, method: str) -> bool:
        return method != TRUTH and self.fits[method].any_done("own_model")

    def is_partial(self, method: str) -> bool:
        """Whether the method has results for some of the repeats, but not for all."""
        return 0 < len(self.fits[method].done) < len(self.repeats)

    def _arranged_values(self) -> _Values:
        """All stored numbers, and the derived ones that a study asks for."""
        position = {repeat: index for index, repeat in enumerate(self.repeats)}
        values: _Values = {}
        for metric, method, repeat, value in self._stored_numbers():
            if value != value or repeat not in position:  # NaN differs from itself
                continue
            by_method = values.setdefault(metric, {})
            if method not in by_method:
                by_method[method] = np.full(len(position), np.nan)
            by_method[method][position[repeat]] = value

        for metric in sorted(_asked_for(self.manifest)):
            if derived := _derive(metric, values):
                values[metric] = derived
        return values

    def _stored_numbers(self) -> Iterator[tuple[str, str, int, float]]:
        """Each number as (metric, method, repeat, value): the metrics, and then the fits' times."""
        table = self._folder.table("metrics")
        table = table[table["task"] == self.task.label]
        columns = [table[name].tolist() for name in ("metric", "method", "repeat", "value")]
        yield from zip(*columns, strict=True)
        for time in TIMES:
            for method in self.competitors:
                for row in self.fits[method].done:
                    yield time, method, row["repeat"], row[time]


def in_run_order(manifest: Manifest, methods: set[str]) -> list[str]:
    """The methods in the order in which the run lists them, with `truth` last."""
    order = {method.label: index for index, method in enumerate(manifest.methods)}
    return sorted(methods, key=lambda name: (name == TRUTH, order.get(name, len(order)), name))


def _derive(metric: str, values: _Values) -> dict[str, Array]:
    """By method, a metric that follows from a stored one, as MSE from RMSE. Else it is empty."""
    derived = describe_metric(metric).derived
    if not derived:
        return {}
    source, formula = derived
    return {method: formula(array) for method, array in values.get(source, {}).items()}


def _without_collection(label: str) -> str:
    """`b` for a label of the form `a[name=b]`. Any other stays as it is."""
    picked = re.fullmatch(r"[^\[]+\[name=([^,\]]+)\]", label)
    return picked[1] if picked else label


def _errors_over_rows(folder: RunFolder, task: TaskRecord) -> dict[tuple[str, str], float]:
    """The stored standard errors, by metric and method. Only an evaluation has them."""
    rows = folder.table("metrics")
    if "standard_error" not in rows:
        return {}
    rows = rows[rows["task"] == task.label].dropna(subset="standard_error")
    return dict(rows.set_index(["metric", "method"])["standard_error"].items())


def _asked_for(manifest: Manifest) -> set[str]:
    """The metrics that the run's study names anywhere."""
    study = manifest.study
    if study is None:
        return set()
    swept = {sweep.metric for sweep in study.sweeps}
    published = {entry.metric for entry in study.published}
    return {*study.metrics, *swept, *published}
