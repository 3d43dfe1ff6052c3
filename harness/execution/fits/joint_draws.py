"""Ask a fit for the joint draws that the joint check and the joint NLL take."""

import math

import numpy as np

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError
from harness.core.fit import Fit
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.scoring.metrics.dyadic import dyadic_batches

_DRAWS = 199  # which leave the observed y 200 possible ranks
_BATCHES = 200  # of points for the joint NLL, where the targets are numbers
_LABEL_BATCHES = 50  # where they are labels, whose batches need draws of their own
_COPIES = 8  # of each point of such a batch, so that one joint draw gives it several labels
_BATCHES_A_CALL = 5  # of `sample_joint`
_RANDOM_STREAM = 1  # keeps these draws apart from others under the same seed


def joint_draws(fit: Fit, x: Array, problem: Problem, scaling: Scaling) -> dict[str, Array]:
    """The `draws` at `x`, and the dyadic batches under the names that `joint_nll` asks for."""
    rng = np.random.default_rng([problem.seed, _RANDOM_STREAM])
    stored = {"draws": scaling.restore_draws(_checked_draws(fit, x, problem, rng))}

    has_labels = problem.model.target_kind.task_kind in ("classification", "several classes")
    batches = dyadic_batches(x, _LABEL_BATCHES if has_labels else _BATCHES)
    if not len(batches):
        return stored
    if not has_labels:
        return {**stored, "batches": batches}
    try:
        copies = _labels_of_copies(fit, x, batches, problem, rng)
    except (np.linalg.LinAlgError, RuntimeError, InputError):
        # A plugin's covariance may be singular at repeated rows. It then lacks only this one score.
        return stored
    return {**stored, "label_batches": batches, "copies": copies}


def _labels_of_copies(
    fit: Fit, x: Array, batches: Array, problem: Problem, rng: np.random.Generator
) -> Array:
    """Joint draws at copies of each batch's points, shape (batches, points, copies, draws)."""
    n_calls = math.ceil(len(batches) / _BATCHES_A_CALL)
    parts = [
        _checked_draws(fit, x[rows.repeat(_COPIES)], problem, rng)
        for rows in np.array_split(batches, n_calls)
    ]
    labels = np.concatenate(parts).astype(np.int16)
    return labels.reshape(*batches.shape, _COPIES, -1)


def _checked_draws(fit: Fit, x: Array, problem: Problem, rng: np.random.Generator) -> Array:
    """What the plugin's `sample_joint` gives at `x`: (points, draws), or with outputs between."""
    assert fit.sample_joint is not None
    draws = as_floats(fit.sample_joint(x.copy(), _DRAWS, rng), "The result of sample_joint")
    outputs = problem.y.shape[1:]
    shape = (len(x), *outputs, _DRAWS)
    if draws.shape != shape:
        axes = "(points, outputs, n)" if outputs else "(points, n)"
        raise InputError(f"sample_joint must return shape {axes} = {shape}; got {draws.shape}.")
    require(np.isfinite(draws), draws, "sample_joint's draws must be finite")
    problem.model.target_kind.check(draws, "sample_joint's draws")
    return draws
