"""Send a task's NumPyro function to a worker, and tell whether it has changed."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.plugins.load import PACKAGE_PREFIX


def pickled(model: Any) -> Array:
    """With the code itself, since a cluster's workers need not have the file."""
    with _pickling_plugins_whole():
        return np.frombuffer(cloudpickle.dumps(model.function), np.uint8)


def program_digest(model: Any) -> str:
    """Of all that a worker is sent: the function's code, and every value that it refers to.

    So it changes with whatever the model's file read on import, however that was read.
    """
    hasher = hashlib.sha256()
    with _pickling_plugins_whole():
        _RepeatablePickler(SimpleNamespace(write=hasher.update)).dump(model.function)
    return hasher.hexdigest()


class _RepeatablePickler(cloudpickle.Pickler):
    """Gives the same bytes for the same content in any process. They cannot be loaded."""

    def persistent_id(self, value: object) -> object:
        if type(value) is str:  # or the bytes would tell whether equal strings are one object
            return int.from_bytes(hashlib.sha256(value.encode(errors="surrogatepass")).digest())
        if isinstance(value, set | frozenset):  # their order differs from process to process
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: object) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            # cloudpickle makes a class from its name, its bases and a random id. We drop the id.
            members = reduced[2] if len(reduced) > 2 else None
            return str, (value.__qualname__, value.__bases__), members
        return reduced


@contextmanager
def _pickling_plugins_whole() -> Iterator[None]:
    for name, module in list(sys.modules.items()):
        if name.startswith(PACKAGE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    try:
        yield
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The model cannot be sent to a worker ({error}). Let it use only arrays and functions."
        ) from None


@lru_cache(maxsize=8)  # the same function again keeps its compiled code
def unpickled(data: bytes) -> Callable[..., Any]:
    return pickle.loads(data)


def fingerprint(model: Any) -> dict[str, Any]:
    """Its sites and two of its densities, which change with whatever data the function reads."""
    probes = np.random.default_rng(0).normal(0, 0.1, (2, model.n_parameters))
    densities = model.log_joint(probes, model.rows.x, model.rows.y)
    return {"sites": model.sites.shapes, "densities": [f"{value:.10g}" for value in densities]}
