"""How often a standing is false, and how well a standard error tells of other data.

python -m benchmarks.standings
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from benchmarks._cross_validation import PAIRS, log_ratios
from benchmarks._simulations import DEFAULTS, command_line_options, print_table
from harness.base.arrays import Array
from harness.core.folds import FOLDS, split_rows
from harness.results.comparisons.repeats import Repeats
from harness.results.storage.schema import TaskRecord
from harness.scoring.comparisons.against_reference import rank_against_reference
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.fixed_rows import errors_from_rows, row_influences
from harness.scoring.comparisons.looks import LADDER, SHORT_LADDER, Looks
from harness.scoring.comparisons.losses import SCORE_MARGIN
from harness.scoring.comparisons.standings import Standing, rank_over_repeats
from harness.scoring.metrics.registry import describe_metric
from harness.scoring.metrics.weights import Moments, gaussian_kl, gaussian_moments, kl_floor
from harness.scoring.yardsticks import noise_of_kl, shared_test_rows
from harness.stats.dependence import Dependence

TABLE_ROWS = 300
# The first bad method is only just beyond the margin of 3%.
MEANS = np.r_[[1.0] * 10, 1.032, 1.1, 1.3]

MARGIN = np.log1p(SCORE_MARGIN)
ONE_LOOK = {5: 1.0}
# The true mean and the sd of each method's log ratio to the reference. A single method at the edge
# of a claim is the hardest case. The mixed column is like one of the default run.
COLUMNS = {
    "one equal, sd 10%": [(0, 0.1)],
    "one at the margin, sd 1%": [(MARGIN, 0.01)],
    "one at the margin, sd 4%": [(MARGIN, 0.04)],
    "20 equal, sd 0.3% to 30%": [(0, sd) for sd in np.geomspace(0.003, 0.3, 20)],
    "mixed": [
        *[(0, sd) for sd in np.geomspace(0.002, 0.3, 12)],
        *[(MARGIN, 0.01), (-MARGIN, 0.02), (MARGIN, 0.04)],
        *[(0.1, 0.1), (0.4, 0.2), (1.0, 0.3), (-0.1, 0.1), (-0.2, 0.2)],
    ],
}
# The scores are always skewed: lognormal, with an sd of 50% from repeat to repeat. This is the
# skewness that is left in their log ratios.
SKEWNESSES = (0, 1, -1)


def rows(options: Any) -> Iterator[tuple[str, Any]]:
    for repeats, noise in product((5, 20), (0.01, 0.03, 0.1)):
        name, found = f"{repeats} repeats, noise {noise:.1%}", []
        rng = options.generator(name)
        for _ in range(options.runs):
            shared = rng.normal(0, 0.1, repeats)  # some repeats are harder for every method
            values = MEANS[:, None] * np.exp(rng.normal(0, noise, (len(MEANS), repeats)) + shared)
            each = rank_over_repeats(values, describe_metric("crps"), DEFAULTS)
            found.append([standing.outcome for standing in each])
        worse, tied = (np.array(found) == place for place in ("worse", "tied"))
        false = worse[:, :10].sum() / max(worse.sum(), 1), tied[:, 10:].sum() / max(tied.sum(), 1)
        per_run = np.mean(worse[:, :10].sum(axis=1) / np.maximum(worse.sum(axis=1), 1))
        yield name, [per_run, *false, worse[:, 11:].mean(), tied[:, :10].mean()]


def outcomes_on_ladder(
    values: Array, shares: Mapping[int, float], overlap: float = 0.0
) -> list[str]:
    """The outcomes against the first row, where every open standing gets every further look."""
    first = min(shares)
    seen = np.full_like(values, np.nan)
    may_look_again = np.ones(len(values), dtype=bool)
    is_open = may_look_again
    for repeats in shares:
        seen[is_open, :repeats] = values[is_open, :repeats]
        looks = Looks(shares, may_look_again, seen[:, first:repeats])
        standings = rank_against_reference(
            values[:, :first], 0, describe_metric("crps"), DEFAULTS, overlap=overlap, looks=looks
        )
        outcomes = [standing.outcome for standing in standings]
        if "undecided" not in outcomes:
            break
        is_open = np.isin(outcomes, ["reference", "undecided"])
    return outcomes[1:]


def against_reference(
    column: str, skewness: float, shares: Mapping[int, float], runs: int, rng: np.random.Generator
) -> list[float]:
    """One of the `COLUMNS`, run after run.

    Gives the mean share of a run's `worse`, `better` and `tied` standings that are false, and the
    share that stay undecided. A tie is false even at the margin itself.
    """
    means, sds = np.array(COLUMNS[column]).T
    shape = (len(means), max(shares))
    found = []
    for _ in range(runs):
        log_ratios = means[:, None] + sds[:, None] * _standardised(skewness, shape, rng)
        of_reference = rng.lognormal(0, 0.5, max(shares))
        values = np.vstack([of_reference, of_reference * np.exp(log_ratios)])
        found.append(outcomes_on_ladder(values, shares))

    outcomes = np.array(found)
    is_false = {"worse": means <= 0, "better": means >= 0, "tied": np.abs(means) >= MARGIN}
    false_shares = []
    for outcome, would_be_false in is_false.items():
        is_claimed = outcomes == outcome
        n_false = (is_claimed & would_be_false).sum(axis=1)
        false_shares.append(float(np.mean(n_false / np.maximum(is_claimed.sum(axis=1), 1))))
    return [*false_shares, float(np.mean(outcomes == "undecided"))]


def _standardised(skewness: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Draws with the mean 0 and the sd 1: normal, or from a gamma distribution if skewed."""
    if not skewness:
        return rng.normal(size=shape)
    order = 4 / skewness**2
    return np.sign(skewness) * (rng.gamma(order, size=shape) - order) / np.sqrt(order)


