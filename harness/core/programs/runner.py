"""Call a user's JAX code with NumPy's arrays, in either precision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from harness.base.errors import InputError
from harness.base.user_code import explaining_failure
from harness.core.programs.copying import Function, with_own_arrays

Result = TypeVar("Result")

# What JAX raises where code asks for the value of an array that is only being traced.
NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


class Runner:
    """A user's function, to be called in whichever precision JAX has at the time.

    Each precision has a copy of the function, and each call copies of its arrays. `copying.py`
    says why.
    """

    def __init__(self, function: Function) -> None:
        self._by_precision = {is_double: with_own_arrays(function) for is_double in (False, True)}
        self._passes_numpy = True

    def __call__(self, *arguments: object, **named: object) -> Any:
        function = self._by_precision[bool(jax.config.jax_enable_x64)]
        passed = {name: self._as_passed(value) for name, value in named.items()}
        return function(*map(self._as_passed, arguments), **passed)

    def for_the_first_time(self, inspect: Callable[[], Result]) -> Result:
        """Run what first calls the function, and learn from it which arrays the function takes."""
        with jax.enable_x64(True), explaining_the_models_errors():
            try:
                return inspect()
            except NEEDS_VALUES:  # `scan` indexes the data by its step, which NumPy's do not allow
                self._passes_numpy = False
                return inspect()

    def _as_passed(self, value: Any) -> object:
        """An argument with a copy of each array in it, as NumPy's or as JAX's."""
        if type(value) is dict:
            return {key: self._as_passed(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._as_passed, value))
        if not isinstance(value, np.ndarray):
            return value
        return value.copy() if self._passes_numpy else jnp.asarray(value.copy())


@contextmanager
def explaining_the_models_errors() -> Iterator[None]:
    """Turn an error of the user's model into one message, with a cure where JAX is the cause."""
    with explaining_failure("The model"):
        try:
            yield
        except NEEDS_VALUES as error:
            raise InputError(
                "The model passes a latent value to NumPy, or to Python's `if`, `int` or `float`, "
                "which JAX cannot differentiate. Use jax.numpy, and jnp.where in place of `if`."
            ) from error
