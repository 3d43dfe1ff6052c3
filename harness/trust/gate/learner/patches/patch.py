"""A patch as plain arrays, and what it adds in a new row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from harness.base.arrays import Array
from harness.base.records import Record

# The normal scores at which a curve is stored. Stored gates depend on it.
GRID = np.linspace(-3.2, 3.2, 257)
_GRID_STEP = GRID[1] - GRID[0]
_LIKELY_ERRORS = 2.0  # standard errors by which an edge may be off

Kind = Literal["sum", "band", "wave", "product", "box"]


def grid_cells(x: Array) -> Array:
    """For each normal score, the position of the nearest one in `GRID`."""
    steps = (np.clip(x, GRID[0], GRID[-1]) - GRID[0]) / _GRID_STEP
    return np.rint(steps).astype(np.intp)


def depth_of(kind: Kind, combined: Array, offset: float, gain: float) -> Array:
    """How far inside a patch each row lies, as log odds, from its `combined` curves."""
    if kind == "band":
        return offset - combined**2
    if kind == "wave":
        return offset + gain * np.cos(combined)
    return offset + combined


@dataclass(frozen=True, eq=False, kw_only=True)
class Patch(Record):
    """A part of the input space, with a soft edge, in which the fault has another height.

    It adds height × sigmoid(depth), where the depth comes from one curve for each of its `inputs`.
    With s = the sum of the curves + z' `pairs` z, in the inputs' normal scores z:

    | kind    | depth − offset        | for example                         |
    | sum     | s                     | beyond a plane, inside an ellipsoid |
    | band    | −s²                   | a ring, a slab                      |
    | wave    | gain × cos(s)         | oblique stripes                     |
    | product | the curves' product   | opposite corners, a chessboard      |
    | box     | the least curve       | a box                               |

    curves: (inputs, len(GRID)).
    pairs: (inputs, inputs), or None.
    depth_error: the standard error of the depth, near the edge. It is 0 where there is none.
    """

    kind: Kind
    inputs: Array
    curves: Array
    pairs: Array | None
    offset: float
    gain: float
    height: float
    depth_error: float

    def depth(self, x: Array) -> Array:
        """How far inside each row lies, as log odds. `x` is (rows, columns), of normal scores."""
        cells = grid_cells(x.T[self.inputs])
        values = np.take_along_axis(self.curves, cells, axis=1).astype(float)
        if self.kind == "product":
            combined = values.prod(axis=0)
        elif self.kind == "box":
            combined = values.min(axis=0)
        else:
            combined = values.sum(axis=0)
        if self.pairs is not None:
            scores = GRID[cells]
            combined += np.sum(scores * (self.pairs @ scores), axis=0)
        return depth_of(self.kind, combined, self.offset, self.gain)

    def predict(self, x: Array) -> Array:
        return self.height * expit(self.depth(x))

    def edge_doubt(self, x: Array) -> Array:
        """How much its value would change, were the edge nearer to the row by a likely error."""
        distance = np.abs(self.depth(x))
        nearer = distance - _LIKELY_ERRORS * self.depth_error
        return abs(self.height) * (expit(distance) - expit(nearer))
