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
from harness.core.repeat import Repeat
from harness.core.task import Task
from harness.tabular.dataset import Dataset, load_dataset
from harness.workflows.run.tasks.model_file import ModelFile
from harness.workflows.run.tasks.model_table import as_model_takes_it, refuse_unordered_labels
from harness.workflows.run.tasks.sources import TaskSource, with_fewer_rows
from harness.workflows.run.tasks.table_options import TableOptions
from harness.workflows.run.tasks.variants import Variant, model_name, table_variants


@dataclass(frozen=True, kw_only=True)
class _Table:
    """A user's table once it is read, which all its variants share.

    label_columns: those of the inputs that hold labels, and so have no middle to cut out.
    holds_out, shift: as in `TableOptions`.
    """

    path: Path
    rows: Dataset
    label_columns: list[str]
    holds_out: bool
    shift: str | None

    def source(self, variant: Variant, file: ModelFile | None) -> TaskSource:
        """The task of one variant. `file` holds its model, unless that is a network."""
        program = file.model_of_rows() if file else None
        options = {"hidden": 0, **variant.network.made, "n_train": variant.n_train}
        if variant.model is not None:
            options["model"] = model_name(variant.model)
        options["shift"] = self.shift
        label = f"{self.path.stem}[{variant.shown}]" if variant.shown else self.path.stem
        return TaskSource(
            label=storable(label),
            name="data",  # the folds stay the same when the file is renamed
            summary=self._summary(variant),
            options=options,
            make=lambda repeat: self._task(repeat, variant, program),
            code_digest=file.source.digest if file else "",
            model_code=file.source if file else None,
            encoding=self.rows.encoding,
            markers=self.rows.markers,
            notes=self.rows.notes,
        )

    def _task(self, repeat: Repeat, variant: Variant, program: Model | None) -> Task:
        """One repeat of a variant: one fold of the table, or all rows for training."""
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
        task = task.with_network(variant.network)
        return with_fewer_rows(task, variant.n_train, repeat)

    def _summary(self, variant: Variant) -> str:
        split = ", in five folds" if self.holds_out else ""
        targets = ", ".join(self.rows.targets)
        about = f"{targets} in {file_name(self.path)}: {len(self.rows.y)} rows{split}."
        if variant.model is None:
            return about
        return f"{about} The model is {file_name(Path(variant.model))}."


def table_sources(options: TableOptions) -> list[TaskSource]:
    """Read the table that `options.data` names, and give one task for each of its variants."""
    assert options.data is not None
    variants = table_variants(options)
    if options.shift is not None:
        Shift.read(options.shift)  # which checks it, before a long file is read
    files = [_model_file(variant) for variant in variants]
    programs = [file.model_of_rows() for file in files if file]  # of all variants, or of none

    rows, label_columns = _read_rows(options, programs)
    for note in rows.notes:
        logging.getLogger("harness").warning(note)
    if programs and options.hold_out and len(rows.y) < 2 * FOLDS:
        raise InputError(
            f"{len(rows.y)} rows are too few to test on. Add --no-hold-out to compare only the "
            "posteriors."
        )

    table = _Table(
        path=Path(options.data),
        rows=rows,
        label_columns=label_columns,
        holds_out=bool(options.hold_out),
        shift=options.shift,
    )
    return [table.source(variant, file) for variant, file in zip(variants, files, strict=True)]


def _read_rows(options: TableOptions, programs: Sequence[Model]) -> tuple[Dataset, list[str]]:
    """The table as its models take it, and the names of the inputs that hold labels."""
    assert options.data is not None and options.target is not None
    # A program that asks for standardised rows gets the table as a network does.
    in_own_units = not all(program.standardises for program in programs)
    rows = load_dataset(
        options.data,
        target=options.target,
        features=options.features,
        groups=options.groups,
        time=options.time,
        classes=options.classes,
        encoding=options.encoding,
        for_program=in_own_units,
        is_split=bool(options.hold_out),
    )
    label_columns = [column.name for column in rows.encoding.columns if column.levels]
    if not in_own_units:
        return rows, label_columns

    if label_columns and any(program.standardises for program in programs):
        raise InputError(
            f"The labels of {listed_quoted(label_columns)} reach a standardised model as "
            "indicators, and another as codes. Give standardise=True to all models, or to none."
        )
    return as_model_takes_it(rows), label_columns


def _model_file(variant: Variant) -> ModelFile | None:
    return None if variant.model is None else ModelFile.load(variant.model, takes_rows=True)
