"""Flags in, calls out. One module a command; each imports its work only when it is called."""

import errno
import gc
import inspect
import os
import sys
from typing import NoReturn

import typer

from harness.base.errors import InputError
from harness.base.streams import buffered, forgiving
from harness.cli import check, evaluate, listing, lookup, monitor, report, run, table
from harness.cli.command import Command

_FAILED = 1
_BAD_INPUT = 2
_STANDARD_OUTPUT = 1  # its file descriptor
# What writing to a full disk or to a closed pipe raises.
_OUTPUT_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE, errno.EIO, errno.EINVAL)
# Imports make many objects that all stay alive, so looking for garbage among them is in vain.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    help="Compare Bayesian inference methods, and map where a model's uncertainty can be trusted.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help, in which 'nuts[draws=200]' is text and not markup
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = {
    "run": run,
    "evaluate": evaluate,
    "lookup": lookup,
    "monitor": monitor,
    "report": report,
    "table": table,
    "list": listing,
    "check": check,
}
for _name, _module in _COMMANDS.items():
    # Unless it is given a command's summary, the list of commands cuts a long one short.
    _summary, _, _ = (inspect.getdoc(_module.command) or "").partition("\n")
    app.command(_name, cls=Command, short_help=_summary)(_module.command)


def main() -> None:
    """Run the command that was typed, and turn each error that a user can cure into one line.

    Exit status: 0 done; 1 failure or alarm; 2 bad input; 3 a blind monitor; 130 interrupted.
    """
    sys.stdout = buffered(sys.stdout)
    sys.stderr = forgiving(sys.stderr)
    # The workers take the cores; a thread pool here would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    try:
        try:
            app(windows_expand_args=False)  # a pattern such as 'draw_*' names columns, not files
        finally:
            sys.stdout.flush()
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is too little memory. Use fewer rows or draws, or fewer --jobs.")
    except OSError as error:
        if error.filename:
            _fail(f"Cannot use '{error.filename}': {error.strerror}. Check the path.")
        if error.errno not in _OUTPUT_ERRORS:
            raise
        _end_output(error)


def _end_output(error: OSError) -> NoReturn:
    """Exit because the standard output cannot be written."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, _STANDARD_OUTPUT)  # or Python would try again as it exits
    if error.errno == errno.EPIPE:  # the reader has had enough, as `head` does
        sys.exit(_FAILED)
    if error.errno == errno.EINVAL:  # Windows says so of a closed pipe, but of other faults too
        _fail(f"The output is incomplete: {error.strerror}. Was its pipe closed?", status=_FAILED)
    _fail(f"The output is incomplete: {error.strerror}. Send it elsewhere, or free some space.")


def _fail(message: str, status: int = _BAD_INPUT) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
