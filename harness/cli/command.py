"""What every command adds to typer's: a check of repeated flags, and headings in `--help`.

Typer does not export the types of a context, a formatter and an option, so they are `Any` here.
"""

from typing import Any

from typer.core import TyperCommand

from harness.base.errors import InputError

_MOST_FLAGS_IN_ONE_LIST = 8  # besides --help


class Command(TyperCommand):
    """A command of the harness."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a single value that is given twice, where the last would win unseen."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1:
                _check_repeated(option, args)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List many flags under their headings, in the order of the command's signature.

        A flag's heading is its `rich_help_panel`, which typer itself shows only in rich's boxes.
        """
        flags = [parameter for parameter in self.params if parameter.param_type_name == "option"]
        if len(flags) <= _MOST_FLAGS_IN_ONE_LIST:
            super().format_options(ctx, formatter)
            return

        rows_by_heading: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                rows_by_heading.setdefault(_heading_of(parameter), []).append(row)
        for heading, rows in rows_by_heading.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _check_repeated(option: Any, args: list[str]) -> None:
    """Refuse an option that came twice, unless it takes a list or is a switch set the same way."""
    name = option.opts[0]
    if not (option.multiple or option.is_flag):
        raise InputError(f"{name} takes one value, but is given more than once. Keep one.")
    for opposite in option.secondary_opts:
        if name in args and opposite in args:
            raise InputError(f"{name} and {opposite} contradict each other. Keep one.")


def _heading_of(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return "Arguments"
    return getattr(parameter, "rich_help_panel", None) or "Other"
