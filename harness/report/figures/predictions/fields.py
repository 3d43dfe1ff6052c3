"""For a task with two inputs: what does each method predict over the plane, and how surely?

A figure shows one quantity in colour, such as the predictive mean or sd, with a panel a method and
the same colours in all. Compare a panel with the truth's, where that is known. The sd should grow
away from the dots, which are training points. Values are interpolated between the test points.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import CRISP_IMAGE, DASHED, INK, Style, Styles
from harness.results.storage.schema import TRUTH

_PIXELS = 120  # along each side of a panel
_MOST_POINTS = 5000
_MOST_LEVELS = 12  # an input with no more different values is taken for a category
_LEVEL_SPACING = 2.0  # in the mesh, where any other input spans 1
_LEAST_WEIGHT = 1e-9  # a corner with less plays no part in a pixel
_REACH = 0.05  # of a side: how far beyond the outermost points a panel is filled
_SHADED_QUANTILES = [0.005, 0.995]  # values beyond them take the last colour
_SD_LOG_BEYOND = 8  # the ratio of the largest sd to the smallest
_MOST_TRAINING_DOTS = 100
_DOTS: Style = {"ls": "", "marker": "o", "ms": 2.6, "mfc": INK, "mec": "white", "mew": 0.3}
_DASHED_CONTOUR: Style = {f"{name}s": value for name, value in DASHED.items()}  # it takes plurals


class _Field(NamedTuple):
    """One figure's quantity, with its words. `values` holds, by method, one number a test point."""

    name: str
    title: str
    caption: str
    values: dict[str, Array]
    shading: Shading


class _Raster:
    """Linear interpolation from test points to pixels, set up once for every panel.

    The points are joined into triangles, and a pixel is a weighted mean of its triangle's corners.
    """

    def __init__(self, data: MapData) -> None:
        self.x = data.input_scale(0)
        self.y = data.input_scale(1)
        self.extent = (*self.x.limits, *self.y.limits)

        rows = sample(np.flatnonzero(~np.isnan(data.x).any(axis=1)), _MOST_POINTS)
        points_x, pixels_x = _mesh_positions(data.x[rows, 0], self.x)
        points_y, pixels_y = _mesh_positions(data.x[rows, 1], self.y)
        mesh = Delaunay(np.column_stack([points_x, points_y]))
        pixels = np.stack(np.meshgrid(pixels_x, pixels_y), axis=-1).reshape(-1, 2)

        triangles = mesh.find_simplex(pixels)  # -1 outside the mesh
        corners = mesh.simplices[triangles]  # (pixels, 3)
        weights = _barycentric(mesh, triangles, pixels)

        # A pixel outside the mesh, or one that would mix categories, takes the nearest point.
        is_other_category = np.abs(mesh.points[corners] - pixels[:, None]).max(axis=2) > 1
        mixes_categories = (is_other_category & (weights > _LEAST_WEIGHT)).any(axis=1)
        takes_nearest = (triangles < 0) | mixes_categories
        distance, nearest = KDTree(mesh.points).query(pixels[takes_nearest])
        corners[takes_nearest] = nearest[:, None]
        weights[takes_nearest] = np.where(distance < _REACH, 1 / 3, np.nan)[:, None]

        self._corners = rows[corners]
        self._weights = weights

    def image(self, values: Array) -> Array:
        """One value a test point, as a square of pixels. Those far from any point are NaN."""
        return (values[self._corners] * self._weights).sum(axis=1).reshape(_PIXELS, _PIXELS)


