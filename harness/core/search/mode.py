"""Climb to a mode of any model's posterior, and measure the curvature there.

Both take only gradients, so they compile one small function, and suit a program that has no
Hessian. `survey.py` puts several climbs together.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from harness.base.arrays import Array
from harness.core.cost import spend
from harness.core.model import Model

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

    from harness.core.density import Data, Density

_ALL = slice(None)
_CLOSE_ENOUGH = 0.1  # to the top, in sds
_LOSS_OUTSIDE = 1e300  # where the density is not finite; a line search needs a number to back off
# A long memory and a tight tolerance, since parameters may be of very different sizes.
_LBFGS_OPTIONS = {"ftol": 1e-14, "maxcor": 30}
_DIFFERENCE_STEP = 1e-5  # as a share of a parameter, or of 1 if that is larger


class Searchable(Protocol):
    """What a search needs of a `Problem`."""

    @property
    def model(self) -> Model: ...

    @property
    def seed(self) -> int: ...

    def density(self) -> "tuple[Density, Data]": ...

    def starting_point(self, rng: np.random.Generator) -> Array: ...


class Mode(NamedTuple):
    """A top of the posterior, and the normal that has the same curvature there.

    `theta + root @ z` is a draw of that normal, for a standard normal z.
    """

    theta: Array  # (parameters,)
    root: Array  # (parameters, parameters), triangular; root @ root.T inverts the curvature
    inverse_root: Array  # which turns a step in `theta` into one in sds
    log_density: float

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the density's integral: log p + log det root + d/2 log 2π."""
        log_determinant = np.log(np.diag(self.root)).sum()
        return float(self.log_density + log_determinant + len(self.theta) / 2 * np.log(2 * np.pi))

    def sds_to(self, theta: Array) -> Array:
        """The Mahalanobis distance from the top to `theta`, or to each of its rows."""
        return np.linalg.norm((theta - self.theta) @ self.inverse_root.T, axis=-1)


class Climb(NamedTuple):
    """Where a search ended, which need not be a mode."""

    theta: Array  # (parameters,)
    log_density: float


class Waypoint(NamedTuple):
    """A point that a search passed."""

    theta: Array  # (parameters,)
    gradient: Array  # of the log density


def climb_from(
    problem: Searchable, start: Array, iterations: int, free: slice | Array = _ALL
) -> Climb:
    """Run L-BFGS on the `free` parameters. The others stay as they are in `start`."""
    density, data = problem.density()

    def with_free(values: Array) -> Array:
        theta = start.copy()
        theta[free] = values
        return theta

    def loss_and_gradient(values: Array) -> tuple[float, Array]:
        loss, gradient = _loss_and_gradient(density, with_free(values), data)
        return loss, gradient[free]

    search = _minimised(loss_and_gradient, start[free], iterations)
    return Climb(with_free(search.x), -search.fun)


def path_from(problem: Searchable, start: Array, iterations: int) -> list[Waypoint]:
    """Run L-BFGS, and keep the start and the end of each of its steps."""
    density, data = problem.density()
    tried: list[Waypoint] = []  # since the last step
    path: list[Waypoint] = []

    def loss_and_gradient(theta: Array) -> tuple[float, Array]:
        loss, gradient = _loss_and_gradient(density, theta, data)
        tried.append(Waypoint(theta.copy(), -gradient))
        if not path:
            path.append(tried[0])
        return loss, gradient

    def keep(theta: Array) -> None:
        if tried and np.array_equal(tried[-1].theta, theta):  # a line search ends on its choice
            path.append(tried[-1])
        tried.clear()

    _minimised(loss_and_gradient, start, iterations, keep)
    return path


def climb_in_sds(
    problem: Searchable, start: Array, iterations: int, known: Mode, until: Callable[[Array], bool]
) -> Climb:
    """Run L-BFGS on u, where theta = start + known.root @ u, until `until(theta)` holds.

    The modes of one posterior tend to have like scales, so this takes far fewer steps.
    """
    density, data = problem.density()

    def theta_at(u: Array) -> Array:
        return start + known.root @ u

    def loss_and_gradient(u: Array) -> tuple[float, Array]:
        loss, gradient = _loss_and_gradient(density, theta_at(u), data)
        return loss, gradient @ known.root

    def stop_if_arrived(u: Array) -> None:
        if until(theta_at(u)):
            raise StopIteration  # SciPy's signal to end the search

    search = _minimised(loss_and_gradient, np.zeros_like(start), iterations, stop_if_arrived)
    return Climb(theta_at(search.x), -search.fun)


def mode_at(problem: Searchable, theta: Array) -> Mode | None:
    """The mode at `theta`, with the curvature there.

    None if `theta` is no mode, as in the neck of a funnel, whose density rises without end.
    """
    root = root_of_inverse(curvature_at(problem, theta))
    if root is None:
        return None
    density, data = problem.density()
    log_density, gradient = density.value_and_gradient(theta, data)
    spend(1)
    if not sds_from_top(gradient, root) < _CLOSE_ENOUGH:
        return None
    return Mode(theta, root, np.linalg.inv(root), log_density)


def curvature_at(problem: Searchable, theta: Array) -> Array:
    """−∇² log p, from central differences of the gradient. Shape (parameters, parameters)."""
    density, data = problem.density()
    steps = _DIFFERENCE_STEP * np.maximum(1, np.abs(theta))
    rows = []
    with np.errstate(all="ignore"):
        for step, nudge in zip(steps, np.diag(steps), strict=True):
            _, before = density.value_and_gradient(theta - nudge, data)
            _, after = density.value_and_gradient(theta + nudge, data)
            rows.append((before - after) / (2 * step))
        spend(2 * len(theta))
        curvature = np.array(rows)
        return (curvature + curvature.T) / 2


def root_of_inverse(curvature: Array) -> Array | None:
    """A triangular root of the curvature's inverse. None unless the density falls all around."""
    if not np.isfinite(curvature).all():
        return None
    try:
        return np.linalg.inv(np.linalg.cholesky(curvature)).T
    except np.linalg.LinAlgError:
        return None


def sds_from_top(gradient: Array, root: Array) -> float:
    """How far a point lies from the top, if the posterior is normal: √(g' H⁻¹ g).

    g is the gradient at that point, and H⁻¹ = root @ root.T the inverse of the curvature.
    """
    return float(np.linalg.norm(gradient @ root))


def _loss_and_gradient(density: "Density", theta: Array, data: "Data") -> tuple[float, Array]:
    """−log p and its gradient, for a minimiser. It counts as one evaluation."""
    spend(1)
    log_density, gradient = density.value_and_gradient(theta, data)
    if not (np.isfinite(log_density) and np.isfinite(gradient).all()):
        return _LOSS_OUTSIDE, np.zeros_like(theta)
    return -log_density, -gradient


def _minimised(
    loss_and_gradient: Callable[[Array], tuple[float, Array]],
    start: Array,
    iterations: int,
    after_each_step: Callable[[Array], None] | None = None,
) -> "OptimizeResult":
    """The result of SciPy's L-BFGS, after at most so many iterations."""
    from scipy.optimize import minimize  # slow to import

    with np.errstate(all="ignore"):
        return minimize(
            loss_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            callback=after_each_step,
            options=_LBFGS_OPTIONS | {"maxiter": iterations},
        )
