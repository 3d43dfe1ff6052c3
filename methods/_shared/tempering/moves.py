"""Move a cloud of particles so that their distribution, q^(1 − β) p^β, stays as it is.

p is the model's density and q the reference's. A move is one path of Hamiltonian Monte Carlo for
each particle; see `hmc.py`. A cloud can tune that at once, where a chain needs a long warm-up:

- The metric is the whitening that the cloud's positions and gradients give.
- The step size is steered by the share of the last move's paths that were accepted.
- A path lasts a quarter of a swing along the cloud's widest direction, on average.

No path crosses between distant modes, so particles also jump between the reference's parts.

The leapfrog steps are blackjax's. The momenta and the Metropolis tests are left to NumPy, since
blackjax's whole kernel, with its random numbers, takes four times as long to compile.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.integrators import IntegratorState, velocity_verlet

from harness import Problem
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.batches import for_each
from harness.core.cost import spend
from harness.core.density import Data, Density

from ..compilation.compiling import compiled
from ..sampling.whitening import LoopMap, estimated_whitening, scaling
from .reference import Reference

_MOST_LEAPFROGS = 32
_TARGET_ACCEPT = 0.9  # a rejected path leaves copies together, which biases the evidence
_GAIN = 2.0  # how fast the step size is steered
_JITTER = 0.5  # each path's step size is off by up to this share, or all might end where they began
_DIVERGENCE = 1000  # a rise in energy, as in Stan and NumPyro

_Values = TypeVar("_Values")
_Result = TypeVar("_Result")


class Cloud(NamedTuple):
    """Particles, with both log densities and their gradients. Every array has a row a particle."""

    theta: Array
    log_p: Array  # −∞ where the density or its gradient is not finite
    log_q: Array
    gradient_p: Array
    gradient_q: Array

    @property
    def log_ratios(self) -> Array:
        return self.log_p - self.log_q

    def log_densities(self, beta: float) -> Array:
        return _tempered(self.log_q, self.log_p, beta)

    def gradients(self, beta: float) -> Array:
        return _tempered(self.gradient_q, self.gradient_p, beta)

    def take(self, rows: Array) -> "Cloud":
        return Cloud(*(values[rows] for values in self))


class Moved(NamedTuple):
    """The cloud after a move, and what each particle's path tells."""

    cloud: Cloud
    acceptance: Array  # the probability with which its end was accepted
    diverged: Array


class _Paths(NamedTuple):
    """What the compiled paths need, besides their starts."""

    beta: float
    reference: Reference
    whitening: LoopMap
    step_sizes: Array  # one for each particle
    leapfrogs: int


class _Sweep(NamedTuple):
    """How compiled code goes through the particles. All that it depends on, besides the shapes."""

    density: Density
    in_turn: bool  # one after another, within one kernel; otherwise all at once

    def over(
        self, function: Callable[[_Values], _Result], particles: _Values, data: Data
    ) -> _Result:
        if self.in_turn:
            return jax.lax.map(function, particles)
        return for_each(function, particles, data)


