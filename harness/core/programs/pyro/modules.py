"""What torch's modules bring into a Pyro model: single precision, own weights and dropout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from pyro.poutine.messenger import Messenger

from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.user_code import explain
from harness.core.programs.copying import Function, with_own_arrays

_ROUNDING = 1e-12  # by which two calls at one point may differ
CURE_FOR_WEIGHTS = (
    "In a PyroModule, make every weight and bias a PyroSample. Freeze trained ones with "
    "requires_grad_(False)."
)


class FrozenAsConstants(Messenger):
    """A handler that hands a module its frozen weights as they are.

    A `PyroModule` would report its frozen weights to Pyro's store, which thaws them.
    """

    def _pyro_param(self, site: dict[str, Any]) -> None:
        value = site["args"][-1]
        if isinstance(value, torch.nn.Parameter) and not value.requires_grad:
            site.update(value=value, done=True, stop=True)


def with_double_weights(function: Function) -> Function:
    """A copy of a module that holds tensors in single precision. Anything else stays as it is."""
    if not isinstance(function, torch.nn.Module):
        return function
    tensors = chain(function.parameters(), function.buffers())
    if not any(tensor.dtype == torch.float32 for tensor in tensors):
        return function
    copy: Any = with_own_arrays(function)
    return function if copy is function else copy.double()


@contextmanager
def explaining_mixed_precision() -> Iterator[None]:
    """Give the cure when torch refuses to mix single and double precision."""
    try:
        yield
    except RuntimeError as error:
        words = str(error).lower()
        if not ("double" in words and "float" in words):
            raise
        raise InputError(
            f"The model failed: {explain(error)}. Its data and its latent values are in double "
            "precision. Remove .float(), and call .double() on the modules and tensors it holds."
        ) from error


def refuse_hidden_unknowns(log_density: Callable[[Tensor], Tensor], size: int) -> None:
    """Raise if the density depends on anything but `theta` that is random, or meant to be fit."""
    # Not at 0, where dropout would drop nothing but zeros.
    theta = torch.linspace(-0.3, 0.5, size, dtype=torch.float64)
    with torch.enable_grad(), torch.random.fork_rng([]):
        try:
            first = log_density(theta)
            second = log_density(theta)
        except torch.linalg.LinAlgError:  # it has no density there
            return
    if first.requires_grad:
        raise InputError(
            "The model uses an nn.Parameter that has no prior, so nothing would infer it. "
            f"{CURE_FOR_WEIGHTS}"
        )
    if not torch.isclose(first, second, rtol=_ROUNDING, atol=0, equal_nan=True):
        raise InputError(
            "The model's density differs from call to call, as with dropout. Remove that, or call "
            ".eval() on the module; and draw whatever is random with pyro.sample."
        )
