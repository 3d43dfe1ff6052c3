"""Shifted sets from the task to the run folder."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import harness
from harness import InputError
from harness.base.feature import Feature
from harness.base.settings import Settings
from harness.plugins.select import select
from harness.report.content.common.scores import score_tasks
from harness.results.merge import merge
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import open_folder
from harness.trust.held_out import HeldOut
from harness.trust.trust_map import trust_map
from harness.workflows.run.tasks.sources import plugin_source

TASK = '''"""A line, with sets ever further from its data."""
import numpy as np
from harness import Model, Normal, Task

def make(repeat, *, sets=1):
    rng = np.random.default_rng(repeat.seed)
    x = rng.uniform(-1, 1, 200)
    y = rng.normal(x, 0.3)
    shifted = {"odd": (np.linspace(5, 6, 10), None)}
    for step in range(1, sets + 1):
        far = rng.uniform(step, step + 1, 40)
        shifted[f"far{step}"] = (far, rng.normal(far, 0.3), {"steps": step})
    return Task(
        x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:], shifted=shifted,
        model=Model(inputs=1), standardise=True, truth=lambda x: Normal(x[:, 0], 0.3),
    )
'''
OF_DRAWS = """
    draws = np.random.default_rng(problem.seed).normal([0, 0.9, -0.7], 0.1, (50, 3))
    return Fit.from_draws(problem.model, draws)
