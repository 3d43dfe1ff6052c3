"""Two posteriors compared one named parameter at a time, in the reference's sds.

The functions that give one number for each parameter take two `Marginals` that are `matched`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.base.records import Record
from harness.core.model import LOG_DENSITY
from harness.core.named_draws import varies
from harness.core.names import positions_of
from harness.core.posterior import Posterior
from harness.predictives.parts.distances import CompactQuantiles

MEAN = "posterior_mean"
SD = "posterior_sd"
MEAN_ERROR = "mean_error"
SD_RATIO = "sd_ratio"


@dataclass(frozen=True, eq=False)
class Marginals(Record):
    """Each parameter's posterior by itself, in little room. The log density is no parameter.

    means, sds: shape (parameters,), in the order of `names`.
    units: the sds, with NaN for a constant, such as the diagonal of a correlation matrix.
    """

    names: list[str]
    means: Array
    sds: Array
    units: Array
    quantiles: CompactQuantiles

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        """Summarise the draws, a block of parameters at a time."""
        names = [name for name in posterior.names if name != LOG_DENSITY]
        columns = posterior.values.T[: len(names)]  # the log density is the last
        means = np.empty(len(names))
        sds = np.empty(len(names))
        does_vary = np.empty(len(names), bool)
        quantiles = CompactQuantiles.blank(len(names))

        with np.errstate(invalid="ignore", over="ignore"):  # a diverged fit's draws are infinite
            for block in row_blocks(len(names), len(posterior)):
                ordered = np.sort(columns[block], axis=1)
                means[block] = ordered.mean(axis=1)
                sds[block] = ordered.std(axis=1)
                does_vary[block] = varies(ordered.T)
                quantiles.fill(block, ordered)

        units = np.where(does_vary, sds, np.nan)
        return cls(names, means, sds, units, quantiles)

    def select(self, names: Sequence[str]) -> Self:
        """The marginals of only these parameters, in this order."""
        kept = positions_of(names, self.names)
        quantiles = CompactQuantiles(self.quantiles.centre[kept], self.quantiles.quantiles[kept])
        return type(self)(
            names=list(names),
            means=self.means[kept],
            sds=self.sds[kept],
            units=self.units[kept],
            quantiles=quantiles,
        )


def matched(marginals: Marginals, reference: Marginals) -> tuple[Marginals, Marginals]:
    """The two marginals, each cut down to the parameters that both have, in one order."""
    in_reference = set(reference.names)
    names = [name for name in marginals.names if name in in_reference]
    return marginals.select(names), reference.select(names)


def as_known(marginals: Marginals, reference: Marginals) -> dict[str, Marginals]:
    """The two marginals, under the names by which the metrics of parameters ask for them.

    It is empty, so that none of these applies, unless the reference varies in some parameter.
    """
    if np.isnan(reference.units).all():
        return {}
    return {"marginals": marginals, "reference_marginals": reference}


def mean_errors(marginals: Marginals, reference: Marginals) -> Array:
    """(mean − the reference's mean) / the reference's sd, for each parameter."""
    return (marginals.means - reference.means) / reference.units


def sd_ratios(marginals: Marginals, reference: Marginals) -> Array:
    """sd / the reference's sd, for each parameter."""
    return marginals.sds / reference.units


def distances(marginals: Marginals, reference: Marginals) -> Array:
    """The 1-Wasserstein distance / the reference's sd, for each parameter."""
    return marginals.quantiles.distance(reference.quantiles) / reference.units


def moment_metrics(marginals: Marginals) -> dict[str, float]:
    """Each parameter's mean and sd, under names such as `posterior_mean[tau]`."""
    return _by_name(marginals.names, {MEAN: marginals.means, SD: marginals.sds})


def metrics_against(marginals: Marginals, reference: Marginals, label: str) -> dict[str, float]:
    """Each parameter's errors, under names such as `mean_error_nuts[tau]` for the label `nuts`."""
    columns = {
        f"{MEAN_ERROR}_{label}": mean_errors(marginals, reference),
        f"{SD_RATIO}_{label}": sd_ratios(marginals, reference),
    }
    return _by_name(marginals.names, columns)


def _by_name(names: list[str], columns: Mapping[str, Array]) -> dict[str, float]:
    """The finite values of each metric's column, under `metric[parameter]`."""
    metrics = {}
    for metric, values in columns.items():
        for name, value in zip(names, values, strict=True):
            if np.isfinite(value):
                metrics[f"{metric}[{name}]"] = float(value)
    return metrics
