"""What a Pyro function says of new rows, and whether that is what we would predict.

To predict, the function is run on the training rows followed by the new ones, without y, and the
distribution of y is read off at the new rows. That is the model's own posterior predictive if

1. the new rows bring no latent values of their own,
2. a row's distribution depends neither on y, nor on the other rows, nor on its place, and
3. no other site holds a part of a row's likelihood.

`check_new_rows` tests these at a `theta` of finite density. All here is called within
`in_double_precision`.
"""

import numpy as np
import pyro.distributions as dist
import torch

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.wording import listed_quoted
from harness.core.programs import row_refusals
from harness.core.programs.pyro.bound import BoundFunction
from harness.core.programs.pyro.sites import (
    Distribution,
    Sites,
    is_data,
    is_latent,
    log_probability,
    unwrapped,
    weights_of_terms,
)
from harness.core.programs.row_refusals import POSTERIORS_ALONE
from harness.core.programs.rows import are_close


def log_densities(distribution: Distribution, y: Array) -> Tensor:
    """The log density of each row's y, shape (points,). It is −∞ outside the support."""
    values = torch.tensor(y, dtype=torch.float64).reshape(distribution.shape())
    is_possible = distribution.support.check(values)
    terms = torch.where(is_possible, distribution.log_prob(values), -torch.inf)
    return terms.reshape(len(y), -1).sum(dim=1)


def check_new_rows(bound: BoundFunction, theta: Tensor, x: Array) -> None:
    """Raise unless the rows `x` can be predicted."""
    name = bound.observed
    if not bound.is_rowwise:
        raise row_refusals.joint_density(name)
    together = np.concatenate([bound.x, x])
    _require_the_same_latents(bound, together)

    fitted = bound.run(theta).sites
    when_fitted = _of_training_rows(bound, fitted, len(bound.x))
    without_y = _sites_without_y(bound, theta, bound.x)
    if not are_close(when_fitted, _of_training_rows(bound, without_y, len(bound.x))):
        raise row_refusals.use_of_y(name)

    predicting = _sites_without_y(bound, theta, together)
    if not are_close(when_fitted, _of_training_rows(bound, predicting, len(together))):
        raise InputError(
            f"The distribution of '{name}' for a row depends on the other rows of x, as with "
            "x.mean() or batch norm. Use constants there, or call .eval() on the module. For "
            "standardised rows, use Model.from_pyro(..., standardise=True)."
        )
    _require_no_order(bound, theta, when_fitted)
    _require_the_whole_likelihood(bound, fitted, without_y, predicting)
    _require_a_sampler(bound, predicting)


def _sites_without_y(bound: BoundFunction, theta: Tensor | None, x: Array) -> Sites:
    """The function's sites as it predicts the rows `x`."""
    with row_refusals.explaining_failure_without_y(bound.observed):
        return bound.run(theta, bound.on_rows(x, None), unseen=bound.observed).sites


def _of_training_rows(bound: BoundFunction, sites: Sites, n_rows: int) -> Array:
    """The log density of each training row's y, from a run on `n_rows` that begin with them."""
    repeated_y = np.resize(bound.y, (n_rows, *bound.y.shape[1:]))
    densities = log_densities(bound.distribution_of_y(sites, n_rows), repeated_y)
    return densities[: len(bound.y)].numpy()


def _require_the_same_latents(bound: BoundFunction, x: Array) -> None:
    """Raise if these rows enlarge a latent site, or bring a new one."""
    sites = _sites_without_y(bound, None, x)
    enlarged = [
        name
        for name, site in sites.items()
        if is_latent(site) and tuple(site["value"].shape) != bound.own_shapes.get(name)
    ]
    if enlarged:
        raise InputError(
            f"New rows add latent values to {listed_quoted(enlarged)}, and a Pyro model predicts "
            "only from those that were fitted. Sample weights outside the plate of the rows, and "
            "size a site of groups by a constant. For a latent value a row, write the model in "
            f"NumPyro; or {POSTERIORS_ALONE}."
        )


def _require_no_order(bound: BoundFunction, theta: Tensor, when_fitted: Array) -> None:
    """Raise if shuffling the training rows changes their densities, which were `when_fitted`."""
    order = np.random.default_rng(0).permutation(len(bound.y))
    sites = _sites_without_y(bound, theta, bound.x[order])
    shuffled = log_densities(bound.distribution_of_y(sites, len(order)), bound.y[order])
    if not are_close(shuffled.numpy(), when_fitted[order]):
        raise InputError(
            f"The distribution of '{bound.observed}' depends on the order of the rows. Put the "
            "time into a column of x, or write the model in NumPyro, which forecasts a series; or "
            f"{POSTERIORS_ALONE}."
        )


def _require_the_whole_likelihood(
    bound: BoundFunction, fitted: Sites, without_y: Sites, predicting: Sites
) -> None:
    """Raise if another site reads y, or is a factor that grows with the rows.

    Such a factor reshapes each row's y.
    """
    for name in {**fitted, **predicting}:
        site = fitted.get(name) or predicting[name]
        if name == bound.observed or not is_data(site):
            continue
        is_factor = isinstance(unwrapped(site["fn"]), dist.Unit)
        others = [without_y, predicting] if is_factor else [without_y]
        if not all(are_close(_term(fitted, name), _term(sites, name)) for sites in others):
            raise row_refusals.part_of_the_likelihood(name, bound.observed)


def _term(sites: Sites, name: str) -> float:
    """What the site adds to the log density, if it is there."""
    return float(log_probability(sites[name])) if name in sites else 0.0


def _require_a_sampler(bound: BoundFunction, sites: Sites) -> None:
    """Raise if y's distribution cannot be drawn from."""
    try:
        with torch.random.fork_rng([]):
            unwrapped(sites[bound.observed]["fn"]).sample()
    except NotImplementedError:
        raise row_refusals.no_sampler(bound.observed, bound.family) from None
    except RuntimeError:  # it has one, and these values are too wild for it
        return


def note_on_masked_rows(bound: BoundFunction, theta: Tensor, x: Array, y: Array) -> str:
    """What to say of test rows that the model's mask leaves out, or "" where there are none."""
    name = bound.observed
    together = np.concatenate([bound.x, x])
    with_y = bound.run(theta, bound.on_rows(together, np.concatenate([bound.y, y]))).sites
    shape = bound.distribution_of_y(with_y, len(together)).batch_shape
    if weights_of_terms(with_y[name]).expand(shape)[len(bound.x) :].all():
        return ""
    if weights_of_terms(_sites_without_y(bound, theta, together)[name]).all():
        raise row_refusals.masked_values(name)
    return row_refusals.masked_rows_note(name)


def takes_batches(bound: BoundFunction, theta: Tensor) -> bool:
    """Whether each half of the training rows has the same likelihoods without the other half."""
    among_all = bound.log_likelihoods(theta).numpy()
    for half in np.array_split(np.arange(len(bound.y)), 2):
        try:
            alone = bound.log_likelihoods(theta, bound.on_rows(bound.x[half], bound.y[half]))
        except Exception:  # whatever the user's code raises, such as for a latent value a row
            return False
        if not are_close(alone.numpy(), among_all[half]):
            return False
    return True
