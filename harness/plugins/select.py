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
from harness.plugins.find import Catalogue, catalogue, from_file
from harness.plugins.options import convert_options, with_defaults
from harness.plugins.source import Source, read_source

Typed = str | Path | Iterable[str | Path]  # such as "nuts[draws=500],./mine.py", or a list of those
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
        """Its options with the defaults of the others, as JSON can hold them."""
        return with_defaults(self.plugin, self.options)


def select(kind: Kind, typed: Typed, folder: Path = Path()) -> list[Selected]:
    """Resolve names, `all` and files relative to `folder`, refusing anything unknown."""
    known = catalogue(kind)
    choices = parse_choices(typed)
    if not choices:
        raise InputError(f"No {kind} was named. `python -m harness list` shows them.")
    if any(map(_is_all, choices)):
        choices = _with_all_known(choices, known)

    selected: dict[str, Selected] = {}
    for choice in choices:
        plugin = _find_plugin(choice, known, folder)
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


def _is_all(choice: Choice) -> bool:
    return choice.label == "all" and not choice.is_file


def _with_all_known(choices: list[Choice], known: Catalogue) -> list[Choice]:
    """The choices, with every other known plugin in place of `all`. Broken ones are logged."""
    for reason in known.broken.values():
        _log.warning("Skipped: %s", reason)
    named = [choice for choice in choices if not _is_all(choice)]
    labels = {choice.label for choice in named}
    others = [Choice(name, options={}, label=name) for name in known.plugins if name not in labels]
    return others + named


def _find_plugin(choice: Choice, known: Catalogue, folder: Path) -> Plugin:
    if choice.is_file:
        return from_file(known.kind, folder / user_path(choice.target))
    plugin = known.get(choice.target)
    if choice.target in known.broken:  # it has a namesake, which the user may have meant
        _log.warning(known.broken[choice.target])
    return plugin
