"""The program that a worker process runs: read a job, perform it, send the results, repeat.

`worker.py` is the parent's side. It pickles its `sys.path` to this program's stdin, and then one
job at a time. Back come pairs of a name and a value: READY once, and for each job whatever that
sends, ended by DONE or ERROR.
"""

import contextlib
import gc
import importlib
import os
import pickle
import signal
import sys
from io import BufferedReader
from typing import BinaryIO, NoReturn

# Only on Linux is it safe to fork a process that has loaded NumPy.
IS_RENEWABLE = sys.platform == "linux"

READY = "ready"  # with the id of the process that performs the jobs
DONE = "done"
ERROR = "error"  # with its explanation

_STDIN = 0
_STDOUT = 1
_STDERR = 2
# New objects between two collections of garbage. Importing and tracing make millions of objects
# that all stay alive.
_COLLECTION_THRESHOLD = 50_000
# Before any copy of the process is made, so that no copy has to import them.
_IMPORTED_AHEAD = ("harness.execution.fit_job", "harness.execution.inputs.listen")


def main() -> None:
    """Set the process up, and serve jobs. The one argument is the descriptor of the lifeline."""
    # Jobs and results move to descriptors of their own. A plugin's prints then go to stderr,
    # and it reads an empty stdin.
    jobs = os.fdopen(os.dup(_STDIN), "rb")
    results = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    if hasattr(os, "fork"):
        lifeline = int(sys.argv[1])
        _die_with_parent(lifeline, jobs, results)

    gc.set_threshold(_COLLECTION_THRESHOLD)
    sys.path[:] = pickle.load(jobs)
    for module in _IMPORTED_AHEAD:
        importlib.import_module(module)

    if IS_RENEWABLE:
        _continue_in_a_copy()
    if hasattr(os, "fork"):
        os.register_at_fork(after_in_child=lambda: _let_go(jobs, results))
    _serve(jobs, results)


def _serve(jobs: BufferedReader, results: BinaryIO) -> None:
    """Perform jobs until the parent closes their pipe."""
    # The harness can be imported only once sys.path is the parent's.
    from harness.base.streams import forgiving
    from harness.base.user_code import explain
    from harness.execution.inputs.listen import start_watching
    from harness.execution.job import Channel

    first_stderr = os.dup(_STDERR)

    def restore_output() -> None:
        """Open stdout and stderr anew: a plugin may have closed or redirected them."""
        with contextlib.suppress(Exception):  # their reader may have gone
            sys.stdout.flush()
        os.dup2(first_stderr, _STDOUT)
        os.dup2(first_stderr, _STDERR)
        sys.stdout = forgiving(open(_STDOUT, "w", closefd=False))  # noqa: SIM115
        sys.stderr = forgiving(open(_STDERR, "w", closefd=False))  # noqa: SIM115

    def send(name: str, value: object) -> None:
        restore_output()
        pickle.dump((name, value), results, pickle.HIGHEST_PROTOCOL)
        results.flush()

    start_watching()
    send(READY, os.getpid())
    while jobs.peek(1):
        try:
            pickle.load(jobs).perform(Channel(send))
            send(DONE, None)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            send(ERROR, explain(error))
        gc.collect(generation=1)  # a job's few objects may hold large arrays


def _continue_in_a_copy() -> None:
    """Fork, and return in the copy. The original, which no job touches, waits to make the next.

    That takes milliseconds, where a new interpreter takes a second. The parent asks for a new copy
    by sending SIGUSR1 before it kills the old one.
    """
    renewal = {signal.SIGUSR1}
    signal.pthread_sigmask(signal.SIG_BLOCK, renewal)
    gc.freeze()  # or collecting garbage would touch, and so copy, all the shared memory
    while copy_id := os.fork():  # which is 0 in the copy
        _, status = os.waitpid(copy_id, 0)
        is_renewal_asked = signal.sigtimedwait(renewal, 0) is not None
        if not is_renewal_asked:
            _end_likewise(os.waitstatus_to_exitcode(status))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, renewal)


def _end_likewise(exit_code: int) -> NoReturn:
    """End as the copy did, so that the parent learns the cause. A negative code is a signal."""
    if exit_code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-exit_code, signal.SIG_DFL)
        signal.raise_signal(-exit_code)
    os._exit(exit_code)


def _let_go(*channels: BinaryIO) -> None:
    """Close a forked child's copies of the pipes, or the parent would not see this worker die."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for channel in channels:
        os.dup2(nothing, channel.fileno())
    os.close(nothing)


def _die_with_parent(lifeline: int, *channels: BinaryIO) -> None:
    """Kill this process group when the parent's end of the pipe closes, even on `kill -9`.

    A process does the waiting, because a thread cannot run while a plugin spins in C.
    """
    if os.fork() == 0:
        _let_go(*channels)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)


if __name__ == "__main__":
    main()
