"""A run folder names the files that repeating it takes, and a log shows the run's progress."""

import hashlib
import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from harness.results.merge_records import MergedRecords
from harness.results.storage.folder import RunFolder
from harness.workflows.run import progress
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.tasks.table_options import TableOptions
from tests.report.folders import task, write_folder

METHOD = """
import numpy as np
from _scale import SD
from harness import Fit, Normal

def fit(problem, *, weights: str = ""):
    return Fit(predict=lambda x: Normal(np.zeros(len(x)), SD))
"""


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def write_table(name):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame(rows, columns=["x", "y"]).assign(mean=0.0, sd=1.0).to_csv(name, index=False)


def named(files):
    return [(file.name, file.role) for file in files]


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def test_a_run_names_its_plugin_helper_option_and_data_without_folders(run, workspace):
    write("secret/mine.py", METHOD)
    write("secret/_scale.py", "SD = 1.0")
    write("secret/w.txt", "1")
    write_table("secret/rows.csv")
    method = f"./secret/mine.py[weights={workspace}/secret/w.txt],linear"
    results = run(method, None, data="secret/rows.csv", target="y", features=["x"])

    files = RunFolder(results.path).manifest.files
    assert named(files) == [
        ("mine.py", "method"),
        ("_scale.py", "helper"),
        ("w.txt", "option"),
        ("rows.csv", "data"),
    ]
    assert [file.sha256 for file in files] == [sha256(f"secret/{file.name}") for file in files]
    assert "secret" not in (results.path / "run.json").read_text()


def test_studies_tasks_rules_models_and_draws_are_named(workspace):
    write("line.py", "def make(repeat): ...")
    write("far.py", "def choose(candidates): ...")
    write("my.toml", 'methods = ["linear"]\ntasks = ["./line.py", "hinge"]')
    plan = make_plan(Request(study="my.toml", protocol="active[rule=./far.py]"))
    assert named(plan.files) == [("my.toml", "study"), ("far.py", "rule"), ("line.py", "task")]

    write(
        "model.py",
        "import numpyro\ndef model(): numpyro.sample('a', numpyro.distributions.Normal())",
    )
    write("out_1.csv", "a\n1\n")
    write("out_2.csv", "a\n2\n")
    plan = make_plan(Request(table=TableOptions(model=["model.py"]), draws=["stan=out_*.csv"]))
    expected = [("model.py", "model"), ("out_1.csv", "draws"), ("out_2.csv", "draws")]
    assert named(plan.files) == expected
    assert make_plan(Request(study="online")).files == []


def test_an_evaluation_names_its_table_in_the_report(workspace, printed_by, without_figures):
    write_table("rows.csv")
    printed_by("evaluate rows.csv --target y --mean mean --sd sd --out old")
    printed_by("evaluate rows.csv --target y --mean mean --sd sd --out new --baseline old")
    assert named(RunFolder("new").manifest.files) == [
        ("rows.csv", "data"),
        ("run.json", "baseline"),
    ]
    for name in ("report.html", "summary.md", "summary.tex"):
        assert sha256("rows.csv") in Path("new", name).read_text().split("How to repeat")[-1]


def test_a_merge_keeps_the_files_of_all_its_parts(tmp_path):
    def part(method):
        files = [
            {"name": f"{method}.py", "role": "method", "sha256": method},
            {"name": "rows.csv", "role": "data", "sha256": "same"},
        ]
        return write_folder(tmp_path / method, [task("a")], [method], repeats=1, files=files)

    merged = MergedRecords([part("one"), part("two")]).manifest(has_several_results=True)
    assert [file.name for file in merged.files] == ["one.py", "rows.csv", "two.py"]


def test_a_log_gets_a_plain_line_now_and_then(monkeypatch, capsys):
    clock = itertools.count(step=10)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    instance = SimpleNamespace(source=SimpleNamespace(label="hinge"))
    with progress.progress_bar(4, shown=True) as advance:
        for _ in range(4):
            advance(SimpleNamespace(label="gp", instance=instance, failure=None))
    assert capsys.readouterr().err.splitlines() == [
        "Fits: 3/4 after 0:00:40, last gp on hinge",
        "Fits: 4/4 after 0:01:00",
    ]
