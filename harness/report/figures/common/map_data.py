"""One map's points and every method's predictions at them."""

from functools import cached_property

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.report.content.common.blocks import NOT_CONVERGED, OWN_MODEL
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.trust.maps import ShownMap, shown_map
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import method_style
from harness.stats.markers import stored_markers
from harness.stats.splits import at_most
from harness.trust.places import ROW_NUMBER


class MapData:
    """`x` and `y` are the test points, and `dataset` has the training points too."""

    def __init__(self, shown: ShownMap, scores: TaskScores) -> None:
        self.shown, self.scores = shown, scores
        self.task, self.methods = shown.task, shown.methods
        self.manifest = shown.folder.manifest
        self.dataset = shown.data
        self.x, self.y = self.dataset.groups["test"]["x"], self.dataset.groups["test"]["y"]

    @cached_property
    def predictions(self) -> dict[str, Archive]:
        folder, repeat = self.shown.folder, self.shown.repeat
        return {method: folder.points(self.task.label, repeat, method) for method in self.methods}

    @cached_property
    def one_fit(self) -> "MapData":
        """A pooled map mixes several fits; a picture of one fit needs one repeat."""
        shown = shown_map(self.shown.folder, self.task, pooled=False)
        return self if shown is None or shown == self.shown else MapData(shown, self.scores)

    def arrays(self, group: str, name: str) -> dict[str, Array]:
        """By method, for those that have it."""
        groups = {method: archive.group(group) for method, archive in self.predictions.items()}
        return {method: arrays[name] for method, arrays in groups.items() if name in arrays}

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """By method: the test points and their views."""
        folder, repeat = self.shown.folder, self.shown.repeat
        return {
            method: folder.summary(self.task, repeat, method, self.y) for method in self.methods
        }

    def columns(self, method: str) -> dict[str, Array]:
        """What a finding's place may refer to."""
        summary = self.summaries[method]
        axes = {label: summary.points[name] for label, name in summary.axes.items()}
        inputs = dict(zip(self.task.features, self.x.T, strict=True))
        markers = {marker.key: marker.values for marker in stored_markers(self.dataset)}
        return {ROW_NUMBER: np.arange(len(self.y)), **axes, **markers, **inputs}

    def label(self, method: str) -> str:
        return f"{method} {self._flags(method)}".rstrip()

    def colour(self, method: str) -> str:
        return str(method_style(self.manifest, method)["color"])

    def caption(self, text: str) -> str:
        """`text`, which fits are shown, and what the signs in their labels mean."""
        if self.manifest.kind == "evaluate":
            return text
        meanings = [f"{NOT_CONVERGED} did not converge."] if self._not_converged else []
        if any(map(self.scores.has_own_model, self.methods)):
            meanings += flag_meanings(OWN_MODEL)
        return " ".join([text, f"Shown: {self.shown.name}.", *meanings])

    def input_scale(self, feature: int, margin: float = 0.0) -> Scale:
        return Scale.around(self.task.features[feature], self.x[:, feature], margin=margin)

    def _flags(self, method: str) -> str:
        flags = NOT_CONVERGED if method in self._not_converged else ""
        return flags + OWN_MODEL if self.scores.has_own_model(method) else flags

    @cached_property
    def _not_converged(self) -> set[str]:
        return {
            method
            for method, fits in self.scores.fits.items()
            if any(self.shown.repeat in (None, row["repeat"]) for row in fits.not_converged)
        }


def sample(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, the same ones every time."""
    return at_most(rows, most, np.random.default_rng(0))
