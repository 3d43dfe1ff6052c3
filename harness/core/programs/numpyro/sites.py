"""Find out how a NumPyro function of x and y depends on its rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpyro import distributions

from harness.base.arrays import Array, require
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.core.programs import row_refusals
from harness.core.programs.copying import Function
from harness.core.programs.layout import Shapes, split
from harness.core.programs.numpyro.latents import Latents
from harness.core.programs.numpyro.tracing import (
    Distribution,
    Trace,
    by_element,
    first_run,
    is_observed,
    unwrapped,
)
from harness.core.programs.rows import broadcasts_to
from harness.core.targets import TargetKind, target_kind_of

_CATEGORICAL = distributions.CategoricalProbs | distributions.CategoricalLogits
_BERNOULLI = distributions.BernoulliProbs | distributions.BernoulliLogits


@dataclass(frozen=True, kw_only=True)
class Sites:
    """What a function samples and observes, for its training rows.

    with_a_further_row: the latent sites' shapes when a row is repeated, which adds no new group.
    observed: the name of the site that observes y.
    family: the class of its distribution, such as `Normal`.
    is_rowwise: False where y has one joint density, as in a Gaussian process.
    """

    latents: Latents
    with_a_further_row: Shapes
    observed: str
    family: type
    target_kind: TargetKind
    is_rowwise: bool

    @property
    def shapes(self) -> Shapes:
        """The shapes of the latent sites within `theta`."""
        return self.latents.shapes

    @property
    def per_row(self) -> list[str]:
        """The latent sites that grow with the rows, or that a further row adds."""
        longer = self.with_a_further_row
        return [name for name, shape in longer.items() if shape != self.shapes.get(name)]

    def split(self, theta: Tensor) -> dict[str, Tensor]:
        """One `theta` as the unconstrained value of each latent site."""
        return split(theta, self.shapes)

    def typed(self, y: Tensor) -> Tensor:
        """y as the observed site takes it."""
        return y.astype(int) if self.target_kind.is_discrete else y


def inspect_sites(function: Function, x: Array, y: Array) -> Sites:
    """Run the function on its training rows, and see what it samples and how it observes y."""
    are_whole = bool((y == np.rint(y)).all())
    typed_y = y.astype(int) if are_whole else y  # a discrete distribution may index with them
    trace = first_run(partial(function, x, typed_y))
    name = _name_of_observed(trace, y)
    latents = Latents.of(trace)

    observed = by_element(trace[name]["fn"])
    family = type(unwrapped(observed))
    if observed.support.is_discrete:
        require(y == np.rint(y), y, f"y must hold whole numbers for {family.__name__}")
    if not broadcasts_to(observed.shape(), y.shape):
        raise InputError(
            f"The distribution of '{name}' has shape {observed.shape()}, and y has {y.shape}. Give "
            "it one set of parameters a row: a single target is flat and x is 2-D, so take a "
            "single column with [:, 0], as in x[:, 0]."
        )
    return Sites(
        latents=latents,
        with_a_further_row=_shapes_with_a_further_row(function, x, typed_y) or latents.shapes,
        observed=name,
        family=family,
        target_kind=_target_kind(unwrapped(observed), y),
        is_rowwise=len(unwrapped(observed).event_shape) < y.ndim
        and len(observed.event_shape) < y.ndim,
    )


def _name_of_observed(trace: Trace, y: Array) -> str:
    """The name of the one site whose observed value is y."""
    observed = [name for name, site in trace.items() if is_observed(site)]
    of_y = [name for name in observed if np.array_equal(trace[name]["value"], y)]
    if len(of_y) == 1:
        return of_y[0]
    raise row_refusals.no_single_site("numpyro", of_y, observed, y.shape)


def _shapes_with_a_further_row(function: Function, x: Array, y: Array) -> Shapes | None:
    """The latent sites' shapes when the last row is given twice.

    None where the function has its number of rows written in.
    """
    longer_x = np.concatenate([x, x[-1:]])
    longer_y = np.concatenate([y, y[-1:]])
    try:
        return Latents.of(first_run(partial(function, longer_x, longer_y))).shapes
    except Exception:  # whatever the user's code raises. Predicting reports it, if it is asked to.
        return None


def _target_kind(observed: Distribution, y: Array) -> TargetKind:
    n_classes = 2 if isinstance(observed, _BERNOULLI) else 0
    if isinstance(observed, _CATEGORICAL):
        n_classes = observed.probs.shape[-1]
    return target_kind_of(
        y,
        is_discrete=bool(observed.support.is_discrete),
        n_classes=n_classes,
        are_ordered=isinstance(observed, distributions.OrderedLogistic),
    )
