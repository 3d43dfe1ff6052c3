"""The `list` command. It reads plugins' source and imports none of them."""

import json
import sys
import textwrap
import tomllib
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from harness.cli.flags import LINE_WIDTH, switch
from harness.plugins.describe import COMMON_TASK_OPTIONS, Kind, Option, literal
from harness.plugins.find import bundled_studies, catalogue

_NAME_MARGIN = 2  # spaces on each side of the column of names


class _ListedOption(TypedDict):
    """A plugin's option, as `--json` prints it. A required one has no default."""

    type: object
    default: NotRequired[object]


class _Entry(TypedDict):
    """A plugin or a study, as `--json` prints it. A study has no options."""

    name: str
    summary: str
    path: str
    options: NotRequired[dict[str, _ListedOption]]


def command(as_json: Annotated[bool, switch("--json", "Print JSON.")] = False) -> None:
    """List the methods, tasks, rules and studies, with their options."""
    sections = {
        "methods": _plugins("method"),
        "tasks": _plugins("task", with_common_options=as_json),
        "rules": _plugins("rule"),
        "studies": [_study(name, path) for name, path in bundled_studies().items()],
    }
    if as_json:
        print(json.dumps(sections, indent=1, default=repr))
        return

    longest_name = max(len(entry["name"]) for entries in sections.values() for entry in entries)
    for heading, entries in sections.items():
        print(heading.capitalize())
        for entry in entries:
            _print_entry(entry, indent=longest_name + 2 * _NAME_MARGIN)
        if heading == "tasks":
            names = ", ".join(option.name for option in COMMON_TASK_OPTIONS)
            print(f"  Every task with rows also takes {names}.")
        print()


def _plugins(kind: Kind, *, with_common_options: bool = True) -> list[_Entry]:
    """The entries of all plugins of a kind. One that cannot be read is named on stderr."""
    found = catalogue(kind)
    for reason in found.broken.values():
        print(f"Skipped: {reason}", file=sys.stderr)

    entries = []
    for plugin in found.plugins.values():
        options = plugin.all_options if with_common_options else plugin.options
        entry = _Entry(
            name=plugin.name,
            summary=plugin.summary,
            path=str(plugin.path),
            options={option.name: _listed_option(option) for option in options},
        )
        entries.append(entry)
    return entries


def _listed_option(option: Option) -> _ListedOption:
    listed = _ListedOption(type=option.annotation)
    if option.default:
        listed["default"] = literal(option.default, option.default)
    return listed


def _study(name: str, path: Path) -> _Entry:
    content = tomllib.loads(path.read_text(encoding="utf-8"))
    return _Entry(name=name, summary=content["title"], path=str(path))


def _print_entry(entry: _Entry, indent: int) -> None:
    """Print the name, and from the column `indent` on the summary and the options' defaults."""
    name = " " * _NAME_MARGIN + entry["name"]
    print(_wrapped(entry["summary"] or "(no docstring)", indent, start=name))

    options = entry.get("options", {})
    defaults = [f"{key}={option.get('default', 'required')!s}" for key, option in options.items()]
    if defaults:
        print(_wrapped(f"[{', '.join(defaults)}]", indent))


def _wrapped(text: str, indent: int, start: str = "") -> str:
    """The text in indented lines, with `start` in the indent of the first."""
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=start.ljust(indent), subsequent_indent=" " * indent
    )
