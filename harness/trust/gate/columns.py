"""The columns that a gate learns from: the inputs, then what describes the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array, evenly_spaced, row_blocks, without_last_digits
from harness.base.feature import Feature
from harness.base.records import Record

_KNOT_SCORES = np.linspace(-3.2, 3.2, 33)  # the normal scores at which quantiles are stored
_MOST_ROWS = 100_000  # from which those are taken
_SIGNAL_PER_NOISE = 5  # a predicted column must have so many times the variance that chance gives

# The slack of a range, as a share of its span or of its largest magnitude. An input gets little:
# the same row in single and in double precision must not fall on both sides of the edge.
_INPUT_SLACK_OF_SPAN = 1e-4
_INPUT_SLACK_OF_SIZE = 1e-7
# Predictions vary by chance, and are rounded in files.
_PREDICTION_SLACK_OF_SPAN = 0.1
_PREDICTION_SLACK_OF_SIZE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class GateColumns(Record):
    """Turns a gate's columns into normal scores by rank, so that units and skew do not matter.

    inputs: the positions of the inputs in x, in the order of their names. Any order of the user's
        columns therefore gives the same gate.
    low, high: the evaluated range, with some slack.
    knots, scores: (columns, knots), between which the score is interpolated.
    """

    features: list[Feature]
    inputs: Array
    low: Array
    high: Array
    knots: Array
    scores: Array

    @classmethod
    def of(
        cls,
        x: Array,
        features: Sequence[Feature],
        predicted: dict[str, Array],
        by_chance: Array | float,
    ) -> Self:
        """The columns of the evaluated inputs `x`, and of what describes their prediction.

        `by_chance` is the variance of each of the `predicted` columns between equal rows.
        """
        inputs = np.array(sorted(range(len(features)), key=lambda i: features[i].name), int)
        taken = {feature.name for feature in features}
        own_features = [features[index] for index in inputs]
        for name in predicted:
            own_features.append(Feature(f"{name} (of the model)" if name in taken else name))

        profiles = [_profile(x[:, index]) for index in inputs]
        profiles += [_profile(values) for values in predicted.values()]
        low = np.array([profile.low for profile in profiles], float)
        high = np.array([profile.high for profile in profiles], float)
        knots = np.array([profile.knots for profile in profiles], float)
        scores = np.array([profile.scores for profile in profiles])

        # Draws that happen to lie close together make y look extreme, which is no fault to learn.
        variances = np.array([np.var(values) for values in predicted.values()])
        is_noise = variances < _SIGNAL_PER_NOISE * by_chance
        scores[len(inputs) :][is_noise] = 0

        slack = _slack(low, high, n_inputs=len(inputs))
        return cls(
            features=own_features,
            inputs=inputs,
            low=low - slack,
            high=high + slack,
            knots=knots,
            scores=scores,
        )

    @property
    def is_informative(self) -> Array:
        """For each column, whether its scores vary, so that anything can be learned from it."""
        return np.ptp(self.scores, axis=1) > 0

    def quartiles(self, column: int) -> Array:
        """The lower and the upper quartile of a column, among the evaluated rows."""
        return np.interp([0.25, 0.75], ndtr(_KNOT_SCORES), self.knots[column])

    def joined(self, x: Array, predicted: dict[str, Array]) -> Array:
        """The values of all columns, shape (rows, columns)."""
        return np.column_stack([x[:, self.inputs], *predicted.values()])

    def filled(self, values: Array) -> Array:
        """The `values` with medians in place of missing ones. They may be of the inputs alone."""
        is_missing = np.isnan(values)
        if not is_missing.any():
            return values
        medians = self.knots[: values.shape[1], len(_KNOT_SCORES) // 2]
        return np.where(is_missing, medians, values)

    def normal_scores(self, values: Array) -> Array:
        """The normal score of each value's rank among the evaluated ones, in the same shape."""
        scores = np.empty(values.shape)
        for rows in row_blocks(len(values), 8):
            block = self.filled(values[rows])
            by_column = [
                np.interp(column, knots, knot_scores)
                for column, knots, knot_scores in zip(block.T, self.knots, self.scores, strict=True)
            ]
            scores[rows] = without_last_digits(np.array(by_column)).T
        return scores

    def first_beyond(self, values: Array) -> Array:
        """For each row, the first column in which it lies beyond the range, or -1."""
        is_beyond = (values < self.low) | (values > self.high)
        return np.where(is_beyond.any(axis=1), is_beyond.argmax(axis=1), -1)


class _Profile(NamedTuple):
    """One column's least and largest value, its quantiles, and their normal scores."""

    low: float
    high: float
    knots: Array
    scores: Array


def _profile(values: Array) -> _Profile:
    known = values[np.isfinite(values)]
    if not len(known):
        known = np.zeros(1)
    knots = np.quantile(known[evenly_spaced(len(known), _MOST_ROWS)], ndtr(_KNOT_SCORES))
    if np.ptp(knots) <= 1e-12 * np.abs(knots).max():  # values that differ by rounding alone
        knots[:] = knots[0]

    # Tied knots, such as those of a 0/1 input, share their mean score.
    _, tie = np.unique(knots, return_inverse=True)
    weights = np.exp(-(_KNOT_SCORES**2) / 2)
    mean_scores = np.bincount(tie, weights * _KNOT_SCORES) / np.bincount(tie, weights)
    return _Profile(known.min(), known.max(), knots, mean_scores[tie])


def _slack(low: Array, high: Array, n_inputs: int) -> Array:
    """For each column, how far beyond the evaluated range a value still counts as within it."""
    span = high - low
    size = np.maximum(np.abs(low), np.abs(high))
    rounding = _INPUT_SLACK_OF_SIZE * size
    as_input = np.where(span > 0, np.minimum(rounding, _INPUT_SLACK_OF_SPAN * span), rounding)
    as_prediction = np.maximum(_PREDICTION_SLACK_OF_SPAN * span, _PREDICTION_SLACK_OF_SIZE * size)
    return np.concatenate([as_input[:n_inputs], as_prediction[n_inputs:]])
