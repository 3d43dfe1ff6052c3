"""The one shape that a batch of distributions may have."""

from harness.base.errors import InputError


def require_one_a_point(shape: tuple[int, ...]) -> None:
    """Refuse parameters whose shape is neither (points,) nor (points, 1)."""
    if not shape or not shape[0] or shape[1:] not in {(), (1,)}:
        raise InputError(
            f"Give one distribution a point: its parameters must have shape (points,), not {shape}."
        )
