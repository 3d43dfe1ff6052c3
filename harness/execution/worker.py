"""A warm, disposable process that performs jobs one at a time, as its parent sees it.

`worker_main.py` is the program that it runs, and describes the messages between the two.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

import psutil

from harness.execution.job import TIME_LIMIT, Job, Outcome
from harness.execution.worker_environment import worker_environment
from harness.execution.worker_main import DONE, ERROR, IS_RENEWABLE

SHARED = ""  # the tenant of all jobs that run no user's code

_EXIT_SECONDS = 5  # how long a process whose pipe has broken is given to end
_SIGKILL = 9  # by which Linux ends a process when memory runs out; Windows lacks the name


class _Deadline:
    """Kills a process that overruns its job's time limit, and notes that in the job's outcome."""

    def __init__(self, process: "subprocess.Popen[bytes]", outcome: Outcome) -> None:
        self._process = process
        self._outcome = outcome
        self._timer: threading.Timer | None = None
        self.has_passed = False

    def reset(self, seconds: float | None, reason: str) -> None:
        """Allow `seconds` from now on, in place of any earlier limit. None means no limit."""
        self.cancel()
        if seconds is not None:
            self._timer = threading.Timer(seconds, self._give_up, [reason])
            self._timer.daemon = True
            self._timer.start()

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _give_up(self, reason: str) -> None:
        self._outcome.fail("timeout", reason)
        self.has_passed = True
        _kill(self._process)


class Worker:
    """Performs jobs in a process of its own, which it starts when the first one comes.

    A process that dies or overruns is killed with its children, and the next job gets a new one.

    It is a fresh interpreter, so it needs no main guard and is safe after JAX has run.

    Each job belongs to a tenant, and a process serves one tenant alone. So nothing that one
    tenant's code sets or remembers can reach another's.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lifeline: int | None = None  # our end of a pipe; the process ends when it closes
        self._tenant = SHARED
        # The id of the process that performs jobs: on Linux a fork of `_process`, elsewhere itself.
        self._server: int | None = None
        self._lock = threading.Lock()
        self._closed = False

    def perform(self, job: Job, tenant: str = SHARED) -> Outcome:
        """Wait for the job to end. An error, a crash or a timeout is an outcome, and not raised."""
        if tenant != self._tenant:
            self._renew()
            self._tenant = tenant
        process = self._running_process()

        outcome = Outcome()
        deadline = _Deadline(process, outcome)
        try:
            self._send(job, process)
            _receive_results(process, outcome, deadline)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            deadline.cancel()
            if not deadline.has_passed:
                outcome.fail("crashed", _cause_of_death(process))
            self._discard()
        finally:
            deadline.cancel()
        if deadline.has_passed:
            self._discard()
        return outcome

    def close(self) -> None:
        """End the process for good. Safe to call from another thread while a job runs."""
        self._closed = True
        self._discard()

    def _send(self, job: Job, process: "subprocess.Popen[bytes]") -> None:
        """Hand the job over, once a new process has said that it is ready."""
        assert process.stdin and process.stdout
        if self._server is None:
            process.stdin.flush()  # it is waiting for our sys.path
            _, self._server = pickle.load(process.stdout)
        pickle.dump(job, process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()

    def _renew(self) -> None:
        """Have the next job performed by a process in which no other has run."""
        process = self._process
        if IS_RENEWABLE and process is not None and self._server is not None:
            with contextlib.suppress(psutil.Error):
                server = psutil.Process(self._server)
                family = [server, *server.children(recursive=True)]
                process.send_signal(signal.SIGUSR1)
                _kill_all(family)
                self._server = None
                return
        self._discard()

    def _running_process(self) -> "subprocess.Popen[bytes]":
        """The present process, or a new one if there is none or it has ended."""
        if self._process is not None and self._process.poll() is not None:
            self._discard()
        with self._lock:
            if self._closed:
                raise RuntimeError("the worker is closed")
            if self._process is None:
                self._process = self._start()
            return self._process

    def _start(self) -> "subprocess.Popen[bytes]":
        """Start `worker_main.py`, and give it the lifeline and our `sys.path`."""
        lifelines_far_end, self._lifeline = os.pipe()
        program = Path(__file__).with_name("worker_main.py")
        process = subprocess.Popen(
            [sys.executable, "-P", str(program), str(lifelines_far_end)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=worker_environment(),
            pass_fds=[lifelines_far_end] if os.name == "posix" else [],
            # So that Ctrl-C reaches the parent alone. Each system ignores the other's argument.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        os.close(lifelines_far_end)
        assert process.stdin
        pickle.dump([str(Path(folder).absolute()) for folder in sys.path], process.stdin)
        return process

    def _discard(self) -> None:
        """Kill the process, if there is one, and close its pipes."""
        with self._lock:
            process = self._process
            self._process = None
            self._server = None
            if process is None:
                return
            _kill(process)
            process.wait()
            assert self._lifeline is not None
            os.close(self._lifeline)
            for channel in (process.stdin, process.stdout):
                with contextlib.suppress(OSError, ValueError):
                    assert channel
                    channel.close()


def _receive_results(
    process: "subprocess.Popen[bytes]", outcome: Outcome, deadline: _Deadline
) -> None:
    """Read a job's messages into `outcome`, until it is done or has failed."""
    assert process.stdout
    while True:
        name, value = pickle.load(process.stdout)
        if name == DONE:
            return
        if name == ERROR:
            outcome.fail("error", value)
            return
        if name == TIME_LIMIT:
            seconds, reason = value
            deadline.reset(seconds, reason)
        else:
            outcome.results[name] = value


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process with its group, and with any descendants that have left the group."""
    family = []
    if process.returncode is None:
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(process.pid).children(recursive=True)
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    _kill_all([process, *family])


def _kill_all(processes: "Iterable[subprocess.Popen[bytes] | psutil.Process]") -> None:
    for member in processes:
        with contextlib.suppress(OSError, psutil.Error):
            member.kill()


def _cause_of_death(process: "subprocess.Popen[bytes]") -> str:
    """Why a process broke off in the middle of a job, in words for the user."""
    try:
        exit_code = process.wait(timeout=_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        return "its process stopped answering"
    if exit_code >= 0:
        return f"its process exited with status {exit_code}"
    number = -exit_code
    hint = "; it may have run out of memory" if number == _SIGKILL else ""
    return f"its process was ended by signal {number} ({signal.strsignal(number)}){hint}"
