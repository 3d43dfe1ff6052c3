"""Read the trees out of scikit-learn's histogram boosters.

scikit-learn has no public export of them, so this module alone reads its private attributes. What
it reads is checked against the booster's public predictions every time.
"""

from importlib import metadata
from itertools import islice

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.trust.gate.learner.losses import Booster
from harness.trust.gate.learner.trees import CODES, Trees

_RELATIVE_ROUNDING = 1e-4  # our leaves are in single precision, and up to hundreds are summed


def trees_of(booster: Booster, count: int, probes: Array) -> Trees:
    """The first `count` trees of a fitted booster, without its constant.

    Raises InputError unless they predict as the booster does.

    Args:
        probes: (rows, inputs), where the two are compared. None may lie within single precision
            of a cut, since it could then fall on either side.
    """
    try:
        trees = _read(booster, count)
        ours = trees.predict(probes)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _unreadable() from error
    theirs = _public_sum(booster, count, probes)
    differs_by_a_constant = np.ptp(theirs - ours) <= _RELATIVE_ROUNDING * (1 + np.abs(theirs).max())
    if not differs_by_a_constant:
        raise _unreadable()
    return trees


def _read(booster: Booster, count: int) -> Trees:
    """The first `count` trees, from the booster's private table of nodes for each."""
    trees = Trees.none(count)
    for index, (predictor,) in enumerate(booster._predictors[:count]):
        nodes = predictor.nodes
        cuts = np.flatnonzero(nodes["is_leaf"] == 0)
        trees.feature[index, : len(cuts)] = nodes["feature_idx"][cuts]
        trees.cut[index, : len(cuts)] = nodes["num_threshold"][cuts]
        # All codes walk down from the root at once. A parent comes before its children.
        reached = np.zeros(len(CODES), int)
        for bit, node in enumerate(cuts):
            exceeds_cut = (CODES >> bit) & 1
            child = np.where(exceeds_cut, nodes["right"][node], nodes["left"][node])
            reached = np.where(reached == node, child, reached)
        trees.value[index] = nodes["value"][reached]
    return trees


def _public_sum(booster: Booster, count: int, x: Array) -> Array:
    """The booster's constant plus its first `count` trees, before any link function."""
    is_classifier = hasattr(booster, "staged_decision_function")
    stages = booster.staged_decision_function(x) if is_classifier else booster.staged_predict(x)
    predicted = np.ravel(next(islice(stages, count - 1, None)))
    return np.log(predicted) if booster.loss == "gamma" else predicted


def _unreadable() -> InputError:
    """The error for a scikit-learn whose trees cannot be read."""
    return InputError(
        f"A gate cannot be made with scikit-learn {metadata.version('scikit-learn')}, which "
        "stores its trees in a way that this version of bayes-harness does not know. Upgrade "
        "bayes-harness, or install scikit-learn 1.9."
    )
