"""One chain as a file holds it, and the draws of all chains together.

Each format's module gives `Chain`s. `join_chains` checks that they are of one fit, and joins them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.records import Record
from harness.base.wording import counted, listed_quoted, quoted
from harness.stats.posteriors.mixing import FEWEST_DRAWS

# Cutting the chains to one that is shorter than this would throw most of the draws away.
_LEAST_SHARE_OF_LONGEST = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Chain:
    """The draws of one chain, without its warm-up.

    source: where it is, for messages: "chain 2 of draws.csv".
    values: by name, each of shape (draws, ...).
    is_markov: False for independent draws, as of a variational fit.
    divergences: the transitions that diverged, where the file says.
    evaluations, warmup_evaluations: all that it took, and the part before its first draw. None
        unless the file accounts for every transition.
    why_uncounted: where the file has counts that are not all, what it lacks.
    warmup_rows: how many were left out.
    warning: what the engine itself said against these draws.
    data_digest: of the data and the model that were fitted, where the harness wrote the file.
    faults: by name, why those values cannot be scored.
    """

    source: str
    values: dict[str, Array]
    is_markov: bool = True
    divergences: float | None = None
    evaluations: float | None = None
    warmup_evaluations: float | None = None
    why_uncounted: str = ""
    warmup_rows: int = 0
    warning: str = ""
    data_digest: str = ""
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.values.values()), ()))


@dataclass(frozen=True, kw_only=True, eq=False)
class FileDraws(Record):
    """The draws of one fit, as they come from files or go to one.

    source: the file's name or pattern, without its folder.
    values: by name, each of shape (draws, ...), with the chains one after the other.
    chains: how many equally long Markov chains they are. None for independent draws.
    divergences, evaluations, warmup_evaluations: as in `Chain`, summed over the chains.
    warning, data_digest: as in `Chain`.
    faults: by name, why those values cannot be scored, such as a NaN. That matters only for a
        name that is used, so `only` raises it.
    notes: what was left out.
    """

    source: str = ""
    values: dict[str, Array]
    chains: int | None = None
    divergences: int | None = None
    evaluations: float | None = None
    warmup_evaluations: float | None = None
    warning: str = ""
    data_digest: str = ""
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def with_note(self, note: str) -> "FileDraws":
        return replace(self, notes=[*self.notes, note])

    def by_chain(self) -> dict[str, Array]:
        """The values, each of shape (chains, draws, ...). Independent draws are one chain."""
        chains = self.chains or 1
        draws = len(self) // chains
        return {
            name: values.reshape(chains, draws, *values.shape[1:])
            for name, values in self.values.items()
        }

    def only(self, names: Iterable[str]) -> Self:
        """The draws of these names alone. Raises InputError if one cannot be scored."""
        values = {name: self.values[name] for name in names}
        for name in values:
            if name in self.faults:
                raise InputError(self.faults[name])
        return replace(self, values=values, faults={})


def join_chains(chains: Sequence[Chain], source: str) -> FileDraws:
    """The chains of one fit, one after the other. Markov chains are cut to the shortest."""
    first = chains[0]
    for chain in chains:
        _require_draws(chain)
        _require_same_values(chain, first)
    _refuse_copies(chains)

    is_markov = any(chain.is_markov for chain in chains)
    length = _common_length(chains) if is_markov else None
    values = {
        name: np.concatenate([chain.values[name][:length] for chain in chains])
        for name in first.values
    }
    divergences = _total([chain.divergences for chain in chains])
    return FileDraws(
        source=source,
        values=values,
        chains=len(chains) if is_markov else None,
        divergences=None if divergences is None else round(divergences),
        evaluations=_total([chain.evaluations for chain in chains]),
        warmup_evaluations=_total([chain.warmup_evaluations for chain in chains]),
        warning=next((chain.warning for chain in chains if chain.warning), ""),
        data_digest=first.data_digest,
        faults=_first_faults(chains),
        notes=_notes(chains, length),
    )


def _require_draws(chain: Chain) -> None:
    if not chain.values:
        raise InputError(
            f"There is no parameter in {chain.source}. Give one column a parameter, named like "
            f"mu or theta[1]. {' '.join(chain.notes)}".strip()
        )
    if len(chain) < FEWEST_DRAWS:
        besides = f" after {counted(chain.warmup_rows, 'warm-up row')}" if chain.warmup_rows else ""
        raise InputError(
            f"A chain needs at least {FEWEST_DRAWS} draws, but {chain.source} has "
            f"{len(chain)}{besides}. Give the draws of a finished run, one row a draw."
        )


def _require_same_values(chain: Chain, first: Chain) -> None:
    """Refuse a chain whose names or shapes are not those of the `first`."""
    shapes = {name: values.shape[1:] for name, values in chain.values.items()}
    expected = {name: values.shape[1:] for name, values in first.values.items()}
    differing = [name for name in expected | shapes if shapes.get(name) != expected.get(name)]
    if differing:
        raise InputError(
            f"The chains of one fit hold the same values, but {first.source} and {chain.source} "
            f"differ in {listed_quoted(differing)}. Give only the files of one fit."
        )


def _refuse_copies(chains: Sequence[Chain]) -> None:
    """Refuse a chain that is there twice: it would agree with itself, and count double."""
    seen: dict[int, Chain] = {}
    for chain in chains:
        content = tuple(chain.values[name].tobytes() for name in sorted(chain.values))
        earlier = seen.setdefault(hash(content), chain)
        # Chains that never move may well be the same.
        moves = any((values != values[0]).any() for values in chain.values.values())
        if earlier is not chain and moves:
            raise InputError(
                f"The draws in {earlier.source} and in {chain.source} are the same. Leave one "
                "out, or give each chain a seed of its own."
            )


def _common_length(chains: Sequence[Chain]) -> int:
    """The length of the shortest chain, if that is not far shorter than the longest."""
    shortest = min(chains, key=len)
    longest = max(chains, key=len)
    if len(shortest) < _LEAST_SHARE_OF_LONGEST * len(longest):
        raise InputError(
            f"Chains must be about equally long, but {shortest.source} has "
            f"{counted(len(shortest), 'draw')} and {longest.source} has {len(longest):,}. "
            "Let the short one finish, or leave it out."
        )
    return len(shortest)


def _first_faults(chains: Sequence[Chain]) -> dict[str, str]:
    """By name, the fault of the first chain that has one."""
    faults: dict[str, str] = {}
    for chain in chains:
        of_chain = _draws_not_finite(chain) | chain.faults  # the file's own words say more
        faults = of_chain | faults
    return faults


def _draws_not_finite(chain: Chain) -> dict[str, str]:
    """By name, a message about the first draw that is NaN or infinite."""
    faults = {}
    for name, values in chain.values.items():
        is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if not is_finite.all():
            place = f"draw {np.argmin(is_finite)} (counting from 0) of {chain.source}"
            faults[name] = not_finite_message(f"{quoted(name)} is NaN or infinite in {place}")
    return faults


def not_finite_message(where: str) -> str:
    """The message for a draw that is no number. Leaving it out would flatter the sampler."""
    return (
        f"Draws must be finite numbers, but {where}. Mend what wrote it, or remove that "
        "parameter from the file."
    )


def _total(counts: Sequence[float | None]) -> float | None:
    """The sum of the chains' counts. None unless every chain has one."""
    known = [count for count in counts if count is not None]
    return math.fsum(known) if len(known) == len(counts) else None


def _notes(chains: Sequence[Chain], length: int | None) -> list[str]:
    """The chains' own notes, once each, and what was left out. They were cut to `length`."""
    notes = list(dict.fromkeys(note for chain in chains for note in chain.notes))
    if warmup_rows := sum(chain.warmup_rows for chain in chains):
        notes.append(f"Left out {counted(warmup_rows, 'warm-up draw')}.")
    longest = max(map(len, chains))
    if length is not None and length < longest:
        notes.append(
            f"The chains have {length:,} to {longest:,} draws; all were cut to {length:,}."
        )
    reasons = [chain.why_uncounted for chain in chains if chain.why_uncounted]
    if reasons:
        notes.append(f"No count of evaluations: {reasons[0]}.")
    return notes
