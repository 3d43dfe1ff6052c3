"""What functions of x and y share in any library: their rows, and the traits of a network."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.programs import hidden_units
from harness.core.programs.arguments import name_of
from harness.core.programs.copying import Function
from harness.core.programs.layout import Shapes
from harness.core.programs.program import Part, Program, in_blocks
from harness.core.programs.rows import is_same

LARGEST_DERIVED_ON_ROWS = 50  # a larger deterministic site is mostly one value a row

_TRIED_ROWS = 20  # at which a parameter shows whether it moves the means


class ProgramOnRows(Program):
    """A program of x and y. It has sizes, and is checked, once it is bound to training rows.

    compares_parameters: it is judged by its parameters even if it is a network.
    """

    takes_rows = True
    library: ClassVar[str]  # its name in messages

    def __init__(
        self,
        *,
        function: Function,
        rows: tuple[Array, Array] | None = None,
        standardises: bool = False,
        compares_parameters: bool = False,
    ) -> None:
        if not callable(function) or isinstance(function, type):
            raise InputError(
                f"from_{self.likelihood} takes a function, such as model(x, y=None). Of a class, "
                "give an instance."
            )
        self._function = function
        self._given_rows: tuple[Array, Array] | None = None
        if rows is not None:
            x, y = rows
            self._given_rows = (np.array(x), np.array(y))
        self._standardises = standardises
        self._compares_parameters = compares_parameters

    def __repr__(self) -> str:
        return f"Model.from_{self.likelihood}({name_of(self._function)})"

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled without what was traced and compiled."""
        return self._maker, ()

    @property
    def _maker(self) -> Callable[..., Self]:
        """A function that makes an equal model, or with keywords a changed one."""
        return partial(
            type(self),
            function=self._function,
            rows=self._given_rows,
            standardises=self._standardises,
            compares_parameters=self._compares_parameters,
        )

    @property
    def code(self) -> object:
        return self._function

    @property
    def standardises(self) -> bool:
        return self._standardises

    # ---- Its rows, and the sizes that follow from them

    def bound_to(self, x: Array, y: Array) -> Program:
        if self._has_rows(x, y):
            return super().bound_to(x, y)
        return self._maker(rows=(x, y)).bound_to(x, y)

    def _has_rows(self, x: Tensor, y: Tensor) -> bool:
        """Whether these are its training rows."""
        if self._given_rows is None:
            return False
        own_x, own_y = self._given_rows
        return is_same(x, own_x) and is_same(y, own_y)

    @property
    def _rows(self) -> tuple[Array, Array]:
        if self._given_rows is None:
            raise InputError(
                f"A {self.library} model takes its sizes from the data: use problem.model."
            )
        return self._given_rows

    @property
    def inputs(self) -> int:  # type: ignore[override]
        x, _ = self._rows
        return x.shape[1]

    @property
    def outputs(self) -> int:  # type: ignore[override]
        return self.target_kind.outputs

    @property
    def _shapes(self) -> Shapes:
        """The shapes of the latent sites within `theta`."""
        raise NotImplementedError

    def _in_numpy(self, part: Part) -> hidden_units.OfTheta:
        """One part of the log density on its training rows, as a NumPy function of `theta`."""
        return partial(self._of_own_data, part, xp=np)

    # ---- As a network

    @cached_property
    def has_mirrored_modes(self) -> bool:
        """Whether it has hidden units, and predictions by which it can be judged."""
        if self._given_rows is None or self._compares_parameters:
            return False
        log_joint = self._in_numpy("joint")
        if not hidden_units.has_exchangeable_units(log_joint, self._probe, self._shapes):
            return False
        x, _ = self._rows
        try:
            self._means(self._probe[None], x[:1])
        except InputError:
            return False
        return True

    @cached_property
    def may_have_funnel(self) -> bool:
        """A network has none, unless the prior of one site depends on another."""
        if not self.has_mirrored_modes:
            return True
        log_prior = self._in_numpy("prior")
        return not hidden_units.has_independent_priors(log_prior, self._probe, self._shapes)

    @cached_property
    def noise_columns(self) -> Array:
        """In a network, the columns that move no mean, among the sites of one number an output."""
        if not self.has_mirrored_modes:
            return super().noise_columns
        x, y = self._rows
        sites = hidden_units.columns_of_sites(self._shapes)
        small_sites = [columns for columns in sites if len(columns) in (1, y[0].size)]
        candidates = np.array([column for columns in small_sites for column in columns], int)

        # The first point stays as it is, and each further one has one candidate changed.
        points = np.tile(self._probe, (1 + len(candidates), 1))
        points[1 + np.arange(len(candidates)), candidates] += 1
        means = self._means(points, x[evenly_spaced(len(x), _TRIED_ROWS)])
        stays = np.isclose(means[1:], means[0], equal_nan=True).all(axis=1)
        return candidates[stays]

    def judged_by_parameters(self) -> Program:
        return self._maker(compares_parameters=True).bound_to(*self._rows)

    def starting_point(self, x: Array, y: Array, rng: np.random.Generator) -> Array:
        """A random start. A network gets small weights, and a noise to suit them."""
        if not self._has_rows(x, y):
            return self.bound_to(x, y).starting_point(x, y, rng)
        if not self.has_mirrored_modes:
            return self._random_start(rng)

        def log_likelihood(points: Array) -> Array:
            spend(len(points))
            return self._of_own_data("rows", points, np).sum(axis=-1)

        theta = hidden_units.small_weights(self._shapes, self.inputs, rng)
        for column in self.noise_columns:
            theta[column] = hidden_units.first_noise(log_likelihood, theta, column, rng)
        spend(1)
        is_finite = np.isfinite(self._of_own_data("joint", theta, np))
        return theta if is_finite else self._random_start(rng)

    def unmirrored_values(self, theta: Array, x: Array, rows: slice) -> Array:
        """The means of y at these rows, their log likelihoods, and the noise's parameters.

        The rows' likelihoods show a noise that depends on the input, and exist without means.
        """
        means = self._means(theta, x[rows])
        finite_means = means[:, np.isfinite(means).all(axis=0)]
        of_all_rows = self._in_numpy("rows")
        log_likelihoods = in_blocks(lambda block: of_all_rows(block)[:, rows], theta)
        return np.hstack([finite_means, log_likelihoods, theta[:, self.noise_columns]])

    def _means(self, theta: Array, x: Array) -> Array:
        """The means of y, shape (draws, values). There are none where the library knows none."""
        try:
            return self.predictor.means(theta, x).reshape(-1, len(theta)).T
        except NotImplementedError:
            return np.empty((len(theta), 0))
