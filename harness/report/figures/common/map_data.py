"""What a task's figures are drawn from: one map's points, and every method's predictions there."""

import itertools
from functools import cached_property, partial

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.report.content.common.blocks import NOT_CONVERGED, OWN_MODEL, signs
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import method_style
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH
from harness.stats.markers import stored_markers
from harness.stats.splits import at_most
from harness.trust.places import ROW_NUMBER


class MapData:
    """The test points of the map that the report shows, with each method's predictions at them.

    methods: those that have this map.
    methods_with_points: those whose predictions are stored. A folder may lack its points.
    """

    def __init__(self, shown: ShownMap, scores: TaskScores, names: Names) -> None:
        self.shown = shown
        self.scores = scores
        self.task = shown.task
        self.methods = shown.methods
        self.manifest = shown.folder.manifest
        self.names = names
        self.methods_with_points = _methods_with_points(shown)

    @property
    def dataset(self) -> Archive:
        """The stored arrays in groups, such as "train" and "test"."""
        return self.shown.data

    @property
    def x(self) -> Array:
        """The test inputs, shape (points, features)."""
        return self.dataset.groups["test"]["x"]

    @property
    def y(self) -> Array:
        """The test targets."""
        return self.dataset.groups["test"]["y"]

    @property
    def regions(self) -> Array:
        """The region of each test point."""
        return self.dataset.groups["test"]["region"]

    @cached_property
    def predictions(self) -> dict[str, Archive]:
        """Each method's stored arrays, in groups such as "test" and "weights"."""
        return {
            method: self.shown.folder.points(self.task.label, self.shown.repeat, method)
            for method in self.methods_with_points
        }

    @cached_property
    def one_fit(self) -> "MapData":
        """The data of a single repeat, for a picture of one fit. A pooled map mixes several."""
        shown = map_to_draw(self.shown.folder, self.scores, pooled=False)
        if shown is None or shown == self.shown or not _methods_with_points(shown):
            return self
        return MapData(shown, self.scores, self.names)

    def arrays(self, group: str, name: str) -> dict[str, Array]:
        """One stored array, such as the "mean" of the group "test", of each method that has it."""
        groups = {method: archive.group(group) for method, archive in self.predictions.items()}
        return {method: arrays[name] for method, arrays in groups.items() if name in arrays}

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each method's predictions summarised against `y`: its arrays and their views."""
        return {
            method: self.shown.folder.summary(self.task, self.shown.repeat, method, self.y)
            for method in self.methods_with_points
        }

    def columns(self, method: str) -> dict[str, Array]:
        """All that a finding's place may refer to, by name, each with one value a test point."""
        summary = self.summaries[method]
        axes = {label: summary.points[name] for label, name in summary.axes.items()}
        inputs = dict(zip(self.task.features, self.x.T, strict=True))
        markers = {marker.key: marker.values for marker in stored_markers(self.dataset)}
        return {ROW_NUMBER: np.arange(len(self.y)), **axes, **markers, **inputs}

    def label(self, method: str) -> str:
        """The method's name with its footnote signs, for a panel's title or a legend."""
        return f"{self.names.of(method)} {self._flags(method)}".rstrip()

    def colour(self, method: str) -> str:
        return str(method_style(self.manifest, method)["color"])

    def caption(self, text: str) -> str:
        """`text`, followed by which fits are shown and what the signs in their labels mean."""
        if self.manifest.kind == "evaluate":
            return text
        sentences = [text, f"Shown: {self.shown.name}."]
        if self._not_converged:
            sentences.append(f"{NOT_CONVERGED} did not converge.")
        if any(self.scores.has_own_model(method) for method in self.methods):
            sentences += flag_meanings(OWN_MODEL)
        return " ".join(sentences)

    def input_scale(self, feature: int, margin: float = 0.0) -> Scale:
        """An axis that spans the test points along one input."""
        if self.methods_with_points:
            values = self.x[:, feature]
        else:
            values = np.concatenate(self.shown.boxes)[:, feature]
        return Scale.around(self.task.features[feature], values, margin=margin)

    def _flags(self, method: str) -> str:
        applies = {
            NOT_CONVERGED: method in self._not_converged,
            OWN_MODEL: self.scores.has_own_model(method),
        }
        return signs(applies)

    @cached_property
    def _not_converged(self) -> set[str]:
        """The methods for which a fit in this map did not converge. A pooled map has all fits."""
        return {
            method
            for method, fits in self.scores.fits.items()
            if any(self.shown.repeat in (None, row["repeat"]) for row in fits.not_converged)
        }


def map_to_draw(folder: RunFolder, scores: TaskScores, *, pooled: bool = True) -> ShownMap | None:
    """The map of the report's tables or, if that lacks its points, the first that has them."""
    shown = shown_map(folder, scores.task, pooled=pooled)
    if shown is None:
        return None
    others = (ShownMap(folder, scores.task, repeat) for repeat in scores.repeats)
    with_points = filter(_methods_with_points, itertools.chain([shown], others))
    return next(with_points, shown)


def _methods_with_points(shown: ShownMap) -> list[str]:
    """The methods whose predictions in this map are stored. The truth's alone are of no use."""
    has_points = partial(shown.folder.has_points, shown.task.label, shown.repeat)
    if not has_points():
        return []
    methods = list(filter(has_points, shown.methods))
    return [] if methods == [TRUTH] else methods


def sample(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, the same ones every time."""
    return at_most(rows, most, np.random.default_rng(0))
