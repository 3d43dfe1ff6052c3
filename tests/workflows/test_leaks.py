"""Columns that give the outcome away are no inputs, and columns that predict it well are."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import harness
from benchmarks.unnamed import TABLE_SIZES, real_input
from harness import Normal
from harness.tabular.dataset import load_dataset

RNG = np.random.default_rng(0)
N = 3000
A = RNG.uniform(1, 3, N)
MEAN, SD = 2 * A, A / 2
Y = RNG.normal(MEAN, SD)
ERROR = Y - MEAN

LEAKS = {
    "residual": ERROR,
    "exp": np.exp(Y),
    "rounded error": ERROR.round(1),
    "whole target": np.rint(Y),
    "percentage error": (100 * ERROR / Y).round(1),
    "absolute percentage error": abs(ERROR / Y),
    "ratio": Y / MEAN,
    "squared error": ERROR**2,
    "pit": stats.norm.cdf(Y, MEAN, SD),
    "log density": stats.norm.logpdf(Y, MEAN, SD),
    "covered": abs(ERROR) < 1.96 * SD,
    "grade": pd.cut(Y, [-np.inf, 3, 5, np.inf], labels=["low", "mid", "high"]).astype(str),
}


@pytest.mark.parametrize("digits", [15, 3])
def test_what_was_computed_from_the_outcome_is_left_out(digits):
    x = pd.DataFrame({"a": A, **LEAKS})
    result = harness.evaluate(x, Y.round(digits), Normal(MEAN.round(digits), SD.round(digits)))
    assert set(result.bounds.feature) == {"a"} and result.verdict == "trusted"
    assert result.lookup({"a": [2.0]}).verdict.item() == "trusted"


def test_a_leak_that_the_features_name_stays_with_a_warning():
    x = pd.DataFrame({"a": A, "residual": ERROR})
    with pytest.warns(UserWarning, match="'residual' duplicates the error"):
        result = harness.evaluate(x, Y, Normal(MEAN, SD), features=["a", "residual"])
    assert set(result.bounds.feature) == {"a", "residual"}


def test_with_only_leaks_the_map_is_over_the_prediction():
    result = harness.evaluate({"residual": ERROR}, Y, Normal(MEAN, SD))
    assert set(result.bounds.feature) == {"predicted mean", "predicted sd"}


def test_a_classifiers_saved_outcomes_are_left_out():
    p = expit(2 * A - 4)
    y = RNG.random(N) < p
    leaks = {"label": np.where(y, "ill", "well"), "right": (p > 0.5) == y, "loss": (y - p) ** 2}
    result = harness.evaluate({"a": A, **leaks}, y, harness.Bernoulli(p))
    assert set(result.bounds.feature) == {"a"}


@pytest.mark.parametrize("added", [["region", "verdict"], ["harness_region", "verdict"], "gate"])
def test_what_lookup_added_is_left_out_but_not_the_users_own_columns(added):
    x = pd.DataFrame({"a": A, "low": RNG.random(N)})
    own = {"a", "low"}
    if added == "gate":
        x["mean"] = MEAN
        added = ["verdict", "direction", "bias", "sd_ratio", "reason", "repaired_low"]
        added.append("repaired_mean")
    elif "harness_region" in added:
        x["region"] = RNG.random(N)
        own.add("region")
    for name in added:
        x[name] = RNG.choice(["trusted", "outside"], N) if name == "verdict" else RNG.random(N)
    assert set(harness.evaluate(x, Y, Normal(MEAN, SD)).bounds.feature) == own


@pytest.mark.parametrize("kind", ["continuous", "two decimals", "20 values", "two values"])
@pytest.mark.parametrize("rows", TABLE_SIZES)
def test_a_real_input_stays_however_well_it_predicts(workspace, kind, rows):
    rng = np.random.default_rng(rows)
    for noise in (0.1, 0.01, 0.0001):
        x, y = real_input(kind, noise, rng, rows)
        frame = pd.DataFrame({"real": x, "other": rng.random(rows)})
        frame.assign(y=y).to_csv("rows.csv", index=False)
        assert load_dataset("rows.csv", "y").x.shape[1] == 2
    for mean in (x, 0 * x):  # a model that uses it, and one that ignores it
        assert "Left out" not in repr(harness.evaluate(frame, y, Normal(mean, 1), leaf_size=rows))


def test_an_input_that_determines_the_target_stays(workspace):
    y = np.exp(A)
    result = harness.evaluate({"a": A, "b": SD[::-1]}, y, Normal(0.9 * y, 1))
    assert set(result.bounds.feature) == {"a", "b"}
    pd.DataFrame({"a": A, "y": y}).to_csv("rows.csv", index=False)
    assert load_dataset("rows.csv", "y").x.shape[1] == 1
    pd.DataFrame({"a": A, "b": MEAN[::-1], "y": A > 2}).to_csv("rows.csv", index=False)
    assert load_dataset("rows.csv", "y").x.shape[1] == 2


def test_a_run_leaves_copies_of_the_target_out(workspace):
    copies = {"grams": 1000 * Y, "log": np.log(Y - Y.min() + 1), "rounded": Y.round(1)}
    pd.DataFrame({"a": A, **copies, "y": Y}).head(100).to_csv("rows.csv", index=False)
    assert [column.name for column in load_dataset("rows.csv", "y").encoding.columns] == ["a"]
    assert load_dataset("rows.csv", "y", ["a", "grams"]).x.shape[1] == 2


@pytest.mark.parametrize("kind", ["repeated rows", "mostly zeros", "counts"])
def test_ties_in_the_target_make_no_input_a_leak(kind):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((N, 2)), columns=["a", "b"]).assign(c=rng.integers(6, size=N))
    y = rng.poisson(x.c) if kind == "counts" else rng.normal(x.a) * (rng.random(N) < 0.04)
    if kind == "repeated rows":
        x = x.iloc[np.arange(N) % 40].reset_index(drop=True)
        y = rng.normal(size=40)[np.arange(N) % 40]
    assert "Left out" not in repr(harness.evaluate(x, y, Normal(x.b, 1), leaf_size=N))
