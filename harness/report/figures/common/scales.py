"""How numbers map to positions along an axis (`Scale`), and to colours (`Shading`)."""

import math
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

_FLAT_WITHIN = 1e-9  # of their size: values that differ by less count as one number
_INCHES_A_TICK = 0.33
_TICKS_TO_TRY = (4, 7)  # the least and the most that the search for ticks starts from
_LABEL_PADDING = 0.1  # inches


@dataclass(frozen=True)
class Scale:
    """An axis: its label and its ends. `marks` replaces the automatic ticks, by position."""

    label: str
    low: float
    high: float
    is_log: bool = False
    marks: dict[float, str] | None = None

    @classmethod
    def around(
        cls, label: str, values: Array, *, margin: float = 0.0, log_beyond: float = np.inf
    ) -> "Scale":
        """A scale that spans the finite `values`, with `margin` of that span added at each end.

        It is logarithmic where the largest value is more than `log_beyond` times the smallest.
        """
        values = np.asarray(values, dtype=float)
        values = values[np.isfinite(values)]
        low = values.min() if values.size else 0.0
        high = values.max() if values.size else 1.0

        if low > 0 and high > log_beyond * low:
            factor = (high / low) ** margin
            return cls(label, low / factor, high * factor, is_log=True)

        padding = margin * (high - low)
        if high - low <= _FLAT_WITHIN * abs(high):  # there is no span, so one is made up
            padding = 0.05 * abs(high) or 0.5
        return cls(label, low - padding, high + padding)

    @classmethod
    def of_shares(cls, label: str) -> "Scale":
        """A scale from 0 to 1, with a margin so that what lies at either end is seen."""
        return cls(label, -0.03, 1.03, marks={0: "0", 0.5: "0.5", 1.0: "1"})

    def as_dates(self) -> "Scale":
        """The same scale of days since 1970, marked at round dates."""
        first, last = (_moment(day) for day in np.clip(self.limits, *_CALENDAR))
        round_days = AutoDateLocator(minticks=3, maxticks=7).tick_values(first, last)
        moments = {day: _moment(day) for day in round_days if self.low <= day <= self.high}
        pattern = _date_pattern(list(moments.values()))
        return replace(self, marks={day: f"{moment:{pattern}}" for day, moment in moments.items()})

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def apply(self, axis: Axis, length: float) -> float:
        """Set up an axis of about `length` inches, with as many ticks as have room for labels.

        Returns about how many inches its labels take beside the panel.
        """
        is_across = isinstance(axis, XAxis)
        name = "x" if is_across else "y"
        if self.is_log:
            axis.axes.set(**{f"{name}scale": "log"})
        axis.set_label_text(wrapped(self.label, length))
        axis.set_major_formatter(_PlainNumbers())
        axis.set_minor_locator(NullLocator())
        axis.axes.set(**{f"{name}lim": self.limits})

        first_try = int(np.clip(length / _INCHES_A_TICK, *_TICKS_TO_TRY))
        for most in range(first_try, 0, -1):
            self._place_ticks(axis, most)
            ticks = axis.get_majorticklocs()
            widest_label = width_of(axis.get_major_formatter().format_ticks(list(ticks)))
            needed_gap = widest_label if is_across else LINE_HEIGHT
            if (self._gaps(ticks, length) > needed_gap).all():
                break

        room_for_ticks = LINE_HEIGHT if is_across else widest_label
        return height_of([axis.get_label_text()]) + room_for_ticks + _LABEL_PADDING

    def _gaps(self, ticks: Array, length: float) -> Array:
        """The inches between neighbouring ticks, on an axis of `length` inches."""
        position = np.log if self.is_log else np.asarray
        return length * np.diff(position(ticks)) / np.ptp(position(self.limits))

    def _place_ticks(self, axis: Axis, most: int) -> None:
        """Place about `most` ticks at round numbers, or up to twice as many of the `marks`."""
        if self.marks is not None:
            step = max(math.ceil(len(self.marks) / (2 * most)), 1)
            axis.set_ticks(list(self.marks)[::step], list(self.marks.values())[::step])
        elif self.is_log:
            per_decade = int((most + 1) / np.log10(self.high / self.low))
            axis.set_major_locator(LogLocator(subs=_multiples(per_decade), numticks=most + 2))
        else:
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=min(most, 2)))


@dataclass(frozen=True)
class Shading:
    """A colour scale that all panels share. `palette` names one of Matplotlib's colour maps."""

    scale: Scale
    palette: str

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that make a Matplotlib artist take these colours."""
        norm_class = LogNorm if self.scale.is_log else Normalize
        return {
            "cmap": mpl.colormaps[self.palette].resampled(_SHADES),
            "norm": norm_class(self.scale.low, self.scale.high),
        }

    def paint(self, image: Array) -> Array:
        """An image of numbers as RGBA bytes, which are quicker to enlarge. NaN is left blank."""
        shares = self.options["norm"](np.ma.masked_invalid(image).ravel())
        return self.options["cmap"](shares, bytes=True).reshape(*image.shape, 4)


def _multiples(per_decade: int) -> tuple[int, ...]:
    """The multiples of each power of ten that get a tick, given room for so many."""
    if per_decade > 2:
        return (1, 2, 5)
    if per_decade > 1:
        return (1, 3)
    return (1,)


def _moment(day: float) -> datetime:
    return _EPOCH + timedelta(days=day)


def _date_pattern(moments: list[datetime]) -> str:
    """The shortest `strftime` pattern that shows the finest unit which the moments use."""
    if any(moment.time() != time() for moment in moments):
        has_seconds = any(moment.second for moment in moments)
        return "%m-%d %H:%M:%S" if has_seconds else "%m-%d %H:%M"
    if any(moment.day > 1 for moment in moments):
        return "%Y-%m-%d"
    if any(moment.month > 1 for moment in moments):
        return "%Y-%m"
    return "%Y"


class _PlainNumbers(Formatter):
    """Writes ticks as plain numbers.

    Matplotlib's own formatters use mathtext, which is off, or an offset that can hit a title.
    """

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.fix_minus(f"{x:.12g}")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        """The labels of all ticks. On a linear axis they get the same number of decimals."""
        if isinstance(self.axis, Axis) and self.axis.get_scale() == "log":
            return [self(value) for value in values]

        noise = 1e-12 * max(map(abs, values), default=0)  # a tick at 0 may come as 1e-17
        values = [value if abs(value) > noise else 0 for value in values]
        texts = [self(value) for value in values]
        if any("e" in text for text in texts):
            return texts

        decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
        return [self.fix_minus(f"{value:.{decimals}f}") for value in values]
