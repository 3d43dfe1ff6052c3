"""Simulate a PyMC model."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
import pymc
from pymc import pytensorf

from harness.base.tensors import Tensor
from harness.core.programs.density import LogTerms
from harness.core.programs.pymc import Translation, copy_of
from harness.core.simulation.process import (
    Draw,
    Process,
    bare_term,
    improper_prior,
    nothing_observed,
)

_IMPROPER = (pymc.Flat.rv_type, pymc.HalfFlat.rv_type)


class PyMCProcess(Process):
    """The process of a PyMC model.

    PyMC itself draws, and its densities get the observed values as inputs.
    """

    def __init__(self, given: pymc.Model) -> None:
        model = copy_of(given)
        if model.potentials:
            raise bare_term(model.potentials[0].name)
        for variable in model.free_RVs:
            if isinstance(variable.owner.op, _IMPROPER):
                raise improper_prior(variable.name)
        if not model.observed_RVs:
            raise nothing_observed()
        self.observed_names = [variable.name for variable in model.observed_RVs]
        self._free_names = [variable.name for variable in model.free_RVs]

        variables = [*model.free_RVs, *model.observed_RVs]
        self._sample = pytensorf.compile([], variables, mode="FAST_COMPILE")
        self._generators = pytensorf.find_rng_nodes(variables)

        inputs = {variable: variable.type() for variable in model.observed_RVs}
        model.rvs_to_values.update(inputs)
        self._translation = Translation(model, list(inputs.values()))
        self._log_prior = self._translation.log_density(model.free_RVs)
        self._log_likelihood = self._translation.log_density(model.observed_RVs)
        self._theta_of_list = jax.jit(self._theta_of_free_values)

    def draw(self, seed: int) -> Draw:
        pytensorf.reseed_rngs(self._generators, seed)
        values = [np.array(value) for value in self._sample()]
        free = values[: len(self._free_names)]
        observed = tuple(values[len(self._free_names) :])
        with jax.enable_x64(True):
            return Draw(np.array(self._theta_of_list(free, observed)), observed)

    def _theta_of_free_values(self, free: list[Tensor], observed: tuple[Tensor, ...]) -> Tensor:
        """`theta_of`, from a list of the values, since JAX would sort a dict's names."""
        return self.theta_of(dict(zip(self._free_names, free, strict=True)), *observed)

    def log_terms(self, theta: Tensor, *observed: Tensor) -> LogTerms:
        log_likelihood = self._log_likelihood(theta, *observed)
        return LogTerms(self._log_prior(theta, *observed), rows=jnp.atleast_1d(log_likelihood))

    def named_values(self, theta: Tensor, *observed: Tensor) -> Mapping[str, Tensor]:
        return self._translation.named_values(theta, *observed)

    def theta_of(self, values: Mapping[str, Tensor], *observed: Tensor) -> Tensor:
        return self._translation.theta_of(values, *observed)
