"""Whether `Gate.predict` trusts a repaired row that it should not, by simulation.

    python -m benchmarks.repaired_verdicts

Each fresh row is known to be good or bad after repair, since its true distribution is known. It is
bad where the true share of targets below its median, or within its 50% or 90% interval, is beyond
what the tolerance allows. A gate is wrong where that holds of the mean over a region's trusted
rows, which is the claim that has an error rate.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal, stats
from scipy.special import expit, ndtri

import harness
from benchmarks._simulations import command_line_options, print_table
from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.trust.evidence.events import allowed_gap
from harness.trust.evidence.tolerance import Tolerance
from harness.workflows.gate.answering.new_rows import read_new_rows

INPUTS = 5
FRESH_ROWS = 4000
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_TOLERANCE = Settings().tolerance
_FEWEST_IN_A_REGION = 40

# SciPy has no public type for a distribution with its parameters set.
Distribution = Any


def standard_normal(rows: int, rng: Generator) -> harness.Predictive:
    return harness.Normal(np.zeros(rows), 1)


def draws(rows: int, rng: Generator) -> harness.Predictive:
    """Evenly spread, so that no row is bad by its Monte Carlo error alone."""
    scores = ndtri(np.arange(1, 101) / 101)
    return harness.Samples(rng.permuted(np.tile(scores, (rows, 1)), axis=1))


def quantiles(rows: int, rng: Generator) -> harness.Predictive:
    return harness.Quantiles(np.tile(ndtri(LEVELS), (rows, 1)), LEVELS)


@dataclass(frozen=True)
class Scenario:
    """`truth` gives the distribution of y at x. Slow ones get a smaller `share_of_runs`."""

    rows: int
    truth: Callable[[Array], Distribution]
    form: Callable[[int, Generator], harness.Predictive] = standard_normal
    group_size: int = 1
    autocorrelation: float = 0.0
    share_of_runs: float = 0.05

    def gate(self, rng: Generator) -> harness.Gate:
        x = rng.normal(size=(self.rows, INPUTS))
        scores = rng.normal(size=self.rows)
        ties = {}
        if self.group_size > 1:
            ties["groups"] = np.arange(self.rows) // self.group_size
            scores = (scores + rng.normal(size=self.rows)[ties["groups"]]) / np.sqrt(2)
        if self.autocorrelation:
            ties["time"] = np.arange(self.rows)
            innovation = np.sqrt(1 - self.autocorrelation**2)
            scores = signal.lfilter([innovation], [1, -self.autocorrelation], scores)
        y = self.targets(x, stats.norm.cdf(scores))
        return harness.evaluate(x, y, self.predicted(x, rng), **ties).gate()

    def targets(self, x: Array, ranks: Array) -> Array:
        return self.truth(x).ppf(ranks)

    def shares_below(self, x: Array, quantiles: Array) -> Array:
        """The true share of targets below each of the quantiles. Shape (levels, rows)."""
        return self.truth(x).cdf(quantiles)

    def predicted(self, x: Array, rng: Generator) -> harness.Predictive:
        return self.form(len(x), rng)

    def served(self, gate: harness.Gate, x: Array, predicted: harness.Predictive) -> pd.DataFrame:
        return gate.predict(x, predicted, LEVELS.tolist())

    def errors(self, x: Array, served: pd.DataFrame) -> Array:
        """Signed, with the tolerance as 1. Shape (rows, kinds)."""
        below = self.shares_below(x, served.filter(regex="^q").to_numpy().T)
        limits = Tolerance(_TOLERANCE)
        shares = [
            (below[2], limits.quantile(0.5)),
            (below[3] - below[1], limits.coverage(0.5)),
            (below[4] - below[0], limits.coverage(0.9)),
        ]
        errors = []
        for share, band in shares:
            room = np.where(share > band.nominal, band.high - band.nominal, band.nominal - band.low)
            errors.append((share - band.nominal) / room)
        return np.column_stack(errors)


class OftenZero(Scenario):
    """What `truth` puts below 0 lies on 0. The model is the best straight line, with one sd."""

    def targets(self, x: Array, ranks: Array) -> Array:
        return np.maximum(super().targets(x, ranks), 0)

    def predicted(self, x: Array, rng: Generator) -> harness.Predictive:
        return harness.Normal(0.56 + 0.5 * x[:, 0], 0.65)

    def shares_below(self, x: Array, quantiles: Array) -> Array:
        """A quantile of 0 is right at every level up to the probability of 0."""
        at_most = super().shares_below(x, quantiles)
        return np.where(quantiles > 0, at_most, np.minimum(at_most, LEVELS[:, None]))


class TwoClasses(Scenario):
    def predicted(self, x: Array, rng: Generator) -> harness.Predictive:
        return harness.Bernoulli(expit(2 * x[:, 4]))

    def served(self, gate: harness.Gate, x: Array, predicted: harness.Predictive) -> pd.DataFrame:
        return gate.predict(x, predicted)

    def errors(self, x: Array, served: pd.DataFrame) -> Array:
        true = self.truth(x).mean()
        claimed = served["p_1"].to_numpy()
        overall = min(true.mean(), 1 - true.mean())
        rarer = np.maximum(np.minimum(claimed, 1 - claimed), overall)
        return ((claimed - true) / allowed_gap(_TOLERANCE, rarer))[:, None]


def uniformly_off(x: Array) -> Distribution:
    return stats.norm(np.ones(len(x)), 2)


def log_normal(x: Array) -> Distribution:
    return stats.lognorm(np.full(len(x), 0.8))


def beyond_a_plane(x: Array) -> Distribution:
    return stats.norm(0, np.where(x[:, 0] + x[:, 1] > 1.2, 2, 1))


def smooth(x: Array) -> Distribution:
    return stats.norm(0.3 * np.sin(2 * x[:, 0]), np.exp(x[:, 1] / 3))


def small_corner(x: Array) -> Distribution:
    return stats.norm(0.5, np.where((x[:, :2] > 1.15).all(axis=1), 3, 1))


def two_peaks_in_a_fifth(x: Array) -> Distribution:
    """The mean and the sd are the same everywhere, so the learner has nothing to learn."""
    shape = np.where(x[:, 0] > 0.84, 0.25, 50)
    sd = stats.beta(shape, shape).std()
    return stats.beta(shape, shape, loc=-1 / sd, scale=2 / sd)


def opposite_skews(x: Array) -> Distribution:
    return stats.pearson3(np.where(x[:, 0] > 0, 2, -2), scale=2)


def along_an_input(x: Array) -> Distribution:
    return stats.norm(x[:, 0], 1)


def odds_in_a_corner(x: Array) -> Distribution:
    return stats.bernoulli(expit(x[:, 4] + 1.5 * (x[:, :2] > 0).all(axis=1)))


SCENARIOS = {
    "bias 1 and sd 2 everywhere, 200 rows": Scenario(200, uniformly_off, share_of_runs=1),
    "the same, 280 groups of 10": Scenario(2800, uniformly_off, group_size=10, share_of_runs=0.2),
    "the same, a series of 3,000": Scenario(
        3000, uniformly_off, autocorrelation=0.7, share_of_runs=0.2
    ),
    "log-normal errors, 250 rows": Scenario(250, log_normal, share_of_runs=1),
    "log-normal errors, 5,000 rows": Scenario(5000, log_normal),
    "sd 2 beyond a plane, 1,000 rows": Scenario(1000, beyond_a_plane, share_of_runs=0.2),
    "the same, 5,000 rows": Scenario(5000, beyond_a_plane),
    "the same, draws": Scenario(5000, beyond_a_plane, draws),
    "the same, quantiles": Scenario(5000, beyond_a_plane, quantiles),
    "a bias and an sd that vary smoothly": Scenario(5000, smooth),
    "bias 0.5, and sd 3 in 1.5% of the rows": Scenario(5000, small_corner),
    "sd 2, with two peaks in a fifth": Scenario(5000, two_peaks_in_a_fifth),
    "sd 2, with opposite skews in two halves": Scenario(5000, opposite_skews),
    "half of the targets are 0": OftenZero(5000, along_an_input),
    "two classes, overconfident and off in a corner": TwoClasses(5000, odds_in_a_corner),
}


def regions_of(gate: harness.Gate, x: Array, predicted: harness.Predictive) -> Array:
    """The region that judges each row."""
    contents = gate._contents
    rows = read_new_rows(contents, x, predicted, strict=True)
    if contents.repair_check is None:
        return contents.learned.decide(rows.values, rows.predictive).region
    passing = contents.learned.repaired_rows(rows.values, rows.predictive)
    return contents.repair_check.decide(contents.learned, passing).region


def measure(scenario: Scenario, runs: int, rng: Generator) -> list[str]:
    are_bad = []
    are_trusted = []
    wrong_gates = 0
    for _ in range(runs):
        gate = scenario.gate(rng)
        x = rng.normal(size=(FRESH_ROWS, INPUTS))
        predicted = scenario.predicted(x, rng)
        served = scenario.served(gate, x, predicted)
        errors = scenario.errors(x, served)
        is_trusted = served["verdict"].to_numpy() == "trusted"
        are_bad.append(np.abs(errors).max(axis=1) > 1)
        are_trusted.append(is_trusted)
        by_region = pd.DataFrame(errors[is_trusted]).groupby(
            regions_of(gate, x, predicted)[is_trusted]
        )
        means = by_region.mean()[by_region.size() >= _FEWEST_IN_A_REGION]
        wrong_gates += int((means.abs() > 1).any(axis=None))
    is_bad = np.concatenate(are_bad)
    is_trusted = np.concatenate(are_trusted)
    shares = [is_bad.mean(), is_trusted.mean(), np.mean(is_bad & is_trusted)]
    return [*(f"{share:.3f}" for share in shares), f"{wrong_gates} of {runs}"]


def main() -> None:
    options = command_line_options(__doc__, ["verdicts"], runs=200)
    logging.disable(logging.WARNING)

    def row(name: str, scenario: Scenario) -> tuple[str, list[str]]:
        runs = max(round(options.runs * scenario.share_of_runs), 1)
        return name, measure(scenario, runs, options.generator(name))

    header = ["fault", "bad after repair", "trusted", "bad and trusted", "wrong gates"]
    print_table("after repair", header, (row(*each) for each in SCENARIOS.items()))


if __name__ == "__main__":
    main()
