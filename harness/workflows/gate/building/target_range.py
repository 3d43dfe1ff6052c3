"""The range of the target as a user states it, and what a gate says of it."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from harness.base.errors import InputError
from harness.base.wording import counted, listed_quoted, listing, quoted
from harness.predictives import Distribution
from harness.predictives.parts.bounds import Bounds
from harness.tabular.predictions import Predictions
from harness.trust.gate.learned_gate import LearnedGate

Ends = Sequence[float | None]  # low and high, with None for no bound
# One for all outputs, or one for each output by its name.
TargetRange = Ends | Mapping[str, Ends]


def range_in(typed: str) -> Ends:
    """The ends that were typed for `--target-range`, as LOW,HIGH. Either may be left out."""
    try:
        low, high = (float(end) if end.strip() else None for end in typed.split(","))
    except ValueError:
        raise InputError(
            f"--target-range takes LOW,HIGH, of which either may be left out, as in '0,' or '0,1'; "
            f"got {quoted(typed)}."
        ) from None
    _as_bounds((low, high))  # refuses a bad one before the file is read
    return low, high


def stated_bounds(
    stated: TargetRange | None, given: Predictions, outputs: list[str]
) -> list[Bounds | None]:
    """The bounds that the user gave each output, or None. `outputs` are the names of several.

    Raises InputError for a range that an evaluated target breaks.
    """
    predictive = given.predictive
    is_of_angles = isinstance(predictive, Distribution) and predictive.univariate.is_of_angles
    if is_of_angles or predictive.task_kind not in ("regression", "several outputs"):
        if stated is not None:
            what = "Angles" if is_of_angles else "Classes"
            raise InputError(f"{what} have no range. Leave target_range (--target-range) out.")
        return [Bounds()]
    targets = given.y.reshape(len(given.y), -1).T
    if stated is None:
        return [None] * len(targets)

    names = outputs or [given.target]
    by_name = stated if isinstance(stated, Mapping) else dict.fromkeys(names, stated)
    unknown = [name for name in by_name if name not in names]
    if unknown:
        raise InputError(
            f"target_range names {listed_quoted(unknown)}, but the targets are "
            f"{listed_quoted(names)}. Use these names."
        )

    by_output = [_as_bounds(by_name[name]) if name in by_name else None for name in names]
    for name, bounds, y in zip(names, by_output, targets, strict=True):
        if bounds is None:
            continue
        beyond = np.flatnonzero(bounds.excludes(y))
        if len(beyond):
            raise InputError(
                f"The target range says that {quoted(name)} is {bounds}, but it is not in "
                f"{counted(len(beyond), 'row')}, such as {y[beyond[0]].item()!r}. Widen "
                "target_range (--target-range), or correct those rows."
            )
    return by_output


def range_lines(gate: LearnedGate, stated: Sequence[Bounds | None]) -> list[str]:
    """The notes on the target's range. Where it was only inferred, they say how to lift it."""
    outputs = gate.outputs
    lines = []
    never_negative = []
    for name, target, bounds in zip(outputs or [""], gate.correction.target, stated, strict=True):
        if bounds:
            of_output = f" of {name}" if name else ""
            lines.append(f"Every repaired quantile{of_output} is {bounds}.")
        elif target.bounds:
            never_negative.append(name)
    if never_negative:
        of_outputs = f" of {listing(never_negative)}" if outputs else ""
        lines.append(
            f"No repaired quantile{of_outputs} is negative, since no evaluated target was. If one "
            "can be, give target_range (--target-range)."
        )
    return lines


def _as_bounds(ends: Ends) -> Bounds:
    """The `ends` as bounds. Raises InputError unless they are a pair that runs from low to high."""
    is_listed = isinstance(ends, tuple | list | np.ndarray)
    is_pair = is_listed and np.array(ends, object).shape == (2,)
    if not is_pair or not all(end is None or isinstance(end, Real) for end in ends):
        raise InputError(
            "target_range must be (low, high), with None for no bound, as in (0, None); "
            f"got {ends!r}."
        )
    low = -math.inf if ends[0] is None else float(ends[0])
    high = math.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise InputError(f"A target range must run from low to high; got {low:g} to {high:g}.")
    return Bounds(low, high)
