import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness import InputError
from harness.cli import app


def means(results):
    return results.metrics.groupby(["method", "metric"]).value.mean()


def write_table(name="table.csv", scale_x=1, scale_y=1, rows=400):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    y = x @ [1, 2] + rng.normal(size=rows)
    frame = pd.DataFrame({"a": scale_x * x[:, 0], "b": x[:, 1], "y": scale_y * y})
    frame.to_csv(name, index=False)
    return frame


def test_scores_equal_those_computed_by_hand(run, plugin):
    results = run(plugin("fixed", "mean, sd = 0.5, 2.0"), "collinear[n_test=100]")
    (data,) = Path(results.path, "points").glob("*/0.npz")
    y, found = np.load(data)["test/y"], means(results)["fixed"]
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean((y - 0.5) ** 2)))
    assert found["nll"] == pytest.approx(-stats.norm(0.5, 2).logpdf(y).mean())
    assert found["coverage"] == np.mean(np.abs(y - 0.5) <= 2 * stats.norm.ppf(0.95))
    regions = results.regions.query("method == 'fixed'")
    assert np.average(regions.wasserstein_truth, weights=regions.n) == pytest.approx(
        found["wasserstein_truth"]
    )


def test_units_change_no_verdict_and_shift_the_nll(run):
    write_table("plain.csv")
    write_table("scaled.csv", scale_x=1000, scale_y=1000)
    plain, scaled = (run("linear", None, data=f, target="y") for f in ("plain.csv", "scaled.csv"))
    first, second = means(plain)["linear"], means(scaled)["linear"]
    assert second[["anees", "coverage"]].tolist() == pytest.approx(
        first[["anees", "coverage"]].tolist()
    )
    assert second["nll"] - first["nll"] == pytest.approx(6.9078, abs=1e-4)
    assert scaled.regions.anees.tolist() == pytest.approx(plain.regions.anees.tolist())


def test_the_pooled_map_counts_each_row_once_and_answers_lookups(run):
    frame = write_table()
    results = run("linear", None, data="table.csv", target="y", repeats=7)
    pooled = results.regions.query("map == 'pooled'")
    assert pooled.n.sum() == 400
    assert pooled["repeat"].isna().all()
    found = harness.load(results.path).lookup(frame[["b", "a"]].rename(columns=str.upper))
    assert found.region.value_counts().sort_index().tolist() == pooled.n.tolist()
    assert results.lookup({"a": [99.0], "b": [0.0]}).verdict.tolist() == ["outside"]


def test_inference_is_compared_only_on_the_same_model(run):
    results = run("linear,perceptron,gp,linear[degree=2]", reference="gp,linear")
    found = means(results)
    assert found["perceptron", "kl_linear"] < 0.05
    assert ("linear", "kl_linear_floor") in found
    assert ("linear[degree=2]", "wasserstein_gp") in found
    assert ("linear[degree=2]", "wasserstein_linear") not in found
    assert ("gp", "weight_coverage") not in found


def test_a_mistake_that_only_some_models_reveal_is_an_error(plugin, capfd, without_figures):
    typo = plugin("typo", "if problem.y.ndim > 1 or problem.y.min() == 0: problem.modle")
    words = ["run", "--methods", typo, "--tasks", "arm[n_test=50],counts[n_test=50]"]
    status = app([*words, "--repeats", "1", "--debug", "--out", "out"], standalone_mode=False)
    assert status == 1
    assert "no attribute 'modle' (typo.py, line" in " ".join(capfd.readouterr().out.split())
    assert harness.load("out").fits.query("method == 'typo'").status.tolist() == ["error"] * 2


def test_the_examples_decline_what_they_cannot_do(run):
    examples = Path(__file__).parents[2] / "examples"
    files = [examples / "bootstrap.py", examples / "scikit_learn.py", *examples.rglob("method.py")]
    fits = run(files, "arm[n_test=50]").fits.query("method != 'truth'")
    assert fits.status.tolist() == ["unsupported"] * 3


def test_a_plugin_that_knows_only_regression_is_not_applicable_to_labels(run, plugin):
    fits = run(plugin("mean"), "diabetes,breast-cancer").fits
    assert fits.status.tolist() == ["ok", "unsupported"]
    assert "Bernoulli" in fits.message[1]


def test_a_plugin_cannot_report_its_own_scores(run, plugin):
    body = "return Fit(predict=lambda x: Normal(0 * x[:, 0], 1), diagnostics={'rmse': 0, 'k': 2})"
    found = means(run(plugin("vain", body)))["vain"]
    assert found["rmse"] > 1
    assert (found["reported_rmse"], found["k"]) == (0, 2)


def test_reference_intervals_are_shared_by_all_methods(run):
    methods = "gp,linear[degree=4],linear"
    results = run(methods, "quartic[n_test=1000]", reference="gp,linear", partition="reference")
    sizes = results.regions.groupby("method").n.apply(tuple)
    assert len(set(sizes)) == 1
    assert len(sizes.iloc[0]) >= 2
    assert min(sizes.iloc[0]) >= 200


@pytest.mark.parametrize("name", ["NA", "None", "=1+1", "a|b", "[red]"])
def test_awkward_names_load_back(run, plugin, name):
    write_table(rows=50).rename(columns={"a": name}).to_csv(f"{name}.csv", index=False)
    results = run([plugin(name)], None, data=f"{name}.csv", target="y")
    assert results.fits[["task", "method"]].to_numpy().tolist() == [[name, name]]
    assert set(results.bounds.feature) == {name, "b"}
    assert len(results.lookup({name: [0.0], "b": [0.0]}, task=name, method=name)) == 1


def test_a_run_is_never_overwritten_unasked(run, plugin, workspace):
    run(plugin("a"), out="out")
    (workspace / "out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run(plugin("b"), out="out")
    assert "b" in set(run(plugin("b"), out="out", overwrite=True).fits.method)
    assert (workspace / "out/notes.txt").read_text() == "mine"
    (workspace / "paper").mkdir()
    (workspace / "paper/summary.md").write_text("mine")
    with pytest.raises(InputError, match="holds no run"):
        run(plugin("b"), out="paper", overwrite=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": "sofplus"}, "Did you mean 'softplus'"),
        ({"tasks": "collinear[rho=2]"}, "between -1 and 1"),
        ({"reference": "nutz"}, "Did you mean 'nuts'"),
        ({"repeats": 0}, "--repeats"),
        ({"timeout": -1}, "--timeout"),
        ({"level": 90}, "level"),
        ({"target": "y"}, "--data"),
        ({"partition": "reference"}, "--reference"),
        ({"study": "walker"}, "Did you mean 'walker2024'"),
    ],
)
def test_bad_usage_is_refused_before_any_work(run, workspace, settings, message):
    with pytest.raises(InputError, match=message):
        run("linear", **settings)
    assert not list(workspace.glob("reports/*")) + list(workspace.glob("cache/*"))


@pytest.mark.slow
def test_a_script_needs_no_main_guard(workspace):
    script = (
        "import harness\nprint(len(harness.run('linear', 'collinear', repeats=2, jobs=2).fits))"
    )
    (workspace / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["4"]
