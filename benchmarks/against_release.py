"""The second release's default run, then and today, from cold caches: its times and its scores.

python -m benchmarks.against_release [DIR to keep the runs in]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import harness
from benchmarks._timing import Timing, check_out, time_module
from harness.workflows.run.planning.plan import DEFAULT_TASKS_WITH_ROWS

_SECOND_RELEASE = "2d1ed0b"


def main(folder: Path) -> None:
    checkout = folder / "checkout"
    check_out(_SECOND_RELEASE, checkout)
    for code in (checkout, Path()):
        subprocess.run([sys.executable, "-m", "compileall", "-q", code / "harness"], check=True)

    def run(name: str, *flags: str, where: Path | None = None) -> Timing:
        words = ["harness", "run", *flags, "--out", folder / name]
        timing = time_module(*words, cache=folder / f"{name}-cache", checkout=where)
        print(f"{name}: {timing}", flush=True)
        return timing

    release = run("release", "--methods", "all", where=checkout)
    then = harness.load(folder / "release")
    methods = ",".join(sorted(set(then.fits.method) - {"truth"}))
    same_work = run(
        "same-work", "--methods", methods, "--tasks", DEFAULT_TASKS_WITH_ROWS, "--repeats", "5"
    )
    five_repeats = run("five-repeats", "--methods", "all", "--repeats", "5")
    default = run("default", "--methods", "all")
    (folder / "default.txt").write_text(default.output)

    print(f"the release's time over that of the same work today: {release.over(same_work)}")
    print(f"today's default run in 5 repeats, over the release's: {five_repeats.over(release)}")
    print(f"with its further repeats, over without: {default.over(five_repeats)}")
    today = harness.load(folder / "same-work")
    table = pd.concat({"release": _by_method(then), "today": _by_method(today)}, axis=1)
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
