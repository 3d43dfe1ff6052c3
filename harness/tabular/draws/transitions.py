"""What samplers record of each transition: whether it was warm-up, diverged, and what it cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.tabular.draws.chains import Chain

# Their names in Stan, ArviZ, Turing, NumPyro and nutpie.
DIVERGED = ("divergent__", "n_divergent__", "diverging", "divergent", "numerical_error")
STEPS = ("n_leapfrog__", "n_steps", "num_steps", "n_leapfrog")
IS_WARMUP = ("warmup__", "warmup", "is_warmup", "is_adapt", "tune", "tuning")


@dataclass(frozen=True, kw_only=True, eq=False)
class Transitions:
    """One chain's rows in a file, with any warm-up.

    statistics: the sampler's own columns, each of shape (rows,).
    is_warmup: for each row.
    warmup_length: the transitions that the warm-up took, where the file says so.
    is_thinned: whether there were transitions between the rows. None where the file may hide it.
    """

    statistics: Mapping[str, Array]
    is_warmup: Array
    warmup_length: int | None = None
    is_thinned: bool | None = False

    def added_to(self, chain: Chain) -> Chain:
        """The chain with its divergences, and with its cost if that is all accounted for."""
        chain = replace(chain, warmup_rows=int(self.is_warmup.sum()))
        diverged = statistic(self.statistics, DIVERGED)
        if diverged is not None and not np.isnan(diverged).all():
            chain = replace(chain, divergences=int((diverged[~self.is_warmup] > 0).sum()))

        steps = statistic(self.statistics, STEPS)
        if steps is None:
            return chain
        if reason := self._why_uncounted(steps):
            return replace(chain, why_uncounted=reason)
        in_warmup = float(steps[self.is_warmup].sum())
        return replace(chain, evaluations=float(steps.sum()), warmup_evaluations=in_warmup)

    def _why_uncounted(self, steps: Array) -> str:
        """Why the sum of the rows' leapfrog `steps` is not the whole cost; empty if it is."""
        warmup_rows = int(self.is_warmup.sum())
        if self.is_thinned:
            return "the chains are thinned, so the steps between their draws are missing"
        if not warmup_rows and self.warmup_length != 0:
            return "the warm-up was not saved, so its steps are missing"
        if self.warmup_length not in (None, warmup_rows):
            return "only a part of the warm-up was saved"
        if self.is_thinned is None:
            return "the file does not say whether the chains are thinned"
        if not (np.isfinite(steps).all() and (steps >= 0).all() and steps.any()):
            return "some draws have no number of steps"
        return ""


def statistic(statistics: Mapping[str, Array], names: tuple[str, ...]) -> Array | None:
    """The values of the first of these `names` that the file has."""
    return next((statistics[name] for name in names if name in statistics), None)


def skips_numbers(draw_numbers: Array) -> bool:
    """Whether draws are numbered like 0, 5, 10, as those of a thinned chain are."""
    return bool((np.diff(draw_numbers) > 1).any())
