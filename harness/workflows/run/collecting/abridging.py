"""Choose the tasks of which a large run's folder keeps only what its report shows.

`results/trust/maps.py` writes such a task's files.
"""

from collections.abc import Sequence

from harness.workflows.run.preparing.planned_fits import PreparedTask

_MOST_PREDICTIONS = 250_000  # test rows times fits, which take about 20 MB


def abridge_if_large(tasks: Sequence[PreparedTask]) -> None:
    """Mark the tasks that may be abridged, if together they have too many predictions."""
    candidates = [task for task in tasks if _may_be_abridged(task)]
    predictions = sum(task.record.n_test * len(task.fits) for task in candidates)
    if predictions > _MOST_PREDICTIONS:
        for task in candidates:
            task.record.is_abridged = True


def _may_be_abridged(task: PreparedTask) -> bool:
    """Whether anyone can make its data again, and no standing takes its rows' scores."""
    if not task.fits or not task.record.n_test or task.record.has_fixed_data:
        return False
    instances = [fit.instance for fit in task.fits]
    has_shifted_sets = any(instance.shifted_keys for instance in instances)
    return instances[0].source.is_built_in and not has_shifted_sets
