"""An equal mixture of normals a point, as posterior draws of a regression model give."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array, as_floats, row_blocks
from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.predictives.interface import Predictive
from harness.predictives.normal import check_sd
from harness.predictives.parts.distances import CompactQuantiles
from harness.predictives.parts.draws import (
    as_draws,
    at_position,
    crps_of_draws,
    pack_draws,
    unpack_draws,
)
from harness.predictives.parts.names import matched, stated_names
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.repairs import QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.parts.uncertainty import Uncertainty
from harness.predictives.parts.views import Points
from harness.predictives.univariates.normals import (
    NormalMixtureUnivariate,
    log_density_in_mixture,
    score_in_mixture,
)

_FEWEST_DRAWS = 500
_DRAWS_BEYOND_INTERVAL = 10


@dataclass(frozen=True, eq=False, init=False)
class NormalMixture(Predictive):
    """An equal mixture of normals a point, such as one normal for each posterior draw.

    Args:
        means: shape (points, components).
        sd: a scalar, or shape (points, components), (points, 1) or (1, components). It is kept
            2-D, in the shape given.

    >>> noise = np.array([0.1, 0.2, 0.3])
    >>> len(harness.NormalMixture(np.zeros((5, 3)), noise[None, :]))
    5
    """

    takes_any_shape = True

    means: Array
    sd: Array

    def __init__(self, means: Any, sd: Any) -> None:
        order = matched(stated_names(sd), stated_names(means))
        means = as_draws(means, "means", least=1)
        sd = as_floats(sd, "sd", keep_single=True)
        if order is not None:  # both name their components
            sd = sd[:, order]
        if sd.ndim == 1:
            raise InputError(
                "A mixture's 1-D sd is ambiguous. Pass sd[:, None] for one sd a point, "
                "or sd[None, :] for one sd a component."
            )
        if sd.ndim > 2 or any(a not in (1, b) for a, b in zip(sd.shape, means.shape, strict=False)):
            raise InputError(f"sd of shape {sd.shape} does not fit means of shape {means.shape}.")
        self._check(np.isfinite(means), means, "means must be finite")
        check_sd(self, sd, len(means))
        self._set(means=means, sd=np.atleast_2d(sd))

    def _take(self, rows: Array) -> Self:
        means, sd = self._components(rows)
        return self._with(means=sealed(means), sd=sealed(sd))

    def as_univariate(self) -> NormalMixtureUnivariate:
        return NormalMixtureUnivariate(self.means, self.sd)

    def _quantile(self, levels: Array) -> Array:
        return self.as_univariate().quantiles(levels).T

    def _cdf(self, y: Array) -> Array:
        return ndtr((y[:, None] - self.means) / self.sd).mean(axis=1)

    def rescaled(self, shift: float, scale: float) -> "NormalMixture":
        wide = np.float64(scale)  # lifts float32 to float64, in which a large shift loses nothing
        return NormalMixture(sealed(shift + wide * self.means), sealed(wide * self.sd))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        chosen = np.arange(len(self))[:, None], rng.choice(self.means.shape[1], (len(self), count))
        return rng.normal(self.means[chosen], np.broadcast_to(self.sd, self.means.shape)[chosen])

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        mean, sd = self.as_univariate().moments
        return {"predicted mean": mean, "predicted sd": sd}

    def split_by_components(self) -> Uncertainty:
        """Only for a caller who knows that each component is one posterior draw's prediction."""
        return Uncertainty.of_moments(self.means, np.square(self.sd, dtype=float))

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self.as_univariate().scores(y)

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "NormalMixture":
        """Shifted and scaled, so that it keeps its shape."""
        univariate = self.as_univariate()
        low, high = univariate.quantiles(moves.levels)
        new_low, new_high = univariate.values_at(moves.scores.T)
        scale = np.maximum((new_high - new_low) / (high - low), 1e-9)[:, None]
        means = new_low[:, None] + scale * (self.means - low[:, None])
        return NormalMixture(sealed(means), sealed(scale * self.sd))

    def stored_fields(self) -> dict[str, Any]:
        return {**pack_draws(self.means), "sd": self.sd}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(sealed(unpack_draws(stored)), sealed(stored["sd"]))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        points: Points = defaultdict(lambda: np.empty(len(y)))
        for rows in row_blocks(*self.means.shape):
            for name, values in _exact_points(*self._components(rows), y[rows]).items():
                points[name][rows] = values
        tail, quantiles = (1 - level) / 2, CompactQuantiles.blank(len(y)) if for_distances else None
        least = max(_FEWEST_DRAWS, round(_DRAWS_BEYOND_INTERVAL / tail))
        for rows, draws in self._even_draws(seed, least):
            # These draws stand for mid-quantiles, so the corrections for random ones do not apply.
            points["low"][rows] = at_position(draws, tail * draws.shape[1] - 0.5)
            points["high"][rows] = at_position(draws, (1 - tail) * draws.shape[1] - 0.5)
            points["crps"][rows] = crps_of_draws(draws, y[rows], fair=False)
            if quantiles:
                quantiles.fill(rows, draws)
        return summary_of_scores(points, level, quantiles)

    def _components(self, rows: slice | Array) -> tuple[Array, Array]:
        """The means and sds of some rows in float64. The sds keep any axis of length 1."""
        sd = self.sd if len(self.sd) == 1 else self.sd[rows]
        return np.asarray(self.means[rows], float), np.asarray(sd, float)

    def _even_draws(self, seed: int, least: int) -> Iterator[tuple[slice, Array]]:
        """Blocks of rows with at least `least` sorted draws each, equally many a component.

        Components, in the order of their means, are paired with normal quantiles along a lattice,
        which is far more even than independent noise. Each point shifts the lattice by its own
        random amount, so the error that remains cancels in averages over points.
        """
        points, count = self.means.shape
        copies = math.ceil(least / count)
        noise = _shifted_lattices(count * copies)
        rng = np.random.default_rng(derive_seed(seed, "lattice"))
        shifts = rng.integers(count * copies, size=points)
        for rows in row_blocks(points, count * copies):
            means, sd = _in_order_of_mean(*self._components(rows))
            spread = noise[shifts[rows]].reshape(len(means), count, copies)
            spread *= sd[:, :, None]
            spread += means[:, :, None]
            draws = spread.reshape(len(means), -1)
            draws.sort(axis=1)
            yield rows, draws


