"""What a worker performs, and what comes back."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

TIME_LIMIT = "limit"  # the name of a message that is no result: it holds (seconds, reason)


@dataclass(frozen=True)
class Channel:
    """A job's line to the parent process. `send(name, value)` hands over one result."""

    send: Callable[[str, object], None]

    @contextlib.contextmanager
    def time_limit(self, seconds: float | None, reason: str) -> Iterator[None]:
        """Have the parent stop this worker if the block takes longer. None means no limit."""
        self.send(TIME_LIMIT, (seconds, reason))
        yield
        self.send(TIME_LIMIT, (None, ""))


class Job(Protocol):
    """Any picklable object that can perform itself. What it sent before a failure is kept."""

    def perform(self, channel: Channel) -> None: ...


@dataclass
class Outcome:
    """How a job ended, and the `results` that it had sent by then, by name.

    `status` is `ok`, or one of `error`, `timeout` and `crashed`, which `message` explains.
    """

    status: str = "ok"
    message: str = ""
    results: dict[str, Any] = field(default_factory=dict)

    def fail(self, status: str, message: str) -> None:
        self.status = status
        self.message = message
