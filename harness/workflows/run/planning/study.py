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

_ERROR = "_error"  # ends the name of the column that holds another's error


class Also(BaseModel, extra="forbid"):
    """Further methods, on these tasks only, and perhaps in the first few `repeats` only."""

    methods: list[str] = Field(min_length=1)
    tasks: list[str] = Field(min_length=1)
    repeats: int | None = Field(default=None, ge=1, strict=True)


class PublishedTable(BaseModel, extra="forbid"):
    """Figures from the publication `source`, which the report sets beside the run's own.

    The columns are `task`, `method`, then metrics, each optionally followed by `METRIC_error`.
    """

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
        self.figures()  # which checks the cells
        return self

    def figures(self) -> list[Published]:
        """One for each row and metric."""
        metrics = [column for column in self.columns[2:] if not self._is_error(column)]
        figures = []
        for cells in self.rows:
            row = dict(zip(self.columns, cells, strict=True))
            for metric in metrics:
                figure = {
                    "task": row["task"],
                    "method": row["method"],
                    "source": self.source,
                    "metric": metric,
                    "value": row[metric],
                    "error": row.get(metric + _ERROR),
                }
                figures.append(Published.model_validate(figure))
        return figures

    def resolve_metrics(self, names: MetricNames) -> None:
        """Rename the columns to the metrics' own names."""
        resolved = []
        for column in self.columns[2:]:
            if self._is_error(column):
                resolved.append(names.resolved(column.removesuffix(_ERROR)) + _ERROR)
            else:
                resolved.append(names.resolved(column))
        self.columns[2:] = resolved

    def _is_error(self, column: str) -> bool:
        """Whether a column holds the error of another. By itself, train_error is a metric."""
        measured = column.removesuffix(_ERROR).casefold()
        return column.endswith(_ERROR) and measured in map(str.casefold, self.columns)


def _model_of_settings() -> type[BaseModel]:
    """A pydantic model with an optional key for each of the evaluator's settings."""
    keys: dict[str, Any] = {}
    for name, setting in SETTINGS.items():
        keys[name] = (setting.type | None, None)  # type: ignore[operator]
    keys["leaf_size"] = (int | None, Field(default=None, strict=True))
    return create_model("StudySettings", **keys)


_StudySettings: Any = _model_of_settings()


class Study(StudyText, _StudySettings, extra="forbid"):
    """The content of a study file: a text for the report, and values for the flags of `run`."""

    published: list[PublishedTable] = Field(default=[])
    methods: list[str] = Field(min_length=1)
    tasks: list[str] = Field(min_length=1)
    also: list[Also] = Field(default=[])
    repeats: int | None = Field(default=None, strict=True)
    seed: int | None = Field(default=None, strict=True)
    reference: list[str] | None = None
    protocol: str | None = None

    def record(self) -> StudyRecord:
        """What the run folder keeps of it, for the report."""
        fields = {name: getattr(self, name) for name in StudyRecord.model_fields}
        fields["published"] = [figure for table in self.published for figure in table.figures()]
        return StudyRecord(**fields)


def find_study(name: str | Path) -> Path:
    """The file that `--study` names: the user's own, or that of a bundled study."""
    if str(name).lower().endswith(".toml"):
        return user_path(name)
    studies = bundled_studies()
    if str(name) not in studies:
        raise unknown_name("study", str(name), studies)
    return studies[str(name)]


def read_study(path: Path) -> Study:
    """Read and check a study file. A fault raises an `InputError` that names the key."""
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
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}, {key}: {first['msg']}.") from None
    _resolve_metrics(study, path)
    return study


def _refuse_true_and_false(value: object, path: Path, key: str = "") -> None:
    """Refuse a boolean at any depth. No key takes one, and it would pass for the number 1 or 0."""
    if isinstance(value, bool):
        raise InputError(
            f"{path}, {key}: it takes no {str(value).lower()}. Give a value, or leave the key out."
        )
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            dotted_key = f"{key}.{inner_key}" if key else inner_key
            _refuse_true_and_false(inner, path, dotted_key)
    elif isinstance(value, list):
        for item in value:
            _refuse_true_and_false(item, path, key)


def _by_field(content: dict[str, object], path: Path) -> dict[str, object]:
    """The content by the fields of `Study`. A key may be spelled as its flag is, with hyphens."""
    keys: dict[str, str] = {}  # as they are spelled, by field
    for key in content:
        field = key.replace("-", "_")
        if field not in Study.model_fields:
            raise unknown_name("key", key, Study.model_fields, f"in {path}")
        if field in keys:
            raise InputError(f"{path} has both {keys[field]} and {key}, which are one. Keep one.")
        keys[field] = key
    return {field: content[key] for field, key in keys.items()}


def _resolve_metrics(study: Study, path: Path) -> None:
    """Give each metric in the study its own name. The report would leave out an unknown one."""
    methods = list(study.methods)
    for also in study.also:
        methods += also.methods
    names = MetricNames(path, methods, study.reference or ())

    study.metrics = list(dict.fromkeys(map(names.resolved, study.metrics)))
    for sweep in study.sweeps:
        sweep.metric = names.resolved(sweep.metric)
    for table in study.published:
        table.resolve_metrics(names)
