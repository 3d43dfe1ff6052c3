"""A task's known answer, prepared once and in little room, for judging any number of fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.records import Record
from harness.core.names import positions_of
from harness.core.posterior import Posterior
from harness.scoring.metrics.fit_metrics import KL
from harness.scoring.metrics.parameters import Marginals
from harness.scoring.metrics.weights import Moments, gaussian_moments, kl_floor
from harness.scoring.yardsticks import floors_of_parameters
from harness.stats.posteriors.faults import effective_size
from harness.stats.posteriors.rank_scale import RankScale
from harness.stats.posteriors.true_ess import Calibration

_KEPT_DRAWS = 1000
_MOST_WEIGHTS = 200  # for the KL, whose room grows as their square and whose time as their cube


@dataclass(frozen=True, eq=False)
class Reference(Record):
    """What scoring needs of the reference's draws. Its quantities are those of `sample`.

    scale: turns draws into normal scores.
    sample: a few of its draws, for the dependence between quantities and for figures.
    effective_sizes: how many independent draws each quantity's are worth.
    typical_error: the median of n × the largest squared error of n right draws.
    square_means, square_variances: of each quantity's square.
    marginals, weight_moments, floors: for the distances that any other reference has too.
    """

    scale: RankScale
    sample: Posterior
    effective_sizes: Array
    typical_error: float
    square_means: Array
    square_variances: Array
    marginals: Marginals
    weight_moments: Moments | None
    floors: dict[str, float]

    @classmethod
    def of(cls, posterior: Posterior, *, is_exact: bool) -> Self:
        """Reduce a reference's draws, which must be finite and hold no constant.

        Exact draws are independent; others may not be.
        """
        values = posterior.values
        scale = RankScale.of(values)
        if is_exact:
            sizes = np.full(values.shape[1], float(len(values)))
        else:
            sizes = _effective_sizes(scale.scores(values), posterior.chains or 1)
        sample = values[evenly_spaced(len(values), _KEPT_DRAWS)]

        floors = floors_of_parameters(posterior)
        weight_moments = None
        if posterior.weights is not None and posterior.weights.shape[1] <= _MOST_WEIGHTS:
            weight_moments = gaussian_moments(posterior.weights)
            floors[KL] = kl_floor(posterior.weights)

        return cls(
            scale=scale,
            sample=Posterior(None, posterior.names, sample),
            effective_sizes=sizes,
            typical_error=Calibration(scale.scores(sample)).typical_error(),
            square_means=np.array([np.mean(column**2) for column in values.T]),
            square_variances=np.array([np.var(column**2) for column in values.T]),
            marginals=Marginals.of(posterior),
            weight_moments=weight_moments,
            floors={name: floor for name, floor in floors.items() if np.isfinite(floor)},
        )

    @property
    def names(self) -> list[str]:
        return self.sample.names

    @property
    def ceiling(self) -> float:
        """The most that it can show any draws to be worth."""
        return float(self.effective_sizes.min())

    def select(self, names: Sequence[str]) -> Self:
        """The reference of only these quantities, in this order."""
        if list(names) == self.names:
            return self
        kept = np.array(positions_of(names, self.names))
        return replace(
            self,
            scale=self.scale.take(kept),
            sample=self.sample.select(names),
            effective_sizes=self.effective_sizes[kept],
            typical_error=Calibration(self.own_scores(kept)).typical_error(),
            square_means=self.square_means[kept],
            square_variances=self.square_variances[kept],
        )

    def own_scores(self, quantities: Array) -> Array:
        """The normal scores of its kept draws, for the quantities at these positions.

        The shape is (quantities, draws).
        """
        return self.scale.take(quantities).scores(self.sample.values[:, quantities])


def _effective_sizes(scores: Array, chains: int) -> Array:
    """For each quantity, the lesser ESS of its scores z and of z², at most the number of draws."""
    by_chain = scores.reshape(len(scores), chains, -1)
    sizes = [min(effective_size(z), effective_size(z**2)) for z in by_chain]
    return np.minimum(sizes, scores.shape[1])
