"""Copy a user's function with the arrays that it refers to, so that JAX sees them afresh.

JAX remembers a NumPy array in the precision in which a compiled function first used it. The same
array then breaks a function of the other precision, or silently loses its digits there.
"""

import contextlib
import copyreg
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any

import cloudpickle
import jax

Function = Callable[..., Any]  # a user's model, of any signature

# A function with a gradient of its own pickles, but would not load again, here or in a worker.
copyreg.pickle(jax.custom_vjp, lambda function: (object.__new__, (type(function),), vars(function)))


def with_own_arrays(function: Function) -> Function:
    """An equal function that shares no array with this one, unless it cannot be copied."""
    stream = io.BytesIO()
    shared: list[object] = []

    # The code is shared, since pickled code forgets the file that an error should name.
    class Writer(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, CodeType):
                return None
            shared.append(value)
            return len(shared) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> object:
            return shared[position]

    try:
        with _by_value(_unwrapped(function).__module__):
            Writer(stream).dump(function)
    except (TypeError, pickle.PicklingError):  # it holds an open file, say
        return function
    stream.seek(0)
    return Reader(stream).load()


def _unwrapped(function: Function) -> Function:
    """The user's own function within any `partial` and NumPyro's handlers."""
    if isinstance(function, partial):
        return _unwrapped(function.func)
    inner = getattr(function, "fn", None)
    if callable(inner):
        return _unwrapped(inner)
    return function


@contextlib.contextmanager
def _by_value(module_name: str) -> Iterator[None]:
    """Within it, the functions of a module are pickled with its values, and not by their name."""
    module = sys.modules.get(module_name)
    if module is None or module_name in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)
