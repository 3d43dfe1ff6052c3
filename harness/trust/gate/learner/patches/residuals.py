"""What is left to explain in the rows that teach the learner."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.base.arrays import Array
from harness.trust.gate.learner.losses import Loss

_WILD = 5.0  # in sds: a search that followed larger pulls would chase single rows


@dataclass(frozen=True)
class Residuals:
    """The targets, and what has been `fitted` to them so far.

    cells: (inputs, rows), each row's position in the grid of normal scores.
    inflation: how many rows count as one.
    """

    cells: Array
    target: Array
    fitted: Array
    loss: Loss
    inflation: float

    def take(self, rows: Array) -> "Residuals":
        return replace(
            self, cells=self.cells[:, rows], target=self.target[rows], fitted=self.fitted[rows]
        )

    @cached_property
    def weights(self) -> Array:
        """How much each row says about the fitted number."""
        return self.loss.linearised(self.target, self.fitted)[1]

    @cached_property
    def noise(self) -> float:
        """The loss that counts as one nat: the quasi-likelihood's dispersion, with dependence."""
        dispersion = np.sum(self._raw_pulls**2) / self.weights.sum()
        return max(float(self.inflation * dispersion), 1e-12)

    @cached_property
    def pulls(self) -> Array:
        """Which way each row would move its fitted number. They sum to 0.

        With no fault, the sum of pulls × f has the variance Σ weights × f², for any centred f.
        """
        reach = _WILD * max(np.sqrt(np.mean(self._raw_pulls**2)), self.loss.usual_pull)
        pulls = np.clip(self._raw_pulls, -reach, reach)
        pulls -= self.weights * pulls.sum() / self.weights.sum()
        dispersion = np.sum(pulls**2) / self.weights.sum()
        return pulls / np.sqrt(max(self.inflation * dispersion, 1e-12))

    @cached_property
    def _raw_pulls(self) -> Array:
        """Minus the slope of each row's loss in its fitted number."""
        residuals, weights = self.loss.linearised(self.target, self.fitted)
        return residuals * weights
