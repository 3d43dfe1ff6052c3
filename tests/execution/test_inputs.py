"""Whatever a fit reads, a change of it brings the new score."""

import os
import shutil
import sqlite3
import sysconfig
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.execution.pool import LocalPool

# Each sets the predictive sd from somewhere. The cache can follow these...
FOLLOWED = {
    "text": "sd = float(open('sd.txt').read())",
    "updatable": "sd = float(open('sd.txt', 'r+').read())",
    "mapped": "sd = float(np.load('sd.npy', mmap_mode='r')[0])",
    "variable": "sd = float(os.environ['SECRET_SD'].split()[0])",
    "new_variable": "sd = 2 if 'ONLY_LATER' in os.environ else 1",
    "listing": "sd = len(os.listdir('parts'))",
    "pattern": "import glob; sd = len(glob.glob('parts/*'))",
    "exists": "sd = 2 if os.path.exists('parts/2') else 1",
    "size": "from pathlib import Path; sd = Path('bytes').stat().st_size",
    "link": "from pathlib import Path; sd = float(Path('latest').resolve().read_text())",
    "thread": "from concurrent.futures import ThreadPoolExecutor as Pool\n"
    "sd = float(Pool().submit(os.getenv, 'SECRET_SD').result().split()[0])",
    "by_name": "import importlib; sd = importlib.import_module('editable').SD",
    "optional": "import importlib.util; sd = 2 if importlib.util.find_spec('only_later') else 1",
    "remembered_first": "import editable; sd = editable.LOADED",
    "remembered_second": "import editable; sd = +editable.LOADED",
    "arrow": "import pandas, pyarrow; sd = float(pyarrow.memory_map('sd.txt').read())",
}
# ...and these it cannot.
HIDDEN = {
    "parquet": "import pyarrow.parquet as pq; sd = pq.read_table('table/0.parquet')[0][0].as_py()",
    "parquets": "import pandas as pd; sd = pd.read_parquet('table').sd[0]",
    "sqlite": "import sqlite3; [(sd,)] = sqlite3.connect('sd.db').execute('select * from t')",
    "program": "import subprocess; sd = float(subprocess.check_output(['cat', 'sd.txt']))",
    "pool": "from multiprocessing import Pool; sd = float(Pool(1).apply(np.loadtxt, ['sd.txt']))",
    "c_library": "import ctypes; sd = 1 + (ctypes.CDLL(None).access(b'parts/2', 0) == 0)",
    "linked": "import tempfile; link = tempfile.mkdtemp(dir='code') + '/sd'\n"
    "os.link('linked.txt', link); sd = float(open(link).read())",
    "open_folder": "sd = float(open(os.open('sd.txt', 0, dir_fd=os.open('.', 0))).read())",
}


@pytest.fixture
def store_everywhere(workspace, monkeypatch):
    """Writes an sd, 1 or 2, to every place that the plugins above read."""
    for folder in ("parts", "table", "source"):
        (workspace / folder).mkdir()
    monkeypatch.syspath_prepend(workspace / "source")

    def store(sd):
        Path("sd.txt").write_text(str(sd))
        Path("linked.txt").write_text(str(sd))
        np.save("sd.npy", [sd])
        pd.DataFrame({"sd": [sd]}).to_parquet("table/0.parquet")
        Path(f"parts/{sd}").write_text(str(sd))
        Path("bytes").write_bytes(bytes(sd))
        Path("latest").unlink(missing_ok=True)
        Path("latest").symlink_to(f"parts/{sd}")
        with closing(sqlite3.connect("sd.db")) as database:
            database.executescript(f"drop table if exists t; create table t as select {sd}")
        module = f"import numpy; LOADED = numpy.load('sd.npy')[0]; SD = {sd}"
        Path("source/editable.py").write_text(module)
        for file in ("sd.txt", "source/editable.py"):
            os.utime(file, (0, 0))  # neither size nor time gives the edit away
        monkeypatch.setenv("SECRET_SD", f"{sd} swordfish")
        if sd == 2:
            monkeypatch.setenv("ONLY_LATER", "")
            Path("source/only_later.py").touch()

    return store


def sds(results):
    widths = results.metrics.query("metric == 'width' and method != 'truth'")
    return dict(zip(widths.method, widths.value / (2 * stats.norm.ppf(0.95)), strict=True))


def cached(results):
    return set(results.fits.query("cached and method != 'truth'").method)


def test_a_changed_input_brings_the_new_score(run, plugin, workspace, store_everywhere, caplog):
    readers = FOLLOWED | HIDDEN
    methods = [plugin(f"code/{name}", body) for name, body in readers.items()]
    store_everywhere(1)
    assert sds(run(methods)) == pytest.approx(dict.fromkeys(readers, 1))
    assert {message.split()[0] for message in caplog.messages} == set(HIDDEN)
    assert cached(run(methods[: len(FOLLOWED)])) == set(FOLLOWED)
    store_everywhere(2)
    assert sds(run(methods)) == pytest.approx(dict.fromkeys(readers, 2))
    for entry in workspace.glob("cache/*/*"):
        with np.load(entry) as file:
            assert not any(b"swordfish" in array.tobytes() for array in file.values())


