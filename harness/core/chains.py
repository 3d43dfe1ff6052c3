"""Judge a fit's Markov chains by their own draws: R-hat, and the ESS in the bulk and the tails.

The limits are those at which errors start to show against a true posterior. With an ESS of 100, as
for four chains, a mean is good to 0.1 sd, and a verdict tolerates 0.25. Chains with 25 effective
draws each have an R-hat near 1.04, so the two limits agree.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import quoted
from harness.core.fit import Fit
from harness.core.model import Model
from harness.core.names import element_name
from harness.core.problem import Problem
from harness.stats.posteriors.mixing import FEWEST_DRAWS, Mixing, mixing_of

_WATCHED_POINTS = 20  # training rows, at which a network's chains must predict alike
_LARGEST_RHAT = 1.05
_LEAST_ESS_A_CHAIN = 25
_MOST_DIVERGED_SHARE = 0.01  # where there is no funnel; the kink of a ReLU causes a few

# The chains' means then differ by 2/3 of an sd, where chance gives 1/5 to chains that pass alone.
_RHAT_OF_MODES = 1.2
_CURE_FOR_MODES = (
    "Each chain mixes well by itself, so they seem to lie in different modes, which longer chains "
    "would not weigh rightly. Use smc, or rule out all but one mode by a prior or a constraint."
)


class _Fault(NamedTuple):
    """A diagnostic that is beyond its limit."""

    words: str  # such as "ESS 12"
    column: int  # of the watched value for which it is worst


def with_chain_diagnostics(
    fit: Fit,
    problem: Problem,
    cure: str = "Run longer chains.",
    names: Sequence[str] = (),
    cure_for_modes: str = _CURE_FOR_MODES,
) -> Fit:
    """The fit with `rhat`, `ess` and `tail_ess`, and marked if they are poor.

    A fit that has an `rhat` of its own is left as it is.

    Args:
        cure: what the note of a marked fit ends with.
        names: of the columns of `fit.weights`, where they are not the model's `theta`.
        cure_for_modes: it takes the where of `cure` where the chains lie in different modes.
    """
    if fit.weights is None or not fit.chains or "rhat" in fit.diagnostics:
        return fit
    watched = fit.weights.reshape(fit.chains, -1, fit.weights.shape[1])
    watches_predictions = problem.model.has_mirrored_modes and not fit.own_model
    if watches_predictions:
        watched = _outputs_and_noise(problem, watched)

    if watched.shape[1] < FEWEST_DRAWS:
        worst = dict.fromkeys(Mixing._fields, math.nan)
        warning = f"Under {FEWEST_DRAWS} draws a chain; the shape is (chains, draws, parameters)."
        return _diagnosed(fit, worst, warning, cure)

    mixing = mixing_of(watched)
    worst = {"rhat": mixing.rhat.max(), "ess": mixing.ess.min(), "tail_ess": mixing.tail_ess.min()}
    faults = _faults(mixing, fit.chains)
    if not faults:
        return _diagnosed(fit, worst, warning="", cure="")

    column = faults[0].column
    if watches_predictions:
        where = " in the predictions"
    elif names:
        where = f", worst for {quoted(names[column])}"
    elif fit.own_model:
        where = ""
    else:
        where = f", worst for {quoted(_name_of_parameter(problem.model, column))}"
    if not watches_predictions and _lie_apart(watched[..., column], mixing.rhat[column]):
        cure = cure_for_modes
    numbers = ", ".join(fault.words for fault in faults)
    return _diagnosed(fit, worst, f"{numbers}{where}.", cure)


def has_too_many_divergences(model: Model, divergences: int, draws: int) -> bool:
    """Whether a fit with so many divergent transitions should be marked.

    A chain that misses the neck of a funnel seldom comes near it, so there one is enough.
    """
    tolerated = 0 if model.may_have_funnel else _MOST_DIVERGED_SHARE * draws
    return divergences > tolerated


def _diagnosed(fit: Fit, worst: dict[str, float], warning: str, cure: str) -> Fit:
    """The fit with the `worst` of each diagnostic, and marked if there is a warning.

    The fit's own note goes between the warning and its cure.
    """
    diagnosed = replace(fit, diagnostics={**worst, **fit.diagnostics})
    if not warning:
        return diagnosed
    note = " ".join(filter(None, [warning, fit.note, cure]))
    return replace(diagnosed, converged=False, note=note)


def _faults(mixing: Mixing, chains: int) -> list[_Fault]:
    """The diagnostics that are beyond their limits, R-hat first.

    Chains that never move have an R-hat of NaN, which counts as a fault.
    """
    faults = []
    column = int(np.argmax(mixing.rhat))
    if not mixing.rhat[column] <= _LARGEST_RHAT:
        faults.append(_Fault(f"R-hat {mixing.rhat[column]:.2f}", column))
    for label, sizes in [("ESS", mixing.ess), ("Tail ESS", mixing.tail_ess)]:
        column = int(np.argmin(sizes))
        if not sizes[column] >= _LEAST_ESS_A_CHAIN * chains:
            faults.append(_Fault(f"{label} {np.floor(sizes[column]):.0f}", column))
    return faults


def _lie_apart(draws: Array, rhat: float) -> bool:
    """Whether chains disagree though each would pass alone. `draws` has shape (chains, draws)."""
    if not rhat > _RHAT_OF_MODES:
        return False
    each_alone = mixing_of(draws.T[None])  # as the quantities of one chain
    return bool((each_alone.ess >= _LEAST_ESS_A_CHAIN).all())


def _name_of_parameter(model: Model, column: int) -> str:
    """The first latent scalar that moves with this column of `theta`.

    Counting would not do, since a simplex, for one, has more elements than columns.
    """
    theta = np.zeros((2, model.n_parameters))
    theta[1, column] = 1
    values = model.constrain(theta)
    for name in model.latent_shapes:
        before, after = values[name]
        moved = np.argwhere(~np.isclose(before, after, atol=0, equal_nan=True))
        if len(moved):
            return element_name(name, moved[0].tolist())
    return element_name("theta", [column])


def _outputs_and_noise(problem: Problem, theta: Array) -> Array:
    """What chains in mirrored modes must still agree on. Shapes are (chains, draws, values)."""
    rows = slice(None, None, math.ceil(len(problem.x) / _WATCHED_POINTS))
    draws = theta.reshape(-1, theta.shape[-1])
    watched = problem.model.unmirrored_values(draws, problem.x, rows).reshape(*theta.shape[:2], -1)
    varies = np.ptp(watched, axis=(0, 1)) > 0  # a ReLU output may be 0 in every draw
    return watched[..., varies] if varies.any() else watched
