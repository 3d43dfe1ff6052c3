"""A run folder's answer as JSON, for pipelines."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from harness.report.content.document import compose
from harness.report.content.truth.records import posterior_records
from harness.report.content.truth.tables import judged
from harness.report.render.write import summary_rows
from harness.results.storage.folder import RunFolder

_KEYS = ["task", "method", "map", "repeat"]
_FINDING = ["description", "n", "p_value", "within_tolerance", "bias", "sd_ratio", "coverage"]


def folder_as_json(folder: RunFolder) -> str:
    """Numbers that JSON cannot hold, such as an infinite NLL, are null."""
    document, manifest = compose(folder), folder.manifest
    content: dict[str, Any] = {"folder": str(folder.path), "answer": document.answer}
    if manifest.kind == "evaluate":
        (whole,), metrics = _records(folder.table("maps")), folder.table("metrics")
        metrics = metrics.set_index("metric").reindex(columns=["value", "standard_error"])
        content |= {
            "verdict": whole["verdict"],
            "reason": whole["reason"],
            "rows": whole["n"],
            "metrics": _plain(metrics["value"]),
            "standard_errors": _plain(metrics["standard_error"].dropna()),
            "regions": _plain(folder.table("regions")["verdict"].value_counts()),
            "findings": _records(folder.table("findings")[_FINDING]),
            "notes": [*manifest.tasks[0].notes, *filter(None, [whole["advice"]])],
            **manifest.model_dump(mode="json", include={"gate", "comparison"}),
        }
    else:
        content["posteriors"] = list(posterior_records(judged(document.tasks)))
        rows: Iterable[Any] = (row for scores in document.tasks for row in summary_rows(scores))
        content["summary"] = _records(pd.DataFrame(list(rows)))
        content["fits"] = _records(folder.table("fits"))
        content["maps"] = _records(folder.table("maps")[[*_KEYS, "verdict", "reason"]])
    return json.dumps(content, indent=1, allow_nan=False)


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(frame.to_json(orient="records", double_precision=15)))


def _plain(series: pd.Series) -> dict[str, Any]:
    return dict(json.loads(series.to_json(double_precision=15)))
