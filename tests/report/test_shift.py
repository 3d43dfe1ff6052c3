"""Shifted sets in the terminal, the report, its figures and `table`."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from harness.report.content.document import compose
from harness.report.content.shift.verdicts import verdict_cell
from harness.report.render.one_table import one_table
from harness.report.render.terminal import print_summary
from harness.results.storage.folder import RunFolder

# The noise has sd 1. `total` says so, and `sure` claims a tenth of that where `a` is middling.
METHOD = '''"""A line."""
import numpy as np
from harness import Fit, Normal

def fit(problem):
    design = lambda x: np.column_stack([np.ones(len(x)), x])
    weights = np.linalg.lstsq(design(problem.x), problem.y, rcond=None)[0]
    noise = np.std(problem.y - design(problem.x) @ weights)
    nearest = lambda x: np.abs(x[:, :1] - problem.x[:, 0]).min(axis=1)
    sd = lambda x: noise * np.where(nearest(x) > 0.1, {factor}, 1.0)
    return Fit(predict=lambda x: Normal(design(x) @ weights, sd(x)), own_model=True)
'''
STEPS = '''"""A line, with sets ever further from its data."""
import numpy as np
from harness import Model, Task

def make(repeat):
    rng = np.random.default_rng(repeat.seed)
    x = rng.uniform(-1, 1, 100)
    y = rng.normal(x, 0.3)
    shifted = {"odd": (np.linspace(5, 6, 10), None)}
    for step in (3, 1):
        far = rng.uniform(step, step + 1, 30)
        shifted[f"far{step}"] = (far, rng.normal(far, 0.3), {"steps": step})
    return Task(
        x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:], shifted=shifted,
        model=Model(inputs=1),
    )
'''


@pytest.fixture
def methods(workspace):
    (workspace / "total.py").write_text(METHOD.format(factor=1.0))
    (workspace / "sure.py").write_text(METHOD.format(factor=0.1))
    return ["linear", "./total.py", "./sure.py"]


def table_of(document, title):
    """As a frame of cells, by the first column and the headings."""
    (table,) = [each for each in document.tables if each.title == title]
    headings = [column.heading for column in table.columns]
    return pd.DataFrame(table.rows, [row[0].text for row in table.rows], headings)


def nll_of(rows):
    return -stats.norm.logpdf(rows["y"], rows["mean"], rows["sd"]).mean()


def test_gaps_stand_beside_the_ordinary_rows_and_each_by_itself(run, methods):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 9, (240, 4)), columns=["a", "b|$", "c", "d"])
    frame.assign(y=rng.normal(frame["a"])).to_csv("trial.csv", index=False)
    results = run(methods, None, data="trial.csv", target="y", shift="gap", repeats=3)
    folder = RunFolder(results.path)
    document = compose(folder)

    by_repeat = [results.predictions("trial", "sure", repeat) for repeat in range(3)]
    in_gaps = [nll_of(rows[rows["set"] == "gap"]) for rows in by_repeat]
    each_gap = table_of(document, "NLL ↓ in each gap").filter(like="sure").iloc[:, 0]
    assert list(each_gap.index) == ["a", "b|$", "c"]
    assert [float(cell.text) for cell in each_gap] == pytest.approx(in_gaps, rel=0.01)
    verdicts = table_of(document, "Verdict in each gap").filter(like="sure").iloc[:, 0]
    assert [cell.verdict == "rejected" for cell in verdicts] == [True, False, False]
    assert "gaps of 3 inputs; not those of d." in document.sections[0].paragraphs[0]

    aurocs = table_of(document, "Ordinary and shifted rows: telling them apart")["Shift AUROC@gap"]
    assert ["t" in cell.flags for cell in aurocs] == [False, True, True]
    assert not any("@" in c.heading for table in document.further["trial"] for c in table.columns)
    assert re.match("Away from the data: on trial, .* the best NLL@gap", document.answer[0])
    assert re.search("; (linear|total).* rejected least: in 0 of 3", document.answer[0])

    means = results.table("nll")
    assert list(means) == ["trial", "trial@gap"]
    assert means.loc["sure", "trial@gap"] == pytest.approx(np.mean(in_gaps))
    latex = one_table(document.tasks, "shift_auroc", "tex", {"trial": "Ours"}, None)
    assert "Method & Ours@gap \\\\" in latex
    assert "t by the total uncertainty" in latex

    console = Console(file=io.StringIO(), width=100)
    print_summary(folder, console)
    assert re.search(r"\n  sure.* rejected 1/3 ", console.file.getvalue())
    assert "2/5 means in 2 of 5 fits" in console.file.getvalue()

    *_, dots_of_sure, _ = results.plot("each-gap").axes[0].lines  # in alphabetical order
    assert dots_of_sure.get_xdata()[1:] == pytest.approx(np.arcsinh(in_gaps))


def test_several_sets_are_drawn_against_their_size(run, methods, workspace):
    (workspace / "steps.py").write_text(STEPS)
    results = run(methods, "./steps.py")
    document = compose(RunFolder(results.path))
    assert list(table_of(document, "NLL ↓ on each set")) == ["Method", "Ordinary", "far3", "far1"]
    scored, unscored, *_ = document.answer
    assert scored.startswith("Away from the data: on far3 of steps, ")
    assert "on odd of steps, linear" in unscored
    assert "For total and sure it is by the total uncertainty." in unscored

    rows = results.predictions("steps", "linear")
    sets = [rows[rows["set"] == name] for name in ("test", "far1", "far3")]
    panels = {axes.get_title(): axes for axes in results.plot("shift-2").axes}
    assert list(panels) == ["NLL", "Coverage", "RMSE", "Epistemic"]
    assert [label.get_text() for label in panels["RMSE"].get_xticklabels()] == ["none", "1", "3"]
    errors = [np.sqrt(np.mean((each["y"] - each["mean"]) ** 2)) for each in sets]
    assert panels["RMSE"].lines[0].get_ydata() == pytest.approx(errors)
    parts = [each["epistemic"].mean() for each in sets]
    assert panels["Epistemic"].lines[0].get_ydata() == pytest.approx(parts)
    assert [axes.get_title() for axes in results.plot("shift").axes] == ["Epistemic"]


@pytest.mark.parametrize(
    ("verdicts", "text"),
    [
        (["trusted", "rejected", "inconclusive"], "rejected 1/3"),
        (["trusted", "inconclusive"], "inconclusive 1/2"),
        (["trusted"], "trusted"),
        ([], "–"),
    ],
)
def test_a_cell_gives_the_gravest_verdict(verdicts, text):
    assert verdict_cell(verdicts).text == text
