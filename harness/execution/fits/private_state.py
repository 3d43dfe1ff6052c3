"""Give a fit in the caller's own process the global state that it would have in a worker."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.base.tensors import Tensor
from harness.execution.fits.global_state import as_in_a_run, seed_globals
from harness.plugins.source import Source

_SEEDS_OF_NUMPY = 2**32  # its global generator takes no larger one


class PrivateState:
    """The global generators and Pyro's parameters of one fit.

    They are in place only while its code runs. So a later fit cannot change what it predicts, and
    the caller's own are as they were.
    """

    def __init__(self, source: Source, seed: int) -> None:
        self._source = source
        self._seed = int(seed) % _SEEDS_OF_NUMPY
        self._after_last_call: _Snapshot | None = None

    @contextlib.contextmanager
    def entered(self) -> Iterator[Callable[..., Any]]:
        """The method's function, under the state in which the fit's last call left things."""
        of_caller = _Snapshot.take()
        try:
            with as_in_a_run(self._source) as function:
                if self._after_last_call is None:
                    seed_globals(self._seed)
                else:
                    self._after_last_call.restore()
                yield function
                self._after_last_call = _Snapshot.take()
        finally:
            of_caller.restore()


@dataclass(frozen=True)
class _Snapshot:
    """Each library's state, or None where it had not been imported."""

    python: tuple[Any, ...]
    numpy: dict[str, Any]
    torch: Tensor | None
    pyro: dict[str, Any] | None

    @classmethod
    def take(cls) -> "_Snapshot":
        torch = sys.modules.get("torch")
        pyro = sys.modules.get("pyro")
        return cls(
            python=random.getstate(),
            numpy=np.random.get_state(legacy=False),
            torch=torch.default_generator.get_state() if torch else None,
            pyro=pyro.get_param_store().get_state() if pyro else None,
        )

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        if torch := sys.modules.get("torch"):
            if self.torch is None:
                torch.default_generator.seed()  # at random, as on import
            else:
                torch.default_generator.set_state(self.torch)
        if pyro := sys.modules.get("pyro"):
            pyro.clear_param_store()
            if self.pyro is not None:
                pyro.get_param_store().set_state(self.pyro)
