"""Error rates and power for intervals, quantiles, distributions, classes and several outputs.

python -m benchmarks.new_forms [--runs 500] [--seed 0] [--tables alarms verdicts correlation cost]
"""

import time
import tracemalloc

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import softmax

import harness
from benchmarks._simulations import Simulated, Simulator, command_line_options, maps_of, print_table
from benchmarks.trust_maps import false_alarms
from harness.base.arrays import Array
from harness.stats.exact_tests import chi_square_p

_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def interval(covers: float = 0.9) -> Simulator:
    """Intervals with unequal tails that claim 90%, around log-normal noise."""

    def simulate(rng: Generator, x: Array) -> Simulated:
        scale, miss = 1 + x[:, 0], 1 - covers
        low, high = stats.lognorm.ppf([miss / 5, 1 - 4 * miss / 5], 1)
        y = scale * rng.lognormal(size=len(x))
        return Simulated(x, y, harness.Interval(scale * low, scale * high))

    return simulate


def quantiles(rng: Generator, x: Array) -> Simulated:
    values = x[:, :1] + stats.t.ppf(_LEVELS, 3)
    return Simulated(x, x[:, 0] + rng.standard_t(3, len(x)), harness.Quantiles(values, _LEVELS))


def student(rng: Generator, x: Array) -> Simulated:
    distribution = stats.t(4, loc=x[:, 0], scale=1 + x[:, 1])
    return Simulated(x, distribution.rvs(random_state=rng), harness.Distribution(distribution))


def counts(rng: Generator, x: Array) -> Simulated:
    distribution = stats.poisson(0.1 + 2 * x[:, 0])
    return Simulated(
        x, distribution.rvs(random_state=rng) * 1.0, harness.Distribution(distribution)
    )


def classes(count: int, sharpness: float = 1.0) -> Simulator:
    """The predicted logits are `sharpness` times the true ones."""

    def simulate(rng: Generator, x: Array) -> Simulated:
        logits = rng.normal(0, 2, (len(x), count))
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        return Simulated(x, y * 1.0, harness.Categorical(softmax(sharpness * logits, axis=1)))

    return simulate


def outputs(count: int, true: float, claimed: float, draws: int = 0) -> Simulator:
    """Unit variances, with the `true` and the `claimed` correlation between the first two."""

    def normal(n: int, correlation: float) -> harness.MultivariateNormal:
        cov = np.eye(count)
        cov[0, 1] = cov[1, 0] = correlation
        return harness.MultivariateNormal(np.zeros((n, count)), cov)

    def simulate(rng: Generator, x: Array) -> Simulated:
        y, claim = normal(len(x), true).draw(1, rng)[:, :, 0], normal(len(x), claimed)
        return Simulated(x, y, harness.Samples(claim.draw(draws, rng)) if draws else claim)

    return simulate


CALIBRATED: dict[str, Simulator] = {
    "interval, unequal tails": interval(),
    "5 quantiles of t(3)": quantiles,
    "Distribution, t(4)": student,
    "Distribution, Poisson": counts,
    "10 classes": classes(10),
    "200 classes": classes(200),
    "3 outputs, normal": outputs(3, 0.6, 0.6),
    "3 outputs, 20 draws": outputs(3, 0.6, 0.6, draws=20),
}
MODELS: dict[str, Simulator] = {
    "interval, perfect": interval(),
    "90% interval that covers 75%": interval(0.75),
    "5 quantiles, perfect": quantiles,
    "10 classes, perfect": classes(10),
    "10 classes, logits 2 times too large": classes(10, 2.0),
    "3 outputs, perfect": outputs(3, 0.6, 0.6),
}


def verdicts(simulate: Simulator, rng: Generator, runs: int) -> Array:
    """The shares of regions trusted and rejected, and of runs trusted overall."""
    shares = [
        [m.count(v) / len(m.regions) for v in ("trusted", "rejected")]
        + [m.whole.verdict == "trusted"]
        for m in maps_of(simulate, rng, runs, 5000, 2)
    ]
    return np.mean(shares, axis=0)


def missed_correlation(rng: Generator, runs: int, n: int) -> Array:
    """How often the whole space is rejected by the verdict, and by the multivariate ANEES."""
    rejected = []
    for _ in range(runs):
        made = outputs(2, 0.5, 0.0)(rng, rng.random((n, 2)))
        by_anees = chi_square_p(np.sum(made.y**2), made.y.size) <= 0.05
        rejected.append([made.trust_map().whole.verdict == "rejected", by_anees])
    return np.mean(rejected, axis=0)


def cost(rng: Generator, rows: int, count: int) -> list[float]:
    """The seconds of `evaluate`, and its peak memory, the probabilities included, over theirs."""
    made = classes(count)(rng, rng.random((rows, 2)))
    p = made.predictive.main_array
    began = time.perf_counter()
    harness.evaluate(None, made.y, harness.Categorical(p))
    seconds = time.perf_counter() - began
    tracemalloc.start()
    harness.evaluate(None, made.y, harness.Categorical(p))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [seconds, 1 + peak / p.nbytes]


def main() -> None:
    options = command_line_options(__doc__, ["alarms", "verdicts", "correlation", "cost"])
    runs, generator = options.runs, options.generator
    if "cost" in options.tables:
        print_table(
            "Many classes, 50,000 rows",
            ["classes", "seconds", "memory"],
            ((f"{k:,}", cost(generator("cost"), 50_000, k)) for k in (250, 1000)),
        )
    if "correlation" in options.tables:
        print_table(
            f"A missed correlation of 0.5: share of {runs} runs rejected",
            ["points", "verdict", "ANEES"],
            ((f"{n:,}", missed_correlation(generator(str(n)), runs, n)) for n in (200, 1000)),
        )
    if "alarms" in options.tables:
        print_table(
            f"False alarms: share of {runs} runs of calibrated predictions, 2,000 points",
            ["predictions", "region", "scan"],
            ((n, false_alarms(s, generator(n), runs, 2000, 3)) for n, s in CALIBRATED.items()),
        )
    if "verdicts" in options.tables:
        print_table(
            f"Verdicts over {runs} runs, 5,000 points",
            ["model", "regions trusted", "regions rejected", "trusted overall"],
            ((name, verdicts(each, generator(name), runs)) for name, each in MODELS.items()),
        )


if __name__ == "__main__":
    main()
