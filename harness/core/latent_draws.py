"""Lay a user's draws by name side by side in one array, as `Model.unconstrain` needs them."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.wording import listed_quoted


def side_by_side(
    values: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[Array, tuple[int, ...]]:
    """The draws of the sites in `shapes` as (draws, elements), and the axes that they came in.

    Those leading axes, such as (chains, draws), must be the same for all sites.
    """
    missing = [name for name in shapes if name not in values]
    if missing:
        raise InputError(
            f"The draws lack {listed_quoted(missing)}. Give every latent site: "
            f"{listed_quoted(list(shapes))}."
        )
    arrays = {name: as_floats(values[name], name) for name in shapes}
    leading = _shared_leading_axes(arrays, shapes)
    columns = [array.reshape(math.prod(leading), -1) for array in arrays.values()]
    return np.concatenate(columns, axis=1), leading


def _shared_leading_axes(
    arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[int, ...]:
    """The axes of chains and draws, which stand before each site's own."""
    first = next(iter(shapes))
    n_leading = max(arrays[first].ndim - len(shapes[first]), 0)
    leading = arrays[first].shape[:n_leading]
    for name, shape in shapes.items():
        if arrays[name].shape != leading + shape:
            raise InputError(
                f"The draws of '{name}' have shape {arrays[name].shape}, but the site has shape "
                f"{shape}. Before that, give all sites the same axes: draws, or chains and draws."
            )
    return leading
