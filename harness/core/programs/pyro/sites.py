"""Read the sites of a Pyro trace."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from pyro.distributions.torch_distribution import ExpandedDistribution, MaskedDistribution
from pyro.poutine.util import site_is_subsample

from harness.base.tensors import Tensor

Site: TypeAlias = Mapping[str, Any]  # Pyro's record of one statement
Sites: TypeAlias = Mapping[str, Site]
Distribution: TypeAlias = torch.distributions.Distribution

_WRAPPERS = (ExpandedDistribution, MaskedDistribution, torch.distributions.Independent)


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"] and not site_is_subsample(site)


def is_derived(site: Site) -> bool:
    """Whether the site is a `pyro.deterministic`, which Pyro records as an observed one."""
    return site["type"] == "sample" and site["infer"].get("_deterministic", False)


def is_data(site: Site) -> bool:
    """Whether the site observes data. A `pyro.factor` counts too."""
    return site["type"] == "sample" and site["is_observed"] and not is_derived(site)


def value_of(site: Site) -> Tensor:
    """The site's value as a double tensor: some distributions refuse plain or whole numbers."""
    return torch.as_tensor(site["value"], dtype=torch.float64)


def log_probability(site: Site) -> Tensor:
    """The log probability of the site's whole value, with its mask and scale."""
    terms = site["fn"].log_prob(value_of(site))
    if torch.is_tensor(site["scale"]) or site["scale"] != 1:
        terms = terms * site["scale"]
    if site["mask"] is not None:
        terms = torch.where(torch.as_tensor(site["mask"]), terms, 0.0)
    return terms.sum()


def log_density(sites: Sites, without: str | None = None) -> Tensor:
    """The summed log probability of all sites, or of all but one."""
    counted = [site for site in sites.values() if is_latent(site) or is_data(site)]
    return sum(log_probability(site) for site in counted if site["name"] != without)


def unwrapped(distribution: Distribution) -> Distribution:
    """The distribution without any `expand`, `to_event` or `mask`."""
    while isinstance(distribution, _WRAPPERS):
        distribution = distribution.base_dist
    return distribution


def weights_of_terms(site: Site) -> Tensor:
    """The site's scale, or 0 under a mask. It broadcasts to the terms of `unwrapped`."""
    distribution = site["fn"]
    own_axes = len(unwrapped(distribution).event_shape)

    def by_term(given: Tensor, wrapper: Distribution) -> Tensor:
        """`given` has the wrapper's batch shape, which lacks the axes that `to_event` took."""
        values = torch.as_tensor(given, dtype=torch.float64)
        return values.reshape(values.shape + (1,) * (len(wrapper.event_shape) - own_axes))

    weights = by_term(site["scale"], distribution)
    if site["mask"] is not None:
        weights = weights * by_term(site["mask"], distribution)
    while isinstance(distribution, _WRAPPERS):
        if isinstance(distribution, MaskedDistribution):
            weights = weights * by_term(distribution._mask, distribution)  # it has no public name
        distribution = distribution.base_dist
    return weights
