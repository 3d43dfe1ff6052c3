"""How far apart two predictions of one posterior lie by chance: that of the draws' two halves."""

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.core.fit import Fit, MixtureOfDraws
from harness.core.scaling import Scaling
from harness.predictives import Predictive, Samples

_MOST_POINTS = 300  # at which the halves are compared
_FEWEST_DRAWS = 4  # two for each half
_ANY_LEVEL = 0.9  # a summary needs one; no distance does


def distance_between_halves(
    fit: Fit, x: Array, predictive: Predictive, scaling: Scaling
) -> float | None:
    """The mean distance between what the two halves of a fit's draws predict. None without draws.

    `x` is in the method's units, and the fit's `predictive` at it in the data's.
    """
    points = evenly_spaced(len(x), _MOST_POINTS)
    halves = _predictions_of_halves(fit, x[points], predictive.take(points), scaling)
    if not halves:
        return None
    first, second = [half.compacted(_ANY_LEVEL, seed=0) for half in halves]
    if first is None or second is None:
        return None
    return float(first.distance(second).mean())


def _predictions_of_halves(
    fit: Fit, x: Array, whole: Predictive, scaling: Scaling
) -> list[Predictive]:
    """What each half of the draws behind `whole` predicts at `x`. Empty if it has no draws."""
    if isinstance(fit.predict, MixtureOfDraws):
        if len(fit.predict.theta) >= _FEWEST_DRAWS:
            return [scaling.restore(half(x)) for half in fit.predict.halves()]
    elif isinstance(whole, Samples) and whole.values.shape[-1] >= _FEWEST_DRAWS:
        rng = np.random.default_rng(0)
        # They may be sorted, so each point's are shuffled. A draw's outputs stay together.
        shuffled = np.array([rng.permutation(draws, axis=-1) for draws in whole.values])
        halves = np.array_split(shuffled, 2, axis=-1)
        if all(np.ptp(half, axis=-1).any() for half in halves):
            return [Samples(half) for half in halves]
    return []
