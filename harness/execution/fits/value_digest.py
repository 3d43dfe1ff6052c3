"""A digest of any Python value, which is the same for the same content in any process."""

import hashlib
from types import SimpleNamespace
from typing import Any

import cloudpickle


def value_digest(value: object) -> str:
    """Raises what pickling the value would."""
    hasher = hashlib.sha256()
    _RepeatablePickler(SimpleNamespace(write=hasher.update)).dump(value)
    return hasher.hexdigest()


class _RepeatablePickler(cloudpickle.Pickler):
    """Leaves out what differs between processes. Its output cannot be loaded."""

    def persistent_id(self, value: object) -> object:
        if type(value) is str:  # or the bytes would tell whether equal strings are one object
            return int.from_bytes(hashlib.sha256(value.encode(errors="surrogatepass")).digest())
        if isinstance(value, set | frozenset):  # their order differs from process to process
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: object) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            # cloudpickle makes a class from its name, its bases and a random id. We drop the id.
            members = reduced[2] if len(reduced) > 2 else None
            return str, (value.__qualname__, value.__bases__), members
        return reduced
