"""Flags and output that several commands share.

A command declares each flag as a parameter, `name: Annotated[type, flag(...)]`. Where it has many,
`--help` shows each `under` its heading.
"""

import csv
import inspect
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.models import ArgumentInfo, OptionInfo

from harness.base.paths import user_path
from harness.base.settings import SETTINGS

LINE_WIDTH = 100  # in characters, of text that is not fitted to a terminal

# The headings that several commands have.
TABLE = "Your table"
OUTPUT = "Output"
TRUST_MAPS = "Trust maps"


def flag(
    help: str, metavar: str, default: object = None, *, under: str | None = None
) -> OptionInfo:
    """A flag that takes a value, which `--help` calls `metavar`.

    The `default` is only shown. The parameter's own stays None, so that a study's value is told
    apart from a typed one.
    """
    shown_default = False if default is None else str(default)
    return typer.Option(
        help=help, metavar=metavar, show_default=shown_default, rich_help_panel=under
    )


def switch(spelling: str, help: str, *, under: str | None = None) -> OptionInfo:
    """A flag that takes no value, spelled like "--pdf" or "--strict/--no-strict"."""
    return typer.Option(spelling, help=help, rich_help_panel=under)


def path_flag(
    help: str, metavar: str, default: object = None, *, under: str | None = None
) -> OptionInfo:
    """A `flag` whose value is a path, which may begin with ~."""
    option = flag(help, metavar, default, under=under)
    option.callback = _with_home_expanded
    return option


def path_argument(help: str, metavar: str | None = None) -> ArgumentInfo:
    """A positional argument whose value is a path, which may begin with ~."""
    return typer.Argument(help=help, metavar=metavar, callback=_with_home_expanded)


def _with_home_expanded(typed: Path | None) -> Path | None:
    """Expand a ~, which a shell leaves in --out=~/runs, and on Windows everywhere."""
    return None if typed is None else user_path(typed)


# A flag of this type takes a list, with commas or by being repeated. See `joined`.
Listed = list[str] | None

Out = Annotated[
    Path | None, path_flag("The run folder.", "DIR", "a new one under reports/", under=OUTPUT)
]
Overwrite = Annotated[bool, switch("--overwrite", "Replace a run in --out.", under=OUTPUT)]
Pdf = Annotated[bool, switch("--pdf", "Write the figures as PDF too.", under=OUTPUT)]
Full = Annotated[bool, switch("--full", "Print every column and note.", under=OUTPUT)]
Json = Annotated[bool, switch("--json", "Print JSON, for a pipeline.", under=OUTPUT)]

Features = Annotated[Listed, flag("The input columns.", "A,B", "all that are usable", under=TABLE)]
Groups = Annotated[
    Listed,
    flag(
        "Rows with the same values here belong together; none declines.",
        "A,B|none",
        "an id whose rows depend on each other",
        under=TABLE,
    ),
]
Time = Annotated[
    str | None,
    flag(
        "Orders the rows of a series; none declines.",
        "COLUMN|none",
        "a date along which rows depend on each other",
        under=TABLE,
    ),
]
Encoding = Annotated[
    str | None,
    flag("Of a text file, such as cp1250 or gbk.", "NAME", "Unicode or Windows-1252", under=TABLE),
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**settings` one flag for each of the evaluator's settings.

    Typer reads a command's flags from its signature, so that is what is changed.
    """
    declared = inspect.signature(command).parameters.values()
    parameters = [parameter for parameter in declared if parameter.kind != Parameter.VAR_KEYWORD]
    for name, setting in SETTINGS.items():
        about = setting.metadata
        shown_default = about.get("shown", setting.default)
        option = flag(about["help"], about["metavar"], shown_default, under=TRUST_MAPS)
        kind: Any = Annotated[setting.type | None, option]  # type: ignore[operator]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind))

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def joined(parameters: Mapping[str, object]) -> dict[str, Any]:
    """A command's parameters, with each repeated flag as if it had been typed once, with commas."""
    typed = dict(parameters)
    for name, value in parameters.items():
        if isinstance(value, list | tuple):
            typed[name] = ",".join(value) if value else None
    return typed


def column_names(typed: str | None) -> list[str] | None:
    """The names in a list with commas. One that holds a comma goes in double quotes."""
    if typed is None:
        return None
    reader = csv.reader([typed], skipinitialspace=True)
    names = next(reader, [])
    return [name for name in names if name]


def show_folder(path: Path, *, full: bool = False, json: bool = False) -> None:
    """Print a run folder's tables on stdout, and where its report is on stderr."""
    from rich.console import Console

    from harness.report.render.as_json import folder_as_json
    from harness.report.render.terminal import print_summary
    from harness.results.storage.folder import RunFolder

    folder = RunFolder(path)
    if json:
        print(folder_as_json(folder))
    else:
        width = None if sys.stdout.isatty() else LINE_WIDTH
        print_summary(folder, Console(width=width), full=full)
    print(f"Report: {path / 'report.html'}", file=sys.stderr)
