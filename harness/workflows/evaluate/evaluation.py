"""What `evaluate` returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from harness.results.storage.schema import TABLES
from harness.results.trust.advice import advice
from harness.results.trust.lookup import VerdictMap
from harness.results.trust.map_rows import bound_columns, map_rows
from harness.workflows.evaluate.saving import temporary_folder
from harness.workflows.evaluate.scored_predictions import ScoredPredictions
from harness.workflows.gate.building.target_range import TargetRange
from harness.workflows.gate.gate import Gate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In a run folder, the columns before `rank` say which map a finding belongs to. Here there is one.
_STORED_COLUMNS = list(TABLES["findings"])
_FINDING_COLUMNS = _STORED_COLUMNS[_STORED_COLUMNS.index("rank") :]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        verdict, reason: of the whole input space.
        metrics: the overall scores by name.
        standard_errors: of those that are means over the rows, allowing for `groups` and `time`.
        regions, bounds, findings: as the run folder's tables.
        notes: columns that were left out, and advice.

    >>> y = np.random.default_rng(0).normal(size=2000)
    >>> result = harness.evaluate(np.arange(2000), y, harness.Normal(np.zeros(2000), 1))
    >>> result.lookup([500, 9999])["verdict"].tolist()
    ['trusted', 'outside']
    """

    verdict: str
    reason: str
    metrics: Mapping[str, float]
    standard_errors: Mapping[str, float]
    regions: pd.DataFrame
    bounds: pd.DataFrame
    findings: pd.DataFrame
    notes: tuple[str, ...]
    _scored: ScoredPredictions

    def gate(self, target_range: TargetRange | None = None) -> Gate:
        """Learn where the predictions are off, to judge and repair new ones. See `Gate`.

        Args:
            target_range: the least and the largest value that the target can take, with None for
                no bound, as in `(0, None)`. No repaired quantile leaves it. Several outputs share
                one, or take a dict by their names. By default a target that was never negative is
                taken to stay so, and `(None, None)` lifts that.
        """
        if target_range is None:
            return Gate(self._scored.gate)
        return Gate(self._scored.gate_within(target_range))

    def plot(self, name: str = "trust-map") -> "Figure":
        """One of the report's figures, as a Matplotlib figure.

        Args:
            name: such as `trust-map`, `scan` or `calibration`. A wrong one lists those that apply.
        """
        from harness.workflows.plots import plot_folder  # Matplotlib is slow to import

        with temporary_folder(self._scored) as folder:
            return plot_folder(folder, name, None)

    def lookup(self, x: object, *, strict: bool = True) -> pd.DataFrame:
        """The `region` and `verdict` of new inputs, one row each.

        Args:
            x: a DataFrame or dict with the inputs' names, or an array of shape (points, features).
                For a map without inputs, the new predictions.
            strict: False gives the region's verdict, even in a place that the scan found faulty.
        """
        verdict_map = VerdictMap(
            self._scored.given.encoding,
            self._scored.held_out.partition,
            np.asarray(self.regions["verdict"]),
            self.findings.to_dict("records"),
        )
        return verdict_map.look_up(x, strict=strict)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        from harness.report.content.common.blocks import Section
        from harness.report.content.trust.trust_tables import scores_in_a_row
        from harness.report.render.notebook import notebook_html

        table = scores_in_a_row(self.metrics, self.standard_errors)
        return notebook_html(Section("Evaluation", self._lines(), [table]))

    def _lines(self) -> list[str]:
        """The summary that is printed: the verdicts, the findings and the notes."""
        whole = f"{self.verdict} ({self.reason})" if self.reason else self.verdict
        counts = Counter(self.regions["verdict"]).most_common()
        regions = ", ".join(f"{count} {verdict}" for verdict, count in counts)

        lines = [f"Whole space: {whole}", f"Regions: {regions}"]
        lines += [f"Found: {description}" for description in self.findings["description"]]
        lines += [f"Note: {note}" for note in self.notes]
        return lines


def evaluation_of(scored: ScoredPredictions) -> Evaluation:
    """The scored predictions as users see them."""
    score = scored.score
    held_out = scored.held_out
    rows = map_rows(score, held_out, scored.settings.level)
    (whole,) = rows["maps"]
    notes = [*scored.notes, *score.summary.notes, *advice(score.trust, held_out)]
    return Evaluation(
        verdict=whole["verdict"],
        reason=whole["reason"],
        metrics=score.metrics,
        standard_errors=score.errors,
        regions=pd.DataFrame(rows["regions"]),
        bounds=pd.DataFrame(bound_columns(held_out)),
        findings=pd.DataFrame(rows["findings"], columns=_FINDING_COLUMNS),
        notes=tuple(map(str, notes)),
        _scored=scored,
    )
