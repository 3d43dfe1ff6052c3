"""A digest of any Python value, which is the same for the same content in any process."""

import hashlib
import sys
from types import SimpleNamespace
from typing import Any

import cloudpickle


def value_digest(value: object) -> str:
    """A digest of the value's pickle. Raises what pickling the value would."""
    hasher = hashlib.sha256()
    _RepeatablePickler(SimpleNamespace(write=hasher.update)).dump(value)
    return hasher.hexdigest()


def _is_plain_tensor(value: Any) -> bool:
    """Whether it is one of torch's, and of a kind that NumPy has too."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    usual_types = (torch.float32, torch.float64, torch.int64, torch.bool)
    return value.layout == torch.strided and value.dtype in usual_types


class _RepeatablePickler(cloudpickle.Pickler):
    """A pickler that leaves out what differs between processes. Its output cannot be loaded."""

    def persistent_id(self, value: Any) -> object:
        """What to pickle in place of a value whose own pickle would vary. None for any other."""
        if type(value) is str:  # or the bytes would tell whether equal strings are one object
            return int.from_bytes(hashlib.sha256(value.encode(errors="surrogatepass")).digest())
        if isinstance(value, set | frozenset):  # their order differs from process to process
            return sorted(value, key=repr)
        if _is_plain_tensor(value):  # its pickle holds its address in memory
            return value.requires_grad, value.numpy(force=True)
        return None

    def reducer_override(self, value: object) -> Any:
        """How to pickle a value: as cloudpickle does, but for a class that it pickles whole."""
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            # cloudpickle makes a class from its name, its bases and a random id. We drop the id.
            members = reduced[2] if len(reduced) > 2 else None
            return str, (value.__qualname__, value.__bases__), members
        return reduced
