"""Whose stored fits stand behind a name in a contest."""

from collections.abc import Callable
from typing import NamedTuple

from harness.results.storage.schema import TaskRecord


class Entrant(NamedTuple):
    """A method on a task. Usually the methods of one task compete, but its variants may too."""

    task: TaskRecord
    method: str


Entrants = Callable[[str], Entrant]  # by the name under which each competes
