"""Simulated problems of a user's program, each with the parameters that made its data.

A method can be judged by them only if the draws follow the very density that it is given. Each
library's `Process` refuses what it knows to break that, and the draws are then tested themselves.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.base.user_code import explain
from harness.base.wording import percent
from harness.core.model import Model
from harness.core.named_draws import probed, varies
from harness.core.names import element_name
from harness.core.problem import Problem, no_rows
from harness.core.programs.numpyro.on_rows import NumPyroOnRows
from harness.core.programs.numpyro.with_data import NumPyroWithData
from harness.core.programs.pymc import PyMCModel
from harness.core.programs.runner import NEEDS_VALUES
from harness.core.simulation.of_numpyro import NumPyroProcess, NumPyroProcessOnRows
from harness.core.simulation.process import Draw, Process, cannot_simulate
from harness.core.simulation.replica import Formulas, Replica, ReplicaOnRows

LOG_LIKELIHOOD = "log-likelihood"  # its name among the quantities

_TRIAL_DRAWS = 1000  # by which a program is tested before it is used
_TRIAL_TABLES = 10  # of those, for the slower `check_targets`
# JAX draws counts in single precision, which distorts larger ones. To pass over a draw because of
# its data alone changes no posterior, and so no rank.
_LARGEST_COUNT = 1e5
_MOST_WITH_LARGE_COUNTS = 0.5  # as a share of the trial draws, like the next
_MOST_NOT_FINITE = 0.01  # to pass over those does move the ranks, by about their share
_MOST_STANDARD_ERRORS = 6.0  # by which the draws may miss Stein's identity


class Simulation(NamedTuple):
    """A problem whose true parameters are known."""

    problem: Problem
    model: Replica  # that of the problem
    theta: Array  # (parameters,)


class Simulator:
    """Makes problems like a given one, with data that its own program has drawn.

    Raises `InputError`, with the cause and the cure, for a program that it cannot simulate.
    names: of the quantities: every latent scalar that can vary, and last the log-likelihood.
    observed_names: of the sites that get new values.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        with _explaining_failure():
            self._process = _process_of(problem.model)
            example = self._process.draw(seed=0)
            self._formulas = Formulas(problem.model, self._process, example.observed)
            self._check_draws()
        self.observed_names = self._process.observed_names

        probes = probed(problem.model)
        self._can_vary = {site: varies(probes[site]) for site in problem.model.latent_shapes}
        self.names = [
            element_name(site, index.tolist())
            for site, can_vary in self._can_vary.items()
            for index in np.argwhere(can_vary)
        ]
        self.names.append(LOG_LIKELIHOOD)

    def simulate(self, seed: int) -> Simulation:
        """A new problem. Its own seed follows from `seed`, and tells nothing of the truth."""
        draws = (self._process.draw(derive_seed(seed, "data", attempt)) for attempt in count())
        draw = next(filter(self._is_usable, draws))
        own_seed = derive_seed(seed, "fit")
        if not isinstance(self._process, NumPyroProcessOnRows):
            model = Replica(formulas=self._formulas, observed=draw.observed)
            return Simulation(Problem(model=model, seed=own_seed), model, draw.theta)
        x = self._problem.x.copy()  # a method may edit it
        y = self._process.targets(draw)
        model = ReplicaOnRows(formulas=self._formulas, observed=draw.observed, x=x, y=y)
        problem = replace(self._problem, x=x, y=y, model=model, seed=own_seed)
        return Simulation(problem, model, draw.theta)

    def quantities(self, simulation: Simulation, theta: Array) -> Array:
        """The values that `names` names, shape (draws, quantities), at each row of `theta`."""
        values = simulation.model.constrain(theta)
        columns = [values[site][:, can_vary] for site, can_vary in self._can_vary.items()]
        return np.column_stack([*columns, simulation.model.log_likelihood_of_data(theta)])

    def _is_usable(self, draw: Draw) -> bool:
        return not _has_large_counts(draw) and self._gradient(draw) is not None

    def _gradient(self, draw: Draw) -> Array | None:
        """The gradient of a method's log density at the truth. None unless all is finite."""
        model = Replica(formulas=self._formulas, observed=draw.observed)
        density, data = model.density(no_rows(), no_rows())
        value, gradient = density.value_and_gradient(draw.theta, data)
        return gradient if np.isfinite([value, *gradient, *draw.theta]).all() else None

    def _check_draws(self) -> None:
        """Make trial draws, and raise if too many are unusable or they miss the density."""
        usable: list[Draw] = []
        thetas = []
        gradients = []
        n_large = 0
        for seed in range(_TRIAL_DRAWS):
            draw = self._process.draw(seed)
            if _has_large_counts(draw):
                n_large += 1
                continue
            gradient = self._gradient(draw)
            if gradient is not None:
                thetas.append(draw.theta)
                gradients.append(gradient)
                if len(usable) < _TRIAL_TABLES:
                    usable.append(draw)

        n_not_finite = _TRIAL_DRAWS - n_large - len(thetas)
        if n_large > _MOST_WITH_LARGE_COUNTS * _TRIAL_DRAWS:
            raise cannot_simulate(
                f"{percent(n_large / _TRIAL_DRAWS)} of its data sets hold counts above "
                f"{_LARGEST_COUNT:,.0f}, which are not drawn exactly",
                "Narrow the priors, or scale the inputs.",
            )
        if n_not_finite > _MOST_NOT_FINITE * _TRIAL_DRAWS:
            raise cannot_simulate(
                f"in {percent(n_not_finite / _TRIAL_DRAWS)} of the draws from its prior, the "
                "density or its gradient is not finite",
                "Narrow priors such as Gamma(0.001, 0.001), and give each parameter a prior that "
                "keeps to the values it may take.",
            )
        if isinstance(self._process, NumPyroProcessOnRows):
            for draw in usable:
                self._process.check_targets(draw)
        # Passing over large counts selects among the parameters, which the test would show.
        if n_large <= _MOST_NOT_FINITE * _TRIAL_DRAWS:
            _check_against_density(np.array(thetas), np.array(gradients))


