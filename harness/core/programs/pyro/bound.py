"""A Pyro function together with its training rows: the site that observes y, and its terms."""

from functools import cached_property

import numpy as np
import pyro.distributions as dist
import torch

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.core.programs import row_refusals
from harness.core.programs.arguments import rows_as_arguments
from harness.core.programs.copying import Function
from harness.core.programs.pyro.function import Arguments, PyroFunction, in_double_precision
from harness.core.programs.pyro.sites import (
    Distribution,
    Site,
    Sites,
    is_data,
    log_density,
    unwrapped,
    value_of,
    weights_of_terms,
)
from harness.core.programs.rows import broadcasts_to
from harness.core.targets import TargetKind, target_kind_of

_SINGLE_PRECISION = 1e-6  # by which `y.float()` may differ from y


class BoundFunction(PyroFunction):
    """A Pyro function of x and y, with the rows that give it its sizes.

    Without one site that observes y it is still inferred, but has no terms for its rows.
    """

    def __init__(self, function: Function, x: Array, y: Array) -> None:
        super().__init__(function, Arguments.of(*rows_as_arguments(function, x, y)))
        self.x = x
        self.y = y
        self._data_sites = [site for site in self.first_sites.values() if is_data(site)]
        self._sites_of_y = [site for site in self._data_sites if _observes(site, y)]
        for site in self._sites_of_y:
            _refuse_broadcast_rows(site)

    def on_rows(self, x: Array, y: Array | None) -> Arguments:
        """The arguments that call the function on other rows."""
        return Arguments.of(*rows_as_arguments(self._function, x, y))

    # ---- The site that observes y

    @property
    def _site_of_y(self) -> Site:
        if len(self._sites_of_y) == 1:
            return self._sites_of_y[0]
        of_y = [site["name"] for site in self._sites_of_y]
        all_observed = [site["name"] for site in self._data_sites]
        raise row_refusals.no_single_site("pyro", of_y, all_observed, self.y.shape)

    @property
    def observed(self) -> str:
        """The name of the site that observes y."""
        return self._site_of_y["name"]

    @property
    def family(self) -> type:
        """The class of its distribution, such as `Normal`."""
        return type(unwrapped(self._site_of_y["fn"]))

    @property
    def is_rowwise(self) -> bool:
        """Whether there is one such site, and it has a term for each row."""
        if len(self._sites_of_y) != 1:
            return False
        return len(unwrapped(self._site_of_y["fn"]).event_shape) < value_of(self._site_of_y).ndim

    @cached_property
    def target_kind(self) -> TargetKind:
        """What y is, by its site's distribution. Without one such site, it counts as numbers."""
        if len(self._sites_of_y) != 1:
            return target_kind_of(self.y, is_discrete=False)
        distribution = unwrapped(self._site_of_y["fn"])
        n_classes = 2 if isinstance(distribution, dist.Bernoulli) else 0
        if isinstance(distribution, dist.Categorical):
            n_classes = distribution.param_shape[-1]
        return target_kind_of(
            self.y,
            is_discrete=distribution.support.is_discrete,
            n_classes=n_classes,
            are_ordered=isinstance(distribution, dist.OrderedLogistic),
        )

    def distribution_of_y(self, sites: Sites, n_rows: int) -> Distribution:
        """The distribution of y among these sites, with one set of parameters for each row.

        A mask or a scale says what training learns from, and is no part of it.
        """
        if self.observed not in sites:
            raise row_refusals.skipped_site(self.observed)
        distribution = unwrapped(sites[self.observed]["fn"])
        shape = (n_rows, *value_of(self._site_of_y).shape[1:])
        if not broadcasts_to(distribution.shape(), shape):
            raise row_refusals.fixed_shape(self.observed, tuple(distribution.shape()))
        return distribution.expand(shape[: len(shape) - len(distribution.event_shape)])

    # ---- The parts of the density, at one point

    def log_prior(self, theta: Tensor) -> Tensor:
        """All but the site that observes y, with the Jacobian of the constraints."""
        with in_double_precision():
            run = self.run(theta)
            return run.log_jacobian + log_density(run.sites, without=self.observed)

    def log_likelihoods(self, theta: Tensor, rows: Arguments | None = None) -> Tensor:
        """The log likelihood of each training row, or of each of these `rows`."""
        with in_double_precision():
            site = self.run(theta, rows).sites[self.observed]
            weights = weights_of_terms(site)
            terms = unwrapped(site["fn"]).log_prob(value_of(site))
            terms = torch.where(weights > 0, weights * terms, 0.0)
            return terms.reshape(len(terms), -1).sum(dim=1)


def _observes(site: Site, y: Array) -> bool:
    """Whether the site's value is y. A single target may be observed as a column."""
    value = value_of(site).detach().numpy()
    if value.shape not in (y.shape, (*y.shape, 1)):
        return False
    return np.allclose(value.reshape(y.shape), y, rtol=_SINGLE_PRECISION, atol=0)


def _refuse_broadcast_rows(site: Site) -> None:
    """Raise if y's distribution has a larger shape than y, as a column has for a flat y.

    torch would silently set every row's prediction against every row's y.
    """
    own = tuple(site["fn"].shape())
    observed = tuple(value_of(site).shape)
    if not broadcasts_to(own, observed):
        raise InputError(
            f"The distribution of '{site['name']}' has shape {own}, and y has {observed}. Give it "
            "one set of parameters a row: a single target is flat, so end a network with "
            ".squeeze(-1)."
        )
