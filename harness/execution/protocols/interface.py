"""What a protocol offers to the job that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from harness.base.errors import Unsupported
from harness.core.task import Task
from harness.execution.fits.fitting import Fitted, Method
from harness.execution.protocols.learner import Learner

_USUAL_START = 20  # rows of the first fit


@dataclass(frozen=True, kw_only=True)
class LearningProtocol(ABC):
    """A way to hand a method its training rows in batches. A subclass says how, in `_teach`.

    start, batch: the rows of the first fit, and of each later step. None stands for a default that
        depends on the task's size.
    refit: fit afresh at each step, even if the method has an update.
    """

    name: ClassVar[str]
    rescales: ClassVar[bool] = False  # whether a refit standardises the target afresh

    start: int | None = None
    batch: int | None = None
    refit: bool = False

    def described(self) -> dict[str, Any]:
        """Its name and its settings, as JSON values."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"name": self.name, **settings}

    def code_digest(self) -> str:
        """A digest of any plugin that it runs, for the cache's key."""
        return ""

    def run(
        self,
        method: Method,
        options: Mapping[str, Any],
        task: Task,
        seed: int,
        *,
        level: float,
        shared_seed: int,
    ) -> Fitted:
        """Teach the method the task. Returns its last fit, with its learning curves.

        `shared_seed` is the same for all methods, so that they get the same first rows.
        """
        try:
            if not len(task.y_test):
                raise Unsupported(f"The {self.name} protocol takes a task with test rows.")
            learner = Learner(
                method,
                options,
                task,
                seed,
                always_refit=self.refit,
                rescale=self.refit and self.rescales,
            )
            return self._teach(learner, level, shared_seed)
        except Unsupported as reason:
            return Fitted.unsupported(reason)

    def first_rows(self, rows: int) -> int:
        """How many rows the first fit gets, of `rows` that may be learned in all."""
        start = self.start or min(_USUAL_START, rows // 2)
        if not 0 < start < rows:
            raise Unsupported(f"start={start} leaves nothing to learn of {rows:,} rows. Lower it.")
        return start

    @abstractmethod
    def _teach(self, learner: Learner, level: float, shared_seed: int) -> Fitted:
        """Have the learner learn batch after batch, score it on the way, and `finish` it."""
