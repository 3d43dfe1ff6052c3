"""Find the NumPyro function that `--model FILE.py[:function]` names."""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, unknown_name
from harness.base.paths import user_path
from harness.execution.job import explain
from harness.plugins.describe import Plugin, parse_source
from harness.plugins.load import activate, forget
from harness.plugins.source import read_source


def load_model_function(typed: str | Path) -> tuple[Callable[..., Any], str]:
    """The function, and the digest of its file with the helpers beside it."""
    file, has_name, name = str(typed).rpartition(".py:")
    path = user_path(f"{file}.py" if has_name else typed).absolute()
    name = _function_name(path, name if has_name else "")
    plugin = Plugin(
        kind="task", name=path.stem, path=path, function=name, module=None, summary="", options=()
    )
    forget(source := read_source(plugin))
    try:
        with activate(source) as function:
            return function, source.digest  # it covers the function's name
    except Exception as error:
        raise InputError(f"Importing {path.name} failed: {explain(error)}") from error


def _function_name(path: Path, typed: str) -> str:
    """The typed one, or else `model`, or else the only function that takes x and y."""
    body = parse_source(path).body
    names = [n.name for n in body if isinstance(n, ast.FunctionDef) and len(n.args.args) >= 2]
    if typed:
        if typed not in names:
            raise unknown_name("function", typed, names, f"of x and y in {path.name}")
        return typed
    if not names:
        raise InputError(f"{path.name} must define, at the top level: def model(x, y=None)")
    if "model" not in names and len(names) > 1:
        raise InputError(
            f"{path.name} has several functions: {', '.join(names)}. Name one, as in "
            f"--model {path.name}:{names[-1]}."
        )
    return "model" if "model" in names else names[0]
