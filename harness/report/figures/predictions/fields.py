"""Predictions over two inputs, interpolated between the test points."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import CRISP_IMAGE, DASHED, INK, Style
from harness.results.storage.schema import TRUTH

_PIXELS = 120
_MOST_POINTS = 5000
_MOST_LEVELS = 12
_REACH = 0.05  # of a side: how far beyond the outermost points a panel is filled
_MOST_TRAINING_DOTS = 100
_DOTS: Style = {"ls": "", "marker": "o", "ms": 2.6, "mfc": INK, "mec": "white", "mew": 0.3}


class _Raster:
    """Linear interpolation from points to pixels, set up once for every panel."""

    def __init__(self, data: MapData) -> None:
        self.x, self.y = data.input_scale(0), data.input_scale(1)
        rows = sample(np.flatnonzero(~np.isnan(data.x).any(axis=1)), _MOST_POINTS)
        low, high = np.transpose([self.x.limits, self.y.limits])
        (across, x), (up, y) = map(_placed, ((data.x[rows] - low) / (high - low)).T)
        mesh = Delaunay(np.column_stack([across, up]))
        pixels = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        triangle = mesh.find_simplex(pixels)
        transform = mesh.transform[triangle]
        weights = np.einsum("ijk,ik->ij", transform[:, :2], pixels - transform[:, 2])
        self._weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
        self._corners = rows[mesh.simplices[triangle]]
        is_apart = np.abs(mesh.points[mesh.simplices[triangle]] - pixels[:, None]).max(axis=2) > 1
        beyond = (triangle < 0) | (is_apart & (self._weights > 1e-9)).any(axis=1)
        distance, nearest = KDTree(mesh.points).query(pixels[beyond])
        self._corners[beyond] = rows[nearest, None]
        self._weights[beyond] = np.where(distance < _REACH, 1 / 3, np.nan)[:, None]
        self.extent = (*self.x.limits, *self.y.limits)

    def image(self, values: Array) -> Array:
        return (values[self._corners] * self._weights).sum(axis=1).reshape(_PIXELS, _PIXELS)


def _placed(values: Array) -> tuple[Array, Array]:
    """Where the mesh has an input's values, which lie in [0, 1], and where it has the pixels.

    Nothing lies between the codes of a category. So each pixel takes the nearest of an input's few
    values, and these are moved further apart than any other points, to be told from them.
    """
    pixels = (np.arange(_PIXELS) + 0.5) / _PIXELS
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        return values, pixels
    return 2.0 * codes, 2.0 * np.abs(pixels[:, None] - levels).argmin(axis=1)


def draw(data: MapData) -> Iterator[Drawing]:
    """One figure for each quantity that some method has."""
    if len(data.task.features) != 2:
        return
    try:
        raster = _Raster(data)
    except QhullError:  # the points lie on one line, so there is no plane to fill
        return
    target = data.task.target
    if means := data.arrays("test", "mean"):
        words = "mean", "Predictive mean", f"The predicted mean of {target}{_beside(means)}"
        yield _field(data, raster, means, _shading(f"mean of {target}", means, "viridis"), words)
    if sds := data.arrays("test", "sd"):
        caption = f"The predicted sd, noise included{_beside(sds)} It should grow away from the"
        words = "sd", "Predictive sd", f"{caption} training points."
        yield _field(data, raster, sds, _shading("predictive sd", sds, "magma_r", 8), words)
    if chances := data.arrays("test", "p"):
        caption = f"The predicted probability of class 1{_beside(chances)}"
        shading = Shading(Scale("probability of class 1", 0, 1), "coolwarm")
        yield _field(
            data, raster, chances, shading, ("probability", "Predicted probability", caption)
        )
    if variances := {method: sd**2 for method, sd in data.arrays("test", "p_sd").items()}:
        caption = "How unsure each method is of the probability itself; darker is less sure."
        shading = _shading("variance of p", variances, "magma_r")
        yield _field(data, raster, variances, shading, ("variance", "Variance of p", caption))
    for other in (TRUTH, *data.manifest.references):  # the first that there is a distance to
        if distances := data.arrays("wasserstein", other):
            caption = f"The 1-Wasserstein distance from each prediction to that of {other}, in the"
            words = (
                "wasserstein",
                f"Distance to {other}",
                f"{caption} target's units; darker is further.",
            )
            shading = _shading(f"1-Wasserstein distance to {other}", distances, "YlOrBr")
            yield _field(data, raster, distances, shading, words)
            break


def _shading(name: str, values: dict[str, Array], palette: str, ratio: float = np.inf) -> Shading:
    """One scale for all methods, logarithmic past `ratio`. The outer 0.5% take the last colour."""
    pooled = np.concatenate([each[:: 1 + len(each) // 5000] for each in values.values()])
    ends = np.nanquantile(pooled, [0.005, 0.995], method="nearest")
    return Shading(Scale.around(name, ends, log_beyond=ratio), palette)


def _beside(values: dict[str, Array]) -> str:
    return ", beside the true one." if TRUTH in values else "."


def _field(
    data: MapData,
    raster: _Raster,
    values: dict[str, Array],
    shading: Shading,
    words: tuple[str, str, str],
) -> Drawing:
    training = data.dataset.group("train").get("x", np.empty((0, 2)))[:_MOST_TRAINING_DOTS]
    which = "training point" if len(training) == data.task.n_train else "some training points"
    truth = data.arrays("test", "p").get(TRUTH)
    has_boundary = truth is not None and truth.min() < 0.5 < truth.max()
    keys = [(which, _DOTS)] * bool(len(training)) + [("true boundary", DASHED)] * bool(has_boundary)
    titles = [data.label(method) for method in values]
    figure, panels = shared_panels(titles, raster.x, raster.y, legend=dict(keys), shading=shading)
    place: Style = {"origin": "lower", "extent": raster.extent}
    for axes, each in zip(panels, values.values(), strict=True):
        axes.imshow(shading.paint(raster.image(each)), **place, **CRISP_IMAGE)
        axes.plot(*training.T, **_DOTS)
        if truth is not None and has_boundary:
            style = {f"{name}s": value for name, value in DASHED.items()}
            axes.contour(raster.image(truth), levels=[0.5], **place, **style)
    name, title, caption = words
    caption = data.caption(f"{caption} Interpolated between test points.")
    return Drawing(name, title, caption, figure)
