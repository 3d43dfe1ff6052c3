"""All that a monitor needs of a gate."""

from typing import Protocol

from harness.base.arrays import Array
from harness.predictives import Predictive
from harness.trust.monitor.forms import Subjects
from harness.trust.monitor.watch import JudgedRows, Promise
from harness.workflows.monitor.targets import TargetReader


class Watched(Protocol):
    """A gate as its monitor sees it, with or without its repair.

    fingerprint: 64 hex digits that tell it from other gates, and that saving it does not change.
    repaired: whether the promise is about the repaired prediction.
    promise, subjects: where the bets are placed, and on what.
    targets: reads the targets of new rows.
    """

    fingerprint: str
    repaired: bool
    promise: Promise
    subjects: Subjects
    targets: TargetReader

    def judge(
        self, x: object, predictive: Predictive, invalid: Array | None = None
    ) -> tuple[JudgedRows, Predictive]:
        """What the gate says of new rows, and the prediction that it says it of.

        `invalid` has a file's own words for what is wrong with each row's prediction, or ''.
        """
