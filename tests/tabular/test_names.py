"""Where a file's columns carry names of levels, outputs or classes, the names decide."""

import numpy as np
import pandas as pd
import pytest

from harness.base.errors import InputError
from harness.base.level_names import stated_levels
from harness.tabular.forms.pairing import pair_by_name
from harness.tabular.predictions import load_predictions


@pytest.fixture
def load(write):
    def load(columns, **flags):
        return load_predictions(write(pd.DataFrame(columns).to_csv(index=False)), **flags)

    return load


@pytest.mark.parametrize(
    ("names", "level"),
    [
        ("lower_95 upper_95", 0.95),
        ("lo_80 hi_80", 0.8),
        ("Lo.80 Hi.80", 0.8),
        ("ARIMA-lo-80 ARIMA-hi-80", 0.8),
        ("ci95_low ci95_high", 0.95),
        ("lowerCI95 upperCI95", 0.95),
        ("l95 u95", 0.95),
        ("lower_0.95 upper_0.95", 0.95),
        ("lower_0.05 upper_0.05", 0.95),
        ("lower_97_5 upper_97_5", 0.975),
        ("pi20_lo pi20_hi", 0.2),
        ("m2_lower_80 m2_upper_80", 0.8),
        ("q0.025 q0.975", 0.95),
        ("q025 q975", 0.95),
        ("q0.1 q0.95", 0.85),
        ("2.5% 97.5%", 0.95),
        ("X2.5. X97.5.", 0.95),
        ("hdi_3% hdi_97%", 0.94),
        ("p10 p90", 0.8),
    ],
)
def test_the_ends_of_an_interval_state_its_level(names, level):
    assert stated_levels(*names.split())[0] == level


@pytest.mark.parametrize(
    "names",
    [
        "low high",
        "y1 y2",
        "col_60 col_61",
        "resnet50_low resnet50_high",
        "low_h96 high_h96",
        "low_7 high_7",
        "low_2024 high_2024",
        "wind_60_low wind_60_high",
    ],
)
def test_other_numbers_state_no_level(names):
    assert stated_levels(*names.split(), other_columns=["wind_60"]) == []


def test_a_stated_level_is_taken_and_another_is_refused(load):
    file = {"x": [1, 2], "y": [0, 1], "lower_95": -2, "upper_95": 2, "upper_80": 1}
    flags = {"target": "y", "low": "lower_95", "high": "upper_95"}
    assert load(file, **flags).predictive.level == 0.95
    assert load(file, **flags, level=0.95).predictive.level == 0.95
    with pytest.raises(InputError, match="state 95% intervals, but the level is 90%"):
        load(file, **flags, level=0.9)
    with pytest.raises(InputError, match="different intervals, at 95% and 80%"):
        load(file, **flags | {"high": "upper_80"})


@pytest.mark.parametrize(
    ("targets", "columns", "order"),
    [
        ("a,b,c", "mean_b,mean_c,mean_a", [2, 0, 1]),
        ("a,b", "mb,ma", [1, 0]),
        ("a,b", "b_*,a_*", [1, 0]),
        ("y1,y2", "m2,m1", [1, 0]),
        ("y1,y2", "m0,m1", [0, 1]),
        ("y,z", "mean_z,mean", [1, 0]),
        ("y,y_err", "mean_y_err,mean_y", [1, 0]),
        ("temp,rain", "rain_pred,mu_temp", [1, 0]),
        ("price,quantity", "mean_qty,mean_price", [1, 0]),
        ("is_Dog,is_cat", "P_CAT,P_DOG", [1, 0]),
        ("is_H,is_D,is_A", "p_away,p_draw,p_home", [2, 1, 0]),
        ("a,b", "m2,m1", None),
        ("a,b", "first,second", None),
        ("temp,size", "s,sd2", None),
        ("is_cat,is_dog", "p_0,p_1", None),
    ],
)
def test_columns_are_paired_with_targets_by_name(targets, columns, order):
    assert pair_by_name(targets.split(","), columns.split(","), "mean") == order


OUTPUTS = {"x": [1, 2], "a": [0, 1], "b": [2, 3], "mean_a": 4, "mean_b": 5, "mean_c": 6}
OUTPUTS |= {"mean_d": 7, "sd_a": 1, "sd_b": 2, "s1": 1, "s2": 2}


def test_means_and_sds_in_any_order(load):
    loaded = load(OUTPUTS, target="a,b", mean="mean_b,mean_a", sd="sd_a,sd_b", features=["x"])
    assert loaded.predictive.mean[0].tolist() == [4, 5]
    assert np.diag(loaded.predictive.cov[0]).tolist() == [1, 4]
    assert loaded.saved_columns.flags == {"mean": "mean_a,mean_b", "sd": "sd_a,sd_b"}


@pytest.mark.parametrize(
    ("mean", "sd", "message"),
    [
        ("mean_a,mean_c", "sd_a,sd_b", "'a', 'b', but --mean has 'mean_a', 'mean_c'"),
        ("mean_c,mean_d", "sd_a,sd_b", "'a', 'b', but --mean has 'mean_c', 'mean_d'"),
        ("mean_b,mean_a", "s1,s2", "unclear which of 's1', 's2'"),
    ],
)
def test_outputs_of_other_names_are_refused_with_both_lists(load, mean, sd, message):
    with pytest.raises(InputError, match=message):
        load(OUTPUTS, target="a,b", mean=mean, sd=sd)


def test_joint_draws_are_paired_by_their_numbers(load):
    file = {"x": [1, 2], "a": [0, 1], "b": [2, 3], "a_1": 1, "a_2": 2, "b_2": 20, "b_1": 10}
    loaded = load(file, target="a,b", draws="b_*,a_*")
    assert loaded.predictive.values[0].tolist() == [[1, 2], [10, 20]]


def test_one_hot_targets_meet_their_probabilities_by_name(load):
    file = {"x": [1, 2, 3], "p_cat": 0.2, "p_dog": 0.3, "p_eel": 0.5}
    marks = pd.get_dummies(pd.Series(["Dog", "Eel", "Cat"]), prefix="is").iloc[:, [1, 2, 0]]
    assert load(file | dict(marks), target="is_*", probabilities="p_*").y.tolist() == [1, 2, 0]
    marks = marks.rename(columns={"is_Eel": "is_fox"})
    with pytest.raises(InputError, match=r"'is_Dog', 'is_fox', 'is_Cat', but .* 'p_eel'"):
        load(file | dict(marks), target="is_*", probabilities="p_*")


def test_quantiles_in_any_order(load):
    file = {"x": [1, 2], "y": [0, 1], "q0.9": 3, "q0.1": 1, "q0.5": 2}
    quantiles = load(file, target="y", quantiles="q*").predictive
    assert (quantiles.values[0].tolist(), quantiles.crossed_rows) == ([1, 2, 3], 0)
