"""A section as HTML for a notebook, which brings its own style."""

from typing import TYPE_CHECKING

from harness.report.content.common.blocks import Section
from harness.report.render.write import templates

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def notebook_html(section: Section, figure: "Figure | None" = None) -> str:
    """The section's HTML, with the figure inside it as an image."""
    from harness.report.figures.draw import png_of  # Matplotlib is slow to import

    png = None if figure is None else png_of(figure)
    return templates().get_template("notebook.html.jinja").render(section=section, png=png)
