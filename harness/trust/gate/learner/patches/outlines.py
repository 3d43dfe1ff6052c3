"""The outlines that a patch may have while it is fitted: its depth, and how parameters move it.

Arrays with one value a row have the rows on their last axis.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.patch import GRID, Kind, Patch, depth_of

# A curve is a weighted sum of the first few of these. The uniform score is there because planes
# and rings in inputs that are evenly spread are bent in their normal scores.
_UNIFORM_SCORE = 12**0.5 * (ndtr(GRID) - 0.5)
_BUMPS = np.exp(-2 * (GRID - np.linspace(-2.4, 2.4, 9)[:, None]) ** 2)
BASIS = np.array(
    [np.ones(len(GRID)), GRID, _UNIFORM_SCORE, GRID**2 - 1, _UNIFORM_SCORE**2 - 1, *_BUMPS],
    dtype=np.float32,
)
CONSTANT, LINEAR, EVEN, SQUARE, EVEN_SQUARE = range(5)  # positions in it
# How much of it a curve uses.
STRAIGHT = 3
BENT = 5
FREE = len(BASIS)

# Parameters of one group share a prior variance, which is learned. Each of the first `BENT`
# functions is a group, across all inputs. The last group's variance is fixed.
BUMP_GROUP, PAIR_GROUP, FIXED_GROUP = range(BENT, BENT + 3)
# The positions of a curved outline's first parameters. The coefficients of its curves follow.
_OFFSET, _GAIN, _FIRST_COEFFICIENT = range(3)
_OPEN_END = 4.0  # a box's side that lies here shuts no row out


def coefficients_of(curves: Array, functions: Array) -> Array:
    """The weights of some `functions` whose sum is nearest to each of the `curves`.

    Both are given on the grid. The least squares count each cell by its share of the rows.
    """
    weighted = functions * np.gradient(ndtr(GRID))
    ridge = 1e-3 * np.eye(len(functions))
    return np.linalg.solve(weighted @ functions.T + ridge, weighted @ curves.T).T


@dataclass(frozen=True, kw_only=True)
class Outline(ABC):
    """The form of a patch, whose parameters are yet to be fitted.

    inputs: the positions of those that it uses.
    cells: (inputs, rows), each row's position in the grid along those inputs.
    """

    inputs: Array
    cells: Array

    @property
    @abstractmethod
    def groups(self) -> Array:
        """Each parameter's group."""

    @abstractmethod
    def depth(self, parameters: Array) -> Array:
        """How far inside each row lies, as log odds."""

    @abstractmethod
    def slopes(self, parameters: Array, rows: Array) -> Array:
        """(parameters, rows): the derivatives of the depth."""

    @abstractmethod
    def patch(self, parameters: Array, height: float, depth_error: float) -> Patch:
        """The patch that it is with these parameters, as it is stored."""


@dataclass(frozen=True)
class Coefficients:
    """The parameters of a `Curved` outline, by name. `Patch` says what they mean.

    curves: (inputs, functions of `BASIS`).
    pairs: (inputs, inputs), of which the upper triangle counts; or None.
    """

    curves: Array
    pairs: Array | None = None
    offset: float = 0.0
    gain: float = 0.0

    def flat(self) -> Array:
        """As one vector: the offset, the gain, the curves, and the pairs."""
        pairs = np.zeros(0)
        if self.pairs is not None:
            pairs = self.pairs[np.triu_indices(len(self.pairs), 1)]
        return np.concatenate([[self.offset, self.gain], self.curves.ravel(), pairs])


