"""Where JAX keeps compiled code between runs.

That code is run when it is loaded, so it stays apart from the cache of fits, which may be copied.
"""

import os
import platform
import sys
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from harness.base.seeds import digest
from harness.execution.folders import PRIVATE_FOLDER, is_open_to_others, trim_files

_FOLDER_VARIABLE = "JAX_COMPILATION_CACHE_DIR"
_LIMIT_BYTES = 500_000_000
_LEAST_COMPILE_SECONDS = "0.05"  # what compiles faster is not kept
_NAME_DIGITS = 12  # of the digest that names a machine's folder


def compilation_settings() -> dict[str, str]:
    """The environment variables that make a worker's JAX keep its compiled code.

    Empty where the user has named a folder, which then keeps the settings that it has.
    """
    if _FOLDER_VARIABLE in os.environ:
        return {}
    folder = _private_folder()
    if folder is None:
        return {}
    return {
        _FOLDER_VARIABLE: str(folder),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": _LEAST_COMPILE_SECONDS,
    }


def folders_of_compiled_code() -> set[str]:
    """Where this process keeps compiled code: as it was started, and as a plugin has set it."""
    folders = [os.environ.get(_FOLDER_VARIABLE)]
    if jax := sys.modules.get("jax"):
        folders.append(jax.config.jax_compilation_cache_dir)
    return {str(Path(folder).absolute()) for folder in folders if folder}


@cache
def _private_folder() -> Path | None:
    """This machine's folder of compiled code, made if need be and trimmed to its limit.

    None unless this user alone can write there. Machines that share a home get one each.
    """
    home = Path(platformdirs.user_cache_dir("bayes-harness-compiled"))
    processor = np.show_config(mode="dicts").get("SIMD Extensions")
    folder = home / digest(platform.node(), processor)[:_NAME_DIGITS]
    try:
        home.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        if os.name == "posix" and (home.stat().st_uid != os.getuid() or is_open_to_others(home)):
            return None
        folder.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
        # JAX's own limit on the size would also hold for a folder that a plugin names in its code.
        trim_files(folder.iterdir(), _LIMIT_BYTES)
    except OSError:
        return None
    return folder
