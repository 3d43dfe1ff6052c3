"""How numbers map to places along an axis, and to colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullLocator

from harness.base.arrays import Array
from harness.report.figures.common.text import LINE_HEIGHT, height_of, width_of, wrapped

_SHADES = 20  # few enough to survive a PNG's palette
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)  # Matplotlib's too
_CALENDAR = (-350_000.0, 2_000_000.0)  # days from then. A tick past the year 9999 would be an error


@dataclass(frozen=True)
class Scale:
    """`marks` replaces the automatic ticks with labels at given places."""

    label: str
    low: float
    high: float
    is_log: bool = False
    marks: dict[float, str] | None = None

    @classmethod
    def around(
        cls, label: str, values: Array, *, margin: float = 0.0, log_beyond: float = np.inf
    ) -> "Scale":
        """Logarithmic where the largest value is more than `log_beyond` times the smallest."""
        values = np.asarray(values, dtype=float)
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
        if low > 0 and high > log_beyond * low:
            factor = (high / low) ** margin
            return cls(label, low / factor, high * factor, is_log=True)
        is_flat = high - low <= 1e-9 * abs(high)
        pad = (0.05 * abs(high) or 0.5) if is_flat else margin * (high - low)
        return cls(label, low - pad, high + pad)

    def as_dates(self) -> "Scale":
        """The same scale of days since 1970, marked at round dates."""
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ends = (_EPOCH + timedelta(days=day) for day in np.clip(self.limits, *_CALENDAR))
        days = [day for day in locator.tick_values(*ends) if self.low <= day <= self.high]
        moments = {day: _EPOCH + timedelta(days=day) for day in days}
        pattern = _date_pattern(list(moments.values()))
        return replace(self, marks={day: f"{moment:{pattern}}" for day, moment in moments.items()})

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def apply(self, axis: Axis, length: float) -> float:
        """Set up an axis of about `length` inches, with as many ticks as have room for labels.

        Returns about how many inches its labels take beside the panel.
        """
        name = "x" if isinstance(axis, XAxis) else "y"
        axis.axes.set(**{f"{name}scale": "log"} if self.is_log else {})
        axis.set_label_text(wrapped(self.label, length))
        axis.set_major_formatter(_PlainNumbers())
        axis.set_minor_locator(NullLocator())
        axis.axes.set(**{f"{name}lim": self.limits})
        for most in range(int(np.clip(length / 0.33, 4, 7)), 0, -1):
            self._place_ticks(axis, most)
            values = axis.get_majorticklocs()
            size = width_of(axis.get_major_formatter().format_ticks(list(values)))
            warp = np.log if self.is_log else np.asarray
            gaps = length * np.diff(warp(values)) / np.ptp(warp(self.limits))
            if (gaps > (size if name == "x" else LINE_HEIGHT)).all():
                break
        return height_of([axis.get_label_text()]) + (LINE_HEIGHT if name == "x" else size) + 0.1

    def _place_ticks(self, axis: Axis, most: int) -> None:
        if self.marks is not None:
            step = -(-len(self.marks) // (2 * most)) or 1
            axis.set_ticks(list(self.marks)[::step], list(self.marks.values())[::step])
        elif self.is_log:
            per_decade = int((most + 1) / np.log10(self.high / self.low))
            multiples = (1, 2, 5) if per_decade > 2 else (1, 3) if per_decade > 1 else (1,)
            axis.set_major_locator(LogLocator(subs=multiples, numticks=most + 2))
        else:
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=min(most, 2)))


@dataclass(frozen=True)
class Shading:
    """A colour scale that all panels share."""

    scale: Scale
    palette: str

    @property
    def options(self) -> dict[str, Any]:
        norm = (LogNorm if self.scale.is_log else Normalize)(*self.scale.limits)
        return {"cmap": mpl.colormaps[self.palette].resampled(_SHADES), "norm": norm}

    def paint(self, image: Array) -> Array:
        """As colours, which are quicker to enlarge than numbers. NaN is left blank."""
        shares = self.options["norm"](np.ma.masked_invalid(image).ravel())
        return self.options["cmap"](shares, bytes=True).reshape(*image.shape, 4)


def _date_pattern(moments: list[datetime]) -> str:
    """The shortest that says all there is to say of them."""
    if any(moment.time() != time() for moment in moments):
        return "%m-%d %H:%M:%S" if any(moment.second for moment in moments) else "%m-%d %H:%M"
    if any(moment.day > 1 for moment in moments):
        return "%Y-%m-%d"
    return "%Y-%m" if any(moment.month > 1 for moment in moments) else "%Y"


class _PlainNumbers(Formatter):
    """Matplotlib's formatters use mathtext, which is off, or an offset that can hit a title."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.fix_minus(f"{x:.12g}")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        if isinstance(self.axis, Axis) and self.axis.get_scale() == "log":
            return [self(value) for value in values]
        noise = 1e-12 * max(map(abs, values), default=0)  # a tick at 0 may come as 1e-17
        values = [value if abs(value) > noise else 0 for value in values]
        texts = [self(value) for value in values]
        if any("e" in text for text in texts):
            return texts
        decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
        return [self.fix_minus(f"{value:.{decimals}f}") for value in values]
