"""Colours, markers and type: the same in every figure, and safe for colour-blind readers."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl

from harness.report.figures.common.text import FONT_SIZE
from harness.results.storage.schema import TRUTH, Manifest

# Keyword arguments for a Matplotlib artist, and several such by label.
Style = dict[str, Any]
Styles = dict[str, Style]

INK = "#1c2128"
GREY = "#6b747e"
PALE = "#d9dde2"

# Okabe and Ito's palette, then Tol's. Thirteen colours are too many to tell apart, so each method
# also has its own marker and dashes.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288"),
    *("#882255", "#999933", "#117733", "#aa4499", "#44aa99", "#8c510a"),
)
_MARKERS = "os^DvPX<>ph*"
_DASHES = ("solid", (0, (5, 1.5)), (0, (4, 1, 1, 1)))
_METHODS_A_DASH = 5  # so many methods in a row have the same dashes

DASHED: Style = {"color": INK, "linestyle": "dashed", "linewidth": 1}
GUIDE_LINE: Style = {"color": GREY, "linewidth": 0.7}
CRISP_IMAGE: Style = {"aspect": "auto", "interpolation": "none"}
VERDICT_STYLES: Styles = {
    "trusted": {"facecolor": "#74b3dd", "edgecolor": "#74b3dd"},
    "inconclusive": {"facecolor": "#eceef0", "edgecolor": "#9aa2ab", "hatch": ".."},
    "rejected": {"facecolor": "#f2a366", "edgecolor": "#8f3a00", "hatch": "////"},
}

DPI = 150

_TICKS = {"color": GREY, "labelcolor": INK, "labelsize": 8, "major.size": 2.5}
_SETTINGS = {
    "figure.dpi": DPI,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.055,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.titlesize": "medium",
    "axes.labelpad": 3,
    "axes.titlepad": 4,
    "axes.titley": 1.0,  # left unset, every title's place is searched for, which is slow
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()},
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a column may be named $x$
    "hatch.linewidth": 0.5,
    "patch.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Draw alike whatever the caller's own settings are, and leave those as they were."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    settings: Any = defaults | _SETTINGS
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def method_style(manifest: Manifest, method: str, **changes: object) -> Style:
    """A method's colour, marker and dashes, with any `changes`. The truth is a dotted line.

    They follow from the method's position in the manifest, and so are the same on every task.
    """
    labels = [record.label for record in manifest.methods if record.label != TRUTH]
    if method not in labels:
        return {"color": INK, "marker": "", "linestyle": "dotted", **changes}
    index = labels.index(method)
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index // _METHODS_A_DASH % len(_DASHES)],
        **changes,
    }
