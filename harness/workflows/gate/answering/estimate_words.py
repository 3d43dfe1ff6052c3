"""A row's own estimated fault, in words."""

import math

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import amount, exact_percent, factor, percent, percents, quoted
from harness.trust.gate.corrections.classes import TOP_LABEL
from harness.trust.gate.corrections.interface import DIRECTIONS, SHIFTS, Estimates
from harness.workflows.gate.contents import GateContents


def estimates_in_words(gate: GateContents, estimates: Estimates, rows: Array) -> Array:
    """One text for each of the `rows`."""
    by_row = zip(
        estimates.subject[rows].tolist(),
        estimates.direction[rows].tolist(),
        estimates.bias[rows].tolist(),
        estimates.sd_ratio[rows].tolist(),
        estimates.rate[rows].tolist(),
        strict=True,
    )
    return np.array([_in_words(gate, *numbers) for numbers in by_row], dtype=object)


def _in_words(
    gate: GateContents, subject: int, direction: int, bias: float, sd_ratio: float, rate: float
) -> str:
    """One row's fault, from its values in `Estimates`.

    Only classes have a rate and no sd ratio, and only intervals have both.
    """
    if math.isnan(sd_ratio) and not math.isnan(rate):
        return _of_event(gate, subject, bias, rate)
    is_shifted = direction in SHIFTS
    if is_shifted:
        fault = f"predicts about {amount(abs(bias))} {DIRECTIONS[direction]}"
    else:
        fault = f"about {factor(max(sd_ratio, 1 / sd_ratio))} times {DIRECTIONS[direction]}"
    if not math.isnan(rate):
        level = exact_percent(gate.learned.correction.level)
        return f"{level} intervals cover about {percent(rate)} ({fault})"
    output = f"{gate.learned.outputs[subject]}: " if gate.learned.outputs else ""
    return f"{output}{fault}" if is_shifted else f"{output}intervals {fault}"


def _of_event(gate: GateContents, event: int, bias: float, rate: float) -> str:
    """The fault in the probability of a class, or of the top label."""
    claimed, true = percents(min(max(rate + bias, 0), 1), rate)
    if event == TOP_LABEL:
        return f"{claimed} sure, but right in about {true}"
    name = quoted(gate.form.classes[event]) if gate.form.classes else event
    return f"predicts class {name} at {claimed}, but its rate is about {true}"
