import itertools
import re
from unittest import mock

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from scipy import stats

import harness
from harness.report.figures.common.layout import separate_panels, shared_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import house_style
from harness.report.figures.comparison.sweeps import mean_field_coverage
from harness.report.figures.draw import draw_figures, drawings
from harness.report.figures.predictions.fields import _Raster
from harness.report.figures.trust.fills import Fill
from harness.results.storage.folder import RunFolder
from harness.stats.rate_intervals import chance_range
from tests.report.folders import AWKWARD, task, write_folder

EXTREME_RANGES = [[1.7e9, 1.7e9 + 50], [0, 3e-9], [-3e-9, 7e-9], [5, 5], [0, 0], [1e-9, 1e9]]


def named(folder, label):
    with house_style():
        return {drawing.name: drawing for drawing in drawings(folder, label)}


def drawn_texts(figure):
    """Those that a drawing really shows: an axis also keeps labels for ticks out of its range."""
    texts = {}  # as a set that keeps its order
    draw = Text.draw

    def note_and_draw(text, renderer):
        texts[text] = None
        draw(text, renderer)

    with mock.patch.object(Text, "draw", note_and_draw):
        FigureCanvasAgg(figure).draw()
    return [text for text in texts if text.get_visible() and text.get_text()]


def assert_nothing_overlaps(figure, name=""):
    cells = {text for axes in figure.axes for text in axes.texts}
    boxes = [(t.get_text(), t.get_window_extent()) for t in drawn_texts(figure) if t not in cells]
    boxes += [("a panel", axes.bbox) for axes in figure.axes]
    for text, box in boxes:
        assert all(figure.bbox.padded(1).contains(*c) for c in box.corners()), (name, text)
    for (first, a), (second, b) in itertools.combinations(boxes, 2):
        assert not a.padded(-0.5).overlaps(b), (name, first, second)


def test_no_label_overlaps_another_or_a_panel_or_the_edge(any_folder):
    labels = [None, *{task.name: task.label for task in any_folder.manifest.tasks}.values()]
    with house_style():
        for drawing in itertools.chain(*(drawings(any_folder, label) for label in labels)):
            assert_nothing_overlaps(drawing.figure, drawing.name)


@pytest.mark.parametrize("count", [1, 14])
@pytest.mark.parametrize("values", EXTREME_RANGES)
def test_long_names_and_long_numbers_do_not_overlap(values, count):
    name = "WIDE_COLUMN_NAME " * 6
    scale = Scale.around(name, np.array(values), log_beyond=8)
    with house_style():
        assert_nothing_overlaps(shared_panels([name] * count, scale, scale)[0])
        assert_nothing_overlaps(separate_panels([(name, scale, scale)] * min(count, 3))[0])


@pytest.mark.parametrize("name", ["mean", "trade-offs"])
def test_a_figure_can_be_restyled_through_its_axes(tmp_path, name):
    folder = write_folder(tmp_path, [task("t")], ["gp", "nuts"], repeats=1)
    figure = named(folder, "t")[name].figure
    axes = figure.axes[0]
    axes.set_title("my title")
    axes.set_xlabel("my label", fontsize=20, family="serif")
    axes.set_xlim(100, 900)
    axes.tick_params("x", labelsize=14, labelcolor="red")
    texts = drawn_texts(figure)
    assert {"my title", "my label"} <= {text.get_text() for text in texts}
    ticks = [text for text in texts if text.get_color() == "red"]
    assert ticks
    assert all(100 <= float(t.get_text()) <= 900 and t.get_fontsize() == 14 for t in ticks)
    assert_nothing_overlaps(figure)


@pytest.mark.parametrize(
    ("kind", "features", "expected"),
    [
        ("regression", "a", "trust-map bands calibration risk-coverage anees-rule trade-offs"),
        (
            "regression",
            "ab",
            "trust-map mean sd wasserstein calibration risk-coverage anees-rule posterior "
            "trade-offs",
        ),
        ("regression", "abcd", "trust-map scan calibration risk-coverage trade-offs"),
        ("classification", "a", "trust-map bands calibration risk-coverage roc trade-offs"),
        (
            "classification",
            "ab",
            "trust-map probability variance wasserstein calibration risk-coverage roc region-ece "
            "posterior trade-offs",
        ),
    ],
)
def test_each_kind_of_task_gets_its_figures(tmp_path, kind, features, expected):
    folder = write_folder(tmp_path, [task("t", features, kind)], ["gp", "nuts"], repeats=1)
    assert list(named(folder, "t")) == expected.split()


def test_a_study_gets_its_sweeps_and_scenes(study):
    assert {"sweep-1-coverage-rho", "sweep-2-mse-rho"} <= set(named(study, None))
    assert {"roc", "scene", "scene-uncertainty"} <= set(named(study, "hyperspectral"))


