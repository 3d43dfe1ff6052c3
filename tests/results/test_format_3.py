"""What format 3 adds: every stored bit is checked, and no folder of the user's is named."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import InputError
from harness.base.file_names import FileNames, without_folders
from harness.cli import app
from harness.results.storage.folder import RunFolder
from harness.results.storage.manifest_file import manifest_bytes, read_manifest
from harness.results.storage.schema import FORMAT_VERSION, TABLES
from harness.workflows.redraw import redraw
from harness.workflows.run import entry
from tests.results.merging import merged

RELEASED = Path(__file__).parents[1] / "compat"
SECRET = "client (acme) 7"


@pytest.fixture
def stored(workspace, without_figures):
    harness.evaluate([1, 2, 3], [1, 2, 4], harness.Normal([1, 2, 3], 1), out="stored")
    return Path("stored")


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def test_every_flipped_bit_of_the_manifest_is_refused_as_damaged(stored, monkeypatch):
    whole = (stored / "run.json").read_bytes()
    for bit in range(8 * len(whole)):
        monkeypatch.setattr(Path, "read_bytes", lambda _, bit=bit: flipped(whole, bit))
        with pytest.raises(InputError, match="damaged"):
            read_manifest(stored)


def test_a_flipped_bit_in_any_other_stored_file_is_refused(stored):
    rng = np.random.default_rng(0)
    for path in [*(stored / f"{name}.csv" for name in TABLES), *stored.glob("points/*/*")]:
        whole = path.read_bytes()
        for bit in rng.integers(8 * len(whole), size=5):
            path.write_bytes(flipped(whole, bit))
            with pytest.raises(InputError, match=f"{path.name} is missing or damaged"):
                redraw([stored], None, overwrite=False, pdf=False)
        path.write_bytes(whole)


def test_other_line_ends_are_no_damage_and_a_damaged_run_can_be_overwritten(stored):
    path = stored / "run.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert read_manifest(stored).settings.level == 0.9
    path.write_bytes(path.read_bytes().replace(b'"level": 0.9', b'"level": 0.8'))
    with pytest.raises(InputError, match=r"run\.json is missing or damaged"):
        harness.load(stored)
    harness.evaluate([1, 2], [1, 2], harness.Normal([1, 2], 1), out=stored, overwrite=True)
    assert harness.load(stored).regions["n"].tolist() == [2]


def test_a_newer_format_asks_for_an_upgrade(stored):
    newer = read_manifest(stored).model_copy(update={"format_version": FORMAT_VERSION + 1})
    (stored / "run.json").write_bytes(manifest_bytes(newer))
    with pytest.raises(InputError, match=r"stored has format \d+, .* Upgrade"):
        harness.load(stored)


@pytest.mark.parametrize("name", ["run", "posteriors", "evaluation"])
def test_format_2_merges_whole_into_format_3_and_loses_its_paths(workspace, name):
    old = shutil.copytree(RELEASED / "v2" / name, Path("old"))
    manifest = json.loads((old / "run.json").read_text())
    manifest["command"] = "python -m harness run --data /home/ann/x.csv"
    (old / "run.json").write_text(json.dumps(manifest))
    new = merged(old)
    new.refuse_damage()
    assert new.manifest.format_version == FORMAT_VERSION
    assert new.manifest.command == RunFolder(old).manifest.command
    assert new.manifest.command.endswith("--data x.csv")
    assert len(new.manifest.points_checksums) == len(list(old.glob("points/*/*")))
    for table in TABLES:
        assert new.table(table).equals(RunFolder(old).table(table))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No such file: '/mnt/a b/w.npy' (m.py, line 3)", "No such file: 'w.npy' (m.py, line 3)"),
        ("read /srv9/ann/a.csv, then ~/data/b.", "read a.csv, then b."),
        (r"'C:\\Users\\ann\\w.npy' and D:\ann\v.npy", "'w.npy' and v.npy"),
        (r"on \\server\ann\w.npy", "on w.npy"),
        ("sqlite:////srv9/ann/a.db host:/srv9/ann/b.db", "sqlite://a.db host:b.db"),
        ("--methods '/srv9/a.py,/srv9/b.py'", "--methods 'a.py,b.py'"),
        ("https://example.org/a/b.csv, 1/3, ~1/3, km/h/s, gp[a=1]/x/y.z, /api/users", None),
    ],
)
def test_absolute_paths_in_free_text_lose_their_folders_and_nothing_else_changes(text, expected):
    assert without_folders(text) == (expected or text)


def test_files_of_one_name_stay_apart(workspace):
    Path("here").mkdir()
    Path("here/w.npy").touch()
    typed = "m[w=/b/w.npy],m[w=here/w.npy],m[w=w.npy,share=1/3],m[w=tune(/b/w.npy,/a/w.npy)]"
    assert FileNames([typed]).shorten(typed) == (
        "m[w=w.npy#2],m[w=w.npy#4],m[w=w.npy,share=1/3],m[w=tune(w.npy#2,w.npy#3)]"
    )


def assert_keeps_the_secret(folder, workspace):
    for path in (path for path in Path(folder).rglob("*") if path.is_file()):
        for word in ("acme", workspace.name):
            assert word.encode() not in path.read_bytes(), path


@pytest.fixture
def private(workspace):
    """Two folders with a table and a file `scale.txt` each."""
    rng = np.random.default_rng(0)
    folders = [workspace / SECRET / name for name in ("a", "b")]
    for scale, folder in enumerate(folders, start=1):
        folder.mkdir(parents=True)
        (folder / "scale.txt").write_text(str(scale))
        pd.DataFrame(rng.random((30, 3)), columns=list("xsy")).to_csv(folder / "t.csv", index=False)
    return folders


def test_a_run_names_its_files_without_their_folders(
    run, plugin, private, workspace, without_figures
):
    method = plugin(f"{SECRET}/mine", "sd *= float(open(file).read())", options="file: str")
    first, second = (f"{method}[file={folder / 'scale.txt'}]" for folder in private)
    missing = f"{method}[file={private[0] / 'none.txt'}]"
    settings = {"tasks": None, "data": private[0] / "t.csv", "target": "y", "debug": True}
    results = run([first, second, missing], reference=[second], out=private[0] / "out", **settings)
    assert_keeps_the_secret(results.path, workspace)
    labels = ["mine[file=scale.txt]", "mine[file=scale.txt#2]", "mine[file=none.txt]"]
    assert results.fits["method"].tolist() == labels
    assert "'none.txt'" in results.fits["message"][2]
    assert results.table("width")["t"].iloc[:2].tolist() == pytest.approx(
        results.table("width")["t"].iloc[0] * np.array([1, 2])
    )
    assert f"wasserstein_{labels[1]}" in set(results.metrics["metric"])
    with pytest.raises(InputError, match="not the same method"):
        merged(results.path, run([second], **settings).path)


def test_an_evaluation_names_its_files_without_their_folders(private, workspace, without_figures):
    folder = private[0]
    words = ["evaluate", folder / "t.csv", "--target", "y", "--mean", "x", "--sd", "s"]
    app([*map(str, words), "--out", str(folder / "old")], standalone_mode=False)
    words += ["--baseline", folder / "old", "--out", folder / "new"]
    app(list(map(str, words)), standalone_mode=False)
    assert_keeps_the_secret(folder / "new", workspace)
    assert RunFolder(folder / "new").manifest.command.endswith("--baseline old")


def test_only_the_same_command_carries_on_an_interrupted_run(run, private, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    def run_on(folder):
        return run("linear", None, data=folder / "t.csv", target="y", out="out", debug=True)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(entry, "draw", interrupt)
        run_on(private[0])
    with pytest.raises(InputError, match="already holds a run"):
        run_on(private[1])
    assert RunFolder(run_on(private[0]).path).manifest.complete
