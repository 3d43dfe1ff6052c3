"""Keep the folders of the user's machine out of a run folder, which is made to be passed on."""

from collections.abc import Mapping
from typing import TypeVar

from harness.base.file_names import with_texts_changed, without_folders
from harness.results.storage.schema import Manifest

_Json = TypeVar("_Json")

_FREE_TEXTS_OF_A_FIT = ("message", "tuned")


def fit_without_folders(row: Mapping[str, object]) -> dict[str, object]:
    """A row of `fits.csv` whose texts, a plugin's error or note, name files without folders."""
    texts = {name: _in_any_text(row[name]) for name in _FREE_TEXTS_OF_A_FIT if name in row}
    return {**row, **texts}


def manifest_without_folders(manifest: Manifest) -> Manifest:
    """A copy of the manifest whose free texts name files without their folders.

    Labels are keys of the tables, so they come without folders.
    """
    cleaned = manifest.model_copy(deep=True)
    cleaned.command = without_folders(cleaned.command)
    for method in cleaned.methods:
        method.summary = without_folders(method.summary)
        method.options = _in_any_text(method.options)
    for task in cleaned.tasks:
        task.summary = without_folders(task.summary)
        task.options = _in_any_text(task.options)
        task.notes = _in_any_text(task.notes)
    study = cleaned.study
    if study:
        study.title = without_folders(study.title)
        study.description = without_folders(study.description)
        study.differences = _in_any_text(study.differences)
        for figure in study.published:
            figure.source = without_folders(figure.source)
    return cleaned


def _in_any_text(value: _Json) -> _Json:
    """The value with `without_folders` applied to each text in it, however deep."""
    return with_texts_changed(value, without_folders)
