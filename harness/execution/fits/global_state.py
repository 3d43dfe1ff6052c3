"""Reset what libraries keep globally, so that a fit cannot tell what ran before it."""

import contextlib
import importlib
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.plugins.load import activate
from harness.plugins.source import Source
from harness.plugins.switches import SINGLE_PRECISION, switched

# The libraries whose import shows that a plugin uses each framework.
_USERS_OF_FRAMEWORK = {"torch": {"torch", "pyro"}, "jax": {"jax", "numpyro"}}


@contextlib.contextmanager
def as_in_a_run(source: Source) -> Iterator[Callable[..., Any]]:
    """A method's function, imported and active under the libraries' default precision."""
    if "torch" in frameworks_of(source.libraries):  # its generator can be seeded only once loaded
        import_frameworks(frozenset({"torch"}))
    seed_globals(0)  # for what the plugin draws on import
    with switched(SINGLE_PRECISION), activate(source) as function:
        import_frameworks(source.libraries)
        yield function


def frameworks_of(libraries: frozenset[str]) -> list[str]:
    """Which of torch and JAX a plugin uses that imports these libraries."""
    return [framework for framework, users in _USERS_OF_FRAMEWORK.items() if users & libraries]


def import_frameworks(libraries: frozenset[str]) -> None:
    """Import torch or JAX if the plugin uses them.

    An import within `fit` would come after the seeding, and would count as fitting time.
    """
    for framework in frameworks_of(libraries):
        with contextlib.suppress(ImportError):
            importlib.import_module(framework)


def seed_globals(seed: int) -> None:
    """Seed the global generators of the libraries in use, and clear Pyro's parameters."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    if pyro := sys.modules.get("pyro"):
        pyro.clear_param_store()
