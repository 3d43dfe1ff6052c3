"""Numbers as they are printed in tables."""

import math
from collections.abc import Iterable


def decimals_for(means: Iterable[float], errors: Iterable[float] = ()) -> int:
    """Three significant digits for a column's median, or four if its errors would read as 0."""
    decimals = max(0, 2 - _typical_exponent(means, default=2))
    return decimals + (-_typical_exponent(errors, default=0) > decimals)


def format_estimate(mean: float, error: float, decimals: int, fixed: bool) -> tuple[str, str]:
    """A mean and its error to the same place. Unless `fixed`, it keeps two to four digits."""
    if not math.isfinite(mean):
        return ("∞" if mean > 0 else "-∞" if mean < 0 else "–"), ""
    has_error = math.isfinite(error)
    size = max(abs(mean), error if has_error else 0)
    if size and not fixed:
        exponent = _exponent(size)
        if not -4 <= exponent < 6:
            return _scientific(mean, 2), _scientific(error, 1) if has_error else ""
        decimals = max(0, min(max(decimals, 1 - exponent), 3 - exponent))
    decimals = min(decimals, 6)
    return f"{mean:z.{decimals}f}", f"{error:.{decimals}f}" if has_error else ""


def format_number(value: float) -> str:
    return format_estimate(value, math.nan, decimals_for([value]), fixed=False)[0]


def two_digits(value: float) -> str:
    """For a figure that is known only roughly: 0.012, 3.5 or 120,000."""
    rounded = float(f"{value:.2g}")
    return _scientific(value, 0) if 0 < rounded < 1e-3 else f"{rounded:,.12g}"


def format_p(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 1e-12" if p < 1e-12 else _scientific(p, 0) if p < 0.001 else f"{p:.2g}"


def _typical_exponent(numbers: Iterable[float], default: int) -> int:
    sizes = sorted(abs(number) for number in numbers if math.isfinite(number) and number)
    return _exponent(sizes[len(sizes) // 2]) if sizes else default


def _exponent(size: float) -> int:
    return int(f"{size:.2e}".split("e")[1])  # of the rounded number: 9.996 counts as 10


def _scientific(value: float, decimals: int) -> str:
    digits, exponent = f"{value:.{decimals}e}".split("e")
    return f"{digits}e{int(exponent)}" if value else "0"
