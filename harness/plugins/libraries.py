"""Tell the user's own code from the libraries that it calls."""

import os
import site
import sysconfig
from pathlib import Path

_LIBRARY_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
    )
)

# By the names that are imported. Their compiled code is known to compute, and to leave the finding
# of a user's files to Python, where the cache can see it.
KNOWN_LIBRARIES = frozenset(
    {
        "arviz_stats",
        "blackjax",
        "cloudpickle",
        "jax",
        "jaxlib",
        "joblib",
        "llvmlite",
        "markupsafe",
        "matplotlib",
        "ml_dtypes",
        "msgpack",
        "numba",
        "numpy",
        "numpyro",
        "optax",
        "pandas",
        "pydantic",
        "pydantic_core",
        "pyro",
        "scipy",
        "sklearn",
        "statsmodels",
        "threadpoolctl",
        "torch",
        "tqdm",
        "yaml",
    }
)


def is_installed(path: Path | str) -> bool:
    """Whether a file belongs to Python or to an installed library."""
    return str(path).startswith(_LIBRARY_FOLDERS)


def top_package(module: str) -> str:
    return module.partition(".")[0]
