"""Ids, dates, labels and constants that are no inputs, and that the user does not name."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from benchmarks import unnamed
from benchmarks._simulations import autoregressive
from harness import Normal
from harness.stats.one_way import OneWay
from harness.tabular.dataset import load_dataset
from harness.tabular.predictions import load_predictions
from harness.workflows.evaluate.evaluation import evaluation_of
from harness.workflows.evaluate.saving import temporary_folder
from harness.workflows.evaluate.scored_predictions import ScoredPredictions

N = unnamed.ROWS
STANDARD = Normal(np.zeros(N), 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table_of(rng, scenario):
    columns, errors = scenario(rng)
    return pd.DataFrame({"a": rng.random(N), **columns}), errors


def from_file(frame, y, **flags):
    frame.assign(y=y, m=0.0, s=1.0).to_csv("rows.csv", index=False)
    given = load_predictions("rows.csv", target="y", mean="m", sd="s", **flags)
    return evaluation_of(ScoredPredictions(given, {}, seed=0))


def test_the_analysis_of_variance_is_scipys(rng):
    codes = rng.integers(6, size=200)
    values = rng.normal(0.2 * codes)
    theirs = stats.f_oneway(*(values[codes == code] for code in range(6)))
    ours = OneWay.of(values, codes)
    assert ours.variance_ratio == pytest.approx(theirs.statistic)
    assert ours.log_p == pytest.approx(np.log(theirs.pvalue))


@pytest.mark.parametrize(
    ("name", "spell"),
    [("customer_id", int), ("CustomerNo", int), ("patient", int), ("store", "S{}".format)],
)
def test_an_id_whose_errors_go_together_is_used_as_if_it_were_named(rng, workspace, name, spell):
    x, y = table_of(rng, unnamed.customers(150, 0.5))
    x = x[["a"]].assign(**{name: x.customer_id.map(spell)})
    named = harness.evaluate(x, y, STANDARD, groups=name)
    for found in (harness.evaluate(x, y, STANDARD), from_file(x, y)):
        assert found.standard_errors == pytest.approx(named.standard_errors)
        assert found.regions.n_effective.tolist() == pytest.approx(list(named.regions.n_effective))
        assert f"same '{name}'" in repr(found) and "--groups none" in repr(found)
    declined = harness.evaluate(x, y, STANDARD, groups="none")
    assert declined.standard_errors["nll"] == pytest.approx(stats.sem(stats.norm.logpdf(y)))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d"])
def test_a_date_whose_errors_go_together_is_used_as_if_it_were_named(rng, workspace, spelling):
    x, y = table_of(rng, unnamed.series(0.95))
    named = harness.evaluate(x, y, STANDARD, time="date")
    written = x.assign(date=x.date.dt.strftime(spelling))
    assert from_file(written, y).standard_errors == pytest.approx(named.standard_errors)
    assert "n_effective" not in from_file(written, y, time="none").regions


def test_a_series_without_dates_is_known_by_its_order(rng):
    x, y = rng.random(N), autoregressive(rng, N, 0.8)
    found, named = (harness.evaluate(x, y, STANDARD, time=t) for t in (None, np.arange(N)))
    assert found.standard_errors == named.standard_errors and "--time none" in repr(found)


@pytest.mark.parametrize(("name", "noise"), [("dose", 1), ("time", 1), ("time", 0)])
def test_rows_sorted_along_a_fault_are_no_series(rng, name, noise):
    x = np.sort(rng.random(N))
    result = harness.evaluate({name: x}, rng.normal(np.sin(12 * x), noise), STANDARD)
    assert result.verdict == "rejected" and "n_effective" not in result.regions


def test_a_fault_along_an_input_that_comes_in_runs_is_not_excused(rng):
    age = np.repeat(rng.random(N // 10), 10)
    result = harness.evaluate(age, rng.normal(2.0 * (age > 0.8)), STANDARD)
    assert result.verdict == "rejected" and "--groups or --time" in repr(result)


def test_a_fault_in_some_customers_ages_is_not_taken_for_dependence(rng):
    customer = rng.permutation(N) % 30
    x = {"age": 20 + 2 * customer, "customer_id": customer}
    result = harness.evaluate(x, rng.normal(0.7 * (customer >= 24)), STANDARD)
    assert result.verdict == "rejected" and result.findings.description[0].startswith("age above")


def test_copies_of_a_row_count_as_one(rng):
    x, y = rng.random((N // 3, 2)), rng.normal(size=N // 3)
    rows = rng.permutation(N) // 3
    once = harness.evaluate(x, y, Normal(0 * y, 1))
    thrice = harness.evaluate(x[rows], y[rows], STANDARD)
    assert thrice.standard_errors == pytest.approx(once.standard_errors, rel=0.01)


def test_an_id_and_a_date_that_mean_nothing_change_nothing(rng):
    x, y = table_of(rng, unnamed.series(0))
    plain = harness.evaluate(x[["a"]], y, STANDARD)
    marked = harness.evaluate(x.assign(customer_id=rng.integers(150, size=N)), y, STANDARD)
    assert marked.regions.equals(plain.regions) and marked.verdict == "trusted"
    assert marked.standard_errors == plain.standard_errors


@pytest.mark.parametrize("scenario", [unnamed.customers(150, 0.5), unnamed.series(0.95)])
def test_calibrated_dependent_rows_are_seldom_rejected(rng, scenario):
    """Taken as independent, they have a finding in nearly every run."""
    results = [unnamed.evaluated(rng, scenario) for _ in range(8)]
    assert sum(each.verdict == "rejected" or len(each.findings) > 0 for each in results) <= 1


@pytest.mark.parametrize("groups", [None, "store"])
def test_one_bad_store_is_found_and_never_trusted(rng, groups):
    x, y = table_of(rng, unnamed.one_bad_store)
    result = harness.evaluate(x, y, STANDARD, groups=groups)
    assert result.verdict == "rejected"
    assert result.findings.description[0].startswith("store is S17: ")
    new = pd.DataFrame({"a": 0.5, "store": ["S17", "s17 ", "S18", "new"]})
    assert result.lookup(new).verdict.tolist() == ["rejected"] * 2 + ["trusted"] * 2
    assert set(result.lookup(new[["a"]]).verdict) == {"inconclusive"}


def test_several_bad_stores_do_not_hide_each_other_among_classes(rng):
    store = rng.integers(120, size=12_000)
    y = rng.random(12_000) < np.where(store < 4, 0.7, 0.2)
    x = {"a": rng.random(12_000), "store_id": store}
    found = harness.evaluate(x, y, harness.Bernoulli(np.full(12_000, 0.2))).findings
    stores = found.query("kind == 'label'").description.str.extract(r"is (\d+):")[0]
    assert sorted(stores) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("time", [None, "date"])
def test_a_fault_in_the_latest_rows_is_found_and_new_rows_are_not_trusted(rng, time):
    x, y = table_of(rng, unnamed.late_fault)
    result = harness.evaluate(x, y, STANDARD, time=time)
    assert result.verdict == "rejected" and "(the latest " in result.findings.description[0]
    new = pd.DataFrame({"a": 0.5, "date": ["2016-01-01", "2030-01-01", None]})
    assert result.lookup(new).verdict.tolist() == ["trusted", "rejected", "rejected"]
    assert set(result.lookup(new[["a"]]).verdict) == {"rejected"}


def test_a_fault_that_has_passed_denies_only_its_own_time(rng):
    x, y = table_of(rng, unnamed.series(0))
    result = harness.evaluate(x, y + (x.date.dt.year == 2018) * (x.date.dt.month < 7), STANDARD)
    new = pd.DataFrame({"a": 0.5, "date": ["2018-03-01", "2030-01-01"]})
    assert result.lookup(new).verdict.tolist() == ["rejected", "trusted"]


@pytest.mark.parametrize("inputs", [["a"], []])
def test_another_value_of_a_constant_is_outside(rng, workspace, inputs):
    x = pd.DataFrame({"a": rng.random(N)})[inputs].assign(site="Berlin", dose=10)
    y = rng.normal(size=N)
    new = pd.DataFrame({"a": 0.5, "site": ["Berlin", "Lagos", "Berlin"], "dose": [10, 10, 5000]})
    new = new.assign(m=0.0, s=1.0)
    for result in (harness.evaluate(x, y, STANDARD), from_file(x, y)):
        if result._scored.given.has_inputs:
            assert result.lookup(new).verdict.tolist() == ["trusted", "outside", "outside"]
            assert set(result.lookup(new[["a"]]).verdict) == {"trusted"}
    with temporary_folder(from_file(x, y)._scored) as folder:
        stored = harness.load(folder.path)
        assert stored.lookup(new).verdict.tolist() == ["trusted", "outside", "outside"]
        assert set(stored.lookup(new.drop(columns=["site", "dose"])).verdict) == {"trusted"}


def test_compare_finds_an_id_that_only_the_differences_show(rng):
    customer = rng.permutation(N) % 30
    x, y = {"a": rng.random(N), "customer_id": customer}, rng.normal(size=N)
    sds = np.exp(0.05 * rng.normal(size=30))[customer] * 3
    old, new = (harness.evaluate(x, y, Normal(0 * y, sd), time="none") for sd in (3, sds))
    found = harness.compare(old, new).metrics.loc["crps"]
    named = harness.compare(old, harness.evaluate(x, y, Normal(0 * y, sds), groups=customer))
    assert found.p_value == pytest.approx(named.metrics.loc["crps", "p_value"])


NEAREST = """
    x = problem.x
    return Fit(
        predict=lambda new: Normal(
            problem.y[((new[:, None] - x) ** 2).sum(axis=2).argmin(axis=1)], 0.3
        ),
        own_model=True,
    )
