"""The first release's default run, then and today, from cold caches: its times and its scores.

python -m benchmarks.against_release [DIR to keep the runs in]
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pandas as pd

import harness
from benchmarks._timing import time_module
from harness.workflows.run.planning.plan import DEFAULT_TASKS_WITH_ROWS

_FIRST_RELEASE = "49528e6"


def main(folder: Path) -> None:
    checkout = folder / "checkout"
    archive = subprocess.check_output(["git", "archive", _FIRST_RELEASE])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(checkout, filter="data")
    for code in (checkout, Path()):
        subprocess.run([sys.executable, "-m", "compileall", "-q", code / "harness"], check=True)

    def run(name: str, methods: str, where: Path | None = None) -> tuple[float, harness.Results]:
        words = ["harness", "run", "--methods", methods, "--out", folder / name]
        words += ["--tasks", DEFAULT_TASKS_WITH_ROWS]
        timing = time_module(
            *words, cache=folder / f"{name}-cache", checkout=where, keeps_code=not where
        )
        print(f"{name}: {timing}", flush=True)
        return timing.cpu, harness.load(folder / name)

    first_cpu, first = run("first", "all", checkout)
    cpu, today = run("today", ",".join(sorted(set(first.fits.method) - {"truth"})))
    all_cpu, _ = run("all", "all")
    print(f"the same methods: {first_cpu / cpu:.2f} times faster in CPU time")
    print(f"all methods: {all_cpu / first_cpu:.2f} times the first release's CPU time")
    both = {"first": first, "today": today}
    table = pd.concat({name: _by_method(results) for name, results in both.items()}, axis=1)
    print(table.round(3).to_string())


def _by_method(results: harness.Results) -> pd.DataFrame:
    """Seconds with compilation, and the mean test NLL on the network and on the other tasks."""
    seconds = results.fits.groupby("method")[["seconds", "compile_seconds"]].sum().sum(axis=1)
    nll = results.metrics.query("metric == 'nll'")
    kind = nll.task.where(nll.task == "quartic", "neurons")
    return nll.groupby(["method", kind]).value.mean().unstack().assign(seconds=seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).absolute())
