"""Tasks with a stored reference, from `run` to the run folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.base.errors import InputError
from harness.report.render.write import write_report
from harness.results.accuracy import read_accuracy
from harness.results.merge import merge
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import open_folder

# A line with known noise, whose two weights have independent normal posteriors.
LINE = '''
"""A line."""
import numpy as np
from harness import Model, Noise, Task

X = np.array([[1.0, 0.0], [0.0, 1.0]] * 3)
Y = np.array([1.0, -2.0] * 3)

def exact(rng, n):
    return {{"weights": rng.normal([0.75, -1.5], 0.5, (n, 2))}}

RNG = np.random.default_rng(0)

def make(repeat):
    model = Model(inputs=2, bias=False, noise=Noise.known(1.0), **{fields})
    return Task(x_train=X, y_train=Y, x_test=X, y_test=Y, model=model, reference={reference})
'''

CONJUGATE = '''
"""`collinear`, with its normal-inverse-gamma posterior."""
from dataclasses import replace
import numpy as np
from tasks.collinear import make as collinear

def make(repeat, *, noise_factor: float = 1.0):
    task = collinear(repeat, n_test=20)
    x, y = task.x_train, task.y_train
    covariance = np.linalg.inv(x.T @ x + np.eye(2) / 100)
    mean = covariance @ x.T @ y

    def exact(rng, n):
        sd = np.sqrt((1 + y @ (y - x @ mean) / 2) / rng.gamma(2 + len(y) / 2, size=n))
        weights = mean + sd[:, None] * rng.multivariate_normal([0, 0], covariance, n)
        return {"weights": weights, "noise_sd": noise_factor * sd}

    return replace(task, reference=exact)
'''

SAMPLER = '''
"""Draws of the line's posterior."""
import numpy as np
from harness import Fit

def fit(problem, *, shift: float = 0.0, sd: float = 0.5, warns: bool = False):
    draws = np.random.default_rng(problem.seed).normal([0.75, -1.5 + shift], sd, (4, 500, 2))
    return Fit.from_draws(
        problem.model,
        draws,
        evaluations=3000,
        diagnostics={"warmup_evaluations": 1000},
        converged=not warns,
    )
