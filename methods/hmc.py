"""Hamiltonian Monte Carlo on NumPyro, with paths of random length.

Duane et al. (1987); Neal (2011), "MCMC using Hamiltonian dynamics". It infers any model.

The parameters θ are the position of a particle with a momentum r, a mass matrix M, and the energy

    H(θ, r) = −log p(θ | y) + r' M⁻¹ r / 2

Each draw takes a fresh r ~ N(0, M), and follows the particle by leapfrog steps of size ε:

    r ← r + ε/2 ∇log p(θ | y)
    θ ← θ + ε M⁻¹ r
    r ← r + ε/2 ∇log p(θ | y)

The path's end is accepted with the probability min(1, exp(H at its start − H at its end)). The
steps nearly keep H, so even a distant end is mostly accepted. NumPyro's `HMC` computes all this.

The number of steps is drawn anew for each path, since one of fixed length may come back to where it
began, every time. Where M suits a normal posterior, an orbit takes the time 2π, which is NumPyro's
own length of a path. Here a path takes a random share of that time. ε and M are adapted as for
`nuts`, in `_shared/sampling/hamiltonian.py`, and the chains are diagnosed in the same way.
"""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from numpyro.infer.hmc import HMC, HMCState

from harness import Fit, Problem
from harness.base.tensors import Tensor
from harness.core.cost import counts_evaluations

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.sampling.hamiltonian import hamiltonian_fit
from ._shared.sampling.numpyro_chain import PathRule

_ORBIT = 2 * math.pi
# The most on average. Hidden layers always take so many: they force steps that are short against
# the posterior's width, and no M makes them round.
_LEAPFROGS = 128


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    draws: int | None = None,
    warmup: int = 500,
    chains: int = 4,
    target_accept: float | None = None,
    leapfrogs: int | None = None,
) -> Fit:
    """Sample the posterior.

    Args:
        draws, warmup, chains, target_accept: as for `nuts`.
        leapfrogs: the mean number of steps in a path. By default as many as make half an orbit,
            up to 128; with hidden layers, 128.
    """
    require_positive(leapfrogs=leapfrogs)
    if leapfrogs is None and not problem.model.hidden:
        rule = _RandomLength(_LEAPFROGS, longest_time=_ORBIT)
    else:
        rule = _RandomLength(leapfrogs or _LEAPFROGS)
    return hamiltonian_fit(
        problem,
        rule,
        draws=draws,
        warmup=warmup,
        chains=chains,
        target_accept=target_accept,
    )


@dataclass(frozen=True)
class _RandomLength(PathRule):
    """A path has from 1 to 2 × `mean_leapfrogs` − 1 steps, all equally likely.

    Where those would take more than `longest_time`, the range ends there.
    """

    mean_leapfrogs: int
    longest_time: float = math.inf

    def kernel(self, **settings: object) -> HMC:
        return HMC(**settings)

    def transition(self, kernel: HMC, state: HMCState, share: Tensor) -> HMCState:
        step_size = state.adapt_state.step_size
        most_leapfrogs = jnp.minimum(2 * self.mean_leapfrogs - 1, self.longest_time / step_size)
        leapfrogs = 1 + jnp.floor(share * most_leapfrogs)
        duration = leapfrogs * step_size  # NumPyro takes a time, not a count
        prepared = state._replace(trajectory_length=duration)
        moved = kernel.sample(prepared, model_args=(), model_kwargs={})
        moved = _undone_if_overflowed(state, moved)
        return moved._replace(trajectory_length=state.trajectory_length)


def _undone_if_overflowed(before: HMCState, after: HMCState) -> HMCState:
    """`after`, or if its energy is not finite, a divergence that stays where it was `before`.

    On a diverging path the kinetic energy can overflow to minus infinity, which NumPyro accepts.
    """
    stayed = after._replace(
        z=before.z,
        z_grad=before.z_grad,
        potential_energy=before.potential_energy,
        energy=before.energy,
        diverging=True,
    )
    # The random key is the same in both, and is no array of numbers to choose from.
    chosen = jax.tree.map(
        partial(jnp.where, jnp.isfinite(after.energy)),
        after._replace(rng_key=None),
        stayed._replace(rng_key=None),
    )
    return chosen._replace(rng_key=after.rng_key)
