"""Round a fit's per-point arrays to what a figure or a table of predictions can show.

Each value is rounded to a multiple of a power of two. That leaves its last bits 0, so it compresses
well and mostly fits into single precision, and any reader still finds plain numbers in their own
units. The step follows the value's own scale, so an offset or a tiny unit costs no meaning.
"""

from collections.abc import Mapping

import numpy as np

from harness.base.arrays import Array, narrowed

_STEPS = 1024  # at least so many within a value's scale, and within its array's quartiles
_QUARTILES = (0.25, 0.75)

# The arrays that are rounded, by what their scale is.
_LOCATIONS = ("mean", "median", "low", "high")  # the row's predictive sd
_PROBABILITIES = ("p", "p_low", "p_high")  # the distance from 0 or 1, whichever is nearer
_SIZES = ("sd", "p_sd", "epistemic", "aleatoric")  # the value itself


def rounded_points(points: Mapping[str, Array]) -> dict[str, Array]:
    """A summary's arrays, rounded. One whose scale is unknown stays as it is."""
    result = dict(points)
    for name, values in points.items():
        quantity = name.partition(":")[0]
        sd_name = name.replace(quantity, "sd", 1)  # of the same output
        if quantity in _LOCATIONS and sd_name in points:
            result[name] = rounded(values, scale=points[sd_name])
        elif quantity in _PROBABILITIES:
            result[name] = rounded(values, scale=np.minimum(values, 1 - values))
        elif quantity in _SIZES:
            result[name] = rounded(values, scale=values)
        elif quantity == "z":
            result[name] = rounded(values, scale=1.0)
    return result


def rounded(values: Array, scale: Array | float = np.inf) -> Array:
    """The values, each moved by at most 1/2048 of its `scale` and of its column's spread.

    The spread is the distance between the quartiles. It keeps the differences in a column that
    is nearly constant.
    """
    exact = values.astype(float)
    with np.errstate(all="ignore"):  # a step may be 0 or NaN, and a value infinite
        low, high = np.quantile(exact, _QUARTILES, axis=0)
        largest_step = np.minimum(scale, high - low) / _STEPS
        step = np.exp2(np.floor(np.log2(largest_step)))
        on_grid = np.rint(exact / step) * step
    return narrowed(np.where(np.isfinite(on_grid), on_grid, exact))
