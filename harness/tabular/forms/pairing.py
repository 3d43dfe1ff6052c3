"""Pair two lists of columns by their names, such as the targets a, b with mean_b, mean_a.

A name's *stem* is what is left without the letters that its whole list shares at either end, and
its *telling words* are what is left without the shared words: b, for mean_b beside mean_a.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from harness.base.errors import InputError
from harness.base.wording import listed, listed_quoted
from harness.tabular.files.spelling import label_key

Words = list[str]
Pairs = dict[int, int]  # from a position among the targets to one among the columns

_GLOB_RANGE = re.compile(r"\[[^\]]*-[^\]]*\]")  # "[0-9]" in the pattern "a_[0-9]*"
_BEFORE_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")  # between "mean" and "Price" in "meanPrice"
_WORD = re.compile(r"[^\W\d_]+|\d+")  # "sd", "y" and "2" in "sd_y2"


def pair_by_name(targets: Sequence[str], columns: Sequence[str], flag: str) -> list[int] | None:
    """For each target, the position of its column. None where the names say nothing, as m1, m2.

    The lists are equally long. Names that contradict each other are refused, in a message that
    names the columns' `flag`.
    """
    if len(set(columns)) < len(columns):
        return None
    if order := _by_same_stems(targets, columns):
        return order
    target_words = _telling_words(targets)
    column_words = _telling_words(columns)
    if _are_counted(target_words) and _are_counted(column_words):
        return _by_numbers(target_words, column_words)

    # Pair by ever looser rules.
    sure = _extended({}, target_words, column_words, _are_equal)
    sure = _extended(sure, target_words, column_words, _is_within)
    # An abbreviation may be chance, so it counts only if it leaves no column unpaired.
    likely = _extended(sure, target_words, column_words, _is_abbreviation)
    if len(likely) == len(targets):
        return _as_order(likely)

    # Some are left. That is a contradiction if their names are meant to say which is which.
    free_targets = [i for i in range(len(targets)) if i not in sure]
    free_columns = [i for i in range(len(columns)) if i not in sure.values()]
    are_meant_as_names = _follow_a_template(columns) or _follow_a_template(targets)
    if not sure:
        are_words = _end_in_words(target_words) and _end_in_words(column_words)
        if not (are_words and _follow_a_template(columns)):
            return None
    elif len(free_targets) == 1:
        target = free_targets[0]
        column = free_columns[0]
        is_bare = not target_words[target] or not column_words[column]  # as mean beside mean_z
        if is_bare or not are_meant_as_names:
            return _as_order({**sure, target: column})
    elif free_targets == free_columns and not are_meant_as_names:
        return [sure.get(position, position) for position in range(len(targets))]
    raise InputError(
        f"The targets are {listed_quoted(targets)}, but --{flag} has {listed_quoted(columns)}, "
        f"with none for {listed_quoted([targets[i] for i in free_targets])}. "
        "Give one for each target, and name it after that target."
    )


def pairing_note(columns: Sequence[str], targets: Sequence[str]) -> str:
    """The note that tells the user which column was read for which target."""
    pairs = [f"{column} for {target}" for column, target in zip(columns, targets, strict=True)]
    return f"Read {listed(pairs)}."


def stems_of(names: Sequence[str]) -> Iterator[list[str]]:
    """The names without what they share at either end, the likeliest reading first.

    For p_cat and p_car that is cat and car, and then t and r, at and ar, and so on.
    """
    shared_start = "".join(_shared_start(names))
    shared_end_backwards = "".join(_shared_start([name[::-1] for name in names]))
    for before, after in product(_cuts(shared_start), _cuts(shared_end_backwards)):
        stems = [name[before : len(name) - after] for name in names]
        if all(stems):
            yield stems


def _shared_start(sequences: Sequence[Sequence[str]]) -> list[str]:
    """The letters, or words, with which all begin."""
    shared = []
    for items in zip(*sequences, strict=False):
        if len(set(items)) > 1:
            break
        shared.append(items[0])
    return shared


def _cuts(shared: str) -> list[int]:
    """How many `shared` characters to take off: first up to a separator, then any other number.

    A hyphen is no separator, since it may be a minus sign.
    """
    at_separator = []
    elsewhere = []
    for length in range(len(shared), 0, -1):
        last = shared[length - 1]
        if last.isalnum() or last == "-":
            elsewhere.append(length)
        else:
            at_separator.append(length)
    return [*at_separator, *elsewhere, 0]


def _by_same_stems(targets: Sequence[str], columns: Sequence[str]) -> list[int] | None:
    """As `pair_by_name`, where both lists have the same stems, as is_cat and p_cat do."""
    for spell in (str, label_key):  # as they are written, and then in any letter case
        target_readings = stems_of([spell(name) for name in targets])
        by_set_of_stems = {frozenset(stems): stems for stems in target_readings}
        for column_stems in stems_of([spell(name) for name in columns]):
            target_stems = by_set_of_stems.get(frozenset(column_stems))
            are_distinct = len(set(column_stems)) == len(column_stems)
            if target_stems and are_distinct:
                return [column_stems.index(stem) for stem in target_stems]
    return None


def _by_numbers(targets: list[Words], columns: list[Words]) -> list[int]:
    """As `pair_by_name`, for counted names. One list may count from 0 and the other from 1."""
    target_numbers = [int(words[0]) for words in targets]
    column_numbers = [int(words[0]) for words in columns]
    shift = min(column_numbers) - min(target_numbers)
    return [column_numbers.index(number + shift) for number in target_numbers]


def _as_order(pairs: Pairs) -> list[int]:
    return [pairs[target] for target in range(len(pairs))]


def _words(name: str) -> Words:
    """A name's words and numbers, in lower case."""
    name = _GLOB_RANGE.sub("", name)
    name = _BEFORE_CAPITAL.sub(" ", name)
    return _WORD.findall(name.casefold())


