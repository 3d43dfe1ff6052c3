"""The report's figures as plain Matplotlib figures, for the `plot` methods that users call."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from matplotlib.figure import Figure

from harness.base.errors import InputError, unknown_name
from harness.report.content.common.scores import score_tasks
from harness.report.content.comparison.matrix import metric_frame
from harness.report.figures.common.layout import Drawing
from harness.report.figures.common.names import Names
from harness.report.figures.common.style import house_style
from harness.report.figures.draw import cost_drawings, drawings, png_of
from harness.results.storage.folder import RunFolder
from harness.workflows.renaming import given_names


def figure_of(draw: Callable[[], Drawing]) -> Figure:
    """The figure that `draw` gives in the reports' style, able to show itself in a notebook."""
    with house_style():
        figure = draw().figure
    # A notebook shows a figure by itself only once pyplot has been used.
    vars(figure)["_repr_png_"] = partial(png_of, figure)
    return figure


def plot_folder(
    folder: RunFolder,
    name: str | None,
    task: str | None,
    metric: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> Figure:
    """The figure of a run folder that has this `name`, or else its first. See `Results.plot`."""
    labels = [record.label for record in folder.manifest.tasks]
    if task is not None and task not in labels:
        raise unknown_name("task", task, labels, "in this run")

    if metric is not None:
        metric_frame(score_tasks(folder), metric)  # refuses one that the run lacks
        is_sweep = name is not None and name.startswith("sweep")
        if task is not None or not is_sweep:
            raise InputError("metric= is for sweeps, as in plot('sweep-n-train', metric='nll').")

    names = Names(given_names(folder, rename))

    def draw() -> Drawing:
        offered = []
        for drawing in _candidates(folder, task, metric, names):
            if name is None or name.replace("_", "-") == drawing.name:
                return drawing
            offered.append(drawing.name)
        message = str(unknown_name("figure", name, offered)) if name else "This run has no figure."
        if task is None and len(labels) > 1:
            message += f" For one task's figures, give task=: {', '.join(labels)}."
        raise InputError(message)

    return figure_of(draw)


def _candidates(
    folder: RunFolder, task: str | None, metric: str | None, names: Names
) -> Iterator[Drawing]:
    """Draw, one at a time, the figures that may be meant.

    Without a `task`, the figures across tasks come first, and then those of the only task.
    """
    yield from drawings(folder, task, metric, names=names)
    records = folder.manifest.tasks
    if task is not None:
        yield from cost_drawings(folder, task, names)
    elif len(records) == 1:
        yield from drawings(folder, records[0].label, metric, names=names)
