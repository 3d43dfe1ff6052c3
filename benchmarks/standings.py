"""How often a standing is false, and how well a standard error tells of other data.

python -m benchmarks.standings
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks._simulations import DEFAULTS, command_line_options, print_table
from harness.base.arrays import Array
from harness.core.folds import split_rows
from harness.results.comparisons.repeats import Repeats
from harness.results.storage.schema import TaskRecord
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.fixed_rows import errors_from_rows, row_influences
from harness.scoring.comparisons.standings import Standing, rank_over_repeats
from harness.scoring.metrics.registry import describe_metric
from harness.scoring.metrics.weights import Moments, gaussian_kl, gaussian_moments, kl_floor
from harness.scoring.yardsticks import noise_of_kl, shared_test_rows
from harness.stats.dependence import Dependence

TABLE_ROWS = 300
# The first bad method is only just beyond the margin of 1%.
MEANS = np.r_[[1.0] * 10, 1.012, 1.05, 1.3]


def rows(options: Any) -> Iterator[tuple[str, Any]]:
    for repeats, noise in product((5, 20), (0.003, 0.01, 0.03)):
        name, found = f"{repeats} repeats, noise {noise:.1%}", []
        rng = options.generator(name)
        for _ in range(options.runs):
            shared = rng.normal(0, 0.1, repeats)  # some repeats are harder for every method
            values = rng.normal(MEANS[:, None], noise, (len(MEANS), repeats)) + shared
            each = rank_over_repeats(values, describe_metric("crps"), DEFAULTS)
            found.append([standing.outcome for standing in each])
        worse, tied = (np.array(found) == place for place in ("worse", "tied"))
        false = worse[:, :10].sum() / max(worse.sum(), 1), tied[:, 10:].sum() / max(tied.sum(), 1)
        per_run = np.mean(worse[:, :10].sum(axis=1) / np.maximum(worse.sum(axis=1), 1))
        yield name, [per_run, *false, worse[:, 11:].mean(), tied[:, :10].mean()]


def fresh_tables(repeats: int, runs: int, rng: np.random.Generator) -> list[float]:
    """Least squares, cross-validated on table after table. Two equal methods see one input each.

    Gives the true sd of the mean NLL, the plain and the printed standard error, and the share of
    tables on which one of the two methods is called worse.
    """
    splits = [split_rows(TABLE_ROWS, index, 0, Dependence()) for index in range(repeats)]
    train, test = splits[0]
    record = TaskRecord(
        label="table",
        name="table",
        kind="regression",
        features=["x1", "x2"],
        target="y",
        n_train=len(train),
        n_test=len(test),
        shares_rows=True,
        shared_test_rows=shared_test_rows([test for _, test in splits]),
    )
    sampling = Repeats(record, list(range(repeats)))
    means, plain_errors, errors, has_loser = [], [], [], []
    for _ in range(runs):
        x = rng.normal(size=(TABLE_ROWS, 2))
        y = x.sum(axis=1) + rng.normal(size=TABLE_ROWS)
        nlls = np.array([[_nll(column, y, *split) for split in splits] for column in x.T])
        means.append(nlls[0].mean())
        plain_errors.append(nlls[0].std(ddof=1) / np.sqrt(repeats))
        errors.append(sampling.standard_error(nlls[0]))
        standings = rank_over_repeats(
            nlls, describe_metric("nll"), DEFAULTS, overlap=sampling.overlap
        )
        has_loser.append(_has_loser(standings))
    summaries = (np.std(means), np.mean(plain_errors), np.mean(errors), np.mean(has_loser))
    return [float(each) for each in summaries]


def _nll(x: Array, y: Array, train: Array, test: Array) -> float:
    slope = x[train] @ y[train] / (x[train] @ x[train])
    residuals = y - slope * x
    variance = np.mean(residuals[train] ** 2)
    return float(np.log(2 * np.pi * variance) + np.mean(residuals[test] ** 2) / variance) / 2


def exact_draws(weights: int, runs: int, rng: np.random.Generator) -> list[float]:
    """KLs of 5 repeats: three exact methods with 200 to 4,000 draws, and one a quarter too narrow.

    Gives the share of exact methods called worse with the noise ignored and allowed for, and the
    share of runs in which the narrow one is then called worse.
    """
    draws_and_sds = [(4000, 1.0), (1000, 1.0), (200, 1.0), (4000, 0.75)]
    ignoring, allowing = [], []
    for _ in range(runs):
        kls, noises = np.empty((2, len(draws_and_sds), 5))
        for repeat in range(5):
            reference = rng.normal(size=(2000, weights))
            moments, floor = gaussian_moments(reference), kl_floor(reference)
            for method, (count, sd) in enumerate(draws_and_sds):
                draws = rng.normal(0, sd, (count, weights))
                kls[method, repeat] = gaussian_kl(moments, gaussian_moments(draws))
                noises[method, repeat] = noise_of_kl([floor, kl_floor(draws)])
        for found, noise in ((ignoring, None), (allowing, DrawNoise(noises.mean(axis=1)))):
            standings = rank_over_repeats(kls, describe_metric("kl_nuts"), DEFAULTS, noise=noise)
            found.append([standing.outcome == "worse" for standing in standings])
    before, after = np.mean(ignoring, axis=0), np.mean(allowing, axis=0)
    return [before[:-1].mean(), after[:-1].mean(), after[-1]]


def same_posterior(
    weights: int, runs: int, rng: np.random.Generator, *, one_reference: bool
) -> list[float]:
    """KLs of 5 seeds on the same data, to fresh draws of the reference or to `one_reference`.

    Gives the shares of runs with a false loser among two exact methods, and among two that draw
    nothing and are equally far off; and the share in which one that is twice as far off is worse.
    """

    def shifted(sds: float) -> Moments:
        return [np.full(weights, sds), np.eye(weights)]

    kl = describe_metric("kl_nuts")
    found = []
    for _ in range(runs):
        kls = np.empty((5, 5))  # methods, seeds
        noises = np.empty((5, 5))
        for seed in range(5):
            if seed == 0 or not one_reference:
                reference = rng.normal(size=(2000, weights))
                moments = gaussian_moments(reference)
                floor = kl_floor(reference)
            exact = [rng.normal(size=(count, weights)) for count in (4000, 200)]
            fits = [*map(gaussian_moments, exact), shifted(0.3), shifted(-0.3), shifted(0.6)]
            floors = [*map(kl_floor, exact), 0, 0, 0]
            kls[:, seed] = [gaussian_kl(moments, fit) for fit in fits]
            noises[:, seed] = [noise_of_kl([floor, own]) for own in floors]
        has_loser = []
        for pair in ([0, 1], [2, 3], [2, 4]):
            noise = DrawNoise(noises[pair].mean(axis=1), repeated=floor if one_reference else 0)
            standings = rank_over_repeats(kls[pair], kl, DEFAULTS, noise=noise)
            has_loser.append(_has_loser(standings))
        found.append(has_loser)
    return np.mean(found, axis=0).tolist()


def same_test_rows(metric: str, seed_sd: float, runs: int, rng: np.random.Generator) -> list[float]:
    """5 seeds on the same 200 test rows. Each seed moves a method's predictions by about `seed_sd`.

    Gives the share of runs with a false loser among two equal methods, by the seeds alone and with
    the rows; and the share in which one with three times their own errors is worse.
    """
    about = describe_metric(metric)
    own_errors = np.array([0.5, 0.5, 1.5])
    found = []
    for _ in range(runs):
        y = rng.normal(size=200)
        errors = own_errors[:, None] * rng.normal(size=(3, len(y)))
        means = errors[:, None] + seed_sd * rng.normal(size=(3, 5, 1))  # methods, seeds, rows
        terms = (y - means) ** 2 if metric == "rmse" else 1.0 * (np.abs(y - means) < 1.75)
        values = np.vectorize(about.finish)(terms.mean(axis=2))
        influences = [
            np.mean([row_influences(each, about, DEFAULTS.level) for each in own], axis=0)
            for own in terms
        ]
        has_loser = [_has_loser(rank_over_repeats(values[:2], about, DEFAULTS))]
        for pair in ([0, 1], [0, 2]):
            row_errors = errors_from_rows([influences[index] for index in pair], Dependence())
            standings = rank_over_repeats(values[pair], about, DEFAULTS, row_errors=row_errors)
            has_loser.append(_has_loser(standings))
        found.append(has_loser)
    return np.mean(found, axis=0).tolist()


def _has_loser(standings: list[Standing]) -> bool:
    return any(standing.outcome == "worse" for standing in standings)


def print_same_data(options: Any) -> None:
    distances = []
    for weights, one_reference in product((1, 11), (False, True)):
        name = f"{weights} weights, {'one reference' if one_reference else 'fresh references'}"
        rng = options.generator(name)
        shares = same_posterior(weights, options.runs, rng, one_reference=one_reference)
        distances.append((name, shares))
    header = ["", "false loser: exact", "equally far off", "twice as far found"]
    print_table("same data: distances", header, distances)

    scores = []
    for metric, seed_sd in product(("rmse", "coverage"), (0, 0.1, 0.4)):
        name = f"{metric}, seeds' sd {seed_sd}"
        scores.append(
            (name, same_test_rows(metric, seed_sd, options.runs, options.generator(name)))
        )
    header = ["", "false loser: seeds alone", "with the rows", "bad one found"]
    print_table("same data: scores", header, scores)


def main() -> None:
    options = command_line_options(__doc__, ["standings", "errors", "noise", "same-data"])
    if "standings" in options.tables:
        false = ["false among worse: a run", "all runs", "false among tied"]
        print_table("standings", ["", *false, "clearly bad found", "equal tied"], rows(options))
    if "errors" in options.tables:
        header = ["repeats", "true sd", "plain error", "printed error", "a false loser"]
        found = (
            (str(count), fresh_tables(count, options.runs, options.generator(str(count))))
            for count in (5, 10, 30, 100)
        )
        print_table("errors", header, found)
    if "noise" in options.tables:
        header = ["weights", "exact worse: noise ignored", "allowed for", "narrow found"]
        found = (
            (str(count), exact_draws(count, options.runs, options.generator(str(count))))
            for count in (1, 3, 11)
        )
        print_table("noise", header, found)
    if "same-data" in options.tables:
        print_same_data(options)


if __name__ == "__main__":
    main()
