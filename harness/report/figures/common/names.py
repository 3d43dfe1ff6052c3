"""The names by which figures show methods and tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from harness.report.content.common.blocks import Cell
from harness.report.content.common.scores import TaskScores


@dataclass(frozen=True)
class Names:
    """Gives the name to show for a label: the user's own from `by_label`, or else the label."""

    by_label: Mapping[str, str] = field(default_factory=dict)

    def of(self, label: str) -> str:
        return self.by_label.get(label, label)

    def flagged(self, method: Cell) -> str:
        """The name of the method that a table's cell holds, with the cell's footnote signs."""
        return replace(method, text=self.of(method.text)).flagged

    def short(self, scores: TaskScores) -> str:
        """The name of a task, or else its short label."""
        return self.by_label.get(scores.task.label, scores.short_label)


LABELS = Names()  # shows every label as it is
