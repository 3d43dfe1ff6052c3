"""Chains from a table with one row a draw, as Stan, Turing, R's posterior and pandas write it."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, quoted
from harness.tabular.draws.chains import Chain, not_finite_message
from harness.tabular.draws.names import element_of, gather, is_engines_own
from harness.tabular.draws.stan import StanComments
from harness.tabular.draws.transitions import (
    DIVERGED,
    IS_WARMUP,
    STEPS,
    Transitions,
    skips_numbers,
    statistic,
)
from harness.tabular.features.columns import read_indicator, read_labels, read_numbers
from harness.tabular.files.spelling import fold
from harness.tabular.files.table import Table

# The usual names of the columns that are no parameters.
_CHAIN = (".chain", "chain__", "chain", "chain_id", "chains")
# Those that count within a chain come first.
_DRAW = (".iteration", "iter__", "iteration", "iter", "draw", ".draw", "draw__")
_STEP_SIZE = ("stepsize__", "step_size")
_WEIGHTS = (".log_weight", "log_weight", "log_weight__")
# Stan writes the density of an approximation, whose draws are independent, under these names.
_OF_AN_APPROXIMATION = ("log_g__", "log_q__", "lp_approx__")
_OF_TURING = (
    "lp",
    "logjoint",
    "logprior",
    "loglikelihood",
    "log_density",
    "is_accept",
    "tree_depth",
    "acceptance_rate",
    "nom_step_size",
    "hamiltonian_energy",
    "hamiltonian_energy_error",
    "max_hamiltonian_energy_error",
)
_STATISTICS = (*DIVERGED, *STEPS, *IS_WARMUP, *_STEP_SIZE, *_OF_AN_APPROXIMATION)
_NO_PARAMETERS = frozenset({*_CHAIN, *_DRAW, *_STATISTICS, *_OF_TURING})
_WHOLE_NUMBERS = frozenset({*_CHAIN, *_DRAW, *DIVERGED, *STEPS, *IS_WARMUP})

_SETTLED_ROWS = 10  # a step size that stays the same for so many rows is no longer adapted
_SAVED_INDEX = re.compile(r"|unnamed: \d+")  # "" or "unnamed: 0"


def chains_in_table(table: Table, comments: StanComments | None) -> list[Chain]:
    """The table's chains, each in order and without its warm-up. `comments` are Stan's, if any."""
    # Tell the parameters from what the sampler recorded.
    samplers_columns = _samplers_columns(table, is_stans=comments is not None)
    parameters = _read_parameters(table, besides=samplers_columns.values())
    _refuse_other_tables(table, list(parameters))
    statistics = {
        name: read_indicator(table, samplers_columns[name])
        for name in _STATISTICS
        if name in samplers_columns
    }
    is_markov = statistic(statistics, _OF_AN_APPROXIMATION) is None

    # The draws' `numbers` are as the file has them, and their `positions` put the warm-up first.
    chain_column = _first_found(_CHAIN, samplers_columns)
    draw_column = _first_found(_DRAW, samplers_columns)
    numbers = None if draw_column is None else _draw_numbers(table, draw_column)
    warmup_marks = statistic(statistics, IS_WARMUP)
    positions = numbers
    if numbers is not None and warmup_marks is not None:
        positions = _warmup_first(numbers, warmup_marks > 0)

    chains = []
    for source, rows in _rows_by_chain(table, chain_column, positions).items():
        if positions is not None:
            rows = _in_order(rows, positions, table)
        transitions = _transitions(
            table, rows, statistics=statistics, numbers=numbers, comments=comments
        )
        draw_rows = rows[~transitions.is_warmup]
        if _starts_with_mean(statistics, draw_rows):
            draw_rows = draw_rows[1:]

        columns = {name: values[draw_rows] for name, values in parameters.items()}
        arrays = gather(columns, table.source)
        file_notes = _stans_notes(comments, len(draw_rows), source) if comments else table.notes
        chain = Chain(
            source=source,
            values=arrays.values,
            is_markov=is_markov,
            faults=_faults(table, columns, draw_rows),
            notes=arrays.notes + file_notes,
        )
        chains.append(transitions.added_to(chain))
    return chains


def _read_parameters(table: Table, besides: Collection[str]) -> dict[str, Array]:
    """By name, the numbers in each column of a parameter, with NaN for a gap or a word."""
    return {
        name: read_numbers(table, name).values
        for name in table.names
        if not (name in besides or is_engines_own(name) or _is_saved_index(name))
    }


def _first_found(usual_names: tuple[str, ...], columns: Mapping[str, str]) -> str | None:
    """The table's name for the first of these that is among its sampler's `columns`."""
    return next((columns[name] for name in usual_names if name in columns), None)


def _samplers_columns(table: Table, *, is_stans: bool) -> dict[str, str]:
    """The table's names for those that are no parameters, by their usual spelling.

    A model may have a parameter named `draw` or `tune`. Its values are not whole numbers, and in
    Stan's files its name lacks the two underscores.
    """
    found = {}
    for column in table.names:
        usual = fold(column).replace(" ", "_")
        if usual not in _NO_PARAMETERS or (is_stans and not is_engines_own(usual)):
            continue
        if usual in _WHOLE_NUMBERS and _has_fractions(read_numbers(table, column).values):
            continue
        found[usual] = column
    return found


def _has_fractions(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite % 1).any())


def _is_saved_index(column: str) -> bool:
    """Whether it is an index: pandas and R write it unnamed, and pandas names it on reading."""
    return bool(_SAVED_INDEX.fullmatch(fold(column)))


def _refuse_other_tables(table: Table, parameters: list[str]) -> None:
    """Refuse tables that would be read without an error, and scored wrongly."""
    for name in _WEIGHTS:
        if name in table.names:
            raise InputError(
                f"The draws in {table.source} are weighted, by {quoted(name)}. "
                "Resample them by their weights, and leave that column out."
            )

    # Beside each parameter, Stan's diagnostic file has its momentum p and its gradient g.
    first = next(iter(parameters), "")
    if {"lp__", f"p_{first}", f"g_{first}"} <= set(table.names):
        raise InputError(
            f"{table.source} is Stan's diagnostic file, whose values are unconstrained. Give its "
            "output file."
        )


def _draw_numbers(table: Table, column: str) -> Array:
    numbers = read_numbers(table, column).values
    cure = "Number the draws, or remove that column."
    table.require(np.isfinite(numbers), column, "A draw's number must be a number", cure)
    return numbers


def _warmup_first(numbers: Array, is_warmup: Array) -> Array:
    """Numbers that run through both parts of a chain, each of which may have counted from 0."""
    return np.where(is_warmup, numbers - np.ptp(numbers) - 1, numbers)


def _rows_by_chain(table: Table, column: str | None, numbers: Array | None) -> dict[str, Array]:
    """Each chain's rows, by what messages call it.

    Without a `column` of chains, one begins wherever the draws' `numbers` begin again.
    """
    rows = np.arange(len(table.frame))
    if column is not None:
        labels = read_labels(table, column)
        cure = "Fill it in, or remove that column."
        table.require(labels.codes >= 0, column, "Every draw needs its chain", cure)
        in_order_of_file = dict.fromkeys(labels.codes.tolist())
        chains = {labels.levels[code]: rows[labels.codes == code] for code in in_order_of_file}
    elif numbers is not None:
        starts = np.flatnonzero(numbers == numbers[0])
        if (np.diff(starts) == 1).any():
            raise _same_draw_twice(table, starts[0], starts[1])
        chains = {str(i): part for i, part in enumerate(np.split(rows, starts[1:]), start=1)}
    else:
        chains = {"": rows}
    if len(chains) == 1:
        return {table.source: rows}
    return {f"chain {label} of {table.source}": part for label, part in chains.items()}


def _in_order(rows: Array, numbers: Array, table: Table) -> Array:
    """One chain's rows by their numbers."""
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    is_repeated = np.diff(numbers[rows]) == 0
    if is_repeated.any():
        first = int(np.argmax(is_repeated))
        raise _same_draw_twice(table, rows[first], rows[first + 1])
    return rows


