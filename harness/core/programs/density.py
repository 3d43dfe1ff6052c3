"""A program's log posterior, for JAX's samplers and for other array libraries."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from harness.base.tensors import Tensor
from harness.core.density import Data, Density
from harness.core.programs.bridge import Bridged
from harness.core.programs.formula import Formula

_KEPT_FORMULAS = 16


class LogTerms(NamedTuple):
    """The log joint density, in two parts.

    prior: all but the likelihood of the rows, with the Jacobian of the constraints.
    rows: the log likelihood of each row. A joint one is shared equally among them.
    """

    prior: Tensor
    rows: Tensor

    @property
    def joint(self) -> Tensor:
        return self.prior + self.rows.sum()


@dataclass(frozen=True)
class ProgramDensity(Density):
    """A program's `Density`. `terms` gives the `LogTerms`, with the data's arrays as constants."""

    terms: Formula

    def log_density(self, theta: Tensor, data: Data) -> Tensor:
        return self.terms(theta, data.arrays).joint

    def estimate(self, theta: Tensor, data: Data, rows: Tensor) -> Tensor:
        # The function may tie its rows together, so it is run on all of them.
        terms = self.terms(theta, data.arrays)
        return terms.prior + data.n_real_rows * terms.rows[rows].mean()

    def fits_one_kernel(self, rows: int) -> bool:
        return self.terms.fits_one_kernel  # it runs on all rows, however many are asked for


class BridgedTerms(NamedTuple):
    """The parts of a log joint density, for NumPy and torch. Each takes `theta` and constants."""

    joint: Bridged
    prior: Bridged
    rows: Bridged


@lru_cache(maxsize=_KEPT_FORMULAS)  # so that repeats share the compiled code
def bridged_terms(terms: Formula) -> BridgedTerms:
    return BridgedTerms(
        joint=Bridged(lambda theta, *constants: terms(theta, constants).joint),
        prior=Bridged(lambda theta, *constants: terms(theta, constants).prior),
        rows=Bridged(lambda theta, *constants: terms(theta, constants).rows),
    )
