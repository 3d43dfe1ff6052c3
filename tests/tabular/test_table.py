import gzip
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from harness.base.errors import InputError
from harness.tabular.features.columns import read_labels, require_numbers
from harness.tabular.features.labels import read_all_classes
from harness.tabular.files import limits
from harness.tabular.files.reader import read_table

CLEAN = "dose,site,y\n1.5,Köln,2\n-0.25,Bonn,3\n1200,Köln,4.5\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
SAME_TABLE = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": CLEAN.replace("1200", "1\u202f200"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "separator hint": "sep=;\n" + GERMAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Trial 4, spring\n\n" + CLEAN,
    "padded title": "Trial 4;;\nExported;2024;\n;;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces after quotes": CLEAN.replace("Köln", '"Köln" '),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units": f"{HEADER}\nmg,,mm\n{BODY}",
    "total": CLEAN + "Total,,9.5\n",
    "footer": CLEAN + "Source: our lab\n",
    "header again": CLEAN + HEADER,
    "minus sign": CLEAN.replace("-", "−"),
}


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_every_way_to_save_a_table_reads_alike(write, variant):
    table = read_table(write(SAME_TABLE[variant]))
    assert table.names == ["dose", "site", "y"]
    assert require_numbers(table, "dose").tolist() == [1.5, -0.25, 1200]
    assert require_numbers(table, "y").tolist() == [2, 3, 4.5]
    assert [cell.strip() for cell in table.frame["site"]] == ["Köln", "Bonn", "Köln"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("labels", [["µg/m³", "±5°"], ["€12", "€1.5"], ["è", "é"], ["½", "—"]])
def test_text_that_looks_like_no_language_is_decoded_rightly(write, encoding, labels):
    for repeats in (1, 2, 200):
        text = "".join(f"{label}\t4.0\n" for label in labels * repeats)
        table = read_table(write(f"{labels[0]}\tx\n{text}".encode(encoding)))
        assert table.frame[labels[0]].tolist() == labels * repeats


def test_cells_stay_as_written(write):
    table = read_table(write(",a,b\n0,007,NA\n1,1.50,\n"))
    assert table.frame.to_csv(index=False, lineterminator="\n") == ",a,b\n0,007,NA\n1,1.50,\n"


def test_odd_names_stay_text(write):
    names = ["NA", "None", "=1+1", "<b>", "a|b", "a,b", "a;b", "a_b%", "$x$", "[red]"]
    frame = pd.DataFrame(np.ones((3, len(names))), columns=names)
    assert read_table(write(frame.to_csv(index=False))).names == names


def test_skipped_lines_are_reported_and_the_rest_keep_their_numbers(write):
    table = read_table(write('Title\n\na,b\n1,"two\nlines"\n\n3,x\n'))
    assert table.lines.tolist() == [4, 7]
    assert table.notes == [
        "Quotes join several lines into one row: 4 to 5.",
        "Skipped 2 lines (empty): 2, 6.",
        "Skipped 1 line (above the header): 1.",
    ]


@pytest.mark.parametrize("mark", ".,")
def test_numbers_round_trip_exactly(write, mark):
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    text = "a;b\n" + "".join(f"{value!r};1\n" for value in values.tolist()).replace(".", mark)
    assert require_numbers(read_table(write(text)), "a").tolist() == values.tolist()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b\n1.234,1\n2.345,2\n", [1.234, 2.345]),
        ("a;b\n1.234;0.5\n2.345;2\n", [1.234, 2.345]),
        ("a;b\n1.234;0,5\n2.345;2\n", [1234, 2345]),
        ("a;b\n1,234;0,5\n2,345;2\n", [1.234, 2.345]),
        ("a;b\n1,2340;1\n2,345;2\n", [1.234, 2.345]),
        ("a\tb\n1.568\t1\n12.340\t2\n0\t3\n", [1.568, 12.34, 0]),
        ("a\tb\n1.568\t0.5\n491\t2\n", [1.568, 491]),
        ("a\tb\n1.568\t1\n491\t2\n2.5\t3\n", [1.568, 491, 2.5]),
        ("a\tb\n1.568\t1\n4910\t2\n", [1.568, 4910]),
        ("a,b\n1.568,1\n491,2\n", [1.568, 491]),
        ("a\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("a,tags\n1,x;y;z\n2,u;v;w\n", [1, 2]),
        ("a,b\nNA,1\n?,1\n,1\n n/a ,1\n-,1\n2,1\n", [*[np.nan] * 5, 2]),
    ],
)
def test_decimal_marks_and_gaps(write, text, values):
    np.testing.assert_array_equal(require_numbers(read_table(write(text)), "a"), values)


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1.234;1\n2.345;2\n",
        'a,b\n"1,234",1\n"2,345",2\n',
        'a,b\n1.234,1\n2.345,2\n"1,5",3\n',
        'a,tags\n1.234,"1,2"\n2.345,"3,4"\n',
        "a;version\n1,234;1.2\n2,345;1.3\n",
    ],
)
def test_a_factor_of_1000_is_never_guessed(write, text):
    with pytest.raises(InputError, match=r"decimal mark.*line 2.*1\.234"):
        require_numbers(read_table(write(text)), "a")


@pytest.mark.parametrize(
    "text", ["a\tb\n491\t1\n1.568\t2\n", "a|b\n-7|1\n1.568|2\n", "a\n491\n1.568\n"]
)
def test_whole_numbers_with_a_point_are_not_taken_for_decimals(write, text):
    with pytest.raises(InputError, match=r"line 3.* may be 1\.568 or 1568"):
        require_numbers(read_table(write(text)), "a")


