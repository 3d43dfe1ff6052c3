"""What `evaluate` makes of ids, dates and copies of the target that the user does not name.

python -m benchmarks.unnamed
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

import harness
from benchmarks._simulations import autoregressive, command_line_options, print_table
from harness.base.arrays import Array
from harness.stats.leaks import Secret, revealed

ROWS = 3000

# Takes a generator, and gives further columns for the table and standard normal errors.
Scenario = Callable[[Generator], tuple[dict[str, Any], Array]]


def customers(count: int | None, correlation: float) -> Scenario:
    """So many equal groups in shuffled rows, or else sizes that follow Zipf's law."""

    def simulate(rng: Generator) -> tuple[dict[str, Any], Array]:
        weights = 1 / np.arange(1, ROWS // 5 + 1)
        group = rng.choice(len(weights), ROWS, p=weights / weights.sum())
        if count:
            group = rng.permutation(ROWS) % count
        shared = correlation**0.5 * rng.normal(size=ROWS)[group]
        return {"customer_id": group}, shared + (1 - correlation) ** 0.5 * rng.normal(size=ROWS)

    return simulate


def series(correlation: float, *, has_dates: bool = True) -> Scenario:
    """AR(1) errors. With dates, the rows are shuffled."""

    def simulate(rng: Generator) -> tuple[dict[str, Any], Array]:
        errors = autoregressive(rng, ROWS, correlation)
        if not has_dates:
            return {}, errors
        order = rng.permutation(ROWS)
        return {"date": pd.date_range("2015-01-01", periods=ROWS)[order]}, errors[order]

    return simulate


def one_bad_store(rng: Generator) -> tuple[dict[str, Any], Array]:
    store = rng.integers(120, size=ROWS)
    return {"store": [f"S{each}" for each in store]}, rng.normal(2.0 * (store == 17))


def late_fault(rng: Generator) -> tuple[dict[str, Any], Array]:
    columns, errors = series(0)(rng)
    is_late = columns["date"] > columns["date"].sort_values()[int(0.95 * ROWS)]
    return columns, errors * np.where(is_late, 1.7, 1)


def evaluated(
    rng: Generator, scenario: Scenario, form: str = "normal", **named: Any
) -> harness.Evaluation:
    """Of a model whose errors are the scenario's. Its first input is the same within a group."""
    columns, errors = scenario(rng)
    a, b = rng.normal(size=(2, ROWS))
    x = pd.DataFrame({"a": a[columns.get("customer_id", slice(None))], "b": b, **columns})
    if form == "interval":
        ends = (b + ndtri(level) for level in (0.05, 0.95))
        return harness.evaluate(x, b + errors, harness.Interval(*ends), **named)
    if form in ("classes", "rare"):
        p = expit(b) if form == "classes" else np.full(ROWS, 0.05)
        return harness.evaluate(x, ndtr(errors) < p, harness.Bernoulli(p), **named)
    return harness.evaluate(x, b + errors, harness.Normal(b, 1), **named)


CALIBRATED: dict[str, tuple[Scenario, str]] = {
    "150 groups of 20, correlation 0.5": (customers(150, 0.5), "normal"),
    "150 groups of 20, correlation 0.05": (customers(150, 0.05), "normal"),
    "6 groups, correlation 0.1": (customers(6, 0.1), "normal"),
    "12 groups, correlation 0.03": (customers(12, 0.03), "normal"),
    "groups of very unequal sizes": (customers(None, 0.3), "normal"),
    "30 groups, intervals": (customers(30, 0.3), "interval"),
    "150 groups, two classes": (customers(150, 0.5), "classes"),
    "150 groups, 5% positives": (customers(150, 0.5), "rare"),
    "150 groups that share their outcome": (customers(150, 1.0), "rare"),
    "dates, AR(1) at 0.95": (series(0.95), "normal"),
    "dates, AR(1) at 0.3": (series(0.3), "normal"),
    "dates, AR(1) at 0.95, intervals": (series(0.95), "interval"),
    "no dates, AR(1) at 0.95": (series(0.95, has_dates=False), "normal"),
}
MEANINGLESS = {"an id": customers(150, 0), "a date": series(0)}
FAULTS = {
    "one of 120 stores is biased by 2 sds": (one_bad_store, "label"),
    "the sd is 1.7 times too small in the latest 5%": (late_fault, "period"),
}


def false_alarms(options: Any) -> Iterator[tuple[str, Any]]:
    for name, case in CALIBRATED.items():
        rng = options.generator(name)
        results = (evaluated(rng, *case) for _ in range(options.runs))
        outcomes = [[each.verdict == "rejected", len(each.findings) > 0] for each in results]
        yield name, np.mean(outcomes, axis=0)


def kept_trust(options: Any) -> Iterator[tuple[str, Any]]:
    for name, scenario in MEANINGLESS.items():
        shares = []
        for named in ({"groups": "none", "time": "none"}, {}):
            rng = options.generator(name)  # the same rows both times
            results = (evaluated(rng, scenario, **named) for _ in range(options.runs))
            shares.append(np.mean([(e.regions["verdict"] == "trusted").mean() for e in results]))
        yield name, shares


def power(options: Any) -> Iterator[tuple[str, Any]]:
    for name, (scenario, kind) in FAULTS.items():
        rng = options.generator(name)
        results = (evaluated(rng, scenario) for _ in range(options.runs))
        yield name, [np.mean([kind in each.findings["kind"].tolist() for each in results])]


def real_input(kind: str, noise: float, rng: Generator, rows: int) -> tuple[Array, Array]:
    """An input, and a target that it predicts but for `noise` times the target's sd."""
    x = rng.normal(size=rows)
    if kind == "two decimals":
        x = x.round(2)
    elif kind == "20 values":
        x = rng.integers(20, size=rows) * 1.0
    elif kind == "two values":
        x = rng.integers(2, size=rows) * 1.0
    return x, x + noise * x.std() * rng.normal(size=rows)


COPIES: dict[str, Callable[[Array], Array]] = {
    "in other units": lambda y: 1000 * y + 32,
    "exp, to three decimals": lambda y: np.exp(y).round(3),
    "to one decimal": lambda y: y.round(1),
    "to whole numbers": np.rint,
    "above 0 or not": lambda y: (y > 0) * 1.0,
}
TABLE_SIZES = (60, 300, 2000)


def left_out(options: Any) -> Iterator[tuple[str, Any]]:
    def share(make: Callable[[int], tuple[Array, Array]], rows: int) -> float:
        pairs = (make(rows) for _ in range(options.runs))
        return float(np.mean([bool(revealed(x, [Secret.as_written("y", y)])) for x, y in pairs]))

    rng = options.generator("copies")
    for name, copy in COPIES.items():

        def copied(rows: int, copy: Callable[[Array], Array] = copy) -> tuple[Array, Array]:
            y = rng.normal(size=rows)
            return copy(y), y

        yield f"the target, {name}", [share(copied, rows) for rows in TABLE_SIZES]
    for kind in ("continuous", "two decimals", "20 values", "two values"):
        for noise in (0.3, 0.1, 0.03, 0.01, 0.001, 0.0001):
            make = partial(real_input, kind, noise, rng)
            yield f"an input, {kind}, noise {noise:g}", [share(make, rows) for rows in TABLE_SIZES]


TABLES = {
    "alarms": (["calibrated rows", "rejected", "any finding"], false_alarms),
    "trust": (["means nothing", "regions trusted: declined", "by default"], kept_trust),
    "power": (["fault", "found"], power),
    "leaks": (["left out", *(f"{rows:,} rows" for rows in TABLE_SIZES)], left_out),
}

if __name__ == "__main__":
    chosen = command_line_options(__doc__, list(TABLES), runs=200)
    for title in chosen.tables:
        header, rows_of = TABLES[title]
        print_table(title, header, rows_of(chosen))
