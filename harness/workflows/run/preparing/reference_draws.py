"""The draws behind a task's `reference`, checked and matched to the model by name."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.base.wording import counted, listed, listed_quoted, quoted
from harness.core.model import Model
from harness.core.named_draws import match_draws, named_shapes, stuck_values, theta_of
from harness.tabular.draws.chains import FileDraws
from harness.tabular.draws.reader import read_draws

EXACT_DRAWS = 100_000  # with 10,000, the `true_ess` of 4,000 right draws reads a quarter low

_FEWEST_DRAWS = 100  # that a reference may have
_MOST_NUMBERS_AT_ONCE = 20_000_000  # from an exact sampler: 160 MB
_SEED = derive_seed("reference")  # the truth is the task's, and does not change with --seed


class ReferenceDraws:
    """What a task gave as its `reference`: a dict of draws, a file, or an exact sampler."""

    def __init__(self, given: Any, model: Model) -> None:
        self._given = given
        self._model = model
        self._shapes = named_shapes(model)
        self.is_exact = callable(given)
        self.n_scalars = sum(math.prod(shape) for shape in self._shapes.values())

    @property
    def notes(self) -> list[str]:
        """Notes on the names that only the draws or only the model has, and on rows left out."""
        notes = self._at_hand.notes
        return [f"The reference: {' '.join(notes)}"] if notes else []

    def identity(self) -> str:
        """A text that is quick to get, and the same for the repeats that share these draws."""
        if isinstance(self._given, str | Path):
            return str(self._given)
        return self._at_hand.digest()

    def check(self) -> None:
        """Raise unless the draws can be the model's posterior."""
        draws = self._at_hand
        if len(draws) < _FEWEST_DRAWS:
            raise InputError(
                f"The reference has {counted(len(draws), 'draw')}, too few to judge others by. "
                f"Give at least {_FEWEST_DRAWS}, and better 10,000."
            )
        if stuck := stuck_values(draws, self._model):
            raise InputError(
                f"In the reference, {listed(stuck)} is the same in every draw, and the model "
                "leaves it free. Give draws that cover the posterior."
            )
        theta_of(draws, self._model)  # it raises if derived values are not the model's

    def batches(self) -> Iterator[FileDraws]:
        """All draws. Those of a large exact sampler come in parts."""
        if not self.is_exact:
            yield self._at_hand
            return
        rng = np.random.default_rng(_SEED)
        parts = math.ceil(EXACT_DRAWS * self.n_scalars / _MOST_NUMBERS_AT_ONCE)
        size = math.ceil(EXACT_DRAWS / parts)
        for start in range(0, EXACT_DRAWS, size):
            yield self._drawn(self._given, rng, min(size, EXACT_DRAWS - start))

    @cached_property
    def _at_hand(self) -> FileDraws:
        """All draws that were given, or a few of an exact sampler's."""
        if self.is_exact:
            return self._drawn(self._given, np.random.default_rng(_SEED), _FEWEST_DRAWS)
        if isinstance(self._given, Mapping):
            return self._matched(self._given)
        return match_draws(read_draws(self._given), self._model)

    def _drawn(self, sampler: Callable[..., Any], rng: np.random.Generator, n: int) -> FileDraws:
        """`n` draws of an exact sampler, checked and matched to the model."""
        given = sampler(rng, n)
        if not isinstance(given, Mapping):
            example = next(iter(self._shapes))
            raise InputError(
                "reference(rng, n) must return a dict of draws by name, such as "
                f"{{{example!r}: draws}}; it returned {type(given).__name__}."
            )
        draws = self._matched(given)
        if len(draws) != n:
            raise InputError(
                f"reference(rng, n) must give n draws; for {n:,} it gave {len(draws):,}."
            )
        return draws

    def _matched(self, given: Mapping[str, Any]) -> FileDraws:
        """Check a dict of draws against the model's names and shapes, and join its chains.

        Each value may have the shape (draws, ...), or (chains, draws, ...).
        """
        shapes = self._shapes
        arrays = {
            name: as_floats(given[name], f"The reference's {quoted(name)}")
            for name in shapes
            if name in given
        }
        if not arrays:
            raise InputError(
                f"The reference has {listed_quoted(list(given)) or 'no values'}, and the model has "
                f"{listed_quoted(list(shapes))}. Give the draws the model's names."
            )

        leading = _shared_leading_axes(arrays, shapes)
        count = math.prod(leading)
        values = {name: array.reshape(count, *shapes[name]) for name, array in arrays.items()}
        for name, draws in values.items():
            _require_finite(name, draws)

        notes = []
        if lacking := [name for name in self._model.latent_shapes if name not in given]:
            notes.append(f"Not among its draws: {listed(lacking)}.")
        if surplus := [name for name in given if name not in shapes]:
            notes.append(f"Not in the model: {listed(surplus)}.")
        chains = leading[0] if len(leading) == 2 else None
        return FileDraws(source="the reference", values=values, chains=chains, notes=notes)


def _shared_leading_axes(
    arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[int, ...]:
    """The sizes (draws,) or (chains, draws), which must be the same for all values."""
    leading = {name: _leading_axes(name, array, shapes[name]) for name, array in arrays.items()}
    first, *others = arrays
    for name in others:
        if leading[name] != leading[first]:
            raise InputError(
                f"The reference's {quoted(first)} has shape {arrays[first].shape}, and its "
                f"{quoted(name)} {arrays[name].shape}. Give each the same number of draws."
            )
    return leading[first]


def _leading_axes(name: str, draws: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The sizes (draws,) or (chains, draws), for the draws of a value that has this `shape`."""
    # One number may come with or without an axis of its own.
    is_one_number = math.prod(shape) == 1
    if is_one_number and draws.ndim > 0 and draws.shape[1:] in ((), (1,)):
        return draws.shape[:1]

    count = draws.ndim - len(shape)
    # With more chains than draws, these are a vector's draws where the model has one number.
    is_plausible = count == 1 or (count == 2 and draws.shape[0] <= draws.shape[1])
    if not is_plausible or draws.shape[count:] != shape:
        wanted = ", ".join(["draws", *map(str, shape)])
        raise InputError(
            f"The reference's {quoted(name)} has shape {draws.shape}, but the model's needs "
            f"({wanted}), or (chains, {wanted})."
        )
    return draws.shape[:count]


def _require_finite(name: str, draws: Array) -> None:
    is_finite = np.isfinite(draws)
    if not is_finite.all():
        first = np.unravel_index(np.argmin(is_finite), draws.shape)
        raise InputError(
            f"The reference's {quoted(name)} is {draws[first]} in draw {first[0]} (counting from "
            "0). Mend those draws, or leave that value out."
        )
