"""The environment variables that a worker starts with."""

import os

from harness.base.seeds import digest
from harness.execution.compiled_code import compilation_settings

# One thread a worker: fits then neither fight for cores nor round differently under other --jobs.
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NPROC": "1",  # the size of XLA's thread pools
}
# Precision is each plugin's own choice, not the shell's.
_DEFAULT_PRECISION = {"JAX_ENABLE_X64": "0"}
# The order of a set of strings would otherwise differ from one worker to the next.
_SAME_ORDER_OF_SETS = {"PYTHONHASHSEED": "0"}
# glibc otherwise returns each large array to the system, and pays page faults for the next one.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}

# How the names begin of variables that can change a library's numbers, and of some that cannot.
_LIBRARY_SETTINGS = (
    "ATEN_",
    "DNNL_",
    "JAX_",
    "MKL_",
    "NPY_",
    "NUMPY",
    "ONEDNN_",
    "OPENBLAS_",
    "PANDAS_",
    "PYRO_",
    "PYTHONHASHSEED",
    "PYTORCH_",
    "SCIKIT_LEARN_",
    "SCIPY_",
    "SKLEARN_",
    "TORCH_",
    "XLA_",
)
_COMPILATION_CACHE_SETTINGS = ("JAX_COMPILATION_CACHE_", "JAX_PERSISTENT_CACHE_")


def worker_environment() -> dict[str, str]:
    """The user's environment, with our defaults beneath it and what must hold above it."""
    defaults = {**_KEEP_MEMORY, **_SAME_ORDER_OF_SETS, **compilation_settings()}
    return {**defaults, **os.environ, **_ONE_THREAD, **_DEFAULT_PRECISION}


def library_settings_digest() -> str:
    """A digest of variables such as XLA_FLAGS, which every fit depends on without asking."""
    settings = {
        name: value
        for name, value in worker_environment().items()
        if name.startswith(_LIBRARY_SETTINGS) and not name.startswith(_COMPILATION_CACHE_SETTINGS)
    }
    return digest(settings)
