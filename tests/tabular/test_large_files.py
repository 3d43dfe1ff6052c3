"""The fast reader of large files gives what the general one gives."""

import numpy as np
import pytest

from harness import InputError
from harness.tabular.dataset import load_dataset
from harness.tabular.files import reader

ROWS = 1500


def lines(separator=",", mark=".", quote=""):
    rng = np.random.default_rng(0)
    header = separator.join(quote + name + quote for name in ("site", "kind", "dose", "y"))
    cells = zip(
        range(ROWS), rng.choice(["a b", "C"], ROWS), *rng.normal(size=(2, ROWS)), strict=True
    )
    numbers = "{:03d}\t{}\t{:.17g}\t{:.3e}".format
    rows = [numbers(i % 50, quote + k + quote, a, b) for i, k, a, b in cells]
    return [header, *(row.replace(".", mark).replace("\t", separator) for row in rows)]


def changed(row, text):
    return [*lines()[:row], text, *lines()[row + 1 :]]


FILES = {
    "plain": (lines(), True),
    "decimal commas": (lines(";", ","), True),
    "tabs, quotes": (lines("\t", quote='"'), True),
    "spaces after commas": (lines(", "), True),
    "title and units": (["My table", "", lines()[0], "no,-,mg,cm", *lines()[1:]], True),
    "a gap": (changed(1400, "001,C,NA,1.5"), True),
    "no target": (changed(1400, "001,C,1.5,"), True),
    "1 beside 001": (changed(1400, "1,C,1.5,2"), True),
    "infinity": (changed(1400, "001,C,inf,2"), True),
    "a guarded label": (changed(1400, "001,'+ve,1.5,2"), True),
    "a code among numbers": (changed(1400, "US,C,1.5,2"), False),
    "a comment": (changed(1400, "# checked"), False),
    "a word": (changed(1400, "001,C,many,2"), False),
    "a quoted comma": (changed(1400, '001,"C, too",1.5,2'), False),
    "an open quote": (changed(1400, '001,"C,1.5,2'), False),
    "thousands": (changed(1400, '001,C,"1,234.5",2'), False),
    "a short row": (changed(1400, "001,C"), False),
    "an empty line": (changed(1400, ""), False),
    "an empty row": (changed(1400, ",,,"), False),
    "the header again": (changed(1400, lines()[0]), False),
    "a total": ([*lines(), "Total,,5,6"], False),
    "a footer": ([*lines(), ",Source: us,,"], False),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_both_readers_agree(name, ending, tmp_path, monkeypatch):
    (rows, is_fast), path = FILES[name], tmp_path / "table.csv"
    path.write_bytes(("\ufeff" + ending.join(rows) + ending * (ending == "\n")).encode())

    def outcome():
        try:
            found = load_dataset(path, "y", groups=["site"])
        except InputError as error:
            return str(error)
        numbers = found.x, found.y, found.dependence.groups
        return found.encoding, found.notes, *(each.tobytes() for each in numbers)

    general = outcome()
    monkeypatch.setattr(reader, "LARGE_BYTES", 1000)
    assert outcome() == general
    assert (reader._read_large(path, "table.csv") is not None) == is_fast
