"""Posterior draws of two weights, side by side."""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, Style

_DOT: Style = {"ls": "", "marker": "o", "ms": 2.2, "mew": 0}
_TRUE_POINT: Style = {"marker": "*", "ms": 11, "mfc": INK, "mec": "white", "mew": 0.6}


def draw(data: MapData) -> Iterator[Drawing]:
    data = data.one_fit
    draws = {
        method: values
        for method, values in data.arrays("weights", "draws").items()
        if len(values) > 2 and not data.scores.fits[method].any_done("own_model")
    }
    true = data.dataset.group("weights").get("true")
    n_weights = min((values.shape[1] for values in draws.values()), default=0)
    n_weights = min(n_weights, len(data.task.features) + 1 if true is None else len(true))
    if n_weights < 2:
        return
    references = map(data.task.reference_rows.get, data.manifest.references)
    yardstick = next(method for method in (*references, *draws) if method in draws)
    pair = _most_correlated(draws[yardstick][:, :n_weights])
    draws = {method: values[:, pair] for method, values in draws.items()}
    level = data.manifest.settings.level
    outline = _ellipse(draws[yardstick], level)

    marked = [outline] if true is None else [outline, true[None, pair]]
    ends = np.vstack([*marked, *(np.quantile(v, [0.005, 0.995], axis=0) for v in draws.values())])
    x, y = (Scale.around(f"theta[{pair[i]}]", ends[:, i], margin=0.1) for i in range(2))
    legend = {"draw": _DOT | {"color": GREY}}
    legend[f"{exact_percent(level)} ellipse of {yardstick}"] = DASHED
    if true is not None:
        legend["true weights"] = _TRUE_POINT | {"ls": ""}
    figure, panels = shared_panels(list(map(data.label, draws)), x, y, legend=legend)
    for axes, (method, values) in zip(panels, draws.items(), strict=True):
        axes.plot(*values.T, color=data.colour(method), alpha=0.6, **_DOT)
        axes.plot(*outline.T, **DASHED)
        if true is not None:
            axes.plot(*true[pair], **_TRUE_POINT)
    which = "the two weights" if n_weights == 2 else "the two most correlated weights"
    caption = (
        f"Posterior draws of {which}, numbered as in the model's theta. A cloud that is smaller or "
        "rounder than the ellipse misses uncertainty, or the correlation between the weights."
    )
    yield Drawing("posterior", "Posteriors", data.caption(caption), figure)


def _most_correlated(draws: Array) -> list[int]:
    first, second = np.triu_indices(draws.shape[1], 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        strength = np.nan_to_num(np.abs(np.corrcoef(draws.T)))[first, second]
    return [int(first[strength.argmax()]), int(second[strength.argmax()])]


def _ellipse(draws: Array, level: float) -> Array:
    """The contour that holds `level` of a Gaussian with the draws' moments."""
    variances, directions = np.linalg.eigh(np.cov(draws.T))
    radii = np.sqrt(-2 * np.log1p(-level) * np.maximum(variances, 0))
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return draws.mean(axis=0) + (circle * radii) @ directions.T