def test_a_trust_map_paints_each_region_with_its_own_verdict(tmp_path):
    folder = write_folder(tmp_path, [task("t")], ["gp", "nuts"], repeats=1)
    figure = named(folder, "t")["trust-map"].figure
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
    for axes, method in zip(figure.axes, ["gp", "nuts"], strict=True):
        for region in folder.map_rows("regions", "t", method, 0).itertuples():
            x, y = axes.transData.transform((region.region - 1.5, 1.5)).astype(int)
            colour = np.median(pixels[y - 9 : y + 9, x - 9 : x + 9], axis=(0, 1))
            plain = {Fill(name).style["facecolor"]: name for name in ("trusted", "inconclusive")}
            assert plain.get(mpl.colors.to_hex(colour / 255), "rejected") == region.verdict


def test_many_regions_in_many_inputs_are_drawn_along_the_faulty_input(tmp_path, without_figures):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(4000, 3))
    y = rng.normal(size=4000) * np.where(x[:, 2] > 0.5, 3, 1)
    predictive = harness.Normal(mean=np.zeros(4000), sd=1.0)
    harness.evaluate(x, y, predictive, leaf_size=250, out=tmp_path / "run")
    folder = RunFolder(tmp_path / "run")
    figure = named(folder, folder.manifest.tasks[0].label)["trust-map"].figure
    assert figure.axes[0].get_xlabel() == "x3"
    assert figure.get_suptitle() == "overall: rejected; the scan's gravest finding: too narrow"
    rejected, edges, _ = figure.axes[0].patches[0].get_data()
    assert rejected[edges[1:] < 0.45].max() < 0.3
    assert rejected[edges[:-1] > 0.55].min() == 1


def test_a_map_comes_from_a_repeat_that_the_methods_finished(tmp_path):
    fits = {("t", "gp", 0): {"status": "crashed"}}
    folder = write_folder(tmp_path, [task("t", "a")], ["gp", "nuts"], repeats=2, fits=fits)
    assert "Shown: repeat 1." in named(folder, "t")["trust-map"].caption


def test_awkward_names_are_drawn_as_they_are(awkward):
    with house_style():
        texts = drawn_texts(named(awkward, awkward.manifest.tasks[0].label)["trust-map"].figure)
    assert set(AWKWARD) <= {name for text in texts for name in re.split(",?\\s", text.get_text())}
    assert not any(text.get_parse_math() for text in texts)


def test_file_names_are_safe_and_differ(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.report.figures.draw.png_of", lambda figure: b"")
    labels = ["a/b", "A-b", "a-b", "../" * 100]
    folder = write_folder(tmp_path, [task(name, "abcd") for name in labels], ["gp"], repeats=1)
    names = [figure.name for name in labels for figure in draw_figures(folder, name, pdf=False)]
    assert len(set(names)) == len(names) > len(labels)
    assert all(re.fullmatch("[a-z0-9][a-z0-9_-]{0,99}", name) for name in names)


def test_figures_depend_neither_on_the_callers_settings_nor_on_the_cache(tmp_path):
    arguments = [task("t", "a")], ["gp", "nuts"]
    fresh = write_folder(tmp_path / "fresh", *arguments, repeats=1)
    cached = write_folder(
        tmp_path / "cached", *arguments, repeats=1, fits={("t", "gp", 0): {"cached": True}}
    )
    figures = draw_figures(fresh, "t", pdf=True)
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "figure.facecolor": "black"}):
        assert draw_figures(cached, "t", pdf=True) == figures
        assert mpl.rcParams["font.size"] == 30
    assert all(f.png.startswith(b"\x89PNG") and f.pdf.startswith(b"%PDF") for f in figures)


@pytest.mark.parametrize("n", [1, 7, 200, 10**6])
def test_the_range_of_chance_agrees_with_scipy(n):
    rates = np.array([1e-4, 0.02, 0.31, 0.5, 0.9, 0.9999])
    expected = np.array(stats.binom.interval(0.95, n, rates)) / n
    np.testing.assert_allclose(chance_range(n, rates, 0.05), expected)


def test_mean_field_coverage():
    assert mean_field_coverage(np.array([0, 0.9]), 0.9) == pytest.approx([0.9, 0.5266], abs=1e-4)


@pytest.mark.parametrize("values", EXTREME_RANGES)
def test_ticks_are_distinct_and_in_their_place(values):
    scale = Scale.around("", np.array(values), log_beyond=8)
    with house_style():
        figure, (axes,) = shared_panels([""], scale, Scale("", 0, 1, marks={0: ""}))
        ticks = drawn_texts(figure)
    numbers = np.array([float(tick.get_text().replace("−", "-")) for tick in ticks])
    assert len(set(numbers)) == len(numbers) > 1
    moves = np.log if scale.is_log else np.asarray
    expected = np.interp(moves(numbers), moves(scale.limits), axes.bbox.intervalx)
    places = [axes.transData.transform(tick.get_position())[0] for tick in ticks]
    np.testing.assert_allclose(places, expected, atol=1e-3)


def test_a_field_has_no_values_between_those_of_a_category():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(3, size=300), rng.random(300)])
    data = mock.Mock(x=x, input_scale=lambda index: Scale.around("x", x[:, index]))
    image = _Raster(data).image(np.array([5.0, -1.0, 2.0])[x[:, 0].astype(int)])
    assert np.unique(image.round(6)).tolist() == [-1, 2, 5]
    assert image[60, [0, 60, -1]] == pytest.approx([5, -1, 2])