'''


@pytest.fixture
def line(workspace):
    (workspace / "mine.py").write_text(SAMPLER)

    def write(reference="exact", **fields):
        (workspace / "line.py").write_text(LINE.format(reference=reference, fields=fields))
        return "./line.py"

    return write


def metrics_of(results, method):
    rows = results.metrics[(results.metrics["method"] == method) & (results.metrics["repeat"] == 0)]
    return dict(zip(rows["metric"], rows["value"], strict=True))


def test_fits_are_judged_stored_and_read_back(run, line, plugin):
    methods = ["./mine.py", "./mine.py[shift=0.5]", "./mine.py[shift=0.5,warns=true]"]
    results = run([*methods, "./mine.py[sd=0]", plugin("no_draws")], line(), repeats=3)
    fits = results.fits[results.fits["repeat"] == 0].set_index("method")
    # Chains that never move have no R-hat, so the harness warns for the method.
    assert fits["posterior_verdict"].tolist() == ["accurate", "silent", "flagged", "flagged", ""]
    reasons = fits["posterior_reason"].tolist()
    assert reasons[1].startswith("The draws of 'weights[1]' are too high")
    assert reasons[3].startswith("Every draw of 'weights[0]' is 0.75")
    assert reasons[4].startswith("Not judged")

    right = metrics_of(results, "mine")
    assert right["true_ess_per_1000_gradients"] == pytest.approx(right["true_ess"] / 3)
    seconds = fits.loc["mine", "seconds"]
    assert right["true_ess_per_second"] == pytest.approx(right["true_ess"] / seconds)
    shifted = metrics_of(results, "mine[shift=0.5]")
    assert shifted["mean_error_truth[weights[1]]"] == pytest.approx(1, abs=0.07)
    assert shifted["kl_truth"] == pytest.approx(0.5, abs=0.07)
    # E[θ²] is 1.25 in place of 2.5, and Var[θ²] is 4 m² s² + 2 s⁴.
    assert shifted["squared_bias"] == pytest.approx(1.25**2 / 2.375, rel=0.1)

    folder = RunFolder(results.path)
    truth = folder.manifest.tasks[0].truth
    assert (truth.draws, truth.is_exact) == (100_000, True)
    assert truth.means["weights[1]"] == pytest.approx(-1.5, abs=0.01)
    pooled = read_accuracy(folder, "line", "mine")
    assert pooled.compared == ["weights[0]", "weights[1]", "log density"]
    assert pooled.true_ess.low < 2000 < pooled.true_ess.high
    assert pooled.curve["evaluations"][-3:].tolist() == [1500, 2000, 3000]
    assert pooled.curve["true_ess"][-1] > 8 * pooled.curve["true_ess"][0]
    biased = read_accuracy(folder, "line", "mine[shift=0.5]")
    assert np.ptp(np.log(biased.curve["true_ess"])) < 0.5
    assert biased.picture.worst == "weights[1]"
    assert biased.picture.draws["weights[1]"].mean() == pytest.approx(-1, abs=0.1)
    assert biased.picture.ranks.sum(axis=1).tolist() == [500] * 4
    assert read_accuracy(folder, "line", "no-draws") is None


def test_a_network_with_unknown_noise_is_judged_by_it_too(run, workspace):
    (workspace / "conjugate.py").write_text(CONJUGATE)
    fits = run("linear", "./conjugate.py,./conjugate.py[noise_factor=1.2]").fits
    assert fits["posterior_verdict"].tolist() == ["accurate", "", "silent", ""]  # and the truth's
    assert "'noise_sd' are too low" in fits["posterior_reason"][2]


def test_a_changed_reference_is_scored_again_without_a_new_fit(run, line):
    first = run("./mine.py", line(), debug=False)
    moved = "lambda rng, n: {'weights': exact(rng, n)['weights'] + 1}"
    second = run("./mine.py", line(moved), debug=False)
    assert second.fits["cached"].tolist() == [True]
    verdicts = [each.fits["posterior_verdict"].item() for each in (first, second)]
    assert verdicts == ["accurate", "silent"]
    with (
        pytest.raises(InputError, match="cannot be paired"),
        open_folder("both", command="", overwrite=False) as writer,
    ):
        merge([RunFolder(first.path), RunFolder(second.path)], writer)


def test_merging_keeps_every_methods_accuracy_and_overwriting_leaves_none_behind(run, line):
    task = line("exact(np.random.default_rng(0), 500)")
    methods = {"mine": "./mine.py", "mine[shift=1]": "./mine.py[shift=1]"}
    folders = [RunFolder(run(method, task).path) for method in methods.values()]
    with open_folder("both", command="", overwrite=False) as writer:
        merge(folders, writer)
        writer.publish()
    merged = RunFolder("both")
    for label, folder in zip(methods, folders, strict=True):
        expected = read_accuracy(folder, "line", label).true_ess
        assert read_accuracy(merged, "line", label).true_ess == expected
    few_draws = read_accuracy(merged, "line", "mine")
    assert few_draws.true_ess.is_lower_bound
    assert few_draws.true_ess.value <= few_draws.ceiling <= 500
    assert "500 draws are worth" in " ".join(merged.manifest.tasks[0].notes)

    run("linear", out="both", overwrite=True)
    assert not list(merged.path.rglob("accuracy-*"))


def test_a_program_without_rows_says_which_names_were_compared(run, workspace):
    rng = np.random.default_rng(0)
    table = {"a": rng.normal(size=2000), "one": rng.choice([1, 0.9999999], 2000), "other": np.nan}
    pd.DataFrame(table).to_csv(workspace / "draws.csv", index=False)
    (workspace / "pair.py").write_text(
        '"""Two normals."""\n'
        "import numpyro\n"
        "from harness import Model, Task\n"
        "def program():\n"
        "    numpyro.sample('a', numpyro.distributions.Normal())\n"
        "    numpyro.sample('b', numpyro.distributions.Normal())\n"
        "    numpyro.deterministic('one', 1.0)\n"
        "def make(repeat):\n"
        "    return Task(model=Model.from_numpyro(program), reference='draws.csv')\n"
    )
    (workspace / "iid.py").write_text(
        '"""Exact."""\n'
        "import numpy as np\n"
        "from harness import Fit\n"
        "def fit(problem):\n"
        "    return Fit.from_draws(problem.model, np.random.default_rng(1).normal(size=(999, 2)))\n"
    )
    results = run("./iid.py", "./pair.py", repeats=2)
    assert results.fits["posterior_verdict"].tolist() == ["accurate"] * 2
    assert "true_ess_per_1000_gradients" not in metrics_of(results, "iid")
    folder = RunFolder(results.path)
    notes = " ".join(folder.manifest.tasks[0].notes)
    for said in (
        "in the model: other",
        "not compared: one",
        "in the file: b",
        "log density is not",
    ):
        assert said in notes
    pooled = read_accuracy(folder, "pair", "iid")
    assert (pooled.compared, pooled.fits) == (["a"], 1)  # both repeats gave the same draws
    assert pooled.per_1000_gradients is None


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("{'w': RNG.normal(size=(500, 2))}", "has 'w', and the model has 'weights'"),
        ("{'weights': RNG.normal(size=(500, 3))}", r"shape \(500, 3\), but the model's needs"),
        ("exact(RNG, 20)", "has 20 draws, too few"),
        ("{'weights': np.ones((500, 2))}", r"weights\[1\] is the same in every draw"),
        ("{'weights': np.full((500, 2), np.nan)}", "'weights' is nan in draw 0"),
        ("lambda rng, n: exact(rng, 500)", "must give n draws"),
        ("lambda rng, n: rng.normal(size=(n, 2))", "must return a dict"),
        ("lambda rng, n: 1 / 0", "failed: .*ZeroDivisionError"),
    ],
)
def test_an_unusable_reference_is_refused_before_any_fit(run, line, reference, message):
    with pytest.raises(InputError, match=f"Task 'line'.*{message}"):
        run("./mine.py", line(reference))


def test_a_network_with_hidden_layers_takes_no_reference(run, line):
    with pytest.raises(InputError, match="mirrored modes"):
        run("./mine.py", line(hidden=(2,)))


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_fits_of_earlier_formats_get_the_new_columns(release):
    fits = harness.load(Path(__file__).parents[1] / "compat" / release / "run").fits
    assert fits["evaluations"].isna().all()
    assert set(fits["posterior_verdict"]) == {""}


def test_on_the_eight_schools_a_method_far_from_the_truth_is_worse(run, plugin):
    far = plugin("far", "return Fit.from_draws(problem.model, np.random.normal(0, 0.1, (999, 10)))")
    exact = plugin(
        "exact",
        """
        from harness import Repeat
        from tasks.eight_schools import make
        named = make(Repeat()).reference(np.random.default_rng(problem.seed), 1000)
        return Fit.from_draws(problem.model, named)
        """,
    )
    results = run([exact, far], "eight-schools", repeats=5)
    write_report(RunFolder(results.path), results.path, [])
    standings = pd.read_csv(results.path / "summary.csv").set_index(["method", "metric"]).standing
    for metric in ("true_ess", "parameter_distance_truth"):
        assert standings["far", metric] == "worse"
        assert standings["exact", metric] != "worse"
