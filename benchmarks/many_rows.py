"""How the time and the memory of `run --data --methods mfvi` grow with a table's rows. For Linux.

python -m benchmarks.many_rows [ROWS, of which ten times as many are run too [REPEATS]]
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

_INPUTS = 10
_SECONDS_BETWEEN_LOOKS = 0.2


class Cost(NamedTuple):
    """Of a whole run. The times are CPU seconds, and the sizes peaks of resident megabytes."""

    worker_seconds: float
    worker_megabytes: float
    parent_megabytes: float
    mean_fit_seconds: float  # by the clock, as `fits.csv` has it


def write_table(path: Path, rows: int) -> None:
    """Its target `y` is linear in the inputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, _INPUTS))
    y = x @ rng.normal(size=_INPUTS) + rng.normal(size=rows)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    table.to_csv(path, index=False, float_format="%.6f")


def peak_megabytes(process: psutil.Process) -> float:
    """The kernel's own record, which misses no moment between two looks. 0 once it has ended."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak = re.search(r"VmHWM:\s*(\d+) kB", status)
    return int(peak[1]) * 1024 / 1e6 if peak else 0.0


def cost_of_run(table: Path, repeats: int) -> Cost:
    out = table.with_suffix("")
    flags = ["--data", table, "--target", "y", "--methods", "mfvi", "--repeats", repeats]
    flags += ["--jobs", 1, "--no-cache", "--out", out]
    command = [sys.executable, "-m", "harness", "run", *map(str, flags)]
    parent = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    parent_peak = worker_peak = worker_seconds = 0.0
    while parent.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, OSError):
            parent_peak = max(parent_peak, peak_megabytes(parent))
            for worker in parent.children(recursive=True):
                worker_peak = max(worker_peak, peak_megabytes(worker))
                times = worker.cpu_times()
                worker_seconds = max(worker_seconds, times.user + times.system)
        time.sleep(_SECONDS_BETWEEN_LOOKS)

    if parent.returncode:
        raise subprocess.CalledProcessError(parent.returncode, command)
    fits = pd.read_csv(out / "fits.csv")
    assert (fits.status == "ok").all(), fits.message
    return Cost(worker_seconds, worker_peak, parent_peak, fits.seconds.mean())


def main(rows: int = 20_000, repeats: int = 1) -> None:
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for count in (rows, 10 * rows):
            table = Path(scratch, f"rows{count}.csv")
            write_table(table, count)
            costs[f"{count:,} rows"] = cost_of_run(table, repeats)
    few, many = costs.values()
    costs["ratio"] = Cost(*np.divide(many, few))
    print(pd.DataFrame(costs.values(), index=list(costs)).round(1).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
