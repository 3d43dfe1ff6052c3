import contextlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import harness
from harness import InputError
from harness.results.storage import schema
from tests.results import merging

RELEASED = Path(__file__).parents[1] / "compat"
TABLES = ("fits", "metrics", "maps", "regions", "bounds", "findings")
# Where the damage begins, as a share of the file; what is written there; and how much it replaces.
DAMAGE = (
    st.integers(0, 999).map(lambda thousandths: thousandths / 1000),
    st.sampled_from([b"", b",", b'"', b"\n", b"-1", b"7", b"x", b"\xff", b"\0", b"1e99"]),
    st.sampled_from([0, 1, 5, 10**6]),
)


def merged(*results):
    return harness.load(merging.merged(*(each.path for each in results)).path)


def test_merged_runs_equal_one_run_of_all_their_methods(run, plugin):
    a, b = plugin("a"), plugin("b", "sd *= 2")
    settings = {"tasks": "collinear,diabetes", "repeats": 2}
    together, joined = run([a, b], **settings), merged(run(a, **settings), run(b, **settings))
    for table in ("metrics", "regions", "bounds", "findings"):
        rows = [
            sorted(getattr(r, table).to_csv(index=False).splitlines()) for r in (together, joined)
        ]
        assert rows[0] == rows[1]
    assert len(joined.lookup([[0.0, 0.0]], task="collinear", method="b", repeat=1)) == 1


def test_runs_that_differ_are_not_paired(run, plugin):
    first = run(plugin("a"))
    with pytest.raises(InputError, match="cannot be paired"):
        merged(first, run(plugin("b"), seed=1))
    with pytest.raises(InputError, match="level"):
        merged(first, run(plugin("b"), level=0.5))
    with pytest.raises(InputError, match="not the same method"):
        merged(first, run(plugin("a", "sd *= 2")))


def test_distances_to_different_references_are_not_merged(run):
    runs = [run(f"linear[degree={degree}]", reference="linear") for degree in (2, 3)]
    with pytest.raises(InputError, match="Distances to linear"):
        merged(*runs)


def test_an_ambiguous_lookup_names_the_choices(run, plugin):
    with pytest.raises(InputError, match="--method: a, b"):
        run([plugin("a"), plugin("b")]).lookup([[0.0, 0.0]])


@contextlib.contextmanager
def damaged(file, share, patch, replaced):
    whole = file.read_bytes()
    start = int(share * len(whole))
    file.write_bytes(whole[:start] + patch + whole[start + replaced :])
    try:
        yield
    finally:
        file.write_bytes(whole)


def contents_of(folder, new_rows):
    """The folder's tables, and its verdicts on the rows, by name."""
    results = harness.load(folder)
    tables = {name: getattr(results, name) for name in TABLES}
    return tables | {"verdicts": results.lookup(new_rows)}


def test_a_damaged_folder_is_refused_or_gives_what_it_gave(workspace, without_figures, fuzz):
    rng = np.random.default_rng(0)
    x = rng.random((900, 1))
    y = rng.normal(0, np.where(x[:, 0] > 0.5, 3, 1))
    harness.evaluate(x, y, harness.Normal(np.zeros(900), 1), out="folder")
    expected = contents_of("folder", x)

    def check(name, *damage):
        with damaged(Path("folder", name), *damage):
            try:
                found = contents_of("folder", x)
            except InputError as error:
                assert f"{name} is missing or damaged" in str(error)
                return False
        for part, table in expected.items():
            pd.testing.assert_frame_equal(found[part], table)
        return True

    names = st.sampled_from(["run.json", *(f"{table}.csv" for table in TABLES)])
    assert 0 < fuzz(check, names, *DAMAGE, examples=40) < 0.5


def test_a_damaged_table_of_format_1_is_refused_or_keeps_its_columns_types(workspace, fuzz):
    """That format has no checksums, so a changed digit passes for a number."""
    folder = shutil.copytree(RELEASED / "v1/evaluation", Path("folder"))
    expected = harness.load(folder)
    tables = {name: getattr(expected, name) for name in TABLES}

    def check(name, *damage):
        with damaged(folder / f"{name}.csv", *damage):
            try:
                found = getattr(harness.load(folder), name)
            except InputError as error:
                assert f"{name}.csv is missing or damaged" in str(error)
                return False
        required = list(schema.TABLES[name])  # further statistics may have any name
        assert found[required].dtypes.equals(tables[name][required].dtypes)
        return True

    assert 0.1 < fuzz(check, st.sampled_from(TABLES), *DAMAGE, examples=60) < 0.9


def test_evaluations_with_different_regions_are_merged_into_the_first_ones(
    workspace, without_figures
):
    rng = np.random.default_rng(0)
    x, y = rng.random((6000, 2)), rng.normal(size=6000)
    draws = harness.Samples(rng.normal(size=(6000, 6)))
    first = harness.evaluate(x, y, harness.Normal(0 * y, 1), out="normal")
    second = harness.evaluate(x, y, draws, out="draws")
    assert len(first.regions) > len(second.regions)
    joined = merged(harness.load("normal"), harness.load("draws"))
    expected = harness.evaluate(x, y, draws, leaf_size=400)
    regions = joined.regions.query("method == 'draws'")
    assert regions.verdict.tolist() == expected.regions.verdict.tolist()
    assert joined.lookup(x, method="draws").equals(expected.lookup(x))
    metrics = joined.metrics.query("method == 'draws'")
    assert dict(zip(metrics.metric, metrics.value, strict=True)) == pytest.approx(expected.metrics)