"""


def test_a_method_cannot_look_a_patient_up(rng, run, plugin):
    patient = rng.permutation(400) % 80
    own = rng.normal(size=(80, 3))[patient] + 0.05 * rng.normal(size=(400, 3))
    frame = pd.DataFrame(own, columns=["a", "b", "y"]).assign(patient_id=patient)
    frame.to_csv("rows.csv", index=False)
    methods = ["linear", plugin("nearest", NEAREST)]
    found, declined = (
        run(methods, None, data="rows.csv", target="y", groups=groups).table("crps").iloc[:, 0]
        for groups in (None, "none")
    )
    assert found["linear"] < found.drop("linear").item()
    assert declined["linear"] > 3 * declined.drop("linear").item()


def test_a_runs_map_follows_the_columns_that_it_left_out(rng, run):
    x, y = table_of(rng, unnamed.one_bad_store)
    x.assign(y=y, site="Berlin").to_csv("rows.csv", index=False)
    results = run("linear", None, data="rows.csv", target="y", repeats=5)
    new = {"a": [0.5] * 3, "store": ["S17", "S18", "S18"], "site": ["Berlin", "Berlin", "Lagos"]}
    assert results.lookup(new).verdict.tolist() == ["rejected", "trusted", "outside"]


@pytest.mark.parametrize(("correlation", "is_series"), [(0.9, True), (0, False)])
def test_folds_follow_a_date_only_where_the_noise_does(rng, workspace, correlation, is_series):
    trend = np.linspace(0, 5, 500) + rng.normal(size=500)  # an input explains this
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=500), "a": trend})
    frame.assign(y=trend + autoregressive(rng, 500, correlation)).to_csv("rows.csv", index=False)
    assert (load_dataset("rows.csv", "y").dependence.time is not None) == is_series
