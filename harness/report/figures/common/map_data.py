"""What a task's figures are drawn from: one map's points, and every method's predictions there."""

from functools import cached_property

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.report.content.common.blocks import NOT_CONVERGED, OWN_MODEL, signs
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import method_style
from harness.stats.markers import stored_markers
from harness.stats.splits import at_most
from harness.trust.places import ROW_NUMBER


class MapData:
    """The test points of the map that the report shows, with each method's predictions at them.

    x: the test inputs, shape (points, features).
    y: their targets.
    dataset: the stored arrays in groups, such as "train" and "test".
    methods: those that have this map, in the run's order.
    """

    def __init__(self, shown: ShownMap, scores: TaskScores) -> None:
        self.shown = shown
        self.scores = scores
        self.task = shown.task
        self.methods = shown.methods
        self.manifest = shown.folder.manifest
        self.dataset = shown.data
        self.x = self.dataset.groups["test"]["x"]
        self.y = self.dataset.groups["test"]["y"]

    @cached_property
    def predictions(self) -> dict[str, Archive]:
        """Each method's stored arrays, in groups such as "test" and "weights"."""
        return {
            method: self.shown.folder.points(self.task.label, self.shown.repeat, method)
            for method in self.methods
        }

    @cached_property
    def one_fit(self) -> "MapData":
        """The data of a single repeat, for a picture of one fit. A pooled map mixes several."""
        shown = shown_map(self.shown.folder, self.task, pooled=False)
        if shown is None or shown == self.shown:
            return self
        return MapData(shown, self.scores)

    def arrays(self, group: str, name: str) -> dict[str, Array]:
        """One stored array, such as the "mean" of the group "test", of each method that has it."""
        groups = {method: archive.group(group) for method, archive in self.predictions.items()}
        return {method: arrays[name] for method, arrays in groups.items() if name in arrays}

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each method's predictions summarised against `y`: its arrays and their views."""
        return {
            method: self.shown.folder.summary(self.task, self.shown.repeat, method, self.y)
            for method in self.methods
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
        return f"{method} {self._flags(method)}".rstrip()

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
        return Scale.around(self.task.features[feature], self.x[:, feature], margin=margin)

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


def sample(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, the same ones every time."""
    return at_most(rows, most, np.random.default_rng(0))
