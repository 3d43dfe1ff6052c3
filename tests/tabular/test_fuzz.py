"""Any input gives a sound result or an InputError."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from harness.base.errors import InputError
from harness.tabular.dataset import load_dataset
from harness.tabular.features.columns import require_numbers
from harness.tabular.features.encoding import Encoding, encode_inputs
from harness.tabular.files.reader import read_table
from harness.tabular.predictions import load_predictions

pytestmark = pytest.mark.filterwarnings("error")

ODD_CELLS = [
    *("", " ", "NA", "-", "---", "nan", "inf", "-inf", "1e999", "1e308", "1,5", "1.234", "1,234"),
    *("0", "1", "yes", "no", "True", "Total", "# note", "2024-01-31", "2024-13-45", "9999-01-01"),
    *("5 kg", "a", "y", "missing", "\0", '"', "\n", ";", "²", "\u0661"),
]
cells = st.sampled_from(ODD_CELLS) | st.floats().map(repr) | st.text(max_size=3)
separators = st.sampled_from(",;\t|")


@st.composite
def text_tables(draw):
    palettes = [[*draw(st.lists(cells, min_size=1, max_size=3)), "1", "0.5"] for _ in range(4)]
    rows = draw(st.lists(st.tuples(*map(st.sampled_from, palettes)), max_size=8))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=draw(separators), escapechar="\\")
    writer.writerows([("a", "y", "d1", "d2"), *rows])
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-16"])))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "data"


@pytest.fixture(scope="module")
def sound_files():
    frame = pd.DataFrame({"a": [1.5, 2, 3], "y": [1, 2, 4], "d1": list("uvu"), "d2": [1, 1, 2]})
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False)
    return [frame.to_csv().encode(), workbook.getvalue(), frame.to_parquet()]


def assert_sound(x, y, encoding):
    assert x.shape == (len(y), len(encoding.features))
    assert np.isfinite(y).all()
    assert not np.isinf(x).any()
    assert Encoding.from_json(encoding.to_json()) == encoding


def load_every_way(path, content):
    """How many of the ways accepted the file."""
    path.write_bytes(content)
    accepted = 0
    for features in (None, ["a"]):
        with suppress(InputError):
            data = load_dataset(path, "y", features)
            assert_sound(data.x, data.y, data.encoding)
            data.encoding.read(read_table(path))
            accepted += 1
    for flags in ({"mean": "d1", "sd": "d2"}, {"draws": "d*"}, {"probability": "d1"}):
        with suppress(InputError):
            loaded = load_predictions(path, target="y", **flags)
            assert_sound(loaded.x, loaded.y, loaded.encoding)
            assert len(loaded.predictive) == len(loaded.y)
            accepted += 1
    return accepted


def test_any_content(path, fuzz):
    def check(content):
        return load_every_way(path, content)

    noise = st.binary() | st.text('ay1.,;\t"\n\r #').map(str.encode)
    assert fuzz(check, text_tables() | noise) > 0.03


def test_damaged_files(path, sound_files, fuzz):
    def check(data):
        content = sound_files[data.draw(st.integers(0, 2))]
        start = data.draw(st.integers(0, 999)) * len(content) // 1000
        patch = data.draw(st.binary(min_size=1, max_size=4))
        removed = data.draw(st.sampled_from([0, len(patch), len(content)]))
        return load_every_way(path, content[:start] + patch + content[start + removed :])

    assert fuzz(check, st.data()) > 0.1


def test_encoding_the_same_rows_again_changes_nothing(fuzz):
    def check(column):
        frame = pd.DataFrame({"a": column})
        try:
            x, encoding, _ = encode_inputs(frame, ["a"])
        except InputError:
            return False
        rows = Encoding.from_json(encoding.to_json()).read(frame)
        again = rows.x
        known = rows.unseen == ""
        np.testing.assert_array_equal(again, x)
        assert known.all()
        return True

    values = cells | st.none() | st.booleans() | st.floats() | st.dates()
    assert fuzz(check, st.lists(values, min_size=1)) > 0.3


def test_a_number_is_read_rightly_or_refused(path, fuzz):
    def check(rows, decimals, separator, signs):
        mark, thousands = signs
        # Between commas, or where every cell has a point, 1.234 is taken at its face value.
        is_small = any(0 < abs(row[0]) < 1000 for row in rows)
        if (thousands, decimals) == (".", 0) and separator != ";":
            thousands = "." if is_small and separator != "," else ""
        spell = str.maketrans({".": mark, ",": thousands})
        values = np.array(rows) / 10**decimals
        written = [[f"{value:,.{decimals}f}".translate(spell) for value in row] for row in values]
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("a", "b"), *written])
        try:
            read = require_numbers(read_table(path), "a")
        except InputError as error:
            assert "decimal mark" in str(error)
            return False
        assert read.tolist() == values[:, 0].tolist()
        return True

    pairs = st.lists(st.tuples(*[st.integers(-(10**7), 10**7)] * 2), min_size=1, max_size=5)
    marks = st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")])
    assert fuzz(check, pairs, st.integers(0, 4), separators, marks) > 0.7
