"""Start a chain afresh if it settled in a mode that holds none of the posterior's mass.

Random starts let chains find different modes. But many programs also have traps: a differential
equation fitted with the wrong period, or a series whose errors only just fail to explode. A chain
may stay in such a mode for thousands of draws, though exact draws would never fall there.

A low density does not show a trap, since a wide mode can be low and still heavy. So masses are
compared. With q a normal fitted to a region, and H its entropy:

    log mass ≥ E[log p] + H   over draws of q, as for any q (the ELBO)
    log mass ≤ E[log p] + H   over a chain's draws, since q has the most H for their covariance

A chain is trapped only if the most that its region can hold is nothing beside the least that the
highest region holds. Chains in modes that both matter are left to disagree, for R-hat to report.
In case all chains share one trap, the survey's heaviest mode is compared with them too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import counted
from harness.core.cost import spend
from harness.core.search.mode import Mode, Searchable
from harness.core.search.survey import Survey

from .divergences import Transitions

_NEGLIGIBLE = 20  # in log mass: 2 parts in a billion, which leaves room for the bounds' own noise
_DRAWS_A_PARAMETER = 10  # a shorter chain does not show its covariance
_OPENING_DRAWS = 20
_SPARE_STARTS_A_CHAIN = 3
_ELBO_DRAWS = 100


class Untrapped(NamedTuple):
    """The chains that are kept."""

    chains: list[Transitions]
    note: str = ""  # what was done, for the user
    has_failed: bool = False  # whether some are still trapped, when the spare starts ran out


class _Region(NamedTuple):
    """A part of the posterior, and the normal `mean + root @ z` that stands for it."""

    level: float  # its typical log density
    mean: Array  # (parameters,)
    root: Array  # (parameters, parameters), triangular

    @property
    def entropy(self) -> float:
        """Of the normal: log det root + d/2 log(2πe). It is −∞ for a chain that never moved."""
        with np.errstate(divide="ignore"):
            log_determinant = np.log(np.abs(np.diag(self.root))).sum()
        return log_determinant + len(self.mean) / 2 * np.log(2 * np.pi * np.e)


def run_untrapped(
    survey: Survey,
    new_chain: Callable[[], Transitions],
    rng: np.random.Generator,
    *,
    count: int,
    draws: int,
) -> Untrapped:
    """Run `count` chains, and replace those that are trapped.

    `new_chain` runs one from a fresh random start, and keeps `draws` of its draws.
    Networks are left alone: their chains are expected to settle in unlike modes.
    """
    problem = survey.problem
    chains = [new_chain() for _ in range(count)]
    is_network = problem.model.has_mirrored_modes or not problem.model.has_own_units
    if is_network or draws < _DRAWS_A_PARAMETER * problem.model.n_parameters:
        return Untrapped(chains)

    regions = [_region_of(chain) for chain in chains]
    highest = _highest_region(regions, survey.heaviest)
    if not any(_lies_far_below(region, highest) for region in regions):
        return Untrapped(chains)
    least_log_mass = _elbo(problem, highest, rng)

    def is_trapped(chain: Transitions) -> bool:
        region = _region_of(chain)
        most_log_mass = region.level + region.entropy
        return _lies_far_below(region, highest) and most_log_mass < least_log_mass - _NEGLIGIBLE

    kept = []
    restarts = 0
    for first_try in chains:
        chain = first_try
        while is_trapped(chain) and restarts < _SPARE_STARTS_A_CHAIN * count:
            spend(chain.leapfrogs.sum())  # its draws are lost, and so count as warm-up
            chain = new_chain()
            restarts += 1
        kept.append(chain)

    still_trapped = sum(map(is_trapped, kept))
    return Untrapped(kept, _note(restarts, still_trapped), has_failed=still_trapped > 0)


def _region_of(chain: Transitions) -> _Region:
    """Its level is that of the first draws: a chain that escapes later was tuned for the trap."""
    draws, parameters = chain.theta.shape
    # The energy is −log p plus a kinetic part, whose mean is 1/2 for each parameter.
    level = parameters / 2 - np.mean(chain.energy[:_OPENING_DRAWS])
    mean = chain.theta.mean(axis=0)
    # Unlike a Cholesky factor of the covariance, this exists where that is singular.
    root = np.linalg.qr(chain.theta - mean).R.T / np.sqrt(draws - 1)
    return _Region(float(level), mean, root)


def _highest_region(found: list[_Region], mode: Mode | None) -> _Region:
    """The highest that the chains found, unless the survey's mode lies far above it."""
    highest = max(found, key=lambda region: region.level)
    if mode is None:
        return highest
    level = mode.log_density - len(mode.theta) / 2  # a normal's draws lie so far below its top
    if level <= highest.level + _NEGLIGIBLE:
        return highest
    return _Region(level, mode.theta, mode.root)


def _lies_far_below(region: _Region, highest: _Region) -> bool:
    return region.level < highest.level - _NEGLIGIBLE


def _elbo(problem: Searchable, region: _Region, rng: np.random.Generator) -> float:
    """A lower bound on the log mass. If it is −∞ or NaN, no chain counts as trapped."""
    normals = rng.standard_normal((_ELBO_DRAWS, len(region.mean)))
    density, data = problem.density()
    log_densities = []
    for theta in region.mean + normals @ region.root.T:
        log_density, _ = density.value_and_gradient(theta, data)  # which the survey has compiled
        log_densities.append(log_density)
    spend(_ELBO_DRAWS)
    return float(np.mean(log_densities) + region.entropy)


def _note(restarts: int, still_trapped: int) -> str:
    if still_trapped:
        return (
            f"After {counted(restarts, 'fresh start')}, {counted(still_trapped, 'chain')} still "
            "lay in a mode with next to none of the mass. State the model so that its main mode "
            "lies nearer to 0, or give it priors that rule the other out."
        )
    if restarts:
        return (
            f"{counted(restarts, 'chain')} settled in a mode with next to none of the mass, and "
            "had to be started afresh."
        )
    return ""
