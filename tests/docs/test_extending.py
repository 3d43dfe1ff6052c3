"""Follows docs/architecture.md: adds its form and its metric to a copy of the package."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import harness

ROOT = Path(__file__).parents[2]
SAVED = re.compile(
    r"(Save|Append) this (?:as|to)\s+`(harness/\S+)`:\s+```py\n(.*?)^```", re.S | re.M
)
METHOD = """
import numpy as np
from harness import Fit
from harness.predictives.laplace import Laplace

def fit(problem):
    return Fit(predict=lambda x: Laplace(x.sum(axis=1), np.full(len(x), 0.3)))
"""


@pytest.mark.slow
def test_a_new_form_and_a_new_metric_reach_the_run_folder_and_the_tables(workspace, cli):
    for folder in ("harness", "methods", "tasks"):
        shutil.copytree(ROOT / folder, workspace / folder)
    edits = SAVED.findall((ROOT / "docs/architecture.md").read_text())
    assert len(edits) == 3
    for verb, file, code in edits:
        with (workspace / file).open("w" if verb == "Save" else "a") as source:
            source.write(code)
    (workspace / "toy.py").write_text(METHOD)
    flags = ["--methods", "toy.py,linear", "--tasks", "collinear", "--repeats", 1, "--full"]
    done = cli("run", *flags, "--out", "out")
    assert done.returncode == 0 and "could not be drawn" not in done.stderr, done.stderr

    results = harness.load("out")  # by the package as it is, which knows neither
    scores = results.metrics.query("method == 'toy'").set_index("metric").value
    (data,) = workspace.glob("out/points/*/0.npz")
    y, centre = np.load(data)["test/y"], np.load(data)["test/x"].sum(axis=1)
    assert scores["nll"] == pytest.approx(-stats.laplace(centre, 0.3).logpdf(y).mean())
    assert scores["mae"] == pytest.approx(np.abs(y - centre).mean())
    assert "too narrow" in results.maps.query("method == 'toy'").reason.item()
    for text in (
        done.stdout,
        Path("out/summary.md").read_text(),
        Path("out/summary.tex").read_text(),
    ):
        assert "MAE" in text and "toy" in text

    # The stored form is scored again without its plugin.
    assert cli("run", *flags, "--level", 0.5, "--out", "again").returncode == 0
    assert harness.load("again").fits.query("method == 'toy'").cached.item()
