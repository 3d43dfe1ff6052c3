"""A user's table as tasks: one for each of its variants, all on the same folds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.wording import file_name, listed_quoted, storable
from harness.core.cross_validation import default_model
from harness.core.folds import FOLDS
from harness.core.gaps import Shift
from harness.core.model import Model
from harness.core.task import Repeat, Task
from harness.tabular.dataset import Dataset, load_dataset
from harness.workflows.run.tasks.model_file import ModelFile
from harness.workflows.run.tasks.model_table import as_model_takes_it, refuse_unordered_labels
from harness.workflows.run.tasks.sources import TaskSource, with_fewer_rows
from harness.workflows.run.tasks.variants import Variant, model_name


@dataclass(frozen=True, kw_only=True)
class _Table:
    """What the variants share.

    label_columns: those of the inputs that hold labels, and so have no middle to cut out.
    """

    path: Path
    rows: Dataset
    label_columns: list[str]
    holds_out: bool
    shift: str | None

    def source(self, variant: Variant, file: ModelFile | None) -> TaskSource:
        program = file.of_rows() if file else None
        options = {"hidden": 0, **variant.network.made, "n_train": variant.n_train}
        if variant.model is not None:
            options["model"] = model_name(variant.model)
        label = f"{self.path.stem}[{variant.shown}]" if variant.shown else self.path.stem
        return TaskSource(
            label=storable(label),
            name="data",  # the folds stay the same when the file is renamed
            summary=self._summary(variant),
            options=options | {"shift": self.shift},
            make=lambda repeat: self._task(repeat, variant, program),
            code_digest=file.source.digest if file else "",
            encoding=self.rows.encoding,
            markers=self.rows.markers,
            notes=self.rows.notes,
        )

    def _task(self, repeat: Repeat, variant: Variant, program: Model | None) -> Task:
        rows = self.rows
        fields: dict[str, Any] = {
            "model": program or default_model(rows.x, rows.y, 0, len(rows.classes)),
            "features": [feature.name for feature in rows.encoding.features],
            "target": rows.targets,
            "classes": rows.classes,
        }
        if self.holds_out:
            fields |= rows.dependence.arrays()
            task = Task.cross_validate(rows.x, rows.y, repeat, **fields)
        else:
            task = Task(
                x_train=rows.x,
                y_train=rows.y,
                standardise=program is None,
                train_groups=rows.dependence.groups,
                train_time=rows.dependence.time,
                **fields,
            )
        refuse_unordered_labels(task)
        if self.shift is not None:
            task = Shift.read(self.shift).applied_to(task, repeat.index, self.label_columns)
        return with_fewer_rows(task.with_network(variant.network), variant.n_train, repeat)

    def _summary(self, variant: Variant) -> str:
        split = ", in five folds" if self.holds_out else ""
        targets = ", ".join(self.rows.targets)
        about = f"{targets} in {file_name(self.path)}: {len(self.rows.y)} rows{split}."
        if variant.model is None:
            return about
        return f"{about} The model is {file_name(Path(variant.model))}."


def table_sources(
    path: str | Path,
    variants: Sequence[Variant],
    *,
    no_hold_out: bool = False,
    shift: str | None = None,
    **columns: Any,
) -> list[TaskSource]:
    """`columns` are `load_dataset`'s arguments. All variants are programs, or none is."""
    if shift is not None:
        Shift.read(shift)  # which checks it, before a long file is read
    files = [_model_file(variant) for variant in variants]
    programs = [file.of_rows() for file in files if file]
    # A program that asks for standardised rows gets the table as a network does.
    in_own_units = not all(program.standardises for program in programs)
    rows = load_dataset(path, for_program=in_own_units, is_split=not no_hold_out, **columns)
    label_columns = [column.name for column in rows.encoding.columns if column.levels]
    if in_own_units and label_columns and any(program.standardises for program in programs):
        raise InputError(
            f"The labels of {listed_quoted(label_columns)} reach a standardised model as "
            "indicators, and another as codes. Give standardise=True to all models, or to none."
        )
    if in_own_units:
        rows = as_model_takes_it(rows)
    for note in rows.notes:
        logging.getLogger("harness").warning(note)
    if programs and not no_hold_out and len(rows.y) < 2 * FOLDS:
        raise InputError(
            f"{len(rows.y)} rows are too few to test on. Add --no-hold-out to compare only the "
            "posteriors."
        )
    table = _Table(
        path=Path(path),
        rows=rows,
        label_columns=label_columns,
        holds_out=not no_hold_out,
        shift=shift,
    )
    return [table.source(variant, file) for variant, file in zip(variants, files, strict=True)]


def _model_file(variant: Variant) -> ModelFile | None:
    return None if variant.model is None else ModelFile.load(variant.model, takes_rows=True)
