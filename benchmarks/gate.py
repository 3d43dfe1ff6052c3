"""What the gate trusts, what it gains for classes, and what it costs.

    python -m benchmarks.gate --runs 50

`classes` and `outside` read the folder HARNESS_DATA.
"""

import logging
import os
import tempfile
import time
import timeit
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from scipy.special import log_softmax, softmax
from sklearn.linear_model import BayesianRidge

import harness
from benchmarks._gate_scenarios import PERFECT, TUNED, UNTUNED, Scenario
from benchmarks._simulations import command_line_options, print_table
from harness.base.arrays import Array
from harness.scoring.metrics.bins import binned_gap

Rows = Iterator[tuple[str, Any]]
SPLITS = 3


def one_run(scenario: Scenario, rng: np.random.Generator) -> dict[str, float]:
    """The shares of fresh rows that the map and the gate trust, and whether the gate rejects."""
    held_out = scenario.draw(rng, scenario.rows)
    fresh = scenario.draw(rng, 4000)
    result = harness.evaluate(held_out.x, held_out.y, held_out.predictive, **held_out.ties)
    by_gate = result.gate().lookup(fresh.x, fresh.predictive)["verdict"]
    by_map = result.lookup(fresh.x)["verdict"]
    return {
        "map, bad": (by_map[fresh.is_bad] == "trusted").mean(),
        "map, good": (by_map[~fresh.is_bad] == "trusted").mean(),
        "gate, bad": (by_gate[fresh.is_bad] == "trusted").mean(),
        "gate, good": (by_gate[~fresh.is_bad] == "trusted").mean(),
        "rejects": float((by_gate == "rejected").any()),
    }


def mean_of_runs(name: str, scenario: Scenario, options: Any) -> pd.Series:
    rng = options.generator(name)
    return pd.DataFrame([one_run(scenario, rng) for _ in range(options.runs)]).mean()


def verdicts(scenarios: dict[str, Scenario], options: Any) -> Rows:
    for name, scenario in scenarios.items():
        means = mean_of_runs(name, scenario, options)
        texts = means.map("{:.2f}".format).replace("nan", "–")  # a perfect model has no bad rows
        yield name, [texts[f"{by}, bad"] + " / " + texts[f"{by}, good"] for by in ("map", "gate")]


def perfect(options: Any) -> Rows:
    for name, scenario in PERFECT.items():
        yield name, mean_of_runs(name, scenario, options)[["gate, good", "rejects"]]


def outside_file(name: str) -> Path:
    return Path(os.environ["HARNESS_DATA"], name)


def splits(table: str, options: Any) -> Iterator[list[tuple[Array, Array]]]:
    """30% of the rows to train, 40% to calibrate and 30% fresh, each as inputs and targets."""
    rows, rng = np.loadtxt(outside_file(f"uci/{table}.txt")), options.generator(table)
    for _ in range(SPLITS):
        parts = np.split(rng.permutation(rows), [int(0.3 * len(rows)), int(0.7 * len(rows))])
        yield [(part[:, :-1], part[:, -1]) for part in parts]


def predicted(model: Any, x: Array) -> harness.Normal:
    if isinstance(model, BayesianRidge):
        return harness.Normal(*model.predict(x, return_std=True))
    each = np.array([tree.predict(x) for tree in model])
    return harness.Normal(each.mean(axis=0), each.std(axis=0))


def classes(options: Any) -> Rows:
    for name in ("cifar10_resnet20", "agnews_gpt2"):
        table, rng = pd.read_csv(outside_file(f"classes/{name}.csv")), options.generator(name)
        logits, y = table.filter(like="logit").to_numpy(), table["label"].to_numpy()
        numbers = []
        for _ in range(SPLITS):
            first, second = np.array_split(rng.permutation(len(y)), 2)
            given = harness.Categorical(softmax(logits, axis=1))
            gate = harness.evaluate(None, y[first], given.take(first)).gate()
            repaired = gate.repair(None, given.take(second)).main_array
            scaled = softmax(logits[second] / temperature(logits[first], y[first]), axis=1)
            numbers.append(
                [n for p in (given.p[second], scaled, repaired) for n in ece_and_nll(p, y[second])]
            )
        yield name, [f"{number:.4f}" for number in np.mean(numbers, axis=0)]


