import shutil

import pytest
from matplotlib.figure import Figure

from harness.report.figures.draw import draw_figures, png_of
from harness.report.render.write import write_report
from tests.report.folders import AWKWARD

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
LAPTOP, TABLET, PHONE = 1280, 920, 360

FAULTS = """() => {
    document.querySelectorAll('details').forEach(details => details.open = true);
    const edge = document.documentElement.clientWidth;
    const scrolls = element => edge < 900 && element.closest('.glance table');
    const sticksOut = element =>
        !scrolls(element) && element.getBoundingClientRect().right > edge + 0.5;
    const isCut = element => element.scrollWidth > element.clientWidth + 1;
    return [
        ...[...document.querySelectorAll('body *')].filter(sticksOut),
        ...[...document.querySelectorAll('td, th, pre, p, li')].filter(isCut),
        ...[...document.images].filter(image => !image.naturalWidth),
    ].map(element => element.outerHTML.slice(0, 120));
}"""
UNFOLD = "document.querySelectorAll('details.task').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def write_page(folder, destination, figures):
    """Alone in its folder, so that it can lean on no other file."""
    write_report(folder, destination, figures)
    assert {path.stem for path in destination.glob("figures/*")} == {f.name for f in figures}
    shutil.rmtree(destination / "figures")
    return (destination / "report.html").as_uri()


def blank_png_of(figure):
    """The page's layout depends on a figure's size alone, and laying out its content is slow."""
    return png_of(Figure(figure.get_size_inches(), figure.dpi))


def test_the_page_stands_alone_and_fits_every_screen(any_folder, page, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.report.figures.draw.png_of", blank_png_of)
    labels = (None, any_folder.manifest.tasks[-1].label)
    figures = [figure for label in labels for figure in draw_figures(any_folder, label, pdf=False)]
    address = write_page(any_folder, tmp_path, figures)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)
    page.goto(address)
    page.evaluate(UNFOLD)
    for width in (LAPTOP, TABLET, PHONE):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FAULTS) == [], width
    assert page.locator("img").count() == len(figures)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert errors == []
    assert any_folder.manifest.command in page.locator("section").last.inner_text()


def test_awkward_names_are_text_on_the_page(awkward, page, tmp_path):
    page.goto(write_page(awkward, tmp_path, []))
    assert page.locator("table:visible").count() < page.locator("table").count() / 2
    assert "ratio to each task's best" in page.locator("section").first.inner_text()
    page.evaluate(UNFOLD)
    assert set(AWKWARD) <= set(page.locator("td").all_inner_texts())
    assert " ".join(AWKWARD) in page.inner_text("body")
    assert page.locator("b").count() == 0
