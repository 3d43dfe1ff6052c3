"""Signs that what was handed over as draws are quantiles, or are not independent."""

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.level_names import levels_in
from harness.base.notes import WarningNote
from harness.base.wording import amount, listed_quoted
from harness.predictives.parts.names import stated_names

_FEWEST_SORTED_STEPS = 20  # between unequal draws; fewer may all go one way by chance
_FEWEST_ROWS_TO_COMPARE = 30  # to tell whether the rows' draws move together
_CHANCE_ALLOWANCE = 3  # times the variance that independent rows seem to share
_LARGEST_SHARED_ERROR = 0.5  # as a share of the variance of a mean over all points


def refuse_quantiles(values: ArrayLike) -> None:
    """Refuse columns that are named after levels, and rise with them in every row."""
    names = stated_names(values)
    if len(names) < 2:
        return
    try:
        levels = levels_in(names)
    except InputError:
        return
    in_order_of_level = as_floats(values, "values")[:, np.argsort(levels)]
    if (np.diff(in_order_of_level, axis=1) >= 0).all():
        raise InputError(
            f"The columns {listed_quoted(names)} are quantiles, and not draws. Pass them with "
            "their levels, as Quantiles(values, levels)."
        )


def doubts_about(draws: Array, points: int) -> list[str]:
    """A note if the columns do not look like independent draws.

    `draws` has shape (rows, draws), and holds some rows of a prediction of `points` points.
    """
    varying = draws[np.ptp(draws, axis=1) > 0]
    if _are_sorted(varying):
        return [
            WarningNote(
                "the draws are sorted in every row, as quantiles are. Read as draws, "
                "quantiles can give the opposite diagnosis: pass them with their levels, as "
                "Quantiles(values, levels) or --quantiles. Draws that you sorted are fine."
            )
        ]
    if len(varying) < _FEWEST_ROWS_TO_COMPARE:
        return []

    # What the draws share is known only to 1/count of its variance, for all rows at once.
    count = draws.shape[1]
    shared = _shared_variance(varying)
    if shared * points / count < _LARGEST_SHARED_ERROR:
        return []
    enough = float(amount(shared * points / _LARGEST_SHARED_ERROR))
    return [
        "The draws move together across rows, as when each comes from one draw of the "
        "parameters. Their Monte Carlo error then does not average out, and can raise false "
        f"findings. Use about {enough:,.0f} draws, or draw the parameters afresh for each row."
    ]


def _are_sorted(draws: Array) -> bool:
    """Whether all rows rise, or all fall, over too many steps for chance."""
    steps = np.diff(draws, axis=1)
    if np.count_nonzero(steps) < _FEWEST_SORTED_STEPS:
        return False
    return bool((steps >= 0).all() or (steps <= 0).all())


def _shared_variance(draws: Array) -> float:
    """The share of a row's variance that all rows have in common, beyond what chance gives."""
    standardised = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    return standardised.mean(axis=0).var() - _CHANCE_ALLOWANCE / len(draws)
