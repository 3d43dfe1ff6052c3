"""A warm, disposable process that performs jobs one at a time."""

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

from harness.execution.job import Job, Outcome
from harness.execution.worker_environment import worker_environment
from harness.execution.worker_main import IS_RENEWABLE

SHARED = ""  # the tenant of all jobs that run no user's code


class Worker:
    """A process that dies or overruns is killed with its children, and the next job gets a new one.

    It is a fresh interpreter, so it needs no main guard and is safe after JAX has run.

    Each job belongs to a tenant, and a process serves one tenant alone. So nothing that one
    tenant's code sets or remembers can reach another's.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lifeline: int | None = None
        self._tenant = SHARED
        self._server: int | None = None  # the id of the process that performs jobs
        self._lock = threading.Lock()
        self._closed = False

    def perform(self, job: Job, tenant: str = SHARED) -> Outcome:
        outcome = Outcome()
        overran = threading.Event()
        if tenant != self._tenant:
            self._renew()
            self._tenant = tenant
        process = self._running_process()
        assert process.stdin and process.stdout

        def give_up(reason: str) -> None:
            outcome.status, outcome.message = "timeout", reason
            overran.set()
            _kill(process)

        def countdown(seconds: float | None, reason: str) -> threading.Timer:
            timer = threading.Timer(seconds or 0, give_up, [reason])
            timer.daemon = True
            if seconds is not None:
                timer.start()
            return timer

        timer = countdown(None, "")
        try:
            if self._server is None:
                process.stdin.flush()
                _, self._server = pickle.load(process.stdout)
            pickle.dump(job, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            while (message := pickle.load(process.stdout))[0] not in ("done", "error"):
                name, value = message
                if name == "limit":
                    timer.cancel()
                    timer = countdown(*value)
                else:
                    outcome.results[name] = value
            if message[0] == "error":
                outcome.status, outcome.message = "error", message[1]
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            timer.cancel()
            if not overran.is_set():
                outcome.status, outcome.message = "crashed", _cause_of_death(process)
            self._discard()
        finally:
            timer.cancel()
        if overran.is_set():
            self._discard()
        return outcome

    def close(self) -> None:
        """Safe to call from another thread while a job runs."""
        self._closed = True
        self._discard()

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
        if self._process is not None and self._process.poll() is not None:
            self._discard()
        with self._lock:
            if self._closed:
                raise RuntimeError("the worker is closed")
            if self._process is None:
                self._process = self._start()
            return self._process

    def _start(self) -> "subprocess.Popen[bytes]":
        watched, self._lifeline = os.pipe()
        program = Path(__file__).with_name("worker_main.py")
        process = subprocess.Popen(
            [sys.executable, "-P", str(program), str(watched)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=worker_environment(),
            pass_fds=[watched] if os.name == "posix" else [],
            # So that Ctrl-C reaches the parent alone. Each system ignores the other's argument.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        os.close(watched)
        assert process.stdin
        pickle.dump([str(Path(folder).absolute()) for folder in sys.path], process.stdin)
        return process

    def _discard(self) -> None:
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


def _kill(process: "subprocess.Popen[bytes]") -> None:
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
    try:
        code = process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        return "its process stopped answering"
    if code >= 0:
        return f"its process exited with status {code}"
    hint = "; it may have run out of memory" if -code == 9 else ""
    return f"its process was ended by signal {-code} ({signal.strsignal(-code)}){hint}"
