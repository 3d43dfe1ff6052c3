"""The verdict on a posterior, and its reason in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import amount, exact_percent, factor, percent, quoted
from harness.core.model import LOG_DENSITY
from harness.stats.posteriors.faults import TAIL_SHARE, Fault, FaultFinder

ACCURATE = "accurate"
UNDECIDED = "undecided"
FLAGGED = "flagged"  # off, and the method said so
SILENT = "silent"  # off, and it did not
VERDICTS = (ACCURATE, UNDECIDED, FLAGGED, SILENT)  # the mildest first

# Scores end at the reference's last draw. Past this mean they pile up there, and look narrow.
_FAR_SCORE = 2.5


@dataclass(frozen=True)
class Verdict:
    """What is said of one posterior.

    word: one of `VERDICTS`.
    reason: a sentence, or empty for an accurate fit.
    quantity: the position of the one that the reason names, if any.
    """

    word: str
    reason: str
    quantity: int | None = None


def verdict_on(
    finder: FaultFinder, names: Sequence[str], draws: Array, *, has_warned: bool
) -> Verdict:
    """Judge a fit by its gravest fault that is beyond chance, or else by one that may not be.

    `draws` has shape (draws, quantities). `has_warned` is whether the method itself did.
    """
    off = FLAGGED if has_warned else SILENT
    missing = np.isnan(draws).sum(axis=0)
    if missing.any():
        first = int(np.flatnonzero(missing)[0])
        count = f"{missing[first]:,} of the {len(draws):,}"
        return Verdict(off, f"In {count} draws, {_called(names[first])} is NaN.", first)

    # A user can act on a parameter, so the log density is named only where no parameter is off.
    faults = sorted(finder.faults(), key=lambda fault: names[fault.quantity] == LOG_DENSITY)
    shown = next(filter(finder.is_beyond_chance, faults), None)
    fault = shown or next(filter(finder.is_suspect, faults), None)
    if fault is None:
        return Verdict(ACCURATE, "")

    name = _called(names[fault.quantity])
    words = _in_words(fault, faults, name, draws[:, fault.quantity])
    if shown is None:
        reason = f"{words}, which so few effective draws could give by chance."
        return Verdict(UNDECIDED, reason, fault.quantity)
    return Verdict(off, f"{words}.", fault.quantity)


def _in_words(fault: Fault, faults: Sequence[Fault], name: str, draws: Array) -> str:
    """A sentence on the `fault` of one quantity, which has this `name` and these `draws`.

    Where both its mean and its sd are among the fit's `faults`, it tells of both.
    """
    if draws.min() == draws.max():
        return f"Every draw of {name} is {draws[0]:.4g}"
    if fault.kind in ("mean", "sd"):
        sizes = {other.kind: other.size for other in faults if other.quantity == fault.quantity}
        return f"The draws of {name} are {_moments_in_words(sizes.get('mean'), sizes.get('sd'))}"
    if fault.kind == "outliers":
        return f"The draws of {name} stray: {percent(fault.size)} lie far out in the tails"
    return (
        f"The draws of {name} miss the {fault.kind}: {percent(fault.size)} lie where "
        f"{exact_percent(TAIL_SHARE)} should"
    )


def _moments_in_words(mean: float | None, sd: float | None) -> str:
    """Such as "too high by 0.4 sds", from the scores' moments. None is within the tolerance."""
    parts = []
    if mean is not None:
        side = "high" if mean > 0 else "low"
        if abs(mean) > _FAR_SCORE:
            return f"too {side} by at least {amount(abs(mean))} sds"
        parts.append(f"too {side} by {amount(abs(mean))} sds")
    if sd is not None:
        width = "wide" if sd > 1 else "narrow"
        parts.append(f"too {width} by a factor of {factor(max(sd, 1 / sd))}")
    return " and ".join(parts)


def _called(name: str) -> str:
    return f"the {name}" if name == LOG_DENSITY else quoted(name)
