"""`--methods all` from cold caches, again unchanged, and again with the methods in another order.

It also prints the size of the run folder and of the cache, and the start-up of the quick commands.

python -m benchmarks.rerun [--keep DIR for the cold run] [--methods A,B] [further flags of run]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import harness
from benchmarks._timing import time_module
from harness.results.storage.folder import RunFolder

_BYTES_AN_MB = 1e6
_STARTS = 5  # of each quick command, of which the median counts


def main(keep: str | None, methods: str, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch, "cache")
        folder = Path(keep or Path(scratch, "cold"))
        cold = time_module(
            "harness", "run", "--out", folder, "--methods", methods, *flags, cache=cache
        )
        print(f"cold: {cold}")
        print(f"folder: {_megabytes(folder)}, of which points/ {_megabytes(folder / 'points')}")
        print(f"cache: {_megabytes(cache)}; compiled code: {_megabytes(Path(f'{cache}-compiled'))}")

        first = harness.load(folder)
        labels = [method.label for method in RunFolder(folder).manifest.methods]
        reruns = {"unchanged": methods, "in another order": ",".join(reversed(labels))}
        for name, order in reruns.items():
            out = Path(scratch, name)
            again = time_module(
                "harness", "run", "--out", out, "--methods", order, *flags, cache=cache
            )
            is_same = _numbers(first).equals(_numbers(harness.load(out)))
            print(f"{name}: {again}; faster by {cold.over(again)}; same numbers: {is_same}")

        print(first.fits.status.value_counts().to_dict())
        hinge = first.fits.query("task == 'hinge'").groupby("method").seconds.median()
        if {"ep", "nuts"} <= set(hinge.index):
            print(f"a warm fit on hinge: ep {hinge['ep']:.4f} s, nuts {hinge['nuts']:.4f} s")
        for command in ("--help", "list"):
            walls = [time_module("harness", command, cache=cache).wall for _ in range(_STARTS)]
            print(f"{command}: {sorted(walls)[_STARTS // 2]:.2f} s")


def _megabytes(folder: Path) -> str:
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return f"{size / _BYTES_AN_MB:.1f} MB"


def _numbers(results: harness.Results) -> pd.DataFrame:
    """A run's metrics, whatever the order of its methods."""
    return results.metrics.set_index(["task", "method", "repeat", "metric"]).sort_index()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--keep")
    parser.add_argument("--methods", default="all")
    given, further_flags = parser.parse_known_args()
    main(given.keep, given.methods, further_flags)
