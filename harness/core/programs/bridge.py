"""Call a JAX function of `theta` with NumPy, JAX or torch arrays, gradients included."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Library, Tensor
from harness.core.batches import for_each

if TYPE_CHECKING:
    from torch.autograd.function import Function, FunctionCtx


class Bridged:
    """A JAX function of one `theta`, made to take many, as arrays of any library.

    `function(theta, *data)` takes one point, and the leading axes of our `theta` are batch axes.
    For NumPy and torch it is compiled, and computed in double precision.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        def batched(theta: Tensor, *data: Tensor) -> Tensor:
            if theta.ndim == 1:
                return function(theta, *data)
            return for_each(lambda point: batched(point, *data), theta)

        def pulled_back(theta: Tensor, slopes: Tensor, *data: Tensor) -> Tensor:
            _, pull_back = jax.vjp(lambda point: batched(point, *data), theta)
            (gradient,) = pull_back(slopes)
            return gradient

        self._batched = batched
        self._compiled_value = jax.jit(batched)
        self._compiled_gradient = jax.jit(pulled_back)

    def __call__(self, xp: Library, theta: Tensor, *data: Tensor) -> Tensor:
        """The values in `xp`, which can differentiate them by `theta`."""
        if xp.__name__ == "torch":
            return _torch_operation(xp).apply(theta, self, data)
        if xp.__name__ == "numpy":
            return self.value(theta, *data)[()]  # a number for one `theta`
        return self._batched(jnp.asarray(theta), *data)

    def value(self, theta: Array, *data: Tensor) -> Array:
        with jax.enable_x64(True):
            return np.array(self._compiled_value(np.asarray(theta, float), *data))

    def gradient(self, theta: Array, slopes: Array, *data: Tensor) -> Array:
        """The gradient by `theta` of the sum of the values times `slopes`."""
        with jax.enable_x64(True):
            theta = np.asarray(theta, float)
            slopes = np.asarray(slopes, float)
            return np.array(self._compiled_gradient(theta, slopes, *data))


@cache
def _torch_operation(torch: Library) -> "type[Function]":
    """An operation of torch's autograd whose value and gradient a `Bridged` computes."""

    def as_array(tensor: Tensor) -> Array:
        return tensor.detach().cpu().numpy()

    def like(tensor: Tensor, values: Array) -> Tensor:
        return torch.from_numpy(values).to(tensor)

    class Gradient(torch.autograd.Function):
        """An operation of its own, so that a second derivative is refused, not taken as 0."""

        @staticmethod
        def forward(theta: Tensor, slopes: Tensor, bridged: Bridged, data: tuple) -> Tensor:
            return like(theta, bridged.gradient(as_array(theta), as_array(slopes), *data))

        @staticmethod
        def setup_context(context: "FunctionCtx", inputs: tuple, output: Tensor) -> None:
            pass

        @staticmethod
        def backward(context: "FunctionCtx", *slopes: Tensor) -> Tensor:
            raise NotImplementedError("In torch, a model in JAX has first derivatives only.")

    class Value(torch.autograd.Function):
        """The operation itself. Its backward pass is a `Gradient`."""

        @staticmethod
        def forward(theta: Tensor, bridged: Bridged, data: tuple) -> Tensor:
            return like(theta, bridged.value(as_array(theta), *data))

        @staticmethod
        def setup_context(context: "FunctionCtx", inputs: tuple, output: Tensor) -> None:
            theta, context.bridged, context.data = inputs
            context.save_for_backward(theta)

        @staticmethod
        def backward(context: "FunctionCtx", slopes: Tensor) -> tuple[Tensor, None, None]:
            (theta,) = context.saved_tensors
            return Gradient.apply(theta, slopes, context.bridged, context.data), None, None

    return Value
