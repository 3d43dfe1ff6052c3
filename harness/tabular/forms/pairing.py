"""Pair two lists of columns by their names, such as the targets a, b with mean_b, mean_a."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product, takewhile

from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.tabular.files.spelling import label_key

Words = list[str]
Pairs = dict[int, int]  # from a position among the targets to one among the columns


def pair_by_name(targets: Sequence[str], columns: Sequence[str], flag: str) -> list[int] | None:
    """For each target, the position of its column. None where the names say nothing, as m1, m2.

    Names that contradict each other are refused.
    """
    if len(set(columns)) < len(columns):
        return None
    if same := _by_same_stems(targets, columns):
        return same
    target_words = _own_words(targets)
    column_words = _own_words(columns)
    if _are_counted(target_words) and _are_counted(column_words):  # from 0 and from 1
        numbers = [int(words[0]) for words in column_words]
        shift = min(numbers) - min(int(words[0]) for words in target_words)
        return [numbers.index(int(words[0]) + shift) for words in target_words]

    sure: Pairs = {}
    sure = _extended(sure, target_words, column_words, _are_equal)
    sure = _extended(sure, target_words, column_words, _is_within)
    # An abbreviation may be chance, so it counts only if it leaves no column unpaired.
    likely = _extended(sure, target_words, column_words, _is_abbreviation)
    if len(likely) == len(targets):
        return [likely[position] for position in range(len(targets))]

    free_targets = [i for i in range(len(targets)) if i not in sure]
    free_columns = [i for i in range(len(columns)) if i not in sure.values()]
    are_names = _follow_a_template(columns) or _follow_a_template(targets)
    if not sure:
        are_words = _are_words(target_words) and _are_words(column_words)
        if not (are_words and _follow_a_template(columns)):
            return None
    elif len(free_targets) == 1:
        is_bare = not target_words[free_targets[0]] or not column_words[free_columns[0]]
        if is_bare or not are_names:  # as `mean` is beside `mean_z`
            sure[free_targets[0]] = free_columns[0]
            return [sure[position] for position in range(len(targets))]
    elif free_targets == free_columns and not are_names:
        return [sure.get(position, position) for position in range(len(targets))]
    raise InputError(
        f"The targets are {listed_quoted(targets)}, but --{flag} has {listed_quoted(columns)}, "
        f"with none for {listed_quoted([targets[i] for i in free_targets])}. "
        "Give one for each target, and name it after that target."
    )


def stems_of(names: Sequence[str]) -> Iterator[list[str]]:
    """The names without what they share at either end, the likeliest reading first."""
    start = _shared_start(names)
    end = _shared_start([name[::-1] for name in names])
    for before, after in product(_cuts("".join(start)), _cuts("".join(end))):
        stems = [name[before : len(name) - after] for name in names]
        if all(stems):
            yield stems


def _shared_start(sequences: Sequence[Sequence[str]]) -> list[str]:
    """The letters, or words, with which all begin."""
    shared = takewhile(lambda each: len(set(each)) == 1, zip(*sequences, strict=False))
    return [each[0] for each in shared]


def _cuts(shared: str) -> list[int]:
    """How many characters to take off: first up to a separator, then any other number."""
    lengths = range(len(shared), -1, -1)
    return sorted(lengths, key=lambda n: n == 0 or shared[n - 1].isalnum() or shared[n - 1] == "-")


def _by_same_stems(targets: Sequence[str], columns: Sequence[str]) -> list[int] | None:
    """Where the lists differ only in what each has around its names, as is_cat and p_cat do."""
    for spell in (str, label_key):
        wanted = {frozenset(stems): stems for stems in stems_of(list(map(spell, targets)))}
        for stems in stems_of(list(map(spell, columns))):
            if len(set(stems)) == len(stems) and frozenset(stems) in wanted:
                return [stems.index(stem) for stem in wanted[frozenset(stems)]]
    return None


def _words(name: str) -> Words:
    name = re.sub(r"\[[^\]]*-[^\]]*\]", "", name)  # a pattern's [0-9]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def _own_words(names: Sequence[str]) -> list[Words]:
    """Each name's words, without those that all share at either end."""
    words = [_words(name) for name in names]
    shared_at_start = len(_shared_start(words))
    words = [each[shared_at_start:] for each in words]
    shared_at_end = len(_shared_start([each[::-1] for each in words]))
    return [each[: len(each) - shared_at_end] for each in words]


def _follow_a_template(names: Sequence[str]) -> bool:
    """Whether all share a word, as mean_a and mean_b do, so that the rest must name something."""
    return _own_words(names)[0] != _words(names[0])


def _are_words(names: list[Words]) -> bool:
    return all(words and not words[-1].isdecimal() for words in names)


def _are_counted(names: list[Words]) -> bool:
    """Whether they are nothing but the numbers from 0 or 1 on, in any order."""
    if not all(len(words) == 1 and words[0].isdecimal() for words in names):
        return False
    numbers = sorted(int(words[0]) for words in names)
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _extended(
    pairs: Pairs, targets: list[Words], columns: list[Words], fits: Callable[[Words, Words], bool]
) -> Pairs:
    """With the further targets and columns that fit each other, and nothing else."""
    taken = set(pairs.values())
    fitting = [
        (i, j)
        for (i, target), (j, column) in product(enumerate(targets), enumerate(columns))
        if i not in pairs and j not in taken and target and column and fits(target, column)
    ]
    of_targets = [i for i, _ in fitting]
    of_columns = [j for _, j in fitting]
    return pairs | {i: j for i, j in fitting if of_targets.count(i) == of_columns.count(j) == 1}


def _are_equal(target: Words, column: Words) -> bool:
    return "".join(target) == "".join(column)


def _is_within(inner: Words, outer: Words) -> bool:
    return any(outer[start : start + len(inner)] == inner for start in range(len(outer)))


def _is_abbreviation(target: Words, column: Words) -> bool:
    """Whether either shortens the other, as qty does quantity."""
    short, long = sorted(["".join(target), "".join(column)], key=len)
    if _is_within(column, target):
        return True
    if short.isdecimal() or short[0] != long[0]:
        return False
    letters = iter(long)
    return all(letter in letters for letter in short)