def _mesh_positions(values: Array, scale: Scale) -> tuple[Array, Array]:
    """Along one input: where the mesh has the points with these values, and where the pixels.

    Both lie in [0, 1], unless the input is a category. Nothing lies between its codes. So each
    pixel takes the nearest code, and the codes are moved further apart than any other points, to
    be told from them.
    """
    shares = (values - scale.low) / (scale.high - scale.low)
    pixels = (np.arange(_PIXELS) + 0.5) / _PIXELS
    levels, codes = np.unique(shares, return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        return shares, pixels
    nearest_codes = np.abs(pixels[:, None] - levels).argmin(axis=1)
    return _LEVEL_SPACING * codes, _LEVEL_SPACING * nearest_codes


def _barycentric(mesh: Delaunay, triangles: Array, pixels: Array) -> Array:
    """The weights of the three corners of each pixel's triangle, shape (pixels, 3)."""
    transform = mesh.transform[triangles]
    first_two = np.einsum("ijk,ik->ij", transform[:, :2], pixels - transform[:, 2])
    return np.column_stack([first_two, 1 - first_two.sum(axis=1)])


def draw(data: MapData) -> Iterator[Drawing]:
    """One figure for each quantity that some method has, where there are two inputs."""
    if len(data.task.features) != 2:
        return
    try:
        raster = _Raster(data)
    except QhullError:  # the points lie on one line, so there is no plane to fill
        return
    for field in _fields(data):
        yield _drawing(data, raster, field)


def _fields(data: MapData) -> Iterator[_Field]:
    """The quantities that some method has."""
    target = data.task.target
    if means := data.arrays("test", "mean"):
        yield _Field(
            name="mean",
            title="Predictive mean",
            caption=f"The predicted mean of {target}{_beside_truth(means)}.",
            values=means,
            shading=_shading(f"mean of {target}", means, "viridis"),
        )
    if sds := data.arrays("test", "sd"):
        yield _Field(
            name="sd",
            title="Predictive sd",
            caption=f"The predicted sd, noise included{_beside_truth(sds)}. "
            "It should grow away from the training points.",
            values=sds,
            shading=_shading("predictive sd", sds, "magma_r", log_beyond=_SD_LOG_BEYOND),
        )
    if chances := data.arrays("test", "p"):
        yield _Field(
            name="probability",
            title="Predicted probability",
            caption=f"The predicted probability of class 1{_beside_truth(chances)}.",
            values=chances,
            shading=Shading(Scale("probability of class 1", 0, 1), "coolwarm"),
        )
    if sds_of_p := data.arrays("test", "p_sd"):
        variances = {method: sd**2 for method, sd in sds_of_p.items()}
        yield _Field(
            name="variance",
            title="Variance of p",
            caption="How unsure each method is of the probability itself; darker is less sure.",
            values=variances,
            shading=_shading("variance of p", variances, "magma_r"),
        )
    for reference in (TRUTH, *data.manifest.references):
        if distances := data.arrays("wasserstein", reference):
            name = data.names.of(reference)
            yield _Field(
                name="wasserstein",
                title=f"Distance to {name}",
                caption=f"The 1-Wasserstein distance from each prediction to that of {name}, "
                "in the target's units; darker is further.",
                values=distances,
                shading=_shading(f"1-Wasserstein distance to {name}", distances, "YlOrBr"),
            )
            break  # only the first that there is a distance to


def _shading(
    label: str, values: dict[str, Array], palette: str, log_beyond: float = np.inf
) -> Shading:
    """One colour scale for all methods, which spans the bulk of their values."""
    thinned = [array[:: 1 + len(array) // _MOST_POINTS] for array in values.values()]
    ends = np.nanquantile(np.concatenate(thinned), _SHADED_QUANTILES, method="nearest")
    return Shading(Scale.around(label, ends, log_beyond=log_beyond), palette)


def _beside_truth(values: dict[str, Array]) -> str:
    return ", beside the true one" if TRUTH in values else ""


def _drawing(data: MapData, raster: _Raster, field: _Field) -> Drawing:
    """One field's panels, with training points and the true boundary between classes on top."""
    training = data.dataset.group("train").get("x", np.empty((0, 2)))[:_MOST_TRAINING_DOTS]
    true_p = data.arrays("test", "p").get(TRUTH)
    if true_p is not None and not true_p.min() < 0.5 < true_p.max():
        true_p = None  # there is no boundary to draw

    legend: Styles = {}
    if len(training):
        are_all = len(training) == data.task.n_train
        legend["training point" if are_all else "some training points"] = _DOTS
    if true_p is not None:
        legend["true boundary"] = DASHED
    titles = [data.label(method) for method in field.values]
    figure, panels = shared_panels(titles, raster.x, raster.y, legend=legend, shading=field.shading)

    position: Style = {"origin": "lower", "extent": raster.extent}
    for axes, values in zip(panels, field.values.values(), strict=True):
        axes.imshow(field.shading.paint(raster.image(values)), **position, **CRISP_IMAGE)
        axes.plot(*training.T, **_DOTS)
        if true_p is not None:
            axes.contour(raster.image(true_p), levels=[0.5], **position, **_DASHED_CONTOUR)

    caption = data.caption(f"{field.caption} Interpolated between test points.")
    return Drawing(field.name, field.title, caption, figure)
