"""One map of all rows of a table, from each row's first held-out prediction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce

import numpy as np

from harness.base.arrays import Array, join_columns
from harness.base.seeds import digest
from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.cache import Cache
from harness.execution.environment import code_digest, versions
from harness.execution.fits.fit_scoring import shared_regions
from harness.predictives import Predictive
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.uncertainty import uncertainty_among
from harness.results.storage.schema import TaskRecord
from harness.results.storage.write import FolderWriter
from harness.results.trust.maps import MapWriter
from harness.scoring.pipeline import Score, score
from harness.stats.dependence import Dependence
from harness.stats.markers import Labelling, Marker
from harness.tabular.features.encoding import Encoding
from harness.trust.held_out import HeldOut

Columns = Mapping[str, Array]


class PooledFolds:
    """Gathers the folds of one task, and maps them together.

    Of each fold it keeps only the rows that no earlier one tested, since a row that is counted
    twice would raise false alarms.
    """

    def __init__(self) -> None:
        self._table_rows = np.empty(0, dtype=int)  # those kept so far, by their number in the table
        self._new_points = np.empty(0, dtype=int)  # the latest fold's, by their place in that fold
        # These lists have one item for each fold, and the dicts one list for each method.
        self._data: list[Columns] = []
        self._extras: list[Columns] = []
        self._summaries: dict[str, list[Summary]] = defaultdict(list)
        self._predictions: dict[str, list[Predictive]] = defaultdict(list)
        self._distances: dict[str, list[Columns]] = defaultdict(list)

    def add_fold(self, task: Task) -> None:
        """Add a repeat's test rows. Only those of a task that holds out rows of a table count."""
        rows = np.empty(0, dtype=int) if task.test_rows is None else task.test_rows
        _, first_places = np.unique(rows, return_index=True)
        is_seen = np.isin(rows[first_places], self._table_rows)
        self._new_points = first_places[~is_seen]
        if not len(self._new_points):
            return

        self._table_rows = np.concatenate([self._table_rows, rows[self._new_points]])
        ties = Dependence(task.groups, task.time).arrays()
        self._data.append(self._at_new_points({"x": task.x_test, "y": task.y_test, **ties}))
        self._extras.append(self._at_new_points(task.extras))
        self._model = task.model

    def add_fit(self, method: str, fold: Score, predictive: Predictive | None) -> None:
        """Add a method's predictions in the latest fold.

        The `predictive` itself is needed only where the folds' summaries cannot be joined.
        """
        if not len(self._new_points):
            return
        self._summaries[method].append(fold.summary.take(self._new_points))
        self._distances[method].append(self._at_new_points(fold.distances))
        if predictive:
            self._predictions[method].append(predictive.take(self._new_points))

    def store(
        self,
        writer: FolderWriter,
        task: TaskRecord,
        *,
        encoding: Encoding,
        markers: Sequence[Marker],
        settings: Settings,
        cache: Cache,
    ) -> None:
        """Score and write each method's pooled map, if there are several folds.

        Methods that lack a fold get none, since all share one partition.
        """
        n_folds = len(self._data)
        methods = [name for name, folds in self._summaries.items() if len(folds) == n_folds]
        if n_folds < 2 or not methods:
            return

        y, held_out = self._all_rows(encoding, markers, settings)
        maps = MapWriter(
            writer, task.label, None, held_out, settings.level, is_abridged=task.is_abridged
        )
        maps.add_data(y, encoding, extras=join_columns(self._extras))

        shared_key = [
            _label_texts(markers),  # a finding names its label, which the next digest leaves out
            held_out.digest(),
            asdict(settings),
            code_digest(score.__module__),
            versions(),
        ]
        for method in methods:
            summary = self._joined_summary(method, y, settings.level, task.outputs)
            key = digest("pooled", summary.digest(), *shared_key)
            if entry := cache.get(key, Score):
                _, pooled = entry
            else:
                pooled = score(summary, held_out, settings)
                cache.put(key, pooled.to_bytes())
            distances = join_columns(self._distances[method])
            maps.add_map(method, replace(pooled, distances=distances))

    def _all_rows(
        self, encoding: Encoding, markers: Sequence[Marker], settings: Settings
    ) -> tuple[Array, HeldOut]:
        """The targets of all folds' rows, and those rows cut into regions."""
        columns = join_columns(self._data)
        x = columns.pop("x")
        y = columns.pop("y")
        dependence = Dependence(**columns)
        held_out = shared_regions(x, y, self._model, encoding.features, dependence, settings)
        markers_of_rows = [marker.take(self._table_rows) for marker in markers]
        return y, replace(held_out, lines=self._table_rows, markers=markers_of_rows)

    def _joined_summary(self, method: str, y: Array, level: float, outputs: list[str]) -> Summary:
        """A method's summary of all rows: made anew from its predictives, where those were kept."""
        joined = Summary.join(self._summaries[method])
        predictions = self._predictions[method]
        if len(predictions) < len(self._data):
            return joined
        whole = reduce(lambda first, second: first.followed_by(second), predictions)
        summary = whole.summarise(y, level, seed=0, names=outputs)
        return summary.with_points(uncertainty_among(joined.points))

    def _at_new_points(self, columns: Columns) -> Columns:
        return {name: values[self._new_points] for name, values in columns.items()}


def _label_texts(markers: Sequence[Marker]) -> list[list[object]]:
    """The texts of the labels that the markers hold."""
    labellings = [marker for marker in markers if isinstance(marker, Labelling)]
    return [list(texts) for labelling in labellings for texts in labelling.labels]
