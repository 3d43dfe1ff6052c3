"""Read a run folder's files, and refuse damaged ones."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.errors import ParserWarning

from harness.base.archive import Archive, DamagedArchive
from harness.base.arrays import Array
from harness.base.spreadsheet import unguarded
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import View
from harness.results.storage.manifest_file import damaged, read_manifest
from harness.results.storage.migrations import (
    columns_of_format,
    manifest_of_today,
    table_from_format_1,
    table_from_format_2,
    tables_of_format,
    views_of_today,
)
from harness.results.storage.schema import (
    MANIFEST,
    TABLES,
    TaskRecord,
    checksum,
    points_checksum,
    points_file,
)
from harness.results.storage.swap import settle_before_reading

# By the kind of a column. Numbers are read as text first: see `_parse_table`.
_DTYPES = {"text": str, "count": "Int64", "number": object, "flag": "boolean"}
_FAILS_CHECKSUM = f"it was cut short or edited, as its checksum in {MANIFEST} shows"


class RunFolder:
    """A run folder's manifest, tables and per-point files, each read on first use."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        settle_before_reading(self.path)
        self.manifest = manifest_of_today(read_manifest(self.path))
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """One of `TABLES`, with today's columns. It is empty if the folder's format lacks it."""
        version = self.manifest.format_version
        if name not in tables_of_format(version):
            heading = ",".join(TABLES[name]).encode()
            return _parse_table(heading, self.path, TABLES[name])

        if name not in self._tables:
            path = self.path / f"{name}.csv"
            table = self._read_format_1(name, path) if version == 1 else self._read(name, path)
            if version <= 2:
                table = table_from_format_2(name, table)
            self._tables[name] = table
        return self._tables[name]

    def _read(self, name: str, path: Path) -> pd.DataFrame:
        """A checked table of format 2 or later, with its texts as they were before guarding."""
        content = _read_file(path)
        columns = columns_of_format(name, self.manifest.format_version)
        table = _parse_table(content, path, columns)
        if checksum(content) != self.manifest.checksums.get(name):
            raise damaged(path, _FAILS_CHECKSUM)

        text_columns = [column for column, kind in columns.items() if kind == "text"]
        texts = {column: table[column].map(unguarded).astype(str) for column in text_columns}
        return table.assign(**texts)

    def _read_format_1(self, name: str, path: Path) -> pd.DataFrame:
        """A table of format 1, with the columns of format 2."""
        content = _read_file(path)
        if not content.endswith(b"\n"):  # this format has no checksums
            raise damaged(path, "it ends within a line")
        table = _parse_table(content, path, columns_of_format(name, 1))
        return table_from_format_1(name, table)

    def points(self, task: str, repeat: int | None, method: str | None = None) -> Archive:
        """A map's data or, with `method`, its predictions. No repeat means the pooled map."""
        file = self.archive(points_file(task, repeat, method))
        return _in_double_precision(file) if file.header.get("is_rounded") else file

    def has_points(self, task: str, repeat: int | None, method: str | None = None) -> bool:
        """Whether that file is there. A folder may be passed on without its points."""
        return (self.path / points_file(task, repeat, method)).is_file()

    def archive(self, name: str) -> Archive:
        """A file under `points/`, by its path within the folder."""
        try:
            return Archive.from_bytes(self._read_points(name))
        except DamagedArchive as error:
            raise damaged(self.path / name, error) from None

    def refuse_damage(self) -> None:
        """Check all files now, and not on first use. A folder may be passed on without points."""
        for table in TABLES:
            self.table(table)
        for name in self.manifest.points_checksums:
            if (self.path / name).is_file():
                self._read_points(name)

    def _read_points(self, name: str) -> bytes:
        """The bytes of a file under `points/`, held against its checksum."""
        content = _read_file(self.path / name)
        expected = self.manifest.points_checksums.get(name)  # formats 1 and 2 have none
        if expected and points_checksum(content) != expected:
            raise damaged(self.path / name, _FAILS_CHECKSUM)
        return content

    def summary(self, task: TaskRecord, repeat: int | None, method: str, y: Array) -> Summary:
        """A method's test points, with `y` among them, and their views."""
        file = self.points(task.label, repeat, method)
        try:
            views = [View.from_json(view) for view in file.header.get("views", [])]
        except DamagedArchive as error:
            raise damaged(self.path / points_file(task.label, repeat, method), error) from None
        return Summary(
            points=file.group("test") | {"y": y},
            views=views_of_today(views, task),
            axes=file.header.get("axes", {}),
            outputs=task.outputs,
        )

    def map_rows(
        self, table: str, task: str, method: str | None, repeat: int | None
    ) -> pd.DataFrame:
        """The rows of a table that belong to one map, or without `method` to every method's."""
        rows = self.table(table)
        in_map = rows["map"] == "pooled" if repeat is None else rows["repeat"].eq(repeat)
        rows = rows[(rows["task"] == task) & in_map.fillna(False)]
        return rows if method is None else rows[rows["method"] == method]


def _in_double_precision(file: Archive) -> Archive:
    """A file of rounded predictions, with doubles where it has saved room by singles."""
    groups = {group: file.group(group) for group in file.groups}
    for arrays in groups.values():
        for name, array in arrays.items():
            if array.dtype == np.float32:
                arrays[name] = array.astype(float)
    return Archive(file.header, groups)


def _parse_table(content: bytes, path: Path, columns: dict[str, str]) -> pd.DataFrame:
    """Parse CSV that must have these `columns`, by their kinds. Any further one holds numbers."""
    try:
        names = list(pd.read_csv(io.BytesIO(content), nrows=0).columns)
        missing = [column for column in columns if column not in names]
        if missing:
            raise ValueError(f"it has no column '{missing[0]}'")
        kinds = {name: columns.get(name, "number") for name in names}

        # Only an empty cell is missing, and never in text: a method may be named NA.
        with warnings.catch_warnings(action="error", category=ParserWarning):  # surplus cells
            frame = pd.read_csv(
                io.BytesIO(content),
                dtype={name: _DTYPES[kind] for name, kind in kinds.items()},
                keep_default_na=False,
                na_values={name: [""] for name, kind in kinds.items() if kind != "text"},
                index_col=False,
            )

        # Python's float() restores every digit, which pandas' own parser need not.
        return frame.astype({name: float for name, kind in kinds.items() if kind == "number"})
    except (OSError, ValueError, TypeError, OverflowError, ParserWarning) as error:
        raise damaged(path, error) from None


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise damaged(path, error) from None
