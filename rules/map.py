"""Buys where the predictions were shown to be off, by the labels that it has already paid for.

Each batch was scored before it was learned. Random trees cut the inputs into regions, as a trust
map does, and average those scores. Rows are drawn with a chance that grows with the square of
their regions' score, so that no place is given up for good.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from harness import Candidates

_TREES = 30
_REGION_ROWS = 5  # the fewest scored rows in a tree's leaf
# Errors are squared and standardised, so they average 1 where predictions are calibrated.
_LARGEST_ERROR = 25  # a miss by more than 5 sds counts as one by 5
_LEAST_SCORE = 0.1  # leaves every row a chance
_SEEDS = 2**31


def choose(candidates: Candidates) -> np.ndarray:
    """The positions of the rows to buy. All are equally likely until two regions can be scored."""
    is_scored = ~np.isnan(candidates.errors)
    if is_scored.sum() >= 2 * _REGION_ROWS:
        scores = _scores_of_regions(candidates, is_scored)
        weights = np.maximum(scores, _LEAST_SCORE) ** 2
    else:
        weights = np.ones(len(candidates.x))
    chances = weights / weights.sum()
    return candidates.rng.choice(len(chances), candidates.count, replace=False, p=chances)


def _scores_of_regions(candidates: Candidates, is_scored: np.ndarray) -> np.ndarray:
    """For each candidate, the mean error of the bought rows that share its regions."""
    errors = np.minimum(candidates.errors[is_scored], _LARGEST_ERROR)
    # Later rows count for more, since an early fault may have been learned away.
    recency = np.arange(1, len(errors) + 1)
    seed = candidates.rng.integers(_SEEDS)
    trees = ExtraTreesRegressor(_TREES, min_samples_leaf=_REGION_ROWS, random_state=seed)
    trees.fit(candidates.bought.x[is_scored], errors, sample_weight=recency)
    return trees.predict(candidates.x)
