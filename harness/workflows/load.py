"""`load` and `Results`: a run folder as users see it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from harness.base.errors import InputError, unknown_name
from harness.results.draws import stored_draws
from harness.results.predictions import stored_predictions
from harness.results.storage.folder import RunFolder, damaged
from harness.results.storage.schema import TRUTH, TaskRecord
from harness.results.trust.lookup import VerdictMap
from harness.tabular.features.encoding import Encoding
from harness.tabular.features.frames import named_table
from harness.tabular.predictions import predictive_in
from harness.trust.regions.partition import Partition
from harness.workflows.renaming import given_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


class _OpenMap(NamedTuple):
    """A stored trust map that is ready for new inputs, and its task's entry in `run.json`."""

    verdict_map: VerdictMap
    record: TaskRecord | None


class Results:
    """A run's tables as DataFrames, and its trust maps. `run` and `load` make one.

    >>> results = harness.run("linear", "collinear", repeats=1, progress=False)
    >>> results.fits["method"].tolist()
    ['linear', 'truth']
    >>> results.lookup({"x1": [0.0], "x2": [99.0]})["verdict"].tolist()
    ['outside']
    """

    def __init__(self, path: str | Path) -> None:
        self._folder = RunFolder(path)
        # By the task, method and repeat that `lookup` was asked for.
        self._opened: dict[tuple[str | None, str | None, int | None], _OpenMap] = {}

    def __repr__(self) -> str:
        return f"<Results of {len(self.fits)} fits in {self.path}>"

    @property
    def path(self) -> Path:
        return self._folder.path

    @cached_property
    def fits(self) -> pd.DataFrame:
        """One row a fit: status, message and times."""
        return self._folder.table("fits")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row a number: task, method, repeat, metric, value."""
        return self._folder.table("metrics")

    @cached_property
    def further(self) -> pd.DataFrame:
        """One row a fit in a further repeat of an open standing: its status and its main score."""
        return self._folder.table("further")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row a point of a protocol's learning curve: as `metrics`, with `n_train`."""
        return self._folder.table("curves")

    @cached_property
    def maps(self) -> pd.DataFrame:
        """One row a trust map: the verdict on the whole input space."""
        return self._folder.table("maps")

    @cached_property
    def shifted(self) -> pd.DataFrame:
        """One row a fit and shifted set: the input that was held out, and the verdict."""
        return self._folder.table("shifted")

    @cached_property
    def regions(self) -> pd.DataFrame:
        """One row a region of a map: its statistics and verdict."""
        return self._folder.table("regions")

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """One row a side of a region."""
        return self._folder.table("bounds")

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row a faulty box that the scan found."""
        return self._folder.table("findings")

    def lookup(
        self,
        x: object,
        *,
        task: str | None = None,
        method: str | None = None,
        repeat: int | None = None,
        strict: bool = True,
    ) -> pd.DataFrame:
        """The `region` and `verdict` of new inputs, one row each.

        Args:
            x: a DataFrame or dict with the inputs' names, or an array of shape (points, features).
                For a map without inputs, the new predictions.
            task, method, repeat: choose the map where there are several. Without `repeat`, a
                task's pooled map is used if it has one.
            strict: False gives the region's verdict, even in a place that the scan found faulty.
        """
        asked = (task, method, repeat)
        if asked not in self._opened:
            task, method, repeat = self._choose_map(task, method, repeat)
            self._opened[asked] = self._open_map(task, method, repeat)
        verdict_map, record = self._opened[asked]

        predicted = None
        if record and record.read_by:  # the map is drawn over predictions from a file's columns
            table = named_table(x)
            if table:
                targets = record.outputs or record.label.split(", ")
                predicted = predictive_in(table, record.read_by, targets, len(record.outputs))
        return verdict_map.look_up(x, strict=strict, predicted=predicted)

    def predictions(self, task: str, method: str, repeat: int = 0) -> pd.DataFrame:
        """One fit's predictions, with a row for each test point and each shifted one.

        The columns are `set` ("test" for the ordinary rows), the inputs, `y`, the prediction (such
        as `mean` and `sd`, or `p`), and its parts `epistemic` and `aleatoric`. Those are NaN where
        a method gives only a total. Without `keep_predictions`, a large run rounds the predictions
        of built-in tasks, and of simulated ones it keeps only repeat 0.

        Args:
            task, method, repeat: the fit, as in `fits`.

        >>> results = harness.run("linear", "diabetes[shift=gap]", repeats=1, progress=False)
        >>> results.predictions("diabetes[shift=gap]", "linear")["set"].unique().tolist()
        ['test', 'gap']
        """
        return stored_predictions(self._folder, task, method, repeat)

    def draws(self, task: str, method: str, repeat: int = 0) -> "DataTree":
        """All draws of one fit, as ArviZ takes them. The run needs `keep_draws=True`.

        The tree's group `posterior` holds each named value, with the dimensions chain and draw.
        `--draws` reads what its `to_netcdf` writes.

        Args:
            task, method, repeat: the fit, as in `fits`.

        >>> results = harness.run("linear", "collinear", repeats=1, keep_draws=True, progress=False)
        >>> results.draws("collinear", "linear")["posterior"]["noise_sd"].dims
        ('chain', 'draw')
        """
        try:
            from harness.tabular.draws.netcdf import as_tree  # xarray is slow to import
        except ImportError:  # the light install lacks it
            raise InputError("Draws are given in xarray. Run 'pip install xarray'.") from None
        return as_tree(stored_draws(self._folder, task, method, repeat))

    def table(
        self, metric: str | None = None, *, rename: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """The means over the repeats, as methods × tasks. A shifted set adds a column `TASK@SET`.

        Args:
            metric: such as `nll`; by default each task's main score. Against a stored truth,
                `posterior_verdict` gives the gravest of the repeats' verdicts. `true_ess` and its
                two speeds are pooled over them, and a method that is off has no speed.
            rename: the names to show for methods and tasks, by label: `{"nuts": "NUTS"}`.
        """
        from harness.report.content.common.scores import score_tasks
        from harness.report.content.comparison.matrix import metric_frame

        return metric_frame(score_tasks(self._folder), metric, given_names(self._folder, rename))

    def plot(
        self,
        name: str | None = None,
        *,
        task: str | None = None,
        metric: str | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> "Figure":
        """One of the report's figures, as a Matplotlib figure.

        Args:
            name: such as `trust-map`; by default the first. A wrong one lists those that apply.
            task: whose figure, where there are several tasks. Without it, one across tasks.
            metric: for a sweep, such as `sweep-n-train`; by default each task's main score.
            rename: the names to show for methods and tasks, as for `table`.
        """
        from harness.workflows.plots import plot_folder  # Matplotlib is slow to import

        return plot_folder(self._folder, name, task, metric, rename)

    def _repr_html_(self) -> str:
        from harness.report.content.document import compose
        from harness.report.render.notebook import notebook_html

        return notebook_html(compose(self._folder).in_brief())

    def _open_map(self, task: str, method: str, repeat: int | None) -> _OpenMap:
        """Read one map from the folder. Without a `repeat`, it is the pooled one."""
        data = self._folder.points(task, repeat)
        partition = Partition.from_stored(data.group("partition"))
        encoding = Encoding.from_json(data.header.get("encoding", {}))
        regions = self._folder.map_rows("regions", task, method, repeat).sort_values("region")
        if regions["region"].dropna().tolist() != list(range(partition.n_regions)):
            raise damaged(self.path / "regions.csv", "it does not list every region once")
        findings = self._folder.map_rows("findings", task, method, repeat).to_dict("records")

        records = self._folder.manifest.tasks
        record = next((record for record in records if record.label == task), None)
        untested = record.held_from_map(repeat) if record else []
        verdicts = np.asarray(regions["verdict"])
        return _OpenMap(VerdictMap(encoding, partition, verdicts, findings, untested), record)

    def _choose_map(
        self, task: str | None, method: str | None, repeat: int | None
    ) -> tuple[str, str, int | None]:
        """The task, method and repeat of the one map that is meant. The repeat None is pooled."""
        maps = self.maps
        _refuse_tasks_without_test_rows(self._folder.manifest.tasks, task)
        task = _choose("task", task, list(maps["task"].unique()))
        maps = maps[maps["task"] == task]

        # The truth's map is meant only where it is named.
        methods = [name for name in maps["method"].unique() if name != TRUTH or method == TRUTH]
        method = _choose("method", method, methods)
        maps = maps[maps["method"] == method]

        if repeat is None and (maps["map"] == "pooled").any():
            return task, method, None
        repeats = [str(index) for index in maps["repeat"].dropna()]
        wanted = None if repeat is None else str(repeat)
        return task, method, int(_choose("repeat", wanted, repeats))


def load(path: str | Path) -> Results:
    """Open a run folder.

    Args:
        path: a folder that `run` or `evaluate` wrote, in this release or an earlier one.

    >>> _ = harness.evaluate([1, 2, 3], [1, 2, 4], harness.Normal([1, 2, 3], 1), out="mine")
    >>> harness.load("mine").regions["n"].tolist()
    [3]
    """
    return Results(path)


def _refuse_tasks_without_test_rows(tasks: list[TaskRecord], wanted: str | None) -> None:
    """Explain why the `wanted` task, or else every task, can have no map."""
    asked = [task for task in tasks if wanted in (None, task.label)]
    if asked and not any(task.n_test for task in asked):
        who = "No task of this run has" if wanted is None else f"The task {wanted} has no"
        raise InputError(
            f"{who} test rows, so there is no trust map to look up. "
            "To see how right the posteriors are, use the command table."
        )


def _choose(kind: str, wanted: str | None, present: list[str]) -> str:
    """The `wanted` task, method or repeat, or else the only one that is `present`."""
    if wanted is not None:
        if wanted not in present:
            raise unknown_name(kind, wanted, present, "among this run's maps")
        return wanted
    if not present:
        raise InputError("This run has no trust map, because no fit succeeded. See its fits.csv.")
    if len(present) > 1:
        raise InputError(
            f"This run has several maps. Choose one with --{kind}: {', '.join(present)}."
        )
    return present[0]