class Mover:
    """Moves one island's particles, and keeps its tuning. Use it in JAX's double precision."""

    def __init__(self, problem: Problem, reference: Reference, rng: np.random.Generator) -> None:
        density, self._data = problem.density()
        # Particles share their products with the data, but each has hidden units of its own.
        in_turn = bool(problem.model.hidden) and density.fits_one_kernel(self._data.n_rows)
        self._sweep = _Sweep(density, in_turn)
        self._reference = reference
        self._rng = rng
        n_parameters = reference.centres.shape[1]
        self._whitening = scaling(reference.centres[0], np.linalg.norm(reference.roots[0], axis=1))
        self._step_size = n_parameters**-0.25  # which suits a standard normal (Neal 2011)

    def cloud_at(self, theta: Array) -> Cloud:
        spend(len(theta))
        evaluated = _EVALUATE[self._sweep.in_turn](self._sweep, theta, self._reference, self._data)
        return Cloud(*map(np.asarray, evaluated))

    def move(self, cloud: Cloud, beta: float) -> Moved:
        """A jump, a path, and a new step size for the next. β must be above 0."""
        with np.errstate(all="ignore"):  # a path that diverges may overflow
            moved = self._after_paths(self._after_jumps(cloud, beta), beta)
        self._step_size *= math.exp(_GAIN * (moved.acceptance.mean() - _TARGET_ACCEPT))
        return moved

    def _after_paths(self, cloud: Cloud, beta: float) -> Moved:
        """Follow a path from each particle, with a fresh momentum, in whitened coordinates u."""
        gradients = cloud.gradients(beta)
        whitening = estimated_whitening(cloud.theta[None], gradients[None], self._whitening)
        self._whitening = whitening
        u = whitening.to_u(cloud.theta)
        starts = IntegratorState(
            position=u,
            momentum=self._rng.standard_normal(u.shape),
            logdensity=cloud.log_densities(beta),
            logdensity_grad=whitening.gradient_to_u(gradients),
        )

        widest_sd = math.sqrt(np.linalg.eigvalsh(u.T @ u / len(u)).max())
        duration = math.pi / 2 * max(widest_sd, 1)
        leapfrogs = math.ceil(min(duration / self._step_size, _MOST_LEAPFROGS))
        step_sizes = self._step_size * self._rng.uniform(1 - _JITTER, 1 + _JITTER, len(u))
        paths = _Paths(beta, self._reference, whitening.for_loops(), step_sizes, leapfrogs - 1)
        spend(len(u) * paths.leapfrogs)
        ends = _FOLLOW[self._sweep.in_turn](self._sweep, starts, paths, self._data)
        position, momentum, gradient = map(np.asarray, ends)

        # The last step is taken here, since its end needs p and q apart.
        half_steps = step_sizes[:, None] / 2
        momentum = momentum + half_steps * gradient
        offered = self.cloud_at(whitening.to_theta(position + 2 * half_steps * momentum))
        momentum = momentum + half_steps * whitening.gradient_to_u(offered.gradients(beta))

        energy_before = _kinetic_energy(starts.momentum) - starts.logdensity
        energy_after = _kinetic_energy(momentum) - offered.log_densities(beta)
        rises = np.nan_to_num(energy_after - energy_before, nan=np.inf)
        acceptance = np.exp(np.minimum(-rises, 0))
        return Moved(self._tested(cloud, offered, acceptance), acceptance, rises > _DIVERGENCE)

    def _after_jumps(self, cloud: Cloud, beta: float) -> Cloud:
        """Offer each particle the place in one part of the reference that it has in another.

        The pair of parts is drawn blindly, so the way back is as likely as the way there.
        """
        reference = self._reference
        n_parts = len(reference.centres)
        if n_parts == 1:
            return cloud
        count = len(cloud.theta)
        origins = self._rng.integers(n_parts, size=count)
        goals = (origins + self._rng.integers(1, n_parts, size=count)) % n_parts
        t = reference.standardised(cloud.theta)[origins, np.arange(count)]
        offered = self.cloud_at(reference.placed(t, goals))

        log_jacobian = reference.log_volumes[goals] - reference.log_volumes[origins]
        gain = offered.log_densities(beta) - cloud.log_densities(beta)
        return self._tested(cloud, offered, np.exp(gain + log_jacobian))

    def _tested(self, cloud: Cloud, offered: Cloud, acceptance: Array) -> Cloud:
        """The Metropolis test: each particle takes its offered place with this probability."""
        count = len(acceptance)
        is_accepted = self._rng.random(count) < acceptance
        both = Cloud(*map(np.concatenate, zip(cloud, offered, strict=True)))
        return both.take(np.arange(count) + np.where(is_accepted, count, 0))


def _tempered(of_q: Tensor, of_p: Tensor, beta: float) -> Tensor:
    """The log of q^(1 − β) p^β, or its gradient."""
    return (1 - beta) * of_q + beta * of_p


def _kinetic_energy(momentum: Tensor) -> Tensor:
    return (momentum**2).sum(axis=-1) / 2


def _evaluate(sweep: _Sweep, theta: Tensor, reference: Reference, data: Data) -> Cloud:
    def at(point: Tensor) -> Cloud:
        log_p, gradient_p = jax.value_and_grad(sweep.density.log_density)(point, data)
        log_q, gradient_q = jax.value_and_grad(reference.log_density)(point)
        is_usable = jnp.isfinite(log_p) & jnp.isfinite(gradient_p).all()
        log_p = jnp.where(is_usable, log_p, -jnp.inf)
        return Cloud(point, log_p, log_q, jnp.where(is_usable, gradient_p, 0), gradient_q)

    return sweep.over(at, theta, data)


def _follow(
    sweep: _Sweep, starts: IntegratorState, paths: _Paths, data: Data
) -> tuple[Tensor, Tensor, Tensor]:
    """Each particle's position, momentum and gradient after the steps.

    The log density is left out, which spares every step its logs.
    """

    def log_density(u: Tensor) -> Tensor:
        theta = paths.whitening.to_theta(u)
        log_q = paths.reference.log_density(theta)
        return _tempered(log_q, sweep.density.log_density(theta, data), paths.beta)

    leapfrog = velocity_verlet(log_density, _kinetic_energy)

    def follow_one(particle: tuple[IntegratorState, Tensor]) -> IntegratorState:
        start, step_size = particle
        return jax.lax.fori_loop(0, paths.leapfrogs, lambda _, at: leapfrog(at, step_size), start)

    ends = sweep.over(follow_one, (starts, paths.step_sizes), data)
    return ends.position, ends.momentum, ends.logdensity_grad


# By `_Sweep.in_turn`.
_EVALUATE = {True: compiled(_evaluate), False: compiled(_evaluate, as_one_kernel=False)}
_FOLLOW = {True: compiled(_follow), False: compiled(_follow, as_one_kernel=False)}
