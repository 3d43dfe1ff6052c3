"""The names of a task's sets of test rows, and of a metric on one of them, as `nll@gap`."""

import re
from typing import NamedTuple

ORDINARY = "test"  # the set that every task with test rows has
SET_NAME = r"[\w.-]+"

_ON_A_SET = re.compile(rf"(?P<metric>.+)@(?P<set>{SET_NAME})", re.DOTALL)


class OnSet(NamedTuple):
    """A metric, and the set that it is measured on, which is empty for the ordinary rows."""

    metric: str
    shifted_set: str


def on_set(metric: str, shifted_set: str) -> str:
    """The name of a metric on a shifted set. Without a set, its plain name."""
    return f"{metric}@{shifted_set}" if shifted_set else metric


def split_set(name: str) -> OnSet:
    """The reverse of `on_set`."""
    match = _ON_A_SET.fullmatch(name)
    return OnSet(match["metric"], match["set"]) if match else OnSet(name, "")
