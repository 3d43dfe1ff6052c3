"""A NumPyro function of any signature, with its data, as a `Model`."""

from collections.abc import Mapping
from functools import cached_property, partial

import jax.numpy as jnp

from harness.base.tensors import Tensor
from harness.core.programs.arguments import checked_data, refuse_missing_observations
from harness.core.programs.copying import Function
from harness.core.programs.density import LogTerms
from harness.core.programs.layout import Shapes, split
from harness.core.programs.numpyro import tracing
from harness.core.programs.numpyro.latents import Latents
from harness.core.programs.numpyro.supports import check_supports
from harness.core.programs.program import LARGEST_DERIVED, Program, without_rows
from harness.core.programs.runner import Runner


class NumPyroWithData(Program):
    """The program is `function(**data)`."""

    summary = "a NumPyro function"
    likelihood = "numpyro"

    def __init__(self, *, function: Function, data: Mapping[str, object]) -> None:
        self._function = function
        self._data = checked_data(function, data)
        self._runner = Runner(function)
        self.call = partial(self._runner, **self._data)

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", self._function)
        return f"Model.from_numpyro({name}, data=...)"

    def __reduce__(self) -> tuple[object, ...]:
        return partial(NumPyroWithData, function=self._function, data=self._data), ()

    @property
    def code(self) -> object:
        return self._function, self._data

    @property
    def n_parameters(self) -> int:
        return self.latents.size

    @property
    def latent_shapes(self) -> Shapes:
        return self.latents.own_shapes

    @cached_property
    def latents(self) -> Latents:
        return self._runner.for_the_first_time(self._find_latents)

    def _find_latents(self) -> Latents:
        trace = tracing.first_run(self.call)
        observes = any(map(tracing.is_observed, trace.values()))
        names = [name for name, site in trace.items() if tracing.is_latent(site)]
        refuse_missing_observations(self._function, self._data, names, observes)
        return Latents.of(trace)

    def _trace(self, theta: Tensor) -> tracing.Trace:
        return tracing.run(self.call, split(jnp.asarray(theta), self.latents.shapes))

    def _check(self) -> None:
        check_supports(self._trace, self.n_parameters)
        super()._check()

    def _log_terms(self, theta: Tensor) -> LogTerms:
        trace = self._trace(theta)
        jacobian = tracing.log_jacobian(trace, split(theta, self.latents.shapes))
        return without_rows(jacobian + tracing.log_density(trace))

    def _named_values(self, theta: Tensor) -> Mapping[str, Tensor]:
        return tracing.named_values(self._trace(theta), LARGEST_DERIVED)

    def _theta_of(self, values: Mapping[str, Tensor]) -> Tensor:
        return tracing.unconstrained_theta(self.call, values)
