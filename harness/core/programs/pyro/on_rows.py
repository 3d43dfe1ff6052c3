"""A Pyro function of x and y as a `Model`. It has a likelihood for each row, and predicts."""

from functools import cached_property, partial

import numpy as np
import torch

from harness.base.arrays import Array
from harness.base.errors import Unsupported
from harness.base.tensors import Library, Tensor
from harness.core.density import Data, Density
from harness.core.predictor import Predictor
from harness.core.programs.layout import Shapes
from harness.core.programs.on_rows import LARGEST_DERIVED_ON_ROWS, ProgramOnRows
from harness.core.programs.program import Part, is_jax
from harness.core.programs.pyro import new_rows
from harness.core.programs.pyro.bound import BoundFunction
from harness.core.programs.pyro.function import takes_the_same_steps
from harness.core.programs.pyro.models import PyroProgram
from harness.core.programs.pyro.predictor import PyroPredictor
from harness.core.targets import TargetKind


class PyroOnRows(ProgramOnRows, PyroProgram):
    """The program is `function(x, y)`, which may be a `PyroModule`. Both reach it as tensors."""

    library = "Pyro"
    _largest_derived = LARGEST_DERIVED_ON_ROWS

    @cached_property
    def _in_torch(self) -> BoundFunction:
        return BoundFunction(self._function, *self._rows)

    @property
    def _shapes(self) -> Shapes:
        return self._in_torch.shapes

    @property
    def _n_rows(self) -> int:
        return len(self._in_torch.y)

    @property
    def target_kind(self) -> TargetKind:
        return self._in_torch.target_kind

    @cached_property
    def predictor(self) -> Predictor:
        return PyroPredictor(self._in_torch, self._probe)

    @cached_property
    def runs_in_torch(self) -> bool:
        return takes_the_same_steps(self._in_torch.log_density, self.n_parameters)

    # ---- Densities

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        return self.bound_to(np.asarray(x), np.asarray(y))._of_own_data("joint", theta, xp)

    def density(self, x: Array, y: Array, dtype: type = np.float64) -> tuple[Density, Data]:
        """JAX gets only the whole density, so to a sampler all rows count as one."""
        density, data = super().density(x, y, dtype)
        return density, data._replace(is_real=np.ones(1, bool))

    def log_prior(self, theta: Tensor, xp: Library = np) -> Tensor:
        """All but the site that observes y, with the Jacobian of the constraints."""
        return self._of_own_data("prior", theta, xp)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        if self._has_rows(x, y):
            return self._of_own_data("rows", theta, xp)
        self._require_parts(xp)
        if not self._takes_batches:
            raise Unsupported("It takes the rows in batches, and the model ties them together.")
        rows = self._in_torch.on_rows(np.asarray(x, float), np.asarray(y, float))
        return self._at_each(partial(self._in_torch.log_likelihoods, rows=rows), theta, xp)

    def _of_own_data(self, part: Part, theta: Tensor, xp: Library) -> Tensor:
        if part == "joint":
            return super()._of_own_data(part, theta, xp)
        self._require_parts(xp)
        bound = self._in_torch
        function = bound.log_prior if part == "prior" else bound.log_likelihoods
        return self._at_each(function, theta, xp)

    def _require_parts(self, xp: Library) -> None:
        """Raise `Unsupported` unless the prior and the rows' terms can be had apart in `xp`."""
        if is_jax(xp):
            raise Unsupported(
                "It needs the likelihood of each row in JAX, which gets only the whole density of "
                "a Pyro model."
            )
        if not self._in_torch.is_rowwise:
            raise Unsupported("It needs the likelihood of each row, from one site that observes y.")

    @cached_property
    def _takes_batches(self) -> bool:
        return new_rows.takes_batches(self._in_torch, torch.tensor(self._probe))
