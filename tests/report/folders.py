"""Run folders with made-up numbers, which take milliseconds to write."""

from pathlib import Path

import numpy as np

from harness.base.archive import Archive
from harness.results.accuracy import write_accuracy
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH, Manifest, TaskRecord, points_file
from harness.results.storage.write import FolderWriter

AWKWARD = ["NA", "None", "=1+1", "<b>", "a_b%", "$x$", "[red]", "a|b"]
THIRTEEN = [
    *("perceptron", "nuts", "mfvi", "gp", "linear", "ep", "kbnn", "tagi", "pbp", "laplace"),
    *("fullrank-vi", "dropout", "nuts[draws=500,chains=2,target_accept=0.95]"),
]
SETTINGS = {
    "leaf_size": None,
    "sides": "rank",
    "alpha": 0.01,
    "level": 0.9,
    "error_rate": 0.05,
    "tolerance": 0.25,
    "partition": "kd",
}
_POINTS, _REGIONS = 240, 4
_METRICS = {
    "regression": {"rmse": 2, "nll": 1.5, "crps": 1, "coverage": 0.8, "width": 6, "anees": 1.2},
    "classification": {"accuracy": 0.8, "auc": 0.8, "nll": 0.3, "brier": 0.1, "ece": 0.05}
    | {"confident_share": 0.6, "confident_accuracy": 0.8},
}
_SHARED = {"trusted_share": 0.5, "rejected_share": 0.2, "wasserstein_truth": 0.3}


def task(label, features=("x1", "x2"), kind="regression", **fields):
    name = label.split("[")[0]
    facts = {"target": "y", "n_train": 50, "n_test": _POINTS, **fields}
    return TaskRecord(label=label, name=name, kind=kind, features=list(features), **facts)


def write_folder(
    path, tasks, methods, *, repeats=5, fits=None, metrics=None, accuracies=None, **manifest
):
    """Later methods score worse.

    `fits` maps (task, method, repeat) to changes in that row, or to None to leave it out.
    `metrics` maps (method, metric) to one value a repeat.
    `accuracies` maps (task, method) to what was found against the task's truth.
    """
    writer = FolderWriter(Path(path))
    writer.staging.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for record in tasks:
        for repeat in range(repeats):
            has_rows = record.kind != "posterior"
            data = _add_data(writer, record, repeat, rng) if has_rows else None
            sizes = _METRICS[record.kind] | _SHARED if has_rows else {}
            for index, method in enumerate(methods):
                key = {"task": record.label, "method": method, "repeat": repeat}
                changes = (fits or {}).get(tuple(key.values()), {})
                if changes is None:
                    continue
                seconds = None if method == TRUTH else 0.01 * 2**index * rng.uniform(1, 1.2)
                fit = {"status": "ok", "message": "", "seconds": seconds, "cached": False} | changes
                writer.add_row("fits", key | fit)
                if fit["status"] != "ok":
                    continue
                values = {
                    name: size * (1 + index / 60 + rng.normal(0, 0.01))
                    for name, size in sizes.items()
                }
                values |= {m: v[repeat] for (who, m), v in (metrics or {}).items() if who == method}
                for metric, value in values.items():
                    if value is not None:
                        writer.add_row("metrics", key | {"metric": metric, "value": value})
                if has_rows:
                    _add_map(writer, record, key, data, index, rng)
    for (label, method), accuracy in (accuracies or {}).items():
        write_accuracy(writer, label, method, accuracy)
    for record in tasks:
        record.reference_rows = {name: name for name in manifest.get("references", [])}
    described = {
        "kind": "run",
        "command": "python -m harness run --methods 'a,b'",
        "repeats": repeats,
        "settings": SETTINGS,
        "methods": [
            {"label": m, "name": m, "options": {"draws": 5}} for m in methods if m != TRUTH
        ],
        "tasks": tasks,
        "versions": {"numpy": np.__version__},
        "platform": "Linux",
    }
    writer.write_tables(Manifest.model_validate(described | manifest))
    writer.publish()
    return RunFolder(path)


def _add_data(writer, record, repeat, rng):
    """The regions are slabs of the first input."""
    x = rng.uniform(-2, 2, (_POINTS, len(record.features)))
    y = x.sum(axis=1) + rng.normal(size=_POINTS)
    if record.kind == "classification":
        y = (y > 0).astype(float)
    region = np.floor(x[:, 0] + 2).astype(int)
    groups = {"test": {"x": x, "y": y, "region": region}, "train": {"x": x[:50] / 2, "y": y[:50]}}
    groups["weights"] = {"true": np.ones(len(record.features))}
    if record.name == "hyperspectral":
        row, column = np.divmod(np.arange(_POINTS), 20)
        abundance = y * rng.uniform(0.05, 1, _POINTS)
        groups["extras"] = {"row": row, "column": column, "abundance": abundance}
    writer.add_file(points_file(record.label, repeat), Archive({}, groups))
    for index in range(_REGIONS):
        for position, feature in enumerate(record.features):
            low, high = (-2, 2) if position else (index - 2, index - 1)
            side = {"region": index, "feature": feature, "low": low, "high": high}
            writer.add_row("bounds", {"task": record.label, "map": "fit", "repeat": repeat} | side)
    return groups["test"]


def _add_map(writer, record, key, data, index, rng):
    mean = data["x"].sum(axis=1) + 0.03 * index
    if record.kind == "regression":
        sd = 1 + 0.05 * np.abs(data["x"][:, 0]) - 0.04 * index
        z = (data["y"] - mean) / sd
        test = {"mean": mean, "sd": sd, "low": mean - 1.645 * sd, "high": mean + 1.645 * sd}
        test |= {"z": z, "inside": np.abs(z) < 1.645}
        statistics = {"anees": 1.5, "anees_low": 0.5, "anees_high": 1.4, "anees_rejected": True}
        statistics |= {"coverage": 0.8, "width": 3.3}
    else:
        p = 1 / (1 + np.exp(-1.7 * mean))
        test = {"p": p, "p_sd": p * (1 - p) / 3, "p_low": p**1.2, "p_high": p**0.8}
        statistics = {"ece": 0.1}
    groups = {"test": test, "wasserstein": {TRUTH: np.abs(mean) / 10}}
    if len(record.features) <= 3:
        groups["weights"] = {"draws": rng.normal(1, 0.2, (100, len(record.features)))}
    writer.add_file(points_file(record.label, key["repeat"], key["method"]), Archive({}, groups))
    row = key | {"map": "fit", "p_value": 0.001, "reason": "intervals 2.1 times too narrow"}
    writer.add_row("maps", row | statistics | {"n": _POINTS, "verdict": "rejected", "advice": ""})
    for region in range(_REGIONS):
        verdict = ("trusted", "inconclusive", "rejected")[(region + index) % 3]
        n = int((data["region"] == region).sum())
        writer.add_row("regions", row | statistics | {"region": region, "n": n, "verdict": verdict})
    first, last = record.features[0], record.features[-1]
    box = {"kind": "box", "view": 0, "feature_1": first, "low_1": 0.5, "high_1": np.inf}
    if last != first:
        box |= {"feature_2": last, "low_2": -1, "high_2": 1}
    described = {"description": f"{first} above 0.5 and {last} -1 to 1: 90% intervals cover 58%"}
    writer.add_row(
        "findings", key | box | described | {"map": "fit", "rank": 1, "n": 40, "p_value": 1e-5}
    )
