"""What the forms that hold (points, draws) share: checks, compact storage, and sorted draws."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError

# Larger sets of draws are stored in single precision, far finer than their Monte Carlo error.
STORED_EXACTLY_UP_TO = 100_000


def as_draws(values: ArrayLike, name: str, least: int) -> Array:
    """`values` as floats of shape (points, draws), with `least` draws or more. float32 stays."""
    array = as_floats(values, name, keep_single=True)
    if array.ndim != 2 or array.shape[1] < least:
        noun = "draws" if least > 1 else "draw"
        raise InputError(
            f"{name} must have shape (points, draws) with at least {least} {noun}; "
            f"got {array.shape}."
        )
    return array


def sorted_draws(draws: Array) -> Array:
    """A copy in double precision, with each row sorted."""
    return np.sort(draws, axis=1).astype(float, copy=False)


def at_position(draws: Array, position: float) -> Array:
    """Each row's value at a fractional index, interpolated, and held at the ends."""
    last = draws.shape[1] - 1
    position = min(max(position, 0.0), last)
    below = min(int(position), last - 1)
    return draws[:, below] + (position - below) * (draws[:, below + 1] - draws[:, below])


def rank_scores(count: int) -> Array:
    """The normal score of each of `count` sorted draws."""
    return ndtri(np.arange(1, count + 1) / (count + 1))


def crps_of_draws(draws: Array, y: Array, *, fair: bool) -> Array:
    """The CRPS, E|X − y| − E|X − X'| / 2, from sorted draws.

    `fair` leaves out the pairs of a draw with itself, which makes it unbiased for random draws.
    """
    count = draws.shape[1]
    errors = draws - y[:, None]
    # The draw with index k exceeds k others, and falls short of count − 1 − k.
    half_pair_sum = errors @ (2.0 * np.arange(count) - (count - 1))
    pairs = count * (count - 1) if fair else count * count
    return np.abs(errors, out=errors).mean(axis=1) - half_pair_sum / pairs


def pack_draws(draws: Array) -> dict[str, Array]:
    """The arrays to store for `draws` of shape (points, draws). See `unpack_draws`.

    Many draws are kept as offsets in single precision from each point's first, so that a large
    mean costs no digits.
    """
    if draws.size <= STORED_EXACTLY_UP_TO or draws.dtype == np.float32:
        return {"draws": draws}
    centre = draws[..., :1]
    with np.errstate(over="ignore"):
        offsets = (draws - centre).astype(np.float32)
    if not np.isfinite(offsets).all():
        return {"draws": draws}
    return {"centre": centre, "offsets": offsets}


def unpack_draws(arrays: dict[str, Array]) -> Array:
    """The draws that `pack_draws` packed."""
    if "draws" in arrays:
        return arrays["draws"]
    return arrays["centre"] + arrays["offsets"]
