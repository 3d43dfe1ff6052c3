"""What `--draws NAME=FILE` names: other engines' files, for each task and repeat."""

import glob
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError, unknown_name
from harness.base.paths import user_path
from harness.base.wording import quoted, storable
from harness.tabular.draws.chains import FileDraws
from harness.tabular.draws.reader import matching_files, read_draws
from harness.workflows.run.tasks.sources import TaskSource

TypedDraws = str | Iterable[str] | Mapping[str, str | Path]

_NAME = re.compile(r"[^/\\,\[\]=]+")  # these signs have a meaning in a row's label
_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class DrawsFlag:
    """One `--draws NAME=FILE`.

    name: that of its row in the run.
    pattern: a file, or a pattern for the files of several chains. It may hold the *fields*
        `{task}`, `{repeat}` and the task's options, such as `{name}`.
    """

    name: str
    pattern: str

    @property
    def fields(self) -> list[str]:
        """The names in the pattern's braces. Braces in the name of a real file are no fields."""
        if user_path(self.pattern).is_file():
            return []
        return _FIELD.findall(self.pattern)

    def has_files(self, task: TaskSource, repeat: int) -> bool:
        """Whether there are draws for this repeat of the task.

        A file is one fit, so without `{repeat}` it is the first repeat's alone.
        """
        if repeat > 0 and "repeat" not in self.fields:
            return False
        path = self._path(task, repeat)
        return path is not None and bool(matching_files(path))

    def read(self, task: TaskSource, repeat: int) -> FileDraws:
        path = self._path(task, repeat)
        assert path is not None
        return read_draws(path)

    def files(self, tasks: Sequence[TaskSource], repeats: int) -> list[Path]:
        """All that the pattern finds for these tasks, each once."""
        patterns = [self._path(task, repeat) for task in tasks for repeat in range(repeats)]
        found = [path for pattern in patterns if pattern for path in matching_files(pattern)]
        return list(dict.fromkeys(found))

    def require_files(self, tasks: Sequence[TaskSource], repeats: int) -> None:
        """Refuse a pattern that finds nothing, or that would give two tasks the same draws."""
        known = dict.fromkeys(name for task in tasks for name in _field_values(task, repeat=0))
        for field in self.fields:
            if field not in known:
                raise unknown_name("field", field, known, f"in --draws {self.name}")

        task_by_path: dict[str, str] = {}
        for task in tasks:
            path = self._path(task, repeat=0)
            if path is None:
                continue
            owner = task_by_path.setdefault(path, task.label)
            if owner != task.label:
                raise InputError(
                    f"Draws are of one posterior, but --draws {self.name} would be scored on both "
                    f"'{owner}' and '{task.label}'. Name its task with --tasks, or give "
                    f"each task its own files, as in '{self.name}=draws/{{task}}_*.csv'."
                )

        if not any(self.has_files(task, repeat) for task in tasks for repeat in range(repeats)):
            first_path = next(iter(task_by_path), self.pattern)
            read_draws(first_path)  # which says what is wrong with it

    def _path(self, task: TaskSource, repeat: int) -> str | None:
        """The pattern with its fields filled in. None where the task lacks one of them."""
        if not self.fields:
            return self.pattern
        values = _field_values(task, repeat)
        if any(field not in values for field in self.fields):
            return None

        path = _FIELD.sub(lambda field: values[field[1]], self.pattern)
        if user_path(path).is_file():
            return path
        # The brackets in a task's label are no part of the pattern.
        return _FIELD.sub(lambda field: glob.escape(values[field[1]]), self.pattern)


def typed_draws(typed: TypedDraws | None) -> list[str]:
    """The `draws` of `run` as on the command line: one NAME=FILE each."""
    if isinstance(typed, Mapping):
        return [f"{name}={path}" for name, path in typed.items()]
    if isinstance(typed, str | Path):
        return [str(typed)]
    return [str(named_file) for named_file in typed or ()]


def read_draws_flags(typed: Iterable[str]) -> list[DrawsFlag]:
    """Parse each NAME=FILE. Refuses a name that no row can have, or that is given twice."""
    flags: dict[str, DrawsFlag] = {}
    for text in typed:
        name, _, pattern = text.partition("=")
        name = storable(name.strip())
        if not (pattern and _NAME.fullmatch(name) and name.isprintable()):
            raise InputError(
                f"--draws takes NAME=FILE, such as 'stan=output_*.csv'; got {quoted(text)}. The "
                "name is that of the row, without a slash, comma or bracket."
            )
        if name in flags:
            raise InputError(
                f"--draws names '{name}' twice. Give the chains of one fit by a pattern, such as "
                f"'{name}=output_*.csv', and other fits other names."
            )
        flags[name] = DrawsFlag(name, pattern)
    return list(flags.values())


def reference_among(flags: Sequence[DrawsFlag], references: Collection[str]) -> DrawsFlag | None:
    """The draws that `--reference` makes the truth, if any."""
    named = [flag for flag in flags if flag.name in references]
    if not named:
        return None
    if len(named) > 1:
        raise InputError(
            f"--reference makes both '{named[0].name}' and '{named[1].name}' the truth. Name one; "
            "the other is then scored against it."
        )
    if "repeat" in named[0].fields:
        raise InputError(
            f"All repeats share the reference '{named[0].name}'. Write * instead of {{repeat}}."
        )
    return named[0]


def _field_values(task: TaskSource, repeat: int) -> dict[str, str]:
    """What each field of a pattern stands for, in one repeat of a task."""
    options = {name: str(value) for name, value in task.options.items()}
    return options | {"task": task.label, "repeat": str(repeat)}
