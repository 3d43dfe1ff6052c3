"""The forms in which a fit's many draws are cached: of its predictions, jointly, and of weights.

Draws are rounded only where that stays far below their Monte Carlo error. A fresh fit is scored
from what was stored too, so a cached one gives the same numbers.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.records import Record
from harness.core.posterior import Posterior
from harness.execution.fits.small_arrays import (
    FEWEST_NUMBERS,
    LowRank,
    Stepped,
    StoredArray,
    restored_array,
)
from harness.predictives import Bernoulli, NormalMixture, Predictive
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points

_LARGEST_STEP = 1e-3  # of a component's sd
_PERCENTILES = 101
_OF_A_PERCENTILE = 0.1  # a weight's largest step, in the least distance between two percentiles
_ERROR_OF_FORMULA = 1e-9  # of a component's sd: the most by which a low rank may be off
_FEWEST_DRAWN = 100  # components. A mixture with fewer is no Monte Carlo estimate
# Of the correlations of draws that are stepped. Steps add about 1e-4 to each, or with 16 bits 1e-9.
_LEAST_EIGENVALUES: dict[type[np.signedinteger], float] = {np.int8: 0.02, np.int16: 1e-5}
_OF_DRAWS = ("p_sd", "p_low", "p_high")  # all that a summary takes from draws of p, but their mean
_ANY_LEVEL = 0.9  # a summary needs one; none of those arrays does


@dataclass(frozen=True, eq=False)
class StoredMixture(Record):
    """A `NormalMixture` with many components."""

    means: StoredArray
    sd: StoredArray


@dataclass(frozen=True, eq=False)
class StoredPosterior(Record):
    """A `Posterior` with `weights`, which lie one a row here.

    copied: for each named value, the weight that it equals, if any. `rest` has the others, exactly.
    """

    weights: StoredArray
    copied: list[int | None]
    rest: Posterior


@dataclass(frozen=True, eq=False, init=False)
class SummarisedBernoulli(Bernoulli):
    """The mean of draws of p, with the `spread` that their summary has. No target changes that."""

    spread: Points

    @classmethod
    def of(cls, drawn: Bernoulli) -> Self:
        points = drawn.summarise(np.zeros(len(drawn)), _ANY_LEVEL, seed=0).points
        spread = {name: points[name] for name in _OF_DRAWS}
        return cls(points["p"])._with(log_odds=drawn.log_odds, spread=spread)

    def stored_fields(self) -> dict[str, Any]:
        return super().stored_fields() | {"spread": self.spread}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return super().from_stored(stored)._with(spread=stored["spread"])

    def _take(self, rows: Array) -> Self:
        spread = {name: values[rows] for name, values in self.spread.items()}
        return super()._take(rows)._with(spread=spread)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        return super()._summarise(y, level, seed, for_distances).with_points(self.spread)


def stored_prediction(predictive: Predictive | None) -> Record | None:
    """The smallest form from which a prediction can be scored."""
    if type(predictive) is Bernoulli and predictive.p.ndim == 2:
        return SummarisedBernoulli.of(predictive)
    if type(predictive) is NormalMixture:
        return _stored_mixture(predictive)
    return predictive


def restored_prediction(stored: Predictive | StoredMixture | None) -> Predictive | None:
    if not isinstance(stored, StoredMixture):
        return stored
    return NormalMixture(sealed(restored_array(stored.means)), sealed(restored_array(stored.sd)))


def stored_joint(joint: dict[str, Array]) -> dict[str, StoredArray]:
    """A fit's joint draws, stepped if they are of numbers. Labels take little room as they are."""
    stored: dict[str, StoredArray] = dict(joint)
    if "batches" not in joint:
        return stored
    draws = joint["draws"]
    by_batch = draws[joint["batches"]].reshape(len(joint["batches"]), -1, draws.shape[-1])
    for dtype, least_eigenvalue in _LEAST_EIGENVALUES.items():
        if not _are_nearly_dependent(by_batch, least_eigenvalue):
            stored["draws"] = Stepped.of(draws, dtype=dtype) or draws
            break
    return stored


