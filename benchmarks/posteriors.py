"""How often the verdicts on posteriors are right, what `true_ess` reads, and what scoring costs.

python -m benchmarks.posteriors

Every draw goes through the code that `run` uses.
"""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks._simulations import DEFAULTS, command_line_options, print_table
from harness import Fit, Model, Repeat, Task
from harness.base.arrays import Array
from harness.core.model import LOG_DENSITY
from harness.core.posterior import Posterior
from harness.execution.cache import NoCache
from harness.execution.fits.fit_scoring import RepeatRegions, score_fit
from harness.execution.fits.fitting import FitFacts, Fitted
from harness.scoring.accuracy.one_fit import Cost, FitAccuracy, judge
from harness.scoring.accuracy.pooled import pool
from harness.scoring.accuracy.reference import Reference
from harness.scoring.accuracy.verdicts import ACCURATE, SILENT
from harness.workflows.run.preparing.references import References
from tasks import banana, eight_schools, funnel, heavy_tails, ridge, two_modes

DRAWS = 4000
CHAINS = 4
REPEATS = 5

Named = dict[str, Array]
Rows = Iterator[tuple[str, list[str]]]


@dataclass(frozen=True)
class Target:
    """A task with its prepared reference."""

    task: Task
    reference: Reference

    @classmethod
    def of(cls, task: Task) -> "Target":
        with tempfile.TemporaryDirectory() as folder:
            return cls(task, References(Path(folder), NoCache()).of(task, "").load())

    def draw(self, rng: Generator, n: int = DRAWS) -> Named:
        return self.task.reference(rng, n)

    def judge(self, draws: Named, chains: int | None = None) -> FitAccuracy:
        posterior = Posterior.from_named(draws, self.task.model, chains)
        tolerance = DEFAULTS.tolerance
        return judge(posterior, self.reference, Cost(), has_warned=False, tolerance=tolerance)


def independent_normals(dimensions: int) -> Target:
    model = Model.from_log_density(lambda theta: -0.5 * (theta**2).sum(), dimensions)

    def draw(rng: Generator, n: int) -> Named:
        return {"theta": rng.standard_normal((n, dimensions))}

    return Target.of(Task(model=model, reference=draw))


