"""What format 2 adds, and that format 1 still opens and merges."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.base.spreadsheet import guarded, unguarded
from harness.report.content.document import compose
from harness.results.storage.folder import RunFolder
from harness.results.storage.migrations import views_of_today
from harness.results.storage.schema import FORMAT_VERSION, TABLES
from tests.results.merging import merged

RELEASED = Path(__file__).parents[1] / "compat" / "v1"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out, rng = tmp_path_factory.mktemp("run") / "@model", np.random.default_rng(0)
    x = pd.DataFrame({"=1+1": rng.random(900)})
    y = rng.normal(0, 1 + 2 * (x["=1+1"] > 0.5))
    harness.evaluate(x, y, harness.Normal(np.zeros(900), 1), out=out)
    return out


@pytest.mark.parametrize("table", ["findings", "metrics", "regions"])
def test_a_table_cut_short_is_refused(stored, tmp_path, table):
    path = shutil.copytree(stored, tmp_path / "copy") / f"{table}.csv"
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"\r\n".join([*lines, b""]))
    assert len(getattr(harness.load(path.parent), table)) == len(lines) - 1
    path.write_bytes(b"\n".join([*lines[:-1], b""]))
    with pytest.raises(harness.InputError, match=f"{table}.csv is missing or damaged"):
        getattr(harness.load(path.parent), table)


def test_text_is_no_formula_in_any_file_and_loads_as_typed(stored, printed_by):
    for path in stored.glob("*.csv"):
        cells = pd.read_csv(path, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not any(cell.startswith(("=", "@")) for cell in cells), path
    results = harness.load(stored)
    assert (results.bounds["feature"][0], results.fits["method"][0]) == ("=1+1", "@model")
    Path("new.csv").write_text("=1+1,note,number\n0.9,=HYPERLINK(1),-1.5\n")
    assert "'=1+1,note,number,region,verdict\n0.9,'=HYPERLINK(1),-1.5," in printed_by(
        f"lookup '{stored}' new.csv"
    )
    assert "'" not in printed_by(f"lookup '{stored}' new.csv --raw")


@given(st.text("'=+-@ \t\r1.a", max_size=6))
def test_every_text_is_restored(text):
    assert unguarded(guarded(text)) == text


@pytest.mark.parametrize("name", ["run", "evaluation"])
def test_format_1_opens_whole_and_merges_with_todays(workspace, without_figures, name):
    old = RunFolder(RELEASED / name)
    assert list(old.table("curves")) == list(TABLES["curves"])
    settings = asdict(old.manifest.settings)
    harness.evaluate(
        [1, 2], pd.Series([1, 2], name="new"), harness.Normal([1, 1], 1), out="new", **settings
    )
    both = merged(old.path, "new")
    assert compose(both).answer
    assert both.manifest.format_version == FORMAT_VERSION
    for table in ("metrics", "regions", "findings"):
        theirs = old.table(table)
        kept = both.table(table)[: len(theirs)][theirs.columns]
        pd.testing.assert_frame_equal(kept, theirs, check_dtype=False)


def test_format_2_did_not_mark_the_views_of_classes():
    p = np.tile([0.5, 0.3, 0.2], (30, 1))
    views = harness.Categorical(p).summarise(np.arange(30) % 3, 0.9, seed=0).views
    unmarked = [replace(view, is_among_classes=False) for view in views]
    task = SimpleNamespace(kind="several classes")
    assert views_of_today(unmarked, task) == views != unmarked
