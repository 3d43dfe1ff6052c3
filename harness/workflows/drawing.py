"""Draw a run folder's tables, figures and report: tasks in parallel, unchanged ones from cache.

The figures come in sets: one for each task, and one across the tasks, whose `task` is None.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.base.records import Record
from harness.base.seeds import digest
from harness.execution.cache import Cache, NoCache
from harness.execution.environment import code_digest, versions
from harness.execution.job import Channel
from harness.execution.pool import Executor, QueuedJob
from harness.report.figures import RenderedFigure, draw_figures
from harness.report.render.write import write_report
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TABLES, points_file

# No figure shows these fields of the manifest.
_NOT_DRAWN = {"command", "resumed_by", "checksums", "points_checksums"}


@dataclass(frozen=True)
class _Drawn(Record):
    """One set of figures, as a worker sends it and the cache holds it."""

    figures: list[RenderedFigure]


@dataclass(frozen=True)
class _DrawJob:
    """Draws one set of figures, and sends it as `figures`."""

    folder: Path
    task: str | None
    pdf: bool

    def perform(self, channel: Channel) -> None:
        figures = draw_figures(RunFolder(self.folder), self.task, pdf=self.pdf)
        channel.send("figures", _Drawn(figures).to_bytes())


def draw(
    folder: RunFolder,
    destination: Path,
    *,
    pdf: bool,
    pool: Executor | None = None,
    cache: Cache | None = None,
) -> None:
    """Write a run folder's report, with its tables and figures, to `destination`.

    Without a `pool`, everything is drawn in this process, and nothing is added to the cache.
    """
    cache = cache or NoCache()
    tasks = [None, *(task.label for task in folder.manifest.tasks)]
    # A key takes reading all of a task's files, which is in vain without a cache.
    keys = {task: "" if isinstance(cache, NoCache) else _key(folder, task, pdf) for task in tasks}

    drawn: dict[str | None, list[RenderedFigure]] = {}
    for task in tasks:
        if entry := cache.get(keys[task], _Drawn):
            _, cached = entry
            drawn[task] = cached.figures

    missing = [task for task in tasks if task not in drawn]
    if pool is None:
        for task in missing:
            drawn[task] = draw_figures(folder, task, pdf=pdf)
    else:
        for task, content in _drawn_by_workers(pool, folder, missing, pdf=pdf):
            cache.put(keys[task], content)
            drawn[task] = _Drawn.from_bytes(content).figures

    figures = [figure for task in tasks for figure in drawn.get(task, [])]
    write_report(folder, destination, figures)


def _drawn_by_workers(
    pool: Executor, folder: RunFolder, tasks: Sequence[str | None], *, pdf: bool
) -> Iterator[tuple[str | None, bytes]]:
    """Each task with the bytes of its `_Drawn`. One that fails is left out, with a warning."""
    waiting = {}
    for task in tasks:
        build = partial(_DrawJob, folder.path.absolute(), task, pdf)
        waiting[QueuedJob(family="", group="", build=build)] = task

    for queued, outcome in pool.execute(list(waiting)):
        task = waiting[queued]
        if "figures" in outcome.results:
            yield task, outcome.results["figures"]
        else:
            logging.getLogger("harness").warning(
                "The figures of %s could not be drawn: %s", task or "the run", outcome.message
            )


def _key(folder: RunFolder, task: str | None, pdf: bool) -> str:
    """The cache's key for one set of figures: a digest of all that they show, and of the code."""
    content: list[object] = [folder.manifest.model_dump_json(exclude=_NOT_DRAWN)]
    table_names = ("fits", "metrics", "further") if task is None else TABLES
    for name in table_names:
        rows = folder.table(name).drop(columns="cached", errors="ignore")
        if task is not None:
            rows = rows[rows["task"] == task]
        content.append(rows.to_csv())

    if task is not None:
        points_folder = (folder.path / points_file(task, 0)).parent
        for path in sorted(points_folder.glob("*.npz")):
            content.append(digest(path.name, path.read_bytes()))
    return digest("figures", task, pdf, code_digest(__name__), versions(), *content)
