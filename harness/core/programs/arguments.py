"""How a program gets its data: by name, as `function(**data)`, or as rows."""

import inspect
from collections.abc import Callable, Collection, Mapping

import numpy as np

from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.wording import listed_quoted


def checked_data(function: Callable[..., object], data: Mapping[str, object]) -> dict[str, object]:
    """A copy of the data that the function can be called with. Arrays become NumPy's."""
    if not callable(function):
        raise InputError("The model must be a function, which is called as function(**data).")
    if not isinstance(data, Mapping):
        raise InputError("data must be a dict from the function's arguments to their values.")
    try:
        _signature(function).bind(**data)
    except TypeError as error:
        given = listed_quoted(list(data)) if data else "nothing"
        raise InputError(
            f"The model cannot be called with its data, which hold {given}: {error}. Give the data "
            "one entry for each of its arguments."
        ) from None
    return {name: _as_numpy(value) for name, value in data.items()}


def refuse_missing_observations(
    function: Callable[..., object],
    data: Mapping[str, object],
    latents: Collection[str],
    observes: bool,
) -> None:
    """Raise if the data leave out an argument that holds observations.

    Left at `None`, observations become latent, and the prior would pass for the posterior.
    """
    parameters = _signature(function).parameters.values()
    optional = [parameter.name for parameter in parameters if parameter.default is None]
    left_out = [name for name in optional if name not in data]
    missing = [name for name in left_out if name in latents or not observes]
    if missing:
        raise InputError(
            f"The model takes {listed_quoted(missing)}, which its data lack, so it would not be "
            "observed. Add it to the data; or, to mean the prior, give it as None (null in JSON)."
        )


def rows_as_arguments(
    function: Callable[..., object], x: Tensor, y: Tensor | None
) -> tuple[tuple[Tensor, ...], dict[str, Tensor]]:
    """The positional and the named arguments that hand x and y to the function.

    y goes by name if it can, since options may stand before it.
    """
    after_x = list(_signature(function).parameters.values())[1:]
    for parameter in after_x:
        if parameter.name == "y" and parameter.kind is not parameter.POSITIONAL_ONLY:
            return (x,), {"y": y}
    return (x, y), {}


def name_of(function: Callable[..., object]) -> str:
    """The function's name or, for a torch module, that of its class."""
    return getattr(function, "__name__", type(function).__name__)


def _signature(function: Callable[..., object]) -> inspect.Signature:
    """The function's signature or, for a torch module, that of its `forward`."""
    return inspect.signature(getattr(function, "forward", function))


def _as_numpy(value: object) -> object:
    """Any library's array, or a list of numbers, as NumPy's, with floats in double precision.

    Anything else stays as it is.
    """
    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    is_array = hasattr(value, "__array__") and not hasattr(value, "columns")  # but no DataFrame
    if not (is_array or isinstance(value, list)):
        return value
    try:
        array = np.array(value)
    except ValueError:  # a list of arrays of different lengths
        return value
    if array.dtype.kind == "f":
        return array.astype(np.float64)
    return array if array.dtype.kind in "biu" else value
