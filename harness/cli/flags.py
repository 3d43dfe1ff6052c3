"""Flags and output that several commands share."""

import csv
import inspect
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.settings import SETTINGS


class Command(TyperCommand):
    """Refuses a single value that is given twice, where the last would win unseen."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1:
                _check_repeat(option, args)
        return super().parse_args(ctx, args)


def _check_repeat(option: Any, args: list[str]) -> None:
    name = option.opts[0]
    if not (option.multiple or option.is_flag):
        raise InputError(f"{name} takes one value, but is given more than once. Keep one.")
    for opposite in option.secondary_opts:
        if name in args and opposite in args:
            raise InputError(f"{name} and {opposite} contradict each other. Keep one.")


def flag(help: str, metavar: str, default: object = None) -> Any:
    """Defaults stay None, so that a study's value is told apart from a typed one."""
    return typer.Option(
        help=help, metavar=metavar, show_default=default is not None and str(default)
    )


def _in_home(typed: Path | None) -> Path | None:
    """A shell leaves the ~ in --out=~/runs, and on Windows every ~."""
    return None if typed is None else user_path(typed)


def path_flag(help: str, metavar: str, default: object = None) -> Any:
    option = flag(help, metavar, default)
    option.callback = _in_home
    return option


def path_argument(help: str, metavar: str | None = None) -> Any:
    return typer.Argument(help=help, metavar=metavar, callback=_in_home)


# A flag of this type takes a list, with commas or by being repeated. See `joined`.
Listed = list[str] | None

Out = Annotated[Path | None, path_flag("The run folder.", "DIR", "a new one under reports/")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a run in --out.")]
Pdf = Annotated[bool, typer.Option("--pdf", help="Write the figures as PDF too.")]
Full = Annotated[bool, typer.Option("--full", help="Print every column and note.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for a pipeline.")]
Features = Annotated[Listed, flag("The input columns.", "A,B", "all that are usable")]
Groups = Annotated[
    Listed,
    flag(
        "Rows with the same values here belong together; none declines.",
        "A,B|none",
        "an id whose rows depend on each other",
    ),
]
Time = Annotated[
    str | None,
    flag(
        "Orders the rows of a series; none declines.",
        "COLUMN|none",
        "a date along which rows depend on each other",
    ),
]
Encoding = Annotated[
    str | None, flag("Of a text file, such as cp1250 or gbk.", "NAME", "Unicode or Windows-1252")
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**settings` one flag for each of the evaluator's settings."""
    *own, _ = inspect.signature(command).parameters.values()
    for name, setting in SETTINGS.items():
        about = setting.metadata
        option = flag(about["help"], about["metavar"], about.get("shown", setting.default))
        kind: Any = Annotated[setting.type | None, option]  # type: ignore[operator]
        own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind))
    command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return command


def joined(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A command's parameters, with each repeated flag as if it had been typed once, with commas."""
    return {
        name: (",".join(value) if value else None) if isinstance(value, list | tuple) else value
        for name, value in parameters.items()
    }


def column_names(typed: str | None) -> list[str] | None:
    """A name that holds a comma goes in double quotes."""
    if typed is None:
        return None
    return [name for name in next(csv.reader([typed], skipinitialspace=True), []) if name]


def show_folder(path: Path, *, full: bool = False, json: bool = False) -> None:
    """Tables on stdout, the folder's place on stderr."""
    from rich.console import Console

    from harness.report.render.as_json import folder_as_json
    from harness.report.render.terminal import print_summary
    from harness.results.storage.folder import RunFolder

    if json:
        print(folder_as_json(RunFolder(path)))
    else:
        print_summary(
            RunFolder(path), Console(width=None if sys.stdout.isatty() else 100), full=full
        )
    print(f"Report: {path / 'report.html'}", file=sys.stderr)
