"""Find a NumPyro function's latent sites, and refuse those that no method can infer."""

from dataclasses import dataclass
from typing import Self

import jax.numpy as jnp
from numpyro.distributions.transforms import biject_to

from harness.base.errors import InputError
from harness.core.programs.layout import Shapes, total_size
from harness.core.programs.numpyro.tracing import Site, Trace, is_latent
from harness.core.programs.refusals import refuse_unusable_sites


@dataclass(frozen=True)
class Latents:
    """The latent sites' shapes: `own_shapes` of their values, and `shapes` within `theta`.
    They differ where a constraint ties the elements: a simplex of 3 has 2 that are free.
    """

    own_shapes: Shapes
    shapes: Shapes

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """The latent sites of a trace. Raises if there are none, or any site is unusable."""
        _refuse_unusable_sites(trace)
        sites = {name: site for name, site in trace.items() if is_latent(site)}
        if not sites:
            raise InputError(
                "The model has no latent numpyro.sample, so there is nothing to infer."
            )
        own_shapes = {name: jnp.shape(site["value"]) for name, site in sites.items()}
        shapes = {
            name: tuple(biject_to(site["fn"].support).inverse_shape(own_shapes[name]))
            for name, site in sites.items()
        }
        return cls(own_shapes, shapes)

    @property
    def size(self) -> int:
        return total_size(self.shapes)


def _refuse_unusable_sites(trace: Trace) -> None:
    refuse_unusable_sites(
        "numpyro",
        trace.keys(),
        discrete=[name for name, site in trace.items() if _is_discrete_latent(site)],
        params=[name for name, site in trace.items() if site["type"] == "param"],
        subsampling=[name for name, site in trace.items() if _subsamples(site)],
    )


def _is_discrete_latent(site: Site) -> bool:
    return is_latent(site) and site["fn"].support.is_discrete


def _subsamples(site: Site) -> bool:
    if site["type"] != "plate":
        return False
    size, subsample_size = site["args"]
    return subsample_size not in (None, size)
