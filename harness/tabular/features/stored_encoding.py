"""An `Encoding` as run folders and gates hold it."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

from harness.tabular.files.spelling import label_key


class StoredColumn(BaseModel):
    """An `InputColumn`, checked as it is read."""

    name: str
    kind: Literal["number", "date", "category"]
    levels: list[str]
    has_missing: bool

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if bool(self.levels) != (self.kind == "category"):
            raise ValueError("categories need levels, and other columns have none")
        if len({label_key(level) for level in self.levels}) < len(self.levels):
            raise ValueError("two levels are the same label")
        return self


class StoredEncoding(BaseModel):
    """The input columns in their order, and by name the value of each constant column."""

    columns: list[StoredColumn]
    constants: dict[str, str] = {}
