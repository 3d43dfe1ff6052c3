"""Further repeats for open standings: which are made, what they score, and how they are kept."""

import numpy as np
import pytest

import harness
from harness.report.content.common.scores import score_tasks
from harness.report.content.comparison.further_notes import further_notes
from harness.report.render.summary_csv import summary_rows
from harness.results.storage.folder import RunFolder
from harness.workflows.run.further import rounds
from harness.workflows.run.further.budget import Account, Budget, Price
from tests.results.merging import merged

FIT = ["task", "method", "repeat"]
OPEN = {"tasks": "collinear", "reference": "linear", "repeats": None}
OWN_TASK = '''"""Fresh rows, as far as `seed` is fresh."""
import numpy as np
from harness import Model, Task
def make(repeat):
    rng = np.random.default_rng({seed})
    x = rng.normal(size=(60, 2))
    y = x.sum(axis=1) + rng.normal(size=60)
    return Task(x_train=x[:20], y_train=y[:20], x_test=x[20:], y_test=y[20:], model=Model(inputs=2))
'''


def scores_of(results):
    return score_tasks(RunFolder(results.path))[0]


def test_only_open_standings_get_the_scores_that_more_repeats_would_give(run):
    results = run("linear,laplace,gp", **OPEN)
    further = results.further.set_index(FIT)["value"]
    assert set(results.further["method"]) == {"linear", "gp"}
    assert results.fits["repeat"].max() == results.metrics["repeat"].max() == 4

    scores = scores_of(results)
    count = 5 + sum(results.further["method"] == "gp")
    assert count in (10, 20, 40) and f"gp {count} (" in further_notes(scores)[0]
    rows = {row["method"]: row for row in summary_rows(scores) if row["metric"] == "crps"}
    assert [rows[method]["repeats_tested"] for method in ("laplace", "gp")] == [5, count]
    assert rows["gp"]["tested_against"] == "linear"

    exactly = run("linear,gp", **OPEN | {"repeats": 7})
    assert exactly.further.empty and scores_of(exactly).task.ladder is None
    crps = exactly.metrics.query("metric == 'crps' and repeat > 4 and method != 'truth'")
    assert further[list(crps.set_index(FIT).index)].tolist() == pytest.approx(
        crps["value"].tolist()
    )


def test_a_reference_with_options_is_still_what_the_others_are_tested_against(run):
    results = run("linear[degree=1],tagi", "collinear", reference="linear", repeats=3)
    rows = [row for row in summary_rows(scores_of(results)) if row["metric"] == "crps"]
    (tagi,) = [row for row in rows if row["method"] == "tagi"]
    assert tagi["tested_against"] == "linear[degree=1]"
    assert scores_of(results).contest("crps").reference == "linear[degree=1]"


def test_workers_the_cache_and_the_order_change_nothing(run):
    first = run("linear,gp", **OPEN, debug=False).further
    again = run("gp,linear", **OPEN, debug=False, jobs=2).further
    assert len(first) and again["cached"].all()
    assert again.drop(columns="cached").equals(first.drop(columns="cached"))


def test_merged_runs_keep_their_further_repeats(run):
    without = run("linear,laplace", **OPEN | {"repeats": 5})
    with_further = run("linear,gp", **OPEN)
    folder = merged(without.path, with_further.path, with_further.path)
    assert len(folder.table("further")) == len(with_further.further)
    assert folder.manifest.tasks[0].ladder.methods == ["gp"]
    standing = score_tasks(folder)[0].standings("crps")["gp"]
    assert standing.repeats == scores_of(with_further).standings("crps")["gp"].repeats > 5


def test_a_table_or_a_plugin_of_unknown_cost_keeps_one_look(run, plugin):
    results = run(["linear", plugin("mine")], **OPEN)
    assert results.further.empty and scores_of(results).task.ladder is None
    folds = run("linear,laplace", **OPEN | {"tasks": "diabetes[n_train=30]"})
    assert scores_of(folds).task.ladder is None


def test_a_default_table_gets_a_second_shuffle(run, monkeypatch):
    monkeypatch.setattr("harness.workflows.run.further.choice._LEAST_CHANCE", 0)
    on_table = OPEN | {"tasks": "diabetes"}
    looked = scores_of(run("linear,gp", **on_table))
    assert looked.task.ladder.shares == {5: 0.5, 10: 0.5}

    crps = scores_of(run("linear,gp", **on_table | {"repeats": 10})).by_repeat("crps")
    log_ratios = np.log(crps["gp"] / crps["linear"])
    standing = looked.standings("crps")["gp"]
    assert standing.repeats == 10 and standing.excess == pytest.approx(log_ratios.mean())


def test_an_account_pays_only_for_its_own_fits():
    mine = Price(Account(method="mine"), 1000)
    budget = Budget([mine] * 25 + [Price(Account(), 1e9)])
    assert budget.affords([mine.times(5)]) and not budget.affords([mine.times(6)])
    budget.pay([mine])
    assert not budget.affords([mine.times(5)])


@pytest.mark.parametrize(
    ("seed", "note"),
    [
        ("repeat.seed", None),
        ("repeat.index % 5", "same data"),
        ("range(5)[repeat.index]", "IndexError"),
    ],
)
def test_a_users_task_gets_one_more_look_if_it_has_the_data(
    run, workspace, monkeypatch, seed, note
):
    monkeypatch.setattr("harness.workflows.run.further.budget.SHARE", 100)
    monkeypatch.setattr("harness.workflows.run.further.choice._LEAST_CHANCE", 0)
    (workspace / "own.py").write_text(OWN_TASK.format(seed=seed))
    results = run("linear,gp", **OPEN | {"tasks": "./own.py"})
    if note:
        assert results.further.empty and note in scores_of(results).task.notes[-1]
    else:
        assert sorted(set(results.further["repeat"])) == [5, 6, 7, 8, 9]


def test_a_failed_further_fit_ends_the_looks_and_is_reported(run, plugin, monkeypatch, workspace):
    monkeypatch.setattr("harness.workflows.run.further.budget.SHARE", 100)
    monkeypatch.setattr("harness.workflows.run.further.choice._LEAST_CHANCE", 0)
    body = """
        with open("count", "a") as file:
            file.write(".")
        count = os.path.getsize("count")
        assert count != 7
        weights = np.linalg.lstsq(problem.x, problem.y)[0]
        return Fit(predict=lambda x: Normal(x @ weights + count % 2, 1.0))
    """
    results = run(["linear", plugin("mine", body)], **OPEN)
    mine = results.further.query("method == 'mine'")
    assert len(mine) == 5 and np.isnan(mine["value"]).sum() == 1
    scores = scores_of(results)
    assert scores.standings("crps")["mine"].repeats == 5
    assert further_notes(scores)[0].startswith("1 further fit had no score")


def test_an_interruption_keeps_the_run_and_the_same_command_carries_on(run, monkeypatch):
    def interrupted(*arguments):
        yield next(finished_fits(*arguments))
        raise KeyboardInterrupt

    finished_fits = rounds.finished_fits
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rounds, "finished_fits", interrupted)
        run("linear,gp", **OPEN, out="out")
    assert len(harness.load("out").further) == 1 and not RunFolder("out").manifest.complete
    assert len(run("linear,gp", **OPEN, out="out").further) >= 10
