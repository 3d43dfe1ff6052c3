"""Search a posterior for its modes from dispersed starts, and tell a fit that it missed one.

Within one mode every diagnostic looks fine, and four chains all fall into the same of two modes one
time in eight. A climb is far cheaper than a chain, so a dozen or more of them look for others.

    survey = survey_modes(problem)
    fit = ...  # which may start from `survey.heaviest`
    return survey.checked(fit)

No search can show that it has found every mode.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import chdtri, logsumexp, softmax

from harness.base.arrays import Array, evenly_spaced
from harness.base.seeds import derive_seed
from harness.core.cost import counting, spend
from harness.core.fit import Fit, with_warning
from harness.core.search.mode import Climb, Mode, Searchable, climb_from, climb_in_sds, mode_at

Climber = Callable[[Searchable, Array], Climb]  # from a start

_MOST_PARAMETERS = 3000  # the curvature has their square of entries
_ITERATIONS = 2000  # of one climb
_MOST_EVALUATIONS = 20_000  # after which no further climb begins

_RANDOM_STARTS = 8  # all fall into the same of two modes one time in 128
_RANDOM_STARTS_IF_RUGGED = 24  # where the first ones end in different places
_FAILURES_TO_GIVE_UP = 4  # if so many first climbs end at no mode
_FAR_STARTS = 4  # around the heaviest mode, since the random ones all lie near 0
_FAR_SDS = 10

_SAME_MODE_SDS = 1.0  # a climb that ends this near to a known mode has found that one
_CUBE_DRAWS = 10  # from which the mass of the cube around 0 is estimated
_NECK_NATS = 10  # a mode whose log mass is this far below the cube's lies in a funnel's neck
# A mode is passed over if it lies this far below the highest, and a nat more for each parameter.
_HOPELESS_NATS = 30

_SHARE_THAT_MATTERS = 0.02  # of the mass. It is what a tail of the draws would lack
_BOWL_SHARE = 0.999  # a mode's bowl holds so much of its normal
_FEWEST_VISITS = 0.002  # the share of the draws in a bowl, under which they have not been there
_MASS_DRAWS = 100  # points at which the density is taken, to estimate a mass

_MISSED_MODE = (
    "The posterior has another mode, with {share} of the mass, which the draws miss. Use smc, or "
    "rule that mode out by a prior or a constraint."
)


@dataclass(frozen=True, eq=False)
class Survey:
    """The modes that were found, the heaviest first. There are none in a funnel."""

    problem: Searchable
    modes: tuple[Mode, ...] = ()

    @property
    def heaviest(self) -> Mode | None:
        return self.modes[0] if self.modes else None

    @property
    def main_modes(self) -> list[Mode]:
        """The modes that hold a real share of the mass. The others are traps."""
        if not self.modes:
            return []
        shares = softmax([mode.log_mass for mode in self.modes])
        return list(compress(self.modes, shares >= _SHARE_THAT_MATTERS))

    def checked(self, fit: Fit) -> Fit:
        """The fit, marked if its draws miss a mode that holds a real share of the mass.

        A network is left alone: it is judged by its predictions.
        """
        if fit.weights is None or not self.problem.model.has_own_units:
            return fit
        share = self._missed_share(fit.weights)
        if not share >= _SHARE_THAT_MATTERS:
            return fit
        in_words = "nearly all" if share > 1 - _SHARE_THAT_MATTERS else f"about {share:.0%}"
        return with_warning(fit, _MISSED_MODE.format(share=in_words))

    def _missed_share(self, draws: Array) -> float:
        """The share of the mass in the main modes that the draws have not visited.

        Laplace's estimate of a mass can be far too high, so a missed mode is weighed again.
        """
        visited = []
        missed = []
        for mode in self.main_modes:
            is_in_bowl = mode.sds_to(draws) < _bowl_radius(mode)
            if np.mean(is_in_bowl) < _FEWEST_VISITS:
                missed.append(mode)
            else:
                visited.append(mode)
        if not missed:
            return 0.0

        rng = np.random.default_rng(derive_seed(self.problem.seed, "missed modes"))
        missed_log_mass = logsumexp([_weighed(self.problem, mode, rng) for mode in missed])
        # The first estimate is too low for draws that are too narrow, and the second has no answer
        # for draws that lie around no mode.
        drawn_log_mass = _log_mass_around(self.problem, draws)
        if visited:
            drawn_log_mass = max(drawn_log_mass, logsumexp([mode.log_mass for mode in visited]))
        missed_share, _ = softmax([missed_log_mass, drawn_log_mass])
        return float(missed_share)


def survey_modes(problem: Searchable, climb: Climber | None = None) -> Survey:
    """Climb from dispersed starts, which follow from the problem's seed.

    A network without hidden layers gets one climb. One with mirrored modes has too many to list.
    `climb` takes the place of SciPy's L-BFGS.
    """
    model = problem.model
    if model.has_mirrored_modes or model.n_parameters > _MOST_PARAMETERS:
        return Survey(problem)

    search = _Search(problem, climb)
    with counting() as tally:
        for start in search.starts():
            search.climb_from(start)
            if not model.has_own_units or tally.total > _MOST_EVALUATIONS:
                break
    spend(tally.total)
    return Survey(problem, tuple(search.modes))


def survey_of_program(problem: Searchable) -> Survey:
    """The survey of a program's modes. That of a network is empty, and costs nothing."""
    return survey_modes(problem) if problem.model.has_own_units else Survey(problem)


