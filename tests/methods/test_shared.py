"""The methods share a folder of helpers, and each depends only on those that it imports."""

import shutil
import subprocess
import sys

import pytest

from harness import Model, Problem
from harness.plugins.find import BUNDLED, from_file
from harness.plugins.load import activate
from harness.plugins.source import read_source


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / "methods", tmp_path / "methods")


def sources(folder):
    return {path.stem: read_source(from_file("method", path)) for path in folder.glob("*.py")}


def test_each_method_names_only_its_own_framework(folder):
    found = sources(folder)
    with_torch = {name for name, source in found.items() if "torch" in source.libraries}
    without_jax = {name for name, source in found.items() if "jax" not in source.libraries}
    assert with_torch == {"mfvi", "fullrank_vi"}
    assert without_jax == {"gp", "linear", "gibbs", "pathfinder"}  # VI takes JAX programs' slopes


def test_a_worker_imports_no_other_framework():
    script = """
import sys
from harness.execution.fits.global_state import as_in_a_run
from harness.plugins.find import catalogue
from harness.plugins.source import read_source
for name in ("gp", "linear", "kbnn"):
    with as_in_a_run(read_source(catalogue("method").get(name))):
        print(name, *sorted(sys.modules.keys() & {"jax", "torch"}))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=BUNDLED, text=True)
    assert output.splitlines() == ["gp", "linear", "kbnn jax"]


def test_an_edit_changes_the_cache_key_of_its_users_alone(folder):
    users = {
        "gaussian_process/posterior": {"gp"},
        "variational/guide_start": {"mfvi", "fullrank_vi"},
    }
    before = sources(folder)
    for helper, expected in users.items():
        with (folder / f"_shared/{helper}.py").open("a") as file:
            file.write("EDITED = True\n")
        after = sources(folder)
        assert {name for name in before if before[name].digest != after[name].digest} == expected
        before = after


def test_every_method_loads_on_a_machine_without_the_files(folder):
    found = sources(folder)
    shutil.rmtree(folder)
    for source in found.values():
        with activate(source) as fit:
            assert callable(fit)
    with activate(found["gp"]) as fit:
        assert fit(Problem(x=[[0], [1], [2]], y=[0, 1, 3], model=Model(inputs=1))).own_model


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("from .plain.a import x", {"plain/a.py", "plain/b.py", "top.py"}),
        ("from .plain import c", {"plain/c.py"}),
        ("from . import plain", {"plain/a.py", "plain/b.py", "plain/c.py", "top.py"}),
        ("import plain.c", {"plain/a.py", "plain/b.py", "plain/c.py", "top.py"}),
        ("from .package.a import x", {"package/__init__.py", "package/a.py", "package/b.py"}),
        ("from ..outside import x", set()),
    ],
)
def test_which_files_an_import_brings(tmp_path, line, expected):
    empty = ["top", "plain/c", "package/__init__", "package/a", "package/b", "../outside"]
    files = dict.fromkeys(empty, "") | {
        "main": f"{line}\ndef fit(problem): ...",
        "plain/a": "from .b import x",
        "plain/b": "from ..top import x",
    }
    for name, text in files.items():
        path = tmp_path / f"code/{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    source = read_source(from_file("method", tmp_path / "code/main.py"))
    assert set(source.files) == {"main.py", *expected}