def autoregressive(rng: Generator, ess: float, dimensions: int) -> Array:
    """Stationary chains of standard normals, whose means have this ESS: n (1 − ρ)/(1 + ρ)."""
    rho = (DRAWS - ess) / (DRAWS + ess)
    noise = rng.standard_normal((dimensions, CHAINS, DRAWS // CHAINS))
    noise[..., 1:] *= math.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise).reshape(dimensions, DRAWS).T


def sticky(rng: Generator, ess: float, dimensions: int) -> Array:
    """The same, for chains that stay put with chance ρ, as Metropolis's do, and else start anew."""
    rho = (DRAWS - ess) / (DRAWS + ess)
    moves = rng.random((CHAINS, DRAWS // CHAINS)) > rho
    moves[:, 0] = True
    return rng.standard_normal((moves.sum(), dimensions))[np.cumsum(moves) - 1]


def share(fits: list[FitAccuracy], verdict: str) -> str:
    return f"{np.mean([fit.verdict == verdict for fit in fits]):.1%}"


def spread(values: list[float]) -> str:
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
    return f"{median:,.0f} ({low:,.0f} to {high:,.0f})"


def worths(fits: list[FitAccuracy]) -> str:
    return spread([fit.metrics["true_ess"] for fit in fits])


def exact(options: Any) -> Rows:
    for module in (ridge, funnel, banana, two_modes, heavy_tails, eight_schools):
        target = Target.of(module.make(Repeat()))
        rng = options.generator(module.__name__)
        fits = [target.judge(target.draw(rng)) for _ in range(options.runs)]
        name = module.__name__.removeprefix("tasks.").replace("_", "-")
        yield name, [share(fits, ACCURATE), worths(fits)]


def chains(draw: Callable[[Generator, float, int], Array], options: Any) -> Rows:
    for dimensions in (1, 10, 100, 1000):
        target = independent_normals(dimensions)
        for ess in (100, 200, 400):
            rng = options.generator(f"{dimensions} {ess}")
            draws = (draw(rng, ess, dimensions) for _ in range(options.runs))
            fits = [target.judge({"theta": theta}, CHAINS) for theta in draws]
            yield (
                str(dimensions),
                [str(ess), share(fits, SILENT), share(fits, ACCURATE), worths(fits)],
            )


def faults(options: Any) -> Rows:
    on_ridge = Target.of(ridge.make(Repeat()))
    ridge_sds = on_ridge.reference.marginals.sds
    on_funnel = Target.of(funnel.make(Repeat()))
    on_heavy_tails = Target.of(heavy_tails.make(Repeat()))
    on_two_modes = Target.of(two_modes.make(Repeat()))
    on_small_mode = Target.of(two_modes.make(Repeat(), weight=0.1))

    def shifted(rng: Generator) -> Named:
        theta = on_ridge.draw(rng)["theta"]
        theta[:, 17] += 0.4 * ridge_sds[17]
        return {"theta": theta}

    def narrow(rng: Generator) -> Named:
        return {"theta": on_ridge.draw(rng)["theta"] / 1.4}

    def uncorrelated(rng: Generator) -> Named:
        return {"theta": rng.permuted(on_ridge.draw(rng)["theta"], axis=0)}

    def upper_mode(rng: Generator) -> Named:
        theta = on_two_modes.draw(rng, 2 * DRAWS)["theta"]
        return {"theta": theta[theta[:, 0] > 0][:DRAWS]}

    def cut(rng: Generator) -> Named:
        draws = on_funnel.draw(rng, 2 * DRAWS)
        return {name: values[draws["v"] > -4][:DRAWS] for name, values in draws.items()}

    def normal(rng: Generator) -> Named:
        return {"theta": rng.normal(0, 1.25, (DRAWS, 10))}  # about the sd whose scores have sd 1

    def wild(rng: Generator) -> Named:
        theta = on_ridge.draw(rng)["theta"]
        theta[rng.choice(DRAWS, DRAWS // 100, replace=False), 17] += 100 * ridge_sds[17]
        return {"theta": theta}

    cases: dict[str, tuple[Target, Callable[[Generator], Named], str]] = {
        "one of 50 shifted by 0.4 sds": (on_ridge, shifted, "'theta[17]' are too high"),
        "the ridge's sds 1.4 times too small": (on_ridge, narrow, "too narrow"),
        "the ridge's correlation lost": (on_ridge, uncorrelated, LOG_DENSITY),
        "one mode of two": (on_two_modes, upper_mode, "'theta[0]'"),
        "a missed mode of weight 0.1": (on_small_mode, upper_mode, "'theta[0]'"),
        "the funnel cut at v = -4": (on_funnel, cut, "'v'"),
        "a normal for Student's t": (on_heavy_tails, normal, "'theta["),
        "1% of draws 100 sds out": (on_ridge, wild, "'theta[17]'"),
    }
    for name, (target, draw, words) in cases.items():
        rng = options.generator(name)
        fits = [target.judge(draw(rng)) for _ in range(options.runs)]
        caught = np.mean([fit.verdict == SILENT and words in fit.reason for fit in fits])
        reason, _ = Counter(fit.reason for fit in fits).most_common(1)[0]
        yield name, [f"{caught:.1%}", reason]


def pooled(options: Any) -> Rows:
    target = independent_normals(50)

    def one_slow(rng: Generator) -> Array:
        theta = autoregressive(rng, DRAWS, 50)
        theta[:, :1] = autoregressive(rng, 133, 1)
        return theta

    def erring_together(rng: Generator) -> Array:
        theta = autoregressive(rng, DRAWS, 50)
        theta[:, 0] += rng.choice([-0.5, 0.5])
        return theta

    cases: dict[str, Callable[[Generator], Array]] = {
        "independent draws": lambda rng: autoregressive(rng, DRAWS, 50),
        "ESS 400 in all": lambda rng: autoregressive(rng, 400, 50),
        "ESS 133 in one": one_slow,
        "each repeat 0.5 sds to either side": erring_together,
    }
    for name, draw in cases.items():
        rng = options.generator(name)
        fits = [target.judge({"theta": draw(rng)}, CHAINS) for _ in range(options.runs * REPEATS)]
        groups = (fits[start : start + REPEATS] for start in range(0, len(fits), REPEATS))
        estimates = [pool(dict(enumerate(group)), target.reference).true_ess for group in groups]
        values = [estimate.value for estimate in estimates]
        covered = np.mean([each.low <= np.median(values) <= each.high for each in estimates])
        width = np.median([each.high / each.low for each in estimates])
        yield name, [worths(fits), spread(values), f"{width:.1f}", f"{covered:.0%}"]


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three times, so without imports and compilation."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def timing(options: Any) -> Rows:
    for dimensions in (100, 250, 500, 1000):
        start = time.process_time()
        target = independent_normals(dimensions)
        size = len(target.reference.to_bytes()) / 1e6
        prepared = time.process_time() - start
        reference = f"{prepared:.1f} s, {size:.1f} MB"
        for draws in (1000, 2000, 4000):
            theta = options.generator("time").standard_normal((CHAINS, draws // CHAINS, dimensions))
            yield str(dimensions), [reference, str(draws), *_times_of(target, theta)]


def _times_of(target: Target, theta: Array) -> list[str]:
    model = target.task.model
    fit = Fit.from_draws(model, theta, evaluations=1e5, diagnostics={"warmup_evaluations": 5e4})
    facts = FitFacts(converged=True, seconds=1.0, diagnostics=dict(fit.diagnostics))
    posterior = Posterior.of(fit, model)
    cost = Cost(evaluations=1e5, warmup=5e4)
    steps = (
        lambda: Posterior.of(fit, model),
        lambda: judge(
            posterior, target.reference, cost, has_warned=False, tolerance=DEFAULTS.tolerance
        ),
        lambda: score_fit(
            Fitted(facts, posterior=posterior),
            target.task,
            RepeatRegions(),
            DEFAULTS,
            seed=0,
            reference=target.reference,
        ),
    )
    return [f"{cpu_seconds(step):.2f}" for step in steps]


_OF_CHAINS = ["dimensions", "ESS of right chains", "off", "accurate", "true_ess"]
TABLES = {
    "exact": (exact, ["4,000 exact draws", "accurate", "true_ess: median (5% to 95%)"]),
    "autoregressive": (partial(chains, autoregressive), _OF_CHAINS),
    "sticky": (partial(chains, sticky), _OF_CHAINS),
    "faults": (faults, ["4,000 wrong draws", "off, and rightly named", "a reason"]),
    "pooled": (pooled, ["5 repeats", "one fit", "pooled", "interval's ratio", "holds the median"]),
    "time": (timing, ["parameters", "reference", "draws", "naming", "judging", "all scoring"]),
}


def main() -> None:
    options = command_line_options(__doc__, list(TABLES), runs=200)
    for name in options.tables:
        rows, header = TABLES[name]
        print_table(name, header, rows(options))


if __name__ == "__main__":
    main()
