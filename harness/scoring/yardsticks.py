"""What a fit's numbers are held against: the error of a plain fit, and the noise of draws.

Two sets of draws of one posterior lie some distance apart by chance. A fit's *floor* measures its
own part in that, and the *noise* of a distance combines the floors of both fits.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.core.posterior import Posterior
from harness.core.task import Task
from harness.scoring.metrics.parameters import Marginals, as_known
from harness.scoring.metrics.registry import NOISE, Metric, compute_metrics, describe_metric

ONE_TARGET = ("regression", "classification")  # the kinds of task that have a `plain_error`

_MOST_FITTED_ROWS = 5000  # by least squares
_FEWEST_TO_HALVE = 4  # draws: each half needs an sd


def plain_error(task: Task) -> float:
    """The RMSE that least squares reaches on a task with one target, or else the target's mean.

    It is the larger of those on the training and on the test rows: the one flatters a fit with
    many inputs, and the other may be small by chance.
    """
    rows = evenly_spaced(len(task.y_train), _MOST_FITTED_ROWS)
    x_train = task.x_train[rows]
    y_train = task.y_train[rows]
    known = np.ma.masked_invalid(x_train)
    centre = known.mean(axis=0).filled(0)
    spread = known.std(axis=0).filled(0)

    def standardised(x: Array) -> Array:
        """With 0 for a missing value, and for all of a constant input."""
        return np.nan_to_num((x - centre) / np.where(spread > 0, spread, np.inf))

    def rmse(x: Array, y: Array, slopes: Array) -> float:
        residuals = y - y_train.mean() - standardised(x) @ slopes
        return float(np.sqrt(np.mean(residuals**2)))

    def larger_error(slopes: Array) -> float:
        return max(rmse(x_train, y_train, slopes), rmse(task.x_test, task.y_test, slopes))

    slopes = np.linalg.lstsq(standardised(x_train), y_train - y_train.mean())[0]
    return min(larger_error(slopes), larger_error(np.zeros_like(slopes)))


def floors_of_parameters(posterior: Posterior) -> dict[str, float]:
    """The parameters' distances between the two halves of the draws, named like `mean_error_{}`."""
    if len(posterior) < _FEWEST_TO_HALVE:
        return {}
    first, second = map(Marginals.of, posterior.halves())
    return compute_metrics(as_known(first, second), reference="{}")


def noise_of_distances(
    floors: Mapping[str, float], reference_floors: Mapping[str, float], reference: str
) -> dict[str, float]:
    """What each distance between a fit and that reference would be, were both exact.

    The floors go by names such as `kl_{}`, and the result by names such as `noise_of_kl_nuts`.
    """
    noise = {}
    for template in {**floors, **reference_floors}:
        distance = describe_metric(template.format(reference))
        known = [side[template] for side in (floors, reference_floors) if template in side]
        # A side without draws adds no noise to other distances, but has no KL at all.
        if len(known) == 2 or not distance.has_own_floor:
            noise[NOISE + distance.name] = noise_from_floors(distance, known)
    return {metric: value for metric, value in noise.items() if math.isfinite(value)}


def noise_from_floors(distance: Metric, floors: Sequence[float]) -> float:
    """What a distance between two exact fits would be, from the floor of each."""
    if distance.power == 2:
        return noise_of_kl(floors)
    return noise_of_distance(floors)


def noise_of_kl(floors: Sequence[float]) -> float:
    """The KL to expect between two sets of draws of one posterior, from the floor of each."""
    return sum(floors)


def noise_of_distance(between_halves: Sequence[float]) -> float:
    """The length to expect between two sets of draws, from that between each set's two halves.

    It falls as 1/√draws: halves of n draws lie 2/√n apart, where the whole lies 1/√n from the
    truth. The errors of two sets are independent, so their squares add.
    """
    return math.hypot(*between_halves) / 2


def relative_precision(distance: Metric, noise: float, floor: float) -> float:
    """The Monte Carlo variance of a reference's draws, over that of a method's.

    `noise` is what both give the distance between them, and `floor` is the reference's own. The
    variances add, so the method's is the rest. Infinite where the method draws nothing.
    """
    to_variance = 2 // distance.power  # a length is squared, and the KL already is
    of_reference = noise_from_floors(distance, [floor]) ** to_variance
    of_method = noise**to_variance - of_reference
    return math.inf if of_method <= 0 else of_reference / of_method


def shared_test_rows(test_rows: Sequence[Array]) -> list[float]:
    """For the first 1, 2, ... repeats: the part of their test rows that two share, on average.

    `test_rows` has, for each repeat, the numbers of its test rows in the table.
    """
    rows, positions = np.unique(np.concatenate(test_rows), return_inverse=True)
    ends = np.cumsum([len(of_repeat) for of_repeat in test_rows])
    positions_by_repeat = np.split(positions, ends[:-1])

    times_tested = np.zeros(len(rows))
    shares = []
    for earlier_repeats, tested in enumerate(positions_by_repeat):
        times_tested[tested] += 1
        # Over all pairs of a repeat's test row and another repeat: how often that tests it too.
        shared_pairs = np.sum(times_tested * (times_tested - 1))
        pairs = times_tested.sum() * earlier_repeats
        shares.append(float(shared_pairs / pairs) if pairs else 0.0)
    return shares
