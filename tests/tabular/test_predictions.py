import numpy as np
import pandas as pd
import pytest

from harness.base.errors import InputError
from harness.tabular.predictions import load_predictions
from harness.workflows.evaluate.evaluation import evaluation_of
from harness.workflows.evaluate.scored_predictions import ScoredPredictions

NORMAL = {"mean": "m", "sd": "s"}
DRAWS = "dose,y,y1,y2,r[1],r[2]\n1,2,3,4,5,6\n7,8,9,10,11,12\n"


@pytest.fixture
def load(write):
    return lambda text, **flags: load_predictions(write(text), **{"target": "y"} | flags)


def test_normal_predictions(load):
    text = 'x,y,m,s,"a,b",c\n1,0,2,4,7,1\n5,,2,4,7,1\n2,1,3,9,8,2\n'
    loaded = load(text, mean="M", variance="s", reference="a,b,c")
    assert (loaded.x.tolist(), loaded.y.tolist()) == ([[1], [2]], [0, 1])
    assert (loaded.predictive.mean.tolist(), loaded.predictive.sd.tolist()) == ([2, 3], [2, 3])
    assert (loaded.reference.mean.tolist(), loaded.reference.sd.tolist()) == ([7, 8], [1, 2])
    assert loaded.notes == ["Dropped 1 row without a value of 'y': line 3."]


@pytest.mark.parametrize("pattern", ["y*", "Y?", "y[0-9]", "y1,y2"])
def test_draws_leave_the_target_alone(load, pattern):
    loaded = load(DRAWS, draws=pattern, reference="r[*]")
    assert loaded.predictive.values.tolist() == [[3, 4], [9, 10]]
    assert loaded.reference.values.tolist() == [[5, 6], [11, 12]]
    assert (loaded.x.tolist(), loaded.y.tolist()) == ([[1], [7]], [2, 8])


def test_a_glob_does_not_swallow_an_input(load):
    text = "dose,y,d1,d2\n1,2,3,4\n5,6,7,8\n"
    with pytest.raises(InputError, match=r"also 'dose'.*'d\[0-9\]\*'"):
        load(text, draws="d*")
    assert load(text, draws="d*", features=["dose"]).predictive.values.shape == (2, 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "--mean with --sd; --mean with --variance; --draws; --low with --high"),
        ({"mean": "y1"}, "exactly one way"),
        ({"mean": "y1", "sd": "y2", "variance": "y2"}, "exactly one way"),
        ({"draws": "y*", "probability": "y1"}, "exactly one way"),
        ({"draws": "y*", "positive": "1"}, "--positive"),
        ({"draws": "z*"}, "matches no column"),
        ({"draws": "y1"}, "at least two"),
        ({"draws": "y*", "reference": "y?"}, "both match"),
        ({"draws": "y*", "reference": "r[1],sd"}, "Unknown column 'sd'"),
        ({"draws": "y*", "features": ["y"]}, "is the target"),
        ({"mean": "y", "sd": "y1"}, "is the target"),
        ({"mean": "y1", "sd": "y1"}, "both the mean and the sd"),
    ],
)
def test_bad_usage(load, flags, message):
    with pytest.raises(InputError, match=message):
        load(DRAWS, **flags)


@pytest.mark.parametrize("row", ["3,1,NaN,1", "3,1,,1", "3,1,inf,1", "3,1,1,0", "3,,1,-1"])
def test_the_first_bad_prediction_is_named(load, row):
    with pytest.raises(InputError, match="in line 5 of"):
        load(f"Title\nx,y,m,s\n1,1,1,1\n\n{row}\n4,1,oops,1\n", **NORMAL)


@pytest.mark.parametrize("infinity", ["inf", "Inf", "Infinity", "∞"])
def test_infinite_ends_and_logits_are_read_as_from_python(load, infinity):
    text = f"x,y,l_0,l_1\n1,1,-{infinity},2\n2,0,0,{{}}\n"
    interval = load(text.format(infinity), low="l_0", high="l_1").predictive
    assert (interval.low.tolist(), interval.high.tolist()) == ([-np.inf, 0], [2, np.inf])
    classes = load(text.format(0), logits="l_*").predictive
    assert classes.p.tolist() == [[0, 1], [0.5, 0.5]]


@pytest.mark.parametrize("flags", [{"low": "l_0", "high": "l_1"}, {"logits": "l_*"}])
@pytest.mark.parametrize("cells", ["inf,inf", "-inf,-inf", ",1", "1,nan"])
def test_ends_and_logits_that_say_nothing_are_refused(load, flags, cells):
    with pytest.raises(InputError, match="line 3"):
        load(f"x,y,l_0,l_1\n1,1,0,2\n2,0,{cells}\n", **flags)


def test_a_class_named_na_is_known_by_its_column(load):
    loaded = load("x,y,p_EU,p_NA\n1,NA,0.1,0.9\n2,EU,0.8,0.2\n", probabilities="p_*")
    assert loaded.y.tolist() == [1, 0]


def test_without_an_input_column_the_prediction_stands_in(load):
    loaded = load("id,y,m,s\n1,1,1,3\n2,2,2,4\n", **NORMAL)
    assert loaded.x.tolist() == [[1, 3], [2, 4]]
    assert "Left out column 'id'" in loaded.notes[0] and "no usable input" in loaded.notes[1]


def test_probabilities(load):
    text = "x,y,p1,p2\n1,yes,0.9,0.7\n2,No,0.2,0\n"
    assert load(text, probability="p1").y.tolist() == [1, 0]
    assert load(text, probability="p1", positive="no").y.tolist() == [0, 1]
    assert load(text, probability="p*").predictive.p.tolist() == [[0.9, 0.7], [0.2, 0]]
    assert load(text, probability="p1", reference="p2").reference.p.tolist() == [0.7, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,p\n1,cat,0.9\n2,dog,0.2\n", "--positive"),
        ("x,y,p_no\n1,yes,0.9\n2,no,0.2\n", "suggests.*--positive"),
        ("x,y,proba0\n1,1,0.9\n2,0,0.2\n", "suggests.*--positive"),
        ("x,y,p0,p1\n1,1,0.33,0.66\n2,0,0.2,0.8\n", "sum to 1"),
        ("x,y,p\n1,1,0.9\n2,0,20\n", "from 0 to 1.*line 3"),
    ],
)
def test_doubtful_probabilities_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text, probability="p*")


def test_a_saved_residual_is_flagged(load):
    x, y, m = np.random.default_rng(0).normal(size=(3, 30))
    frame = pd.DataFrame({"x": x, "y": y, "m": m, "s": 1, "miss": abs(m - y)})
    loaded = load(frame.to_csv(index=False), **NORMAL)
    note = evaluation_of(ScoredPredictions(loaded, {}, seed=0)).notes[0]
    assert "'miss': it gives the absolute error away" in note


def test_the_authors_predictions(outside_data):
    path = outside_data / "predictions" / "softplus_train50_test250.csv"
    loaded = load_predictions(path, target="y", mean="mean", sd="sd")
    z = (loaded.y - loaded.predictive.mean) / loaded.predictive.sd
    assert np.mean(z**2) == pytest.approx(3.261063)
