"""Stream the training rows, and predict each batch before it is learned."""

import math
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import Unsupported
from harness.core.task import Task
from harness.execution.fits.fitting import Fitted
from harness.execution.protocols.interface import Protocol
from harness.execution.protocols.learner import Learner
from harness.scoring.metrics.curves import AREA, RUNNING, curve_terms
from harness.scoring.metrics.registry import METRICS

_USUAL_STEPS = 40
_MOST_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Online(Protocol):
    name = "online"

    def _teach(self, learner: Learner, level: float, shared_seed: int) -> Fitted:
        task = learner.task
        start = self.first_rows(len(task.y_train))
        batch = self.batch or math.ceil((len(task.y_train) - start) / _USUAL_STEPS)
        first_rows, *batches = _batches(task, start, batch)
        if not batches:
            raise Unsupported(
                f"start={start} leaves nothing to learn: a group, or a time, is learned whole."
            )
        learner.learn(first_rows)
        sums = []
        seconds = []
        for rows in batches:
            terms = curve_terms(learner.score(task.x_train[rows], task.y_train[rows], level), level)
            sums.append({"rows": len(rows)} | {name: v.sum() for name, v in terms.items()})
            seconds.append(learner.learn(rows))
        # A long stream is stored in stretches of several batches.
        edges = np.arange(0, len(sums), math.ceil(len(sums) / _MOST_POINTS))
        shared = [name for name in sums[0] if all(name in each for each in sums)]
        totals = {name: np.add.reduceat([each[name] for each in sums], edges) for name in shared}
        counts = totals.pop("rows")
        curves = {"n_train": len(first_rows) + counts.cumsum()}
        curves["update_seconds"] = np.array([np.mean(s) for s in np.split(seconds, edges[1:])])
        overall = {"update_seconds": float(np.mean(seconds))}
        for name, total in totals.items():
            finish = np.vectorize(METRICS[name].finish)
            curves[name] = finish(total / counts)
            curves[RUNNING + name] = running = finish(total.cumsum() / counts.cumsum())
            overall[AREA + name] = float(running[-1])
        return learner.finish(curves, overall)


def _batches(task: Task, start: int, batch: int) -> list[Array]:
    """The training rows in the order of learning: `start` of them, then `batch` at a time.

    A batch grows to hold the whole of its last turn, so no row is predicted from its own kin.
    """
    turns = _turns(task)
    order = np.argsort(turns, kind="stable")
    in_order = turns[order]
    planned_ends = np.arange(start, len(order), batch)
    ends = np.unique(np.searchsorted(in_order, in_order[planned_ends - 1], side="right"))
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
