"""What a plugin is and takes, read from its source without importing it."""

import ast
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from harness.base.errors import InputError

Kind = Literal["method", "task", "rule"]
# The function that each kind of plugin defines.
FUNCTIONS: dict[Kind, str] = {"method": "fit", "task": "make", "rule": "choose"}
_SIGNATURES = {
    "method": "def fit(problem, *, ...)",
    "task": "def make(repeat, *, ...)",
    "rule": "def choose(candidates, *, ...)",
}


@dataclass(frozen=True)
class Option:
    """A keyword-only parameter. `annotation` and `default` are source text, empty if absent."""

    name: str
    annotation: str
    default: str


# Every task has these options. The harness applies those that the task's `make` does not take.
COMMON_TASK_OPTIONS = (
    Option("n_train", "int | None", "None"),
    Option("shift", "str | None", "None"),
    Option("hidden", "int | str | None", "None"),
    Option("prior_sd", "float | None", "None"),
    Option("noise", "Literal['constant', 'learned'] | None", "None"),
)


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """A method, a task or a rule. `module` is set where it comes from an installed package.

    `summary` is the first paragraph of its file's docstring.
    `options` are those of its function, and `added_options` those that the harness applies for it.
    """

    kind: Kind
    name: str
    path: Path
    function: str
    module: str | None
    summary: str
    options: tuple[Option, ...]
    added_options: tuple[Option, ...] = ()

    @property
    def all_options(self) -> tuple[Option, ...]:
        return (*self.options, *self.added_options)


def describe(
    kind: Kind, name: str, path: Path, *, module: str | None = None, function: str | None = None
) -> Plugin:
    """The plugin in a file. An entry point gives its `module`, and may name another `function`."""
    function = function or FUNCTIONS[kind]
    tree = parse_source(path)
    arguments = _arguments_of(function, tree)
    if arguments is None or not _takes_one_argument(arguments):
        raise InputError(
            f"{path} is not a {kind} plugin. It must define, at the top level: {_SIGNATURES[kind]}"
        )

    options = tuple(
        Option(argument.arg, _source(argument.annotation), _source(default))
        for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    )
    own_names = {option.name for option in options}
    common_options = COMMON_TASK_OPTIONS if kind == "task" else ()
    return Plugin(
        kind=kind,
        name=name,
        path=path,
        function=function,
        module=module,
        summary=_summary(tree),
        options=options,
        added_options=tuple(option for option in common_options if option.name not in own_names),
    )


def parse_source(path: Path) -> ast.Module:
    """A file's syntax tree, which callers share and must not change."""
    try:
        return _parse(path.read_bytes(), "exec")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend the file.") from None
    except ValueError as error:
        raise InputError(f"{path} is not Python source: {error}.") from None


def literal(text: str, otherwise: Any) -> Any:
    """The Python literal that `text` spells, or `otherwise`."""
    try:
        return ast.literal_eval(_parse(text, "eval"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return otherwise


@lru_cache(maxsize=256)  # by content, so an edit counts; each plan reads every plugin
def _parse(source: str | bytes, mode: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, mode=mode)


def _arguments_of(function: str, tree: ast.Module) -> ast.arguments | None:
    """The arguments of the last top-level function of this name, as Python would keep that one."""
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name == function:
            return node.args
    return None


def _takes_one_argument(arguments: ast.arguments) -> bool:
    """Whether the function can be called with one positional argument."""
    positional = len(arguments.posonlyargs) + len(arguments.args)
    required = positional - len(arguments.defaults)
    return positional >= 1 and required <= 1


def _summary(tree: ast.Module) -> str:
    """The first paragraph of a module's docstring, on one line."""
    docstring = ast.get_docstring(tree) or ""
    first_paragraph, _, _ = docstring.partition("\n\n")
    return " ".join(first_paragraph.split())


def _source(node: ast.expr | None) -> str:
    return "" if node is None else ast.unparse(node)
