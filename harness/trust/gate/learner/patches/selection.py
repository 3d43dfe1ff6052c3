"""Choose the patches: one at a time, for as long as the evidence outweighs the search."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.base.arrays import Array
from harness.stats.dependence import Dependence, overall_inflation, standard_error
from harness.trust.gate.learner.losses import Loss
from harness.trust.gate.learner.patches import revisions
from harness.trust.gate.learner.patches.fitting import Fit, fit_outline
from harness.trust.gate.learner.patches.outlines import Box, Curved
from harness.trust.gate.learner.patches.patch import Patch, grid_cells
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.patches.starts import Start, starts
from harness.trust.gate.learner.trend import log_subsets

_MOST_PATCHES = 3
_NEEDED_EVIDENCE = 5.0  # nats, after the choice of inputs is paid for
_NEEDED_CLARITY = 3.0  # the gain in standard errors. Chance gives half the root of its χ²
_SHORT_FIT = 8  # steps
_LONG_FIT = 25
_FINALISTS = 2  # the short fits that are revised
_CLOSE_BEHIND = 0.6  # of the best evidence
_MOST_REVISIONS = 4  # of each sort
_FREEDOM_COST = 2.0  # nats that chance gains from two more prior variances


@dataclass(frozen=True)
class FoundPatches:
    """Some patches, and what they do in the rows that they were found in.

    added: what they add in each row, together with a constant.
    flattery: by how much their total loss in these rows is too low, since they were chosen and
        fitted on them. It is their gain less their evidence, which errs on the high side.
    """

    patches: list[Patch]
    added: Array
    flattery: float


def find_patches(
    x: Array, target: Array, start: Array, loss: Loss, dependence: Dependence, rivals: int
) -> FoundPatches:
    """The patches to add to `start`, the clearest first.

    Args:
        x: (rows, inputs), of normal scores.
        rivals: how many things are learned from these rows.
    """
    patches: list[Patch] = []
    added = np.zeros(len(target))
    flattery = 0.0
    cells = grid_cells(np.ascontiguousarray(x.T))
    varying = np.flatnonzero(np.ptp(cells, axis=1))

    while len(varying) and len(patches) < _MOST_PATCHES:
        fitted = start + added
        errors, weights = loss.linearised(target, fitted)
        inflation = overall_inflation(errors * weights, dependence)
        residuals = Residuals(cells[varying], target, fitted, loss, inflation)

        fit = _best_fit(residuals)
        if fit is None or _worth(fit, residuals) < _NEEDED_EVIDENCE + math.log(rivals):
            break
        # The evidence takes all rows for equally noisy. A few wild rows or groups would fool it.
        gains = loss.of(target, fitted) - loss.of(target, fitted + fit.added())
        if gains.mean() < _NEEDED_CLARITY * standard_error(gains, dependence):
            break

        patch = fit.patch()
        patches.append(replace(patch, inputs=varying[patch.inputs]))
        added += fit.added()
        flattery += float(gains.sum()) - _worth(fit, residuals) * residuals.noise
    return FoundPatches(patches, added, flattery)


def _worth(fit: Fit, residuals: Residuals) -> float:
    """The log Bayes factor, where any inputs might have been chosen."""
    outline = fit.outline
    worth = fit.evidence - log_subsets(len(residuals.cells), len(outline.inputs))
    if isinstance(outline, Curved) and outline.is_free:
        worth -= _FREEDOM_COST
    return worth


def _best_fit(residuals: Residuals) -> Fit | None:
    """The best patch, if any has evidence: a short fit from each start, then revisions of a few."""
    worth = partial(_worth, residuals=residuals)
    fits = [_short_fit(start, residuals) for start in starts(residuals)]
    fits.sort(key=worth, reverse=True)
    if not fits or fits[0].evidence < 0:
        return None

    needed = _CLOSE_BEHIND * fits[0].evidence
    finalists = [fit for fit in fits[:_FINALISTS] if fit.evidence >= needed]
    best = max((_revised(fit, residuals) for fit in finalists), key=worth)
    return _continued(best, residuals, _LONG_FIT)


def _revised(fit: Fit, residuals: Residuals) -> Fit:
    """The fit after each sort of revision, made for as long as it pays."""
    if isinstance(fit.outline, Box):
        return _with_fewer_sides(fit, residuals)
    if isinstance(fit.outline, Curved) and fit.outline.kind in ("band", "wave"):
        for start in revisions.on_one_scale(residuals, fit.outline, fit):
            rescaled = _short_fit(start, residuals)
            if rescaled.evidence > fit.evidence:
                fit = rescaled

    for revise in (
        revisions.with_another_input,
        revisions.without_an_input,
        revisions.with_freer_curves,
    ):
        fit = _continued(fit, residuals, _SHORT_FIT)  # to be a fair rival of its revisions
        for _ in range(_MOST_REVISIONS):
            assert isinstance(fit.outline, Curved)
            revision = revise(residuals, fit.outline, fit)
            if revision is None:
                break
            revised = _short_fit(revision, residuals)
            if _worth(revised, residuals) <= _worth(fit, residuals):
                break
            fit = revised
    return fit


def _with_fewer_sides(fit: Fit, residuals: Residuals) -> Fit:
    """The best of the boxes that are left as the ends are opened, one by one.

    It goes on past a loss, since needless sides make up for each other.
    """
    best = fit
    for _ in range(2 * len(fit.outline.inputs)):
        assert isinstance(fit.outline, Box)
        start = revisions.with_an_end_opened(residuals, fit.outline, fit)
        if start is None or fit.evidence < _CLOSE_BEHIND * best.evidence:
            break
        fit = _short_fit(start, residuals)
        if _worth(fit, residuals) > _worth(best, residuals):
            best = fit
    return best


def _short_fit(start: Start, residuals: Residuals) -> Fit:
    return fit_outline(residuals, start.outline, start.parameters, _SHORT_FIT)


def _continued(fit: Fit, residuals: Residuals, steps: int) -> Fit:
    """The fit after so many more steps, unless they lose evidence."""
    further = fit_outline(residuals, fit.outline, fit.parameters, steps)
    return further if further.evidence > fit.evidence else fit
