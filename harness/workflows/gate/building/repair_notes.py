"""What a gate says of its repair. Every number here was measured in the repair's trial."""

import numpy as np

from harness.base.wording import counted, exact_percent, listing, percents
from harness.report.content.common.numbers import decimals_for
from harness.scoring.metrics.registry import describe_metric
from harness.stats.dependence import overall_inflation
from harness.trust.gate.building.builder import BuiltGate
from harness.workflows.gate.building.repair_trial import (
    COVERAGE,
    TAIL_LEVEL,
    TAIL_MISSES,
    RepairTrial,
)

UNCHANGED = "Repair changes nothing"
_NOTABLE_INFLATION = 1.1  # rows that count as one
# The words for what the trial measures as a share of the rows.
_SHARES = {
    COVERAGE: "coverage",
    TAIL_MISSES: f"the misses of {exact_percent(TAIL_LEVEL)} intervals",
}


def repair_lines(built: BuiltGate, trial: RepairTrial | None) -> list[str]:
    """The notes on the repair. `trial` is None where there was nothing to try."""
    if trial is None:
        return [f"{UNCHANGED}: {_why_untried(built)}."]
    rows = counted(trial.rows, "held-out row")
    worsened = trial.worsened()
    if worsened:
        return [f"{UNCHANGED}: on {rows}, it would worsen {_change(trial, worsened)}."]

    # A one-sided interval's score is infinite either way.
    telling = [name for name in trial.scores if np.isfinite(trial.means(name)).any()]
    changes = [_change(trial, name) for name in telling]
    if COVERAGE in trial.after:
        changes.append(_change(trial, COVERAGE))
    kind = "local" if built.gate.repair == "local" else "one overall correction"
    if built.gate.correction.repairs_shape:
        kind += ", and mends the skew and the tails"
    lines = [f"Repair is {kind}. On {rows}, it takes {listing(changes)}."]
    if COVERAGE in trial.after and _are_dependent(trial):
        lines.append("With dependent rows, the coverage of repaired intervals holds only roughly.")
    return lines


def _are_dependent(trial: RepairTrial) -> bool:
    """Whether the misses go together. A few copies among many rows do not make them."""
    return overall_inflation(trial.after[COVERAGE], trial.dependence) > _NOTABLE_INFLATION


def _why_untried(built: BuiltGate) -> str:
    """Why a gate had no repair to try."""
    if built.gate.repair == "too few rows":
        if built.judged.dependence:
            return (
                "the rows depend on each other, and count as too few independent ones even for an "
                "overall correction"
            )
        return "there are too few rows even for an overall correction"
    if built.gate.places or any(region.verdict != "trusted" for region in built.regions):
        return "no fault is shown that it could mend"
    return "it found nothing to mend"


def _change(trial: RepairTrial, name: str) -> str:
    """How the repair changes one score, as in 'CRPS from 0.61 to 0.57'."""
    old, new = trial.means(name)
    if name in _SHARES:
        old_share, new_share = percents(old, new)
        return f"{_SHARES[name]} from {old_share} to {new_share}"
    decimals = decimals_for([old, new])
    return f"{describe_metric(name).heading} from {old:.{decimals}f} to {new:.{decimals}f}"
