"""Atoms: single values that hold much of a prediction's probability, such as the 0 of a count.

Ranks among tied values are random, and where most rows are ties they drown any fault in the others.
So the atom is also tested as an event, and the rank among the other values in the other rows.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import EventView, Points, ScoreView

LEAST_MASS = 0.3  # the probability from which a value is an atom
_FEWEST_EQUAL_DRAWS = 3  # that make an atom
_LEAST_SHARE_OF_ROWS = 0.05  # that must have an atom for it to be tested
_SAME_ATOM = 1e-6  # atoms this near to each other are named by one value
_DECIMALS_IN_NAME = 6


def atom_points(draws: Array, y: Array, jitter: Array) -> Points:
    """The atom of each row of sorted `draws`, where it has one, and y's rank among the rest.

    y is counted as one more draw. Under calibration it is then equally likely to be any of the
    values, so `atom_chance` is exact however few draws there are. `jitter` breaks ties.

    atom, atom_chance: its value and its probability; NaN and 0 in a row without one.
    is_atom: whether y equals it.
    rest_z: the normal score of y among the other draws; NaN where y is the atom.
    rest_mean, rest_draws: the mean and the number of the other draws.
    """
    values = np.sort(np.column_stack([draws, y]), axis=1)
    value_count = values.shape[1]
    commonest, repeats = _longest_runs(values)
    has_atom = repeats >= max(_FEWEST_EQUAL_DRAWS, LEAST_MASS * value_count)
    atom = np.where(has_atom, commonest, np.nan)
    is_atom = y == atom

    is_rest = draws != atom[:, None]
    rest_count = is_rest.sum(axis=1)
    below = (is_rest & (draws < y[:, None])).sum(axis=1)
    tied = (draws == y[:, None]).sum(axis=1)
    rank = (below + jitter * (tied + 1)) / (rest_count + 1)
    has_no_rank = is_atom | (rest_count == 0)
    return {
        "atom": atom,
        "is_atom": is_atom,
        "atom_chance": np.where(has_atom, repeats / value_count, 0.0),
        "rest_z": ndtri(np.where(has_no_rank, np.nan, rank)),
        "rest_mean": (draws * is_rest).sum(axis=1) / np.maximum(rest_count, 1),
        "rest_draws": rest_count,
    }


def _longest_runs(values: Array) -> tuple[Array, Array]:
    """The commonest value in each sorted row, and how often it occurs."""
    positions = np.arange(values.shape[1])
    starts_a_run = np.diff(values, axis=1, prepend=-np.inf) > 0
    run_starts = np.maximum.accumulate(np.where(starts_a_run, positions, 0), axis=1)
    lengths_so_far = positions + 1 - run_starts
    commonest = values[np.arange(len(values)), lengths_so_far.argmax(axis=1)]
    return commonest, lengths_so_far.max(axis=1)


def with_atoms(summary: Summary, atoms: Points) -> Summary:
    """The summary with views of the atom and of the rest, if enough rows have an atom.

    `atoms` are as from `atom_points`.
    """
    values = atoms["atom"][~np.isnan(atoms["atom"])]
    if len(values) < _LEAST_SHARE_OF_ROWS * len(atoms["atom"]):
        return summary

    if np.allclose(values, values[0], rtol=_SAME_ATOM, atol=_SAME_ATOM):
        shared_value = round(float(values[0]), _DECIMALS_IN_NAME) + 0  # turns −0.0 into 0.0
        event = f"the value {shared_value:g}"
    else:
        event = "the likeliest value"
    atom_view = EventView(event=event, happened="is_atom", chance="atom_chance", is_aside=True)
    rest_view = ScoreView(
        z="rest_z",
        mean="rest_mean",
        draws="rest_draws",
        inside="",
        subject=f"apart from {event}",
        is_aside=True,
    )
    further = {name: array for name, array in atoms.items() if name != "atom"}
    views = [*summary.views, atom_view, rest_view]
    return replace(summary, points=summary.points | further, views=views)
