"""The errors that reach users as one message."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES = 30  # that a message lists
_LEAST_LIKENESS = 0.5  # of a name that is suggested, on difflib's scale from 0 to 1


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the cure.

    >>> try:
    ...     harness.Normal([0.0], sd=-1)
    ... except harness.InputError as error:
    ...     print(error)
    sd must be finite and above 0, but it is -1.
    """


class Unsupported(Exception):
    """Raised by a method for a problem outside its reach. Tables show n/a, with the reason.

    >>> def fit(problem):
    ...     if problem.model.hidden:
    ...         raise harness.Unsupported("It fits no hidden layers.")
    >>> fit(harness.Problem(x=[0.0], y=[0.0], model=harness.Model(inputs=1, hidden=(3,))))
    Traceback (most recent call last):
    harness.base.errors.Unsupported: It fits no hidden layers.
    """


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest match."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=_LEAST_LIKENESS)
    hint = f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""

    shown = ", ".join(names[:_MOST_CHOICES])
    if len(names) > _MOST_CHOICES:
        shown += ", ..."
    choices = f"Choose from: {shown}." if names else "There are none."
    place = f" {where}" if where else ""
    return InputError(f"Unknown {kind} '{name}'{place}.{hint} {choices}")
