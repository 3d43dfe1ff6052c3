from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import harness
from harness import Candidates, Fit, InputError, Model, Normal, NormalMixture, Problem, Task
from harness.cli.flags import show_folder
from harness.plugins.load import activate
from harness.scoring.comparisons.gains import labels_needed
from harness.workflows.fit_in_process import select_one
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.protocols import read_protocols
from harness.workflows.run.planning.request import Request

RULES = ["random", "variance", "diverse", "map"]


def test_the_online_nll_is_the_exact_evidence_and_a_refit_is_marked(
    plugin, capsys, without_figures
):
    task = "hinge[n_train=60,n_test=50,noise_sd=0.5]"
    Path("line.py").write_text(
        "from dataclasses import replace\nfrom harness import Model, Noise, Task, problem\n"
        f"def make(repeat):\n    p = problem({task!r})\n"
        "    model = Model(inputs=2, noise=Noise.known(0.5))\n"
        "    return Task(x_train=p.x, y_train=p.y, x_test=p.x, y_test=p.y, model=model)\n"
    )
    given = {"protocol": "online[start=10,batch=1]", "repeats": 1, "jobs": 1, "progress": False}
    results = harness.run(["linear", plugin("flat")], "./line.py", **given)
    problem = harness.problem(task)
    design = np.insert(problem.x, 0, 1, axis=1)

    def evidence(rows):
        covariance = design[:rows] @ design[:rows].T + 0.25 * np.eye(rows)
        return stats.multivariate_normal(cov=covariance).logpdf(problem.y[:rows])

    running = results.curves.query("method == 'linear' and metric == 'running_nll'")
    assert running["n_train"].tolist() == list(range(11, 61))
    assert results.table("area_nll").iloc[0, 0] == pytest.approx((evidence(10) - evidence(60)) / 50)
    assert results.table("refits").iloc[:, 0].tolist() == [0, 50]
    assert "refitted" in results.fits["message"][1]
    show_folder(results.path)
    assert "refit" in capsys.readouterr().out
    assert len(results.plot("learning-curves").axes) == 4


def test_updating_and_refitting_methods_infer_one_model(run):
    results = run("linear,gibbs", "diabetes", protocol="online[batch=200]", reference="gibbs")
    assert results.table("kl_gibbs").loc["linear"].item() < 0.1


def test_labels_have_online_curves_without_a_coverage(run):
    results = run("perceptron", "parabola[n_test=50]", protocol="online[batch=5]")
    assert len(results.plot("learning-curves").axes) == 3


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("refit", ["true", "false"])
def test_labels_that_were_not_bought_change_no_choice(rule, refit):
    x = np.random.default_rng(0).normal(size=(120, 2))
    y = 50 + np.abs(x[:, 0]) + 0.1 * x[::-1, 1]
    task = Task(x_train=x, y_train=y, x_test=x, y_test=y, model=Model(inputs=2), standardise=True)
    protocol = read_protocols(
        f"active[rule={rule},start=8,batch=8,budget=40,refit={refit}]", Path()
    )[-1]

    def bought(task):
        with activate(select_one("linear").source) as method:
            return protocol.run(method, {}, task, 1, level=0.9, shared_seed=2).bought

    rows = bought(task)
    others = np.where(np.isin(range(120), rows), y, -1000 * y)
    assert len(set(rows)) == 40
    assert bought(replace(task, y_train=others, y_test=-y)).tolist() == rows.tolist()


def choice(rule, x, fit, count, bought_x=(0.0,), errors=(np.nan,)):
    bought = Problem(x=bought_x, y=np.zeros(len(bought_x)), model=Model(inputs=1))
    known = {"fit": fit, "bought": bought, "errors": np.array(errors)}
    with activate(select_one(rule, "rule").source) as choose:
        return x[
            choose(Candidates(x=x[:, None], count=count, rng=np.random.default_rng(0), **known))
        ]