@pytest.mark.parametrize(("cell", "sign"), [("$1192.00", r"\$"), ("12,50 €", "€"), ("-£3", "£")])
def test_a_currency_sign_is_named(write, cell, sign):
    with pytest.raises(InputError, match=f"line 2.*currency sign {sign}"):
        require_numbers(read_table(write(f"a;b\n{cell};1\n")), "a")


@pytest.mark.parametrize(
    ("cells", "known", "levels"),
    [
        (["EU", "NA", ""], None, ["EU", "NA"]),
        (["EU", "NA", "missing", "?", ""], None, ["EU", "NA"]),
        (["EU", "NA"], None, ["EU"]),
        (["NA"], ["EU", "NA"], ["NA"]),
        (["EU", "NA", ""], ["EU"], ["EU"]),
        (["01", "02", "1", "US"], None, ["01", "02", "1", "US"]),
    ],
)
def test_which_cells_are_labels(write, cells, known, levels):
    table = read_table(write("a,b\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert read_labels(table, "a", known).levels == levels


def test_na_is_a_class_among_regions_but_not_beside_yes_and_no(write):
    table = read_table(write("region,answer,x\nEU,yes,1\nNA,NA,2\n,,3\nAS,no,4\n"))
    assert read_all_classes(table, "region").levels == ["AS", "EU", "NA"]
    assert read_all_classes(table, "answer").levels == ["no", "yes"]


@pytest.mark.parametrize("cell", ["2020_01", "10²", "0x10", "5%", "1.2.3", "inf", "1e999"])
def test_near_numbers_are_refused(write, cell):
    with pytest.raises(InputError, match=r"column 'a'.*line 3"):
        require_numbers(read_table(write(f"a,b\n1,1\n{cell},2\n3,3\n")), "a")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "not with a header"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 of data.csv has 3 cells"),
        ("a,b,\n1,2,\n3,4,5,\n6,7,\n", "line 3 of data.csv has 4 cells"),
        ("a,b,c\n1,2,3\n1,2,3\n4,5", "line 4 of data.csv has 2 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header"),
        ('a,b\n1,"x\n2,y\n', "line 2"),
        ('[{"a": 1, "b": 2}]', "not a table"),
        (bytes(range(256)), "not a table"),
        (b"PK\x03\x04 broken", "damaged"),
        (b"PAR1\x00 broken", "damaged"),
        (b"\x1f\x8b broken", "Cannot read"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
    ],
)
def test_bad_files_get_a_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(content))


def test_bad_paths(write, tmp_path):
    write(CLEAN)
    with pytest.raises(InputError, match=r"Did you mean 'data\.csv'"):
        read_table(tmp_path / "date.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


def test_names_are_found_loosely_but_never_ambiguously(write):
    table = read_table(write("Body Mass,x,X,ab,AB,t,t\n1,2,3,4,5,6,7\n"))
    assert [table.find(name) for name in (" body_mass", "x", "X")] == ["Body Mass", "x", "X"]
    with pytest.raises(InputError, match="several columns"):
        table.find("Ab")
    with pytest.raises(InputError, match="Columns 6 and 7"):
        table.column("t")
    with pytest.raises(InputError, match="Did you mean 'Body Mass'"):
        table.find("body mas")


def test_workbook_with_a_cover_a_title_and_a_margin(tmp_path):
    rows = [["Title"], [], [None, "a", "b"], [None, 1.234, "x"], [None, "2.5", 3]]
    table = read_table(save_workbook(tmp_path / "t.xlsx", cover=[["Hello"]], data=rows))
    assert table.frame.to_numpy().tolist() == [[1.234, "x"], ["2.5", 3]]
    assert require_numbers(table, "a").tolist() == [1.234, 2.5]
    assert table.notes[0] == "Read sheet 'data' and skipped 'cover'."
    assert table.place(1) == "row 5 of sheet 'data' of t.xlsx"


def test_a_far_cell_is_refused_before_the_sheet_is_built(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="cells; the limit"):
        read_table(tmp_path / "far.xlsx")


def test_parquet(tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": [0.1, None]}, index=pd.Index([5, 9], name="t"))
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.names == ["a", "t"]
    np.testing.assert_array_equal(require_numbers(table, "a"), [0.1, np.nan])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_limits_hold_for_every_format(tmp_path, monkeypatch, limit):
    frame = pd.DataFrame(np.ones((300, 20)), columns=[f"c{i}" for i in range(20)])
    frame.to_csv(tmp_path / "t.csv")
    frame.to_csv(tmp_path / "t.csv.gz")
    frame.to_excel(tmp_path / "t.xlsx")
    frame.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, limit, 1000 if limit == "MAX_BYTES" else 10)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="limit"):
            read_table(path)


@pytest.mark.parametrize("parts", [1, 8])
def test_a_gzip_file_over_the_limit_is_refused_without_being_held(write, monkeypatch, parts):
    monkeypatch.setattr(limits, "MAX_BYTES", 40_000_000)
    path = write(gzip.compress(b"0" * (48_000_000 // parts), compresslevel=1) * parts)
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limits.MAX_BYTES / 2


def test_parquet_is_measured_by_what_its_repeated_texts_unpack_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    pyarrow.parquet.write_table(pyarrow.table({"a": ["x" * 1000] * 200}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.parquet")


def test_a_name_that_begins_with_a_tilde(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(CLEAN, "~draft.csv")
    assert read_table("~draft.csv").names == ["dose", "site", "y"]


def test_long_files_keep_their_line_numbers(write):
    table = read_table(write("a,b\r\n" + "".join(f"{i},0.5\r\n" for i in range(2, 30_000))))
    assert require_numbers(table, "a").tolist() == table.lines.tolist() == list(range(2, 30_000))
