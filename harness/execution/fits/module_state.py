"""Keep a fit from handing anything to the next one through its plugin's global variables.

A network that is made on import and trained in `fit` would bring one fold's rows into the next.
Importing the plugin anew for every fit would also end that, but would throw away compiled code.
"""

import contextlib
from collections.abc import Iterator
from types import ModuleType

import numpy as np

from harness.execution.fits.value_digest import value_digest
from harness.plugins.load import forget, own_modules
from harness.plugins.source import Source


@contextlib.contextmanager
def forgetting_if_changed(source: Source) -> Iterator[None]:
    """Within an active plugin: have it imported anew if the block changes its global variables."""
    before = _state(source)
    try:
        yield
    finally:
        if _state(source) != before:
            forget(source)


def _state(source: Source) -> dict[tuple[str, str], str]:
    """A digest of each of the plugin's global variables, by its module and its name."""
    return {
        (module.__name__, name): _digest(value)
        for module in own_modules(source)
        for name, value in vars(module).copy().items()
        if not name.startswith("__") and not isinstance(value, ModuleType)
    }


def _digest(value: object) -> str:
    """A digest of the value's content or, where that cannot be had, its identity."""
    if isinstance(value, np.memmap):  # it may not fit into memory
        return str(id(value))
    try:
        return value_digest(value)
    except Exception:  # a lock or an open file; any class may refuse in its own way
        return str(id(value))
