"""Check typed options against a plugin's signature, before any work starts."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from harness.base.errors import InputError, unknown_name
from harness.plugins.choices import combinations_of, values_in
from harness.plugins.describe import Option, Plugin, literal

_WORDS = {"none": None, "true": True, "false": False}  # in any letter case
# The types that options are checked against, by their names in an annotation.
_TYPES: dict[str, type] = {
    "int": int,
    "float": float,
    "str": str,
    "bool": bool,
    "tuple": tuple,
    "list": list,
}


@dataclass(frozen=True)
class Tune:
    """An option whose value each fit chooses among these, on its training rows."""

    values: list[object]

    def __repr__(self) -> str:
        return f"tune({','.join(map(str, self.values))})"


def convert_options(plugin: Plugin, typed: Mapping[str, object]) -> dict[str, Any]:
    """The typed options as values of their declared types."""
    declared = {option.name: option for option in plugin.all_options}
    for name in typed:
        if name not in declared:
            raise unknown_name("option", name, declared, f"of '{plugin.name}'")
    for option in plugin.options:
        if not option.default and option.name not in typed:
            raise InputError(f"'{plugin.name}' needs an option: {plugin.name}[{option.name}=...].")

    options = {name: _convert(plugin, declared[name], value) for name, value in typed.items()}
    tuned = {name: value.values for name, value in options.items() if isinstance(value, Tune)}
    combinations_of(tuned)  # refuses too many
    return options


def with_defaults(plugin: Plugin, options: Mapping[str, object]) -> dict[str, Any]:
    """Every option in a form that JSON holds. A default that is no literal stays source text."""
    defaults = {
        option.name: literal(option.default, otherwise=option.default) for option in plugin.options
    }
    return {name: _for_json(value) for name, value in {**defaults, **options}.items()}


def _for_json(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else repr(value)


def _convert(plugin: Plugin, option: Option, value: object) -> object:
    """One option's value in its declared type, or a `Tune` of such values."""
    if isinstance(value, str):
        tuned_values = values_in("tune", value)
        if tuned_values:
            if plugin.kind != "method":
                as_grid = "grid" + value.removeprefix("tune")
                raise InputError(
                    f"A {plugin.kind} cannot be tuned. For one row a value, write {as_grid}."
                )
            return Tune([_convert(plugin, option, text) for text in tuned_values])

    wanted = _declared_type(option)
    readings = _readings(value)
    if wanted is Any:
        return readings[0]

    adapter = TypeAdapter(wanted, config=ConfigDict(allow_inf_nan=False))
    for reading in readings:
        try:
            converted = adapter.validate_python(reading)
        except ValidationError:
            continue
        is_truth_as_number = isinstance(reading, bool) and not isinstance(converted, bool)
        if not is_truth_as_number:
            return converted
    expected = option.annotation or wanted.__name__
    raise InputError(f"Option '{option.name}' of '{plugin.name}' takes {expected}; got '{value}'.")


def _readings(value: object) -> list[object]:
    """What a value may mean, the likeliest first: the text '5' is the number 5, or else text."""
    if not isinstance(value, str):
        return [value]
    if value.lower() in _WORDS:
        return [_WORDS[value.lower()], value]
    return [literal(value, otherwise=value), value]


def _declared_type(option: Option) -> Any:
    """The type in an option's annotation, or else that of its default. Any where neither tells.

    A default such as 1 does not tell, since its author may take 0.5 too.
    """
    if option.annotation:
        return _type_of(ast.parse(option.annotation, mode="eval").body)
    default = literal(option.default, otherwise=None)
    return type(default) if isinstance(default, str | float | bool) else Any


def _type_of(node: ast.expr) -> Any:
    """The type that an annotation spells, without evaluating it. Anything exotic is Any."""
    match node:
        case ast.Constant(value=None):  # None
            return type(None)
        case ast.Name(id=name):  # int
            return _TYPES.get(name, Any)
        case ast.BinOp(left=left, right=right):  # int | None
            return _union(_type_of(left), _type_of(right))
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), slice=inner):
            return _subscripted_type(name, inner)  # list[int], typing.Optional[int]
    return Any


def _subscripted_type(name: str, inner: ast.expr) -> Any:
    """The type that `name[inner]` spells. The items of a list or a tuple are not checked."""
    if name == "Literal":
        values = literal(ast.unparse(inner), otherwise=None)
        return Any if values is None else Literal[values]
    if name == "Optional":
        return _union(_type_of(inner), type(None))
    return _TYPES.get(name, Any)


def _union(first: Any, second: Any) -> Any:
    return Any if Any in (first, second) else first | second
