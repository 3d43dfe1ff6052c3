"""The run folder's format: its version, files, columns and the records in `run.json`.

`docs/run-folder.md` says what each column and entry means. The names of fields and columns are
part of the format, so a change to them raises `FORMAT_VERSION` and needs a migration.
"""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from harness.base.seeds import digest
from harness.base.settings import Settings
from harness.predictives.interface import TaskKind

FORMAT_VERSION = 3
MANIFEST = "run.json"
TRUTH = "truth"  # the label under which a task's true distribution stands among the methods
BASELINE_RULE = "random"  # the rule for buying labels against which the others are measured
FAILED = ("error", "crashed", "timeout")  # statuses of a fit

_HASH_LENGTH = 12  # characters, for a user's label in the name of a file

# Columns with their kinds: those that name a fit, those that name a map, and those of a verdict.
_FIT = {"task": "text", "method": "text", "repeat": "count"}
_MAP = {"task": "text", "method": "text", "map": "text", "repeat": "count"}
_VERDICT = {
    "n": "count",
    "verdict": "text",
    "reason": "text",
    "p_value": "number",
    "anees": "number",
    "anees_low": "number",
    "anees_high": "number",
    "anees_rejected": "flag",
    "coverage": "number",
    "coverage_p": "number",
    "coverage_rejected": "flag",
    "ece": "number",
}

# The columns that each table always has. Any further column holds numbers.
TABLES: dict[str, dict[str, str]] = {
    "fits": {
        **_FIT,
        "status": "text",
        "message": "text",
        "seconds": "number",
        "cached": "flag",
        "compile_seconds": "number",
        "startup_seconds": "number",
        "converged": "flag",
        "own_model": "flag",
        "tuned": "text",
        "evaluations": "number",
        "posterior_verdict": "text",
        "posterior_reason": "text",
        "has_update": "flag",
    },
    "metrics": {**_FIT, "metric": "text", "value": "number"},
    "further": {
        **_FIT,
        "status": "text",
        "message": "text",
        "seconds": "number",
        "cached": "flag",
        "converged": "flag",
        "metric": "text",
        "value": "number",
    },
    "curves": {**_FIT, "n_train": "count", "metric": "text", "value": "number"},
    "maps": {**_MAP, **_VERDICT, "advice": "text"},
    "regions": {**_MAP, "region": "count", **_VERDICT},
    "shifted": {**_FIT, "set": "text", "input": "text", "size": "number", **_VERDICT},
    "bounds": {
        "task": "text",
        "map": "text",
        "repeat": "count",
        "region": "count",
        "feature": "text",
        "low": "number",
        "high": "number",
    },
    "findings": {
        **_MAP,
        "rank": "count",
        "description": "text",
        "n": "count",
        "p_value": "number",
        "within_tolerance": "flag",
        "feature_1": "text",
        "low_1": "number",
        "high_1": "number",
        "feature_2": "text",
        "low_2": "number",
        "high_2": "number",
        "bias": "number",
        "sd_ratio": "number",
        "coverage": "number",
        "view": "count",
        "kind": "text",
        "place": "text",
    },
}

POINTS = "points"
DRAWS_ENDING = "-draws.npz"
FIGURES = "figures"
PAGE = "report.html"
SUMMARIES = ("summary.md", "summary.csv", "summary.tex")
TOP_FILES = (MANIFEST, *(f"{table}.csv" for table in TABLES), *SUMMARIES, PAGE)


def checksum(table: bytes) -> str:
    """The checksum of a text file. Git may change its line ends, so they do not count."""
    return hashlib.sha256(table.replace(b"\r\n", b"\n")).hexdigest()


def points_checksum(points: bytes) -> str:
    return hashlib.sha256(points).hexdigest()


def points_file(task: str, repeat: int | None, method: str | None = None) -> str:
    """The file of a map's data or, with `method`, of its predictions. Users' text is hashed."""
    stem = "pooled" if repeat is None else str(repeat)
    suffix = "" if method is None else f"-{_hashed(method)}"
    return f"{POINTS}/{_hashed(task)}/{stem}{suffix}.npz"


