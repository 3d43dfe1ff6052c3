"""Draw a run folder's tables, figures and report: tasks in parallel, unchanged ones from cache."""

import logging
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

_NOT_DRAWN = {"command", "resumed_by", "checksums", "points_checksums"}


@dataclass(frozen=True)
class _Drawn(Record):
    figures: list[RenderedFigure]


@dataclass(frozen=True)
class _DrawJob:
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
    """Without a `pool`, everything is drawn in this process."""
    cache = cache or NoCache()
    tasks = [None, *(task.label for task in folder.manifest.tasks)]
    keys = {task: "" if isinstance(cache, NoCache) else _key(folder, task, pdf) for task in tasks}
    drawn = {task: entry[1].figures for task in tasks if (entry := cache.get(keys[task], _Drawn))}
    missing = [task for task in tasks if task not in drawn]
    if pool is None:
        drawn |= {task: draw_figures(folder, task, pdf=pdf) for task in missing}
    else:
        path = folder.path.absolute()
        waiting = {QueuedJob("", "", partial(_DrawJob, path, task, pdf)): task for task in missing}
        for queued, outcome in pool.execute(list(waiting)):
            task = waiting[queued]
            if "figures" in outcome.results:
                cache.put(keys[task], outcome.results["figures"])
                drawn[task] = _Drawn.from_bytes(outcome.results["figures"]).figures
            else:
                logging.getLogger("harness").warning(
                    "The figures of %s could not be drawn: %s", task or "the run", outcome.message
                )
    write_report(folder, destination, [figure for task in tasks for figure in drawn.get(task, [])])


def _key(folder: RunFolder, task: str | None, pdf: bool) -> str:
    content: list[object] = [folder.manifest.model_dump_json(exclude=_NOT_DRAWN)]
    for name in TABLES if task is not None else ("fits", "metrics"):
        rows = folder.table(name).drop(columns="cached", errors="ignore")
        content.append((rows if task is None else rows[rows["task"] == task]).to_csv())
    if task is not None:
        files = sorted((folder.path / points_file(task, 0)).parent.glob("*.npz"))
        content += [digest(path.name, path.read_bytes()) for path in files]
    return digest("figures", task, pdf, code_digest(__name__), versions(), *content)
