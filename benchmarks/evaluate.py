"""`harness.evaluate` against the first release's, its memory, and uncertainty-toolbox as a peer.

python -m benchmarks.evaluate
python -m benchmarks.evaluate release    only the comparison with the first release

The peer needs `pip install uncertainty-toolbox`.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import harness

_FIRST_RELEASE = "49528e6"
_CALLS = {5_000: 20, 100_000: 3, 1_000_000: 1}  # in one turn, by the number of rows
_TURNS = 5


def timed(call: Callable[[], object], calls: int = 1) -> tuple[float, object]:
    """The mean CPU time of a call, and its result."""
    began = time.process_time()
    for _ in range(calls):
        result = call()
    return (time.process_time() - began) / calls, result


def predictions(n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, harness.Normal]:
    rng = np.random.default_rng(seed)
    x = rng.random((n, 10))
    mean, sd = x.sum(axis=1), 0.5 + x[:, 0]
    return x, rng.normal(mean, sd), harness.Normal(mean, sd)


def serve() -> None:
    """For each number of rows and seed that stdin gives, print an evaluation's CPU time."""
    harness.evaluate(*predictions(min(_CALLS)))  # which finishes the imports
    for line in sys.stdin:
        n, seed = map(int, line.split())
        seconds, _ = timed(partial(harness.evaluate, *predictions(n, seed)), _CALLS[n])
        print(seconds, flush=True)


def start_server(checkout: Path) -> "subprocess.Popen[str]":
    """A process that runs `serve` with the harness of this checkout, on one thread."""
    variables = {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", __file__, "serve"],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(server: "subprocess.Popen[str]", n: int, seed: int) -> float:
    assert server.stdin and server.stdout
    print(n, seed, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def against_first_release(checkout: Path) -> None:
    """Time both in turns, so that they meet the same load on the machine."""
    # Imported here, since this file also runs beside the first release's `benchmarks`.
    from benchmarks._timing import check_out

    check_out(_FIRST_RELEASE, checkout)
    with start_server(checkout) as first, start_server(Path.cwd()) as today:
        for n in _CALLS:
            turns = [(ask(first, n, seed), ask(today, n, seed)) for seed in range(_TURNS)]
            then, now = np.median(turns, axis=0)
            print(f"{n:,} rows: {now:.3f} s of CPU against {then:.3f} s, {now / then:.2f} times")


def memory_and_peer() -> None:
    harness.evaluate(*predictions(max(_CALLS)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"peak memory of the process, for a million rows: {peak:.2f} GB")

    x, y, normal = predictions(100_000)
    own, found = timed(lambda: harness.evaluate(x, y, normal))
    draws = np.random.default_rng(1).normal(
        normal.mean[:, None], normal.sd[:, None], (len(y), 1000)
    )
    tracemalloc.start()
    seconds, _ = timed(lambda: harness.evaluate(x, y, harness.Samples(draws)))
    extra = tracemalloc.get_traced_memory()[1] / draws.nbytes
    tracemalloc.stop()
    print(f"1,000 draws a point: {seconds:.1f} s, and {extra:.2f} times their memory besides")

    from uncertainty_toolbox import get_all_metrics

    peer, theirs = timed(lambda: get_all_metrics(normal.mean, normal.sd.copy(), y, verbose=False))
    print(f"get_all_metrics at 100,000: {peer:.1f} s; ratio {peer / own:.0f}")
    for name in ("nll", "crps"):
        print(f"{name}: {found.metrics[name]:.6f} against {theirs['scoring_rule'][name]:.6f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        against_first_release(Path(scratch))
    if sys.argv[1:] != ["release"]:
        memory_and_peer()


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    else:
        main()