def _telling_words(names: Sequence[str]) -> list[Words]:
    """Each name's words, without those that all share at either end."""
    words_by_name = [_words(name) for name in names]
    shared_at_start = len(_shared_start(words_by_name))
    words_by_name = [words[shared_at_start:] for words in words_by_name]
    shared_at_end = len(_shared_start([words[::-1] for words in words_by_name]))
    return [words[: len(words) - shared_at_end] for words in words_by_name]


def _follow_a_template(names: Sequence[str]) -> bool:
    """Whether all share a word, as mean_a and mean_b do, so that the rest must name something."""
    return _telling_words(names)[0] != _words(names[0])


def _end_in_words(names: list[Words]) -> bool:
    """Whether each name ends in a word, and not in a number as m1 does."""
    return all(words and not words[-1].isdecimal() for words in names)


def _are_counted(names: list[Words]) -> bool:
    """Whether they are nothing but the numbers from 0 or 1 on, in any order."""
    if not all(len(words) == 1 and words[0].isdecimal() for words in names):
        return False
    numbers = sorted(int(words[0]) for words in names)
    first = numbers[0]
    return first in (0, 1) and numbers == list(range(first, first + len(numbers)))


def _extended(
    pairs: Pairs, targets: list[Words], columns: list[Words], fits: Callable[[Words, Words], bool]
) -> Pairs:
    """The `pairs`, with the further targets and columns that fit each other, and nothing else."""
    free_targets = [i for i, words in enumerate(targets) if words and i not in pairs]
    taken = set(pairs.values())
    free_columns = [j for j, words in enumerate(columns) if words and j not in taken]
    fitting = [
        (i, j) for i, j in product(free_targets, free_columns) if fits(targets[i], columns[j])
    ]

    fits_of_target = Counter(i for i, _ in fitting)
    fits_of_column = Counter(j for _, j in fitting)
    unique = {i: j for i, j in fitting if fits_of_target[i] == 1 and fits_of_column[j] == 1}
    return pairs | unique


def _are_equal(target: Words, column: Words) -> bool:
    return "".join(target) == "".join(column)


def _is_within(inner: Words, outer: Words) -> bool:
    """Whether the `inner` words stand together among the `outer` ones."""
    return any(outer[start : start + len(inner)] == inner for start in range(len(outer)))


def _is_abbreviation(target: Words, column: Words) -> bool:
    """Whether either shortens the other, as qty does quantity."""
    if _is_within(column, target):
        return True
    short, long = sorted(["".join(target), "".join(column)], key=len)
    if short.isdecimal() or short[0] != long[0]:
        return False
    # Each `in` uses the iterator up to its match, so the letters must come in the same order.
    remaining_letters = iter(long)
    return all(letter in remaining_letters for letter in short)
