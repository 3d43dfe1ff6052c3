"""Call a distribution of torch or NumPyro in double precision, without importing either."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.wording import on_one_line
from harness.predictives.univariates.copies import double_copy, libraries_of
from harness.predictives.univariates.families import flat_copy
from harness.predictives.univariates.foreign import BatchFunction

_LONGEST_CAUSE = 200  # characters of a library's error that a message quotes


class DoubleCopy:
    """A distribution's copy in double precision, which later edits to the original do not reach.

    `shape` is that of the batch, to which the distribution's own broadcasts.
    """

    def __init__(self, distribution: Any, shape: tuple[int, ...]) -> None:
        self._is_torch = "torch" in libraries_of(distribution)
        self._shape = shape
        if self._is_torch:
            self.distribution = double_copy(distribution)
        else:
            self.distribution = double_copy(distribution, self._as_tensor)

    def batched(self, function: Callable[[Tensor], Tensor]) -> BatchFunction:
        """Wrap one of the copy's functions, such as its CDF, to take and give NumPy arrays."""

        def flat(values: Array) -> Array:
            try:
                return self.computed(lambda: function(self._as_tensor(values.reshape(self._shape))))
            except NotImplementedError:
                raise InputError(
                    "This distribution has no CDF, or no density. Pass draws of it as Samples."
                ) from None

        size = math.prod(self._shape)
        return BatchFunction(flat, size, np.arange(size))

    def computed(self, compute: Callable[[], Tensor]) -> Array:
        """The result of `compute` in double precision, as a flat array with one number a point.

        Raises NotImplementedError where the library does, and InputError for its other errors.
        """
        try:
            if self._is_torch:
                result = compute()
            else:
                with sys.modules["jax"].enable_x64(True):
                    result = compute()
        except NotImplementedError:
            raise
        except (ValueError, TypeError, RuntimeError, ImportError) as error:
            cause = on_one_line(error)[:_LONGEST_CAUSE]
            raise InputError(
                f"The distribution cannot be evaluated ({cause}). Pass draws of it as Samples."
            ) from None
        return flat_copy(as_floats(result, "The distribution's result"), self._shape)

    def _as_tensor(self, values: Array) -> Tensor:
        if self._is_torch:
            return sys.modules["torch"].tensor(values)
        jax = sys.modules["jax"]
        with jax.enable_x64(True):
            return jax.numpy.array(values)
