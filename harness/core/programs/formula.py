"""Separate what a function computes from the data that it computes with.

A user's function takes its rows as NumPy arrays, and may count their groups or transform them with
NumPy. Compiled as it stands, it would hold the rows as constants, and be compiled again for every
repeat. So it is traced with its real rows, and every array that it used becomes an argument.
"""

import math
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import jax.numpy as jnp

from harness.base.seeds import digest
from harness.base.tensors import Tensor

if TYPE_CHECKING:
    from jax.extend.core import Jaxpr
    from jax.tree_util import PyTreeDef

Constants = tuple[Tensor, ...]  # the arrays that a formula takes beside `theta`
_Result = TypeVar("_Result")

# In the compiler's input: what XLA leaves to its libraries or to Python, and an array's shape.
_LIBRARY_CALL = re.compile(r"stablehlo\.(custom_call|sort|fft|cholesky|triangular_solve)|top_k")
_SHAPE = re.compile(r"tensor<((?:\d+x)+)")
_LARGEST_IN_A_KERNEL = 20_000  # entries of an array; beyond that XLA's libraries are as fast


@dataclass(frozen=True)
class Formula:
    """A function of `theta` and of constants. Equal formulas share their compiled code."""

    digest: str
    jaxpr: "Jaxpr" = field(compare=False)  # JAX's record of the operations
    structure: "PyTreeDef" = field(
        compare=False
    )  # of the result, whose arrays `jaxpr` gives as a list
    fits_one_kernel: bool = field(compare=False)  # as `Density.fits_one_kernel` means it

    def __call__(self, theta: Tensor, constants: Constants) -> Any:
        results = _evaluate(self.jaxpr, theta, constants)
        return jax.tree.unflatten(self.structure, results)


def separated(
    function: Callable[..., object], size: int, varying: Constants = ()
) -> tuple[Formula, Constants]:
    """The formula of `function(theta)` in double precision, and the constants that it takes.

    With `varying`, it is that of `function(theta, *varying)`. Those arrays are the last of the
    constants, and others of their shapes may take their place.
    """
    with jax.enable_x64(True):
        theta = jax.ShapeDtypeStruct((size,), float)
        trace = jax.make_jaxpr(with_data_worked_out(function), return_shape=True)
        traced, result = trace(theta, *varying)
        constants = (*traced.consts, *varying)
        structure = jax.tree.structure(result)
        text = _as_text(traced.jaxpr, theta, constants)
    if text is None:  # nothing shows what it holds, so it equals no other
        return Formula(uuid.uuid4().hex, traced.jaxpr, structure, fits_one_kernel=False), constants
    formula = Formula(
        digest=digest(text, str(structure)),
        jaxpr=traced.jaxpr,
        structure=structure,
        fits_one_kernel=_fits_one_kernel(text),
    )
    return formula, constants


def with_data_worked_out(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """`function`, such that tracing it records only the operations that depend on its arguments.

    What depends on the data alone, such as a Poisson's log y!, is computed there and then.
    """

    def of_arguments(*arguments: Tensor) -> _Result:
        with jax.ensure_compile_time_eval():
            return function(*arguments)

    return of_arguments


def _evaluate(jaxpr: "Jaxpr", theta: Tensor, constants: Constants) -> list[Tensor]:
    """Run the operations. `constants` are those that tracing found, and then the varying ones."""
    n_fixed = len(jaxpr.constvars)
    return jax.core.eval_jaxpr(jaxpr, constants[:n_fixed], theta, *constants[n_fixed:])


def _as_text(jaxpr: "Jaxpr", theta: Tensor, constants: Constants) -> str | None:
    """Text that is the same only for the same operations, so that no data can hide in a formula.

    It is the compiler's input, which spells out any numbers that are left, and it covers the
    gradient, since a custom derivative may hold data too. Failing that, it is None.
    """

    def values_and_slopes(point: Tensor, given: Constants) -> object:
        def results(moved: Tensor) -> list[Tensor]:
            return [1.0 * result for result in _evaluate(jaxpr, moved, given)]

        values, pull_back = jax.vjp(results, point)
        return values, pull_back([jnp.ones_like(value) for value in values])

    try:
        text = jax.jit(values_and_slopes, keep_unused=True).lower(theta, constants).as_text()
    except (ValueError, NotImplementedError):  # it has no gradient
        return None
    calls_python = "callback" in text
    return None if calls_python else text


def _fits_one_kernel(text: str) -> bool:
    """Whether the operations in the compiler's input are all small, and all XLA's own."""
    if _LIBRARY_CALL.search(text):
        return False
    shapes = set(_SHAPE.findall(text))  # such as "200x5x"
    sizes = [math.prod(map(int, shape.rstrip("x").split("x"))) for shape in shapes]
    return max(sizes, default=1) <= _LARGEST_IN_A_KERNEL
