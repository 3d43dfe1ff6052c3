"""From `--protocol` to the rows of a run: one for each method and variant of the protocol.

A protocol gives a method its training rows in batches. Its variants differ in their options, such
as the rule by which active learning buys labels.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, unknown_name
from harness.base.settings import whole_number
from harness.execution.protocols.active import Active
from harness.execution.protocols.interface import LearningProtocol
from harness.execution.protocols.online import Online
from harness.plugins.choices import Choice, parse_choices
from harness.plugins.select import Selected, Typed, select
from harness.results.storage.schema import BASELINE_RULE

_PROTOCOLS: dict[str, type[LearningProtocol]] = {"online": Online, "active": Active}
_USUAL_RULES = "variance,diverse,map"


@dataclass(frozen=True, kw_only=True)
class MethodRow(Selected):
    """A method as one row of a run. `method_label` is its label without the protocol's variant."""

    method_label: str
    protocol: LearningProtocol | None = None


def read_protocols(typed: Typed | None, folder: Path) -> list[LearningProtocol]:
    """The variants of the protocol that was typed, each once. A rule's file is found in `folder`.

    Active learning always gets the random rule too, which the others are measured against.
    """
    if typed is None:
        return []
    choices = parse_choices(typed)
    if len({choice.target for choice in choices}) != 1:
        raise InputError("Give one protocol a run: online or active, with options in brackets.")

    by_description = {}
    for choice in choices:
        for variant in _variants(choice, folder):
            by_description[str(variant.described())] = variant
    return list(by_description.values())


def method_rows(
    methods: Sequence[Selected], protocols: Sequence[LearningProtocol]
) -> list[MethodRow]:
    """One row for each method and variant of the protocol, with a label such as `gp/diverse`."""
    plain_rows = [MethodRow(**vars(method), method_label=method.label) for method in methods]
    if not protocols:
        return plain_rows

    descriptions = [protocol.described() for protocol in protocols]
    endings = [_label_ending(description, descriptions) for description in descriptions]
    rows = []
    for row in plain_rows:
        for protocol, ending in zip(protocols, endings, strict=True):
            rows.append(replace(row, label=row.label + ending, protocol=protocol))
    return rows


def _label_ending(variant: Mapping[str, Any], all_variants: Sequence[Mapping[str, Any]]) -> str:
    """Such as `/map,batch=5`: a variant's rule, and the options in which the variants differ."""
    parts = []
    if variant.get("rule"):
        parts.append(variant["rule"])
    for name, value in variant.items():
        if name != "rule" and any(other[name] != value for other in all_variants):
            parts.append(f"{name}={value}")
    return "/" + ",".join(parts) if parts else ""


def _variants(choice: Choice, folder: Path) -> list[LearningProtocol]:
    """The protocol with its options checked: once, or for active learning once for each rule."""
    kind = _PROTOCOLS.get(choice.target)
    if kind is None:
        raise unknown_name("protocol", choice.target, _PROTOCOLS)
    known = [field.name for field in fields(kind)]
    for name in choice.options.keys() - known:
        raise unknown_name("option", name, known, f"of the protocol '{choice.target}'")

    texts = dict(choice.options)
    typed_rules = texts.pop("rule", _USUAL_RULES).strip("'\"")
    options: dict[str, Any] = {name: _option_value(name, text) for name, text in texts.items()}
    if options.get("start", 0) >= options.get("budget", math.inf):
        raise InputError("budget counts the first rows too, so it must be above start.")
    if kind is Online:
        return [Online(**options)]

    (baseline,) = select("rule", BASELINE_RULE)
    rules = select("rule", typed_rules, folder)
    if any(rule.label == BASELINE_RULE and rule.source != baseline.source for rule in rules):
        raise InputError(f"'{BASELINE_RULE}' names the baseline rule. Rename the file.")
    return [Active(rule=rule, **options) for rule in (baseline, *rules)]


def _option_value(name: str, text: str) -> int | bool:
    """Read an option: `refit` is true or false, and all others count rows."""
    if name == "refit":
        if text.lower() not in ("true", "false"):
            raise InputError(f"refit takes true or false; got '{text}'.")
        return text.lower() == "true"
    number = int(text) if text.isdecimal() else text
    return whole_number(name, number, least=1)
