"""Which rows a gate trusts, on fault shapes that are drawn at random.

    python -m benchmarks.random_faults

The learner was developed on the shapes numbered below 3,000. The default ones are for reporting.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd

import harness
from benchmarks._fault_shapes import FaultShape
from benchmarks._gate_scenarios import is_beyond
from benchmarks._simulations import print_table

ROWS = 10_000


def measure(number: int) -> dict[str, str | float]:
    """Make a gate for one shape, and ask it about fresh rows."""
    shape = FaultShape(number)
    held_out = shape.draw(ROWS)
    fresh = shape.draw(ROWS)
    result = harness.evaluate(held_out.x, held_out.y, held_out.predicted)
    start = time.process_time()
    gate = result.gate()
    seconds = time.process_time() - start

    is_trusted = gate.lookup(fresh.x, fresh.predicted)["verdict"].to_numpy() == "trusted"
    is_served = gate.predict(fresh.x, fresh.predicted)["verdict"].to_numpy() == "trusted"
    repaired = gate.repair(fresh.x, fresh.predicted)
    bias = (repaired.mean - fresh.true.mean) / repaired.sd
    is_still_bad = is_beyond(bias, fresh.true.sd / repaired.sd)
    return {
        "kind": shape.kind.__name__,
        "fault": shape.fault,
        "inputs": f"{len(shape.inputs)} {shape.distribution.__name__}",
        "bad rows": np.mean(fresh.is_bad),
        "lookup: bad trusted": np.mean(is_trusted[fresh.is_bad]),
        "good trusted": np.mean(is_trusted[~fresh.is_bad]),
        "still bad after repair": np.mean(is_still_bad),
        "predict: still bad trusted": np.mean(is_served[is_still_bad]),
        "others trusted": np.mean(is_served[~is_still_bad]),
        "gate (s)": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=3000, help="the number of the first shape")
    parser.add_argument("--shapes", type=int, default=30)
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    numbers = range(options.first, options.first + options.shapes)
    shapes = pd.DataFrame([measure(number) for number in numbers], index=map(str, numbers))
    print_table("each shape", ["shape", *shapes.columns], shapes.iterrows())
    means = shapes.groupby("kind", sort=False).mean(numeric_only=True)
    means.loc["all"] = shapes.mean(numeric_only=True)
    print_table("means", ["kind", *means.columns], means.iterrows())


if __name__ == "__main__":
    main()
