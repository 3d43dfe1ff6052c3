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

Columns = Mapping[str, Array]


class PooledFolds:
    """Gathers the folds of one task. A row counted twice would raise false alarms."""

    def __init__(self) -> None:
        self._seen = np.empty(0, dtype=int)
        self._new = np.empty(0, dtype=int)
        self._data: list[Columns] = []
        self._extras: list[Columns] = []
        self._summaries: dict[str, list[Summary]] = defaultdict(list)
        self._predictions: dict[str, list[Predictive]] = defaultdict(list)
        self._distances: dict[str, list[Columns]] = defaultdict(list)

    def add_fold(self, task: Task) -> None:
        rows = np.empty(0, dtype=int) if task.test_rows is None else task.test_rows
        _, first = np.unique(rows, return_index=True)
        self._new = first[~np.isin(rows[first], self._seen)]
        self._seen = np.concatenate([self._seen, rows[self._new]])
        if len(self._new):
            ties = Dependence(task.groups, task.time).arrays()
            self._data.append(self._take({"x": task.x_test, "y": task.y_test, **ties}))
            self._model = task.model
            self._extras.append(self._take(task.extras))

    def add_fit(self, method: str, fold: Score, predictive: Predictive | None) -> None:
        """A method's predictions in the fold added last."""
        if len(self._new):
            self._summaries[method].append(fold.summary.take(self._new))
            self._distances[method].append(self._take(fold.distances))
            self._predictions[method] += [predictive.take(self._new)] if predictive else []

    def store(
        self,
        writer: FolderWriter,
        task: TaskRecord,
        encoding: Encoding,
        markers: Sequence[Marker],
        settings: Settings,
        cache: Cache,
    ) -> None:
        """Methods that lack a fold get no pooled map, since all share one partition."""
        methods = [name for name, folds in self._summaries.items() if len(folds) == len(self._data)]
        if len(self._data) < 2 or not methods:
            return
        data = join_columns(self._data)
        x, y, dependence = data.pop("x"), data.pop("y"), Dependence(**data)
        held_out = shared_regions(x, y, self._model, encoding.features, dependence, settings)
        own_markers = [marker.take(self._seen) for marker in markers]
        held_out = replace(held_out, lines=self._seen, markers=own_markers)
        maps = MapWriter(writer, task.label, None, held_out, settings.level)
        maps.add_data(y, encoding, extras=join_columns(self._extras))
        shared = held_out.digest(), asdict(settings), code_digest(score.__module__), versions()
        # A finding names its label, which the digest of the markers leaves out.
        labels = [list(texts) for m in markers if isinstance(m, Labelling) for texts in m.labels]
        for method in methods:
            summary = Summary.join(self._summaries[method])
            if len(predictions := self._predictions[method]) == len(self._data):
                whole = reduce(lambda first, second: first.followed_by(second), predictions)
                of_folds = uncertainty_among(summary.points)
                summary = whole.summarise(y, settings.level, seed=0, names=task.outputs)
                summary = summary.with_points(of_folds)
            key = digest("pooled", summary.digest(), labels, *shared)
            _, pooled = cache.get(key, Score) or (None, None)
            if pooled is None:
                pooled = score(summary, held_out, settings)
                cache.put(key, pooled.to_bytes())
            maps.add_map(method, replace(pooled, distances=join_columns(self._distances[method])))

    def _take(self, columns: Columns) -> Columns:
        return {name: values[self._new] for name, values in columns.items()}