def test_variance_ignores_the_noise_and_diverse_spreads_its_batch():
    x = np.repeat([0.0, 1.0, 2.0], 20)  # places that share nothing; the first is known but noisy

    def sample_mean(at, n, rng):
        return (rng.normal(size=(3, n)) * [[0.01], [1.0], [0.7]])[at[:, 0].astype(int)]

    def predict(at):
        return NormalMixture(sample_mean(at, 400, np.random.default_rng(1)), np.where(at, 0.1, 9))

    fit = Fit(predict=predict, sample_mean=sample_mean)
    assert choice("variance", x, fit, 2).tolist() == [1, 1]
    assert choice("diverse", x, fit, 2).tolist() == [1, 2]


def test_map_buys_where_the_predictions_were_off():
    seen, fit = np.random.default_rng(0).random(80), Fit(predict=lambda x: Normal(x, 1))
    chosen = choice("map", np.linspace(0, 1, 500), fit, 30, seen, np.where(seen > 0.75, 9, 1))
    assert np.mean(chosen > 0.75) > 0.6  # at random, 0.25


@pytest.mark.slow
def test_a_rule_is_a_file_and_is_compared_with_random(workspace, capsys):
    rule = "def choose(candidates, *, sign=1):\n"
    rule += "    order = (sign * abs(candidates.x[:, 0])).argsort()\n"
    (workspace / "edge.py").write_text(rule + "    return order[: candidates.count]\n")
    protocol = "active[rule=./edge.py[sign=-1],start=4,batch=4,budget=24]"

    def run():
        task = "collinear[n_train=200,n_test=100,rho=0]"
        return harness.run("linear", task, protocol=protocol, repeats=3, jobs=1, progress=False)

    results = run()
    curves = results.curves.query("metric == 'crps'").pivot_table("value", "n_train", "method")
    assert list(curves) == ["linear/edge[sign=-1]", "linear/random"]
    assert curves.iloc[0, 0] == curves.iloc[0, 1]  # the same first rows
    areas = np.trapezoid(curves, curves.index, axis=0) / 20
    assert results.table().iloc[::-1, 0].tolist() == pytest.approx(areas)
    show_folder(results.path)
    assert f"{areas[0] / areas[1] - 1:+.1%} ±" in capsys.readouterr().out
    assert len(list(results.path.glob("figures/*_bought.png"))) == 1
    assert run().fits["cached"].all()
    (workspace / "edge.py").write_text(rule + "    return [0] * candidates.count\n")
    fits = run().fits.set_index("method").query("repeat == 0")
    assert fits["cached"]["linear/random"]
    assert "4 different positions" in fits["message"]["linear/edge[sign=-1]"]


def test_the_time_limit_covers_the_whole_stream(run, plugin):
    fits = run(
        plugin("slow", "time.sleep(0.2)"), protocol="online[batch=1]", timeout=1, debug=False
    ).fits
    assert fits["status"][0] == "timeout"


@pytest.mark.parametrize(
    ("curve", "expected"), [([3, 2, 1], 25), ([3, 1, 2], np.inf), ([1, 2, 1], 25), ([1, 1, 1], 10)]
)
def test_labels_are_counted_where_the_curve_passes_the_goal_for_good(curve, expected):
    assert labels_needed(np.array([10, 20, 30]), np.array(curve), 1.5) == expected


@pytest.mark.parametrize(
    ("protocol", "words"),
    [
        ("onlin", "Did you mean 'online'"),
        ("online,active", "one protocol"),
        ("online[rule=map]", "Unknown option 'rule'"),
        ("active[rule=varience]", "Did you mean 'variance'"),
        ("active[batch=0]", "at least 1"),
        ("active[start=50,budget=50]", "above start"),
    ],
)
def test_a_wrong_protocol_is_refused_before_any_work(protocol, words):
    with pytest.raises(InputError, match=words):
        make_plan(Request(methods="linear", protocol=protocol))


def test_a_grid_gives_one_row_a_variant():
    plan = make_plan(Request(methods="gp", protocol="active[rule=map,batch=grid(1,5)]"))
    labels = ["gp/random,batch=1", "gp/map,batch=1", "gp/random,batch=5", "gp/map,batch=5"]
    assert [row.label for row in plan.all_methods] == labels
