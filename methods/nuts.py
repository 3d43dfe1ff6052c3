"""The No-U-Turn sampler on NumPyro, with several chains, R-hat, ESS and divergences.

Hoffman and Gelman (2014), "The No-U-Turn Sampler". It infers any model, noise included.

It is Hamiltonian Monte Carlo, which `hmc.py` explains, with no length of path to choose. Each draw
starts with a fresh momentum r, and grows a path of leapfrog steps by doubling it, forwards or
backwards in time at random. The doubling stops once the path, or a part of it, turns back on
itself. For its ends θ⁻ and θ⁺, the paper's test of that is

    (θ⁺ − θ⁻) · r⁻ < 0   or   (θ⁺ − θ⁻) · r⁺ < 0

The next draw is one of the path's points. NumPyro's `NUTS` computes all this, in the later form of
Betancourt (2017): the test takes the sum of the path's momenta for θ⁺ − θ⁻, and points are weighted
by exp(−energy).

`_shared/sampling/hamiltonian.py` runs the chains, and adapts their step size and mass matrix.
`_shared/sampling/traps.py` starts a program's chain afresh if it settled in a mode of no mass.
`_shared/sampling/divergences.py` decides whether the fit is marked as not converged.
"""

from dataclasses import dataclass

from numpyro.infer import NUTS

from harness import Fit, Problem
from harness.base.arrays import Array
from harness.core.cost import counts_evaluations

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.sampling.divergences import depth_limit_cure
from ._shared.sampling.hamiltonian import hamiltonian_fit
from ._shared.sampling.numpyro_chain import PathRule


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    draws: int | None = None,
    warmup: int = 500,
    chains: int = 4,
    target_accept: float | None = None,
    max_depth: int = 10,
) -> Fit:
    """Sample the posterior.

    Args:
        draws: kept of each chain; 500, or 1,000 where the model may have a funnel.
        warmup: the draws before those, during which each chain adapts.
        chains: each starts from a random point of its own.
        target_accept: the mean probability of acceptance; a higher one gives shorter steps.
            0.8, or 0.95 where the model may have a funnel.
        max_depth: the most doublings of a path, which then has 2^max_depth − 1 steps.
    """
    require_positive(max_depth=max_depth)
    return hamiltonian_fit(
        problem,
        _UntilUTurn(max_depth),
        draws=draws,
        warmup=warmup,
        chains=chains,
        target_accept=target_accept,
    )


@dataclass(frozen=True)
class _UntilUTurn(PathRule):
    """A path doubles until it turns back, or has doubled `max_depth` times."""

    max_depth: int

    def kernel(self, **settings: object) -> NUTS:
        return NUTS(max_tree_depth=self.max_depth, **settings)

    def cure(self, leapfrogs: Array) -> str:
        return depth_limit_cure(leapfrogs, self.max_depth)
