import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import harness
from benchmarks._simulations import autoregressive, in_groups, in_series
from benchmarks.attacks import RIGHT
from harness import InputError, Normal, Repeat, Samples, Task
from harness.stats.dependence import Correlations, Dependence
from harness.stats.row_sets import RowSets


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def inflation(values, dependence, rows=None):
    correlations = Correlations(dependence, [values], np.ones(len(values), bool))
    return correlations.inflation(
        RowSets([np.arange(len(values)) if rows is None else rows])
    ).factor[0]


def test_the_inflation_of_groups_is_kishs_design_effect(rng):
    each = in_groups(10, 0.3)(rng, rng.random((100_000, 1)))
    assert inflation(each.y, each.dependence) == pytest.approx(1 + 9 * 0.3, rel=0.04)
    assert inflation(each.y, each.dependence, np.arange(0, 100_000, 5)) == pytest.approx(
        1.3, rel=0.04
    )


@pytest.mark.parametrize("correlation", [0, 0.5, 0.8, 0.98])
def test_the_inflation_of_a_series_is_its_autocorrelation_time(rng, correlation):
    y, dependence = autoregressive(rng, 400_000, correlation), Dependence(time=np.arange(400_000))
    for step in (1, 3):
        exact = (1 + correlation**step) / (1 - correlation**step)
        assert inflation(y, dependence, np.arange(0, 400_000, step)) == pytest.approx(
            exact, rel=0.15
        )


def test_a_season_counts_too(rng):
    each = RIGHT["a daily season in hourly errors"](rng, rng.random((50_000, 3)))
    assert inflation(each.y, each.dependence) == pytest.approx(1.6 / 0.4, rel=0.2)


def test_copies_of_a_row_add_no_evidence(rng):
    x, y = rng.random((300, 2)), rng.normal(0, 1.1, 300)
    once = harness.evaluate(x, y, Normal(0 * y, 1), leaf_size=10_000)
    rows = np.repeat(np.arange(300), 20)
    copied = harness.evaluate(
        x[rows], y[rows], Normal(0 * y[rows], 1), groups=rows, leaf_size=10_000
    )
    assert copied.regions.n_effective.item() == pytest.approx(300, rel=0.01)
    assert np.log(copied.regions.p_value.item()) == pytest.approx(
        np.log(once.regions.p_value.item()), abs=0.5
    )
    assert copied.standard_errors == pytest.approx(once.standard_errors, rel=0.02)
    assert once.standard_errors["nll"] == pytest.approx(stats.sem(stats.norm.logpdf(y)))


def test_groups_and_time_come_by_name_or_by_value_in_any_order(rng):
    each = in_series(0.8)(rng, rng.random((2000, 2)))
    frame = pd.DataFrame({"a": each.x[:, 1], "day": pd.date_range("2020-01-01", periods=2000)})
    frame["site"], frame["y"] = [f"site {i // 10}" for i in range(2000)], each.y
    x, normal = frame.drop(columns="y"), each.predictive
    by_name = harness.evaluate(x, frame.y, normal, groups="site", time="day")
    assert set(by_name.bounds.feature) == {"a"}
    mixed = frame.sample(frac=1, random_state=0)
    by_value = harness.evaluate(
        mixed[["a"]], mixed.y, normal, groups=list(mixed.site), time=mixed.day.astype(str)
    )
    assert_allclose(by_value.regions.n_effective, by_name.regions.n_effective)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": "site"}, "Unknown column 'site'"),
        ({"groups": [1, 2]}, "one value for each of the 4 rows"),
        ({"groups": ["a", None, "b", "b"]}, "needs a group.*row 1"),
        ({"groups": [7] * 4}, "would count as one"),
        ({"time": [1, 2, np.nan, 4]}, "needs a time.*row 2"),
        ({"time": ["01/02/2024"] * 4}, "year first"),
    ],
)
def test_unusable_groups_and_times_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        harness.evaluate({"a": [1, 2, 3, 4]}, np.zeros(4), Normal(np.zeros(4), 1), **given)


@pytest.mark.parametrize(("shared", "has_note"), [(0.25, True), (0, False)])
def test_draws_that_share_their_parameters_draw_a_note(rng, shared, has_note):
    draws = rng.normal(0, shared**0.5, 100) + rng.normal(0, (1 - shared) ** 0.5, (3000, 100))
    result = harness.evaluate(rng.random(3000), rng.normal(size=3000), Samples(draws))
    assert ("afresh for each row" in repr(result)) == has_note


def folds(n, **ties):
    rows = np.arange(float(n))
    tasks = [Task.cross_validate(rows, rows, Repeat(index=index), **ties) for index in range(5)]
    return [(task.y_train.astype(int), task.y_test.astype(int)) for task in tasks]


def test_a_group_stays_in_one_fold(rng):
    groups = rng.choice(list("abcdefghijklmnopqrst"), 600)
    splits = folds(600, groups=groups)
    assert all(
        set(groups[train]).isdisjoint(groups[test]) and len(test) > 80 for train, test in splits
    )
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(600))
    with pytest.raises(InputError, match="at least 5 groups"):
        folds(600, groups=np.arange(600) % 4)


@pytest.mark.parametrize(
    "group_of", [None, lambda time, row: time // 7, lambda time, row: row % 20]
)
def test_a_series_is_tested_only_on_later_rows(rng, group_of):
    time = rng.integers(100, size=900)
    groups = group_of and group_of(time, np.arange(900))
    for train, test in folds(900, time=time, groups=groups):
        assert time[train].max() < time[test].min() and min(len(train), len(test)) > 15
        assert groups is None or set(groups[train]).isdisjoint(groups[test])


@pytest.mark.slow
def test_both_commands_take_the_flags(rng, cli, run):
    each = in_groups(10, 0.6)(rng, rng.random((2000, 2)))
    frame = pd.DataFrame(each.x, columns=["a", "b"]).assign(y=each.y, m=0, s=1, t=np.arange(2000))
    frame.assign(customer=each.dependence.groups).to_csv("rows.csv", index=False)
    done = cli(
        "evaluate",
        "rows.csv",
        "--target",
        "y",
        "--mean",
        "m",
        "--sd",
        "s",
        "--groups",
        "customer",
        "--features",
        "a,b",
    )
    assert done.stdout.startswith("Verdict: ") and "The evidence is 200 groups" in done.stdout
    results = run(
        "linear", None, data="rows.csv", target="y", groups="customer", time="t", repeats=5
    )
    assert set(results.bounds.feature) == {"a", "b"}
    pooled = results.maps.query("map == 'pooled'").iloc[0]
    assert pooled.n == pytest.approx(2000 * 5 / 6, abs=2) and pooled.n_effective < pooled.n / 4
    with pytest.raises(InputError, match="only 5 folds"):
        run("linear", None, data="rows.csv", target="y", time="t", repeats=6)


def test_a_wholly_broken_group_is_named_and_denies_trust():
    rng = np.random.default_rng(0)
    site, x = np.arange(12_000) // 60, rng.random(12_000)
    y = 0.2 * rng.normal(size=200)[site] + 0.98 * rng.normal(size=12_000)
    claimed = harness.Interval(np.full(12_000, -1.645), np.full(12_000, 1.645))
    sound = harness.evaluate(x, y, claimed, groups=site)
    assert sound.verdict == "trusted" and sound.findings.empty
    broken = harness.evaluate(x, y + 100 * (site == 31), claimed, groups=site)
    assert broken.verdict == "rejected"
    assert broken.findings.description[0].startswith("the group of row 1860 (counting from 0): ")
