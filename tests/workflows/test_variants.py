import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness import InputError
from harness.report.content.common.scores import score_tasks
from harness.report.content.comparison.variants import Variants
from harness.report.content.document import compose
from harness.report.figures.comparison import sweeps
from harness.results.storage.folder import RunFolder
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.tasks.table_options import TableOptions

OWN_LINE = """
import numpy as np
from harness import Fit, Normal

def fit(problem):
    return Fit(predict=lambda x: Normal(np.zeros(len(x)), 1.0), own_model=True)
"""
PROGRAM = """
import numpyro
import numpyro.distributions as dist

def model(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, {}))
    numpyro.sample("y", dist.Normal(slope * x[:, 0], 0.5), obs=y)
"""


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    frame["y"] = frame["a"] + 0.5 * rng.normal(size=300)
    frame.to_csv(tmp_path / "line.csv", index=False)
    return {"data": tmp_path / "line.csv", "target": "y"}


def which_model(results):
    (section,) = compose(RunFolder(results.path)).comparisons
    return section


def test_priors_are_compared_in_pairs_and_a_method_that_ignores_them_is_left_out(
    run, table, tmp_path
):
    (tmp_path / "own.py").write_text(OWN_LINE)
    methods = ["linear", tmp_path / "own.py"]
    results = run(methods=methods, tasks=None, prior_sd=[0.001, 1, 2], repeats=5, **table)
    section = which_model(results)
    (sentence,) = section.paragraphs
    assert "is better than 'prior_sd=0.001'; and tied with 'prior_sd=" in sentence
    assert [column.heading for column in section.tables[0].columns] == ["Model", "linear"]
    assert section.notes == ["Left out, as the model is their own: own."]

    tasks = score_tasks(RunFolder(results.path))
    (drawing,) = sweeps.draw(tasks)
    assert len(drawing.figure.axes[0].lines) == 1


def test_the_test_of_two_variants_is_the_corrected_paired_t_test(run, table):
    results = run(methods="linear", tasks=None, prior_sd=[0.05, 1], repeats=5, **table)
    folder = RunFolder(results.path)
    contest = Variants(folder, score_tasks(folder)).contest("crps", "linear")

    crps = results.metrics.query("metric == 'crps'").pivot(
        index="repeat", columns="task", values="value"
    )
    excess = np.log(crps["line[prior_sd=0.05]"] / crps["line[prior_sd=1]"])
    error = excess.std() * np.sqrt(1 / 5 + 60 / 240)  # Nadeau and Bengio
    expected = 2 * stats.t.sf(excess.mean() / error, df=4)
    assert contest.standings["prior_sd=0.05"].p_value == pytest.approx(expected)


def test_variants_are_compared_in_the_gap_too(run, table):
    results = run(methods="linear", tasks=None, prior_sd="0.001,1", shift="gap", repeats=6, **table)
    _, in_gap = which_model(results).paragraphs
    assert "@gap, 'prior_sd=1' is better than 'prior_sd=0.001'" in in_gap


def test_tasks_with_other_rows_are_no_variants(run):
    results = run(methods="linear", tasks="collinear[rho=grid(0.1,0.9)]")
    assert compose(RunFolder(results.path)).comparisons == []


def test_two_models_of_a_table_get_the_same_folds(table, tmp_path):
    (tmp_path / "wide.py").write_text(PROGRAM.format(10))
    (tmp_path / "tight.py").write_text(PROGRAM.format(0.01))
    models = [tmp_path / "wide.py", tmp_path / "tight.py"]
    plan = make_plan(Request(table=TableOptions(model=models, **table)))
    assert [task.label for task in plan.tasks] == ["line[model=wide]", "line[model=tight]"]
    assert "--model wide.py --model tight.py" in plan.command
    wide, tight = (task.make(harness.Repeat(index=1)) for task in plan.tasks)
    assert np.array_equal(wide.test_rows, tight.test_rows)
    assert wide.model.log_prior(np.zeros(1)) == pytest.approx(stats.norm.logpdf(0, 0, 10))
    assert tight.model.log_prior(np.zeros(1)) == pytest.approx(stats.norm.logpdf(0, 0, 0.01))


def test_commas_part_models_and_a_tuple_gives_layers(table):
    plan = make_plan(Request(table=TableOptions(hidden="0, 5x5", noise="learned", **table)))
    assert [task.label for task in plan.tasks] == ["line[hidden=0]", "line[hidden=5x5]"]
    assert plan.tasks[1].make(harness.Repeat()).model.layer_shapes == ((4, 5), (6, 5), (6, 2))
    with pytest.raises(InputError, match="--prior-sd takes numbers"):
        make_plan(Request(table=TableOptions(prior_sd="1,wide", **table)))
