"""Where the harness is installed, and paths as users type them."""

import os
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parents[1]


def user_path(typed: str | os.PathLike[str]) -> Path:
    """The path with `~` expanded. A name such as `~draft.csv`, which is no user's, stays."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111 (Path.expanduser raises for those)
