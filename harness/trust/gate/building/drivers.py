"""Which columns a gate's estimates depend on."""

from collections import defaultdict

import numpy as np

from harness.base.arrays import evenly_spaced
from harness.trust.gate.building.evaluated_rows import EvaluatedRows
from harness.trust.gate.learned_gate import LearnedGate

# The rows that are shuffled: up to so many values in all, within these limits.
_MOST_VALUES = 50_000
_MOST_ROWS = 1500  # enough to hold some of a small patch
_FEWEST_ROWS = 300
_LEAST_SHARE = 0.02  # of a column that is named, unless even the largest share is small


def drivers(gate: LearnedGate, rows: EvaluatedRows) -> dict[str, float]:
    """Each column's share of how much the estimates move when it is shuffled, the largest first.

    Shuffling breaks an interaction too, so it credits an input that has no effect on its own.
    """
    if gate.second_opinion is None and gate.repair != "local":
        return {}
    correction = gate.second_opinion or gate.correction
    features = gate.columns.features
    count = int(np.clip(_MOST_VALUES // len(features), _FEWEST_ROWS, _MOST_ROWS))
    rows = rows.take(evenly_spaced(len(rows.y), count))
    scores = gate.columns.normal_scores(gate.values(rows.x, rows.predictive))
    usual = correction.estimate(scores, rows.predictive).axes
    shuffled = np.random.default_rng(0).permutation(scores)

    positions = defaultdict(list)  # a category has several
    for position, feature in enumerate(features):
        positions[feature.column].append(position)
    moved = {}
    for column, of_column in positions.items():
        changed = scores.copy()
        changed[:, of_column] = shuffled[:, of_column]
        estimated = correction.estimate(changed, rows.predictive).axes
        moved[column] = float(np.sum((estimated - usual) ** 2))

    total = sum(moved.values()) or 1.0
    largest_first = sorted(moved, key=lambda column: -moved[column])
    shares = {column: moved[column] / total for column in largest_first}
    least = min(_LEAST_SHARE, max(shares.values()) / 2)
    return {column: share for column, share in shares.items() if share > least}
