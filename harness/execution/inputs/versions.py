"""Tell apart the results that one fit has had with different inputs."""

import sys
from collections.abc import Sequence
from pathlib import Path

from harness.base.seeds import digest
from harness.execution.cache import Cache
from harness.execution.inputs.record import Followed, Inputs
from harness.execution.worker_environment import worker_environment


class InputVersions:
    """Gives the version of a fit's inputs, which completes its key in the cache.

    What a fit reads is known only once it has run, so it takes two steps to find it again.
    The fit's key leads to the names of its inputs, and their present state gives a version. The
    results are stored under key and version together. So whatever is found is right, whichever
    other entries a kill has lost.

    `folders` are those of the fit's plugins, which may look for files beside themselves.
    """

    def __init__(self, cache: Cache, *, fits_are_local: bool) -> None:
        self._cache = cache
        self._fits_are_local = fits_are_local
        self._environment = worker_environment()
        # Elsewhere the same relative path, "~" or name of a module means another file.
        self._location = [str(Path.cwd()), self._environment.get("HOME"), *map(str, sys.path)]

    def can_check(self, inputs: Inputs) -> bool:
        """Whether their state can be seen from here. That of a cluster's machines cannot."""
        return self._fits_are_local or inputs.is_empty

    def present(self, key: str, folders: Sequence[Path]) -> str | None:
        """The version that the fit would have now. None if that takes running it."""
        entry = self._cache.get(digest("inputs", key), Inputs)
        if entry is None:
            return None
        _, inputs = entry
        if not self.can_check(inputs):
            return None
        state = inputs.state(self._environment)
        return self._version(Followed(inputs, state), folders)

    def remember(self, key: str, folders: Sequence[Path], followed: Followed) -> str:
        """Note what a fit has read, and return the version to store its results under."""
        self._cache.put(digest("inputs", key), followed.inputs.to_bytes())
        return self._version(followed, folders)

    def _version(self, followed: Followed, folders: Sequence[Path]) -> str:
        location = [*self._location, *map(str, folders)] if followed.inputs.has_paths else []
        return digest(followed.state, location)
