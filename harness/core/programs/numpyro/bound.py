"""A NumPyro function together with its training rows: what it computes at a given `theta`."""

from functools import cached_property, partial

import jax.numpy as jnp

from harness.base.arrays import Array
from harness.base.tensors import Key, Tensor
from harness.core.programs.arguments import rows_as_arguments
from harness.core.programs.copying import Function
from harness.core.programs.density import LogTerms
from harness.core.programs.numpyro.sites import Sites, inspect_sites
from harness.core.programs.numpyro.tracing import (
    Call,
    Trace,
    by_element,
    log_density,
    log_jacobian,
    log_probability,
    run,
)
from harness.core.programs.rows import digest_of_rows
from harness.core.programs.runner import Runner


class BoundFunction:
    """A NumPyro function of x and y, with the rows that give it its sizes.

    Its methods take one `theta`, and compute in JAX's present precision.
    """

    def __init__(self, function: Function, x: Array, y: Array) -> None:
        self._function = function
        self._runner = Runner(function)
        self.x = x
        self.y = y
        self.rows_digest = digest_of_rows(x, y)

    @cached_property
    def sites(self) -> Sites:
        return self._runner.for_the_first_time(lambda: inspect_sites(self._call, self.x, self.y))

    def _call(self, x: Tensor, y: Tensor | None) -> None:
        positional, named = rows_as_arguments(self._function, x, y)
        self._runner(*positional, **named)

    def call_on(self, x: Tensor, y: Tensor | None) -> Call:
        """The function with these rows filled in."""
        return partial(self._call, x, None if y is None else self.sites.typed(y))

    def trace(self, theta: Tensor, x: Tensor, y: Tensor | None, key: Key = 0) -> Trace:
        """The function's trace at `theta`, on any rows. With `y=None` it sees no targets."""
        return run(
            self.call_on(x, y),
            self.sites.split(jnp.asarray(theta)),
            key=key,
            unseen=self.sites.observed if y is None else None,
        )

    def log_terms(self, theta: Tensor, x: Tensor, y: Tensor) -> LogTerms:
        return self.log_terms_in(self.trace(theta, x, y), theta, n_rows=len(y))

    def log_terms_in(self, trace: Trace, theta: Tensor, n_rows: int) -> LogTerms:
        """The log prior and each row's log likelihood, from the trace at this `theta`."""
        prior = log_jacobian(trace, self.sites.split(theta))
        prior = prior + log_density(trace, without=self.sites.observed)
        observed = trace[self.sites.observed]
        terms = log_probability(observed, by_element(observed["fn"]))
        if not self.sites.is_rowwise:
            return LogTerms(prior, jnp.full(n_rows, terms.sum() / n_rows))
        return LogTerms(prior, terms.reshape(n_rows, -1).sum(axis=1))

    def own_log_terms(self, theta: Tensor) -> LogTerms:
        """The log terms on the training rows.

        The rows stay NumPy arrays, so the function may take sizes from their values.
        """
        return self.log_terms(theta, self.x, self.y)
