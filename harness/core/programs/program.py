"""A NumPyro function behind the interface of `Model`."""

from collections import OrderedDict
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.errors import InputError, Unsupported
from harness.core.likelihoods import NUMPYRO
from harness.core.model import Model
from harness.core.programs.bridge import Bridged
from harness.core.programs.copying import with_own_arrays
from harness.core.programs.sites import (
    Function,
    Sites,
    by_element,
    inspect_sites,
    log_probability,
    run,
)

_MOST_NAMED = 1000
_LARGEST_DERIVED = 50  # a larger deterministic site is mostly one value a row


def _needs_a_network(_: object) -> NoReturn:
    raise Unsupported("It needs a network, and the task's model is a NumPyro function.")


class Program(Model):
    """Its sizes are known once it is bound to training rows. Equal programs share compiled code."""

    likelihood, hidden = NUMPYRO, ()
    # A method that asks for any of these is n/a, rather than wrong.
    activation = output = leak = bias = noise = property(_needs_a_network)
    prior_mean = prior_sd = prior_scales_with_noise = property(_needs_a_network)
    layer_shapes = forward = logits = noise_sd = noise_root = property(_needs_a_network)

    function: Function
    rows: "_Rows | None"
    _by_precision: dict[bool, Function]

    def __init__(self, function: Function, rows: "_Rows | None" = None) -> None:
        if not callable(function):
            raise InputError("from_numpyro takes a function, such as model(x, y=None).")
        vars(self).update(function=function, rows=rows, _by_precision={})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Model.from_numpyro({getattr(self.function, '__name__', self.function)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._key

    @property
    def _key(self) -> tuple[Any, ...]:
        return self.function, self.rows

    def bound_to(self, x: Array, y: Array) -> "Program":
        return _bound(self.function, _Rows(x, y))

    @property
    def runnable(self) -> Function:
        """The function to call in JAX's present precision. Each has a copy; see `copying.py`."""
        is_double = bool(jax.config.jax_enable_x64)
        if is_double not in self._by_precision:
            self._by_precision[is_double] = with_own_arrays(self.function)
        return self._by_precision[is_double]

    @cached_property
    def sites(self) -> Sites:
        with jax.enable_x64(True):
            return inspect_sites(self.runnable, self.own_rows.x, self.own_rows.y)

    @property
    def own_rows(self) -> "_Rows":
        if self.rows is None:
            raise InputError("A NumPyro model takes its sizes from the data: use problem.model.")
        return self.rows

    @property
    def inputs(self) -> int:
        return self.own_rows.x.shape[1]

    @property
    def outputs(self) -> int:
        y = self.own_rows.y
        return y.shape[1] if y.ndim == 2 else self.sites.classes if self.sites.classes > 2 else 1

    @property
    def n_weights(self) -> int:
        return self.sites.size

    @property
    def infers_noise(self) -> bool:
        """Any noise is among the latent sites."""
        return False

    def log_joint(self, theta: Any, x: Array, y: Array, xp: Any = np) -> Any:
        return self._joint(xp, theta)

    def log_prior(self, theta: Any, xp: Any = np) -> Any:
        """All but the observed site, with the Jacobian of the constraints."""
        return self._prior(xp, theta)

    def log_likelihood(self, theta: Any, x: Any, y: Any, xp: Any = np) -> Any:
        is_traced = isinstance(x, jax.core.Tracer) or isinstance(y, jax.core.Tracer)
        if not is_traced and self.own_rows.are_about(x, y):
            return self._on_own_rows(xp, theta)
        are_tied = self.sites.per_row or not self.sites.is_rowwise
        if are_tied and not (is_traced and len(x) == len(self.own_rows.x)):
            raise Unsupported("It takes the rows in batches, and the model ties them together.")
        return self._on_other_rows(xp, theta, x, y)

    def gradient(self, theta: Array) -> Array:
        """Of the log joint density."""
        return self._joint.gradient(theta, np.ones(theta.shape[:-1]))

    def hessian(self, theta: Array) -> Array:
        with jax.enable_x64(True):
            return np.array(self._hessian(theta))

    def by_name(self, theta: Array) -> dict[str, Array]:
        """The draws of each scalar of the latent and the small deterministic sites."""

        def values(point: Any) -> dict[str, Any]:
            trace = self._run(point, self.own_rows.x, self.own_rows.y)[0]
            return OrderedDict(
                (name, site["value"])
                for name, site in trace.items()
                if name in self.sites.shapes
                or (site["type"] == "deterministic" and jnp.size(site["value"]) <= _LARGEST_DERIVED)
            )

        with jax.enable_x64(True):
            sites = jax.device_get(jax.jit(jax.vmap(values))(theta))
        scalars = (
            (name + f"[{','.join(map(str, index))}]" * bool(index), draws[:, *index] * 1.0)
            for name, draws in sorted(sites.items(), key=lambda item: item[1][0].size)
            for index in np.ndindex(draws.shape[1:])
        )
        return dict(islice(scalars, _MOST_NAMED))

    def typed(self, y: Any) -> Any:
        """As the observed site takes it."""
        return y.astype(int) if self.sites.is_discrete else y

    def _run(self, theta: Any, x: Any, y: Any) -> Any:
        # The rows are copied for the same reason as the function's own arrays.
        x, y = (each.copy() if isinstance(each, np.ndarray) else each for each in (x, y))
        return run(self.runnable, x, self.typed(y), self.sites.split(theta))

    def _densities(self, theta: Any, x: Any, y: Any) -> tuple[Any, Any]:
        """The log prior, and the log likelihood of each row."""
        trace, prior = self._run(theta, x, y)
        for name, site in trace.items():
            if site["type"] == "sample" and name != self.sites.observed:
                prior = prior + log_probability(site).sum()
        observed = trace[self.sites.observed]
        terms = log_probability(observed, by_element(observed["fn"]))
        if not self.sites.is_rowwise:
            return prior, jnp.full(len(y), terms.sum() / len(y))
        return prior, terms.reshape(len(y), -1).sum(axis=1)

    def _own_densities(self, theta: Any) -> tuple[Any, Any]:
        """The rows stay NumPy arrays, so the function may take sizes from their values."""
        return self._densities(theta, self.own_rows.x, self.own_rows.y)

    def _own_joint(self, theta: Any) -> Any:
        prior, rows = self._own_densities(theta)
        return prior + rows.sum()

    @cached_property
    def _joint(self) -> Bridged:
        return Bridged(self._own_joint)

    @cached_property
    def _prior(self) -> Bridged:
        return Bridged(lambda theta: self._own_densities(theta)[0])

    @cached_property
    def _on_own_rows(self) -> Bridged:
        return Bridged(lambda theta: self._own_densities(theta)[1])

    @cached_property
    def _on_other_rows(self) -> Bridged:
        return Bridged(lambda theta, x, y: self._densities(theta, x, y)[1])

    @cached_property
    def _hessian(self) -> Any:
        return jax.jit(jax.hessian(self._own_joint))


class _Rows:
    """Training rows that compare by their content."""

    def __init__(self, x: Array, y: Array) -> None:
        self.x, self.y = x.copy(), y.copy()
        self._digest = Archive({}, {"rows": {"x": x, "y": y}}).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Rows) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def are_about(self, x: Any, y: Any) -> bool:
        """Whether these are the same rows, perhaps in single precision."""
        pairs = (np.asarray(x), self.x), (np.asarray(y), self.y)
        return all(np.array_equal(given, own.astype(given.dtype)) for given, own in pairs)


@lru_cache(maxsize=8)
def _bound(function: Function, rows: _Rows) -> Program:
    return Program(function, rows)
