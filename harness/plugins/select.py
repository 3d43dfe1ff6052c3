"""From what a user typed to plugins that are ready to call."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.wording import storable
from harness.plugins.choices import Choice, parse_choices
from harness.plugins.describe import Kind, Plugin
from harness.plugins.find import catalogue, from_file
from harness.plugins.options import convert_options, with_defaults
from harness.plugins.source import Source, read_source

Typed = str | Path | Iterable[str | Path]
_log = logging.getLogger("harness")


@dataclass(frozen=True, kw_only=True)
class Selected:
    """A plugin with its options. `label` is the name of its row."""

    label: str
    plugin: Plugin
    options: dict[str, Any]
    source: Source

    @property
    def resolved_options(self) -> dict[str, Any]:
        return with_defaults(self.plugin, self.options)


def select(kind: Kind, typed: Typed, folder: Path = Path()) -> list[Selected]:
    """Resolve names, `all` and files relative to `folder`, refusing anything unknown."""
    known = catalogue(kind)
    choices = parse_choices(typed)
    if not choices:
        raise InputError(f"No {kind} was named. `python -m harness list` shows them.")
    if any(choice.label == "all" and not choice.is_file for choice in choices):
        named = [choice for choice in choices if choice.label != "all" or choice.is_file]
        labels = {choice.label for choice in named}
        choices = [Choice(name, {}, name) for name in known.plugins if name not in labels] + named
        for reason in known.broken.values():
            _log.warning("Skipped: %s", reason)
    selected: dict[str, Selected] = {}
    for choice in choices:
        plugin = (
            from_file(kind, folder / user_path(choice.target))
            if choice.is_file
            else known.get(choice.target)
        )
        if not choice.is_file and choice.target in known.broken:
            _log.warning(known.broken[choice.target])
        if choice.label in selected:
            raise InputError(
                f"Two {kind}s would both be named '{choice.label}'. Drop one, or rename its file."
            )
        selected[choice.label] = Selected(
            label=storable(choice.label),
            plugin=plugin,
            options=convert_options(plugin, choice.options),
            source=read_source(plugin),
        )
    return list(selected.values())
