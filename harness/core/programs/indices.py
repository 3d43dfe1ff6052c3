"""Refuse an index past the end of an array.

JAX reads the last element for any such index, so that two groups would merge without a word.
"""

import re
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import checkify
from jax.extend.core import jaxpr_as_fun

from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.wording import listed_quoted
from harness.core.programs.formula import with_data_worked_out
from harness.core.programs.layout import Shapes
from harness.core.programs.runner import NEEDS_VALUES

_INDEXING = re.compile(r"\b(gather|scatter|dynamic_slice|dynamic_update_slice)")
_OUT_OF_BOUNDS = re.compile(
    r"shape (?P<shape>\(.*?\)): index (?P<index>-?\d+) .* size (?P<size>\d+)"
)
_CURE = "Number the groups from 0, not from 1, and size the site by the largest number plus 1."


def check_indices(
    function: Callable[[Tensor], object], size: int, sites: Shapes, data: str
) -> None:
    """Raise if the function indexes past the end of an array.

    `function` takes a `theta` of this size. The message names the `data` and the site.
    """
    try:
        fault = _first_fault(function, size)
        # JAX's own functions write past the end on purpose, which hides any later fault.
        is_settled = fault is None or not _is_of_writing(fault)
    except NEEDS_VALUES:  # the function takes sizes from its data with JAX
        is_settled = False
    if not is_settled:  # then only the indices that meet theta can be checked
        fault = _first_fault(with_data_worked_out(function), size)
    if fault is not None:
        raise InputError(f"For {data}, the model {_in_words(str(fault), sites)}. {_CURE}")


def _first_fault(function: Callable[[Tensor], object], size: int) -> Exception | None:
    """JAX's error for the first index that is out of bounds at a `theta` of 0, if any."""
    theta = np.zeros(size)
    with jax.enable_x64(True):
        traced = jax.make_jaxpr(function)(theta)
        if not _INDEXING.search(str(traced)):
            return None
        error, _ = checkify.checkify(jaxpr_as_fun(traced), checkify.index_checks)(theta)
        return error.get_exception()


def _is_of_writing(fault: Exception) -> bool:
    """Whether the index was one to write at. JAX's error names the operation in `prim`."""
    return str(getattr(fault, "prim", "")).startswith("scatter")


def _in_words(problem: str, sites: Shapes) -> str:
    """What the model does wrong, from JAX's message, which knows the array by its shape alone."""
    found = _OUT_OF_BOUNDS.search(problem)
    if found is None:
        return f"indexes past the end of an array ({problem})"
    alike = [name for name, shape in sites.items() if str(shape) == found["shape"]]
    array = f"an array shaped like {listed_quoted(alike)}" if alike else "an array"
    return f"takes index {found['index']} of {array}, whose size is {found['size']}"
