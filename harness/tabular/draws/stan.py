"""What the comments of Stan's CSV say of its rows.

CmdStan and RStan write their settings as comments above the header. Any saved warm-up follows the
header, then the comment "Adaptation terminated" with the step size and the metric, then the draws,
and last the times. See the appendix "Stan CSV File Format" of the CmdStan User's Guide.
"""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError

# A spreadsheet may have put quotes around a comment.
_COMMENT = re.compile(r'\s*"?#\s*(.*)')  # the line: #     thin = 1 (Default)
_SETTING = re.compile(r"(\w+)\s*=\s*(\w+)")  # "thin = 1"
_LINE_END = re.compile(r"\r\n|\r|\n")
_END_OF_WARMUP = "adaptation terminated"


@dataclass(frozen=True)
class StanComments:
    """The `settings` of a run by name, and the line of the comment at the `end_of_warmup`."""

    settings: dict[str, str]
    end_of_warmup: int | None

    @classmethod
    def find(cls, text: str, source: str) -> Self | None:
        """Read them from a file's text. None where it has no comments of Stan's."""
        settings: dict[str, str] = {}
        warmup_ends = []
        for number, line in enumerate(_LINE_END.split(text), start=1):
            comment = _COMMENT.match(line)
            if comment is None:
                continue
            content = comment[1].lower()
            if content.startswith(_END_OF_WARMUP):
                warmup_ends.append(number)
            elif setting := _SETTING.match(content):
                settings.setdefault(setting[1], setting[2])

        if len(warmup_ends) > 1:
            raise InputError(
                f"{source} holds {len(warmup_ends)} of Stan's files, one after the other. "
                "Give them apart, by a pattern such as 'output_*.csv'."
            )
        if settings.get("method") in ("optimize", "optim"):
            raise InputError(f"{source} holds the result of Stan's optimiser, and no draws.")
        if not (warmup_ends or settings.keys() & {"stan_version_major", "save_warmup"}):
            return None
        return cls(settings, warmup_ends[0] if warmup_ends else None)

    @property
    def thin(self) -> int | None:
        """One transition in so many was saved."""
        return self._number("thin")

    @property
    def warmup_length(self) -> int | None:
        """The transitions that the warm-up took, whether they were saved or not."""
        if self.settings.get("algorithm") == "fixed_param":  # it has none, whatever was set
            return 0
        return self._number("num_warmup", "warmup")

    @property
    def expected_draws(self) -> int | None:
        """The rows after the warm-up that a finished run has."""
        transitions = self._number("num_samples")
        return None if transitions is None else self._saved_rows(transitions)

    def is_warmup(self, lines: Array) -> Array:
        """For the rows on these `lines` of the file, whether each belongs to the warm-up."""
        if self.end_of_warmup is not None:
            return lines < self.end_of_warmup
        is_saved = self.settings.get("save_warmup") in ("1", "true")
        saved_rows = self._saved_rows(self.warmup_length or 0) if is_saved else 0
        return np.arange(len(lines)) < saved_rows

    def _saved_rows(self, transitions: int) -> int:
        return math.ceil(transitions / (self.thin or 1))

    def _number(self, *names: str) -> int | None:
        """The first of these settings that is a whole number. CmdStan and RStan differ in names."""
        texts = (self.settings.get(name, "") for name in names)
        return next((int(text) for text in texts if text.isdecimal()), None)
