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
SHOWN_OUTPUT = re.compile(r"^```text\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The numbers that each page's text relies on, as regular expressions. Its other numbers may vary.
PROMISED = {
    "README.md": [
        r"Found: age above 7[45]\S*: 90% intervals cover [56]\d% \(.*too narrow\)",
        r"\n0 +-1\.[5-8] +1\.[5-8] +trusted\n1 +-3\.[0-6] +3\.[0-6] +trusted\n2 .* outside\n",
    ],
    "your-model.md": ["age above 6", r"\n0 .* trusted\n1 .* rejected\n2 .* outside\n"],
    "gate.md": [
        r"\n0 +3.5 +1.9 +5.1 +trusted",
        r"\n1 +3.5 +-0.\d +7.\d +trusted",
        '"verdict": "better"',
    ],
    "monitor.md": [r"False\nAlarm .*\nage above 6[45][.\d]*: too low since about row (4,9|5,0)"],
    "plugins.md": [
        "The contract holds",
        r"\\label\{tab:nll}",
        r"Metropolis \(ours\) &",
        '{"step": ',
    ],
    "samplers.md": [
        r"\n  mfvi +flagged .* flagged .* flagged ",
        "walk is accurate on banana",
        r"\nMetropolis \(ours\) & flagged & \S*\d",
        r"\n  numpyro +accurate.* no count +no time",
        r"\n  laplace +doses +The draws of 'beta' are too low",
    ],
    "shift.md": [
        r"\n  Method +NLL ↓ +NLL@gap ↓ +Coverage@gap",
        r"\nNLL ↓ in each gap\n.*\n  dose .*\n  age .*\n  weight ",
        r"Away from the data: on trial, \w+ .*has the best NLL@gap",
        r"\nMethod & trial & trial@gap \\\\\n",
        r"\nBagging \(ours\)\S* & \S*\d.* & \S*\d",
    ],
}
# These make whole runs.
SLOW = {
    "plugins.md",
    "check.md",
    "own-tasks.md",
    "networks.md",
    "models.md",
    "commands.md",
    "studies.md",
    "learning.md",
    "samplers.md",
    "shift.md",
}
PROGRAM = "python -m harness "
WRITTEN = {
    "gate.md": ["gate.png"],
    "monitor.md": ["monitor.png", "daily.monitor"],
    "plugins.md": ["curve/figures/sweep-n-train.pdf"],
    "samplers.md": ["banana.pdf"],
    "shift.md": [
        f"away/figures/trial_{name}.pdf" for name in ("risk-coverage", "shift", "each-gap")
    ],
}


def printed_in_a_process(language, code):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    program = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
    done = subprocess.run([*program, code], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def words_of(output):
    """Its words alone, without the numbers, marks and line breaks that differ between machines."""
    return " ".join(re.findall(r"[A-Za-z]{2,}", output))


@pytest.fixture
def printed_here(printed_by, capfd, without_figures):
    """Runs a block in this process, which saves seconds of imports for each example."""

    def run_command(line):
        command, _, file = line.partition(" > ")
        assert command.startswith(PROGRAM)
        printed = printed_by(command.removeprefix(PROGRAM))
        if not file:
            return printed
        Path(file).write_text(printed)
        return ""

    def run_block(language, code):
        if language == "sh":
            return "".join(map(run_command, code.replace("\\\n", " ").splitlines()))
        exec(code, {"__name__": "__main__"})
        return capfd.readouterr().out

    return run_block


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, id=p.name, marks=pytest.mark.slow if p.name in SLOW else ())
        for p in PAGES
        if BLOCK.search(p.read_text())
    ],
)
def test_the_examples_run(page, workspace, printed_here):
    run_block = printed_in_a_process if page.name in SLOW else printed_here
    printed = ""
    for file, language, code in BLOCK.findall(page.read_text()):
        if file:
            (workspace / file).write_text(code)
        else:
            printed += run_block(language, code)
    assert printed
    for promise in PROMISED.get(page.name, []):
        assert re.search(promise, printed), printed
    for shown in SHOWN_OUTPUT.findall(page.read_text()):
        for line in shown.splitlines():
            assert words_of(line) in words_of(printed), printed
    assert all((workspace / file).exists() for file in WRITTEN.get(page.name, []))


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())  # code such as `a[i](x)` is no link
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in map(anchor_of, headings)
