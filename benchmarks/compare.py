"""How often `compare` calls two models different.

python -m benchmarks.compare
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import harness
from benchmarks._simulations import autoregressive, command_line_options, print_table
from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.results.comparisons.comparison import compare_rows
from harness.results.comparisons.row_scores import RowScores
from harness.stats.dependence import Dependence

# Rows, how they depend on each other, and the new model's error as a share of the old one's.
CASES = {
    "equal: 2,000 rows": (2000, "none", 1.0),
    "equal: 30 rows": (30, "none", 1.0),
    "equal: heavy tails": (2000, "heavy", 1.0),
    "equal: two classes": (2000, "classes", 1.0),
    "equal: 100 groups of 20": (2000, "groups", 1.0),
    "equal: 8 groups of 250": (2000, "few", 1.0),
    "equal: groups of very unequal sizes": (2000, "unequal", 1.0),
    "equal: 40 groups of 50 that differ tenfold, and 8,000 single rows": (0, "scaled", 1.0),
    "equal: sizes that follow a power law": (0, "power law", 1.0),
    "equal: 5 groups": (0, "five", 1.0),
    "equal: 100 groups of 20, with an unnamed id": (2000, "unnamed", 1.0),
    "equal: AR(1) at 0.8": (2000, "series", 1.0),
    "errors a third smaller: 2,000 rows": (2000, "none", 2 / 3),
    "errors a third smaller: 100 groups of 20": (2000, "groups", 2 / 3),
}


def grouped_differences(rng: Generator, kind: str) -> tuple[Array, Array]:
    """Each row's group, and a difference with mean 0 of which the group shares a part."""
    if kind == "scaled":
        sizes = np.r_[np.full(40, 50), np.ones(8000, int)]
    elif kind == "power law":
        sizes = np.minimum(rng.zipf(1.8, 300), 3000)
    else:
        sizes = rng.integers(50, 800, 5)
    shared = rng.normal(size=len(sizes))
    if kind == "scaled":
        shared *= np.where(sizes > 1, 10, 0)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, shared[groups] + rng.normal(size=len(groups))


def compared_in_groups(rng: Generator, kind: str) -> harness.Comparison:
    """The two models err by the same amount, and the differences say which of them errs more."""
    groups, differences = grouped_differences(rng, kind)
    x, y = rng.random((len(groups), 1)), np.zeros(len(groups))
    # What `evaluate` hands to `compare`, without the trust maps, which take most of its time.
    old, new = (
        RowScores(
            x=x,
            features=[Feature("x")],
            has_inputs=True,
            kind="regression",
            dependence=Dependence(groups),
            markers=[],
            summary=harness.Normal(100 + sign * differences / 2, 1).summarise(y, 0.9, seed=0),
            level=0.9,
            error_rate=0.05,
        )
        for sign in (1, -1)
    )
    return harness.Comparison(compare_rows(old, new))


def noise_and_ties(rng: Generator, n: int, kind: str) -> tuple[Array, dict[str, Array]]:
    """Three columns: the noise of y, and each model's own error."""
    own, zipf = rng.normal(size=(n, 3)), 1 / np.arange(1, n // 5 + 1)
    groups = {
        "groups": np.arange(n) // 20,
        "unnamed": rng.permutation(n) // 20,
        "few": np.arange(n) // 250,
        "unequal": rng.choice(len(zipf), n, p=zipf / zipf.sum()),
    }
    if kind in groups:
        return (own + rng.normal(size=(n, 3))[groups[kind]]) / 2**0.5, {"groups": groups[kind]}
    if kind == "series":
        return autoregressive(rng, (n, 3), 0.8), {"time": np.arange(n)}
    return rng.standard_t(3, (n, 3)) if kind == "heavy" else own, {}


def compared(rng: Generator, n: int, kind: str, share: float) -> harness.Comparison:
    if not n:
        return compared_in_groups(rng, kind)
    x, (noise, ties) = rng.normal(size=(n, 3)), noise_and_ties(rng, n, kind)
    y, means = x[:, 0] + noise[:, 0], x[:, 0] + 0.5 * noise.T[1:] * [[1], [share]]
    forms: list[Any] = [harness.Normal(mean, 1.1) for mean in means]
    if kind == "classes":
        y, forms = (y > 0) * 1.0, [harness.Bernoulli(expit(1.5 * mean)) for mean in means]
    if kind == "unnamed":
        x, ties = pd.DataFrame(x, columns=list("abc")).assign(customer_id=ties["groups"]), {}
    return harness.compare(*(harness.evaluate(x, y, form, **ties) for form in forms))


def rows(options: Any) -> Iterator[tuple[str, Any]]:
    for name, case in CASES.items():
        rng = options.generator(name)
        runs = [compared(rng, *case) for _ in range(options.runs)]
        outcomes = [
            [run.verdict in ("better", "worse"), run.verdict == "tied", len(run.places) > 0]
            for run in runs
        ]
        yield name, np.mean(outcomes, axis=0)


if __name__ == "__main__":
    header = ["models", "called different", "tied", "any places listed"]
    print_table("compare", header, rows(command_line_options(__doc__, ["compare"])))
