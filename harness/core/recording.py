"""Record a torch function, its backward pass included, and replay it without Python.

That is about ten times faster on small tensors. It takes three steps:

1. One call is watched, and each of torch's elementary operations in it is noted. Those of the
   backward pass are among them, which `torch.jit.trace` alone would not see.
2. `torch.jit.trace` turns that list into a graph, which runs in C++.
3. The graph is tried on other inputs, and used only if it gives the function's results.

torch's own recorder, `make_fx`, imports a whole compiler, and takes longer than the fits that it
would speed up.
"""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from harness.base.tensors import Tensor

if TYPE_CHECKING:
    from torch._ops import OpOverload

Shape = tuple[int, ...]
TorchFunction = Callable[..., tuple[Tensor, ...]]  # of float64 tensors


def try_to_record(function: TorchFunction, shapes: Sequence[Shape]) -> TorchFunction | None:
    """A replay of `function`, which takes tensors of these shapes and must not branch on them.

    Dispatch modes are experimental and `torch.jit` is deprecated. Where either fails, it is None.
    """
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        return _checked_replay(function, shapes)
    return None


def _checked_replay(function: TorchFunction, shapes: Sequence[Shape]) -> TorchFunction | None:
    """A replay, if it gives the function's results on other inputs than it was recorded with."""
    with torch.random.fork_rng(devices=[]):  # leaves the caller's generator as it was
        example = _random_inputs(shapes)
        other = _random_inputs(shapes)
        replay = _replay(function, example)
        found = _call_seeded(replay, other)
        expected = _call_seeded(function, other)
    agrees = all(map(torch.allclose, found, expected))
    return replay if agrees else None


def _replay(function: TorchFunction, example: tuple[Tensor, ...]) -> TorchFunction:
    """Record one call at the `example`, and freeze its operations into a graph."""
    traced = torch.jit.trace(_Recording(function, example), example, check_trace=False)
    graph = torch.jit.freeze(traced.eval())

    def replay(*inputs: Tensor) -> tuple[Tensor, ...]:
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return graph.forward(*inputs)

    return replay


def _random_inputs(shapes: Sequence[Shape]) -> tuple[Tensor, ...]:
    """Inputs so small that a sum over the first stays below 1, and nothing overflows."""
    first_shape = shapes[0]
    return tuple(torch.rand(shape, dtype=torch.float64) / first_shape[0] for shape in shapes)


def _call_seeded(function: TorchFunction, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    torch.default_generator.manual_seed(0)
    return function(*inputs)


class _Step(NamedTuple):
    """One elementary operation, as it was called. It takes and gives tensors, lists or numbers."""

    operation: "OpOverload"
    arguments: Sequence[Any]
    options: dict[str, Any]
    result: Any

    def changes_nothing(self) -> bool:
        """Whether it views a tensor just as it is, as a fifth of a backward pass's steps do."""
        if not (self.operation.is_view and torch.is_tensor(self.result)):
            return False
        return self.result.is_set_to(self.arguments[0])


class _Recording(torch.nn.Module):
    """The operations of one call, to be done again on other inputs."""

    def __init__(self, function: TorchFunction, example: tuple[Tensor, ...]) -> None:
        # Imported here so that a torch without this private module loses only the speed.
        from torch.utils._python_dispatch import TorchDispatchMode

        super().__init__()
        steps: list[_Step] = []

        class Recorder(TorchDispatchMode):
            @classmethod
            def _should_skip_dynamo(cls) -> bool:
                return False  # spares the import of torch's compiler

            def __torch_dispatch__(
                self,
                func: "OpOverload",
                _types: object,
                args: Sequence[object],
                kwargs: dict[str, object] | None = None,
            ) -> object:
                options = kwargs or {}
                result = func(*args, **options)
                steps.append(_Step(func, args, options, result))
                return result

        with Recorder():
            self._results = function(*example)
        self._example = example
        self._steps = steps

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Do the recorded steps on these inputs, for `torch.jit.trace` to see."""
        # For each tensor of the recorded call, by its identity, the one that now takes its place.
        counterparts: dict[int, Tensor] = {}

        def pair(old: Any, new: Any) -> None:
            if isinstance(old, list | tuple):
                for old_part, new_part in zip(old, new, strict=True):
                    pair(old_part, new_part)
            else:
                counterparts[id(old)] = new

        def current(old: Any) -> Any:
            """What now stands for a recorded value. A tensor that no input led to stays."""
            if isinstance(old, list | tuple):
                return type(old)(map(current, old))
            return counterparts.get(id(old), old) if torch.is_tensor(old) else old

        pair(self._example, inputs)
        for step in self._steps:
            arguments = current(step.arguments)
            if step.changes_nothing():
                pair(step.result, arguments[0])
            else:
                options = {name: current(value) for name, value in step.options.items()}
                pair(step.result, step.operation(*arguments, **options))
        return current(self._results)
