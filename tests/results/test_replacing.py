"""Replacing a run: one whole run is left whichever step a kill hits, and the user's files stay."""

import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import harness
from harness.report.figures import RenderedFigure
from harness.report.figures.draw import png_of
from harness.report.render.write import write_report
from harness.workflows import drawing, redraw
from harness.workflows.evaluate.saving import save_evaluation

RELEASED = Path(__file__).parents[1] / "compat"
USERS_FILES = ["notes.txt", "figures/mine.png", "figures/old/a.pdf", "points/mine.npz"]
DISK_CALLS = ("rename", "replace", "mkdir", "rmdir", "unlink")


@pytest.fixture(autouse=True)
def _quick_figures(workspace, monkeypatch):
    """One small figure, named after the task, and one that every run has."""

    def draw(folder, destination, **_):
        label = folder.manifest.tasks[0].label
        picture = png_of(Figure((0.1 * len(label), 0.1)))
        names = ("shared", f"of-{len(label)}")
        figures = [RenderedFigure(name, label, "", "", picture, None) for name in names]
        write_report(folder, destination, figures)

    monkeypatch.setattr(drawing, "draw", draw)
    monkeypatch.setattr(redraw, "draw", draw)


@cache
def scored(target):
    """Runs with different targets have different tables, points, figures and gates."""
    rng = np.random.default_rng(len(target))
    y = pd.Series(rng.normal(0, len(target), 600), name=target)
    return harness.evaluate(rng.random(600), y, harness.Normal(np.zeros(600), 1))._scored


def save(target, gate=None):
    save_evaluation(scored(target), "home/out", "model", "", overwrite=True, pdf=False, gate=gate)


def add_users_files(folder):
    for name in USERS_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def contents(folder):
    """Without what a stopped command may leave until the next one writes."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in files
        if not {".unfinished", ".lock"} & set(path.parts)
    }


def names_and_sizes(folder):
    return [
        (parent, [(name, Path(parent, name).stat().st_size) for name in files])
        for parent, _, files in os.walk(folder)
    ]


def states_on_disk(monkeypatch, action, folder="home"):
    """Copies of the folder before each step of the action: what a kill there would leave."""
    states, listings = [], []

    def copying_first(call):
        def step(*arguments, **keywords):
            listing = names_and_sizes(folder)
            if listing not in listings:  # so the copying's own steps are passed over too
                listings.append(listing)
                states.append(shutil.copytree(folder, Path(f"{folder}-{len(states)}")))
            return call(*arguments, **keywords)

        return step

    with monkeypatch.context() as patched:
        for name in DISK_CALLS:
            patched.setattr(os, name, copying_first(getattr(os, name)))
        action()
    return states


@pytest.mark.parametrize("gate", [None, Path("home/model.gate")])
def test_a_kill_at_any_step_leaves_one_whole_run_with_its_gate(monkeypatch, gate):
    save("y", gate)
    add_users_files(Path("home/out"))
    old = contents("home")
    states = states_on_disk(monkeypatch, lambda: save("other", gate))
    new = contents("home")
    assert "out/figures/of-1.png" in old.keys() - new.keys()
    assert all(new[f"out/{name}"] == name.encode() for name in USERS_FILES)

    outcomes = []
    for state in states:
        untouched = contents(state)
        if gate and "out/report.html" in untouched:  # even before anything has tidied up
            run = old if untouched["out/report.html"] == old["out/report.html"] else new
            assert untouched["model.gate"] == run["model.gate"]
        harness.load(state / "out")
        outcomes.append([old, new].index(contents(state)))
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(0), outcomes.count(1)) > len(old) - len(USERS_FILES)


@pytest.mark.slow
@pytest.mark.parametrize("stopped_in", ["old", "discarded"])
def test_a_second_kill_while_tidying_up_loses_nothing(monkeypatch, stopped_in):
    save("y")
    states = states_on_disk(monkeypatch, lambda: save("other"))
    stopped = [state for state in states if (state / "out/.unfinished" / stopped_in).is_dir()]
    state = stopped[len(stopped) // 3]
    again = states_on_disk(monkeypatch, lambda: harness.load(state / "out"), state)
    for each in again:
        harness.load(each / "out")
        assert contents(each) == contents(state)


def test_the_same_command_after_a_kill_leaves_only_its_run_and_the_users_files(monkeypatch):
    save("y")
    add_users_files(Path("home/out"))
    states = states_on_disk(monkeypatch, lambda: save("other"))
    expected = sorted(Path("home").rglob("*"))
    for state in states[:: len(states) // 4]:
        shutil.rmtree("home")
        state.rename("home")
        save("other")
        assert sorted(Path("home").rglob("*")) == expected


@pytest.mark.parametrize(
    "stopped_at", ["old/metrics.csv", "model.gate", "discarded", "out/maps.csv"]
)
def test_ctrl_c_or_sigterm_leaves_the_gate_and_the_run_in_agreement(monkeypatch, stopped_at):
    gate = Path("home/model.gate")
    save("y", gate)
    old = contents("home")
    stops = [KeyboardInterrupt]

    def until_stopped(call):
        def step(source, target):
            if Path(target).match(stopped_at) and stops:
                raise stops.pop()
            return call(source, target)

        return step

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, until_stopped(getattr(os, name)))
    with pytest.raises(KeyboardInterrupt):
        save("other", gate)
    left = contents("home")
    assert not Path("home/out/.unfinished").exists()
    save("other", gate)
    assert left in (old, contents("home"))


def test_a_kill_during_report_leaves_the_old_drawings_or_the_new(monkeypatch):
    save("y")
    add_users_files(Path("home/out"))
    new = contents("home")
    Path("home/out/summary.md").write_text("as an earlier release drew it")
    old = contents("home")
    states = states_on_disk(
        monkeypatch, lambda: redraw.redraw([Path("home/out")], None, overwrite=False, pdf=False)
    )
    assert contents("home") == new
    for state in states:
        harness.load(state / "out")
        assert contents(state) in (old, new)


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_an_earlier_releases_run_is_replaced_and_the_users_files_stay(release):
    save("y")
    add_users_files(Path("home/out"))
    expected = contents("home")
    shutil.rmtree("home")
    folder = shutil.copytree(RELEASED / release / "run", Path("home/out"))
    redraw.redraw([folder], None, overwrite=False, pdf=False)
    add_users_files(folder)
    save("y")
    assert contents("home") == expected


def test_a_users_file_under_a_name_that_the_run_needs_is_kept_beside_it(caplog):
    shutil.copytree(RELEASED / "v1" / "run", "home/out")  # format 1 has no curves.csv
    Path("home/out/curves.csv").write_text("my own curves")
    save("y")
    Path("home/out/figures/shared.png").write_text("annotated")
    Figure().savefig("home/out/figures/shared.pdf")
    save("other")
    left = contents("home/out")
    assert left["curves-kept-1.csv"] == b"my own curves"
    assert left["figures/shared-kept-1.png"] == b"annotated"
    assert "figures/shared.pdf" in left
    assert "kept as curves-kept-1.csv" in caplog.text


def test_a_private_gate_stays_private():
    gate = Path("home/model.gate")
    save("y", gate)
    gate.chmod(0o600)
    save("other", gate)
    assert gate.stat().st_mode & 0o777 == 0o600
