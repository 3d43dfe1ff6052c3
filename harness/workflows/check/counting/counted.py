"""A network that records each point at which its likelihood runs, in NumPy, JAX or torch.

Compiled code and `vmap` call the Python function once, with a placeholder for `theta`. So the
record is made by an operation of the library itself, which runs whenever the likelihood does.
"""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Library, Tensor
from harness.core.networks.network import Network
from harness.workflows.check.counting.calls import Calls

if TYPE_CHECKING:
    from harness.core.density import Data, Density


@dataclass(frozen=True, kw_only=True)
class CountedNetwork(Network):
    """A network that adds each run of its likelihood to `calls`.

    It equals no other model, so no code that was compiled without the count serves for it.
    """

    calls: Calls = field(repr=False)
    rows: int  # of the whole problem, of which a minibatch is a share

    runs_in_torch = False  # a recording of its steps would be replayed without the count

    @classmethod
    def like(cls, network: Network, rows: int) -> "CountedNetwork":
        """The same network with an empty record, for a problem with so many `rows`."""
        shared = {part.name: getattr(network, part.name) for part in fields(network)}
        return cls(**shared, calls=Calls(), rows=rows)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        share = len(x) / self.rows
        if xp.__name__ == "numpy":
            self.calls.add(np.asarray(theta), share)
        elif xp.__name__ == "torch":
            _torch_record(xp).apply(theta.detach(), self.calls, share, theta.ndim)
        else:
            _record_in_jax(theta, self.calls, share)
        return super().log_likelihood(theta, x, y, xp)

    def density(self, x: Array, y: Array, dtype: type = np.float64) -> "tuple[Density, Data]":
        density, data = super().density(x, y, dtype)
        counted_density = _counted_density_class()
        return counted_density(**vars(density)), data


def _record_in_jax(theta: Tensor, calls: Calls, share: float) -> None:
    """Add an operation to the code being traced, which records `theta` whenever it runs."""
    import jax
    from jax.experimental.buffer_callback import buffer_callback

    own_axes = theta.ndim

    def record(_context: object, _result: object, given: Tensor) -> None:
        points = np.asarray(given)
        calls.add(points, share, mapped_axes=points.ndim - own_axes)

    # This takes 4 µs a call, and `jax.debug.callback` over 100 for each lane of a `vmap`.
    # As a side effect it is neither dropped nor merged with another by the compiler.
    unused = jax.ShapeDtypeStruct((), np.int32)
    operation = buffer_callback(record, unused, has_side_effect=True, vmap_method="expand_dims")
    operation(jax.lax.stop_gradient(theta))


@cache
def _torch_record(torch: Library) -> Any:
    """The class of torch's operation that records a call.

    It is given the plain tensor from within any of `torch.func`'s transforms.
    """

    class Record(torch.autograd.Function):
        @staticmethod
        def forward(theta: Tensor, calls: Calls, share: float, own_axes: int) -> Tensor:
            calls.add(theta.double().numpy(), share, mapped_axes=theta.ndim - own_axes)
            return torch.zeros(())

        @staticmethod
        def setup_context(context: object, inputs: tuple, output: Tensor) -> None:
            pass

        @staticmethod
        def vmap(_: object, axes: tuple, theta: Tensor, *others: object) -> tuple[Tensor, None]:
            mapped_axis = axes[0]  # that of theta
            return Record.apply(theta.movedim(mapped_axis, 0), *others), None

    return Record


@cache
def _counted_density_class() -> type:
    """The class of the counted density. It is made late, since it brings JAX with it."""
    from harness.core.networks.density import NetworkDensity

    class CountedDensity(NetworkDensity):
        def fits_one_kernel(self, rows: int) -> bool:
            return False  # a single kernel cannot call Python

    return CountedDensity
