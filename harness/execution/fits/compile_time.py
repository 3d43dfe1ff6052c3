"""The time that a fit spends compiling and importing, which later fits do not pay."""

import builtins
import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

Spans = list[tuple[float, float]]  # each a start and an end, as `time.time` gives them


@dataclass(frozen=True)
class Seconds:
    """How a fit's time divides. No moment counts twice."""

    fitting: float = 0.0
    compiling: float = 0.0
    importing: float = 0.0

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(
            fitting=self.fitting + other.fitting,
            compiling=self.compiling + other.compiling,
            importing=self.importing + other.importing,
        )


@dataclass
class Stopwatch:
    """What `timed` has measured: the seconds in all, and the spans that were not fitting."""

    compiling: Spans = field(default_factory=list)
    importing: Spans = field(default_factory=list)
    elapsed: float = 0.0

    def seconds(self, reported_compiling: float) -> Seconds:
        """Divide the time. `reported_compiling` is what the plugin says that it spent on that."""
        importing = covered_seconds(self.importing)
        # Compilation, whether measured or reported, may hold imports, which must not count twice.
        measured = covered_seconds(self.compiling + self.importing) - importing
        reported = max(reported_compiling - importing, 0.0)
        compiling = measured + reported
        fitting = max(0.0, self.elapsed - compiling - importing)
        return Seconds(fitting, compiling, importing)


@contextlib.contextmanager
def timed() -> Iterator[Stopwatch]:
    """Time the block. The stopwatch can be read once that has ended."""
    started = time.perf_counter()
    with compile_spans() as compiling, import_spans() as importing:
        stopwatch = Stopwatch(compiling, importing)
        yield stopwatch
        stopwatch.elapsed = time.perf_counter() - started


@contextlib.contextmanager
def compile_spans() -> Iterator[Spans]:
    """Collects the (start, end) of JAX's tracing and compiling within the block."""
    spans: Spans = []

    def record(event: str, start: float, end: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start, end))

    jax = sys.modules.get("jax")
    if jax:
        jax.monitoring.register_event_time_span_listener(record)
    try:
        yield spans
    finally:
        if jax:
            jax.monitoring.unregister_event_time_span_listener(record)


@contextlib.contextmanager
def import_spans() -> Iterator[Spans]:
    """Collects the (start, end) of imports that load a module, as torch's first optimiser does.

    Python reports no import's end, so this wraps `builtins.__import__`, its documented hook for
    the `import` statement. Other libraries wrap it too, and theirs must go on working.
    """
    spans: Spans = []
    wrapped = builtins.__import__
    is_timing = True

    def timed_import(*arguments: Any, **named: Any) -> ModuleType:
        start = time.time()
        modules_before = len(sys.modules)
        try:
            return wrapped(*arguments, **named)
        finally:
            if is_timing and len(sys.modules) > modules_before:
                spans.append((start, time.time()))

    builtins.__import__ = timed_import
    try:
        yield spans
    finally:
        is_timing = False
        # A hook that was set within the block stays. It calls ours, which now only passes on.
        if builtins.__import__ is timed_import:
            builtins.__import__ = wrapped


def covered_seconds(spans: Spans) -> float:
    """The time that any span covers. Spans overlap, because one trace can start another."""
    total = 0.0
    reached = 0.0  # the latest end so far
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