def test_unknown_compiled_code_is_not_vouched_for(run, plugin, workspace, monkeypatch, caplog):
    """One of Python's own extensions, in a package of another name, stands for a user's."""
    extensions = Path(sysconfig.get_config_var("DESTSHARED")).glob("_lsprof.*")
    if not (extension := next(extensions, None)):
        pytest.skip("this Python has its extensions built in")
    (workspace / "site/fast").mkdir(parents=True)
    shutil.copy(extension, workspace / "site/fast")
    monkeypatch.syspath_prepend(workspace / "site")
    method = plugin("mine", "import fast._lsprof")
    assert set(run(method).fits.status) == {"ok"}
    assert "runs the compiled code of fast" in caplog.text
    assert not cached(run(method))


def test_a_search_of_the_environment_depends_on_all_of_it(run, plugin, monkeypatch):
    method = plugin("mine", "sd = 1 + sum(name.startswith('MINE_') for name in os.environ)")
    assert sds(run(method)) == pytest.approx({"mine": 1})
    monkeypatch.setenv("MINE_EXTRA", "")
    assert sds(run(method)) == pytest.approx({"mine": 2})


def test_a_fits_own_output_and_other_variables_are_no_inputs(run, plugin, monkeypatch):
    body = """
    print("fitted", file=open("log.txt", "a"))
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/sd.npy", sd)
        sd = np.load(f"{folder}/sd.npy")
    """
    method = plugin("mine", body, top="import tempfile")
    run(method, repeats=2)
    monkeypatch.setenv("UNRELATED", "1")
    assert run(method, repeats=2).fits.cached.all()
    monkeypatch.setenv("JAX_THREEFRY_PARTITIONABLE", "0")  # a library reads it for the plugin
    assert not cached(run(method))


def test_a_clusters_files_are_not_vouched_for(run, plugin, workspace, monkeypatch):
    monkeypatch.setattr(LocalPool, "is_local", False)
    (workspace / "sd.txt").write_text("1")
    methods = [plugin("plain"), plugin("reader", FOLLOWED["text"])]
    run(methods)
    assert cached(run(methods)) == {"plain"}


def test_a_rules_input_counts(run, workspace, monkeypatch):
    (workspace / "picky.py").write_text(
        "import os\n"
        "def choose(candidates):\n"
        "    first = int(os.environ['FIRST'])\n"
        "    return range(first, first + candidates.count)"
    )
    scores = []
    for first in ("0", "30"):
        monkeypatch.setenv("FIRST", first)
        results = run("linear", protocol="active[rule=./picky.py,start=5,batch=5,budget=10]")
        scores.append(results.metrics.query("method == 'linear/picky' and metric == 'nll'").value)
    assert cached(results) == {"linear/random"}
    assert scores[0].item() != scores[1].item()


# Neither number changes the density of the training rows, all of which have x below 5.
MODEL = """
import os, sqlite3, numpyro, numpyro.distributions as dist
(ON_IMPORT,) = sqlite3.connect("sd.db").execute("select * from t").fetchone()

def model(x, y=None):
    when_called = float(os.environ["WHEN_CALLED"])
    mean = numpyro.sample("mean", dist.Normal(0, 1))
    sd = 1 + (x[:, 0] > 5) * (ON_IMPORT * when_called - 1)
    numpyro.sample("y", dist.Normal(mean, sd), obs=y)

def make(repeat):
    import numpy as np, harness
    x = np.linspace(0, 1, 20)
    program = harness.Model.from_numpyro(model)
    return harness.Task(x_train=x, y_train=x, x_test=x + 9, y_test=x, model=program)
"""


def test_what_a_numpyro_model_reads_counts(run, plugin, store_everywhere, monkeypatch):
    Path("program.py").write_text(MODEL)
    method = plugin("fixed", "return Fit.from_draws(problem.model, np.zeros((200, 1)))")
    monkeypatch.setenv("WHEN_CALLED", "1")
    store_everywhere(1)
    assert sds(run(method, "program.py")) == pytest.approx({"fixed": 1}, rel=0.1)
    assert cached(run(method, "program.py")) == {"fixed"}
    store_everywhere(2)
    assert sds(run(method, "program.py")) == pytest.approx({"fixed": 2}, rel=0.1)
    monkeypatch.setenv("WHEN_CALLED", "3")
    assert sds(run(method, "program.py")) == pytest.approx({"fixed": 6}, rel=0.1)
