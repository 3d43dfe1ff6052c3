"""Study files: a run's methods, tasks and settings in TOML, with published figures."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, create_model, model_validator

from harness.base.errors import InputError, unknown_name
from harness.base.paths import user_path
from harness.base.settings import SETTINGS
from harness.plugins.find import bundled_studies
from harness.results.storage.schema import Published, StudyRecord, StudyText
from harness.workflows.run.planning.study_metrics import MetricNames

_ERROR = "_error"


class Also(BaseModel, extra="forbid"):
    """Further methods, on these tasks only, and perhaps in the first few `repeats` only."""

    methods: list[str] = Field(min_length=1)
    tasks: list[str] = Field(min_length=1)
    repeats: int | None = Field(default=None, ge=1, strict=True)


class PublishedTable(BaseModel, extra="forbid"):
    """Columns are `task`, `method`, then metrics, each optionally followed by `METRIC_error`."""

    source: str
    columns: list[str]
    rows: list[list[str | float]]

    @model_validator(mode="after")
    def _check(self) -> "PublishedTable":
        if self.columns[:2] != ["task", "method"]:
            raise ValueError("columns must begin with task and method")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns must all differ")
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"every row must have {len(self.columns)} cells, like columns")
        self.figures()
        return self

    def figures(self) -> list[Published]:
        rows = [dict(zip(self.columns, row, strict=True)) for row in self.rows]
        return [
            Published.model_validate(
                {"task": row["task"], "method": row["method"], "source": self.source}
                | {"metric": metric, "value": row[metric], "error": row.get(metric + _ERROR)}
            )
            for row in rows
            for metric in self.columns[2:]
            if not self._is_error(metric)
        ]

    def understand_metrics(self, names: MetricNames) -> None:
        self.columns[2:] = [
            names.understood(column.removesuffix(_ERROR)) + _ERROR
            if self._is_error(column)
            else names.understood(column)
            for column in self.columns[2:]
        ]

    def _is_error(self, column: str) -> bool:
        """Of another column. By itself, train_error is a metric."""
        measured = column.removesuffix(_ERROR).casefold()
        return column.endswith(_ERROR) and measured in map(str.casefold, self.columns)


_SETTING_KEYS: dict[str, Any] = {
    name: (setting.type | None, None)  # type: ignore[operator]
    for name, setting in SETTINGS.items()
} | {"leaf_size": (int | None, Field(default=None, strict=True))}
_StudySettings: Any = create_model("StudySettings", **_SETTING_KEYS)


class Study(StudyText, _StudySettings, extra="forbid"):
    published: list[PublishedTable] = Field(default=[])
    methods: list[str] = Field(min_length=1)
    tasks: list[str] = Field(min_length=1)
    also: list[Also] = Field(default=[])
    repeats: int | None = Field(default=None, strict=True)
    seed: int | None = Field(default=None, strict=True)
    reference: list[str] | None = None
    protocol: str | None = None

    def record(self) -> StudyRecord:
        fields = {name: getattr(self, name) for name in StudyRecord.model_fields}
        published = [figure for table in self.published for figure in table.figures()]
        return StudyRecord(**{**fields, "published": published})


def find_study(name: str | Path) -> Path:
    if str(name).lower().endswith(".toml"):
        return user_path(name)
    studies = bundled_studies()
    if str(name) not in studies:
        raise unknown_name("study", str(name), studies)
    return studies[str(name)]


def read_study(path: Path) -> Study:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Mend the file.") from None
    _refuse_true_and_false(content, path)
    try:
        study = Study.model_validate(_by_field(content, path))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}, {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    _understand_metrics(study, path)
    return study


def _refuse_true_and_false(value: object, path: Path, key: str = "") -> None:
    """No key takes them, and where a number belongs they would pass for 1 and 0."""
    if isinstance(value, bool):
        raise InputError(
            f"{path}, {key}: it takes no {str(value).lower()}. Give a value, or leave the key out."
        )
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            _refuse_true_and_false(inner, path, f"{key}.{inner_key}" if key else inner_key)
    elif isinstance(value, list):
        for item in value:
            _refuse_true_and_false(item, path, key)


def _by_field(content: dict[str, object], path: Path) -> dict[str, object]:
    """A key may be spelled as its flag is, with hyphens."""
    keys: dict[str, str] = {}
    for key in content:
        field = key.replace("-", "_")
        if field not in Study.model_fields:
            raise unknown_name("key", key, Study.model_fields, f"in {path}")
        if field in keys:
            raise InputError(f"{path} has both {keys[field]} and {key}, which are one. Keep one.")
        keys[field] = key
    return {field: content[key] for field, key in keys.items()}


def _understand_metrics(study: Study, path: Path) -> None:
    """Give each its own name. The report would leave out one that it does not know."""
    methods = [*study.methods, *(method for also in study.also for method in also.methods)]
    names = MetricNames(path, methods, study.reference or ())
    study.metrics = list(dict.fromkeys(map(names.understood, study.metrics)))
    for sweep in study.sweeps:
        sweep.metric = names.understood(sweep.metric)
    for table in study.published:
        table.understand_metrics(names)
