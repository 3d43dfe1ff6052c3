"""How densely the source is written, and where.

python -m benchmarks.style [FOLDER OR FILE ...] [--lines]

With `--lines`, the lines behind the counts are listed too.
"""

import argparse
import ast
import io
import tokenize
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_SOURCE = ("harness", "methods", "rules", "tasks")
_LAYOUT_TOKENS = {
    tokenize.COMMENT,
    tokenize.DEDENT,
    tokenize.ENDMARKER,
    tokenize.INDENT,
    tokenize.NEWLINE,
    tokenize.NL,
}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)
_TEXTS_AND_LISTS = (ast.JoinedStr, ast.List, ast.Tuple)
_TRUTH_VALUES = (ast.Compare, ast.BoolOp, ast.UnaryOp)


@dataclass(frozen=True)
class Habit:
    """One occurrence of a way of writing that packs a line or hides a type."""

    name: str
    line: int


def docstring_lines(tree: ast.Module) -> set[int]:
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            docstring = node.body[0]
            lines.update(range(docstring.lineno, docstring.end_lineno + 1))
    return lines


def tokens_by_line(source: str, skipped: set[int]) -> Counter[int]:
    """The number of tokens on each line that has code."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    lines = (token.start[0] for token in tokens if token.type not in _LAYOUT_TOKENS)
    return Counter(line for line in lines if line not in skipped)


def is_multiple_assignment(node: ast.AST) -> bool:
    """`a, b = p, q`, and not the unpacking of one value."""
    if not isinstance(node, ast.Assign):
        return False
    return isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)


def is_repetition_as_if(node: ast.AST) -> bool:
    """A text or a list times what may be a truth value. Some true repetitions look the same."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    is_text = isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)
    if not (is_text or isinstance(node.left, _TEXTS_AND_LISTS)):
        return False
    if isinstance(node.right, ast.Call):
        return ast.unparse(node.right.func) != "len"
    return isinstance(node.right, (*_TRUTH_VALUES, ast.Name, ast.Attribute))


def habits(tree: ast.Module) -> Iterator[Habit]:
    for node in ast.walk(tree):
        if is_multiple_assignment(node):
            yield Habit("multiple assignment", node.lineno)
        if is_repetition_as_if(node):
            yield Habit("repetition", node.lineno)
        if isinstance(node, ast.Name) and node.id == "Any":
            yield Habit("Any", node.lineno)


def python_files(places: list[str]) -> Iterator[Path]:
    for place in map(Path, places):
        if place.is_dir():
            yield from sorted(place.rglob("*.py"))
        else:
            yield place


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("places", nargs="*", default=list(_SOURCE))
    parser.add_argument("--lines", action="store_true")
    arguments = parser.parse_args()

    totals: Counter[str] = Counter()
    for path in python_files(arguments.places):
        source = path.read_text(encoding="utf-8")
        lines = source.splitlines()
        tree = ast.parse(source)
        documented = docstring_lines(tree)
        tokens = tokens_by_line(source, documented)
        totals["filled"] += sum(1 for line in lines if line.strip())
        totals["docstring"] += sum(1 for number in documented if lines[number - 1].strip())
        totals["code"] += len(tokens)
        totals["tokens"] += tokens.total()
        for habit in habits(tree):
            totals[habit.name] += 1
            if arguments.lines:
                print(f"{path}:{habit.line}: {habit.name}: {lines[habit.line - 1].strip()}")

    assignments = 1000 * totals["multiple assignment"] / totals["code"]
    print(f"lines of code: {totals['code']:,}")
    print(f"lines that are docstring: {totals['docstring'] / totals['filled']:.0%}")
    print(f"tokens a line of code: {totals['tokens'] / totals['code']:.1f}")
    print(f"`a, b = p, q` in 1,000 lines of code: {assignments:.1f}")
    print(f"a string or list times a name or a condition: {totals['repetition']}")
    print(f"`Any`: {totals['Any']}")


if __name__ == "__main__":
    main()
