"""Make a stored map again in another folder's regions of the same test points.

The default regions depend on the release and, in `evaluate`, on the prediction.
"""

from dataclasses import replace

import pandas as pd

from harness.base.errors import InputError
from harness.results.storage.data_file import DataFile
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import FolderWriter
from harness.results.trust.left_out import with_found_labels
from harness.results.trust.maps import MapWriter
from harness.scoring.pipeline import score
from harness.trust.held_out import HeldOut

_BY_REGIONS = ("trusted_share", "rejected_share")  # the metrics that count regions


def remap(
    folder: RunFolder,
    data: DataFile,
    writer: FolderWriter,
    *,
    task: str,
    method: str,
    repeat: int | None,
) -> None:
    """Write the method's map and metrics, in the regions and with the dependence of `data`.

    Only the metrics that count regions change, and the standard errors.
    """
    if folder.manifest.task(task).is_abridged:
        raise InputError(
            f"'{task}' has other regions in {folder.path} than in another folder, and that large "
            "run keeps too few predictions to map them again. Repeat it with --keep-predictions; "
            "its fits are cached."
        )
    settings = folder.manifest.settings
    findings = folder.map_rows("findings", task, method, repeat).to_dict("records")
    markers = with_found_labels(DataFile.read(folder, task, repeat).markers, findings)
    held_out = HeldOut(data.x, data.features, data.partition, data.dependence, markers=markers)
    summary = folder.summary(folder.manifest.task(task), repeat, method, data.y)
    rescored = score(summary, held_out, settings)

    rows = _stored_metrics(folder, task, method, repeat)
    metrics = dict(zip(rows["metric"], rows["value"], strict=True))
    for name, value in rescored.metrics.items():
        if name in _BY_REGIONS:
            metrics[name] = value

    with_errors = rows.reindex(columns=["metric", "standard_error"]).dropna()
    errors = dict(with_errors.to_numpy())
    if errors:
        errors |= rescored.with_errors(held_out.dependence, settings).errors

    groups = dict(folder.points(task, repeat, method).groups)
    distances = dict(groups.pop("wasserstein", {}))
    rescored = replace(rescored, metrics=metrics, errors=errors, distances=distances)
    maps = MapWriter(writer, task, repeat, held_out, settings.level, paired_by_row=True)
    maps.add_map(method, rescored, **groups)


def _stored_metrics(folder: RunFolder, task: str, method: str, repeat: int | None) -> pd.DataFrame:
    """One fit's rows of `metrics`. A pooled map has none."""
    rows = folder.table("metrics")
    is_of_fit = (rows["task"] == task) & (rows["method"] == method) & rows["repeat"].isin([repeat])
    return rows[is_of_fit]
