"""A PyMC model as a `Model`, through PyMC's own JAX back end."""

from __future__ import annotations

import importlib
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import cloudpickle
import jax
import jax.numpy as jnp

from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.user_code import explaining_failure
from harness.base.wording import listed_quoted
from harness.core.programs.density import LogTerms
from harness.core.programs.layout import Shapes, split, total_size
from harness.core.programs.program import LARGEST_DERIVED, Program, without_rows

if TYPE_CHECKING:
    import pymc
    from pytensor.graph.basic import Variable


class PyMCModel(Program):
    """The model of `Model.from_pymc`.

    `theta` holds its free variables, as PyMC transforms them, in the order of their making.
    """

    summary = "a PyMC model"
    likelihood = "pymc"

    def __init__(self, *, model: pymc.Model) -> None:
        if not hasattr(model, "free_RVs"):
            raise InputError(
                f"from_pymc takes a pymc.Model; got {type(model).__name__}. To get PyMC: "
                "pip install 'bayes-harness[pymc]'."
            )
        if not model.free_RVs:
            raise InputError("The model has no free variable, so there is nothing to infer.")
        discrete = [variable.name for variable in model.discrete_value_vars]
        if discrete:
            raise InputError(
                f"The model has discrete free variables ({listed_quoted(discrete)}), and the "
                "methods take continuous ones only. Sum them out, for instance with pymc.Mixture."
            )
        _import_back_end()
        self._model = copy_of(model)  # `set_data` must not change it later
        with explaining_failure("Translating the PyMC model to JAX"):
            self._translation = Translation(self._model)
            self._log_density = self._translation.log_density()

    def __repr__(self) -> str:
        return "Model.from_pymc(...)"

    def __reduce__(self) -> tuple[object, ...]:
        return partial(PyMCModel, model=self._model), ()

    @property
    def code(self) -> object:
        return self._model

    @property
    def n_parameters(self) -> int:
        return total_size(self._translation.shapes)

    @cached_property
    def latent_shapes(self) -> Shapes:
        with jax.enable_x64(True):
            values = jax.eval_shape(self._named_values, jnp.zeros(self.n_parameters))
        return {variable.name: values[variable.name].shape for variable in self._model.free_RVs}

    def _log_terms(self, theta: Tensor) -> LogTerms:
        return without_rows(self._log_density(theta))

    def _named_values(self, theta: Tensor) -> Mapping[str, Tensor]:
        return self._translation.named_values(theta)

    def _theta_of(self, values: Mapping[str, Tensor]) -> Tensor:
        return self._translation.theta_of(values)


class Translation:
    """A model's graphs as JAX functions of one point.

    Each takes further arrays, one for each of the graphs' `inputs` beside the free variables.
    """

    def __init__(self, model: pymc.Model, inputs: Sequence[Variable] = ()) -> None:
        self._model = model
        self._inputs = inputs
        point = model.initial_point(random_seed=0)
        self.shapes: Shapes = {value.name: point[value.name].shape for value in model.value_vars}
        self._named_variables = [*model.free_RVs, *model.deterministics]
        # These hold arrays, so they cannot be made later, while JAX is tracing.
        self._values = self._of_theta(model.replace_rvs_by_values(self._named_variables))
        self._unconstrained = self._make_unconstrained()

    def log_density(self, variables: Sequence[Variable] | None = None) -> Callable[..., Tensor]:
        """The log density of some random variables, or of all, as a function of `theta`."""
        from pymc.logprob.utils import local_check_parameter_to_ninf_switch
        from pytensor.graph.rewriting.basic import in2out
        from pytensor.graph.rewriting.utils import rewrite_graph

        # An invalid parameter, such as a negative rate, must give −∞. The back end would ignore it.
        rewrite = in2out(local_check_parameter_to_ninf_switch)
        logp = self._model.logp(variables)
        logp = rewrite_graph(logp, include=(), custom_rewrite=rewrite, clone=False)
        outputs = self._of_theta([logp])

        def only_output(theta: Tensor, *further: Tensor) -> Tensor:
            (value,) = outputs(theta, *further)
            return value

        return only_output

    def named_values(self, theta: Tensor, *further: Tensor) -> Mapping[str, Tensor]:
        """The free variables in their own units, and the deterministic ones that are not large."""
        values = self._values(theta, *further)
        return {
            variable.name: value
            for variable, value in zip(self._named_variables, values, strict=True)
            if variable in self._model.free_RVs or jnp.size(value) <= LARGEST_DERIVED
        }

    def theta_of(self, values: Mapping[str, Tensor], *further: Tensor) -> Tensor:
        """The reverse: `theta`, from each free variable's value, in their order."""
        parts = self._unconstrained(*values.values(), *further)
        return jnp.concatenate([jnp.ravel(part) for part in parts])

    def _of_theta(self, outputs: list[Variable]) -> Callable[..., Sequence[Tensor]]:
        """A JAX function that computes these nodes of the graph from `theta`."""
        function = _in_jax([*self._model.value_vars, *self._inputs], outputs)
        return lambda theta, *further: function(*split(theta, self.shapes).values(), *further)

    def _make_unconstrained(self) -> Callable[..., Sequence[Tensor]]:
        """A JAX function from the free variables' values to their parts of `theta`."""
        from pytensor import clone_replace

        outputs = []
        for variable in self._model.free_RVs:
            transform = self._model.rvs_to_transforms[variable]
            if transform is None:
                outputs.append(variable)
            else:
                outputs.append(transform.forward(variable, *variable.owner.inputs))
        given = {variable: variable.type() for variable in self._model.free_RVs}
        return _in_jax([*given.values(), *self._inputs], clone_replace(outputs, given))


def copy_of(model: pymc.Model) -> pymc.Model:
    """A PyMC model that shares nothing with this one."""
    return pickle.loads(cloudpickle.dumps(model))


def _import_back_end() -> None:
    """Import PyMC's JAX back end, and undo its switch of all JAX to double precision.

    That would change other fits' numbers.
    """
    was_double = jax.config.jax_enable_x64
    importlib.import_module("pymc.sampling.jax")
    jax.config.update("jax_enable_x64", was_double)


def _in_jax(inputs: list[Variable], outputs: list[Variable]) -> Callable[..., Sequence[Tensor]]:
    from pymc.sampling.jax import get_jaxified_graph

    with jax.enable_x64(True):
        return get_jaxified_graph(inputs=inputs, outputs=outputs)