def shifted_group(name: str) -> str:
    """The group of arrays, in either of those files, that belongs to a shifted set."""
    return f"shifted:{name}"


def accuracy_file(task: str, method: str) -> str:
    """The file of how right a method's posteriors are, over all repeats."""
    return f"{POINTS}/{_hashed(task)}/accuracy-{_hashed(method)}.npz"


def draws_file(task: str, repeat: int, method: str) -> str:
    """The file of a fit's draws, where the run kept them."""
    return points_file(task, repeat, method).removesuffix(".npz") + DRAWS_ENDING


def _hashed(label: str) -> str:
    return digest(label)[:_HASH_LENGTH]


class MethodRecord(BaseModel):
    """One method of a run. `label` is its key in the tables, and `name` is its plugin's."""

    label: str
    name: str
    summary: str = ""
    options: dict[str, Any] = {}
    source: str = ""
    source_digest: str = ""
    paths_digest: str = ""  # of the paths in its options, which are stored without their folders
    protocol: dict[str, Any] = {}  # its name and options
    method_label: str = ""  # under a protocol: the label without the variant


class TruthRecord(BaseModel):
    """A task's stored reference: its true posterior. `means` and `sds` are by parameter."""

    draws: int
    effective_draws: float  # no `true_ess` can exceed them
    is_exact: bool
    means: dict[str, float]
    sds: dict[str, float]


class ShiftedRecord(BaseModel):
    """One shifted set in one repeat."""

    name: str
    repeat: int
    n: int
    has_targets: bool
    input: str = ""  # of a gap or a tail: the input that was held out, from `low` to `high`
    low: float | None = None
    high: float | None = None
    size_name: str  # what the size of its shift measures. Sets that agree in it share an axis
    size: float  # the mean over its rows
    plain_error: float | None = None  # the RMSE of least squares on it, where there is one target
    rows_digest: str  # the same in repeats that test on the same rows


class LadderRecord(BaseModel):
    """The looks that a task's standings on one `metric` were entitled to. See `further.csv`."""

    metric: str
    shares: dict[int, float] = Field(min_length=1)  # of the error rate, by the repeats at each look
    methods: list[str]  # any other has one look, at the whole error rate


class TaskRecord(BaseModel):
    """One task of a run, over all repeats. `label` is its key in the tables."""

    label: str
    name: str
    summary: str = ""
    options: dict[str, Any] = {}
    kind: TaskKind | Literal["posterior"]  # the last has no rows, and so no features
    features: list[str]
    target: str
    hidden: list[int] | None = None  # the model's layers; format 1 does not say
    n_train: int = Field(ge=0)
    n_test: int = Field(ge=0)
    shares_rows: bool = False
    shared_test_rows: list[float] = []  # the part that two of the first 1, 2, ... repeats share
    plain_errors: list[float] = []  # by repeat: the RMSE of least squares, to judge underfitting by
    sampled_from: int = 0  # about how many rows the option n_train chose among
    n_groups: int | None = None
    is_series: bool = False
    outputs: list[str] = []
    classes: list[str] = []  # the labels of three or more; formats 1 and 2 do not say
    shifted: list[ShiftedRecord] = []
    read_by: dict[str, str] = {}  # where the map is over the prediction: the flags that find it
    is_abridged: bool = False  # its predictions are rounded, and only some repeats' are kept
    notes: list[str] = []
    reference_rows: dict[str, str] = {}
    truth: TruthRecord | None = None
    ladder: LadderRecord | None = None
    data_digests: list[str] = []
    rows_digests: list[str] = []  # without the model, so that a task's variants share them
    draws_digests: dict[str, str] = {}  # of the files of `--draws`, by the name of their row

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        if not self.features and self.kind != "posterior":
            raise ValueError("a task with rows has at least one feature")
        return self

    @property
    def shifted_sets(self) -> list[str]:
        """The names of its shifted sets, in the task's order."""
        return list(dict.fromkeys(record.name for record in self.shifted))

    def shifted_by_repeat(self, name: str) -> dict[int, ShiftedRecord]:
        return {record.repeat: record for record in self.shifted if record.name == name}

    def held_from_map(self, repeat: int | None) -> list[ShiftedRecord]:
        """The gaps and tails in which a map has no rows. No repeat means the pooled map."""
        of_map = [record for record in self.shifted if repeat in (None, record.repeat)]
        held = [record for record in of_map if record.input]
        fill_each_other = len({record.input for record in held}) > 1
        return [] if fill_each_other else held

    def keeps_predictions(self, repeat: int | None) -> bool:
        """Whether `points/` holds the predictions of a repeat, or with None the pooled ones."""
        return not self.is_abridged or self.shares_rows or repeat in (None, 0)

    @property
    def has_fixed_data(self) -> bool:
        """Whether it has several repeats, and the same data in all."""
        return len(self.data_digests) > 1 and len(set(self.data_digests)) == 1


