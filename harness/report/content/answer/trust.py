"""How much of each method's trust maps is trusted, across tasks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from harness.base.wording import percent
from harness.report.content.answer.tally import Tally, common_tasks
from harness.report.content.common.scores import TaskScores
from harness.report.content.standing_words import tasks_in_words, who_and_where
from harness.results.storage.folder import RunFolder

_MAP = ("task", "map", "method", "repeat")  # the columns that tell maps apart
_POOLED_REPEAT = -1
_LITTLE_TRUST = 0.5  # a best share below this is worth a sentence


class _Map(NamedTuple):
    """One map's shares of regions, and whether the scan rejects it though no region does."""

    trusted: float
    rejected: float
    by_scan_alone: bool


class TrustShares:
    """The shares of trusted regions, over the same tasks for all methods.

    Where the scan rejects a map and no region does, the regions have missed the fault, and their
    trust would flatter the method. Such a map counts as having none.

    tasks: those that the shares are over.
    shares: by method, for those with a result on each of these tasks.
    rejected: by method, the share of rejected regions instead, where all are too small for trust.
    by_scan_alone: by method, the tasks with a map that only the scan rejects.
    """

    def __init__(self, folder: RunFolder, tasks: list[TaskScores], tallies: list[Tally]) -> None:
        self.by_scan_alone: dict[str, list[TaskScores]] = {}
        trusted: dict[str, dict[TaskScores, float]] = {}
        rejected: dict[str, dict[TaskScores, float]] = {}
        all_maps = _maps(folder)
        for scores in tasks:
            kind = "pooled" if scores.has_pooled_map else "fit"
            for method in scores.competitors:
                maps = all_maps.get((scores.task.label, kind, method))
                if not maps:
                    continue
                if any(each.by_scan_alone for each in maps):
                    self.by_scan_alone.setdefault(method, []).append(scores)
                rejected.setdefault(method, {})[scores] = fmean(each.rejected for each in maps)
                share = scores.trusted(method)
                if not math.isnan(share):
                    undeserved = fmean(each.trusted if each.by_scan_alone else 0 for each in maps)
                    trusted.setdefault(method, {})[scores] = max(share - undeserved, 0.0)

        self.tasks = common_tasks(trusted or rejected, tallies)
        self.shares = _means(trusted, self.tasks)
        self.rejected = {} if trusted else _means(rejected, self.tasks)

    def sentences(self) -> list[str]:
        """What the column of shares does not show by itself."""
        lines = []
        if who := who_and_where(self.by_scan_alone):
            lines.append(f"No region is rejected, yet the scan finds a faulty place: {who}.")
        if self.tasks and not self.shares:
            has_shifted = any(scores.task.shifted_sets for scores in self.tasks)
            rows = "ordinary test rows, without the shifted ones," if has_shifted else "test rows"
            lines.append(f"The {rows} are too few to show a region trusted.")
        elif len(self.shares) > 1 and max(self.shares.values()) < _LITTLE_TRUST:
            most = percent(round(max(self.shares.values()), 2))
            lines.append(
                f"On {tasks_in_words(self.tasks)}, no method is trusted in more than {most} of the "
                "regions. The report's maps show where."
            )
        return lines


def _means(shares: dict[str, dict[TaskScores, float]], tasks: list[TaskScores]) -> dict[str, float]:
    return {
        method: fmean(by_task[scores] for scores in tasks)
        for method, by_task in shares.items()
        if set(tasks) <= set(by_task)
    }


def _maps(folder: RunFolder) -> dict[tuple[str, str, str], list[_Map]]:
    """All maps by their task, kind and method."""

    def rows(table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        """Each row's map, and then its cells. Asking pandas for each method's takes far longer."""
        frame = folder.table(table).fillna({"repeat": _POOLED_REPEAT})
        keys = zip(*(frame[name].tolist() for name in _MAP), strict=True)
        return zip(keys, *(frame[name].tolist() for name in columns), strict=True)

    counts: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    for key, verdict in rows("regions", "verdict"):
        counts[key][verdict] += 1
    with_finding = {key for (key,) in rows("findings")}

    maps = defaultdict(list)
    for key, verdict in rows("maps", "verdict"):
        if regions := counts[key]:
            task, kind, method, _ = key
            is_found = verdict == "rejected" and key in with_finding
            of_map = _Map(
                trusted=regions["trusted"] / regions.total(),
                rejected=regions["rejected"] / regions.total(),
                by_scan_alone=is_found and not regions["rejected"],
            )
            maps[task, kind, method].append(of_map)
    return maps
