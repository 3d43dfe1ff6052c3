"""Say in one line why stored JSON does not fit its pydantic model."""

from pydantic import ValidationError


def first_fault(error: ValidationError) -> str:
    """Where the first fault is and what it is, such as 'tasks.0.n_train: Field required'."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return f"{place}: {first['msg']}" if place else first["msg"]
