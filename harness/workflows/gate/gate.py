"""`Gate`, as users see it."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from harness.predictives import Predictive
from harness.results.storage.schema import GateRegion
from harness.workflows.gate.answering.new_rows import NewRows, read_new_rows
from harness.workflows.gate.answering.prediction_table import USUAL_LEVELS, PredictionTable
from harness.workflows.gate.answering.serving import Served, Server
from harness.workflows.gate.contents import GateContents
from harness.workflows.gate.storage import load_gate, save_gate
from harness.workflows.gate.watched import WatchedGate
from harness.workflows.monitor.monitor import Monitor

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Gate:
    """A repair and a verdict for each new prediction of one model. `Evaluation.gate` makes one.

    Attributes:
        notes: what it learned, and what its repair does. `print` shows them.
        shares: of the evaluated rows, by their verdict before repair, as `lookup` gives it.
        repaired_shares: the same after repair, as `predict` gives it.
        drivers: the inputs that the fault follows, with their shares of it.
        regions, repaired_regions: the learned regions, with what was measured in each.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.random((4000, 2))
    >>> y = rng.normal(0, np.where(x[:, 0] > 0.7, 2, 1))
    >>> gate = harness.evaluate(x, y, harness.Normal(np.zeros(4000), 1)).gate()
    >>> new, predicted = [[0.2, 0.5], [0.9, 0.5]], harness.Normal([0, 0], 1)
    >>> gate.predict(new, predicted, levels=[0.975])[["q0.975", "verdict"]].round().values.tolist()
    [[2.0, 'trusted'], [4.0, 'trusted']]
    >>> gate.lookup(new, predicted)[["verdict", "direction"]].values.tolist()
    [['trusted', ''], ['rejected', 'too narrow']]
    """

    def __init__(self, contents: GateContents) -> None:
        self._contents = contents
        self._record = contents.record
        self._server = Server(contents)
        self._has_warned_of_no_repair = False
        self.notes = tuple(self._record.lines)
        self.shares = dict(self._record.shares)
        self.drivers = dict(self._record.drivers)
        repairs = contents.learned.repairs
        self.repaired_shares = dict(self._record.repaired_shares if repairs else self.shares)

    @property
    def regions(self) -> pd.DataFrame:
        return _as_frame(self._record.regions)

    @property
    def repaired_regions(self) -> pd.DataFrame:
        repairs = self._contents.learned.repairs
        return _as_frame(self._record.repaired_regions) if repairs else self.regions

    def predict(
        self, x: object, predictive: Predictive, levels: Sequence[float] = USUAL_LEVELS
    ) -> pd.DataFrame:
        """The repaired prediction and the verdict on it, with one row an input.

        First come `mean` and a column a level, such as `q0.05`. Several outputs each have these,
        as in `q0.05_NO2`. Classes have a column each, such as `p_cat`. Quantiles have no mean, and
        an interval has `low` and `high`. Then come `lookup`'s columns, about these numbers.

        A bad row, such as one with a NaN sd or with text for a number, is `outside` and stops no
        other. Its numbers are NaN if its prediction is invalid.

        Args:
            x, predictive: as for `lookup`. A repaired prediction is not repaired twice.
            levels: of the quantiles. By default, `Quantiles` that lack the usual ones give theirs.
        """
        table = PredictionTable(self._contents, levels)
        rows = read_new_rows(self._contents, x, predictive, strict=False)
        served = self._served(rows, predictive)
        numbers = table.columns(served.repaired, served.is_invalid)
        return pd.DataFrame(numbers | served.answers.columns(), index=rows.index, copy=False)

    def lookup(self, x: object, predictive: Predictive) -> pd.DataFrame:
        """The verdict on the prediction as it is passed, with one row an input.

        - `verdict`: `trusted`, `inconclusive`, `rejected` or `outside`.
        - `direction`: `too narrow`, `too wide`, `too high` or `too low`; empty without a fault.
        - `bias`: the estimate of prediction minus truth, in y's units or as a probability.
        - `sd_ratio`: the estimated spread of the errors over the predicted one.
        - `reason`: why it is not trusted.
        - `output`: with several outputs, the one that `bias` and `sd_ratio` are about.

        Args:
            x: a DataFrame or dict with the inputs' names, or an array of shape (points, features).
                None for a gate that was made without inputs.
            predictive: the model's predictions there, in the form that was evaluated. Classes
                and outputs that have names are matched by them. Or what `repair` made of them.
        """
        rows = read_new_rows(self._contents, x, predictive, strict=False)
        if self._is_repair(predictive):
            answers = self._served(rows, predictive).answers
        else:
            answers = self._server.judged(rows)
        return pd.DataFrame(answers.columns(), index=rows.index, copy=False)

    def repair(self, x: object, predictive: Predictive) -> Predictive:
        """A better prediction, whose intervals at the gate's level are conformal.

        Where held-out rows show other skew or tails, a normal, a mixture or a distribution comes
        back in another class, with `mean`, `sd`, `quantile` and `cdf`. Other forms stay as they
        are. No quantile leaves the target's range.

        Where the gate found nothing to mend, or a repair made held-out rows worse, it is the
        prediction as it was. Its `is_repaired` is True, and repairing it again changes nothing.

        Args:
            x, predictive: as for `lookup`. A row that is `outside` gets the correction of the
                nearest evaluated values, with no guarantee. One that is invalid raises InputError,
                since the result has no verdict to say so.
        """
        rows = read_new_rows(self._contents, x, predictive, strict=True)
        given = self._contents.form.before_repair(predictive)
        stamps = self._server.stamps(rows)
        if not self._contents.learned.repairs and not self._has_warned_of_no_repair:
            self._has_warned_of_no_repair = True
            logging.getLogger("harness").warning(self._contents.why_unrepaired)

        repaired = self._contents.learned.repaired(rows.values, rows.predictive)
        repaired.require_valid()
        as_given = repaired.reordered(np.argsort(rows.order)).named_as(given)
        return as_given.as_repair_of(given, stamps)

    def monitor(
        self, path: str | Path | None = None, error_rate: float = 0.05, repaired: bool = True
    ) -> Monitor:
        """A monitor, which takes new rows with their targets and alarms when the world changes.

        Args:
            path: a file that the monitor's `save` wrote, to resume from. Where there is none yet,
                the monitor is new.
            error_rate: the largest chance that it ever alarms while the gate's promise holds.
            repaired: whether it watches the repaired prediction, or the model's own.
        """
        return Monitor(WatchedGate(self._contents, repaired=bool(repaired)), path, error_rate)

    def plot(self) -> "Figure":
        """The learned regions with their coverage before repair, as a Matplotlib figure."""
        # Matplotlib is slow to import.
        from harness.report.figures.trust.gate import titled_gate_drawing
        from harness.workflows.plots import figure_of

        return figure_of(lambda: titled_gate_drawing(self._record))

    def save(self, path: str | Path) -> None:
        """Write one file of arrays and JSON, which holds no evaluated rows and no code.

        It does hold labels, and `notes` says which.

        Args:
            path: the file. One that exists is replaced.
        """
        save_gate(self._contents, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "Gate":
        """Open a gate. That runs nothing from the file.

        Args:
            path: a file that `save` or `evaluate --gate` wrote, in this release or an earlier one.
        """
        return cls(load_gate(Path(path)))

    def _is_repair(self, predictive: Predictive) -> bool:
        """Whether this is a repair of the model's prediction, and not that prediction itself.

        A gate that was made from repaired predictions takes those as its model's own.
        """
        return predictive.times_repaired > self._contents.form.times_repaired

    def _served(self, rows: NewRows, passed: Predictive) -> Served:
        """The repair and its answers. A `passed` repair that is not its own is `outside`."""
        served = self._server.served(rows)
        if self._is_repair(passed):
            is_foreign = np.asarray(self._server.stamps(rows) != passed.repair_stamps)
            served.answers.add_foreign_repairs(is_foreign)
        return served

    def __repr__(self) -> str:
        return "\n".join(self.notes)

    def _repr_html_(self) -> str:
        from harness.report.content.trust.gate import gate_section
        from harness.report.render.notebook import notebook_html

        return notebook_html(gate_section(self._record), self.plot())


def _as_frame(regions: Sequence[GateRegion]) -> pd.DataFrame:
    """One row a region. There is a column `output` only where the regions name one."""
    names = [name for name in GateRegion.model_fields if name != "tolerated"]
    if not any(region.output for region in regions):
        names.remove("output")
    frame = pd.DataFrame([region.model_dump() for region in regions], columns=names)
    return frame.astype({"bias": float, "sd_ratio": float})
