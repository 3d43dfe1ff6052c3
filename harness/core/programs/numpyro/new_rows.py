"""What a NumPyro function says of new rows, and whether that is what we would predict.

To predict, the function is run on the training rows followed by the new ones, without y. Latent
elements that only the new rows have are drawn from their prior, and the distribution of y is read
off at the new rows. That is the model's own posterior predictive only if

1. the training rows' y and latent elements keep the distributions that they were fitted with, and
2. nothing else that the model observes tells of y, or of the new latent elements.

`check_new_rows` tests both at a `theta` of finite density, and names the site where one fails.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Key, Tensor
from harness.core.programs import row_refusals
from harness.core.programs.indices import check_indices
from harness.core.programs.numpyro.bound import BoundFunction
from harness.core.programs.numpyro.tracing import (
    Distribution,
    Trace,
    counted_elements,
    is_latent,
    is_observed,
    leading_part,
    log_probability,
    unwrapped,
)
from harness.core.programs.row_refusals import POSTERIORS_ALONE
from harness.core.programs.rows import are_close

_LEAST_LENGTH_STEP = 256  # rows are padded to a multiple of this, or of a larger power of two


def after_training_rows(training: Array, new: Array) -> Array:
    """The training rows and then the new ones, so that groups are numbered as in training.

    The last row is repeated up to one of a few lengths, since JAX compiles for each new shape.
    """
    rows = np.concatenate([training, new])
    half_power_of_two = 1 << (len(rows).bit_length() - 2)
    step = max(half_power_of_two, _LEAST_LENGTH_STEP)
    padding = np.repeat(rows[-1:], -len(rows) % step, axis=0)
    return np.concatenate([rows, padding])


def trace_without_y(bound: BoundFunction, theta: Tensor, x: Array, key: Key = 0) -> Trace:
    """The function's trace as it predicts the rows `x`. `key` draws any new latent elements."""
    with row_refusals.explaining_failure_without_y(bound.sites.observed):
        trace = bound.trace(theta, x, None, key)
    if bound.sites.observed not in trace:
        raise row_refusals.skipped_site(bound.sites.observed)
    return trace


def distribution_of_y(bound: BoundFunction, trace: Trace, n_rows: int) -> Distribution:
    """The distribution of y in a trace, with one set of parameters for each row.

    A mask or a scale says what training learns from, and is no part of it.
    """
    distribution = unwrapped(trace[bound.sites.observed]["fn"])
    shape = (n_rows, *bound.sites.target_kind.shape)
    try:
        return distribution.expand(shape[: len(shape) - len(distribution.event_shape)])
    except ValueError:
        raise row_refusals.fixed_shape(bound.sites.observed, distribution.shape()) from None


def log_densities(distribution: Distribution, y: Tensor) -> Tensor:
    """The log density of each row's y, shape (points,). It is −∞ outside the support."""
    y = jnp.asarray(y)
    terms = jnp.where(distribution.support(y), distribution.log_prob(y), -jnp.inf)
    return terms.reshape(len(y), -1).sum(axis=1)


def check_new_rows(bound: BoundFunction, theta: Array, x: Array) -> None:
    """Raise unless the rows `x` can be predicted."""
    if not bound.sites.is_rowwise:
        raise row_refusals.joint_density(bound.sites.observed)

    together = after_training_rows(bound.x, x)
    fitted = bound.trace(theta, bound.x, bound.y)
    without_y = trace_without_y(bound, theta, bound.x)
    _require_no_use_of_y(bound, fitted, without_y)

    predicting = trace_without_y(bound, theta, together)
    _check_new_indices(bound, together)
    if not _agree_on_training_rows(bound, fitted, predicting, len(together)):
        raise InputError(
            f"The distribution of '{bound.sites.observed}' for a row depends on the other rows of "
            "x, as with x.mean() or np.unique. Use constants there, and number the groups from 0 "
            "to x[:, i].max()."
        )
    _require_a_sampler(bound, predicting)

    enlarged = _enlarged_sites(bound, predicting)
    _require_the_same_priors(enlarged, fitted, predicting)
    if enlarged or _other_observed(bound, predicting):
        redrawn = trace_without_y(bound, theta, together, key=1)
        _require_fresh_draws(enlarged, predicting, redrawn)
        _require_no_other_evidence(bound, fitted, predicting, redrawn)


def _require_a_sampler(bound: BoundFunction, trace: Trace) -> None:
    """Raise if y's distribution cannot be drawn from."""
    family = type(unwrapped(trace[bound.sites.observed]["fn"]))
    if family.sample is distributions.Distribution.sample:
        raise row_refusals.no_sampler(bound.sites.observed, family)


def _enlarged_sites(bound: BoundFunction, predicting: Trace) -> list[str]:
    """The latent sites to which the new rows add elements, or which they bring."""
    shapes = bound.sites.latents.own_shapes
    latents = [name for name, site in predicting.items() if is_latent(site)]
    return [
        name
        for name in latents
        if name != bound.sites.observed and np.shape(predicting[name]["value"]) != shapes.get(name)
    ]


def _require_the_same_priors(names: list[str], fitted: Trace, predicting: Trace) -> None:
    """Raise if new rows change the prior of these sites' fitted elements.

    The new elements come from the prior, so it must be the one that the others were given.
    """
    for name in names:
        if name not in fitted:
            continue
        when_fitted = unwrapped(fitted[name]["fn"]).log_prob(fitted[name]["value"])
        later = unwrapped(predicting[name]["fn"]).log_prob(predicting[name]["value"])
        of_fitted_elements = np.asarray(later)[leading_part(np.shape(when_fitted))]
        if not are_close(when_fitted, of_fitted_elements):
            raise InputError(
                f"The prior of '{name}' depends on y, or on the other rows of x, as with y.std() "
                f"or x.mean(), so new rows would get another. Use constants; or {POSTERIORS_ALONE}."
            )


