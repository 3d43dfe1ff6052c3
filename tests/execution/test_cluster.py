import json
import subprocess
import sys
import time

import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")

# On its first call, kills the Dask worker that started this process.
BODY = """
if os.environ.get("ON_CLUSTER"):
    assert os.path.dirname(__file__) != {folder!r}
    try:
        os.mkdir({marker!r})
        os.kill(psutil.Process(os.getsid(0)).ppid(), 9)
        time.sleep(600)
    except FileExistsError:
        pass
sd *= helper.FACTOR + np.random.rand()
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A scheduler and two worker processes on loopback, in a folder of their own."""
    home, processes = tmp_path / "cluster", []
    home.mkdir()

    def start(module, *words):
        command = [sys.executable, "-m", f"distributed.cli.{module}", "--host", "127.0.0.1", *words]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        with monkeypatch.context() as patch:
            patch.setenv("ON_CLUSTER", "1")
            start("dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
            file, deadline = home / "scheduler.json", time.monotonic() + 120
            while not (file.exists() and file.read_text().strip().endswith("}")):
                assert time.monotonic() < deadline
                time.sleep(0.1)
            address = json.loads(file.read_text())["address"]
            for _ in range(2):
                start("dask_worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield address, client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_the_serial_run(
    run, plugin, workspace, cluster, monkeypatch
):
    address, client, processes = cluster
    body = BODY.format(folder=str(workspace / "code"), marker=str(workspace / "killed"))
    methods = [plugin("code/mine", body, top="import helper, psutil"), "linear"]
    (workspace / "code/helper.py").write_text("FACTOR = 2")
    serial = run(methods, repeats=4, cache=False)

    from harness.workflows.run import entry as module

    prepare = module._prepare

    def prepare_and_hide_the_files(*arguments):
        (workspace / "code").rename(workspace / "hidden")
        return prepare(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(module, "_prepare", prepare_and_hide_the_files)
        remote = run(methods, repeats=4, cache=False, scheduler=address)
    assert sorted(process.poll() or 0 for process in processes) == [-9, 0, 0]
    assert set(remote.fits.status) == {"ok"}
    pd.testing.assert_frame_equal(remote.metrics, serial.metrics, check_exact=True)

    online = {"protocol": "online[batch=80]", "cache": False}  # on a NumPyro model
    here, there = (
        run("laplace", "counts[n_test=50]", **online, scheduler=s) for s in (None, client)
    )
    assert there.curves.query("metric == 'nll'").equals(here.curves.query("metric == 'nll'"))
    assert len(there.curves) and set(there.fits.status) == {"ok"}

    faulty = [plugin("slow", "time.sleep(600)"), plugin("fatal", "os._exit(1)"), "linear"]
    fits = run(faulty, timeout=1, scheduler=client).fits
    assert fits.status.tolist() == ["timeout", "crashed", "ok", "ok"]
    assert len(client.nthreads()) == 1
