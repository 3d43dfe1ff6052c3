"""Look through very many waves and rings at once for those that the residuals follow.

A wave is a product of one factor for each of its inputs, as exp(i Σ w z) = Π exp(i w z). So is a
ring, which is a wave in the squared distance from its centre. A product of matrices therefore
tries thousands of them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.outlines import BASIS, EVEN, LINEAR
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.patches.search import Hint
from harness.trust.gate.learner.trend import log_subsets

# Near enough to an input's own scale, whether that is spread normally or evenly.
MIDWAY_SCORE = (BASIS[LINEAR] + BASIS[EVEN]) / 2


class _WaveSearch(NamedTuple):
    frequencies: list[float]  # along one input
    kept: tuple[int, ...]  # how many waves in 1, 2, 3 and 4 inputs are extended by one


_WAVE_SEARCHES = (
    _WaveSearch(frequencies=[0.9, 1.8, 2.9], kept=(72, 128, 64, 32)),
    # A short wave in three inputs does not show in any two, so this keeps all pairs of 22.
    _WaveSearch(frequencies=[1.6], kept=(60, 462, 128, 32)),
)
_RING_CENTRES = np.array([-0.5, 0.0, 0.5])  # along one input
_RING_FREQUENCIES = (0.7, 1.6)
_RINGS_KEPT = (48, 48, 24, 16)  # in 1, 2, 3 and 4 inputs
_LEAST_VARIANCE = 0.2  # that a pattern is taken to have, of at most 1
_CANDIDATES_PER_KEPT = 3  # since one pattern can be reached from several parents


def clearest_wave(residuals: Residuals, inputs: Array) -> Hint:
    """The clearest wave. Its details are the frequencies along its inputs' `MIDWAY_SCORE`."""
    hints = []
    for frequencies, kept in _WAVE_SEARCHES:
        phases = np.outer(frequencies, MIDWAY_SCORE)
        hint = _PhaseSearch(residuals, inputs, phases, can_turn=True).run(kept)
        choices = np.r_[frequencies, np.negative(frequencies)]
        hints.append(replace(hint, details=choices[hint.details]))
    return max(hints, key=lambda hint: hint.surprise)


def clearest_ring(residuals: Residuals, inputs: Array) -> Hint:
    """The clearest ring. Its details are its centre, in its inputs' `MIDWAY_SCORE`."""
    hints = []
    for frequency in _RING_FREQUENCIES:
        phases = frequency * (MIDWAY_SCORE - _RING_CENTRES[:, None]) ** 2
        hint = _PhaseSearch(residuals, inputs, phases, can_turn=False).run(_RINGS_KEPT)
        hints.append(replace(hint, details=_RING_CENTRES[hint.details]))
    return max(hints, key=lambda hint: hint.surprise)


