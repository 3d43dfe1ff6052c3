"""From `--protocol` to the rows of a run: one for each method and variant of the protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, unknown_name
from harness.base.settings import whole_number
from harness.execution.protocols.active import Active
from harness.execution.protocols.interface import Protocol
from harness.execution.protocols.online import Online
from harness.plugins.choices import Choice, parse_choices
from harness.plugins.select import Selected, Typed, select
from harness.results.storage.schema import BASELINE_RULE

_PROTOCOLS: dict[str, Any] = {"online": Online, "active": Active}
_USUAL_RULES = "variance,diverse,map"


@dataclass(frozen=True, kw_only=True)
class MethodRow(Selected):
    """A method as one row of a run. `method_label` is its label without the protocol's variant."""

    method_label: str
    protocol: Protocol | None = None


def read_protocols(typed: Typed | None, folder: Path) -> list[Protocol]:
    """Active learning always gets the random rule too, which the others are measured against."""
    if typed is None:
        return []
    choices = parse_choices(typed)
    if len({choice.target for choice in choices}) != 1:
        raise InputError("Give one protocol a run: online or active, with options in brackets.")
    variants = [each for choice in choices for each in _variants(choice, folder)]
    return list({str(each.described()): each for each in variants}.values())


def method_rows(methods: Sequence[Selected], protocols: Sequence[Protocol]) -> list[MethodRow]:
    """A row is named like `gp/diverse`, with whatever else differs between the variants."""
    described = [protocol.described() for protocol in protocols]

    def ending(own: dict[str, Any]) -> str:
        varying = [k for k, v in own.items() if k != "rule" and any(d[k] != v for d in described)]
        parts = [own.get("rule", ""), *(f"{name}={own[name]}" for name in varying)]
        return f"/{text}" if (text := ",".join(filter(None, parts))) else ""

    plain = [MethodRow(**vars(method), method_label=method.label) for method in methods]
    return [
        replace(row, label=row.label + ending(own), protocol=protocol)
        for row in plain
        for protocol, own in zip(protocols, described, strict=True)
    ] or plain


def _variants(choice: Choice, folder: Path) -> list[Protocol]:
    if (kind := _PROTOCOLS.get(choice.target)) is None:
        raise unknown_name("protocol", choice.target, _PROTOCOLS)
    known, typed = [each.name for each in fields(kind)], dict(choice.options)
    for name in typed.keys() - known:
        raise unknown_name("option", name, known, f"of the protocol '{choice.target}'")
    rule = typed.pop("rule", _USUAL_RULES).strip("'\"")
    options = {name: _value(name, text) for name, text in typed.items()}
    if options.get("start", 0) >= options.get("budget", float("inf")):
        raise InputError("budget counts the first rows too, so it must be above start.")
    if kind is Online:
        return [Online(**options)]
    baseline, rules = select("rule", BASELINE_RULE), select("rule", rule, folder)
    if any(each.label == BASELINE_RULE and each.source != baseline[0].source for each in rules):
        raise InputError(f"'{BASELINE_RULE}' names the baseline rule. Rename the file.")
    return [Active(rule=each, **options) for each in (*baseline, *rules)]


def _value(name: str, text: str) -> Any:
    if name != "refit":
        return whole_number(name, int(text) if text.isdecimal() else text, least=1)
    if text.lower() not in ("true", "false"):
        raise InputError(f"refit takes true or false; got '{text}'.")
    return text.lower() == "true"