"""


@pytest.fixture
def line(workspace):
    (workspace / "line.py").write_text(TASK)
    return "./line.py"


@pytest.fixture
def table(workspace):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.uniform(0, 9, 120), "mean": rng.normal(size=120)})
    frame["site"] = rng.choice(["north", "south", "west"], 120)
    frame["effect"] = rng.normal(frame["dose"] + 30 * frame["dose"].between(3.3, 5.7))
    frame.to_csv("trial.csv", index=False)
    return frame


def numbers(results, method, repeat=0):
    rows = results.metrics.query("method == @method and repeat == @repeat")
    return dict(zip(rows["metric"], rows["value"], strict=True))


def test_every_set_is_scored_as_its_predictions_say(run, line, plugin):
    results = run(["linear", plugin("flat")], line, reference="linear")
    frame = results.predictions("line", "linear")
    scores = numbers(results, "linear")
    assert frame["set"].value_counts().to_dict() == {"test": 160, "far1": 40, "odd": 10}
    assert np.allclose(frame["epistemic"] + frame["aleatoric"], frame["sd"] ** 2)

    far = frame[frame["set"] == "far1"]
    assert scores["rmse@far1"] == pytest.approx(np.sqrt(np.mean((far["y"] - far["mean"]) ** 2)))
    assert scores["coverage@far1"] == far["y"].between(far["low"], far["high"]).mean()
    assert np.allclose(far["mean"], far["x1"], atol=0.4)  # so it was scaled by the training rows
    both = frame[frame["set"] != "odd"]
    auroc = roc_auc_score(both["set"] == "far1", both["epistemic"])
    assert scores["shift_auroc@far1"] == pytest.approx(auroc)
    of_truth = -stats.norm.logpdf(far["y"], far["x1"], 0.3).mean()
    assert numbers(results, "truth")["nll@far1"] == pytest.approx(of_truth)
    assert numbers(results, "flat")["wasserstein_linear@far1"] > 1

    assert frame[frame["set"] == "odd"]["y"].isna().all()
    assert {"width@odd", "epistemic@odd", "shift_auroc@odd"} <= scores.keys()
    assert not {"nll@odd", "coverage@odd", "rmse@odd"} & scores.keys()
    assert results.predictions("line", "flat")["epistemic"].isna().all()
    verdicts = results.shifted.set_index(["method", "set"])["verdict"]
    assert verdicts["flat", "far1"] == "rejected"
    assert verdicts["flat", "odd"] == ""
    assert results.table("mse@far1").loc["linear", "line"] == pytest.approx(
        scores["rmse@far1"] ** 2
    )


def test_a_further_set_refits_only_what_holds_no_draws(run, line, plugin):
    methods = [plugin("draws", OF_DRAWS), plugin("flat")]
    first = run(methods, line, debug=False)
    more = run(methods, f"{line}[sets=2]", debug=False)
    cached = more.fits.set_index("method")["cached"]
    assert cached["draws"]
    assert not cached["flat"]
    fewer = run(methods, f"{line}[sets=0]", debug=False)
    assert fewer.fits.query("method != 'truth'")["cached"].all()
    afresh = run(methods, f"{line}[sets=2]")
    for method in ("draws", "flat"):
        assert numbers(first, method).items() <= numbers(more, method).items()
        assert numbers(more, method) == numbers(afresh, method)


def test_one_fit_serves_all_sets_and_sees_none_of_them(run, table, plugin):
    spy = plugin("spy", "np.savez(f'seen{len(os.listdir())}', x=problem.x, y=problem.y)")

    def seen_with(frame):
        frame.to_csv("trial.csv", index=False)
        results = run(spy, None, data="trial.csv", target="effect", shift="gap:dose")
        (path,) = results.path.parent.parent.glob("seen*")
        with np.load(path) as file:
            seen = pd.DataFrame(np.column_stack([file["x"], file["y"]]))
        path.unlink()
        return seen, results.predictions("trial", "spy").query("set == 'gap'")

    seen, gap = seen_with(table)
    is_shifted = table["dose"].between(gap["dose"].min() - 1e-9, gap["dose"].max() + 1e-9)
    assert is_shifted.sum() == len(gap) == 40
    changed = table.copy()
    changed.loc[is_shifted, ["mean", "effect"]] *= -100
    changed.loc[is_shifted, "site"] = "west"
    assert seen_with(changed)[0].equals(seen)

    # A label that only the shifted rows have is a column of zeros, which tells a method nothing.
    changed.loc[is_shifted, "site"] = "yonder"
    with_new_label, _ = seen_with(changed)
    assert not with_new_label.pop(5).any()
    assert np.array_equal(with_new_label, seen)


def test_a_users_table_records_each_gap_and_merges(run, table, plugin, printed_by):
    given = {"data": "trial.csv", "target": "effect", "shift": "gap", "repeats": 3}
    first = run("linear", None, **given)
    assert first.shifted["input"].tolist() == ["dose", "mean", "dose"]
    assert first.shifted["verdict"][0] == "rejected"
    frame = first.predictions("trial", "linear", repeat=2)
    assert list(frame)[:6] == ["set", "dose", "mean (input)", "site", "y", "mean"]
    assert set(frame["site"]) == {"north", "south", "west"}
    rows = {"dose": [4.5, 2.0], "mean": [0.0, 0.0], "site": ["west", "west"]}
    is_outside = first.lookup(rows, repeat=0)["verdict"] == "outside"
    assert is_outside.tolist() == [True, False]

    second = run(plugin("flat"), None, **given)
    with open_folder("both", command="", overwrite=False) as writer:
        merge([RunFolder(first.path), RunFolder(second.path)], writer)
        writer.publish()
    both = harness.load("both")
    assert len(both.shifted) == 6
    assert both.predictions("trial", "linear", repeat=2).equals(frame)
    assert "NLL@gap" in printed_by("table both --metric nll@gap --format tex")
    with pytest.raises(InputError, match="holds labels"):
        run("linear", None, **given | {"shift": "gap:site"})


def test_a_protocols_last_fit_is_scored_on_the_sets(run, line):
    results = run("linear", line, protocol="online[batch=10]")
    far = results.predictions("line", "linear").query("set == 'far1'")
    assert np.allclose(far["mean"], far["x1"], atol=0.4)


@pytest.mark.slow
def test_unseen_digits_have_no_right_answer(run, plugin):
    body = """
        draws = np.random.default_rng(0).normal(size=(4, problem.model.n_parameters))
        return Fit.from_draws(problem.model, draws)
    """
    label = "digits[shift=unseen]"
    results = run(plugin("guess", body), label)
    frame = results.predictions(label, "guess")
    assert set(frame.query("set == 'test'")["y"]) == set("0123456")
    assert frame.query("set == 'unseen'")["y"].isna().all()
    p = frame[[f"p_{digit}" for digit in range(7)]].to_numpy()
    assert np.array_equal(p.argmax(axis=1).astype(str), frame["predicted"])
    assert np.allclose(frame["epistemic"] + frame["aleatoric"], stats.entropy(p, axis=1))


def test_rotated_digits_are_the_test_images_turned():
    (selected,) = select("task", "digits[shift=rotated]")
    task = plugin_source(selected).make(harness.Repeat())
    assert [rows.size.values[0] for rows in task.shifted.values()] == [15, 30, 45, 60, 75, 90]
    upright = task.x_test.reshape(-1, 8, 8)
    on_their_side = task.shifted["rotated90"].x.reshape(-1, 8, 8)
    assert np.allclose(on_their_side, np.rot90(upright, axes=(1, 2)))


@pytest.mark.parametrize(("shift", "unit"), [("gap", "gaps"), ("gap:mean", "seeds and rows")])
def test_standings_allow_for_the_rows_of_a_gap(run, table, plugin, shift, unit):
    """Two lines that differ a little are as good as each other, however steady the repeats are."""
    line = "return Fit(predict=lambda x: Normal(mean + slope * x[:, 1], sd * width))"
    file = plugin("line", line, options="slope=0.0, width=1.0")
    methods = [file, f"{file}[slope=0.02]", f"{file}[width=0.1]"]
    results = run(methods, None, data="trial.csv", target="effect", shift=shift, repeats=6)
    (scores,) = score_tasks(RunFolder(results.path))
    contest = scores.contest("nll@gap")
    assert contest.unit == unit
    is_worse = [standing.outcome == "worse" for standing in contest.standings.values()]
    assert is_worse == [False, False, True]


@pytest.mark.parametrize(("sd", "fault"), [(1, 0), (1, 3), (0.3, 3)])
def test_sparing_the_scan_changes_no_verdict(sd, fault):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1600, 1))
    y = rng.normal(fault * (x[:, 0] < 0.03))
    summary = harness.Normal(np.zeros(len(y)), sd).summarise(y, 0.9, seed=0)
    held_out = HeldOut.in_kd_regions(x, [Feature("x")], Settings())
    full = trust_map(summary, held_out, Settings())
    spared = trust_map(summary, held_out, Settings(), needs_findings=False)
    verdicts = [[each.verdict for each in (m.whole, *m.regions)] for m in (full, spared)]
    assert verdicts[0] == verdicts[1]
    assert bool(full.findings) == bool(fault)
    assert bool(spared.findings) == (fault > 0 and sd == 1)
