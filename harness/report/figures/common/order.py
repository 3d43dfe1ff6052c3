"""The order of the methods in figures, which does not depend on the order they were given in.

So a method keeps its place and its colour when a run is repeated with its methods shuffled, and
the cache still holds the figures.
"""

import copy
import re

from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import MethodRecord

_NUMBER = re.compile(r"(\d+\.?\d*)")


def with_sorted_methods(folder: RunFolder) -> RunFolder:
    """The same run, as if its methods had been given in alphabetical order."""
    methods = sorted(folder.manifest.methods, key=_place_in_alphabet)
    reordered = copy.copy(folder)  # it shares the tables that have been read
    reordered.manifest = folder.manifest.model_copy(update={"methods": methods})
    return reordered


def _place_in_alphabet(method: MethodRecord) -> tuple[list[str | float], str]:
    """A key by which numbers count by their size, so that `draws=200` precedes `draws=1000`."""
    parts = _NUMBER.split(method.label.casefold())  # text, number, text, ...
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], method.label
