"""How one method's fits of one task ended: their statuses, warnings and verdicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.results.storage.schema import FAILED
from harness.scoring.accuracy.verdicts import FLAGGED, SILENT, VERDICTS

VERDICT = "posterior_verdict"
OUTCOMES = {"error": "failed", "crashed": "crashed", "timeout": "timed out", "unsupported": "n/a"}


@dataclass(frozen=True)
class Fits:
    """One method's rows of `fits.csv` on one task."""

    rows: list[dict[str, Any]]

    def with_status(self, *statuses: str) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] in statuses]

    @property
    def done(self) -> list[dict[str, Any]]:
        return self.with_status("ok")

    @property
    def failed(self) -> list[dict[str, Any]]:
        return self.with_status(*FAILED)

    @property
    def not_converged(self) -> list[dict[str, Any]]:
        return [row for row in self.done if row["converged"] is False]

    def any_done(self, flag: str) -> bool:
        return any(row[flag] is True for row in self.done)

    @property
    def outcome(self) -> str:
        """Of a method without a result: why, in a word."""
        return OUTCOMES.get((self.failed or self.rows)[0]["status"], "failed")

    @property
    def judged(self) -> list[dict[str, Any]]:
        """Those with a verdict against a stored truth."""
        return [row for row in self.done if row[VERDICT] in VERDICTS]

    def with_verdict(self, verdict: str) -> list[dict[str, Any]]:
        return [row for row in self.judged if row[VERDICT] == verdict]

    @cached_property
    def verdict(self) -> str:
        """The gravest of the repeats': a user runs one fit, and cannot know which it will be."""
        return str(max((row[VERDICT] for row in self.judged), key=VERDICTS.index, default=""))

    @property
    def is_off(self) -> bool:
        return self.verdict in (FLAGGED, SILENT)