def _exact_points(means: Array, sd: Array, y: Array) -> Points:
    mean = means.mean(axis=1)
    centred = means - mean[:, None]
    variance = np.einsum("ij,ij->i", centred, centred) / means.shape[1] + (sd * sd).mean(axis=1)
    z = score_in_mixture(means, sd, y)
    log_density = log_density_in_mixture(means, sd, y)
    return {"mean": mean, "sd": np.sqrt(variance), "z": z, "nll": -log_density}


def _in_order_of_mean(means: Array, sd: Array) -> tuple[Array, Array]:
    if (sd == sd[:, :1]).all():
        return np.sort(means, axis=1), sd[:, :1]
    order = np.argsort(means, axis=1)
    flat = order + means.shape[1] * np.arange(len(means))[:, None]
    return means.take(flat), sd.take(order if len(sd) == 1 else flat)


@lru_cache(maxsize=8)
def _shifted_lattices(count: int) -> Array:
    """Row s holds the `count` normal mid-quantiles in lattice order, starting from the s-th."""
    near_golden = range(max(1, int(0.382 * count) - 50), int(0.382 * count) + 50)
    stride = min(
        (stride for stride in near_golden if math.gcd(stride, count) == 1),
        key=lambda stride: _unevenness(stride, count),
    )
    noise = ndtri((np.arange(2 * count) * stride % count + 0.5) / count)
    return sliding_window_view(noise, count)


def _unevenness(stride: int, count: int) -> int:
    """The sum of the continued fraction's terms, which bounds a lattice's discrepancy."""
    total = 0
    while stride:
        total += count // stride
        count, stride = stride, count % stride
    return total
