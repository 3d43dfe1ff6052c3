"""The report's figures. `draw.py` draws them, and only it and what it imports need Matplotlib."""

from harness.report.figures.rendered import RenderedFigure

__all__ = ["RenderedFigure"]
