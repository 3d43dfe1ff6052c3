"""Draw a run folder's tables, figures and report: tasks in parallel, unchanged ones from cache.

The figures come in sets: one for each task, and one across the tasks, whose `task` is None.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.seeds import digest
from harness.execution.cache import Cache, NoCache
from harness.execution.environment import code_digest, versions
from harness.execution.job import Channel
from harness.execution.pool import Executor, QueuedJob
from harness.report.figures import RenderedFigure
from harness.report.figures.common.names import Names
from harness.report.figures.common.order import with_sorted_methods
from harness.report.render.write import write_report
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import MANIFEST, TABLES, points_file

# No figure shows these fields of the manifest.
_NOT_DRAWN = {"command", "resumed_by", "files", "checksums", "points_checksums"}


@dataclass(frozen=True)
class _Drawn(Record):
    """One set of figures, as a worker sends it and the cache holds it."""

    figures: list[RenderedFigure]


@dataclass(frozen=True)
class _Options:
    """How the user wants the figures: as PDF too, and with which names."""

    pdf: bool
    names: Names


@dataclass(frozen=True)
class _DrawJob:
    """Draws one set of figures, and sends it as `figures`."""

    folder: Path
    task: str | None
    options: _Options

    def perform(self, channel: Channel) -> None:
        folder = _opened(self.folder, (self.folder / MANIFEST).read_bytes())
        channel.send("figures", _Drawn(draw_figures(folder, self.task, self.options)).to_bytes())


@lru_cache(maxsize=1)
def _opened(path: Path, _manifest: bytes) -> RunFolder:
    """The folder, read once for all of a worker's jobs while its manifest stays the same."""
    return RunFolder(path)


def draw_figures(folder: RunFolder, task: str | None, options: _Options) -> list[RenderedFigure]:
    """Draw one set of figures in this process."""
    # Matplotlib is slow to import, and a process that finds all figures cached never needs it.
    from harness.report.figures.draw import draw_figures as draw_now

    return draw_now(folder, task, pdf=options.pdf, names=options.names)


def draw(
    folder: RunFolder,
    destination: Path,
    *,
    pdf: bool,
    names: Mapping[str, str] | None = None,
    pool: Executor | None = None,
    cache: Cache | None = None,
) -> None:
    """Write a run folder's report, with its tables and figures, to `destination`.

    `names` replaces the labels of methods and tasks in the figures.
    Without a `pool`, everything is drawn in this process, and nothing is added to the cache.
    """
    cache = cache or NoCache()
    tasks = [None, *(task.label for task in folder.manifest.tasks)]
    options = _Options(pdf, Names(names or {}))
    # A key takes hashing all tables, which is in vain without a cache.
    keys = dict.fromkeys(tasks, "") if isinstance(cache, NoCache) else _keys(folder, tasks, options)

    drawn: dict[str | None, list[RenderedFigure]] = {}
    for task in tasks:
        if entry := cache.get(keys[task], _Drawn):
            _, cached = entry
            drawn[task] = cached.figures

    missing = [task for task in tasks if task not in drawn]
    if pool is None:
        for task in missing:
            drawn[task] = draw_figures(folder, task, options)
    else:
        for task, content in _drawn_by_workers(pool, folder, missing, options):
            cache.put(keys[task], content)
            drawn[task] = _Drawn.from_bytes(content).figures

    figures = [figure for task in tasks for figure in drawn.get(task, [])]
    write_report(folder, destination, figures)


def _drawn_by_workers(
    pool: Executor, folder: RunFolder, tasks: Sequence[str | None], options: _Options
) -> Iterator[tuple[str | None, bytes]]:
    """Each task with the bytes of its `_Drawn`. One that fails is left out, with a warning."""
    waiting = {}
    for task in tasks:
        build = partial(_DrawJob, folder.path.absolute(), task, options)
        waiting[QueuedJob(family="", group="", build=build)] = task

    for queued, outcome in pool.execute(list(waiting)):
        task = waiting[queued]
        if "figures" in outcome.results:
            yield task, outcome.results["figures"]
        else:
            logging.getLogger("harness").warning(
                "The figures of %s could not be drawn: %s", task or "the run", outcome.message
            )


def _keys(
    folder: RunFolder, tasks: Sequence[str | None], options: _Options
) -> dict[str | None, str]:
    """The cache's key for each set of figures: a digest of all that they show, and of the code.

    The order of the methods is not part of it, since no figure depends on that.
    """
    manifest = with_sorted_methods(folder).manifest
    described = json.dumps(manifest.model_dump(mode="json", exclude=_NOT_DRAWN), sort_keys=True)
    shared = digest("figures", repr(options), code_digest(__name__), versions(), described)

    by_task = {}
    row_hashes = {name: _row_hashes(folder.table(name)) for name in TABLES}
    for task in manifest.tasks:
        rows = [
            np.sort(hashes[folder.table(name)["task"] == task.label]).tobytes()
            for name, hashes in row_hashes.items()
        ]
        points_folder = PurePosixPath(points_file(task.label, 0)).parent
        points = [
            entry
            for entry in sorted(manifest.points_checksums.items())
            if entry[0].startswith(f"{points_folder}/")
        ]
        by_task[task.label] = digest(task.label, points, *rows)

    everything = digest(*by_task.values())
    return {task: digest(shared, everything if task is None else by_task[task]) for task in tasks}


def _row_hashes(table: pd.DataFrame) -> Array:
    """A number for each row that changes with its content, but not with the columns' order."""
    columns = sorted(table.columns.drop("cached", errors="ignore"))
    return pd.util.hash_pandas_object(table[columns], index=False).to_numpy()
