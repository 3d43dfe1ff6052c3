"""A run folder's answer as JSON, for pipelines."""

import json
from typing import Any

import pandas as pd

from harness.report.content.answer.opening import run_answer
from harness.report.content.common.scores import score_tasks
from harness.report.content.document import compose
from harness.report.content.truth.records import posterior_records
from harness.report.content.truth.tables import judged
from harness.report.render.summary_csv import summary_rows
from harness.results.storage.folder import RunFolder

_DECIMALS = 15  # the most that pandas writes
_MAP = ["task", "method", "map", "repeat", "verdict", "reason"]
_FINDING = ["description", "n", "p_value", "within_tolerance", "bias", "sd_ratio", "coverage"]


def folder_as_json(folder: RunFolder) -> str:
    """What `--json` prints. Numbers that JSON cannot hold, such as an infinite NLL, are null."""
    is_evaluation = folder.manifest.kind == "evaluate"
    details = _of_evaluation(folder) if is_evaluation else _of_run(folder)
    content = {"folder": str(folder.path), **details}
    return json.dumps(content, indent=1, allow_nan=False)


def _of_evaluation(folder: RunFolder) -> dict[str, object]:
    """The entries on one model: its verdict, scores and findings, and any gate or comparison."""
    manifest = folder.manifest
    (whole,) = _records(folder.table("maps"))
    metrics = folder.table("metrics").set_index("metric")
    metrics = metrics.reindex(columns=["value", "standard_error"])
    notes = list(manifest.tasks[0].notes)
    if whole["advice"]:
        notes.append(whole["advice"])
    return {
        "answer": compose(folder).answer,
        "verdict": whole["verdict"],
        "reason": whole["reason"],
        "rows": whole["n"],
        "metrics": _by_index(metrics["value"]),
        "standard_errors": _by_index(metrics["standard_error"].dropna()),
        "regions": _by_index(folder.table("regions")["verdict"].value_counts()),
        "findings": _records(folder.table("findings")[_FINDING]),
        "notes": notes,
        **manifest.model_dump(mode="json", include={"gate", "comparison"}),
    }


def _of_run(folder: RunFolder) -> dict[str, object]:
    """The entries on a run of methods: the main columns of its tables, as records."""
    tasks = score_tasks(folder)
    answer = run_answer(folder, tasks)
    summary = [row for scores in tasks for row in summary_rows(scores)]
    return {
        "methods": answer.records,
        "answer": answer.sentences,
        "posteriors": list(posterior_records(judged(tasks))),
        "summary": _records(pd.DataFrame(summary)),
        "fits": _records(folder.table("fits")),
        "maps": _records(folder.table("maps")[_MAP]),
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows as plain values. The way through pandas' JSON turns NaN into None."""
    return json.loads(frame.to_json(orient="records", double_precision=_DECIMALS))


def _by_index(series: pd.Series) -> dict[str, object]:
    return json.loads(series.to_json(double_precision=_DECIMALS))
