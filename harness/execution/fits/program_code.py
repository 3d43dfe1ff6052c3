"""Send a task's NumPyro function to a worker, and tell whether it has changed."""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cloudpickle
import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.execution.fits.value_digest import value_digest
from harness.plugins.load import PACKAGE_PREFIX


def pickled(model: Any) -> Array:
    """With the code itself, since a cluster's workers need not have the file."""
    with _pickling_plugins_whole():
        return np.frombuffer(cloudpickle.dumps(model.function), np.uint8)


def program_digest(model: Any) -> str:
    """Of all that a worker is sent: the function's code, and every value that it refers to.

    So it changes with whatever the model's file read on import, however that was read.
    """
    with _pickling_plugins_whole():
        return value_digest(model.function)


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
