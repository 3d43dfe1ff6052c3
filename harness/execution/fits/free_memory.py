"""Give the system back the memory that a fit on many rows has freed."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps freed arrays of up to 32 MB for reuse, but puts no larger one in their place.

    A large prediction would so come on top of them. Other C libraries lack the call.
    """
    if sys.platform != "linux":
        return
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(ctypes.c_size_t(0))