@dataclass(frozen=True, kw_only=True)
class Curved(Outline):
    """A sum, band, wave or product, whose curves each use so many `functions` of `BASIS`.

    Its parameters are flat `Coefficients`.
    """

    kind: Kind
    functions: int
    has_pairs: bool

    @classmethod
    def of(cls, kind: Kind, inputs: Array, all_cells: Array, like: Coefficients) -> Self:
        """The outline in these `inputs`, with as many parameters as the coefficients `like` has."""
        return cls(
            kind=kind,
            inputs=inputs,
            cells=all_cells[inputs],
            functions=like.curves.shape[1],
            has_pairs=like.pairs is not None,
        )

    @property
    def is_free(self) -> bool:
        """Whether its curves use all of `BASIS`."""
        return self.functions == FREE

    def coefficients(self, parameters: Array) -> Coefficients:
        """The inverse of `Coefficients.flat`."""
        count = len(self.inputs)
        pairs = None
        if self.has_pairs:
            pairs = np.zeros((count, count))
            pairs[np.triu_indices(count, 1)] = parameters[self._of_pairs]
        return Coefficients(
            curves=parameters[self._of_curves].reshape(count, self.functions),
            pairs=pairs,
            offset=float(parameters[_OFFSET]),
            gain=float(parameters[_GAIN]),
        )

    @cached_property
    def groups(self) -> Array:
        of_curve = np.minimum(np.arange(self.functions), BUMP_GROUP)
        of_pairs = np.full(len(self._pair_products), PAIR_GROUP)
        return np.r_[FIXED_GROUP, FIXED_GROUP, np.tile(of_curve, len(self.inputs)), of_pairs]

    def depth(self, parameters: Array) -> Array:
        offset = float(parameters[_OFFSET])
        gain = float(parameters[_GAIN])
        return depth_of(self.kind, self.combined(parameters), offset, gain)

    def combined(self, parameters: Array) -> Array:
        """In each row, the product of the curves, or else their sum with the pairs."""
        values = self.curve_values(parameters)
        if self.kind == "product":
            return values.prod(axis=0)
        pairs = parameters[self._of_pairs].astype(np.float32)
        return values.sum(axis=0) + pairs @ self._pair_products

    def curve_values(self, parameters: Array) -> Array:
        """Each curve's value in each row, shape (inputs, rows)."""
        return self._curves(parameters).take(self._flat_cells)

    def slope_of_new_curve(self, parameters: Array) -> Array:
        """The depth's derivative in the curve of a further input, which has no effect as yet."""
        combined = self.combined(parameters)
        if self.kind == "product":
            return combined
        if self.kind == "band":
            return -2 * combined
        if self.kind == "wave":
            return -float(parameters[_GAIN]) * np.sin(combined)
        return np.ones_like(combined)

    def slopes(self, parameters: Array, rows: Array) -> Array:
        slopes = np.zeros((len(parameters), len(rows)), np.float32)
        slopes[_OFFSET] = 1
        if self.kind == "wave":
            slopes[_GAIN] = np.cos(self.combined(parameters)[rows])

        # A view, so that writing to it fills the slopes.
        by_curve = slopes[self._of_curves].reshape(len(self.inputs), self.functions, len(rows))
        by_curve[:] = self._design.take(rows, axis=2)
        if self.kind == "product":
            values = self.curve_values(parameters)[:, rows]
            for position in range(len(self.inputs)):
                other_factors = np.delete(values, position, axis=0)
                by_curve[position] *= other_factors.prod(axis=0)
        else:
            slopes[self._of_pairs] = self._pair_products.take(rows, axis=1)
            slopes[_FIRST_COEFFICIENT:] *= self.slope_of_new_curve(parameters)[rows]
        return slopes

    def patch(self, parameters: Array, height: float, depth_error: float) -> Patch:
        coefficients = self.coefficients(parameters)
        return Patch(
            kind=self.kind,
            inputs=self.inputs,
            curves=self._curves(parameters),
            pairs=coefficients.pairs,
            offset=coefficients.offset,
            gain=coefficients.gain,
            height=height,
            depth_error=depth_error,
        )

    @property
    def _of_curves(self) -> slice:
        """Where the curves' coefficients are among the parameters."""
        return slice(_FIRST_COEFFICIENT, _FIRST_COEFFICIENT + len(self.inputs) * self.functions)

    @property
    def _of_pairs(self) -> slice:
        return slice(self._of_curves.stop, None)

    def _curves(self, parameters: Array) -> Array:
        """The curves on the grid, shape (inputs, len(GRID))."""
        weights = parameters[self._of_curves].astype(np.float32)
        return weights.reshape(-1, self.functions) @ BASIS[: self.functions]

    @cached_property
    def _flat_cells(self) -> Array:
        """The `cells` as positions in the flattened curves."""
        return self.cells + len(GRID) * np.arange(len(self.inputs))[:, None]

    @cached_property
    def _design(self) -> Array:
        """Each function of the basis at each row's cell, shape (inputs, functions, rows)."""
        return np.array([BASIS[: self.functions].take(cells, axis=1) for cells in self.cells])

    @cached_property
    def _pair_products(self) -> Array:
        """The product of each pair of normal scores, shape (pairs, rows). There may be none."""
        first, second = np.triu_indices(len(self.inputs) if self.has_pairs else 0, 1)
        return BASIS[LINEAR][self.cells[first]] * BASIS[LINEAR][self.cells[second]]


@dataclass(frozen=True, kw_only=True)
class Box(Outline):
    """A box, whose depth is the steepness of its edge times a row's margin to the nearest end.

    Its parameters are that steepness, then how far each end has moved.
    first_ends: (2, inputs), lower and upper. The prior centres on them, so an open end stays open.
    """

    first_ends: Array

    @classmethod
    def of(cls, inputs: Array, all_cells: Array, ends: Array) -> Self:
        first_ends = np.clip(ends, -_OPEN_END, _OPEN_END)
        return cls(inputs=inputs, cells=all_cells[inputs], first_ends=first_ends)

    def first_parameters(self, steepness: float) -> Array:
        return np.r_[steepness, np.zeros(self.first_ends.size)]

    def ends(self, parameters: Array) -> Array:
        """The lower and the upper ends, shape (2, inputs)."""
        return self.first_ends + parameters[1:].reshape(2, -1)

    @cached_property
    def groups(self) -> Array:
        return np.r_[FIXED_GROUP, np.full(2 * len(self.inputs), CONSTANT)]

    def depth(self, parameters: Array) -> Array:
        steepness = parameters[0]
        return steepness * self._margins(parameters, self._scores).min(axis=0)

    def slopes(self, parameters: Array, rows: Array) -> Array:
        margins = self._margins(parameters, self._scores[:, rows])
        nearest = margins.argmin(axis=0)
        is_upper = nearest >= len(self.inputs)
        slopes = np.zeros((len(parameters), len(rows)), np.float32)
        slopes[0] = margins.min(axis=0)
        # Only the nearest end moves a row's depth.
        slopes[1 + nearest, np.arange(len(rows))] = np.where(is_upper, 1, -1) * parameters[0]
        return slopes

    def patch(self, parameters: Array, height: float, depth_error: float) -> Patch:
        above_low, below_high = np.split(self._margins(parameters, GRID), 2)
        curves = parameters[0] * np.minimum(above_low, below_high)
        return Patch(
            kind="box",
            inputs=self.inputs,
            curves=curves.astype(np.float32),
            pairs=None,
            offset=0.0,
            gain=0.0,
            height=height,
            depth_error=depth_error,
        )

    def _margins(self, parameters: Array, scores: Array) -> Array:
        """How far inside each end a row lies, shape (2 × inputs, rows), lower ends first."""
        lows, highs = self.ends(parameters)[:, :, None]
        return np.vstack([scores - lows, highs - scores])

    @cached_property
    def _scores(self) -> Array:
        return GRID[self.cells]
