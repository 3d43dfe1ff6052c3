"""Which figures a report gets, under which names, and when they are drawn again."""

import re
import subprocess
import sys

import pytest
from matplotlib.text import Text

import harness
from harness.base.errors import InputError
from harness.report.figures.common.names import LABELS, Names
from harness.report.figures.common.style import house_style
from harness.report.figures.draw import draw_figures, drawings
from harness.results.storage.folder import RunFolder
from harness.workflows import drawing
from tests.report.folders import task, write_folder
from tests.report.posteriors import Judged, write_posteriors


def keys(results, names=LABELS):
    folder = RunFolder(results.path)
    tasks = [None, *(record.label for record in folder.manifest.tasks)]
    return drawing._keys(folder, tasks, drawing._Options(pdf=False, names=names))


def texts_of(figure):
    return [text for text in figure.findobj(Text) if text.get_text()]


def test_the_order_of_the_methods_changes_no_key_and_no_figure(workspace, without_figures):
    methods = ["perceptron", "linear[degree=2]", "linear"]
    task_label = "collinear[n_train=30,n_test=60]"
    first, second, fewer = (
        harness.run(order, task_label, repeats=2, jobs=1, progress=False)
        for order in (methods, methods[::-1], methods[1:])
    )
    assert keys(first) == keys(second)
    assert not set(keys(first).values()) & set(keys(fewer).values())
    assert keys(first) != keys(first, Names({"linear": "Line"}))
    for name in ("trust-map", "trade-offs"):
        assert first.plot(name)._repr_png_() == second.plot(name)._repr_png_()


def test_figures_from_the_cache_need_no_matplotlib():
    code = "import sys, harness.workflows.drawing; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_large_run_gets_its_main_figures_and_the_others_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.report.figures.draw.png_of", lambda figure: b"")
    monkeypatch.setattr("harness.report.figures.draw._pdf_of", lambda figure: b"")
    folder = write_folder(tmp_path, [task("t", "abc"), task("u", "abc")], ["a", "b"], repeats=1)
    in_full = [figure.name for figure in draw_figures(folder, "t", pdf=False)]
    assert "t_calibration" in in_full

    monkeypatch.setattr("harness.report.figures.draw._MOST_RESULTS_IN_FULL", 3)
    (trust_map,) = draw_figures(folder, "t", pdf=False)
    assert trust_map.name == "t_trust-map" and "Results.plot" in trust_map.caption
    assert [figure.name for figure in draw_figures(folder, "t", pdf=True)] == in_full
    assert harness.load(folder.path).plot("calibration", task="t").axes


@pytest.fixture
def mixed(tmp_path):
    fits = {"old-a": Judged(["accurate"] * 3, 900), "old-b": Judged(["silent"] * 3, 3)}
    others = [task("old-plane"), task("old-line", "a")]
    return write_posteriors(tmp_path / "run", {"old-p": fits, "old-q": fits}, others=others)


def test_new_names_reach_every_figure_as_plain_text(mixed):
    labels = [record.label for record in (*mixed.manifest.tasks, *mixed.manifest.methods)]
    names = Names({label: f"$\\new_{index}$" for index, label in enumerate(labels)})
    with house_style():
        for label in (None, "old-p", "old-plane", "old-line"):
            for drawn in drawings(mixed, label, names=names):
                texts = texts_of(drawn.figure)
                shown = " ".join([*(text.get_text() for text in texts), drawn.caption])
                assert "old-" not in shown and "$\\new_" in shown, drawn.name
                assert not any(text.get_parse_math() for text in texts)


def test_plot_and_table_take_the_same_names(mixed, tmp_path):
    results = harness.load(mixed.path)
    rename = {"old-a": "$\\ours$", "old-p": "P"}
    figure = results.plot("verdicts", rename=rename)
    figure.savefig(tmp_path / "verdicts.pdf")  # as mathtext, the name would fail
    assert {"$\\ours$", "P"} <= {text.get_text() for text in texts_of(figure)}
    assert results.table("true_ess", rename=rename).loc["$\\ours$", "P"] == 900

    for bad, message in [
        ({"olda": "A"}, "old-a"),
        ({"old-a": "old-b"}, "Give each its own"),
        ("old-a=A", "takes a dict"),
        ({"old-a": 1}, "takes a dict"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            results.plot("verdicts", rename=bad)


def test_report_passes_the_new_names_on(mixed, printed_by, monkeypatch):
    given = []

    def draw_here(folder, destination, *, pdf, names, pool):
        given.append(names)
        drawing.write_report(folder, destination, [])

    monkeypatch.setattr("harness.workflows.redraw.draw", draw_here)
    printed_by(f"report '{mixed.path}' --rename 'old-a=Ours, tuned' --rename old-p=P")
    assert given == [{"old-a": "Ours, tuned", "old-p": "P"}]
