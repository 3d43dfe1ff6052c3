"""The model that `--model FILE.py[:name]` names."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, unknown_name
from harness.base.paths import user_path
from harness.base.user_code import explain, explaining_failure
from harness.base.wording import listed_quoted
from harness.core.model import Model
from harness.plugins.describe import Plugin, parse_source
from harness.plugins.load import activate, forget
from harness.plugins.source import Source, read_source

_USUAL_NAME = "model"


@dataclass(frozen=True)
class ModelFile:
    """A user's file with a model, once it is imported.

    source: the file, and those beside it that it imports.
    definition: what it has under the model's name: a function, a PyMC model or a `Model`.
    """

    source: Source
    definition: Any

    @classmethod
    def load(cls, typed: str | Path, *, takes_rows: bool) -> "ModelFile":
        """Import `FILE.py` or `FILE.py:name` afresh. It `takes_rows` if it is for a table."""
        stem, has_name, typed_name = str(typed).rpartition(".py:")
        if has_name:
            path = user_path(f"{stem}.py").absolute()
        else:
            path = user_path(typed).absolute()
            typed_name = ""
        name = _name_of_model(path, typed_name, takes_rows=takes_rows)

        plugin = Plugin(
            kind="task",
            name=path.stem,
            path=path,
            function=name,
            module=None,
            summary="",
            options=(),
        )
        source = read_source(plugin)
        forget(source)
        try:
            with activate(source) as definition:
                return cls(source, definition)
        except Exception as error:
            raise InputError(f"Importing {path.name} failed: {explain(error)}") from error

    def model_of_rows(self) -> Model:
        """The model, as one that is fitted to a table's x and y."""
        if self._is_function and self._library != "pymc":
            return self._from_function(None)
        if isinstance(self.definition, Model) and self.definition.takes_rows:
            return self.definition
        raise InputError(
            f"The model in {self.source.main} takes no table. Give its data as JSON, with --data "
            "FILE.json and no --target; or write it in NumPyro or Pyro, as model(x, y=None)."
        )

    def model_with_data(self, data: Mapping[str, Any]) -> tuple[Model, list[str]]:
        """The model given its `data`, and the names in those that it does not use."""
        if not self._is_function:
            if data:
                raise InputError(
                    f"The model in {self.source.main} holds its own data. Leave out --data, or "
                    "define a function that takes them."
                )
            if isinstance(self.definition, Model):
                return self.definition, []
            return Model.from_pymc(self.definition), []

        taken = _arguments(self.definition, data, self.source.main)
        unused = [name for name in data if name not in taken]
        if self._library != "pymc":
            return self._from_function(taken), unused
        with explaining_failure(f"The model in {self.source.main}"), activate(self.source):
            return Model.from_pymc(self.definition(**taken)), unused

    @property
    def _is_function(self) -> bool:
        is_pymc_model = hasattr(self.definition, "free_RVs")
        return not (isinstance(self.definition, Model) or is_pymc_model)

    @property
    def _library(self) -> str:
        """The library that the model is written in, by what its files import."""
        libraries = sorted(self.source.libraries & {"numpyro", "pyro", "pymc"})
        if len(libraries) > 1:
            raise InputError(
                f"{self.source.main} imports {' and '.join(libraries)}. Say which its model is "
                "in, as with: model = harness.Model.from_pyro(function, data={...})"
            )
        return libraries[0] if libraries else "numpyro"

    def _from_function(self, data: Mapping[str, Any] | None) -> Model:
        constructor = Model.from_pyro if self._library == "pyro" else Model.from_numpyro
        return constructor(self.definition, data)


def _arguments(function: Callable[..., Any], data: Mapping[str, Any], file: str) -> dict[str, Any]:
    """Those of the data that the function takes. Stan's data also hold sizes, such as `N`."""
    if not callable(function):
        raise InputError(f"The model in {file} must be a function, a PyMC model or a Model.")
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(data)

    lacking = [parameter for name, parameter in parameters.items() if name not in data]
    needed = [parameter.name for parameter in lacking if parameter.default is parameter.empty]
    if data.keys() - parameters.keys():  # one of those may be a misspelt optional argument
        needed += [parameter.name for parameter in lacking if parameter.default is None]
    if needed and not data:
        raise InputError(
            f"The model in {file} takes {listed_quoted(needed)}. Give them with --data FILE.json, "
            "or give a table with --data FILE --target COLUMN."
        )
    if needed:
        raise InputError(
            f"The model in {file} takes {listed_quoted(needed)}, but the data hold only "
            f"{listed_quoted(list(data))}. Use the same names in both; null stands for None."
        )
    return {name: value for name, value in data.items() if name in parameters}


def _name_of_model(path: Path, typed: str, *, takes_rows: bool) -> str:
    """Find the model's name in a file, without running it.

    It is the `typed` one, or else `model`, or else that of the only function that could be it.
    """
    body = parse_source(path).body
    fewest_arguments = 2 if takes_rows else 0  # x and y
    functions = [
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef) and len(node.args.args) >= fewest_arguments
    ]
    names = [*functions, *_variable_names(body)]

    if typed and typed not in names:
        of_what = "of x and y " if takes_rows else ""
        raise unknown_name("function", typed, functions, f"{of_what}in {path.name}")
    if typed:
        return typed
    if _USUAL_NAME in names:
        return _USUAL_NAME
    if not functions:
        signature = "x, y=None" if takes_rows else "..."
        raise InputError(f"{path.name} must define, at the top level: def model({signature})")
    if len(functions) > 1:
        raise InputError(
            f"{path.name} has several functions: {', '.join(functions)}. Name one, as in "
            f"--model {path.name}:{functions[-1]}."
        )
    return functions[0]


def _variable_names(body: list[ast.stmt]) -> list[str]:
    """The names that `name = ...` and `with ... as name` set at the top level."""
    targets: list[ast.expr | None] = []
    for node in body:
        if isinstance(node, ast.Assign):
            targets += node.targets
        elif isinstance(node, ast.With):
            targets += [item.optional_vars for item in node.items]
    return [target.id for target in targets if isinstance(target, ast.Name)]
