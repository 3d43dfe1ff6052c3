"""Check that a run folder has the fit that a user asks for."""

from harness.base.errors import InputError, unknown_name
from harness.results.storage.folder import RunFolder


def require_fit(folder: RunFolder, task: str, method: str, repeat: int, wanted: str) -> None:
    """Raise unless the fit is there and succeeded. `wanted` says what is asked, as "draws"."""
    fits = folder.table("fits")
    for column, value in {"task": task, "method": method, "repeat": repeat}.items():
        present = list(fits[column].unique())
        if value not in present:
            raise unknown_name(column, str(value), map(str, present), "among this run's fits")
        fits = fits[fits[column] == value]

    fit = fits.iloc[0]
    if fit["status"] != "ok":
        raise InputError(
            f"'{method}' has no {wanted} on '{task}', as its status is {fit['status']}. "
            f"{fit['message']}"
        )
