"""Where a run's tasks come from: a plugin or a user's program. `table_source.py` has a table."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.seeds import derive_seed
from harness.base.wording import file_name, listed_quoted, storable
from harness.core.gaps import Shift
from harness.core.networks.choices import NetworkChoices
from harness.core.repeat import Repeat
from harness.core.task import Task
from harness.plugins.built_in import is_built_in
from harness.plugins.load import activate, forget
from harness.plugins.select import Selected
from harness.plugins.source import Source
from harness.stats.markers import Marker
from harness.tabular.features.encoding import Encoding
from harness.tabular.files.stan_data import read_stan_data
from harness.workflows.run.tasks.model_file import ModelFile


@dataclass(frozen=True, kw_only=True)
class TaskSource:
    """A task of a run, from which each of its repeats can be made.

    label: is shown in reports.
    name: seeds the data. The variants of a task share it, so that they are paired.
    summary, options, notes: for the task's entry in the run folder.
    make: gives one repeat.
    code_digest: of the user's files, which may hold the model's code.
    plugin, model_code: what it is made from, if that is a plugin or a file of `--model`.
    is_built_in: whether the task comes with the harness.
    encoding: how a table's columns became the inputs. None unless it is a user's table.
    markers: a table's ids and dates, for all its rows.
    """

    label: str
    name: str
    summary: str
    options: dict[str, Any]
    make: Callable[[Repeat], Task]
    code_digest: str = ""
    plugin: Selected | None = None
    model_code: Source | None = None
    is_built_in: bool = False
    encoding: Encoding | None = None
    markers: list[Marker] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plugin_source(selected: Selected) -> TaskSource:
    """The task that a plugin makes, with the options that every task takes applied to it."""
    forget(selected.source)  # a file that it reads on import may have changed since an earlier run

    # The plugin's function takes its own options. The harness adds others, such as `n_train`.
    added_names = {option.name for option in selected.plugin.added_options}
    options = selected.options
    own_options = {name: value for name, value in options.items() if name not in added_names}
    network_options = {name: value for name, value in options.items() if name in added_names}
    n_train = network_options.pop("n_train", None)
    shift = network_options.pop("shift", None)

    def make(repeat: Repeat) -> Task:
        with activate(selected.source) as function:
            task = function(repeat, **own_options)
        if not isinstance(task, Task):
            raise InputError(f"make must return a harness.Task; it returned {type(task).__name__}.")
        if shift is not None:
            task = Shift.read(shift).applied_to(task, repeat.index)
        task = task.with_network(NetworkChoices(**network_options))
        return with_fewer_rows(task, n_train, repeat)

    return TaskSource(
        label=selected.label,
        name=selected.plugin.name,
        summary=selected.plugin.summary,
        options=selected.resolved_options,
        make=make,
        code_digest=selected.source.digest,
        plugin=selected,
        is_built_in=is_built_in(selected.plugin),
    )


def program_source(model: str | Path, data: str | Path | None) -> TaskSource:
    """The task of a user's model that takes no rows, with any data from Stan's JSON."""
    file = ModelFile.load(model, takes_rows=False)
    values = {} if data is None else read_stan_data(user_path(data))
    program, unused = file.model_with_data(values)
    if program.takes_rows:
        raise InputError("That model takes rows. Give a table with --data FILE --target COLUMN.")

    notes = []
    if unused:
        note = f"The model does not use the data's {listed_quoted(unused)}."
        logging.getLogger("harness").warning(note)
        notes.append(note)
    with_data = "" if data is None else f", with the data in {file_name(Path(data))}"
    return TaskSource(
        label=storable(Path(file.source.main).stem),
        name="model",  # the seeds stay the same when the file is renamed
        summary=f"The posterior of {file_name(Path(model))}{with_data}.",
        options={},
        make=lambda _: Task(model=program),
        code_digest=file.source.digest,
        model_code=file.source,
        notes=notes,
    )


def with_fewer_rows(task: Task, n_train: int | None, repeat: Repeat) -> Task:
    """The task with a random `n_train` of its training rows, and all of its test rows.

    Within a repeat, each such sample holds every smaller one.
    """
    if n_train is None:
        return task
    count = len(task.y_train)
    if not 2 <= n_train <= count:
        raise InputError(
            f"n_train must be from 2 to {count:,}, the training rows of repeat {repeat.index}; got "
            f"{n_train}. Leave it out, or write none, for all rows."
        )
    rng = np.random.default_rng(derive_seed(repeat.seed, "n_train"))
    order = rng.permutation(count)
    rows = np.sort(order[:n_train])
    return task.with_training_rows(rows)