class _Search:
    """What the climbs so far have found, which guides the next."""

    def __init__(self, problem: Searchable, climb: Climber | None) -> None:
        self._problem = problem
        self._climb = climb or self._climb_with_scipy
        self._rng = np.random.default_rng(derive_seed(problem.seed, "survey"))
        self.modes: list[Mode] = []  # the heaviest first
        self._dead_ends = 0  # climbs that ended at no mode, or at one of no use

    def starts(self) -> Iterator[Array]:
        """Random starts, and then some far from the heaviest mode. Each follows the last climb."""
        for count in range(_RANDOM_STARTS_IF_RUGGED):
            is_rugged = len(self.modes) + self._dead_ends > 1
            if count >= _RANDOM_STARTS and not is_rugged:
                break
            if count >= _FAILURES_TO_GIVE_UP and not self.modes:
                return
            yield self._problem.starting_point(self._rng)
        for _ in range(_FAR_STARTS):
            heaviest = self.modes[0]
            normals = self._rng.standard_normal(len(heaviest.theta))
            yield heaviest.theta + _FAR_SDS * heaviest.root @ normals

    def climb_from(self, start: Array) -> None:
        """Climb, and note the mode at the end if it is new and of use."""
        end = self._climb(self._problem, start)
        if self._is_known(end.theta):
            return
        mode = None if self._is_hopeless(end) else mode_at(self._problem, end.theta)
        if mode is None or self._is_a_neck(mode):
            self._dead_ends += 1
            return
        self.modes.append(mode)
        self.modes.sort(key=lambda known: known.log_mass, reverse=True)

    def _climb_with_scipy(self, problem: Searchable, start: Array) -> Climb:
        """The default climb. Its steps are slow, so it makes use of the modes that are known."""
        if not self.modes:
            return climb_from(problem, start, _ITERATIONS)
        return climb_in_sds(problem, start, _ITERATIONS, self.modes[0], until=self._is_known)

    def _is_known(self, theta: Array) -> bool:
        return any(mode.sds_to(theta) < _SAME_MODE_SDS for mode in self.modes)

    def _is_hopeless(self, end: Climb) -> bool:
        """Whether a climb ended too low to be worth the cost of its curvature.

        A low mode can be heavy by being wide, but not without limit.
        """
        if not self.modes:
            return False
        return end.log_density < self.modes[0].log_density - _HOPELESS_NATS - len(end.theta)

    def _is_a_neck(self, mode: Mode) -> bool:
        """Whether a mode has far less mass than a cube around 0, as one deep in a funnel has.

        Such a mode is a worse start than a random point.
        """
        if not self._problem.model.has_own_units:
            return False
        return mode.log_mass < self._log_mass_of_cube - _NECK_NATS

    @cached_property
    def _log_mass_of_cube(self) -> float:
        """The log mass from −1 to 1 in each parameter: its volume times its mean density."""
        size = self._problem.model.n_parameters
        points = self._rng.uniform(-1, 1, (_CUBE_DRAWS, size))
        log_mean = logsumexp(_log_densities(self._problem, points)) - np.log(_CUBE_DRAWS)
        return float(size * np.log(2) + log_mean)


def _bowl_radius(mode: Mode) -> float:
    """The distance from the top, in sds, within which nearly all of the mode's normal lies.

    The squared distance of a normal's draw from its top is χ² distributed.
    """
    return float(np.sqrt(chdtri(len(mode.theta), 1 - _BOWL_SHARE)))


def _weighed(problem: Searchable, mode: Mode, rng: np.random.Generator) -> float:
    """The mode's log mass by importance sampling from its normal, which errs on the low side."""
    normals = rng.standard_normal((_MASS_DRAWS, len(mode.theta)))
    log_densities = _log_densities(problem, mode.theta + normals @ mode.root.T)
    if_normal = mode.log_density - (normals**2).sum(axis=1) / 2
    return mode.log_mass + logsumexp(log_densities - if_normal) - np.log(_MASS_DRAWS)


def _log_mass_around(problem: Searchable, draws: Array) -> float:
    """The log mass where the draws lie: E[log p] + the entropy of a normal with their covariance.

    No distribution with that covariance has more, so for a chain this errs on the high side.
    """
    some_draws = draws[evenly_spaced(len(draws), _MASS_DRAWS)]
    level = np.mean(_log_densities(problem, some_draws))
    covariance = np.atleast_2d(np.cov(draws.T, bias=True))
    _, log_determinant = np.linalg.slogdet(covariance)
    entropy = (log_determinant + draws.shape[1] * np.log(2 * np.pi * np.e)) / 2
    return float(level + entropy)


def _log_densities(problem: Searchable, points: Array) -> Array:
    """log p at each point, by the function that the climbs have compiled. NaN becomes −∞."""
    density, data = problem.density()
    values = np.empty(len(points))
    for row, theta in enumerate(points):
        values[row], _ = density.value_and_gradient(theta, data)
    spend(len(points))
    return np.where(np.isnan(values), -np.inf, values)
