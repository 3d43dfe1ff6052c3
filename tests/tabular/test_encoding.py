import json

import numpy as np
import pandas as pd
import pyarrow
import pytest

from harness.base.errors import InputError
from harness.base.feature import Feature
from harness.tabular.features.encoding import Encoding, encode_inputs
from harness.tabular.features.labels import labels_to_binary
from harness.tabular.files.reader import read_table

FRAME = pd.DataFrame(
    {
        "age": pd.array([30, None, 50, 60, 35, 45], dtype="Int64"),
        "site": ["a", "b", "c", "a", "b", "c"],
        "smoker": [True, False, False, True, True, False],
        "dose": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5],
    }
)
ROW = {"age": 30, "site": "a", "smoker": True, "dose": 0.5}


class Tensor:
    """The part of a torch tensor that is used; importing torch takes seconds."""

    def __init__(self, values):
        self.numpy = lambda: np.array(values, dtype=np.float32)
        self.detach = self.cpu = lambda: self
        self.element_size = lambda: 4


@pytest.fixture(scope="module")
def encoding():
    return encode_inputs(FRAME)[1]


def test_features_of_a_frame():
    x, encoding, notes = encode_inputs(FRAME)
    names = ["age", "age=missing", "site=a", "site=b", "site=c", "smoker=True", "dose"]
    assert [feature.name for feature in encoding.features] == names
    np.testing.assert_array_equal(x[1], [np.nan, 1, 0, 1, 0, 0, 1.5])
    assert notes == ["Column 'age' lacks 1 value; the rows are kept."]
    rows = encoding.read(FRAME)
    again = rows.x
    known = rows.unseen == ""
    np.testing.assert_array_equal(again, x)
    assert known.all()


@pytest.mark.parametrize(
    "row",
    [
        ROW,
        [ROW],
        pd.Series(ROW),
        FRAME.iloc[0],
        {name: [value] for name, value in ROW.items()},
        pd.DataFrame([{"extra": "?", " DOSE": "0.5", "Smoker": 1, "site": "A ", "Age": 30.0}]),
        pyarrow.Table.from_pylist([dict(reversed(ROW.items()))]),
        FRAME.iloc[:1, ::-1].to_records(index=False),
        list(ROW.values()),
        FRAME.to_numpy()[:1],
    ],
)
def test_one_row_in_any_form(encoding, row):
    rows = encoding.read(row)
    x = rows.x
    known = rows.unseen == ""
    assert x.tolist() == [[30, 0, 1, 0, 0, 1, 0.5]]
    assert known.tolist() == [True]


def test_unseen_categories_and_new_gaps_are_unknown(encoding, write):
    text = "dose,smoker,site,age\n1,TRUE,a,NA\n1,true,z,3\n,false,a,3\n1,,a,3\n1,maybe,a,3\n"
    rows = encoding.read(read_table(write(text)))
    x = rows.x
    known = rows.unseen == ""
    assert known.tolist() == [True, False, False, False, False]
    assert np.isnan(x[2, -1])


def test_flat_arrays():
    one, two = Encoding.numeric(["a"]), Encoding.numeric(["a", "b"])
    assert one.read([1, 2]).x.tolist() == one.read(pd.Series([1, 2])).x.tolist() == [[1], [2]]
    assert one.read(3).x.tolist() == one.read(pd.Series({"b": 1, "a": 3})).x.tolist() == [[3]]
    assert two.read(Tensor([1, 2])).x.tolist() == [[1, 2]]
    assert two.read(np.empty((0, 2))).x.shape == (0, 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3], "must have 2 columns"),
        (np.ones((2, 2, 2)), "must have 2 columns"),
        ([[1, 2], [3]], "one length"),
        ({"a": [1, 2], "b": [1]}, "one length"),
        ({"a": 1, "c": 2}, "Unknown column 'b'"),
        (pd.Series({"c": 1, "d": 2}), "Unknown column 'a'"),
        ({"a": [1, "high"], "b": [1, 2]}, "'high' in row 1"),
        ([[1, 2], [3, np.inf]], "finite.*row 1"),
    ],
)
def test_bad_new_rows(data, message):
    with pytest.raises(InputError, match=message):
        Encoding.numeric(["a", "b"]).read(data)


def test_one_column_never_serves_two_inputs():
    with pytest.raises(InputError, match="several inputs"):
        Encoding.numeric(["t", "T"]).read({"t": 1})


def test_arrays_are_not_copied_and_keep_every_column():
    data = np.column_stack([np.arange(20.0), np.ones(20)])
    x, encoding, _ = encode_inputs(data, ["id", "c"])
    assert x is data
    assert encoding == Encoding.numeric(["id", "c"])
    assert encode_inputs(Tensor([1, 2]))[1].features == (Feature("x1"),)


