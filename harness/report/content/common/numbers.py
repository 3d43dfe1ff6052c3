"""Numbers as they are printed in tables."""

import math
from collections.abc import Iterable

MOST_DECIMALS = 6
_PLAIN_EXPONENTS = range(-4, 6)  # a number of another size is written as in 1.23e7
_SMALLEST_PLAIN = 1e-3  # of a rough figure or a p-value
_SMALLEST_P = 1e-12


def decimals_for(means: Iterable[float], errors: Iterable[float] = ()) -> int:
    """The decimals of a column: three significant digits for its median.

    It gets one more if its errors would read as 0.
    """
    decimals = max(0, 2 - _typical_exponent(means, default=2))
    first_decimal_of_errors = -_typical_exponent(errors, default=0)
    return decimals + 1 if first_decimal_of_errors > decimals else decimals


def format_estimate(mean: float, error: float, decimals: int, fixed: bool) -> tuple[str, str]:
    """The texts of a mean and of its error, to the same place. An error of NaN gives "".

    Unless `fixed`, the column's `decimals` give way so that the number keeps two to four digits.
    """
    if math.isnan(mean):
        return "–", ""
    if math.isinf(mean):
        return ("∞" if mean > 0 else "-∞"), ""

    has_error = math.isfinite(error)
    size = max(abs(mean), error if has_error else 0)
    if size and not fixed:
        exponent = _exponent(size)
        if exponent not in _PLAIN_EXPONENTS:
            error_text = _scientific(error, decimals=1) if has_error else ""
            return _scientific(mean, decimals=2), error_text
        decimals = max(decimals, 1 - exponent)  # at least two digits
        decimals = min(decimals, 3 - exponent)  # at most four
        decimals = max(decimals, 0)

    decimals = min(decimals, MOST_DECIMALS)
    error_text = f"{error:.{decimals}f}" if has_error else ""
    return f"{mean:z.{decimals}f}", error_text


def format_number(value: float) -> str:
    """A number that stands alone, in three significant digits."""
    text, _ = format_estimate(value, math.nan, decimals_for([value]), fixed=False)
    return text


def two_digits(value: float) -> str:
    """A figure that is known only roughly: 0.012, 3.5 or 120,000."""
    rounded = float(f"{value:.2g}")
    if 0 < rounded < _SMALLEST_PLAIN:
        return _scientific(value, decimals=0)
    return f"{rounded:,.12g}"


def format_p(p: float) -> str:
    """A p-value in two digits, or a small one in a single digit."""
    if math.isnan(p):
        return "–"
    if p < _SMALLEST_P:
        return f"< {_SMALLEST_P:g}"
    if p < _SMALLEST_PLAIN:
        return _scientific(p, decimals=0)
    return f"{p:.2g}"


def _typical_exponent(numbers: Iterable[float], default: int) -> int:
    """The exponent of the median size among the numbers that are finite and not 0."""
    sizes = sorted(abs(number) for number in numbers if math.isfinite(number) and number)
    return _exponent(sizes[len(sizes) // 2]) if sizes else default


def _exponent(size: float) -> int:
    """The power of ten of a number once it is rounded to three digits: 9.996 counts as 10."""
    _, exponent = f"{size:.2e}".split("e")
    return int(exponent)


def _scientific(value: float, decimals: int) -> str:
    """As in 1.2e-5, without the zeros and the plus that Python puts into an exponent."""
    digits, exponent = f"{value:.{decimals}e}".split("e")
    return f"{digits}e{int(exponent)}" if value else "0"
