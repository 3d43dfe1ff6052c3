import io
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import harness
from harness.report.content.brief import brief_table
from harness.report.content.common.numbers import decimals_for, format_estimate
from harness.report.content.document import compose
from harness.report.content.trust.maps import shown_map
from harness.report.content.trust.regions import describe_region
from harness.report.render.terminal import print_summary
from harness.report.render.write import write_report
from harness.results.storage.folder import RunFolder
from tests.report.folders import AWKWARD, task, write_folder


def printed(folder, width=200, full=False):
    console = Console(file=io.StringIO(), width=width)
    print_summary(folder, console, full=full)
    return console.file.getvalue()


def prose(folder, full=False):
    return " ".join(printed(folder, full=full).split())


def rows_of(folder, task_label, title):
    (section,) = (s for s in compose(folder).sections if s.task == task_label)
    table = next(table for table in section.tables if title in table.title)
    headings = [column.heading for column in table.columns]
    return [dict(zip(headings, row, strict=True)) for row in table.rows]


@pytest.mark.parametrize(
    ("mean", "error", "expected"),
    [
        (54.62, 1.23, ("54.6", "1.2")),
        (0.10412, 0.00049, ("0.1041", "0.0005")),
        (-0.825, np.nan, ("-0.825", "")),
        (12345.6, 321.0, ("12346", "321")),
        (3.21e9, 4e8, ("3.21e9", "4.0e8")),
        (2e-7, 0.0, ("2.00e-7", "0")),
        (np.inf, np.nan, ("∞", "")),
    ],
)
def test_numbers(mean, error, expected):
    assert format_estimate(mean, error, decimals_for([mean], [error]), fixed=False) == expected


def test_a_small_number_among_large_ones_keeps_its_digits():
    assert format_estimate(0.0123, np.nan, decimals_for([0.0123, 500, 900]), False)[0] == "0.012"


@pytest.mark.parametrize(("width", "full"), [(80, False), (200, False), (100, True)])
def test_the_terminal_summary_fits_and_cuts_no_number(any_folder, width, full):
    lines = printed(any_folder, width, full).splitlines()
    assert max(map(len, lines)) <= min(width, 100)
    assert not any("…" in line or re.search(r"\d ±$", line) for line in lines)
    assert not any(line.endswith(" ") for line in lines)


def test_tasks_of_one_kind_get_the_same_columns_in_one_block(crowded):
    tasks = compose(crowded).tasks
    headings = [[each.heading for each in brief_table(one, tasks).columns] for one in tasks]
    assert headings[0] == headings[1] == headings[3] != headings[2]
    assert " ".join(headings[0]).startswith("Method CRPS ANEES Coverage W1 truth W1 nuts Trusted")


def test_regions_along_dates_are_named_by_them(tmp_path, without_figures):
    x = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=800)})
    y, normal = np.tile([-4, 4], 400) * (np.arange(800) >= 400), harness.Normal(np.zeros(800), 1)
    harness.evaluate(x, y, normal, features=["day"], leaf_size=400, out=tmp_path)
    folder = RunFolder(tmp_path)
    shown = shown_map(folder, folder.manifest.tasks[0])
    assert describe_region(shown, 0) == "day up to 2024-02-04"
    assert describe_region(shown, 1) == "day after 2024-02-04"
    assert shown.findings(shown.methods[0])[0]["description"].startswith("day up to 2024-02-04")


def test_directions_survive_output_that_is_not_unicode(crowded):
    file = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", errors="replace")
    print_summary(crowded, Console(file=file, width=100), full=True)
    file.seek(0)
    assert "v lower is better" in file.read()


def test_the_terminal_needs_no_matplotlib():
    code = "import sys, harness.report.render.terminal; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_terminal_tells_of_every_mishap(crowded):
    brief = prose(crowded)
    for expected in ("gp failed in repeat 1: ValueError", "converge: perceptron on plane", "gp §"):
        assert expected in brief
    text = prose(crowded, full=True)
    for expected in (
        "gp failed in repeat 1: ValueError",
        "gp has results for 4 of 5 repeats",
        "linear is n/a: regression only",
        "perceptron did not converge in repeat 0: R-hat is 1.4",
        "perceptron †",
        "gp ‡",
        "3.5°",
        "0.007",
        "3 of 5 repeats",
    ):
        assert expected in text


def test_a_best_score_keeps_the_mark_of_a_fit_that_did_not_converge(crowded):
    best = rows_of(crowded, "plane", "Predictions")[0]["CRPS"]
    assert (best.mark, best.flags) == ("best", "†")
    assert "perceptron scores as well or better, but" in " ".join(compose(crowded).answer)


