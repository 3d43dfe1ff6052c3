"""The time that `check` has, and word of its progress while it runs."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator

_SHARE_FOR_FITS = 0.92  # the rest is for starting the program, judging and drawing
_SHARE_FOR_ONE_FIT = 0.5  # so that a fit that hangs leaves time for others
_SECONDS_BETWEEN_REDRAWS = 0.5  # on a terminal
_SECONDS_BETWEEN_LINES = 10.0  # in a log


class Clock:
    """Counts down from when it is made. `doing` says what is in progress."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.doing = "starting"
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def left(self) -> float:
        """The seconds in which fits may still run."""
        return _SHARE_FOR_FITS * self.seconds - self.elapsed

    @property
    def longest_fit(self) -> float:
        """The seconds after which a fit is stopped, though there is time left."""
        return _SHARE_FOR_ONE_FIT * self.seconds


class ProgressLine:
    """Within `with`, shows a clock on stderr: in one line on a terminal, and else line by line."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._is_terminal = sys.stderr.isatty()
        self._shown = ""  # what stands on the terminal's last line
        self._writing = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)

    def __enter__(self) -> "ProgressLine":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._erase()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Take the progress line away while something else is printed."""
        with self._writing:
            self._erase()
            yield

    def _keep_showing(self) -> None:
        pause = _SECONDS_BETWEEN_REDRAWS if self._is_terminal else _SECONDS_BETWEEN_LINES
        while not self._ended.wait(pause):
            with self.aside():
                self._show()

    def _show(self) -> None:
        clock = self._clock
        line = f"{clock.elapsed:.0f} of at most {clock.seconds:g} s: {clock.doing}"
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            self._shown = line[:width]
            print(self._shown, end="\r", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def _erase(self) -> None:
        if self._shown:
            print(" " * len(self._shown), end="\r", file=sys.stderr, flush=True)
            self._shown = ""
