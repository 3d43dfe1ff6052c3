"""What all models that users write share. A kind gives three JAX functions of one point."""

import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Library, Tensor
from harness.core.batches import for_each
from harness.core.cost import counting, spend
from harness.core.density import Data, Density
from harness.core.model import LOG_DENSITY, Model
from harness.core.programs.bridge import Bridged
from harness.core.programs.density import LogTerms, ProgramDensity, bridged_terms
from harness.core.programs.formula import Constants, Formula, separated
from harness.core.programs.indices import check_indices
from harness.core.programs.layout import split, total_size
from harness.core.programs.runner import explaining_the_models_errors

Part = Literal["joint", "prior", "rows"]  # of `LogTerms`
_Result = TypeVar("_Result")  # an array, or a dict of them

LARGEST_DERIVED = 1000  # elements of a deterministic site that `constrain` still gives

_STARTS_TRIED = 100
_SHRINKING = 0.9  # of each further start: large inputs under an exponential overflow, away from 0
_LARGEST_LOG_DENSITY = 1e30  # in size; a start beyond it counts as not finite
_DRAWS_PER_BLOCK = 250
_DESCRIBED_POINTS = 2  # at which a description gives the density
_DESCRIBED_SD = 0.1  # of those points around 0


class Program(Model):
    """A model that runs a user's code.

    By default it holds its own data, and so takes no rows. It computes in double precision.
    """

    takes_rows = False
    inputs = 0
    outputs = 1
    hidden = ()

    # ---- What each kind defines, beside `n_parameters`, `latent_shapes` and `code`

    def _log_terms(self, theta: Tensor) -> LogTerms:
        """The log joint density of one `theta`."""
        raise NotImplementedError

    def _named_values(self, theta: Tensor) -> Mapping[str, Tensor]:
        """What `constrain` gives for one `theta`."""
        raise NotImplementedError

    def _theta_of(self, values: Mapping[str, Tensor]) -> Tensor:
        """What `unconstrain` gives for one value of each latent site."""
        raise NotImplementedError

    def _check(self) -> None:
        """Raise where the density would be wrong without a word."""
        check_indices(self._log_terms, self.n_parameters, self.latent_shapes, "its data")

    # ---- Densities

    def bound_to(self, x: Array, y: Array) -> "Program":
        self._probe  # noqa: B018 (it raises for a program that is not understood)
        return self

    @cached_property
    def _probe(self) -> Array:
        """A `theta` of finite density, at which the program can be tried."""
        self._own_terms  # noqa: B018
        with counting():  # no fit pays for it
            return self._random_start(np.random.default_rng(0))

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        return self._of_own_data("joint", theta, xp)

    def density(self, x: Array, y: Array, dtype: type = np.float64) -> tuple[Density, Data]:
        formula, constants = self.bound_to(x, y)._own_terms
        n_rows = max(len(y), 1)  # data that are not in rows count as one
        return ProgramDensity(formula), Data(is_real=np.ones(n_rows, bool), arrays=constants)

    @cached_property
    def _own_terms(self) -> tuple[Formula, Constants]:
        """`_log_terms` apart from its data, once the program has passed the checks."""
        with explaining_the_models_errors():
            self._check()
            return separated(self._log_terms, self.n_parameters)

    def _of_own_data(self, part: Part, theta: Tensor, xp: Library) -> Tensor:
        """One part of the log density on its own data, for `theta` of shape (..., parameters)."""
        if is_jax(xp):  # the formula is in double precision, and the caller may not be
            return Bridged(lambda point: getattr(self._log_terms(point), part))(xp, theta)
        formula, constants = self._own_terms
        return getattr(bridged_terms(formula), part)(xp, theta, *constants)

    def description(self) -> dict[str, Any]:
        """Its sites, and two densities, which change with whatever data the program reads."""
        rng = np.random.default_rng(0)
        probes = rng.normal(0, _DESCRIBED_SD, (_DESCRIBED_POINTS, self.n_parameters))
        densities = [f"{value:.10g}" for value in self._of_own_data("joint", probes, np)]
        return {"sites": self.latent_shapes, "densities": densities}

    # ---- Parameters

    def starting_point(self, x: Array, y: Array, rng: np.random.Generator) -> Array:
        return self.bound_to(x, y)._random_start(rng)

    def _random_start(self, rng: np.random.Generator) -> Array:
        """A uniform `theta` of finite density. Each further try lies nearer to 0."""
        for attempt in range(_STARTS_TRIED):
            theta = rng.uniform(-1, 1, self.n_parameters) * _SHRINKING**attempt
            spend(1)
            if abs(self._of_own_data("joint", theta, np)) < _LARGEST_LOG_DENSITY:
                return theta
        raise InputError(
            "The model's log density is not finite anywhere near 0. Check that the data hold no "
            "NaN and lie in their distributions' supports, and scale large inputs."
        )

    def constrain(self, theta: ArrayLike) -> dict[str, Array]:
        """The latent sites, and the deterministic ones that are not large."""
        theta = self._as_theta(theta)
        values = self._constrain_each(theta.reshape(-1, self.n_parameters))
        batch_shape = theta.shape[:-1]
        return {name: site.reshape(batch_shape + site.shape[1:]) for name, site in values.items()}

    def compared_values(self, theta: Array) -> dict[str, Array]:
        densities = in_blocks(lambda block: self._of_own_data("joint", block, np), theta)
        return self.constrain(theta) | {LOG_DENSITY: densities}

    def _constrain_each(self, theta: Array) -> Mapping[str, Array]:
        """`constrain`, for `theta` of shape (draws, parameters)."""
        formula, constants = self._constraining
        return in_blocks(partial(_for_each_row, formula, constants), theta)

    def _unconstrain_each(self, latents: Array) -> Array:
        formula, constants = self._unconstraining
        return in_blocks(partial(_for_each_row, formula, constants), latents)

    @cached_property
    def _constraining(self) -> tuple[Formula, Constants]:
        """`_named_values` apart from its data."""
        # JAX would sort a plain dict's names.
        return separated(lambda theta: OrderedDict(self._named_values(theta)), self.n_parameters)

    @cached_property
    def _unconstraining(self) -> tuple[Formula, Constants]:
        """`_theta_of` apart from its data. It takes the latent values flat, one after another."""
        shapes = self.latent_shapes
        return separated(lambda flat: self._theta_of(split(flat, shapes)), total_size(shapes))


def without_rows(log_density: Tensor) -> LogTerms:
    """The terms of a program whose data are not in rows: all of its density counts as prior."""
    return LogTerms(prior=log_density, rows=jnp.zeros(1))


def is_jax(xp: Library) -> bool:
    return xp.__name__ not in ("numpy", "torch")


def in_blocks(function: Callable[[Array], _Result], rows: Array) -> _Result:
    """`function(rows)` as NumPy arrays, from blocks of one size: few to compile, and none large."""
    size = _DRAWS_PER_BLOCK if len(rows) > 1 else 1
    n_blocks = math.ceil(len(rows) / size)
    blocks = np.resize(rows, (n_blocks, size, rows.shape[1]))  # the first rows fill the last block
    with jax.enable_x64(True):
        results = [function(block) for block in blocks]
        return jax.tree.map(
            lambda *parts: np.concatenate(parts, dtype=float)[: len(rows)], *results
        )


@partial(jax.jit, static_argnums=0)
def _for_each_row(formula: Formula, constants: Constants, rows: Tensor) -> Any:
    return for_each(lambda row: formula(row, constants), rows)
