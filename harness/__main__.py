"""The program's start. It imports next to nothing until Ctrl-C is provided for."""

import sys

_INTERRUPTED = 130


def main() -> None:
    """Run the command line. Whenever Ctrl-C comes, the program ends without a traceback."""
    signals = []

    def interrupt(number: int, frame: object) -> None:
        signals.append(number)
        raise KeyboardInterrupt

    try:
        import signal

        for stop in (signal.SIGINT, signal.SIGTERM):  # a batch system's stop is a Ctrl-C too
            signal.signal(stop, interrupt)
        from harness import cli

        cli.main()
    except (KeyboardInterrupt, Exception) as error:
        # A library that is interrupted while it loads may raise an error of its own instead.
        if not (signals or isinstance(error, KeyboardInterrupt)):
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