def temperature(logits: Array, y: Array) -> float:
    def loss(value: float) -> float:
        return -log_softmax(logits / value, axis=1)[np.arange(len(y)), y].mean()

    return minimize_scalar(loss, bounds=(0.05, 20)).x


def ece_and_nll(p: Array, y: Array) -> tuple[float, float]:
    """The top label's ECE in 15 bins, as it is usually published."""
    confidence = p.max(axis=1)
    bins = np.minimum((15 * confidence).astype(int), 14)
    return binned_gap(bins, (p.argmax(axis=1) == y) - confidence), -np.log(
        p[np.arange(len(y)), y]
    ).mean()


def outside(options: Any) -> Rows:
    """Far is further from every row, in standardised inputs, than that share of fresh rows."""
    numbers, rng = [], options.generator("uniform")
    for train, (x, y), (fresh, _) in splits("power-plant", options):
        model = BayesianRidge().fit(*train)
        gate = harness.evaluate(x, y, predicted(model, x)).gate()
        uniform = rng.uniform(x.min(axis=0), x.max(axis=0), (20_000, x.shape[1]))
        tree, both = KDTree(x / x.std(axis=0)), (uniform, fresh)
        distance, usual = (tree.query(each / x.std(axis=0))[0] for each in both)
        drawn, real = (gate.lookup(v, predicted(model, v))["verdict"] == "outside" for v in both)
        far = [drawn[distance > np.quantile(usual, share)].mean() for share in (0.99, 0.999)]
        numbers.append([*far, real.mean()])
    yield "power-plant", np.mean(numbers, axis=0)


def cost_of(n: int, rng: np.random.Generator) -> list[float]:
    """In CPU time: seconds to evaluate and to make the gate, its MB, and ms to look up one row."""
    rows = TUNED["sd 1.6 beyond an oblique plane in 5 inputs"].draw(rng, n)
    start = time.process_time()
    result = harness.evaluate(rows.x, rows.y, rows.predictive)
    evaluated = time.process_time()
    gate = result.gate()
    made = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gate")
        gate.save(path)
        gate = harness.Gate.load(path)
        size = path.stat().st_size
    one = rows.predictive.take(np.arange(1))
    timer = timeit.Timer(lambda: gate.lookup(rows.x[:1], one), timer=time.process_time)
    return [evaluated - start, made - evaluated, size / 1e6, min(timer.repeat(3, 100)) * 10]


def cost(options: Any) -> Rows:
    rng = options.generator("cost")
    cost_of(300, rng)  # loads the libraries
    for n in (5000, 1_000_000):
        yield f"{n:,} × 20", [f"{value:.2f}" for value in cost_of(n, rng)]


def main() -> None:
    shares = ["fault", "the map's `lookup`", "gate"]
    tables = {
        "tuned": (shares, lambda options: verdicts(TUNED, options)),
        "untuned": (shares, lambda options: verdicts(UNTUNED, options)),
        "perfect": (["a perfect model", "trusted", "runs with any rejection"], perfect),
        "classes": (["file", "ECE", "NLL", "ECE, temperature", "NLL", "ECE, gate", "NLL"], classes),
        "outside": (["share outside", "far: 99%", "far: 99.9%", "fresh rows"], outside),
        "cost": (["rows", "evaluate (s)", "gate (s)", "file (MB)", "one row (ms)"], cost),
    }
    options = command_line_options(__doc__, list(tables), runs=50)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for name in options.tables:
        header, rows = tables[name]
        print_table(name, header, rows(options))


if __name__ == "__main__":
    main()
