"""Run chains of blackjax's NUTS on u, where θ = m + L u, with one map and one step size for all.

One compiled loop serves the warm-up and the sampling. The map, the number of draws and whether the
step size adapts are its arguments.
"""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import DualAveragingAdaptationState, dual_averaging_adaptation
from blackjax.mcmc import nuts
from blackjax.mcmc.hmc import HMCState

from harness import Problem
from harness.base.arrays import Array
from harness.base.tensors import Key, Tensor
from harness.core.cost import spend
from harness.core.density import Data, Density

from ..compilation.compiling import compiled
from ..compilation.keys import draw_seed, quick_key
from .divergences import Transitions
from .whitening import LoopMap, Whitening

BLOCK_DRAWS = 250  # of each chain: the most for one call of the compiled loop
_LARGEST_STEP = 2.0  # leapfrog steps on a standard normal are unstable from here on

_Tuning: TypeAlias = DualAveragingAdaptationState


class Draws(NamedTuple):
    """A stretch of all chains. The shapes begin (chains, draws)."""

    transitions: Transitions
    gradients: Tensor  # of the log density, with a last axis of parameters


class _Sampler(NamedTuple):
    """All that the compiled loop depends on, besides the shapes of its arrays."""

    density: Density
    max_depth: int


class _Orders(NamedTuple):
    """What one call of the loop is to do."""

    seed: Tensor
    count: Tensor  # of draws
    adapts: Tensor  # whether the step size is tuned, or stays as it is
    target_accept: Tensor


class _Block(NamedTuple):
    """The loop's state, of one chain or of all. Positions and gradients are those of u."""

    point: HMCState
    tuning: _Tuning
    draws: Draws  # with room for `BLOCK_DRAWS`


class WhitenedChains:
    """Chains that go on from where they stand. Their `whitening` and `step_size` may be set.

    Args:
        starts: shape (chains, parameters).
        whitening: the first map.
        max_depth: the most doublings of a path.
    """

    def __init__(
        self,
        problem: Problem,
        starts: Array,
        whitening: Whitening,
        max_depth: int,
        rng: np.random.Generator,
    ) -> None:
        self.whitening = whitening
        # A standard normal's best step shrinks at this rate with its dimension (Neal 2011).
        self.step_size = starts.shape[1] ** -0.25

        density, self._data = problem.density()
        self._sampler = _Sampler(density, max_depth)
        is_small = density.fits_one_kernel(self._data.n_rows)
        self._run_block = _AS_ONE_KERNEL if is_small else _WITH_LIBRARIES
        self._rng = rng

        evaluated = [density.value_and_gradient(start, self._data) for start in starts]
        spend(len(starts))
        log_densities, gradients = map(np.array, zip(*evaluated, strict=True))
        self._points = HMCState(starts, log_densities, gradients)

    def __len__(self) -> int:
        return len(self._points.position)

    def tune(self, count: int, target_accept: float) -> Draws:
        """So many draws of each chain, while dual averaging adapts the step size.

        The chains take turns in one run of it, so each need give it only a few draws.
        """
        draws, tuning = self._advance(count, adapts=True, target_accept=target_accept)
        self.step_size = min(float(np.exp(tuning.log_step_size_avg)), _LARGEST_STEP)
        return draws

    def sample(self, count: int) -> Draws:
        """So many draws of each chain, at the step size as it stands."""
        draws, _ = self._advance(count, adapts=False, target_accept=0.0)
        return draws

    def _advance(self, count: int, adapts: bool, target_accept: float) -> tuple[Draws, _Tuning]:
        tuning = _tuning_from(self.step_size)
        blocks = []
        for done in range(0, count, BLOCK_DRAWS):
            size = min(BLOCK_DRAWS, count - done)
            orders = _Orders(draw_seed(self._rng), size, adapts, float(target_accept))
            draws, tuning = self._advance_one_block(tuning, orders)
            blocks.append(draws)
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *blocks), tuning

    def _advance_one_block(self, tuning: _Tuning, orders: _Orders) -> tuple[Draws, _Tuning]:
        """The chains go from θ to u before the loop, and back after it."""
        whitening = self.whitening
        starts = self._points._replace(
            position=whitening.to_u(self._points.position),
            logdensity_grad=whitening.gradient_to_u(self._points.logdensity_grad),
        )
        with jax.enable_x64(True):
            block = self._run_block(
                self._sampler, self._data, whitening.for_loops(), starts, tuning, orders
            )
        block = jax.tree.map(np.asarray, block)

        of_u = jax.tree.map(lambda values: values[:, : orders.count], block.draws)
        spend(of_u.transitions.leapfrogs.sum())
        theta = whitening.to_theta(of_u.transitions.theta)
        gradients = whitening.gradient_to_theta(of_u.gradients)
        self._points = HMCState(theta[:, -1], block.point.logdensity, gradients[:, -1])
        return Draws(of_u.transitions._replace(theta=theta), gradients), block.tuning


