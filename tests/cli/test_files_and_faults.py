"""Files as they arrive, and machines that misbehave."""

import errno
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import InputError
from harness.cli import main
from harness.execution.cache import Cache
from harness.tabular.dataset import load_dataset
from harness.tabular.predictions import load_predictions
from harness.workflows.run.preparing.spool import spool_folder

pytestmark = pytest.mark.usefixtures("without_figures")

NORMAL = "--target y --mean m --sd s"
LABELS = {
    "gbk": ["傲", "班"],
    "utf-16-le": ["Łódź", "Kraków"],
}


def predictions(labels=("a", "b"), name="town"):
    y = np.random.default_rng(0).normal(size=60)
    return pd.DataFrame({name: list(labels) * 30, "x": np.arange(60) / 7, "y": y, "m": 0, "s": 1})


@pytest.mark.parametrize("encoding", LABELS)
def test_other_encodings_are_read_by_name(encoding, printed_by):
    predictions(LABELS[encoding]).to_csv("p.csv", index=False, encoding=encoding)
    printed_by(f"evaluate p.csv {NORMAL} --encoding {encoding} --out e")
    found = pd.read_csv(io.StringIO(printed_by(f"lookup e p.csv --encoding {encoding}")))
    assert found["town"][:2].tolist() == LABELS[encoding] and "outside" not in set(found["verdict"])
    with pytest.raises(InputError, match="Unknown --encoding"):
        load_dataset("p.csv", "y", encoding="klingon")


def test_a_carriage_return_and_a_latin_1_file_name_round_trip(printed_by):
    name = os.fsdecode(b"caf\xe9.csv") if sys.platform == "linux" else "café.csv"
    table = predictions(["a\rb", "c"]).rename(columns={"x": "odd\rname"})
    table.to_csv(name, index=False, lineterminator="\r\n")
    printed_by(f"evaluate {name} {NORMAL} --out e")
    assert "odd\rname" in set(harness.load("e").bounds["feature"])
    assert harness.load("e").fits["method"][0].startswith("caf")
    done = subprocess.run(
        [sys.executable, "-m", "harness", "lookup", "e", name], capture_output=True
    )
    assert pd.read_csv(io.BytesIO(done.stdout)).iloc[:, :2].equals(table.iloc[:, :2])


def _zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("p.csv", predictions().to_csv())


def _saved_again(path):
    rows = predictions().to_csv(sep=";", decimal=",", index=False).splitlines()
    path.write_text("".join(row + "," * (3 - row.count(",")) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (_zipped, "zip archive.*Unpack"),
        (_saved_again, "saved again with commas"),
        (lambda path: np.savez(path, y=np.zeros(3)), "NumPy arrays.*CSV"),
        (lambda path: predictions().to_json(path, orient="records", lines=True), "JSON.*CSV"),
        (lambda path: predictions().to_csv(path, sep=" ", index=False), "only spaces"),
        (lambda path: predictions().assign(s="12%").to_csv(path), "write 12% as 0.12"),
    ],
)
def test_another_format_is_named_with_its_cure(write, words, tmp_path):
    write(path := tmp_path / "p.npz")
    with pytest.raises(InputError, match=words):
        load_predictions(path, target="y", mean="m", sd="s")


def test_a_dash_reads_the_standard_input(monkeypatch):
    content = predictions().to_csv(index=False).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert load_dataset("-", "y").y.tolist() == predictions()["y"].tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of files")
def test_output_that_does_not_fit_on_the_disk_is_an_error(printed_by):
    predictions().to_csv("p.csv", index=False)
    printed_by(f"evaluate p.csv {NORMAL} --out e")
    line = (
        f"ulimit -f 1; PYTHONUNBUFFERED=1 '{sys.executable}' -B -m harness lookup e p.csv > out.csv"
    )
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    assert done.returncode == 2 and "output is incomplete" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_run_outlasts_its_reader_and_an_unwritable_cache(plugin, workspace):
    (workspace / "cache").write_text("a file in the folder's place")
    loud = plugin("loud", "print('x' * 100_000)")
    command = [sys.executable, "-m", "harness", "run", "--methods", loud, "--out", "r"]
    command += ["--tasks", "quartic[n_test=50]", "--repeats", "1", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert set(harness.load("r").fits["status"]) == {"ok"}


def test_an_entry_that_windows_will_not_replace_is_left(tmp_path, monkeypatch, caplog):
    def in_use(draft, entry):
        raise PermissionError(errno.EACCES, "Access is denied", draft, None, entry)

    monkeypatch.setattr(Path, "replace", in_use)
    Cache(tmp_path, 1e9).put("key", b"data")
    assert not caplog.text and not list(tmp_path.rglob("*.npz"))


def test_an_untidy_plugin_affects_no_other_fit(run, plugin, workspace):
    for folder in (workspace, workspace / "elsewhere"):
        folder.mkdir(exist_ok=True)
        (folder / "name.txt").write_text(folder.name)
    mess = """
    os.chdir("elsewhere"); os.environ["MESS"] = "1"; warnings.simplefilter("error")
    np.seterr(all="raise"); sys.stdout.close(); os.close(1)
    """
    check = """
    print("still here", np.ones(1) / 0, flush=True)
    assert open("name.txt").read() != "elsewhere" and "MESS" not in os.environ
    """
    results = run(
        [plugin("untidy", mess, top="import sys, warnings"), plugin("neat", check)], repeats=2
    )
    assert set(results.fits["status"]) == {"ok"}, results.fits["message"].tolist()


def test_too_little_memory_is_one_message_and_patterns_stay_as_typed(monkeypatch, capfd):
    def command_line(windows_expand_args):
        assert not windows_expand_args
        np.empty(2**58)

    monkeypatch.setattr("harness.cli.app", command_line)
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, getattr(sys, f"__{name}__"))
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "too little memory" in capfd.readouterr().err


def test_the_next_run_clears_what_a_killed_one_left(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    killed = (
        "import os; from harness.workflows.run.preparing.spool import spool_folder\n"
        "with spool_folder() as folder: (folder / 'rows').touch(); os._exit(9)"
    )
    with spool_folder() as alive:
        subprocess.run([sys.executable, "-c", killed], env={**os.environ, "TMPDIR": str(tmp_path)})
        assert len(list(tmp_path.rglob("rows"))) == 1
        with spool_folder():
            assert alive.is_dir() and not list(tmp_path.rglob("rows"))
