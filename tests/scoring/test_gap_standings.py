"""Standings over gaps whose scores differ tenfold."""

import numpy as np
import pytest

from harness.base.set_names import split_set
from harness.base.settings import Settings
from harness.scoring.comparisons.log_scale import LogScale
from harness.scoring.comparisons.standings import rank_over_repeats
from harness.scoring.metrics.registry import describe_metric, diagnostic_name
from harness.stats.estimates import sd_between_neighbours

NLL = LogScale(describe_metric("nll@gap"), usual_nll=0.7)


def outcomes(values):
    logged = NLL.logged(np.array(values))
    standings = rank_over_repeats(logged, NLL.logged_metric, Settings(), neighbours_are_alike=True)
    return [standing.outcome for standing in standings]


def test_a_metric_on_a_set_is_the_plain_one_there():
    about = describe_metric("coverage@gap")
    assert (about.heading, about.goal, about.shifted_set) == ("Coverage@gap", "level", "gap")
    assert describe_metric("rmse[a@b]@far").part == "a@b"
    assert split_set("rmse[a@b]").shifted_set == ""
    distance = describe_metric("wasserstein_nuts@gap")
    assert distance.reference == "nuts"
    assert describe_metric(distance.floor).floor_of == distance.name
    assert diagnostic_name("nll@gap") == "reported_nll@gap"


def test_neighbours_give_the_sd_in_spite_of_a_drift():
    values = np.linspace(0, 100, 4000) + np.random.default_rng(0).normal(0, 2, 4000)
    values[::7] = np.nan
    assert sd_between_neighbours(values) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("name", ["nll@gap", "crps@gap", "coverage@gap"])
def test_the_slopes_are_those_of_the_log_scale(name):
    scale = LogScale(describe_metric(name), usual_nll=0.7)
    values = np.array([0.1, 0.9, 300.0])
    quotients = (scale.logged(values + 1e-6) - scale.logged(values)) / 1e-6
    assert scale.slopes(values) == pytest.approx(quotients, rel=1e-4)


def test_a_method_that_fails_in_every_hard_gap_is_worse():
    steady = [1.0, 1.2, 1.1, 3.0, 3.5, 4.0, 4.0, 4.5]
    overconfident = [0.9, 1.1, 1.0, 40.0, 60.0, 200.0, 300.0, 900.0]
    assert outcomes([steady, overconfident]) == ["best", "worse"]


def test_one_wild_gap_decides_nothing():
    assert "worse" not in outcomes([[1.0] * 8, [1.0] * 7 + [5000.0]])


def test_equal_methods_are_seldom_told_apart_although_hard_gaps_are_noisier():
    rng = np.random.default_rng(0)
    hardness = np.linspace(0, 5, 8)
    trials = np.exp(hardness + 0.4 * hardness * rng.normal(size=(200, 2, 8)))
    assert np.mean(["worse" in outcomes(values) for values in trials]) < 0.1
