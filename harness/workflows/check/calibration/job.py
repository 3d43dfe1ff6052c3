"""One simulation: draw a data set, fit it, and rank the truth among the fit's draws."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.base.seeds import derive_seed
from harness.core.fit import Fit
from harness.core.simulation.simulator import Simulation, Simulator
from harness.execution.fits.fitting import call_method, problem_of
from harness.execution.fits.global_state import as_in_a_run, seed_globals
from harness.execution.fits.task_archive import task_from_bytes
from harness.execution.job import Channel
from harness.plugins.source import Source
from harness.stats.posteriors.simulated_ranks import (
    FEWEST_RANKED,
    rank_scores,
    spread_sample,
    thinned,
)

_MOST_EXAMINED = 999  # of a fit's draws; with the truth they fill whole blocks of `constrain`


class Ranked(NamedTuple):
    """Where the truth lies among the draws of one fit."""

    scores: Array  # the normal score of the truth's rank, for each quantity
    draws: int  # among which it was ranked
    warning: str | None  # the fit's note, if it was marked as not converged


@dataclass(frozen=True)
class SimulationJob:
    """A worker's job of one simulation.

    It sends the quantities' `names`, the `observed` sites, and what was `ranked` or why the method
    `declined`. For a model that cannot be simulated, it sends only why that is `refused`.
    """

    task: bytes
    method: Source
    options: dict[str, Any]
    seed: int

    def perform(self, channel: Channel) -> None:
        try:
            simulator = _simulator_of(self.task)
        except InputError as refusal:
            channel.send("refused", str(refusal))
            return
        channel.send("names", simulator.names)
        channel.send("observed", simulator.observed_names)

        simulation = simulator.simulate(self.seed)
        try:
            with as_in_a_run(self.method) as function:
                seed_globals(simulation.problem.seed)
                fit = call_method(function, simulation.problem, self.options)
            channel.send("ranked", rank_truth(simulator, simulation, fit))
        except Unsupported as reason:
            channel.send("declined", str(reason))


def rank_truth(simulator: Simulator, simulation: Simulation, fit: Fit) -> Ranked:
    """Rank each quantity's true value among the fit's draws. Raises `Unsupported` without any."""
    if fit.own_model or fit.weights is None or len(fit.weights) < FEWEST_RANKED:
        raise Unsupported(
            f"Calibration needs at least {FEWEST_RANKED} posterior draws of the model, as "
            "Fit.from_draws returns them."
        )

    rng = np.random.default_rng(derive_seed(simulation.problem.seed, "ranks"))
    examined = spread_sample(fit.weights, _MOST_EXAMINED, rng)
    # The truth goes the same way as the draws, so that both are rounded alike.
    values = simulator.quantities(simulation, np.vstack([simulation.theta, examined]))
    values = np.where(np.isnan(values), -np.inf, values)  # an impossible draw is the least likely

    truth = values[0]
    draws = thinned(values[1:], rng)
    warning = None if fit.converged else str(fit.note)
    return Ranked(rank_scores(truth, draws, rng), len(draws), warning)


@lru_cache(maxsize=1)  # a worker makes it once, for all its simulations
def _simulator_of(task: bytes) -> Simulator:
    return Simulator(problem_of(task_from_bytes(task), seed=0))
