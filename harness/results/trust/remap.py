"""Make a stored map again in another folder's regions of the same test points.

The default regions depend on the release and, in `evaluate`, on the prediction.
"""

from dataclasses import replace

from harness.base.archive import Archive
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import FolderWriter
from harness.results.trust.left_out import with_found_labels
from harness.results.trust.maps import MapWriter
from harness.scoring.pipeline import score
from harness.stats.dependence import Dependence
from harness.stats.markers import stored_markers
from harness.tabular.features.encoding import Encoding
from harness.trust.held_out import HeldOut
from harness.trust.regions.partition import Partition

_BY_REGIONS = ("trusted_share", "rejected_share")


def remap(
    folder: RunFolder,
    data: Archive,
    writer: FolderWriter,
    task: str,
    method: str,
    repeat: int | None,
) -> None:
    """Write the method's map and metrics, in the regions and with the dependence of `data`.

    Only the metrics that count regions change, and the standard errors.
    """
    settings = folder.manifest.settings
    test, partition = data.group("test"), Partition.from_stored(data.group("partition"))
    features = list(Encoding.from_json(data.header["encoding"]).features)
    dependence = Dependence(test.get("groups"), test.get("time"))
    own_findings = folder.map_rows("findings", task, method, repeat).to_dict("records")
    markers = with_found_labels(stored_markers(folder.points(task, repeat)), own_findings)
    held_out = HeldOut(test["x"], features, partition, dependence, markers=markers)
    record = next(each for each in folder.manifest.tasks if each.label == task)
    scored = score(folder.summary(record, repeat, method, test["y"]), held_out, settings)

    rows = folder.table("metrics")
    rows = rows[(rows["task"] == task) & (rows["method"] == method) & rows["repeat"].isin([repeat])]
    counted_anew = {name: v for name, v in scored.metrics.items() if name in _BY_REGIONS}
    errors = dict(rows.reindex(columns=["metric", "standard_error"]).dropna().to_numpy())
    if errors:
        errors |= scored.with_errors(dependence, settings).errors
    stored = dict(folder.points(task, repeat, method).groups)
    scored = replace(
        scored,
        metrics=dict(zip(rows["metric"], rows["value"], strict=True)) | counted_anew,
        errors=errors,
        distances=dict(stored.pop("wasserstein", {})),
    )
    maps = MapWriter(writer, task, repeat, held_out, settings.level, paired_by_row=True)
    maps.add_map(method, scored, **stored)
