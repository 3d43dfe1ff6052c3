"""Where chains start, in teams that can pool their draws to learn one map and one step size.

Chains in different modes cannot do that, since each mode has a shape of its own.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.core.search.starts import dispersed_starts, start_around
from harness.core.search.survey import Survey

from .whitening import Whitening, scaling, whitening_of_normal

_START_SDS = 2.0  # R-hat assumes starts that are wider than the posterior


class Team(NamedTuple):
    """Chains that are tuned together."""

    theta: Array  # where each stands, (chains, parameters)
    whitening: Whitening


def starting_teams(survey: Survey, chains: int, rng: np.random.Generator) -> list[Team]:
    """One team around each of the survey's main modes, whose curvature gives its first map.

    Without a mode the starts are random. So are a network's, whose survey is a single climb.
    """
    problem = survey.problem
    model = problem.model
    if survey.modes and model.has_own_units:
        modes = survey.main_modes[:chains]
        teams = []
        for mode, members in zip(modes, np.array_split(range(chains), len(modes)), strict=True):
            starts = [start_around(problem, mode, rng, _START_SDS) for _ in members]
            teams.append(Team(np.array(starts), whitening_of_normal(mode.theta, mode.root)))
        return teams

    if survey.heaviest is None:
        whitening = scaling(np.zeros(model.n_parameters), np.ones(model.n_parameters))
    else:
        whitening = whitening_of_normal(survey.heaviest.theta, survey.heaviest.root)
    if model.has_mirrored_modes:  # each chain finds a mode of its own
        return [Team(np.array([problem.starting_point(rng)]), whitening) for _ in range(chains)]
    return [Team(dispersed_starts(problem, chains, rng), whitening)]