def test_truth_does_not_compete(tmp_path):
    metrics = {("truth", "crps"): [0.1] * 5}
    folder = write_folder(tmp_path, [task("a")], ["gp", "nuts", "truth"], metrics=metrics)
    assert [row["CRPS"].mark for row in rows_of(folder, "a", "Predictions")][::2] == ["best", ""]


def test_ratios_keep_networks_apart_and_average_only_whole_rows(tmp_path):
    tasks = [task("a", hidden=[]), task("net", hidden=[5]), task("b", hidden=[])]
    fits = {("b", "ep", repeat): {"status": "unsupported"} for repeat in range(5)}
    metrics = {("gp", "crps"): [1.0] * 5, ("nuts", "crps"): [3.0] * 5, ("ep", "crps"): [0.75] * 5}
    folder = write_folder(tmp_path, tasks, ["ep", "gp", "nuts"], fits=fits, metrics=metrics)
    (table,) = compose(folder).overview
    assert [column.heading for column in table.columns] == ["Method", "a", "b", "Neurons", "net"]
    assert [[cell.text for cell in row] for row in table.rows] == [
        ["gp", "1.33", "1.00", "1.15", "1.33"],
        ["nuts", "4.00", "3.00", "3.46", "4.00"],
        ["ep", "1.00", "n/a", "–", "1.00"],
    ]


def test_a_ratio_is_taken_on_the_repeats_that_both_have(tmp_path):
    metrics = {("gp", "crps"): [1, 1, 1, 9, 9], ("nuts", "crps"): [2, 2, 2, None, None]}
    folder = write_folder(tmp_path, [task("a"), task("b")], ["gp", "nuts"], metrics=metrics)
    cell = compose(folder).overview[0].rows[1][1]
    assert (cell.text, cell.flags) == ("2.00", "§")


def test_repeats_on_the_same_data_count_as_one(tmp_path):
    metrics = {("gp", "crps"): [1.0] * 5, ("nuts", "crps"): [2.0, 2.001, 2.0, 2.001, 2.0]}
    two_sets = [task("a", data_digests=list("xyxyx"))]
    folder = write_folder(tmp_path, two_sets, ["gp", "nuts"], metrics=metrics)
    assert compose(folder).tasks[0].standings("crps")["nuts"].outcome == "undecided"
    assert "may be chance" in prose(folder) and "no claim about other data" in prose(folder)


def test_a_distance_to_an_unconverged_reference_is_marked_and_never_bold(tmp_path):
    metrics = {(m, "wasserstein_nuts"): [v] * 5 for m, v in (("ep", 0.1), ("mfvi", 0.5))}
    fits = {("a", "nuts", 0): {"converged": False}}
    methods = ["ep", "mfvi", "nuts"]
    folder = write_folder(
        tmp_path, [task("a")], methods, fits=fits, metrics=metrics, references=["nuts"]
    )
    cell = rows_of(folder, "a", "Distances")[0]["W1 to nuts"]
    assert (cell.mark, cell.flags) == ("", "†")
    assert compose(folder).overview[0].rows[0][1].flags == "†"


def test_a_collapse_and_an_underfit_are_marked_in_every_table(tmp_path):
    metrics = {("ep", "crps"): [1, 1, 30, 1, 1], ("kbnn", "train_error"): [3.5] * 5}
    metrics["gp", "train_error"] = [2.1] * 5
    tasks = [task(label, plain_errors=[2.0] * 5) for label in "ab"]
    folder = write_folder(tmp_path, tasks, ["gp", "ep", "kbnn"], metrics=metrics)
    for table in (table for section in compose(folder).sections[:3] for table in section.tables):
        flags = {
            row[0].text: {f for cell in row for f in cell.flags} & set("!¶") for row in table.rows
        }
        assert flags == {"gp": set(), "ep": {"!"}, "kbnn": {"¶"}}, table.title
    assert "ep collapses in repeat 2" in prose(folder, full=True)
    write_report(folder, tmp_path, [])
    row = pd.read_csv(tmp_path / "summary.csv").query("method == 'ep' and metric == 'crps'").iloc[0]
    assert (row.standing, row.collapses) == ("undecided", 1)
    assert "mark" not in row


def test_latex_tables_have_labels_of_their_own(awkward, tmp_path):
    write_report(awkward, tmp_path, [])
    text = (tmp_path / "summary.tex").read_text()
    labels = re.findall(r"\\label\{(tab:[a-z0-9:.-]+)\}", text)
    assert len(set(labels)) == text.count("\\begin{table}") > 3


def test_one_repeat_claims_no_significance(tmp_path):
    folder = write_folder(tmp_path, [task("a")], ["gp", "nuts"], repeats=1)
    assert "may be chance" in compose(folder).answer[0]
    assert "may be chance" in prose(folder)
    assert "±" not in prose(folder)


