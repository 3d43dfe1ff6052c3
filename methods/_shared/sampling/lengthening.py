"""Run slow chains on until they have mixed, where the user has set no length.

The steps that a random walk needs differ a hundredfold between posteriors of the same size, so no
one default suits a program. The aim is stricter than the limits at which a fit is marked. Otherwise
chains would be stopped at the first moment at which they pass by chance.
"""

from collections.abc import Callable

import numpy as np

from harness.base.arrays import Array
from harness.core.search.survey import Survey
from harness.stats.posteriors.mixing import mixing_of

_MOST_STRETCHES = 8
_ENOUGH_ESS = 400  # as Vehtari et al. (2021) advise
_LOW_ENOUGH_RHAT = 1.03


def run_until_mixed(run_stretch: Callable[[], Array], survey: Survey) -> Array:
    """Double the chains' length as needed, and thin them to the draws of one stretch.

    `run_stretch` moves all chains on, and gives their draws, shape (chains, draws, parameters).
    A network's chains run once, and so do chains in several modes, which more steps seldom join.
    """
    kept = run_stretch()
    model = survey.problem.model
    if model.has_mirrored_modes or not model.has_own_units or len(survey.main_modes) > 1:
        return kept

    stretches = [kept]
    while len(stretches) < _MOST_STRETCHES and _needs_more(kept):
        stretches += [run_stretch() for _ in stretches]
        thinning = len(stretches)
        kept = np.concatenate(stretches, axis=1)[:, thinning - 1 :: thinning]
    return kept


def _needs_more(draws: Array) -> bool:
    if not np.isfinite(draws).all():  # they have diverged, and will not come back
        return False
    mixing = mixing_of(draws)
    least_ess = min(mixing.ess.min(), mixing.tail_ess.min())
    return bool(least_ess < _ENOUGH_ESS or mixing.rhat.max() > _LOW_ENOUGH_RHAT)
