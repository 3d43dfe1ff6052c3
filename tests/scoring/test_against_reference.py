"""Standings against a reference, with one look or several."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.standings import against_reference, shuffled_again
from harness.base.settings import Settings
from harness.scoring.comparisons.against_reference import can_be_reference, rank_against_reference
from harness.scoring.comparisons.looks import LADDER, Looks, chance_to_decide
from harness.scoring.metrics.registry import describe_metric
from harness.stats.estimates import Estimate

CRPS = describe_metric("crps")
SWINGS = np.array([1.0, 9.0, 4.0, 20.0, 2.0])  # the reference's scores
NOISE = np.array([1.0, -1.0, 0.5, -0.5, 0.0])


def standings(*ratios, looks=None):
    """The standings of the reference, and of methods with these ratios to it in each repeat."""
    values = np.vstack([SWINGS, *(SWINGS * each for each in ratios)])
    return rank_against_reference(values, 0, CRPS, Settings(), looks=looks)


def outcomes(*ratios):
    return [standing.outcome for standing in standings(*ratios)]


def test_steady_ratios_decide_among_large_swings():
    steady = 0.002 * NOISE
    found = standings(0.8 + steady, 1.02 + steady, 1.05 + steady, 1 + 0.2 * NOISE, 1)
    expected = ["reference", "better", "tied", "worse", "undecided", "tied"]
    assert [standing.outcome for standing in found] == expected
    assert [standing.has_best_mean for standing in found] == [False, True, *[False] * 4]


def test_the_p_values_are_scipys_and_methods_like_the_reference_cost_nothing():
    rivals = [1.3 + 0.1 * NOISE, 0.9 + 0.1 * NOISE]
    one_sided = [stats.ttest_1samp(np.log(ratios), 0).pvalue / 2 for ratios in rivals]
    expected = stats.false_discovery_control(3 * np.array(one_sided))
    found = standings(*rivals, 1 + 0.001 * NOISE)
    assert [standing.p_value for standing in found[1:3]] == pytest.approx(expected)


def test_the_best_mean_is_the_plain_one_that_tables_show():
    found = standings([0.5, 1, 1, 1.1, 0.5])
    assert found[1].excess < 0 and found[0].has_best_mean


def test_lacking_repeats_or_an_infinite_score_earns_no_praise():
    gaps = np.array([1, 1, 1, 1, np.nan]) + 0.001 * NOISE
    found = outcomes(0.5 * gaps, gaps, 2 * gaps, [1, 1, np.inf, 1, 1])
    assert found[1:] == ["undecided", "undecided", "worse", "worse"]
    values = np.array([SWINGS, gaps, [np.inf] * 5])
    assert [can_be_reference(values, row, CRPS, 0.9) for row in range(3)] == [True, False, False]


@pytest.mark.parametrize(
    ("is_entitled", "n_further", "repeats", "share"),
    [(False, 0, 5, 1), (True, 0, 5, 0.5), (True, 4, 5, 0.5), (True, 5, 10, 0.2)],
)
def test_each_whole_look_has_its_share(is_entitled, n_further, repeats, share):
    ratios = np.tile(1.1 + 0.1 * NOISE, 2)
    further = np.array([np.ones(5), ratios[5:]])
    further[1, n_further:] = np.nan
    looks = Looks(LADDER, np.array([False, is_entitled]), further)
    _, standing = standings(ratios[:5], looks=looks)

    test = stats.ttest_1samp(np.log(ratios[:repeats]), 0, alternative="greater")
    assert standing.repeats == repeats
    assert standing.p_value == pytest.approx(3 * test.pvalue / share)


@pytest.mark.parametrize("column", ["one equal, sd 10%", "one at the margin, sd 4%"])
def test_looking_again_makes_few_false_standings(column):
    *false_shares, _ = against_reference(column, 0, LADDER, 100, np.random.default_rng(0))
    assert max(false_shares) <= 0.05


def test_a_second_shuffle_decides_more_and_makes_few_false_standings():
    *false_shares, one_look, two = shuffled_again("a useful input", 60, np.random.default_rng(0))
    assert max(false_shares) <= 0.05 and two < one_look


def test_no_shuffle_is_expected_to_undo_the_overlap():
    excess = Estimate.over_repeats(np.array(0.05), np.array(0.1), np.array(5), overlap=0.25)
    assert chance_to_decide(excess, 1000, 0.03, 0.01, overlap=0.25) < 0.1


def test_the_chance_to_decide_is_that_of_a_simulation():
    rng = np.random.default_rng(0)
    true_means = rng.normal(0.05, 0.1 / np.sqrt(10), 20_000)
    later_means = (0.05 + rng.normal(true_means, 0.1 / np.sqrt(10))) / 2
    expected = np.mean(np.abs(later_means) > stats.t.isf(0.01, 19) * 0.1 / np.sqrt(20))
    excess = Estimate.over_repeats(np.array(0.05), np.array(0.1), np.array(10), overlap=0)
    assert chance_to_decide(excess, 20, 0.03, 0.01) == pytest.approx(expected, abs=0.01)