class Published(BaseModel, extra="forbid"):
    """A figure from a publication, set beside ours where task, method and metric match."""

    task: str
    method: str
    metric: str
    value: float
    error: float | None = None
    source: str = ""


class Sweep(BaseModel, extra="forbid"):
    """A figure of one metric against one option of the tasks, or of the methods."""

    option: str
    metric: str
    curve: Literal["mean-field-coverage"] | None = None


class StudyText(BaseModel):
    """What a study file hands to the report unchanged."""

    title: str = ""
    description: str = ""
    differences: list[str] = []
    metrics: list[str] = []
    sweeps: list[Sweep] = []


class StudyRecord(StudyText):
    """What a study adds to the report."""

    published: list[Published] = []


class GateRegion(BaseModel):
    """A learned region. `observed` is the rate of what the gate's record says was `measured`.

    output: of several, the one that its numbers are about. Version 1 kept none.
    """

    n: int
    n_effective: float
    verdict: str
    direction: str
    reason: str
    claimed: float
    observed: float
    tolerated: tuple[float, float]
    bias: float | None
    sd_ratio: float | None
    output: str = ""


class GateRecord(BaseModel):
    """What a gate says of itself. `shares` is by verdict, and `drivers` by input.

    `repaired_shares` and `repaired_regions` are about the repaired prediction. They are empty
    where the repair changes nothing, and in version 1.
    """

    lines: list[str]
    shares: dict[str, float]
    drivers: dict[str, float]
    measured: str
    regions: list[GateRegion]
    repaired_shares: dict[str, float] = {}
    repaired_regions: list[GateRegion] = []


class Difference(BaseModel):
    """How two models differ on the same `n` rows, in one `metric`: overall, or in a `place`.

    `difference` is new minus old, and `low` and `high` are the ends of its interval.
    """

    metric: str
    place: str = ""
    n: int
    old: float
    new: float
    difference: float
    low: float
    high: float
    p_value: float
    verdict: str


class ComparisonRecord(BaseModel):
    """A new model against an old one."""

    verdict: str
    reason: str
    metrics: list[Difference]
    places: list[Difference]
    notes: list[str]


class NeededFile(BaseModel):
    """A file of the user's that repeating the run takes. `name` is without its folder."""

    name: str
    role: str  # what it was to the run, such as "method" or "data"
    sha256: str


def distinct_files(files: Iterable[NeededFile]) -> list[NeededFile]:
    """Each file once, in their order. Two versions of one name are two files."""
    return list({(file.name, file.role, file.sha256): file for file in files}.values())


class Manifest(BaseModel):
    """The content of `run.json`: what was run, with which settings, and the files' checksums."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    kind: Literal["run", "evaluate"]
    complete: bool = True
    command: str  # with files named without their folders
    resumed_by: str = ""  # of an interrupted run: the digest of the command as it was typed
    seed: int = 0
    repeats: int = Field(default=1, ge=1)
    settings: Settings
    references: list[str] = []
    methods: list[MethodRecord]
    tasks: list[TaskRecord]
    files: list[NeededFile] = []
    study: StudyRecord | None = None
    gate: GateRecord | None = None
    comparison: ComparisonRecord | None = None
    versions: dict[str, str]
    platform: str
    checksums: dict[str, str] = {}  # by table
    points_checksums: dict[str, str] = {}  # by file

    def task(self, label: str) -> TaskRecord:
        """The record of a task that the run is known to have."""
        return next(record for record in self.tasks if record.label == label)
