"""Which repeat of a task is to be made."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Repeat:
    """What a task's `make` is given.

    Args:
        index: the repeat's number, from 0.
        seed: for whatever differs between repeats, such as simulated data.
        shared_seed: the same in all repeats, for instance for one shuffle of a table.

    >>> def make(repeat):
    ...     return np.random.default_rng(repeat.seed).normal(size=3)
    >>> make(harness.Repeat(index=0, seed=1)).shape
    (3,)
    """

    index: int = 0
    seed: int = 0
    shared_seed: int = 0