def restored_joint(stored: dict[str, StoredArray]) -> dict[str, Array]:
    return {name: restored_array(array) for name, array in stored.items()}


def stored_posterior(posterior: Posterior | None) -> Record | None:
    """A posterior with its weights rounded, and without the named values that repeat them."""
    if posterior is None or posterior.weights is None:
        return posterior
    by_weight = np.ascontiguousarray(posterior.weights.T)
    by_name = posterior.values.T

    weight_by_bytes = {draws.tobytes(): weight for weight, draws in enumerate(by_weight)}
    copied = [weight_by_bytes.get(draws.tobytes()) for draws in by_name]
    is_own = np.array([weight is None for weight in copied], dtype=bool)
    rest = replace(posterior, weights=None, values=by_name[is_own].T)
    return StoredPosterior(_stored_weights(by_weight), copied, rest)


def restored_posterior(stored: Posterior | StoredPosterior | None) -> Posterior | None:
    if not isinstance(stored, StoredPosterior):
        return stored
    by_weight = restored_array(stored.weights)
    own = iter(stored.rest.values.T)
    by_name = np.empty((len(stored.copied), len(stored.rest)))
    for position, weight in enumerate(stored.copied):
        by_name[position] = next(own) if weight is None else by_weight[weight]
    return replace(stored.rest, weights=np.ascontiguousarray(by_weight.T), values=by_name.T)


def _stored_weights(by_weight: Array) -> StoredArray:
    """Draws of shape (weights, draws), rounded where that hardly moves any rank or correlation.

    Heavy tails and sharp peaks are too much for 16 bits, but mostly not for single precision.
    """
    _, n_draws = by_weight.shape
    if by_weight.size < FEWEST_NUMBERS or n_draws < _PERCENTILES:
        return by_weight
    if _are_nearly_dependent(by_weight, _LEAST_EIGENVALUES[np.int16]):
        return by_weight
    percentiles = np.sort(by_weight, axis=1)[:, evenly_spaced(n_draws, _PERCENTILES)]
    largest_step = _OF_A_PERCENTILE * np.diff(percentiles, axis=1).min(axis=1, keepdims=True)
    if stepped := Stepped.of(by_weight, largest_step):
        return stepped

    with np.errstate(over="ignore"):
        singles = by_weight.astype(np.float32).astype(float)  # a bundle stores these in 32 bits
    return singles if (np.abs(singles - by_weight) <= largest_step / 2).all() else by_weight


def _stored_mixture(mixture: NormalMixture) -> Record:
    """A mixture by its few factors if a formula made it, or stepped if it is of many draws."""
    least_sd = mixture.sd.min(axis=1, keepdims=True)
    largest_error = _ERROR_OF_FORMULA * least_sd
    means: StoredArray | None = LowRank.of(mixture.means, largest_error)

    _, components = mixture.means.shape
    if means is None and components >= _FEWEST_DRAWN:
        means = Stepped.of(mixture.means, largest_step=_LARGEST_STEP * least_sd)
    if means is None:
        return mixture
    return StoredMixture(means, LowRank.of(mixture.sd, largest_error) or mixture.sd)


def _are_nearly_dependent(draws: Array, least_eigenvalue: float) -> bool:
    """Whether some quantities go together so closely that stepping would blur how they differ.

    That would move a KL or a joint NLL. The shape is (..., quantities, draws).
    """
    with np.errstate(over="ignore", invalid="ignore"):  # the draws of a diverged fit are huge
        centred = draws - draws.mean(axis=-1, keepdims=True)
        covariances = centred @ centred.swapaxes(-1, -2)
    diagonal = np.arange(draws.shape[-2])
    covariances[..., diagonal, diagonal] *= 1 - least_eigenvalue
    try:
        return not np.isfinite(np.linalg.cholesky(covariances)).all()
    except np.linalg.LinAlgError:
        return True
