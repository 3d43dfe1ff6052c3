"""A finished figure, as the report embeds it and the cache holds it."""

from dataclasses import dataclass

from harness.base.records import Record


@dataclass(frozen=True)
class RenderedFigure(Record):
    """A figure as the bytes of its files, with the words that go with it in the report.

    name: the stem of its files, unique in the run.
    task: its task's label, or None for a figure across tasks.
    """

    name: str
    task: str | None
    title: str
    caption: str
    png: bytes
    pdf: bytes | None
