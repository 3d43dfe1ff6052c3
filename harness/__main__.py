"""The program's start. It imports next to nothing until Ctrl-C is provided for."""

import sys

_INTERRUPTED = 130  # the exit status that shells give for Ctrl-C: 128 + SIGINT


def main() -> None:
    """Run the command line. Whenever Ctrl-C comes, the program ends without a traceback."""
    was_signalled = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal was_signalled
        was_signalled = True
        raise KeyboardInterrupt

    try:
        import signal

        for stop in (signal.SIGINT, signal.SIGTERM):  # a batch system's stop is a Ctrl-C too
            signal.signal(stop, interrupt)
        from harness import cli

        cli.main()
    except (KeyboardInterrupt, Exception) as error:
        # A library that is interrupted while it loads may raise an error of its own instead.
        if not (was_signalled or isinstance(error, KeyboardInterrupt)):
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
