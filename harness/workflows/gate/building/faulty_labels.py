"""What a gate says of the labels and periods that were off, and what they cost new rows."""

import numpy as np

from harness.base.arrays import Array
from harness.results.trust.left_out import LeftOut, is_named, verdict_of_all_new_rows
from harness.trust.gate.reasons import Reason
from harness.trust.places import Label, MarkedPlace


def faulty_label_lines(left_out: LeftOut) -> list[str]:
    """A line for each place. Those that deny trust to every new row come first."""
    about_all_rows = []
    about_some_rows = []
    for place, description in zip(left_out.places, left_out.descriptions, strict=True):
        if verdict_of_all_new_rows(place) is None:
            about_some_rows.append(_line(place, description))
        else:
            about_all_rows.append(_line(place, description))
    return about_all_rows + about_some_rows


def reasons_of_faulty_labels(left_out: LeftOut, is_denied: Array) -> dict[Reason, Array]:
    """What the evaluated rows would be told if they came as new ones.

    `is_denied` marks those that lie in any of the places.
    """
    of_all_rows = {verdict_of_all_new_rows(place) for place in left_out.places}
    is_recognised = is_denied & any(map(is_named, left_out.places))
    return {
        Reason.FAULTY_LABEL: is_recognised | ("rejected" in of_all_rows),
        Reason.MAYBE_FAULTY_LABEL: np.full(len(is_denied), "inconclusive" in of_all_rows),
    }


def _line(place: MarkedPlace, description: str) -> str:
    """What this place means for new rows, which depends on whether they can name it."""
    if is_named(place):
        return f"It rejects the rows where {description}."
    verdict = verdict_of_all_new_rows(place)
    if verdict is None:
        return f"New rows count as later than a period that was off, {description}."
    if verdict == "rejected":
        return f"It rejects every new row, since they follow {description}."
    argument = "groups" if isinstance(place, Label) else "time"
    return (
        f"It trusts no new row, since any may belong to {description}. To tell them apart, "
        f"evaluate with {argument} as a column of x, or as a Series with a name of its own."
    )
