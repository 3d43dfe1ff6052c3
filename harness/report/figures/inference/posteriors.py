"""Does a method's posterior have the right size and shape?

Each panel has one method's draws of the two most correlated weights. The dashed ellipse is the
reference's, and is the same in all. A smaller cloud misses uncertainty, and a rounder one misses
the correlation.
"""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, Style

_SPANNED_QUANTILES = [0.005, 0.995]  # of each method's draws, which the axes reach
_ELLIPSE_POINTS = 100
_DOT: Style = {"ls": "", "marker": "o", "ms": 2.2, "mew": 0}
_TRUE_POINT: Style = {"marker": "*", "ms": 11, "mfc": INK, "mec": "white", "mew": 0.6}


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, where some method has draws of at least two of the task's weights."""
    data = data.one_fit
    draws = _draws_of_task_model(data)
    true_weights = data.dataset.group("weights").get("true")
    n_stored = min((values.shape[1] for values in draws.values()), default=0)
    n_wanted = len(data.task.features) + 1 if true_weights is None else len(true_weights)
    n_weights = min(n_stored, n_wanted)
    if n_weights < 2:
        return

    # Where no reference has draws, the first method that has stands in.
    references = [data.task.reference_rows.get(name) for name in data.manifest.references]
    reference = next(method for method in (*references, *draws) if method in draws)
    pair = _most_correlated(draws[reference][:, :n_weights])
    draws = {method: values[:, pair] for method, values in draws.items()}
    level = data.manifest.settings.level
    outline = _ellipse(draws[reference], level)

    spanned = [outline]
    spanned += [np.quantile(values, _SPANNED_QUANTILES, axis=0) for values in draws.values()]
    legend = {
        "draw": _DOT | {"color": GREY},
        f"{exact_percent(level)} ellipse of {data.names.of(reference)}": DASHED,
    }
    if true_weights is not None:
        spanned.append(true_weights[pair])
        legend["true weights"] = _TRUE_POINT | {"ls": ""}
    across, up = np.vstack(spanned).T
    x = Scale.around(f"theta[{pair[0]}]", across, margin=0.1)
    y = Scale.around(f"theta[{pair[1]}]", up, margin=0.1)
    figure, panels = shared_panels([data.label(method) for method in draws], x, y, legend=legend)

    for axes, (method, values) in zip(panels, draws.items(), strict=True):
        axes.plot(*values.T, color=data.colour(method), alpha=0.6, **_DOT)
        axes.plot(*outline.T, **DASHED)
        if true_weights is not None:
            axes.plot(*true_weights[pair], **_TRUE_POINT)

    which = "the two weights" if n_weights == 2 else "the two most correlated weights"
    caption = (
        f"Posterior draws of {which}, numbered as in the model's theta. A cloud that is smaller or "
        "rounder than the ellipse misses uncertainty, or the correlation between the weights."
    )
    yield Drawing("posterior", "Posteriors", data.caption(caption), figure)


def _draws_of_task_model(data: MapData) -> dict[str, Array]:
    """The draws, shape (draws, weights), of each method that infers the task's own model."""
    return {
        method: draws
        for method, draws in data.arrays("weights", "draws").items()
        if len(draws) > 2 and not data.scores.fits[method].any_done("own_model")
    }


def _most_correlated(draws: Array) -> list[int]:
    """The two columns of `draws` whose correlation is the largest in size."""
    first, second = np.triu_indices(draws.shape[1], 1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a weight may be constant
        strengths = np.nan_to_num(np.abs(np.corrcoef(draws.T)))
    strongest = strengths[first, second].argmax()
    return [int(first[strongest]), int(second[strongest])]


def _ellipse(draws: Array, level: float) -> Array:
    """Points on the contour that holds `level` of a Gaussian with the moments of the 2-d draws.

    In two dimensions it lies √(−2 log(1 − level)) sds from the mean.
    """
    variances, directions = np.linalg.eigh(np.cov(draws.T))
    radii = np.sqrt(-2 * np.log1p(-level) * np.maximum(variances, 0))
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return draws.mean(axis=0) + (circle * radii) @ directions.T