def _require_fresh_draws(names: list[str], predicting: Trace, redrawn: Trace) -> None:
    """Raise if one of these sites has the same values under another random key."""
    for name in names:
        if np.array_equal(predicting[name]["value"], redrawn[name]["value"]):
            raise InputError(
                f"The site '{name}' has a seed of its own, so new rows would get the same values "
                "in every draw. Remove handlers.seed or rng_key from the model."
            )


def _check_new_indices(bound: BoundFunction, x: Array) -> None:
    """Raise if these rows make the function index past the end of an array."""

    def parameters_of_sites(theta: Tensor) -> list[Tensor]:
        sites = bound.trace(theta, x, None).values()
        return jax.tree.leaves([site["fn"] for site in sites if site["type"] == "sample"])

    latents = bound.sites.latents
    check_indices(parameters_of_sites, latents.size, latents.own_shapes, "the new rows")


def _require_no_use_of_y(bound: BoundFunction, fitted: Trace, without_y: Trace) -> None:
    """Raise if hiding y changes its own distribution, or another observed site's density."""
    name = bound.sites.observed
    if not _agree_on_training_rows(bound, fitted, without_y, len(bound.y)):
        raise row_refusals.use_of_y(name)
    later = _other_observed(bound, without_y)
    for other, log_probabilities in _other_observed(bound, fitted).items():
        if other not in later or not are_close(log_probabilities, later[other]):
            raise row_refusals.part_of_the_likelihood(other, name)


def _require_no_other_evidence(
    bound: BoundFunction, fitted: Trace, predicting: Trace, redrawn: Trace
) -> None:
    """Raise if another observed site tells of the new rows' latent elements, or of their y.

    `redrawn` differs from `predicting` in the new rows' latent elements alone.
    """
    when_fitted = _other_observed(bound, fitted)
    when_redrawn = _other_observed(bound, redrawn)
    for name, log_probabilities in _other_observed(bound, predicting).items():
        if not are_close(log_probabilities, when_redrawn[name]):
            raise InputError(
                f"The observed site '{name}' tells of latent values that only the new rows have, "
                "as a measurement of x does. Predictions would draw those from the prior and "
                f"ignore it. State them given x, as in Normal(x, sd); or {POSTERIORS_ALONE}."
            )
        # A factor that grows with the rows, such as a truncation's, reshapes each row's y.
        is_factor = isinstance(unwrapped(predicting[name]["fn"]), distributions.Unit)
        if is_factor and not are_close(log_probabilities.sum(), np.sum(when_fitted.get(name, 0))):
            raise row_refusals.part_of_the_likelihood(name, bound.sites.observed)


def _agree_on_training_rows(bound: BoundFunction, fitted: Trace, other: Trace, n_rows: int) -> bool:
    """Whether the training rows' y has the same distribution in `other`, which has `n_rows`."""
    y = bound.sites.typed(bound.y)
    repeated_y = np.resize(y, (n_rows, *y.shape[1:]))
    when_fitted = log_densities(distribution_of_y(bound, fitted, len(y)), y)
    in_other = log_densities(distribution_of_y(bound, other, n_rows), repeated_y)
    return are_close(when_fitted, np.asarray(in_other)[: len(y)])


def _other_observed(bound: BoundFunction, trace: Trace) -> Mapping[str, Array]:
    """The log probabilities of each observed site but that of y."""
    return {
        name: np.asarray(log_probability(site))
        for name, site in trace.items()
        if is_observed(site) and name != bound.sites.observed
    }


def note_on_masked_rows(bound: BoundFunction, theta: Array, x: Array, y: Array) -> str:
    """What to say of test rows that the model's mask leaves out, or "" where there are none."""
    name = bound.sites.observed
    together = after_training_rows(bound.x, x)
    new = slice(len(bound.x), len(bound.x) + len(x))
    with_y = bound.trace(theta, together, after_training_rows(bound.y, y))
    is_counted = np.asarray(counted_elements(with_y[name]))[new]
    if is_counted.all():
        return ""
    without_y = trace_without_y(bound, theta, together)
    if np.all(counted_elements(without_y[name])):
        raise row_refusals.masked_values(name)
    return row_refusals.masked_rows_note(name)


def depends_on_order(bound: BoundFunction, theta: Array) -> bool:
    """Whether the density changes when the rows are shuffled, each with its own latent elements."""
    sites = bound.sites
    order = np.random.default_rng(0).permutation(len(bound.y))
    values = sites.split(theta)
    for name in sites.per_row:
        if name not in values:  # every row has sites of its own, made in a loop
            return True
        growth = np.subtract(sites.with_a_further_row[name], sites.shapes[name])
        axis = int(np.argmax(growth))  # that of the rows
        if sites.shapes[name][axis] != len(order):  # as the steps between the rows are
            return True
        values[name] = values[name].take(order, axis=axis)

    shuffled_theta = np.concatenate([value.ravel() for value in values.values()])
    shuffled = bound.log_terms(shuffled_theta, bound.x[order], bound.y[order])
    in_order = bound.own_log_terms(theta)
    if not are_close(shuffled.prior, in_order.prior):
        return True
    if not sites.is_rowwise:
        return not are_close(shuffled.rows, in_order.rows)
    return not are_close(shuffled.rows, np.asarray(in_order.rows)[order])
