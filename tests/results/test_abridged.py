import numpy as np
import pandas as pd
import pytest

import harness
from harness import InputError
from harness.report.content.trust.maps import shown_map
from harness.results.storage.folder import RunFolder
from harness.results.storage.rounding import rounded_points
from harness.results.storage.schema import TABLES
from harness.trust.held_out import HeldOut
from tests.results.merging import merged

TASK = "hinge[n_test=400]"
NEW_ROWS = {"x1": [-1.0, 0.5, 99.0], "x2": [0.3, -0.7, 0.0]}


@pytest.fixture(autouse=True)
def every_run_is_large(monkeypatch):
    monkeypatch.setattr("harness.workflows.run.collecting.abridging._MOST_PREDICTIONS", 0)


def test_a_large_run_has_the_same_tables_and_lookups_and_its_first_repeat(run):
    short = run("linear", TASK, repeats=2, out="short")
    whole = run("linear", TASK, repeats=2, out="whole", keep_predictions=True)
    for table in TABLES.keys() - {"fits"}:
        expected = RunFolder("whole").table(table)
        pd.testing.assert_frame_equal(RunFolder("short").table(table), expected, check_exact=True)
    assert short.lookup(NEW_ROWS, repeat=1).equals(whole.lookup(NEW_ROWS, repeat=1))

    rounded = short.predictions(TASK, "linear")
    exact = whole.predictions(TASK, "linear")
    assert rounded[["x1", "x2", "y"]].equals(exact[["x1", "x2", "y"]])
    for column in ("mean", "sd", "low", "high"):
        assert 0 < ((rounded[column] - exact[column]).abs() / exact["sd"]).max() < 1e-3

    assert len(whole.predictions(TASK, "linear", repeat=1)) == 400
    with pytest.raises(InputError, match=r"only for repeat 0.*--keep-predictions"):
        short.predictions(TASK, "linear", repeat=1)


def test_the_report_shows_the_kept_repeat_though_more_methods_finished_another(run, plugin):
    fails_first = plugin("late", "if not os.path.exists('ran'): open('ran', 'w').close(); 1 / 0")
    folder = RunFolder(run(["linear", fails_first], TASK, repeats=2).path)
    assert shown_map(folder, folder.manifest.task(TASK)).repeat == 0


def test_tables_keep_all_folds_and_only_built_in_ones_are_rounded(run):
    x = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame({"a": x[:, 0], "y": x.sum(axis=1)}).to_csv("mine.csv", index=False)
    shifted = "diabetes[shift=gap]"
    results = run("linear", ["diabetes", shifted], data="mine.csv", target="y", repeats=2)
    tasks = RunFolder(results.path).manifest.tasks
    assert [task.label for task in tasks if task.is_abridged] == ["diabetes"]
    for task in tasks:
        assert len(results.predictions(task.label, "linear", repeat=1))


def test_abridged_and_whole_runs_merge_in_any_order(run, plugin):
    short = run("linear", TASK, repeats=2, out="short")
    whole = run(plugin("flat"), TASK, repeats=2, out="whole", keep_predictions=True)
    for paths in (["short", "whole"], ["whole", "short"], ["merged", "short"]):
        both = harness.load(merged(*paths).path)
        assert both.predictions(TASK, "linear").equals(short.predictions(TASK, "linear"))
        assert both.predictions(TASK, "flat", 1).equals(whole.predictions(TASK, "flat", 1))
        found = both.lookup(NEW_ROWS, method="linear", repeat=1)
        assert found.equals(short.lookup(NEW_ROWS, repeat=1))


def test_a_merge_maps_only_whole_runs_again(run, plugin, monkeypatch):
    short = run("linear", TASK, repeats=2, out="short")

    # As another release would, the further runs cut other regions under the same settings.
    cut = HeldOut.in_kd_regions
    monkeypatch.setattr(HeldOut, "in_kd_regions", lambda x, *others: cut(x[::-1], *others))
    run(plugin("flat"), TASK, repeats=2, out="other")
    with pytest.raises(InputError, match=r"other regions.*--keep-predictions"):
        merged("short", "other")

    run(plugin("flat"), TASK, repeats=2, out="whole", keep_predictions=True)
    assert merged("whole", "short").table("bounds").equals(short.bounds)


@pytest.mark.parametrize(("offset", "scale"), [(0.0, 1.0), (1e9, 1e-3), (0.0, 1e-60), (0.0, 1e60)])
def test_rounding_keeps_the_meaning_in_any_units(offset, scale):
    rng = np.random.default_rng(0)
    sd = scale * rng.lognormal(0, 3, 1000)
    mean = offset + scale * rng.normal(size=1000)
    mean[:2] = [np.inf, np.nan]
    tail = 10 ** rng.uniform(-14, -1, 1000)
    nearly_constant = scale * (1 + 1e-6 * rng.random(1000))
    exact = {"mean:0": mean, "sd:0": sd, "p": 1 - tail, "aleatoric": nearly_constant}
    points = {name: values.astype(float) for name, values in rounded_points(exact).items()}

    assert np.array_equal(points["mean:0"][:2], mean[:2], equal_nan=True)
    assert (np.abs(points["mean:0"][2:] - mean[2:]) <= sd[2:] / 2048).all()
    assert points["sd:0"] == pytest.approx(sd, rel=1 / 2048, abs=0)
    assert 1 - points["p"] == pytest.approx(1 - exact["p"], rel=1 / 2048, abs=0)
    assert np.corrcoef(points["aleatoric"], nearly_constant)[0, 1] > 0.9999
