"""The monitor's arithmetic, against quadrature and against plain loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.signal import lfilter

from harness.base.feature import Feature
from harness.trust.monitor import groups
from harness.trust.monitor.bets import Bet, Scores, score_payouts, tolerated_shares
from harness.trust.monitor.cells import outer_quartiles
from harness.trust.monitor.history import History
from harness.trust.monitor.ledger import Ledger

BETS = [Bet("score", way) for way in ("too low", "too high", "too narrow", "too wide")]
NORMAL = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)


def mean_payoffs(z):
    return np.array([each.payoff.mean() for each in score_payouts(BETS, Scores(z), 0.25)])


def ledger_after(z, membership=None, inflation=1.0):
    membership = np.ones((len(z), 1), bool) if membership is None else membership
    payouts = score_payouts(BETS, Scores(z), 0.25)
    shares = np.full(membership.shape[1], 1 / membership.shape[1])
    return Ledger.empty(payouts, shares, inflation).after(np.arange(len(z)), membership, payouts)


def test_no_bet_gains_within_the_tolerance_and_each_is_fair_at_its_edge():
    biases = np.linspace(-0.25, 0.25, 5)
    means = [mean_payoffs(bias + sd * NORMAL) for bias in biases for sd in (0.8, 0.9, 1, 1.25)]
    assert_allclose(np.max(means, axis=0), 0, atol=1e-5)


def test_an_interval_may_cover_what_the_edge_of_the_tolerance_gives():
    errors = [stats.norm(0.25, 1.25), stats.norm(0, 0.8)]
    expected = [np.diff(each.cdf(stats.norm.interval(0.9)))[0] for each in errors]
    assert_allclose(tolerated_shares(0.05, 0.95, 0.25), expected)


def test_a_count_pays_the_mean_over_its_step():
    counts = np.arange(25)
    distribution = stats.poisson(2.0)
    scores = Scores.of_steps(distribution.cdf(counts - 1), distribution.cdf(counts))
    payoffs = np.array([each.payoff for each in score_payouts(BETS, scores, 0.25)])
    assert_allclose(payoffs @ distribution.pmf(counts), mean_payoffs(NORMAL), atol=1e-4)
    square, _ = integrate.quad(
        lambda u: stats.norm.ppf(u) ** 2, distribution.cdf(2), distribution.cdf(3)
    )
    assert scores.mean_of(np.square)[3] == pytest.approx(square / distribution.pmf(3), rel=1e-4)


def test_the_wealth_is_that_of_a_bet_started_in_every_round():
    rng = np.random.default_rng(0)
    z = rng.normal(size=400) + 0.8 * (np.arange(400) >= 300)
    is_member = rng.random(400) < 0.7
    wealth = ledger_after(z, is_member[:, None], inflation=5.0).wealth

    payoff = score_payouts(BETS, Scores(z), 0.25)[0].payoff * is_member
    terms = [
        [
            100 / ((k + 100) * (k + 101)) * np.prod(1 + stake * payoff[20 * k :]) ** (1 / 5)
            for k in range(20)
        ]
        for stake in (0.1, 0.25, 0.5, 0.9)
    ]
    assert_allclose(np.exp(wealth.log_total[0, 0]), np.sum(terms, axis=1))
    assert_array_equal(wealth.since[0, 0], 20 * np.argmax(terms, axis=1))
    since = wealth.since[0, 0, 3]
    own = z[since:][is_member[since:]]
    assert_allclose(wealth.measures[0, 0, 3], [len(own), own.sum(), own @ own])


def test_a_series_is_noticed_and_a_change_is_not_taken_for_one():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=8000)
    series = ledger_after(lfilter([0.6], [1, -0.8], noise))
    assert 9 < series.inflation < 27  # (1 + 0.8) / (1 − 0.8) = 9, and a margin
    assert (series.wealth.peaks.log_wealth + series.log_shares).max() < np.log(20)
    assert ledger_after(noise + 2 * (np.arange(8000) > 4010)).inflation == 1


def test_a_group_is_counted_across_batches_until_it_is_forgotten(monkeypatch):
    monkeypatch.setattr(groups, "STRETCH", 50)
    keys = np.random.default_rng(2).integers(0, 30, 400).astype(np.uint64)
    expected = []
    seen = {}
    for row, key in enumerate(keys):
        first, count = seen.get(key, (row, 0))
        if row // 50 > first // 50 + 1:
            first, count = row, 0
        seen[key] = (first, count + 1)
        expected.append(0 if key == groups.NO_GROUP else count)

    recent = groups.RecentGroups.empty()
    found = []
    for batch in np.split(keys, [1, 8, 50, 50, 170]):
        recent, earlier = recent.after(batch)
        found += earlier.tolist()
    assert found == expected


def test_the_history_keeps_its_size_and_its_peak():
    ends = np.arange(20, 1_000_001, 20)
    history = History.empty(1).after(ends, -np.abs(ends - 700_000.0)[:, None])
    rows, evidence = history.curves()
    assert history.log_evidence.shape == History.empty(1).log_evidence.shape
    assert evidence.max() == 0
    assert 0 <= rows[evidence.argmax()] - 700_000 < history.step


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.linspace(19.7, 80.1, 33), ["x up to 35", "x above 65"]),
        (np.repeat([0.0, 1.0], [4, 29]), ["x up to 0", "x above 0"]),
        (np.r_[np.zeros(30), 1.5, 4, 9], ["x up to 0", "x above 0"]),
        (np.linspace(0.51, 8.5, 33), ["x up to 2.6", "x above 6.6"]),
        (np.ones(33), []),
    ],
)
def test_the_ends_of_a_column_are_round_and_never_empty(values, words):
    sides = outer_quartiles(0, Feature("x"), np.quantile(values, [0.25, 0.75]), values)
    assert list(map(str, sides)) == words
