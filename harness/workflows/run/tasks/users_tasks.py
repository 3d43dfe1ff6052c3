"""Decide whether the user gave a program or a table, and refuse the flags that do not suit it."""

from harness.base.errors import InputError
from harness.plugins.describe import COMMON_TASK_OPTIONS
from harness.tabular.files.stan_data import is_stan_data
from harness.workflows.command_line import flag_of
from harness.workflows.run.tasks.sources import TaskSource, program_source
from harness.workflows.run.tasks.table_options import TableOptions
from harness.workflows.run.tasks.table_source import table_sources
from harness.workflows.run.tasks.variants import NETWORK_FLAGS

# These mean nothing without a table. A message names the first that was given.
_TABLE_FLAGS = (
    "target",
    "features",
    *NETWORK_FLAGS,
    "groups",
    "time",
    "classes",
    "n_train",
    "shift",
    "no_hold_out",
    "encoding",
)


def users_tasks(options: TableOptions) -> list[TaskSource]:
    """The tasks that `--data` and `--model` make. There are none if neither is given."""
    flags = options.as_flags()
    table_flags = [name for name in _TABLE_FLAGS if name in flags]

    if _is_a_program(options):
        for name in table_flags:
            if name != "no_hold_out":  # which is true of a program anyway
                raise InputError(
                    f"{flag_of(name)} belongs to a table. Leave it out, or add --data FILE "
                    "--target COLUMN."
                )
        return [program_source(model, options.data) for model in options.model]

    if options.data is None:
        if table_flags:
            first = table_flags[0]
            raise _needs_a_table(first, flags[first])
        return []
    if options.target is None:
        raise InputError("--data needs --target COLUMN: the column to predict.")
    if options.shift is not None and not options.hold_out:
        raise InputError("--shift holds rows out, and --no-hold-out none. Give one of them.")
    return table_sources(options)


def _is_a_program(options: TableOptions) -> bool:
    """Whether the user's model comes without a table."""
    if not options.model or options.target is not None:
        return False
    return options.data is None or is_stan_data(options.data)


def _needs_a_table(name: str, value: object) -> InputError:
    """The error for a table's flag without a table. It shows how a task takes the same option."""
    message = f"{flag_of(name)} belongs to a table of your own. Add --data FILE."
    if any(name == option.name for option in COMMON_TASK_OPTIONS):
        example = 100 if name == "n_train" else value  # the given n_train may be a list
        message += f" A task takes it in brackets: 'diabetes[{name}={example}]'."
    return InputError(message)
