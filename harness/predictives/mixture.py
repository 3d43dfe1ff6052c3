"""An equal mixture of normals a point, as posterior draws of a regression model give.

Its moments, normal scores and density are exact. Its intervals and CRPS come from evenly spread
draws.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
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
from harness.predictives.parts.repairs import LEAST_SCALE, QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.parts.uncertainty import Uncertainty
from harness.predictives.parts.views import Points, blank_points
from harness.predictives.univariates.normals import (
    NormalMixtureUnivariate,
    log_density_in_mixture,
    score_in_mixture,
)

# A point gets at least so many draws, and so many beyond either end of its interval.
_FEWEST_DRAWS = 500
_DRAWS_BEYOND_INTERVAL = 10

# A lattice is most even if its stride is near the golden section of its length.
_GOLDEN_SECTION = 0.382
_STRIDES_TRIED = 50  # on either side of that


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

    def __init__(self, means: ArrayLike, sd: ArrayLike) -> None:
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
        sizes = zip(sd.shape, means.shape, strict=False)
        if sd.ndim > 2 or any(sd_size not in (1, means_size) for sd_size, means_size in sizes):
            raise InputError(f"sd of shape {sd.shape} does not fit means of shape {means.shape}.")

        self._check(np.isfinite(means), means, "means must be finite")
        check_sd(self, sd, len(means))
        self._set(means=means, sd=np.atleast_2d(sd))

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return copy.copy(self)  # nobody can edit its arrays, which may be large

    def _take(self, rows: Array) -> Self:
        means, sd = self.as_univariate().components(rows)
        return self._with(means=sealed(means), sd=sealed(sd))

    def as_univariate(self) -> NormalMixtureUnivariate:
        return NormalMixtureUnivariate(self.means, self.sd)

    def _quantile(self, levels: Array) -> Array:
        return self.as_univariate().quantiles(levels).T

    def _cdf(self, y: Array) -> Array:
        return ndtr((y[:, None] - self.means) / self.sd).mean(axis=1)

    def rescaled(self, shift: float, scale: float) -> "NormalMixture":
        factor = np.float64(scale)  # lifts float32 to float64, in which a large shift loses nothing
        return NormalMixture(sealed(shift + factor * self.means), sealed(factor * self.sd))

    def rescaled_in_place(self, shift: float, scale: float) -> "NormalMixture":
        means = self.means
        if not means.flags.owndata or means.dtype != np.float64:
            return self.rescaled(shift, scale)
        means.flags.writeable = True
        means *= scale
        means += shift
        return NormalMixture(sealed(means), sealed(np.float64(scale) * self.sd))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        rows = np.arange(len(self))[:, None]
        components = rng.choice(self.means.shape[1], (len(self), count))
        sd = np.broadcast_to(self.sd, self.means.shape)
        return rng.normal(self.means[rows, components], sd[rows, components])

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        mean, sd = self.as_univariate().moments
        return {"predicted mean": mean, "predicted sd": sd}

    def split_by_components(self) -> Uncertainty:
        """The variance between the components as epistemic, and that within them as aleatoric.

        This is only right if each component is one posterior draw's prediction.
        """
        return Uncertainty.of_moments(self.means, np.square(self.sd, dtype=float))

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self.as_univariate().scores(y)

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "NormalMixture":
        """The mixture, shifted and scaled to move its two quantiles. It keeps its shape."""
        univariate = self.as_univariate()
        low, high = univariate.quantiles(moves.levels)
        new_low, new_high = univariate.values_at(moves.scores.T)
        scale = np.maximum((new_high - new_low) / (high - low), LEAST_SCALE)[:, None]
        means = new_low[:, None] + scale * (self.means - low[:, None])
        return NormalMixture(sealed(means), sealed(scale * self.sd))

    def stored_fields(self) -> dict[str, Any]:
        return {**pack_draws(self.means), "sd": self.sd}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(sealed(unpack_draws(stored)), sealed(stored["sd"]))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        univariate = self.as_univariate()
        points = blank_points(len(y))
        for rows in row_blocks(*self.means.shape):
            means, sd = univariate.components(rows)
            for name, values in _exact_points(means, sd, y[rows]).items():
                points[name][rows] = values

        tail = (1 - level) / 2
        compact = CompactQuantiles.blank(len(y)) if for_distances else None
        for rows, draws in self._even_draws(level, seed):
            # These draws stand for mid-quantiles, so the corrections for random ones do not apply.
            points["low"][rows] = at_position(draws, tail * draws.shape[1] - 0.5)
            points["high"][rows] = at_position(draws, (1 - tail) * draws.shape[1] - 0.5)
            points["crps"][rows] = crps_of_draws(draws, y[rows], fair=False)
            if compact is not None:
                compact.fill(rows, draws)
        return summary_of_scores(points, level, compact)

    def compacted(self, level: float, seed: int) -> CompactQuantiles:
        self.require_valid()
        compact = CompactQuantiles.blank(len(self))
        for rows, draws in self._even_draws(level, seed):
            compact.fill(rows, draws)
        return compact

    def _even_draws(self, level: float, seed: int) -> Iterator[tuple[slice, Array]]:
        """Blocks of rows with sorted draws: equally many a component, and enough for this `level`.

        Components, in the order of their means, are paired with normal quantiles along a lattice,
        which is far more even than independent noise. Each point shifts the lattice by its own
        random amount, so the error that remains cancels in averages over points.
        """
        points, components = self.means.shape
        tail = (1 - level) / 2
        least = max(_FEWEST_DRAWS, round(_DRAWS_BEYOND_INTERVAL / tail))
        draws_a_component = math.ceil(least / components)
        count = components * draws_a_component
        noise = _shifted_lattices(count)
        rng = np.random.default_rng(derive_seed(seed, "lattice"))
        shifts = rng.integers(count, size=points)

        univariate = self.as_univariate()
        for rows in row_blocks(points, count):
            means, sd = _in_order_of_mean(*univariate.components(rows))
            draws = noise[shifts[rows]].reshape(len(means), components, draws_a_component)
            draws *= sd[:, :, None]
            draws += means[:, :, None]
            draws = draws.reshape(len(means), count)
            draws.sort(axis=1)
            yield rows, draws


def _exact_points(means: Array, sd: Array, y: Array) -> Points:
    """The arrays of a summary that have closed forms, for a block of rows."""
    mean = means.mean(axis=1)
    centred = means - mean[:, None]
    between = np.vecdot(centred, centred) / means.shape[1]
    within = (sd * sd).mean(axis=1)
    z = score_in_mixture(means, sd, y)
    log_density = log_density_in_mixture(means, sd, y)
    return {"mean": mean, "sd": np.sqrt(between + within), "z": z, "nll": -log_density}


def _in_order_of_mean(means: Array, sd: Array) -> tuple[Array, Array]:
    """The means and the sds, with each row's components sorted by their means."""
    if (sd == sd[:, :1]).all():  # the components share their sd
        return np.sort(means, axis=1), sd[:, :1]
    order = np.argsort(means, axis=1)
    flat_order = order + means.shape[1] * np.arange(len(means))[:, None]
    return means.take(flat_order), sd.take(order if len(sd) == 1 else flat_order)


@lru_cache(maxsize=8)
def _shifted_lattices(count: int) -> Array:
    """Every shift of a lattice of `count` normal mid-quantiles, one a row.

    The lattice steps through the quantiles by a fixed stride, and wraps around. Row s starts at its
    s-th step.
    """
    golden = int(_GOLDEN_SECTION * count)
    candidates = range(max(1, golden - _STRIDES_TRIED), golden + _STRIDES_TRIED)
    # Only a stride without a common factor visits every quantile.
    strides = [stride for stride in candidates if math.gcd(stride, count) == 1]
    best_stride = min(strides, key=lambda stride: _unevenness(stride, count))

    ranks = np.arange(2 * count) * best_stride % count
    return sliding_window_view(ndtri((ranks + 0.5) / count), count)


def _unevenness(stride: int, count: int) -> int:
    """The sum of the terms of count / stride as a continued fraction.

    It bounds the lattice's discrepancy. The terms are the quotients in Euclid's algorithm.
    """
    total = 0
    while stride:
        quotient, remainder = divmod(count, stride)
        total += quotient
        count = stride
        stride = remainder
    return total
