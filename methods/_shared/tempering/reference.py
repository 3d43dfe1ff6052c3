"""Where tempering begins: a wide distribution that can be drawn from, with a normalised density.

A prior would do, but a model need not have one, and a vague one lies many stages from the
posterior. So the reference is an equal mixture of parts, one around each mode that is known:

    θ = centre + root t,    with independent Student's t

Each part is several times as wide as its mode, and has heavy tails. So it also reaches modes that
nobody has found, and the draws of a posterior that is far from normal.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from harness import Problem
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.search.survey import Survey

_WIDENING = 4.0  # the stages grow with its log
_DEGREES = 4.0  # of freedom
_LOG_PEAK = float(stats.t.logpdf(0, _DEGREES))
_STARTS = 10  # whose mean is the centre where no mode is known
_REACH = 2.0  # 88% of a t lies within ±2
_RIDGE = 1e-12  # on a correlation matrix, which copies of a few particles leave singular


class Reference(NamedTuple):
    """The mixture. Compiled code can take it as an argument."""

    centres: Tensor  # (parts, parameters)
    roots: Tensor  # (parts, parameters, parameters)
    inverse_roots: Tensor
    log_volumes: Tensor  # log |det root|, (parts,)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Shape (count, parameters)."""
        n_parts, n_parameters = self.centres.shape
        t = rng.standard_t(_DEGREES, (count, n_parameters))
        return self.placed(t, rng.integers(n_parts, size=count))

    def log_density(self, theta: Tensor) -> Tensor:
        """Of one point, in JAX."""
        t = jnp.einsum("kij,kj->ki", self.inverse_roots, theta - self.centres)
        log_t = _LOG_PEAK - (_DEGREES + 1) / 2 * jnp.log1p(t**2 / _DEGREES)
        of_each_part = log_t.sum(axis=1) - self.log_volumes
        if len(self.centres) == 1:  # whose gradient then takes no log
            return of_each_part[0]
        return jax.nn.logsumexp(of_each_part) - np.log(len(self.centres))

    def placed(self, t: Array, parts: Array) -> Array:
        """θ for each row of t, in the part that `parts` names for that row."""
        in_every_part = self.centres[:, None] + t @ self.roots.mT
        return in_every_part[parts, np.arange(len(t))]

    def standardised(self, theta: Array) -> Array:
        """The t of each row in every part, shape (parts, rows, parameters)."""
        return (theta - self.centres[:, None]) @ self.inverse_roots.mT

    def covers(self, draws: Array) -> bool:
        """Whether most draws lie within its reach, along every axis of their nearest part."""
        t = self.standardised(draws)
        nearest = np.linalg.norm(t, axis=2).argmin(axis=0)
        distances = np.abs(t[nearest, np.arange(len(draws))])
        return bool(np.median(distances, axis=0).max() < _REACH)


def first_reference(problem: Problem, survey: Survey) -> Reference:
    """Around the modes that hold real mass or, without any, around the model's random starts."""
    modes = survey.main_modes
    if modes:
        return _widened([mode.theta for mode in modes], [mode.root for mode in modes])
    centre = problem.initial_points(_STARTS).mean(axis=0)
    return _widened([centre], [np.eye(len(centre))])


def reference_around(draws: Array) -> Reference:
    """One part, from the mean and the covariance of these draws."""
    centre = draws.mean(axis=0)
    sds = np.maximum(draws.std(axis=0), _RIDGE)
    scaled = (draws - centre) / sds
    correlations = scaled.T @ scaled / len(draws) + _RIDGE * np.eye(len(centre))
    return _widened([centre], [sds[:, None] * np.linalg.cholesky(correlations)])


def _widened(centres: list[Array], roots: list[Array]) -> Reference:
    wide = _WIDENING * np.array(roots)
    return Reference(
        np.array(centres), wide, np.linalg.inv(wide), np.linalg.slogdet(wide).logabsdet
    )
