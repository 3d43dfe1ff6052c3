"""Copy a library's distribution, so that later edits to its parameters do not reach the copy.

`copy.deepcopy` will not do. It refuses tensors that are part of a graph, breaks torch's inverse
transforms, and turns SciPy's `Normal` into a standard one.
"""

import types
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor

TENSOR_LIBRARIES = frozenset({"torch", "pyro", "numpyro"})


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def libraries_of(value: object) -> set[str]:
    """The top-level packages that define the class of `value` and that class's bases."""
    return {library_of(kind) for kind in type(value).__mro__}


def is_random_variable(value: object) -> bool:
    """Whether it is of one of SciPy's newer classes, such as `stats.Normal`."""
    return "scipy" in libraries_of(value) and hasattr(value, "icdf")


def double_copy(distribution: Any, as_tensor: Callable[[Array], Tensor] = np.asarray) -> Any:
    """A copy of a library's distribution, with its parameters in double precision.

    `as_tensor` turns a NumPy array into the library's own kind. Torch's tensors do not need it.
    """
    twins: dict[int, object] = {}  # by the original's id, since parts may refer to each other

    def copied(value: Any) -> Any:
        if id(value) in twins:
            return twins[id(value)]
        if _holds_parameters(value):
            twin = object.__new__(type(value))
            twins[id(value)] = twin
            vars(twin).update(copied(vars(value)))
            # The search for a quantile may leave the support. The switch is private to torch and
            # NumPyro, so `test_library_internals.py` checks that it still works.
            if hasattr(twin, "_validate_args"):
                twin._validate_args = False
            return twin

        # Parameters.
        if "torch" in libraries_of(value) and hasattr(value, "detach"):
            tensor = value.detach().cpu().clone()
            return tensor.double() if tensor.is_floating_point() else tensor
        if hasattr(value, "__array__") and hasattr(value, "dtype") and not isinstance(value, type):
            array = np.array(value)
            is_whole = array.dtype.kind in "biu"  # booleans, integers and unsigned integers
            return as_tensor(array if is_whole else array.astype(float))

        # Whatever else may lead to parameters.
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if isinstance(value, dict):
            return {name: copied(item) for name, item in value.items()}
        if isinstance(value, types.MethodType):
            return types.MethodType(value.__func__, copied(value.__self__))
        if isinstance(value, partial):
            return partial(copied(value.func), *copied(value.args), **copied(value.keywords))
        if isinstance(value, weakref.ref):  # a transform's memory of its inverse
            return None
        return value

    return copied(distribution)


def _holds_parameters(value: object) -> bool:
    """Whether it is a distribution, a transform or a network."""
    return is_random_variable(value) or any(
        library_of(kind) in TENSOR_LIBRARIES
        and kind.__name__ in ("Distribution", "Transform", "Module")
        for kind in type(value).__mro__
    )
