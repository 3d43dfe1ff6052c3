"""The harness from a cold cache against the serial baseline, with the scores beside the times.

python -m benchmarks.against_baseline [REPEATS [the baseline's REPEATS]]

The baseline compiles again for every fit, so its time for fewer repeats is scaled up to the same.
"""

import io
import sys
import tempfile
from pathlib import Path

import pandas as pd

import harness
from benchmarks._timing import time_module
from harness.workflows.run.planning.plan import DEFAULT_TASKS_WITH_ROWS


def main(repeats: int, fewer: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cache, out = Path(scratch, "cache"), Path(scratch, "out")
        flags = ["--methods", "perceptron,nuts,mfvi,gp", "--repeats", repeats, "--out", out]
        flags += ["--tasks", DEFAULT_TASKS_WITH_ROWS]
        ours = time_module("harness", "run", *flags, cache=cache)
        print(f"harness: {ours}", flush=True)
        theirs = time_module("benchmarks.baseline", fewer, cache=cache, keeps_code=False)
        results = harness.load(out)
        fits = results.fits.set_index("method")[["seconds", "compile_seconds", "startup_seconds"]]
        scores = {
            "harness": results.metrics.query(
                f"metric == 'nll' and method != 'truth' and repeat < {fewer}"
            ),
            "baseline": pd.read_csv(io.StringIO(theirs.output)),
        }
    print(f"baseline, {fewer} of {repeats} repeats: {theirs}")
    wall, cpu = repeats / fewer * theirs.wall, repeats / fewer * theirs.cpu
    print(f"ratio: {wall / ours.wall:.1f} in time, {cpu / ours.cpu:.1f} in CPU time")
    seconds = {
        "harness": fits.sum(axis=1),
        "baseline": scores["baseline"].set_index("method").seconds * repeats / fewer,
    }
    by_method = pd.concat(seconds).groupby(level=[0, 1]).sum().unstack()
    print("Seconds by method", by_method.round(1).to_string(), sep="\n")
    table = pd.concat(scores, names=["by"]).groupby(["task", "method", "by"]).value.mean()
    print("Mean test NLL", table.unstack(["method", "by"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    counts = [int(each) for each in sys.argv[1:]] or [5]
    main(counts[0], counts[-1])