class _PhaseSearch:
    """A beam search for the sum of phases, one for each of a few inputs, that the pulls follow.

    A factor is exp(i × phase) for one input and one row of `phases`, which is (choices, cells).
    With `can_turn`, the negatives of the phases are further choices. A pattern is a product of
    factors in different inputs. Complex numbers are kept as two real arrays.
    """

    def __init__(self, residuals: Residuals, inputs: Array, phases: Array, can_turn: bool) -> None:
        self._inputs = inputs
        self._can_turn = can_turn
        self._pulls = residuals.pulls.astype(np.float32)
        self._total_weight = residuals.weights.sum()

        cells = residuals.cells[inputs]
        tables = np.array([np.cos(phases), np.sin(phases)], dtype=np.float32)
        # (cosine or sine, factors, rows), where the factors go by choice and then by input.
        self._parts = tables.take(cells, axis=2).reshape(2, -1, cells.shape[1])
        shares = (residuals.weights / self._total_weight).astype(np.float32)
        cosines, sines = self._parts @ shares
        self._squared_means = cosines**2 + sines**2  # |mean|² of each factor

        # A pattern's key is the sum of its factors' keys, whatever order they were found in.
        self._keys = np.random.default_rng(0).integers(1, 2**40, len(cosines))
        if can_turn:
            self._squared_means = np.tile(self._squared_means, 2)
            self._keys = np.r_[self._keys, -self._keys]
        self._choices = len(self._keys) // len(inputs)
        self._input_of = np.arange(len(self._keys)) % len(inputs)

    def run(self, kept: Sequence[int]) -> Hint:
        """The clearest pattern, with the choice in each of its inputs as the details.

        `kept` says how many patterns of each size are extended by one more input.
        """
        patterns = np.zeros((1, 0), int)  # (patterns, size), of factors
        pulled = np.array([self._pulls[None], np.zeros_like(self._pulls[None])])
        best = Hint(self._inputs[:0], np.zeros(0, int), -np.inf)
        counts = [*kept, 1][: len(self._inputs)]
        for size, count in enumerate(counts, start=1):
            clarity = self._clarity(patterns, pulled)
            parents, factors = self._clearest(patterns, clarity, count)
            patterns = np.column_stack([patterns[parents], factors])

            search_cost = log_subsets(len(self._inputs), size) + size * math.log(self._choices)
            surprise = float(clarity[parents[0], factors[0]]) - search_cost
            if surprise > best.surprise:
                choices, positions = np.divmod(patterns[0], len(self._inputs))
                best = Hint(self._inputs[positions], choices, surprise)
            if size < len(counts):
                pulled = self._extended(pulled, parents, factors)
        return best

    def _clarity(self, patterns: Array, pulled: Array) -> Array:
        """How clear each pattern is when extended by each factor, shape (patterns, factors).

        That is |Σ pulls × pattern × factor|² over what chance gives on average, or −1 where the
        pattern has the factor's input already.

        `pulled` is pulls × pattern: (real or imaginary, patterns, rows).
        """
        rows = len(self._pulls)
        sums = pulled.reshape(-1, rows) @ self._parts.reshape(-1, rows).T
        of_real, of_imaginary = np.vsplit(sums, 2)
        real_cos, real_sin = np.hsplit(of_real, 2)
        imag_cos, imag_sin = np.hsplit(of_imaginary, 2)
        squares = (real_cos - imag_sin) ** 2 + (real_sin + imag_cos) ** 2
        if self._can_turn:
            turned = (real_cos + imag_sin) ** 2 + (imag_cos - real_sin) ** 2
            squares = np.hstack([squares, turned])

        # The pulls sum to 0, so a pattern's mean adds nothing to the variance.
        squared_means = self._squared_means[patterns].prod(axis=1)[:, None] * self._squared_means
        clarity = squares / (self._total_weight * np.maximum(1 - squared_means, _LEAST_VARIANCE))
        is_used = (self._input_of[patterns][:, :, None] == self._input_of).any(axis=1)
        return np.where(is_used, -1.0, clarity)

    def _clearest(self, patterns: Array, clarity: Array, kept: int) -> tuple[Array, Array]:
        """The parents and factors of so many different extensions, the clearest first."""
        flat = clarity.ravel()
        count = min(_CANDIDATES_PER_KEPT * kept, int(np.count_nonzero(flat >= 0)))
        top = np.argpartition(-flat, count - 1)[:count]
        top = top[np.argsort(-flat[top], kind="stable")]
        parents, factors = np.unravel_index(top, clarity.shape)

        # A wave and its mirror image have opposite keys, and count as one.
        keys = np.abs(self._keys[patterns[parents]].sum(axis=1) + self._keys[factors])
        _, first_of_each = np.unique(keys, return_index=True)
        firsts = np.sort(first_of_each)[:kept]
        return parents[firsts], factors[firsts]

    def _extended(self, pulled: Array, parents: Array, factors: Array) -> Array:
        """Each of the `parents` in `pulled` times its factor, as complex numbers.

        It takes one pattern at a time, which stays in the processor's cache.
        """
        extended = np.empty((2, len(parents), len(self._pulls)), np.float32)
        stored = self._parts.shape[1]
        for index, (parent, factor) in enumerate(zip(parents, factors, strict=True)):
            real, imaginary = pulled[:, parent]
            cosine, sine = self._parts[:, factor % stored]
            if factor >= stored:  # a negated phase
                sine = -sine
            np.subtract(real * cosine, imaginary * sine, out=extended[0, index])
            np.add(real * sine, imaginary * cosine, out=extended[1, index])
        return extended
