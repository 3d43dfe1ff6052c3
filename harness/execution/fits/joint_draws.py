"""Ask a fit for the joint draws that the joint check and the joint NLL take."""

import contextlib

import numpy as np

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError
from harness.core.fit import Fit
from harness.core.problem import Problem
from harness.core.scaling import Scaling
from harness.predictives.parts.draws import pack_draws
from harness.scoring.metrics.dyadic import dyadic_batches

JOINT_DRAWS = 199
_BATCHES, _LABEL_BATCHES, _COPIES = 200, 50, 8
_BATCHES_A_CALL = 5


def joint_draws(fit: Fit, x: Array, problem: Problem, scaling: Scaling) -> dict[str, Array]:
    """Packed draws at `x`, and the dyadic batches under the names that `joint_nll` asks for."""
    rng = np.random.default_rng([problem.seed, 1])
    stored = pack_draws(scaling.restore_draws(_checked(fit, x, problem, rng)))
    has_labels = "class" in problem.model.target_kind.task_kind
    if not len(batches := dyadic_batches(x, _LABEL_BATCHES if has_labels else _BATCHES)):
        return stored
    if not has_labels:
        return stored | {"batches": batches}
    # A plugin's covariance may be singular at repeated rows. It then lacks only this one score.
    with contextlib.suppress(np.linalg.LinAlgError, RuntimeError, InputError):
        calls = np.array_split(batches, -(-len(batches) // _BATCHES_A_CALL))
        parts = [_checked(fit, x[rows.repeat(_COPIES)], problem, rng) for rows in calls]
        copies = np.concatenate(parts).astype(np.int16).reshape(*batches.shape, _COPIES, -1)
        stored |= {"label_batches": batches, "copies": copies}
    return stored


def _checked(fit: Fit, x: Array, problem: Problem, rng: np.random.Generator) -> Array:
    assert fit.sample_joint is not None
    draws = as_floats(fit.sample_joint(x.copy(), JOINT_DRAWS, rng), "The result of sample_joint")
    if draws.shape != (shape := (len(x), *problem.y.shape[1:], JOINT_DRAWS)):
        axes = "(points, outputs, n)" if len(shape) == 3 else "(points, n)"
        raise InputError(f"sample_joint must return shape {axes} = {shape}; got {draws.shape}.")
    require(np.isfinite(draws), draws, "sample_joint's draws must be finite")
    problem.model.target_kind.check(draws, "sample_joint's draws")
    return draws
