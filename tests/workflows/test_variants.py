"""Grids, tuning, sweeps and the table for a paper."""

import io
import json
import os

import numpy as np
import pandas as pd
import pytest

import harness
from harness.cli import app
from harness.plugins.select import select

INFLATED = "sd *= inflate"


def test_a_grid_gives_one_row_a_combination_named_as_if_typed():
    chosen = select("method", "nuts[draws=grid(10, 20),chains=2,target_accept=grid(.8,.9)],gp")
    assert [each.label for each in chosen][:2] == [
        "nuts[draws=10,chains=2,target_accept=.8]",
        "nuts[draws=10,chains=2,target_accept=.9]",
    ]
    assert [each.options.get("draws") for each in chosen] == [10, 10, 20, 20, None]


@pytest.mark.parametrize(
    ("kind", "typed", "words"),
    [
        ("method", "nuts[draws=grid()]", "one or more different values"),
        ("method", "nuts[draws=tune(5,5)]", "one or more different values"),
        ("method", "nuts[draws=tune(5,many)]", "takes int"),
        ("task", "collinear[rho=tune(0,0.5)]", r"write grid\(0,0.5\)"),
        ("method", "nuts[{}]".format(",".join(f"{o}=grid(1,2,3,4,5,6)" for o in "abcde")), "7,776"),
    ],
)
def test_wrong_values_are_refused_before_any_work(kind, typed, words):
    with pytest.raises(harness.InputError, match=words):
        select(kind, typed)


def test_tuning_chooses_on_training_rows_and_stores_its_choice(run, plugin):
    body = f"assert inflate != 7, 'seven'\n{INFLATED}"
    path = plugin("mine", body, options="inflate: float = 1.0")
    results = run([f"{path}[inflate=tune(0.1,7,1,10)]", path], repeats=2)
    tuned, plain = (results.fits.query("method != 'truth'")[start::2] for start in (0, 1))
    assert [json.loads(each) for each in tuned.tuned] == [{"inflate": 1}] * 2
    assert "passed over 1" in tuned.message.iloc[0] and set(plain.tuned) == {""}
    assert np.ptp(results.table("nll")[:2]) == 0
    assert "uses the test rows" in results._repr_html_()


def test_tuning_never_predicts_a_row_that_it_trained_on(plugin):
    body = "if len(problem.y) < 50: return Fit(predict=lambda x: unseen(x, problem.x, inflate))"
    top = """
    def unseen(x, seen, inflate):
        assert not np.isin(x, seen).any() and len(x) + len(seen) == 50
        return Normal(np.zeros(len(x)), inflate)
    """
    path = plugin("mine", body, top=top, options="inflate: float = 1.0")
    fit = harness.fit(f"{path}[inflate=tune(0.01,2)]", harness.problem("collinear"))
    assert (fit.chosen, fit.note) == ({"inflate": 2}, "")


def test_fewer_training_rows_are_nested_and_leave_the_test_rows(run):
    results = run("linear", "diabetes[n_train=grid(30,120,none)]", repeats=2)
    crps = results.table().loc["linear"]
    assert crps.is_monotonic_decreasing and len(crps) == 3
    (axes,) = results.plot("sweep-n-train", metric="rmse").axes
    assert axes.lines[0].get_xdata().tolist() == [30, 120, 353]
    assert axes.lines[0].get_ydata() == pytest.approx(results.table("rmse").loc["linear"])
    with pytest.raises(harness.InputError, match="from 2 to 353"):
        run("linear", "diabetes[n_train=354]")


def test_a_users_table_takes_several_sizes(run, workspace):
    x = np.random.default_rng(0).normal(size=(100, 2))
    pd.DataFrame({"a": x[:, 0], "y": x.sum(axis=1)}).to_csv("mine.csv", index=False)
    results = run("linear", None, data="mine.csv", target="y", n_train=[10, 40])
    assert list(results.table()) == ["mine[n_train=10]", "mine[n_train=40]"]
    assert results.plot("sweep-n-train").axes[0].get_title() == "mine"
    (task, _) = json.loads((results.path / "run.json").read_text())["tasks"]
    assert (task["n_train"], task["sampled_from"]) == (10, pytest.approx(80, abs=12))


def test_a_methods_variants_are_swept_tabled_and_joined(run, plugin, workspace, capsys):
    plugin("mine", INFLATED, options="inflate: float = 1.0")
    (workspace / "my.toml").write_text(
        'methods = ["./mine.py[inflate=grid(0.5,1,2)]"]\ntasks = ["collinear[n_test=100]"]\n'
        '[[sweeps]]\noption = "inflate"\nmetric = "nll"\n'
        '[[also]]\nmethods = ["linear"]\ntasks = ["collinear[n_test=100]"]\nrepeats = 1\n'
    )
    results = run(None, None, study="my.toml", repeats=3, out="out")
    assert results.fits.method.tolist().count("linear") == 1
    nll, (axes,) = results.table("nll").iloc[:, 0], results.plot("sweep-1-nll-inflate").axes
    assert np.array(axes.lines[0].get_data()) == pytest.approx(np.array([[0.5, 1, 2], nll[:3]]))
    assert 3 in [len(line.get_xdata()) for line in results.plot("trade-offs").axes[0].lines]

    def table(*words, metric="log_likelihood"):
        names = ["--rename", "mine[inflate=1]==Ours,collinear[n_test=100]=Line & more"]
        app(["table", "out", "--metric", metric, *names, *words], standalone_mode=False)
        return capsys.readouterr().out

    csv = pd.read_csv(io.StringIO(table("--format", "csv")), index_col=0)
    assert csv.loc["'=Ours", "Line & more"] == pytest.approx(-nll["mine[inflate=1]"])
    tex = table("--format", "tex", "--label", "tab:main")
    assert all(part in tex for part in (r"\label{tab:main}", r"Method & Line \& more", "=Ours & "))
    assert "| Method | Line \\& more |" in table()
    with pytest.raises(harness.InputError, match="mean 'linear'"):
        table("--rename", "lineal=L")
    with pytest.raises(harness.InputError, match="mean 'nll'"):
        table(metric="nl")


def test_a_tasks_problem_is_what_a_run_gives_the_method(run, plugin, workspace):
    path = plugin(
        "mine", f"np.savez(r'{workspace}/seen', x=problem.x, y=problem.y, s=problem.seed)"
    )
    run(path, "diabetes[n_train=50]", seed=4, repeats=2)
    seen, problem = (
        np.load("seen.npz"),
        harness.problem("diabetes[n_train=50]", repeat=1, seed=4, method=path),
    )
    assert np.array_equal(seen["x"], problem.x) and np.array_equal(seen["y"], problem.y)
    assert seen["s"] == problem.seed


def test_debugging_fits_in_this_process_and_prints_the_traceback(run, plugin, capsys):
    results = run(plugin("mine", "print('process', os.getpid())\n1 / 0"), debug=True)
    out, err = capsys.readouterr()
    assert out == f"process {os.getpid()}\n" and "Traceback" in err and "1 / 0" in err
    assert results.fits.status.tolist() == ["error", "ok"]


def test_an_import_within_a_fit_counts_as_start_up(run, plugin, workspace):
    (workspace / "heavy.py").write_text("import time\ntime.sleep(1)")
    fits = run(plugin("mine", "import heavy"), debug=False).fits
    assert fits.startup_seconds[0] >= 1 > fits.seconds[0]
