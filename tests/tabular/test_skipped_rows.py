"""Which rows of a file are data, and which are comments, remarks and totals."""

import pytest

from harness.base.errors import InputError
from harness.tabular.files.reader import read_table

STAN = (
    "".join(f"#     setting_{i} = {i} (Default)\n" for i in range(120))
    + '# stancflags = --name=a, "b\n'
    + "lp__,mu,tau,y.1\n# Adaptation terminated\n# Step size = 0.8\n"
    + "# Diagonal elements of inverse mass matrix:\n# 1.5, 0.25\n"
    + "-7.5,1,2,3\n-8.5,4,5,6\n# \n#  Elapsed Time: 0.01 seconds (Warm-up)\n#\n"
)


def first_cells(path, **options):
    return read_table(path, **options).frame.iloc[:, 0].tolist()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (STAN, ["-7.5", "-8.5"]),
        ("a,b\n#no space\n1,2\n# one, two\n3,4\n# 5,6\n7,8\n", ["1", "3", "7"]),
        ("a;b\n# so far, so good, 1, 2\nx;2,5\n# checked;\ny;4\n", ["x", "y"]),
        ("# a,b\n1,2\n# more\n3,4\n", ["1", "3"]),
        ("# made by us, today\na,b\n1,2\n3,4\n", ["1", "3"]),
        ("Title\nSubtitle\na,b\n#1,2\n#2,4\n#3,5\n", ["#1", "#2", "#3"]),
        ("a\n1\n#DIV/0!\n3\n", ["1", "#DIV/0!", "3"]),
        ("a\n1\n# more\n3\n", ["1", "3"]),
        (
            "colour,b\n#ff0000,1\n#00ff00,\n# a comment\n#0000ff,3\n",
            ["#ff0000", "#00ff00", "#0000ff"],
        ),
        ("a,b\n1,1\n#N/A,2\n#DIV/0!,3\n4,4\n5,5\n", ["1", "#N/A", "#DIV/0!", "4", "5"]),
        ("a,b\n1,1\n2,2\n#3,3\n", ["1", "2", "#3"]),
    ],
    ids=range(11),
)
def test_comments_are_skipped_and_labels_with_a_hash_are_not(write, text, expected, as_text):
    assert first_cells(write(text), as_text=as_text) == expected


def test_a_short_row_of_data_is_no_comment(write):
    with pytest.raises(InputError, match="line 3"):
        read_table(write("colour,b,c\n#ff0000,1,1\n#00ff00,2\n#0000ff,3,3\n"))


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,1,10\nBP,2,20\nTotal,3,30",
        "Shell,1,5\nBP,2,6\nEni,4,7\nTotal,,2",
        "Shell,-,-\nBP,2,6\nEni,4,7",
        "Shell,1,5\nSource Energy Services,,\nEni,4,7",
        "Shell,1,5\n+++,,\n# 7,,\nEni,4,7",
        "Shell,1,5\n,,\nEni,4,7",
    ],
)
def test_a_lookup_keeps_every_row_of_data(write, rows):
    expected = [row.partition(",")[0] for row in rows.splitlines()]
    assert first_cells(write(f"firm,a,b\n{rows}\n"), as_text=True, empty_rows=True) == expected


def test_a_lookup_keeps_the_gaps_of_a_single_column(write):
    path = write('dose\n1\n""\n\n2\n""\n')
    assert first_cells(path, as_text=True, empty_rows=True) == ["1", "", "2", ""]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "a,b\nx,1.5\ny,2.25\nz,4\nTotal,7.75\n",
        "a;b\nx;1,5\ny;2,25\nz;4\nSumme;7,8\n;\n",
        "a,b\n1,1\n2,1\n3,1\nTotal,9\n",
        "a,b\n2024-01-01,1\n2024-01-02,1\n2024-01-03,1\nTotal,9\n",
        "a,b\nx,1\ny,2\nz,4\nSource: our lab,\n",
        "a,b,c\n,-,-\nx,1,1\ny,2,1\nz,4,1\n",
        "a,b\nx,1\n---,---\ny,2\na,b\nz,4\n",
    ],
)
def test_what_cannot_be_data_is_skipped(write, text, as_text):
    assert len(first_cells(write(text), as_text=as_text, empty_rows=as_text)) == 3


@pytest.mark.parametrize(
    ("last", "is_data"), [("Total,3,9", True), ("Total,2.33,6", False), ("Total,,9", False)]
)
def test_a_firm_named_total_is_scored_and_a_summary_is_not(write, last, is_data):
    cells = first_cells(write(f"firm,a,b\nShell,1,5\nBP,2,6\nEni,4,7\n{last}\n"))
    assert ("Total" in cells) == is_data
