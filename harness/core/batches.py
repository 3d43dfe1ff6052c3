"""Run a JAX function at many points, as many at once as is safe."""

import re
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np

from harness.core.density import Data

_Values = TypeVar("_Values")
_Result = TypeVar("_Result")

_NUMBERS_AT_ONCE = 10_000_000  # points times the size of the data, which bounds the memory
_LAPACK_OPERATION = re.compile(r"= (cholesky|triangular_solve|lu|qr|geqrf|eigh?|svd|schur)\b")


def for_each(
    function: Callable[[_Values], _Result], points: _Values, data: Data | None = None
) -> _Result:
    """`jax.vmap(function)(points)`. With the `data` that it reads, in blocks that bound memory."""
    if _factorises_matrices(function, points):
        # With few cores, JAX 0.10 can hang for good on batches of factorisations, as in a
        # Gaussian process. Single ones do not.
        return jax.lax.map(function, points)

    data_size = sum(np.size(array) for array in data.arrays) if data else 0
    block_size = max(_NUMBERS_AT_ONCE // max(data_size, 1), 1)
    n_points = len(jax.tree.leaves(points)[0])
    if block_size >= n_points:
        return jax.vmap(function)(points)
    return jax.lax.map(function, points, batch_size=block_size)


def _factorises_matrices(function: Callable[[_Values], object], points: _Values) -> bool:
    """Whether JAX's listing of the function's operations, at one point, has any of LAPACK's."""
    one_point = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), points)
    operations = str(jax.make_jaxpr(function)(one_point))
    return _LAPACK_OPERATION.search(operations) is not None
