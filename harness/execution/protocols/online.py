"""Stream the training rows, and predict each batch before it is learned."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import Unsupported
from harness.core.task import Task
from harness.execution.fits.fitting import Fitted
from harness.execution.protocols.interface import LearningProtocol
from harness.execution.protocols.learner import Learner
from harness.scoring.metrics.curves import AREA, RUNNING, curve_terms
from harness.scoring.metrics.registry import METRICS

_USUAL_STEPS = 40  # batches after the first fit
_MOST_POINTS = 200  # of a stored curve; a longer stream has several batches in each


class _Step(NamedTuple):
    """One batch of the stream."""

    rows: int
    sums: dict[str, float]  # each metric's terms over these rows, before they were learned
    seconds: float  # that it took to learn them


@dataclass(frozen=True, kw_only=True)
class Online(LearningProtocol):
    """Online learning, in which every row but the first few is a test row before it is learned."""

    name = "online"

    def _teach(self, learner: Learner, level: float, shared_seed: int) -> Fitted:
        """Learn the first rows, and then predict and learn each further batch."""
        task = learner.task
        start = self.first_rows(len(task.y_train))
        batch = self.batch or math.ceil((len(task.y_train) - start) / _USUAL_STEPS)
        first_rows, *batches = _batches(task, start, batch)
        if not batches:
            raise Unsupported(
                f"start={start} leaves nothing to learn: a group, or a time, is learned whole."
            )

        learner.learn(first_rows)
        steps = [_predict_and_learn(learner, rows, level) for rows in batches]
        curves, overall = _curves_of(steps, n_first_rows=len(first_rows))
        return learner.finish(curves, overall)


def _predict_and_learn(learner: Learner, rows: Array, level: float) -> _Step:
    scores = learner.score(learner.task.x_train[rows], learner.task.y_train[rows], level)
    sums = {name: terms.sum() for name, terms in curve_terms(scores, level).items()}
    seconds = learner.learn(rows)
    return _Step(len(rows), sums, seconds)


def _curves_of(steps: list[_Step], n_first_rows: int) -> tuple[dict[str, Array], dict[str, float]]:
    """The learning curves, and the metrics of the whole stream.

    A point of a curve stands for a stretch of batches. Each metric has one curve for that stretch
    alone, and a running one for the stream up to its end.
    """
    batches_a_stretch = math.ceil(len(steps) / _MOST_POINTS)
    starts = np.arange(0, len(steps), batches_a_stretch)
    counts = np.add.reduceat([step.rows for step in steps], starts)
    seconds = [step.seconds for step in steps]
    curves = {
        "n_train": n_first_rows + counts.cumsum(),
        "update_seconds": np.array([np.mean(part) for part in np.split(seconds, starts[1:])]),
    }
    overall = {"update_seconds": float(np.mean(seconds))}

    for name in steps[0].sums:
        if not all(name in step.sums for step in steps):
            continue
        totals = np.add.reduceat([step.sums[name] for step in steps], starts)
        finish = np.vectorize(METRICS[name].finish)  # from the mean of its terms to the metric
        curves[name] = finish(totals / counts)
        running = finish(totals.cumsum() / counts.cumsum())
        curves[RUNNING + name] = running
        overall[AREA + name] = float(running[-1])
    return curves, overall


def _batches(task: Task, start: int, batch: int) -> list[Array]:
    """The training rows in the order of learning: `start` of them, then `batch` at a time.

    A batch grows to hold the whole of its last turn, so that no row is predicted from others of
    its own time or group.
    """
    turns = _turns(task)
    order = np.argsort(turns, kind="stable")
    in_order = turns[order]
    planned_ends = np.arange(start, len(order), batch)
    last_turns = in_order[planned_ends - 1]
    ends = np.unique(np.searchsorted(in_order, last_turns, side="right"))
    return np.split(order, ends[ends < len(order)])


def _turns(task: Task) -> Array:
    """When each training row arrives. The rows of one time, or else of one group, come together."""
    if task.train_time is not None:
        return task.train_time
    if task.train_groups is None:
        return np.arange(len(task.y_train))
    _, first_rows, group_of_row = np.unique(
        task.train_groups, return_index=True, return_inverse=True
    )
    return first_rows[group_of_row]