def _same_draw_twice(table: Table, first: int, second: int) -> InputError:
    return InputError(
        f"The same draw of a chain is in {table.place(first)} and in {table.place(second)}. Give "
        "one row a draw and one column a parameter, and the chain in a column named chain."
    )


def _transitions(
    table: Table,
    rows: Array,
    *,
    statistics: Mapping[str, Array],
    numbers: Array | None,
    comments: StanComments | None,
) -> Transitions:
    """What is known of one chain's `rows`. `statistics` and `numbers` are the whole table's.

    The warm-up is told by Stan's comments, else by a column that marks it, else by the step size.
    """
    of_chain = {name: values[rows] for name, values in statistics.items()}
    if comments is not None:
        assert table.lines is not None
        return Transitions(
            statistics=of_chain,
            is_warmup=comments.is_warmup(table.lines[rows]),
            warmup_length=comments.warmup_length,
            is_thinned=None if comments.thin is None else comments.thin > 1,
        )

    has_gaps = numbers is not None and skips_numbers(numbers[rows])
    marks = statistic(of_chain, IS_WARMUP)
    if marks is not None:
        return Transitions(statistics=of_chain, is_warmup=marks > 0, is_thinned=has_gaps)

    # It may be Stan's table without its comments, which alone would tell of thinning.
    warmup_rows = _rows_of_adaptation(statistic(of_chain, _STEP_SIZE))
    return Transitions(
        statistics=of_chain,
        is_warmup=np.arange(len(rows)) < warmup_rows,
        is_thinned=True if has_gaps else None,
    )


def _rows_of_adaptation(step_sizes: Array | None) -> int:
    """How many rows the step size keeps changing for, if it then stays the same to the end."""
    if step_sizes is None or not np.isfinite(step_sizes).all():
        return 0
    changes = np.flatnonzero(np.diff(step_sizes)) + 1  # the rows that have a new step size
    if len(changes) < _SETTLED_ROWS:
        return 0

    rows_by_step_size = np.diff([0, *changes, len(step_sizes)])
    is_settled = rows_by_step_size >= _SETTLED_ROWS
    settles_only_at_end = is_settled[-1] and not is_settled[:-1].any()
    return int(changes[-1]) if settles_only_at_end else 0


def _starts_with_mean(statistics: Mapping[str, Array], rows: Array) -> bool:
    """Whether the first row is no draw, but the mean with which Stan's variational output begins.

    That row's densities are 0.
    """
    return "log_g__" in statistics and len(rows) > 0 and statistics["log_g__"][rows[0]] == 0


def _faults(table: Table, columns: Mapping[str, Array], rows: Array) -> dict[str, str]:
    """By name, a message about its first cell that is no finite number.

    `columns` hold the numbers in these `rows` of the table.
    """
    faults: dict[str, str] = {}
    for column, values in columns.items():
        is_finite = np.isfinite(values)
        name = element_of(column).name
        if name not in faults and not is_finite.all():
            faults[name] = not_finite_message(table.describe(column, rows[np.argmin(is_finite)]))
    return faults


def _stans_notes(comments: StanComments, draws: int, source: str) -> list[str]:
    """A note if a chain has another number of `draws` than its settings give."""
    expected = comments.expected_draws
    if expected is None or draws == expected:
        return []
    return [f"{source} has {counted(draws, 'draw')}, where its settings give {expected:,}."]