def _tuning_from(step_size: float) -> _Tuning:
    """Dual averaging that starts at this step size, and is drawn towards it.

    blackjax's own start aims ten times higher, as suits a step size of which nothing is known.
    """
    log_step = np.log(step_size)
    return DualAveragingAdaptationState(
        log_step_size=log_step,
        log_step_size_avg=log_step,
        step=np.int64(1),
        avg_error=np.float64(0),
        mu=log_step,
    )


def _run_block(
    sampler: _Sampler,
    data: Data,
    whitening: LoopMap,
    starts: HMCState,
    tuning: _Tuning,
    orders: _Orders,
) -> _Block:
    """`orders.count` draws of each chain. One chain follows another, and takes over its tuning."""
    n_chains, n_parameters = starts.position.shape
    kernel = nuts.build_kernel()
    unit_metric = jnp.ones(n_parameters)
    _, tuned, _ = dual_averaging_adaptation(orders.target_accept)

    def log_density(u: Tensor) -> Tensor:  # the map's Jacobian is a constant
        return sampler.density.log_density(whitening.to_theta(u), data)

    def draw(block: _Block, row: Tensor, key: Key) -> _Block:
        step_size = jnp.exp(block.tuning.log_step_size)
        point, path = kernel(
            key, block.point, log_density, step_size, unit_metric, sampler.max_depth
        )
        tuning = jax.tree.map(
            lambda new, old: jnp.where(orders.adapts, new, old),
            tuned(block.tuning, path.acceptance_rate),
            block.tuning,
        )
        transition = Transitions(
            point.position, path.is_divergent, path.num_integration_steps, path.energy
        )
        new = Draws(transition, point.logdensity_grad)
        draws = jax.tree.map(lambda rows, value: rows.at[row].set(value), block.draws, new)
        return _Block(point, tuning, draws)

    def run_chain(
        tuning: _Tuning, chain: tuple[HMCState, Key]
    ) -> tuple[_Tuning, tuple[HMCState, Draws]]:
        start, keys = chain
        first = _Block(start, tuning, _no_draws(n_parameters))
        last = jax.lax.fori_loop(0, orders.count, lambda row, at: draw(at, row, keys[row]), first)
        return last.tuning, (last.point, last.draws)

    keys = jax.random.split(quick_key(orders.seed), (n_chains, BLOCK_DRAWS))
    tuning, (points, draws) = jax.lax.scan(run_chain, tuning, (starts, keys))
    return _Block(points, tuning, draws)


def _no_draws(n_parameters: int) -> Draws:
    """The room for one chain's block."""
    vectors = jnp.zeros((BLOCK_DRAWS, n_parameters))
    transitions = Transitions(
        theta=vectors,
        diverged=jnp.zeros(BLOCK_DRAWS, bool),
        leapfrogs=jnp.zeros(BLOCK_DRAWS, int),
        energy=jnp.zeros(BLOCK_DRAWS),
    )
    return Draws(transitions, gradients=vectors)


_AS_ONE_KERNEL = compiled(_run_block)
_WITH_LIBRARIES = compiled(_run_block, as_one_kernel=False)
