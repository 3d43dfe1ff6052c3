"""Call a distribution of torch or NumPyro in double precision, without importing either."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.predictives.univariates.copies import double_copy, libraries_of
from harness.predictives.univariates.families import flat_copy
from harness.predictives.univariates.foreign import BatchFunction


class DoubleCopy:
    """A distribution's copy in double precision, which later edits to the original do not reach.

    `shape` is that of the batch, to which the distribution's own broadcasts.
    """

    def __init__(self, d: Any, shape: tuple[int, ...]) -> None:
        self._is_torch = "torch" in libraries_of(d)
        self._shape = shape
        self.distribution = double_copy(d) if self._is_torch else double_copy(d, self._as_tensor)

    def batched(self, function: Callable[[Any], Any]) -> BatchFunction:
        """A function of the copy, for NumPy arrays."""

        def flat(values: Array) -> Array:
            try:
                return self.computed(lambda: function(self._as_tensor(values.reshape(self._shape))))
            except NotImplementedError:
                raise InputError(
                    "This distribution has no CDF, or no density. Pass draws of it as Samples."
                ) from None

        size = math.prod(self._shape)
        return BatchFunction(flat, size, np.arange(size))

    def computed(self, compute: Callable[[], Any]) -> Array:
        """One number a point. Raises NotImplementedError where the library does."""
        try:
            if self._is_torch:
                result = compute()
            else:
                with sys.modules["jax"].enable_x64(True):
                    result = compute()
        except NotImplementedError:
            raise
        except (ValueError, TypeError, RuntimeError, ImportError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"The distribution cannot be evaluated ({cause}). Pass draws of it as Samples."
            ) from None
        return flat_copy(as_floats(result, "The distribution's result"), self._shape)

    def _as_tensor(self, values: Array) -> Any:
        if self._is_torch:
            return sys.modules["torch"].tensor(values)
        jax = sys.modules["jax"]
        with jax.enable_x64(True):
            return jax.numpy.array(values)
