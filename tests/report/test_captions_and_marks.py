"""Captions, marks and standard errors describe what was done."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import harness
from benchmarks.standings import exact_draws, fresh_tables
from harness.core.folds import split_rows
from harness.report.content.common.scores import score_tasks
from harness.report.content.comparison.cells import metric_cells
from harness.report.content.comparison.parameters import parameter_tables
from harness.report.content.document import compose
from harness.report.figures.common.style import house_style
from harness.report.figures.draw import drawings
from harness.report.render.one_table import one_table
from harness.results.storage.folder import RunFolder
from harness.results.storage.migrations import manifest_of_today
from harness.scoring.yardsticks import noise_of_distance, plain_error, shared_test_rows
from harness.stats.dependence import Dependence
from tests.report.folders import task, write_folder
from tests.report.test_tables import prose

SWINGS = np.array([1.0, 1.1, 0.9, 1.05, 0.95])


def tex(folder, metric=None):
    return one_table(score_tasks(folder), metric, "tex", {}, None)


def texts(table):
    headings = [column.heading for column in table.columns]
    return {
        row[0].flagged: dict(zip(headings[1:], (cell.flagged for cell in row[1:]), strict=True))
        for row in table.rows
    }


def test_a_caption_names_a_test_only_where_one_was_made(tmp_path):
    fixed = task("fixed", data_digests=["same"] * 5)
    alone = tex(write_folder(tmp_path / "alone", [fixed], ["gp", "nuts"]), "trusted_share")
    assert "t-test" not in alone
    assert "untested" in alone and "seeds, since all repeats have the same data" in alone

    tasks = [fixed, task("fresh"), task("table", shares_rows=True)]
    mixed = tex(write_folder(tmp_path / "mixed", tasks, ["gp", "nuts"]), "trusted_share")
    assert "On fixed the lead is untested" in mixed
    assert r"paired t-tests, 5\% false discoveries (fresh)" in mixed
    assert r"shared training rows, 5\% false discoveries (table)" in mixed


@pytest.mark.parametrize(("metric", "margin"), [("crps", r"3\%"), ("nll", "0.03"), ("anees", "10")])
def test_a_caption_gives_its_own_metrics_margin(tmp_path, metric, margin):
    metrics = {("gp", metric): 2 * SWINGS, ("nuts", metric): 2 * SWINGS + 0.001}
    folder = write_folder(tmp_path, [task("a")], ["gp", "nuts"], metrics=metrics)
    assert f"tied with it, within {margin}" in tex(folder, metric)


def test_a_caption_names_the_reference_and_the_best_mean_keeps_its_mark(tmp_path):
    ratios = {"gp": 0.8, "nuts": 1, "ep": 1.01, "tagi": 1.5}
    metrics = {(method, "crps"): ratio * SWINGS for method, ratio in ratios.items()}
    folder = write_folder(tmp_path, [task("a")], list(ratios), metrics=metrics, references=["nuts"])
    caption = tex(folder, "crps")
    assert r"tied with nuts, within 3\%" in caption and "Tests against nuts" in caption
    cells = metric_cells(score_tasks(folder)[0], "crps").values()
    marks = [("best", "+"), ("", "r"), ("tied", ""), ("", "")]
    assert [(cell.mark, cell.flags) for cell in cells] == marks


def test_a_method_with_its_own_model_is_marked_in_every_table_and_figure(tmp_path):
    tasks = [task("a[n=1]", options={"n": 1}), task("a[n=2]", options={"n": 2})]
    own = {"own_model": True}
    fits = {(record.label, "gp", repeat): own for record in tasks for repeat in range(3)}
    fits |= {("a[n=2]", "linear", repeat): own for repeat in range(3)}
    folder = write_folder(tmp_path, tasks, ["nuts", "gp", "linear"], repeats=3, fits=fits)
    (ratios,) = compose(folder).overview
    linear = texts(ratios)["linear"]
    assert ["‡" in linear[column] for column in ("a[n=1]", "a[n=2]", "Mean")] == [False, True, True]
    for table in compose(folder).tables:
        assert "gp" not in texts(table), table.title
    assert r"gp\textsuperscript{\ddag{}}" in tex(folder) and "fits its own model" in tex(folder)
    with house_style():
        for drawing in (*drawings(folder, None), *drawings(folder, "a[n=1]")):
            labels = [text.get_text() for text in drawing.figure.findobj(Text)]
            named = [label for label in labels if label.startswith("gp")]
            assert all("‡" in label for label in named), drawing.name
            assert not named or "‡ fits its own model" in drawing.caption, drawing.name


def test_a_parameters_errors_do_not_cancel_over_the_repeats(tmp_path):
    metrics = {(m, f"posterior_{k}[mu]"): [1.0] * 4 for m in ("nuts", "vi") for k in ("mean", "sd")}
    metrics["vi", "mean_error_nuts[mu]"] = [0.32, -0.32, 0.32, -0.32]
    metrics["vi", "sd_ratio_nuts[mu]"] = [0.5, 2.0, 0.5, 2.0]
    folder = write_folder(
        tmp_path, [task("a")], ["nuts", "vi"], repeats=4, metrics=metrics, references=["nuts"]
    )
    (scores,) = score_tasks(folder)
    assert texts(parameter_tables(scores)[0])["mu"]["vi"] == "±0.32 ×/2.00"
    assert scores.estimate("mean_error_nuts[mu]", "vi")[0] == pytest.approx(0.32)


@pytest.mark.parametrize("has_own_noise", [True, False], ids=["format 3", "earlier formats"])
def test_distances_within_the_noise_take_no_standing(tmp_path, has_own_noise):
    kls = {"laplace": 0.040, "gibbs": 0.059, "hmc": 0.069, "mfvi": 53.0}  # as on diabetes
    metrics = {(method, "kl_nuts"): kl * SWINGS for method, kl in kls.items()}
    metrics["nuts", "kl_nuts_floor"] = [0.035] * 5
    if has_own_noise:
        metrics |= {(method, "noise_of_kl_nuts"): [min(kl, 0.06)] * 5 for method, kl in kls.items()}
    folder = write_folder(
        tmp_path, [task("a")], ["nuts", *kls], metrics=metrics, references=["nuts"]
    )
    standings = score_tasks(folder)[0].standings("kl_nuts")
    assert [each.outcome for each in standings.values()] == ["undecided"] * 3 + ["worse"]
    assert tex(folder, "kl_nuts").count(r"\textsuperscript{$\approx$}") == 3
    assert "nearest to the posterior" not in prose(folder)


def test_exact_methods_with_few_draws_are_not_worse_and_a_narrow_one_is():
    ignoring_noise, allowing_for_it, narrow = exact_draws(3, 10, np.random.default_rng(0))
    assert ignoring_noise > 0.3 and allowing_for_it <= 0.05 and narrow == 1


def test_the_noise_of_a_distance_follows_from_that_between_halves():
    rng = np.random.default_rng(0)
    few, many = rng.normal(size=(2000, 100)), rng.normal(size=(2000, 400))

    def distance(first, second):
        return np.abs(first.mean(axis=1) - second.mean(axis=1)).mean()

    halves = [distance(*np.hsplit(draws, 2)) for draws in (few, many)]
    assert noise_of_distance(halves) == pytest.approx(distance(few, many), rel=0.05)


def test_a_run_stores_each_fits_own_noise(run, plugin):
    body = """
        rng = np.random.default_rng([problem.seed, draws])
        return Fit.from_draws(problem.model, rng.normal(size=(draws, problem.model.n_parameters)))
    """
    method = plugin("exact", body, options="draws: int")
    labels = [f"exact[draws={count}]" for count in (2000, 2001, 100)]
    typed = [label.replace("exact", method) for label in labels]
    results = run(typed, reference=labels[:1], repeats=2, debug=True)
    (scores,) = score_tasks(RunFolder(results.path))
    kl = f"kl_{labels[0]}"
    # d (d + 3) / 4n for each side
    assert scores.noise(kl, labels[2]) == pytest.approx(2.5 / 100 + 2.5 / 2000, rel=0.5)
    w1 = f"wasserstein_{labels[0]}"
    assert scores.noise(w1, labels[2]) > scores.noise(w1, labels[1]) > 0


def test_medians_across_tasks_are_over_the_same_tasks(tmp_path):
    """`easy` runs only where every method does well."""
    fits = {(label, "easy", r): {"status": "unsupported"} for label in "bc" for r in range(5)}
    kls = {"easy": 0.1, "near": 0.5, "far": 2.0}
    metrics = {
        (method, metric): [value] * 5
        for method, value in kls.items()
        for metric in ("kl_nuts", "wasserstein_nuts")
    }
    tasks = [task(label, hidden=[]) for label in "abc"]
    folder = write_folder(
        tmp_path, tasks, ["nuts", *kls], fits=fits, metrics=metrics, references=["nuts"]
    )
    _, by_task, cost = compose(folder).overview
    assert {method: row["Median"] for method, row in texts(by_task).items()} == {
        "near": "0.5",
        "far": "2",
        "easy": "–",
    }
    assert texts(by_task)["easy"]["a"] == "0.1"
    assert list(texts(cost)) == ["near", "far"] and cost.notes[0].endswith("each task: easy.")
    assert "near comes nearest" in prose(folder)


def test_underfitting_depends_on_the_fit_alone(run, plugin):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 200)
    pd.DataFrame({"x": x, "y": 3 * x + np.sin(4 * x)}).to_csv("wavy.csv", index=False)

    def marked(methods):
        results = run(methods, None, data="wavy.csv", target="y", debug=True)
        (scores,) = score_tasks(RunFolder(results.path))
        return sorted(scores.underfitting)

    flat = plugin("flat")
    assert marked(["linear", flat]) == marked(["linear", flat, "gp"]) == marked([flat]) == ["flat"]


def test_the_plain_error_is_that_of_least_squares_or_of_the_mean():
    rng = np.random.default_rng(0)

    def error(inputs, rows, slope):
        x = rng.normal(1e6, 1e3, (rows, inputs))
        y = slope * x[:, 0] + rng.normal(0, 2, rows)
        return plain_error(harness.Task.cross_validate(x, y, harness.Repeat()))

    assert error(3, 3000, slope=1) == pytest.approx(2, rel=0.07)
    assert error(150, 200, slope=0) == pytest.approx(2, rel=0.2)  # where least squares overfits


@pytest.mark.parametrize("repeats", [5, 30])
def test_standard_errors_and_tests_hold_on_fresh_tables(repeats):
    true_sd, _, printed, false_losers = fresh_tables(repeats, 200, np.random.default_rng(0))
    assert true_sd == pytest.approx(np.sqrt(0.5 / 300), rel=0.15)  # 0.041
    assert printed == pytest.approx(true_sd, rel=0.15)
    assert false_losers <= 0.07


def test_thirty_repeats_of_a_table_are_hardly_surer_than_five(run, plugin):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"])
    table.to_csv("t.csv", index=False)
    results = run(plugin("flat"), None, data="t.csv", target="y", repeats=30, debug=True)
    folder = RunFolder(results.path)
    by_row = (table["y"] / table["y"].std()) ** 2 / 2
    assert score_tasks(folder)[0].estimate("nll", "flat")[1] == pytest.approx(by_row.sem(), rel=0.3)
    assert "allowing for the test rows that they share" in tex(folder)


@pytest.mark.parametrize("repeats", [1, 5, 7, 30])
def test_the_rows_that_repeats_share_are_worked_out_for_earlier_formats(repeats):
    manifest = RunFolder(Path(__file__).parents[1] / "compat/v2/run").manifest
    manifest.repeats = repeats
    manifest.tasks = [task("t", n_train=240, n_test=60, shares_rows=True)]
    tested = [split_rows(300, index, 0, Dependence())[1] for index in range(repeats)]
    migrated = manifest_of_today(manifest).tasks[0].shared_test_rows
    assert migrated == pytest.approx(shared_test_rows(tested), abs=1e-9)