def test_gaps_in_arrays():
    for data in ([1.0, np.nan, 3.0], [1, None, 3], np.ma.masked_equal([1, 9, 3], 9)):
        np.testing.assert_array_equal(encode_inputs(data)[0], [[1, 0], [np.nan, 1], [3, 0]])


@pytest.mark.parametrize(
    ("data", "features", "message"),
    [
        ([[1, 2], [3, np.inf]], None, "row 1"),
        (pd.DataFrame({"a": [1, -np.inf]}), None, "row 1"),
        (np.ones((3, 2)), ["a"], "one name a column"),
        (np.ones((3, 2)), ["a", "a"], "different names"),
        (np.ones((3, 2), dtype=complex), None, "real numbers"),
        ([], None, "shape"),
        (FRAME[:0], None, "no rows"),
        (FRAME, ["agee"], "Did you mean 'age'"),
        (FRAME, ["age", "AGE"], "twice"),
    ],
)
def test_bad_inputs(data, features, message):
    with pytest.raises(InputError, match=message):
        encode_inputs(data, features)


def test_dates_are_inputs_on_request():
    frame = FRAME.assign(day=pd.date_range("1970-01-02 01:00", periods=6, tz="Europe/Berlin"))
    assert "dates" in encode_inputs(frame)[2][-1]
    x, encoding, _ = encode_inputs(frame, ["day"])
    assert x[:, 0].tolist() == [1, 2, 3, 4, 5, 6]
    assert encoding.read({"day": ["1970-01-03 12:00", "1970/01/04"]}).x.tolist() == [[2.5], [3]]
    with pytest.raises(InputError, match="year first"):
        encoding.read({"day": "01/02/1970"})


def test_declared_categories_of_numbers_and_gaps_among_labels():
    frame = pd.DataFrame({"k": pd.Categorical([1, 2, None, 2]), "e": ["Na", "K", "NA", "missing"]})
    x, encoding, _ = encode_inputs(frame)
    assert [f.name for f in encoding.features] == ["k=2", "k=missing", "e=Na", "e=missing"]
    assert x.tolist() == [[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 1]]
    assert encoding.read({"k": [2.0, 3.0], "e": ["k", "k"]}).unseen.astype(bool).tolist() == [
        False,
        True,
    ]


def test_long_columns_of_ids_are_left_out():
    frame = pd.DataFrame({"a": np.linspace(0, 1, 30_000), "key": [f"k{i}" for i in range(30_000)]})
    x, _, notes = encode_inputs(frame)
    assert x.shape == (30_000, 1)
    assert "Left out column 'key'" in notes[0]


def test_json_round_trip(encoding):
    assert Encoding.from_json(json.loads(json.dumps(encoding.to_json()))) == encoding


@pytest.mark.parametrize(
    "change",
    [{"name": 1}, {"kind": "x"}, {"levels": []}, {"levels": [1]}, {"levels": ["a", "A"]}],
)
def test_damaged_json(encoding, change):
    stored = encoding.to_json()
    stored["columns"][1] |= change
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_json(stored)


@pytest.mark.parametrize(
    ("y", "positive", "expected"),
    [
        ([True, False], None, [1, 0]),
        (pd.Series([True, False], dtype="boolean"), None, [1, 0]),
        (np.array([[1.0], [0.0]]), None, [1, 0]),
        (Tensor([1, -1]), None, [1, 0]),
        (["Yes ", "NO"], None, [1, 0]),
        ([0, 0], None, [0, 0]),
        (["no", "no"], "yes", [0, 0]),
        ([0, 1], 0, [1, 0]),
        ([True, False], False, [0, 1]),
        ([2.0, 4.0], "4", [0, 1]),
        (pd.Categorical(["cat", "dog"]), "Cat", [1, 0]),
    ],
)
def test_labels(y, positive, expected):
    assert labels_to_binary(y, positive).tolist() == expected


@pytest.mark.parametrize(
    ("y", "positive", "message"),
    [
        (["cat", "dog"], None, "--positive"),
        ([1, 2], None, "--positive"),
        (["cat", "dog"], "cot", "Did you mean 'cat'"),
        (["cat", "cat"], "cot", "Did you mean 'cat'"),
        ([0, 1, 2], None, "two classes"),
        ([0, np.nan], None, "row 1"),
        (np.eye(2), None, "one label a point"),
    ],
)
def test_labels_are_never_guessed(y, positive, message):
    with pytest.raises(InputError, match=message):
        labels_to_binary(y, positive)
