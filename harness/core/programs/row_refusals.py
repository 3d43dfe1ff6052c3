"""Why a function of x and y cannot predict new rows, in the same words for NumPyro and Pyro.

`observed` is the name of the site that observes y.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.base.errors import InputError
from harness.base.wording import listed_quoted

POSTERIORS_ALONE = "compare the posteriors alone, with --no-hold-out"


@contextmanager
def explaining_failure_without_y(observed: str) -> Iterator[None]:
    """Explain an error that the user's function raises when it is called to predict."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # whatever the user's code raises
        raise InputError(
            f"To predict '{observed}', the model is called with further rows and "
            f"y=None, and that failed ({type(error).__name__}: {error}). Take the number of rows "
            f"from len(x), and all else about a row from x; or {POSTERIORS_ALONE}."
        ) from error


def no_single_site(
    library: str, of_y: list[str], all_observed: list[str], shape: tuple[int, ...]
) -> InputError:
    """The error for a function that does not observe y at exactly one site.

    `of_y` names those of the observed sites whose value is y, which has this shape.
    """
    if of_y:
        found = f"It observes y at {listed_quoted(of_y)}."
    elif all_observed:
        found = f"What it observes at {listed_quoted(all_observed)} is not y, of shape {shape}."
    else:
        found = "It observes nothing."
    return InputError(
        f"The model must observe y, unchanged, at one site: {library}.sample('y', ..., obs=y). "
        f"{found} Transform the distribution and not y, and observe all rows in one statement."
    )


def skipped_site(observed: str) -> InputError:
    return InputError(
        f"With y=None the model skips the site '{observed}', so it predicts "
        "nothing. Sample that site always: obs=None leaves it unobserved."
    )


def fixed_shape(observed: str, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"The site '{observed}' keeps the shape {shape} when there "
        f"are more rows. Take all about a row from x; or {POSTERIORS_ALONE}."
    )


def joint_density(observed: str) -> InputError:
    return InputError(
        f"The site '{observed}' has one joint density for all rows, so the model "
        f"cannot predict new ones. State it row by row; or {POSTERIORS_ALONE}."
    )


def no_sampler(observed: str, family: type) -> InputError:
    return InputError(
        f"The site '{observed}' has a {family.__name__}, which cannot be drawn "
        f"from. Give that class a `sample` method; or {POSTERIORS_ALONE}."
    )


def use_of_y(observed: str) -> InputError:
    return InputError(
        f"The distribution of '{observed}' depends on y itself, as in a series that is observed "
        "step by step, so new rows cannot be predicted without their y. Put the earlier values "
        f"of y into columns of x; or {POSTERIORS_ALONE}."
    )


def part_of_the_likelihood(other: str, observed: str) -> InputError:
    return InputError(
        f"The site '{other}' holds a part of each row's likelihood, which predictions from "
        f"'{observed}' would leave out. Put it into that site's distribution, such as a "
        f"TruncatedNormal; or {POSTERIORS_ALONE}."
    )


def masked_values(observed: str) -> InputError:
    return InputError(
        f"The mask of '{observed}' leaves out some values of y, and test rows hold such values, "
        "which would be scored as if they were real. Remove those rows."
    )


def masked_rows_note(observed: str) -> str:
    return (
        f"The mask of '{observed}' also names some test rows. They are scored like the others, so "
        "remove them if their target is a placeholder."
    )
