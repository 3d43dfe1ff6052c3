"""Split rows into those to learn from and those held out, so that neither tells of the other."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.core.copies import joined_groups
from harness.stats.dependence import Dependence

FOLDS = 5
_LARGE_GROUP_SHARE = 0.05  # of the rows: such groups are dealt to the folds first


class Split(NamedTuple):
    """The numbers of the rows on either side."""

    kept: Array
    held_out: Array


def as_codes(given: ArrayLike | None, name: str, rows: int) -> Array | None:
    """Groups or times as whole numbers in their order. Whole numbers stay as they are."""
    if given is None:
        return None
    values = np.asarray(given)
    if values.shape != (rows,) or np.any(values != values):  # NaN differs from itself
        raise InputError(f"{name} must hold one value for each of the {rows} rows.")
    if values.dtype.kind in "iu":
        return values
    return np.unique(values, return_inverse=True)[1]


def with_copies(dependence: Dependence, copies: Array | None) -> Dependence:
    """The dependence, with the copies of a row in one group. `copies` is from `find_copies`."""
    if copies is None:
        return dependence
    if dependence.groups is None:
        time = dependence.time
        share_their_time = time is not None and np.array_equal(joined_groups(time, copies), time)
        return dependence if share_their_time else replace(dependence, groups=copies)
    joined = joined_groups(dependence.groups, copies)
    # A few copies can chain most groups into one, which would leave too little to fold.
    largest_allowed = max(len(copies) / FOLDS, _group_sizes(dependence.groups).max())
    sizes = _group_sizes(joined)
    if len(sizes) < FOLDS or sizes.max() > largest_allowed:
        return dependence
    return replace(dependence, groups=joined)


def split_rows(
    rows: int, index: int, shared_seed: int, dependence: Dependence, copies: Array | None = None
) -> Split:
    """The training and the test rows of one repeat.

    A group stays on one side. A series is cut into six stretches, and fold k is tested on the
    stretch after the first k + 1, on which it is trained. No training row is a copy of a test row.
    """
    shuffle, fold = divmod(index, FOLDS)
    rng = np.random.default_rng(derive_seed(shared_seed, shuffle))
    # Training rows stay shuffled, since one-pass filters suffer from sorted files.
    order = rng.permutation(rows)
    groups = dependence.groups
    if groups is None:
        fold_of = _folds_of_rows(order)
    else:
        count = len(np.unique(groups))
        if count < FOLDS:
            raise InputError(f"{FOLDS} folds take at least {FOLDS} groups; there are {count}.")
        fold_of = _folds_of_groups(groups, rng)

    if dependence.time is None:
        is_test = fold_of == fold
        is_train = ~is_test
    elif shuffle:
        raise InputError(f"A series has only {FOLDS} folds. Use --repeats {FOLDS} or fewer.")
    else:
        stretch = _stretches(dependence.time, FOLDS + 1)
        is_train, is_test = _past_and_future(
            stretch, tested=fold + 1, groups=groups, is_in_fold=fold_of == fold
        )
        order = order[np.argsort(dependence.time[order], kind="stable")]  # it is learned in order

    if copies is not None:
        is_train = is_train & ~np.isin(copies, copies[is_test])
    if not (is_train.any() and is_test.any()):
        raise InputError(
            f"Fold {fold} has no rows to train or to test on. It takes more groups or times."
        )
    return Split(kept=order[is_train[order]], held_out=np.flatnonzero(is_test))


def validation_folds(rows: int, seed: int, dependence: Dependence) -> list[Split]:
    """Up to five splits of the training rows, which keep apart what `split_rows` does.

    Rows of one group alone, or of one time, cannot be split by it, and are split without it.
    """
    rng = np.random.default_rng(seed)
    groups = dependence.groups
    if groups is not None and 1 < len(np.unique(groups)) < rows:
        fold_of = _folds_of_groups(groups, rng)
        parts = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    else:
        groups = None
        parts = np.array_split(rng.permutation(rows), FOLDS)

    if dependence.time is not None:
        splits = _latest_first(dependence.time, groups, parts)
        if splits:
            return splits
    return [Split(np.setdiff1d(np.arange(rows), part), part) for part in parts]


def _latest_first(time: Array, groups: Array | None, parts: list[Array]) -> list[Split]:
    """Each tenth of the later half of a series, held out from the rows before it.

    With under half of the rows, a fit would call for other settings than the final one.
    """
    stretch = _stretches(time, 2 * FOLDS)
    splits = []
    for fold in range(FOLDS):
        is_in_fold = np.isin(np.arange(len(time)), parts[fold % len(parts)])
        tested = 2 * FOLDS - 1 - fold
        is_kept, is_held_out = _past_and_future(stretch, tested, groups, is_in_fold)
        if is_kept.any() and is_held_out.any():
            splits.append(Split(np.flatnonzero(is_kept), np.flatnonzero(is_held_out)))
    return splits


def _past_and_future(
    stretch: Array, tested: int, groups: Array | None, is_in_fold: Array
) -> tuple[Array, Array]:
    """Which rows to train on before the `tested` stretch, and which to test within it."""
    is_earlier = stretch < tested
    is_next = stretch == tested
    if groups is None:
        return is_earlier, is_next
    is_apart = is_earlier & ~np.isin(groups, groups[is_next])
    if 2 * is_apart.sum() >= is_earlier.sum():
        return is_apart, is_next
    # The groups last throughout, so some are held out at every time.
    return is_earlier & ~is_in_fold, is_next & is_in_fold


def _folds_of_rows(order: Array) -> Array:
    """Each row's fold, from cutting this order of the rows into equal parts."""
    fold_of = np.empty(len(order), dtype=int)
    for fold, part in enumerate(np.array_split(order, FOLDS)):
        fold_of[part] = fold
    return fold_of


def _folds_of_groups(groups: Array, rng: np.random.Generator) -> Array:
    """Each row's fold. Each group in turn joins the one with the fewest rows, large ones first."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    is_small = sizes[order] < _LARGE_GROUP_SHARE * len(groups)
    order = order[np.argsort(is_small, kind="stable")]
    fold_of = np.empty(len(sizes), dtype=int)
    filled = [0] * FOLDS
    for group in order:
        emptiest = filled.index(min(filled))
        fold_of[group] = emptiest
        filled[emptiest] += sizes[group]
    return fold_of[group_of_row]


def _group_sizes(groups: Array) -> Array:
    return np.unique(groups, return_counts=True)[1]


def _stretches(time: Array, count: int) -> Array:
    """Each row's stretch. They have about equally many rows, and a time lies in one alone."""
    _, time_of_row, sizes = np.unique(time, return_inverse=True, return_counts=True)
    middle_ranks = np.cumsum(sizes) - sizes / 2  # of each time's rows
    stretch_of_time = (middle_ranks * count // len(time)).astype(int)
    return stretch_of_time[time_of_row]
