"""A posterior as one thing: its draws, their names, and the chains that they came in."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from harness.base.arrays import Array, evenly_spaced, row_blocks
from harness.base.records import Record
from harness.core.fit import Fit
from harness.core.model import LOG_DENSITY, Model
from harness.core.names import element_name, positions_of
from harness.core.problem import Problem

_MOST_KEPT_NUMBERS = 4_000_000  # draws times weights
_MOST_COMPARED = 1000  # weights, whose covariance is factorised, and likewise named values


@dataclass(frozen=True, eq=False)
class Posterior(Record):
    """What every metric of inference takes. Its arrays have one row for each draw.

    weights: the draws as the model lays them out, without the noise's columns, for metrics of
        their joint distribution. None where there are too many.
    names, values: the scalars that are compared one by one, in their own units: one name, such as
        `tau` or `effect[2]`, for each column of `values`. The last is `LOG_DENSITY`, where every
        latent value is known. A network has none, until `with_names`.
    chains: how many equally long Markov chains the rows hold, one after the other. None for
        independent draws.
    divergences: the transitions that diverged, where the sampler counts them.
    evaluations: its cost, as in `Fit`.
    noise: the columns of `theta` that follow `weights`, as far as the draws have them.
    thinned_from: how many draws there were, where only some are kept.
    """

    weights: Array | None
    names: list[str]
    values: Array
    chains: int | None = None
    divergences: int | None = None
    evaluations: float | None = None
    noise: Array | None = None
    thinned_from: int | None = None

    @classmethod
    def of(cls, fit: Fit, model: Model) -> Self | None:
        """The posterior of a fit. None if it has no draws of this model that can be compared."""
        if fit.weights is None or fit.own_model or model.has_mirrored_modes:
            return None
        if len(fit.weights) < 2:  # a point estimate
            return None
        most_draws = _MOST_KEPT_NUMBERS // model.n_weights
        theta = _thinned(fit.weights, fit.chains or 1, most_draws)
        names, values = scalar_columns(model.compared_values(theta), len(theta))
        has_few_weights = model.n_weights <= _MOST_COMPARED
        if not (names or has_few_weights):
            return None
        return cls(
            weights=theta[:, : model.n_weights] if has_few_weights else None,
            names=names,
            values=values,
            chains=fit.chains,
            divergences=fit.divergences,
            evaluations=fit.evaluations,
            noise=theta[:, model.n_weights :],
            thinned_from=len(fit.weights) if len(theta) < len(fit.weights) else None,
        )

    @classmethod
    def from_named(
        cls, named: Mapping[str, Array], model: Model, chains: int | None = None
    ) -> Self:
        """The posterior of draws by name, each of shape (draws, ...), as a file has them."""
        named = dict(named)
        weights = None
        noise = None
        if all(name in named for name in model.latent_shapes):
            theta = model.unconstrain(named)
            # Rounded draws may lie on the edge of a support, where they have no `theta`.
            if np.isfinite(theta).all():
                named = model.compared_values(theta) | named
                if model.n_weights <= _MOST_COMPARED:
                    weights = theta[:, : model.n_weights]
                noise = theta[:, model.n_weights :]
        n_draws = len(next(iter(named.values())))
        names, values = scalar_columns(named, n_draws)
        return cls(weights, names, values, chains, noise=noise)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Several sets of independent draws as one, by the names that all have.

        A single set stays as it is. Of several, only the named values are kept.
        """
        remaining = iter(parts)
        first = next(remaining)
        others = [cls(None, part.names, part.values) for part in remaining]  # frees their weights
        if not others:
            return first
        shared = set(first.names).intersection(*(part.names for part in others))
        names = [name for name in first.names if name in shared]
        columns = [part.select(names).values.T for part in (first, *others)]
        return cls(None, names, np.concatenate(columns, axis=1).T)

    @property
    def has_most_names(self) -> bool:
        """Whether the limit on names is reached, so that the model may have further values."""
        return len(self.names) >= _MOST_COMPARED

    @property
    def lacks_names(self) -> bool:
        """Whether `with_names` has any to add."""
        return self.weights is not None and LOG_DENSITY not in self.names

    def with_names(self, problem: Problem) -> Self:
        """The posterior with all that `constrain` names, and the log density.

        A network's draws lack them at first.
        """
        if self.weights is None or not self.lacks_names:
            return self
        theta = self.weights if self.noise is None else np.hstack([self.weights, self.noise])
        if theta.shape[1] < problem.model.n_parameters:  # the method left out the noise
            named = {"weights": self.weights}
        else:
            n_rows = len(problem.y) if problem.model.takes_rows else 1
            blocks = row_blocks(len(theta), width=n_rows)
            with np.errstate(all="ignore"):  # a diverged fit's noise overflows
                densities = np.concatenate([problem.log_joint(theta[rows]) for rows in blocks])
                named = problem.model.constrain(theta) | {LOG_DENSITY: densities}
        names, values = scalar_columns(named, len(theta))
        return replace(self, names=names, values=values)

    def select(self, names: Sequence[str]) -> Self:
        """The posterior with only these of its named values, in this order."""
        if list(names) == self.names:
            return self
        columns = positions_of(names, self.names)
        return replace(self, names=list(names), values=self.values[:, columns])

    def __len__(self) -> int:
        return len(self.values)

    def halves(self) -> list[Self]:
        """The first and the second half of the draws, and so of the chains where there are several.

        The distance between them shows how far chance alone moves a metric.
        """
        middle = math.ceil(len(self) / 2)
        return [self._take(slice(middle)), self._take(slice(middle, None))]

    def _take(self, rows: slice) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        values = self.values[rows]
        return type(self)(weights, self.names, values)


def _thinned(draws: Array, chains: int, most: int) -> Array:
    """At most about `most` of the draws, equally many from each chain."""
    by_chain = draws.reshape(chains, -1, draws.shape[1])
    kept = evenly_spaced(by_chain.shape[1], max(most // chains, 1))
    return by_chain[:, kept].reshape(-1, draws.shape[1])


def scalar_columns(named: Mapping[str, Array], n_draws: int) -> tuple[list[str], Array]:
    """The scalars' names, and their draws side by side."""
    parameters = {name: draws for name, draws in named.items() if name != LOG_DENSITY}
    scalars = dict(islice(named_scalars(parameters), _MOST_COMPARED))
    if LOG_DENSITY in named:
        scalars[LOG_DENSITY] = named[LOG_DENSITY]
    if not scalars:
        return [], np.empty((n_draws, 0))
    return list(scalars), np.array(list(scalars.values())).T  # each column in one piece


def named_scalars(named: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    """Each element's name and draws. Small sites come first, so a limit cuts the largest."""
    for name in sorted(named, key=lambda name: named[name].size):
        for index in np.ndindex(named[name].shape[1:]):
            yield element_name(name, index), named[name][:, *index]
