"""A NumPyro function of x and y as a `Model`. It has a likelihood for each row, and predicts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from harness.base.errors import Unsupported
from harness.base.tensors import Library, Tensor
from harness.core.predictor import Predictor
from harness.core.programs.bridge import Bridged
from harness.core.programs.copying import Function
from harness.core.programs.density import LogTerms
from harness.core.programs.indices import check_indices
from harness.core.programs.layout import Shapes
from harness.core.programs.numpyro import tracing
from harness.core.programs.numpyro.bound import BoundFunction
from harness.core.programs.numpyro.predictor import NumPyroPredictor
from harness.core.programs.numpyro.supports import check_supports
from harness.core.programs.on_rows import LARGEST_DERIVED_ON_ROWS, ProgramOnRows
from harness.core.programs.program import Part, is_jax
from harness.core.programs.runner import NEEDS_VALUES
from harness.core.targets import TargetKind


class NumPyroOnRows(ProgramOnRows):
    """The program is `function(x, y)`. Both reach it as NumPy arrays."""

    summary = "a NumPyro function"
    likelihood = "numpyro"
    library = "NumPyro"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumPyroOnRows) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[Function, str | None, bool, bool]:
        """All that makes two such models equal, so that they can share compiled code."""
        rows = None if self._given_rows is None else self.bound.rows_digest
        return self._function, rows, self._standardises, self._compares_parameters

    # ---- The sizes that follow from its rows

    @cached_property
    def bound(self) -> BoundFunction:
        return BoundFunction(self._function, *self._rows)

    @property
    def _shapes(self) -> Shapes:
        return self.bound.sites.shapes

    @property
    def n_parameters(self) -> int:
        return self.bound.sites.latents.size

    @property
    def latent_shapes(self) -> Shapes:
        return self.bound.sites.latents.own_shapes

    @property
    def target_kind(self) -> TargetKind:
        return self.bound.sites.target_kind

    @cached_property
    def predictor(self) -> Predictor:
        return NumPyroPredictor(self.bound, self._probe)

    # ---- Densities

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        return self._on_any_rows("joint", theta, x, y, xp)

    def log_prior(self, theta: Tensor, xp: Library = np) -> Tensor:
        """All but the site that observes y, with the Jacobian of the constraints."""
        return self._of_own_data("prior", theta, xp)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        return self._on_any_rows("rows", theta, x, y, xp)

    def _on_any_rows(self, part: Part, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        """One part of the log density, on its training rows or on others, such as a minibatch."""
        if self._has_rows(x, y):
            return self._of_own_data(part, theta, xp)
        sites = self.bound.sites
        are_tied = sites.per_row or not sites.is_rowwise
        if are_tied and len(x) != len(self.bound.x):
            raise Unsupported("It takes the rows in batches, and the model ties them together.")
        if not is_jax(xp):
            x = np.asarray(x)
            y = np.asarray(y)
        try:
            return self._with_rows_as_arguments[part](xp, theta, x, y)
        except NEEDS_VALUES:
            raise Unsupported(
                "It passes other rows, and the model reads its rows with NumPy, or takes sizes "
                "from their values."
            ) from None

    @cached_property
    def _with_rows_as_arguments(self) -> dict[Part, Bridged]:
        """The parts as functions of theta, x and y, compiled once for minibatches of one size."""
        terms = self.bound.log_terms
        return {
            "joint": Bridged(lambda theta, x, y: terms(theta, x, y).joint),
            "rows": Bridged(lambda theta, x, y: terms(theta, x, y).rows),
        }

    def description(self) -> dict[str, Any]:
        """With the sites' shapes within `theta`, as the digests in stored run folders have them."""
        return super().description() | {"sites": self.bound.sites.shapes}

    # ---- The functions of one point

    def _trace(self, theta: Tensor) -> tracing.Trace:
        return self.bound.trace(theta, self.bound.x, self.bound.y)

    def _check(self) -> None:
        check_supports(self._trace, self.n_parameters)
        check_indices(self._log_terms, self.n_parameters, self.latent_shapes, "the training rows")

    def _log_terms(self, theta: Tensor) -> LogTerms:
        return self.bound.own_log_terms(theta)

    def _named_values(self, theta: Tensor) -> Mapping[str, Tensor]:
        return tracing.named_values(self._trace(theta), LARGEST_DERIVED_ON_ROWS)

    def _theta_of(self, values: Mapping[str, Tensor]) -> Tensor:
        return tracing.unconstrained_theta(self.bound.call_on(self.bound.x, self.bound.y), values)