def rows_against_reference(options: Any) -> Iterator[tuple[str, list[float]]]:
    for skewness, shares, column in product(SKEWNESSES, (LADDER, ONE_LOOK), COLUMNS):
        name = f"skewness {skewness}, {len(shares)} looks, {column}"
        rng = options.generator(name)
        yield name, against_reference(column, skewness, shares, options.runs, rng)


def shuffled_again(pair: str, runs: int, rng: np.random.Generator) -> list[float]:
    """One of the `PAIRS` on table after table, with a second shuffle where it stays open.

    The method's scores are scaled so that, over all tables, it equals the reference or lies at the
    margin. Gives the shares of tables with a false `worse`, `better` and `tied`; and the share that
    stays undecided as the scores are, with one look and with two.
    """
    as_they_are = log_ratios(pair, max(SHORT_LADDER), runs, rng)
    equal = as_they_are - as_they_are.mean()

    def outcomes(tables: Array, shares: Mapping[int, float] = SHORT_LADDER) -> Array:
        of_reference = np.ones(max(shares))
        found = []
        for own in np.exp(tables[:, : max(shares)]):
            found += outcomes_on_ladder(np.array([of_reference, own]), shares, 1 / (FOLDS - 1))
        return np.array(found)

    of_equal = outcomes(equal)
    return [
        np.mean(of_equal == "worse"),
        np.mean(of_equal == "better"),
        max(np.mean(outcomes(equal + edge) == "tied") for edge in (MARGIN, -MARGIN)),
        np.mean(outcomes(as_they_are, ONE_LOOK) == "undecided"),
        np.mean(outcomes(as_they_are) == "undecided"),
    ]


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
    tables = ["reference", "shuffles", "standings", "errors", "noise", "same-data"]
    options = command_line_options(__doc__, tables)
    if "reference" in options.tables:
        header = ["", "false worse", "false better", "false tied", "undecided"]
        print_table("against the reference", header, rows_against_reference(options))
    if "shuffles" in options.tables:
        header = ["", "false worse", "false better", "false tied", "undecided: one look", "two"]
        found = (
            (pair, shuffled_again(pair, options.runs, options.generator(pair))) for pair in PAIRS
        )
        print_table("a second shuffle", header, found)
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
