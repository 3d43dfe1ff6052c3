"""Methods × posteriors: silent failures show everywhere, and wrong draws earn no speed."""

import json
import shutil

import pytest

import harness
from harness.base.errors import InputError
from harness.report.content.common.scores import score_tasks
from harness.report.content.document import compose
from harness.report.figures.draw import draw_figures
from harness.report.render.as_json import folder_as_json
from harness.report.render.one_table import one_table
from harness.results.storage.folder import RunFolder
from tests.report.posteriors import Judged, write_posteriors
from tests.report.test_tables import printed, prose

ACCURATE = ["accurate"] * 3


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    """`cheap` is wrong, but has the best means and by far the most true ESS for its cost."""
    cheap = Judged(["accurate", "silent", "silent"], 50, evaluations=10, mean_error=0.001)
    results = {
        "a": {
            "cheap": cheap,
            "nuts": Judged(ACCURATE, 2000),
            "mine": Judged(ACCURATE, 200, seconds=1.0, mean_error=0.2),
            "file": Judged(ACCURATE, 30_000, evaluations=None, seconds=None, mean_error=0.2),
        },
        "b": {
            "cheap": cheap,
            "nuts": Judged(["flagged"] * 3, 20),
            "mine": Judged(["undecided"] * 3, 60, mean_error=0.2),
        },
    }
    return write_posteriors(tmp_path_factory.mktemp("rivals"), results)


def cells(table):
    return {row[0].text: [cell.plain + cell.flags for cell in row[1:]] for row in table.rows}


def test_the_report_leads_with_verdicts_and_pooled_speeds(rivals):
    verdicts, by_gradients, by_seconds, silent, flagged = compose(rivals).sections[0].tables
    assert cells(verdicts) == {
        "mine": ["accurate (200)", "undecided (60)"],
        "file": ["accurate (≥30,000)", "n/a"],
        "nuts": ["accurate (2,000)", "flagged (20)"],
        "cheap": ["SILENT 2/3 (50)", "SILENT 2/3 (50)"],
    }
    assert list(cells(verdicts)) == ["mine", "file", "nuts", "cheap"]
    assert cells(by_gradients) == {
        "mine": ["20 (13–30)", "6 (4–9)u"],
        "nuts": ["200 (130–300)", "flagged"],
    }
    assert cells(by_seconds)["mine"][0] == "200 (130–300)"
    assert cells(silent)["cheap"] == ["b", "In 2 of 3 repeats. $a$ <b> is silent in repeat 2."]
    assert list(cells(flagged)) == ["nuts"]


def test_the_answer_names_silent_failures_first_and_compares_for_equal_accuracy(rivals):
    first, *rest = compose(rivals).answer
    assert first.startswith("SILENT failure: cheap is off the true posterior of a and b")
    (mine,) = (line for line in rest if line.startswith("mine is"))
    # It takes half the time of nuts, for a tenth of the true ESS. On b, nuts is off.
    assert mine.endswith("10 times more gradients on a and 5.0 times more time on a than nuts.")
    assert "do not tell" not in mine
    assert "For a, use nuts: the fastest of 2 accurate methods." in rest


def test_overlapping_intervals_give_no_factor(tmp_path):
    results = {"a": {"nuts": Judged(ACCURATE, 2000), "mine": Judged(ACCURATE, 4000)}}
    mine = compose(write_posteriors(tmp_path, results)).answer[0]
    assert mine.endswith("do not tell its cost in gradients or time from that of nuts.")


@pytest.mark.parametrize(
    "metric", ["true_ess_per_1000_gradients", "true_ess_per_second", "mean_error_truth"]
)
def test_a_method_that_is_off_leads_no_table(rivals, metric):
    rows = one_table(score_tasks(rivals), metric, "md", {}, None).splitlines()
    (cheap,) = (row for row in rows if row.startswith("| cheap"))
    assert cheap != rows[2] and "**" not in cheap.replace("**SILENT 2/3**", "")
    assert any(row.startswith("| nuts | **") for row in rows)


def test_frames_and_json_give_no_speed_where_there_is_none(rivals):
    results = harness.load(rivals.path)
    speeds = results.table("true_ess_per_second")["a"].dropna()
    assert speeds.to_dict() == {"mine": 200, "nuts": 1000}
    assert results.table().loc["nuts", "a"] == 2000
    assert results.table("posterior_verdict").loc["cheap"].tolist() == ["silent", "silent"]
    records = {
        (r["task"], r["method"]): r for r in json.loads(folder_as_json(rivals))["posteriors"]
    }
    assert records["a", "cheap"]["verdicts"] == ["accurate", "silent", "silent"]
    assert records["a", "cheap"]["true_ess_per_1000_gradients"] is None
    assert records["a", "file"]["true_ess"]["is_lower_bound"]
    assert records["a", "nuts"]["true_ess_per_1000_gradients"]["high"] == pytest.approx(300)


def test_the_table_for_a_paper_takes_new_names_and_frames_silent_failures(rivals):
    text = one_table(score_tasks(rivals), None, "tex", {"mine": "Ours & co", "a": "Ridge"}, "tab:x")
    assert text.count(r"Ours \& co & ") == text.count("Method & Ridge & b") == 3
    assert text.count(r"\fbox{SILENT") == 6 and "no count" in text and "no time" in text
    assert r"\label{tab:x}" in text and r"\label{tab:x:true-ess-per-second}" in text


def test_posteriors_and_ordinary_tasks_keep_to_their_own_tables(judged):
    results = harness.load(judged.path)
    assert list(results.table("nll")) == ["plane"]
    assert list(results.table("true_ess")) == ["$x$ <b> a_b%", "[red]"]
    names = [figure.name.split("_")[1] for figure in draw_figures(judged, "[red]", pdf=False)]
    assert names == ["worst-quantity", "worst-pair", "ranks"]


def test_parameters_are_set_against_the_truth_only_on_request(rivals):
    assert "Parameters" not in prose(rivals)
    assert "tau_1% 0.00 (1.00) +0.50 ×0.50" in prose(rivals, full=True)


def test_many_posteriors_become_the_rows(tmp_path):
    results = {f"db[name=p{i}]": {"nuts": Judged(ACCURATE, 900)} for i in range(12)}
    verdicts = compose(write_posteriors(tmp_path, results)).sections[0].tables[0]
    assert cells(verdicts) == {f"p{i}": ["accurate (900)"] for i in range(12)}


def test_four_posteriors_add_little_to_the_terminal(tmp_path):
    verdicts = ["accurate"] * 3 + ["flagged"] * 3 + ["silent"] * 3
    methods = {f"method-{i}": Judged([verdict] * 3, 900) for i, verdict in enumerate(verdicts)}
    folder = write_posteriors(tmp_path, dict.fromkeys("abcd", methods))
    assert len(printed(folder).splitlines()) <= 80


def test_what_a_posterior_lacks_is_refused_with_the_reason(rivals, judged, crowded):
    with pytest.raises(InputError, match="No task of this run has test rows"):
        harness.load(rivals.path).lookup({"x": [0.0]})
    with pytest.raises(InputError, match=r"The task \[red\] has no test rows"):
        harness.load(judged.path).lookup({"x": [0.0]}, task="[red]")
    with pytest.raises(InputError, match="needs a task with a stored truth"):
        harness.load(crowded.path).table("true_ess")


def test_a_folder_without_its_points_keeps_its_verdicts(rivals, tmp_path):
    shutil.copytree(rivals.path, tmp_path / "run", ignore=shutil.ignore_patterns("points"))
    text = prose(RunFolder(tmp_path / "run"))
    assert "SILENT 2/3" in text and "no count" not in text
