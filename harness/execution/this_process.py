"""Perform jobs in the caller's own process, where they can be debugged."""

import traceback
from bdb import BdbQuit
from collections.abc import Iterator, Sequence

from harness.base.user_code import explain
from harness.execution.job import Channel, Outcome
from harness.execution.pool import QueuedJob


class ThisProcess:
    """The `Executor` without workers. All tenants share it, and no time limit holds."""

    is_local = True

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        for queued in waiting:
            outcome = Outcome()
            try:
                queued.build().perform(Channel(outcome.results.__setitem__))
            except BdbQuit:  # quitting the debugger ends the whole run
                raise KeyboardInterrupt from None
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                outcome.fail("error", explain(error))
            yield queued, outcome

    def close(self) -> None:
        pass