def _process_of(model: Model) -> Process:
    """The model as a recipe for data. Raises for a kind that cannot be simulated."""
    if isinstance(model, NumPyroOnRows):
        return NumPyroProcessOnRows(model)
    if isinstance(model, NumPyroWithData):
        return NumPyroProcess(model.call, model.latents)
    if isinstance(model, PyMCModel):
        from harness.core.simulation.of_pymc import PyMCProcess  # PyMC is an extra

        return PyMCProcess(model.code)
    raise cannot_simulate(f"it is {model.summary}", "Write it in NumPyro or PyMC.")


def _has_large_counts(draw: Draw) -> bool:
    counts = [values for values in draw.observed if values.dtype.kind == "i"]
    return any(np.abs(values.astype(float)).max(initial=0) > _LARGEST_COUNT for values in counts)


def _check_against_density(theta: Array, gradients: Array) -> None:
    """Raise if the draws do not follow the density. Both have shape (draws, parameters).

    For draws of p, integrating by parts gives E[f(θ) ∂ log p + ∂f(θ)] = 0 for any bounded f
    (Stein's identity). f = 1 shows a wrong location, and f = tanh a wrong spread.
    """
    centred = theta - np.median(theta, axis=0)
    spread = np.median(np.abs(centred), axis=0)
    squashed = np.tanh(centred / spread)
    for terms in (gradients, squashed * gradients + (1 - squashed**2) / spread):
        # The root of the sum of squares keeps the test safe with heavy tails.
        standard_errors = np.linalg.norm(terms, axis=0)
        if np.any(np.abs(terms.sum(axis=0)) > _MOST_STANDARD_ERRORS * standard_errors):
            raise cannot_simulate(
                "what its distributions draw does not follow its density, as with censored data, "
                "a bound of the data that is a parameter, or a `sample` unlike its `log_prob`",
                "State it with distributions that draw the values which they score.",
            )


@contextmanager
def _explaining_failure() -> Iterator[None]:
    """Turn any error in drawing from the program into a reason why it cannot be simulated."""
    try:
        yield
    except InputError:
        raise
    except NEEDS_VALUES as error:
        raise cannot_simulate(
            "it passes what an observed site returns to NumPy, or to Python's `if`",
            "Use jax.numpy, and jnp.where in place of `if`.",
        ) from error
    except Exception as error:
        raise cannot_simulate(
            f"drawing from it failed with {explain(error)}",
            "Each of its distributions must be proper, and have a way to draw.",
        ) from error
