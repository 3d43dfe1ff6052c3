"""A problem's log joint at many draws, in blocks that stay in the processor's cache."""

import numpy as np

from harness import Problem
from harness.base.arrays import Array, row_blocks
from harness.core.cost import spend

PROGRAM_BATCH = 25  # a program is compiled for each number of draws, so it always gets so many
_MOST_BATCHED_ROWS = 2000  # with more it gets one at a time, which bounds the memory
_NETWORK_BATCH = 64  # draws that share one reading of a network's rows


def log_densities(problem: Problem, theta: Array) -> Array:
    """log p(y, theta | x) for each row of `theta`, at one evaluation each."""
    spend(len(theta))
    with np.errstate(all="ignore"):  # a draw far out may overflow
        if problem.model.code is not None:  # which may tie its rows together
            has_many_rows = problem.model.takes_rows and len(problem.y) > _MOST_BATCHED_ROWS
            size = 1 if has_many_rows else PROGRAM_BATCH
            parts = [problem.log_joint(batch) for batch in _batches(theta, size)]
        else:
            parts = [_of_network(problem, batch) for batch in _batches(theta, _NETWORK_BATCH)]
    return np.concatenate(parts)


def _batches(theta: Array, size: int) -> list[Array]:
    return [theta[start : start + size] for start in range(0, len(theta), size)]


def _of_network(problem: Problem, theta: Array) -> Array:
    """Its rows are independent, so their terms are summed a block at a time."""
    model = problem.model
    total = model.log_prior(theta)
    for rows in row_blocks(len(problem.y), width=len(theta)):
        total += model.log_likelihood(theta, problem.x[rows], problem.y[rows]).sum(axis=1)
    return total