def test_an_interruption_before_the_third_repeat_shows_no_method_to_be_worse(tmp_path):
    fits = {("a", method, repeat): None for method in ("gp", "nuts") for repeat in (2, 3, 4)}
    folder = write_folder(tmp_path, [task("a")], ["gp", "nuts"], fits=fits, complete=False)
    standings = compose(folder).tasks[0].standings("crps").values()
    assert {standing.outcome for standing in standings} == {"best", "undecided"}
    assert "may be chance" in compose(folder).answer[1]


def test_a_run_without_a_result_says_so(barren):
    assert "gp timed out: over 1 s" in prose(barren)
    assert "interrupted" in prose(barren)
    assert "No fit succeeded" in compose(barren).answer[1]


def test_the_csv_holds_every_metric_at_full_precision(crowded, tmp_path):
    write_report(crowded, tmp_path, [])
    keys = ["task", "method", "metric"]
    summary = pd.read_csv(tmp_path / "summary.csv").set_index(keys)
    expected = crowded.table("metrics").groupby(keys)["value"].agg(["mean", "sem", "count"])
    finite = expected[np.isfinite(expected["mean"])]
    found = summary.loc[finite.index, ["mean", "standard_error", "repeats"]]
    np.testing.assert_allclose(found, finite, rtol=1e-12, atol=1e-15)
    assert summary.loc[("plane", "dropout", "nll"), "mean"] == np.inf


def test_a_study_derives_its_metrics_repeat_by_repeat(study):
    row = rows_of(study, "collinear[rho=0.5]", "Scores")[0]
    assert list(row) == ["Method", "MSE", "Test LL", "Coverage"]
    assert row["MSE"].text == "4.67"  # (1 + 4 + 9) / 3, where the squared mean is 4
    assert row["Test LL"].text.startswith("-1.")


def test_published_figures_stand_beside_ours(study):
    rows = rows_of(study, "collinear[rho=0.5]", "Published")
    assert [[cell.plain for cell in row.values()] for row in rows] == [
        ["nuts", "ours", "4.67 ± 2.33"],
        ["nuts", "published [1]", "6.3 (2.9)"],
        ["nuts", "published [2]", "4.125"],
        ["oracle", "published [1]", "1.2"],
    ]
    assert "[2] Another paper" in prose(study)


def test_detection_is_tabled_for_both_sets(study):
    assert rows_of(study, "hyperspectral", "full test set")[0]["A<0.25"].text == "0.471"
    confident = rows_of(study, "hyperspectral", "high-confidence set")[0]
    assert confident["Confident, A<0.25"].text == "0.726"
    assert "Confident share" in confident


def test_an_evaluation_names_the_worst_region_and_the_findings(evaluated):
    text = prose(evaluated)
    assert (
        text.startswith("Verdict: rejected") and "Overall: intervals 2.1 times too narrow" in text
    )
    assert "NA 0 to 1 intervals 2.1 times too narrow" in text
    assert "NA above 0.5 and a|b -1 to 1" in text


def test_regions_are_named_in_the_users_columns(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, 800), "D")
    x = pd.DataFrame({"site": rng.choice(["north", "south"], 800), "day": days})
    predictive = harness.Normal(mean=np.zeros(800), sd=1.0)
    harness.evaluate(
        x, rng.normal(size=800), predictive, features=list(x), leaf_size=300, out=tmp_path / "run"
    )
    folder = RunFolder(tmp_path / "run")
    name = describe_region(shown_map(folder, folder.manifest.tasks[0]), 0)
    assert re.fullmatch(r"site is not south and day up to 2021-\d\d-\d\d", name)


def test_awkward_names_stay_themselves(awkward, tmp_path):
    write_report(awkward, tmp_path, [])
    summary = pd.read_csv(tmp_path / "summary.csv", keep_default_na=False)
    cells = ["'=1+1" if name == "=1+1" else name for name in AWKWARD]
    assert list(summary["method"].unique()) == cells
    assert set(cells) <= set(summary["metric"])

    source = (tmp_path / "summary.md").read_text(encoding="utf-8")
    tokens = MarkdownIt().enable("table").parse(source)
    texts = {
        "".join(c.content for c in t.children if c.type == "text") for t in tokens if t.children
    }
    assert set(AWKWARD) <= texts
    assert "$x$" not in source  # many viewers would set it as mathematics

    terminal = printed(awkward)
    assert all(f"\n  {name} " in terminal for name in AWKWARD)
    assert " ".join(AWKWARD) in terminal
    assert "\x1b" not in terminal


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_the_page(any_folder, tmp_path):
    write_report(any_folder, tmp_path, [])
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "summary.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert not re.search("Overfull|Float too large|Missing character", result.stdout)
    if any_folder.manifest.methods[0].label == AWKWARD[0] and shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", "summary.pdf", "-"], cwd=tmp_path, text=True)
        assert set(AWKWARD) <= set(text.split())
