"""Runs the docs' examples: every `python` and `sh` block of a page, in order, in one folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?:as\s+`(\S+)`:\s+)?^```(python|sh|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE
)
PROMISED = {
    "your-model.md": ["age above 6"],
    "gate.md": ["The new model is better", '"verdict": "better"'],
    "plugins.md": ["The contract holds", r"\label{tab:nll}", "Metropolis (ours) &", '{"step": '],
}
SLOW = {"plugins.md", "models.md", "commands.md", "studies.md", "learning.md"}  # whole runs
IN_THIS_PROCESS = {"your-model.md"}  # many short examples, which would each import torch
WRITTEN = {"gate.md": ["gate.png"], "plugins.md": ["curve/figures/sweep-n-train.pdf"]}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, id=p.name, marks=pytest.mark.slow if p.name in SLOW else ())
        for p in PAGES
        if BLOCK.search(p.read_text())
    ],
)
def test_the_examples_run(page, workspace, capsys):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = ""
    for file, language, code in BLOCK.findall(page.read_text()):
        if file:
            (workspace / file).write_text(code)
            continue
        if language == "python" and page.name in IN_THIS_PROCESS:
            exec(code, {"__name__": "__main__"})
            printed += capsys.readouterr().out
            continue
        program = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        done = subprocess.run([*program, code], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert printed
    assert all(words in printed for words in PROMISED.get(page.name, []))
    assert all((workspace / file).exists() for file in WRITTEN.get(page.name, []))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                heading.lower().replace(" ", "-").replace("'", "") for heading in headings
            ]
