"""The kind of note that warns. Every other note on a result is a plain string."""

from typing import Self


class WarningNote(str):
    """A note that says why the results may mean nothing. It reads "Warning: " and the `message`.

    It travels among the other notes, and `evaluate` raises it as a Python warning too.
    """

    message: str

    def __new__(cls, message: str) -> Self:
        note = super().__new__(cls, f"Warning: {message}")
        note.message = message
        return note

    def __getnewargs__(self) -> tuple[str]:
        """A copy is made from the message, or it would say "Warning: " twice."""
        return (self.message,)
