import numpy as np
import pandas as pd
import pytest

from harness.base.errors import InputError
from harness.tabular.dataset import load_dataset

ROWS = 60
A, Y = np.random.default_rng(0).normal(size=(2, ROWS))
COUNT = np.arange(ROWS)


@pytest.fixture
def load(write):
    def load(columns, features=None):
        frame = pd.DataFrame({"a": A, "y": Y} | columns)
        return load_dataset(write(frame.to_csv(index=False)), " Y", features)

    return load


def cycle(*cells):
    return [cells[i % len(cells)] for i in range(ROWS)]


def used(dataset):
    return [feature.name for feature in dataset.encoding.features]


def test_only_a_missing_target_drops_a_row(write):
    data = load_dataset(write("a,y\n1,5\n2,?\nNA,6\n4,7\n"), "Y")
    np.testing.assert_array_equal(data.x, [[1, 0], [np.nan, 1], [4, 0]])
    assert (data.y.tolist(), data.targets, data.classes) == ([5, 6, 7], ["y"], ())
    assert data.notes[0] == "Dropped 1 row without a value of 'y': line 3."


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", COUNT, "no name"),
        ("Unnamed: 0", COUNT, "no name"),
        ("PassengerId", COUNT[::-1], "id"),
        ("key", [f"k{i}" for i in COUNT], "different values"),
        ("ticket", [f"A/{i}" if i % 3 == 0 else i for i in COUNT], "mixes numbers and text"),
        ("c", cycle(7), "constant"),
        ("c", cycle("same"), "constant"),
        ("c", cycle("NA"), "empty"),
        ("day", cycle("01/02/2024", "02/02/2024"), "dates"),
        ("remark", cycle("", "", "", "the pump was off", "we ran out of ice"), "free text"),
    ],
)
def test_unusable_columns_are_reported(load, name, cells, reason):
    data = load({name: cells})
    assert used(data) == ["a"]
    assert data.notes[0].startswith("Left out column")
    assert reason in data.notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("t", COUNT), ("year", 1900 + COUNT), ("Reynolds number", COUNT**2), ("ID", COUNT / 7)],
)
def test_sorted_and_unique_numbers_are_inputs(load, name, cells):
    assert used(load({name: cells})) == ["a", name]


def test_a_named_column_is_used_or_refused(load):
    columns = {"id": COUNT, "c": cycle(7), "gap": cycle("")}
    assert used(load(columns, ["c", "ID"])) == ["c", "id"]
    with pytest.raises(InputError, match=r"'gap'.*empty"):
        load(columns, ["a", "gap"])
    with pytest.raises(InputError, match="is the target"):
        load(columns, ["a", "y"])


@pytest.mark.parametrize("name", ["b", "y"])
@pytest.mark.parametrize("cells", [A, cycle(0, 1), cycle(1, 2, 3)])
def test_a_stray_word_is_an_error(load, name, cells):
    with pytest.raises(InputError, match=f"'{name}' holds 'oops' in line 7"):
        load({name: [*cells[:5], "oops", *cells[6:]]})


def test_numbers_with_units_are_not_dropped_as_text(load):
    with pytest.raises(InputError, match="Remove units"):
        load({"mass": [f"{i} kg" for i in COUNT]})


def test_common_words_among_few_numbers_are_levels(load):
    data = load({"doors": cycle("2", "4", "5more"), "term": cycle("36 months", "60 months")})
    assert used(data) == ["a", "doors=2", "doors=4", "doors=5more", "term=60 months"]
    assert "mixes numbers and words" in data.notes[0]


def test_spellings_of_a_label_are_merged_and_reported(load):
    data = load({"sex": cycle("male", "male", "Male ", "female")})
    assert used(data) == ["a", "sex=male"]
    assert data.notes == ["Column 'sex': read 'Male', 'male' as one label."]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (("1", "0", "1.0"), ("0", "1")),
        (("10", "9", "10"), ("9", "10")),
        (("yes", "no", "yes"), ("no", "yes")),
        (("+", "-", "+"), ("-", "+")),
        (("broken", "sound", "sound"), ("sound", "broken")),
    ],
)
def test_two_values_are_classes(load, cells, classes):
    data = load({"y": cycle(*cells)})
    assert data.classes == classes
    assert data.y[:2].tolist() == [1, 0]
    assert f"class 1 is '{classes[1]}'" in data.notes[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"id{i}" for i in range(500)], "different labels"),
        ((3,), "constant"),
        (("a",), "constant"),
        (("",), "empty"),
    ],
)
def test_unusable_targets(load, cells, message):
    with pytest.raises(InputError, match=message):
        load({"y": cycle(*cells)})


def test_a_copy_of_a_label_is_left_out(load):
    assert (
        "'b': it gives the target" in load({"y": cycle(0, 1), "b": cycle("up", "down")}).notes[-1]
    )


def test_codes_with_leading_zeros_beside_a_word_are_labels(load):
    codes = [*cycle("01", "02", "1")[:-1], "US"]
    assert load({"b": codes}).encoding.columns[1].levels == ("01", "02", "1", "US")


@pytest.mark.parametrize("spell", ["${:.2f}", "{:.2f} €"])
def test_a_target_of_amounts_is_refused_for_its_currency_sign(load, spell):
    with pytest.raises(InputError, match="currency"):
        load({"y": [spell.format(1000 + 100 * value) for value in Y]})


@pytest.mark.parametrize(
    ("file", "target", "shape"),
    [
        ("concrete.csv", "compressive_strength", (1030, 8)),
        ("winequality-red.csv", "quality", (1599, 11)),
        ("ENB2012_data.xlsx", "Y1", (768, 9)),
        ("penguins_raw.csv", "Body Mass (g)", (342, 19)),
        ("penguins_raw.csv", "Sex", (333, 18)),
    ],
)
def test_real_tables_load_as_they_are(outside_data, file, target, shape):
    data = load_dataset(outside_data / "tables" / file, target)
    assert data.x.shape == shape
    assert bool(data.classes) == (target == "Sex")
