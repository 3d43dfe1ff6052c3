"""Recognise the metrics that a study names, before anything is fitted."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from harness.base.errors import unknown_name
from harness.base.set_names import on_set, split_set
from harness.plugins.choices import parse_choices
from harness.plugins.find import catalogue
from harness.plugins.select import select
from harness.results.storage.schema import TRUTH, StudyRecord
from harness.scoring.metrics import curves  # noqa: F401 (it enters the learning curves' metrics)
from harness.scoring.metrics.registry import FLOOR, METRICS, describe_metric
from harness.tabular.files.spelling import fold

_OF_ONE_OUTPUT = re.compile(r"(?P<metric>[^\[]+)(?P<output>\[.*\])", re.DOTALL)  # rmse[height]
_REFERENCE = "{}"  # stands for the reference in the name of a distance, such as `kl_{}`


class MetricNames:
    """The metrics that the study in `path` can have, given its `methods` and `references`."""

    def __init__(self, path: Path, methods: Sequence[str], references: Sequence[str]) -> None:
        self._path = path
        self._methods = methods
        self._references = references

    def resolved(self, typed: str) -> str:
        """The metric's own name, for that name or its heading in any letter case."""
        if typed in METRICS:
            return typed
        if name := self._by_spelling.get(_spelling(typed)):
            return name
        if self._is_diagnostic(typed):
            return typed

        metric, shifted_set = split_set(typed)
        if shifted_set:
            return on_set(self.resolved(metric), shifted_set)
        if parts := _OF_ONE_OUTPUT.fullmatch(typed):
            return self.resolved(parts["metric"]) + parts["output"]
        known = dict.fromkeys(self._by_spelling.values())
        raise unknown_name("metric", typed, known, f"in {self._path}")

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        """Each metric's name, by the loose spelling of that name and of its heading."""
        distances = [name for name in METRICS if _REFERENCE in name]
        headings = {name: METRICS[name].heading for name in METRICS if name not in distances}
        for reference in self._possible_references():
            for distance in distances:
                name = distance.format(reference)
                headings[name] = METRICS[distance].heading.format(reference)
                headings.setdefault(name + FLOOR, name + FLOOR)

        by_heading = {_spelling(heading): name for name, heading in headings.items()}
        by_name = {_spelling(name): name for name in headings}
        return by_heading | by_name

    def _possible_references(self) -> list[str]:
        choices = parse_choices([*self._methods, *self._references])
        names = [choice.name for choice in choices]
        labels = [choice.label for choice in choices]
        return [TRUTH, *catalogue("method").plugins, *names, *labels]

    def _is_diagnostic(self, name: str) -> bool:
        """Whether the code of one of the methods names it, as a key or a keyword."""
        escaped = re.escape(name.removeprefix("reported_"))
        as_key = rf"""["']{escaped}["']"""
        as_keyword = rf"[(,]\s*{escaped}="
        mention = re.compile(f"{as_key}|{as_keyword}".encode())
        for typed in self._methods:
            for method in select("method", [typed], self._path.parent):
                code = [method.plugin.path.read_bytes(), *method.source.files.values()]
                if any(map(mention.search, code)):
                    return True
        return False


def warn_of_unknown_sets(study: StudyRecord, sets: Collection[str]) -> None:
    """Warn of a study's metric on a shifted set that no task has, which would be left out.

    The `sets` are known only once the tasks are made.
    """
    metrics = list(study.metrics)
    metrics += [sweep.metric for sweep in study.sweeps]
    metrics += [figure.metric for figure in study.published]
    wanted_sets = dict.fromkeys(describe_metric(metric).shifted_set for metric in metrics)
    for name in wanted_sets:
        if name and name not in sets:
            where = "in the study's metrics, which are left out for it"
            logging.getLogger("harness").warning(unknown_name("shifted set", name, sets, where))


def _spelling(name: str) -> str:
    """A name without regard to its letter case, or to what separates its words."""
    return re.sub(r"[-_ ]+", "_", fold(name))
