"""Where the evaluated inputs lie, as a few ellipsoids that reveal no single row."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.base.records import Record

_MOST_CLUSTERS = 128
_FEWEST_ROWS = 5  # of a cluster that is kept
# There is at most one cluster for every so many rows, and so many more for each direction.
_ROWS_A_CLUSTER = 12
_ROWS_A_DIRECTION = 4
_MOST_STORED = 120_000  # numbers, in all clusters' matrices
_MOST_DIRECTIONS = 100  # of more inputs, the leading principal components are taken
_LEAST_VARIANCE = 1e-3  # added to the pooled shape, so that no ellipsoid is flat
_SHARE_OUTSIDE = 0.012  # of ordinary rows, before the margin is added
_MARGIN = 0.3  # spares most corners of a space that is filled evenly
_ROWS_A_BLOCK = 4096
_VALUES_AT_ONCE = 32_768


@dataclass(frozen=True, eq=False, kw_only=True)
class InputSupport(Record):
    """The part of the input space in which the evaluated rows lie.

    Inputs are standardised, their tails drawn in, and projected on `directions`. A row's distance
    is the least over the clusters of |(row − centre) @ whitening|² + offset, as in a mixture of
    normals. Beyond `limit` it lies in empty space.

    directions: (inputs, directions).
    centres: (clusters, directions).
    whitening: (clusters, directions, directions).
    offsets: the log determinant of each cluster's covariance.
    """

    median: Array
    scale: Array
    directions: Array
    centres: Array
    whitening: Array
    offsets: Array
    limit: float

    @classmethod
    def around(cls, x: Array, others: Array) -> Self:
        """The support with clusters from `x`, and a limit from the distances of `others`."""
        low, median, high = np.quantile(x, [0.1, 0.5, 0.9], axis=0)
        # An input that is nearly constant is scaled by its whole range.
        whole_range = np.ptp(np.vstack([x, others]), axis=0)
        whole_range = np.where(whole_range > 0, whole_range, 1.0)
        scale = np.where(high > low, high - low, whole_range)
        points = np.arcsinh((x - median) / scale)

        directions = _main_directions(points)
        clusters = _clusters(points @ directions)
        centres = np.array([cluster.mean(axis=0) for cluster in clusters])
        roots = np.linalg.cholesky(_covariances(clusters, centres))
        support = cls(
            median=median,
            scale=scale,
            directions=directions.astype(np.float32),
            centres=centres,
            whitening=np.linalg.inv(roots).swapaxes(1, 2).astype(np.float32),
            offsets=2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1),
            limit=0.0,
        )
        limit = np.quantile(support._distance(others), 1 - _SHARE_OUTSIDE, method="higher")
        return replace(support, limit=float(limit) + _MARGIN)

    def is_empty_at(self, x: Array) -> Array:
        """For each row of inputs, whether it lies far from every cluster.

        Most rows are near one of the first few clusters, and need not try the others.
        """
        is_empty = np.zeros(len(x), dtype=bool)
        for start in range(0, len(x), _ROWS_A_BLOCK):
            points = self._projected(x[start : start + _ROWS_A_BLOCK])
            left = np.arange(len(points))
            tried = 0
            while len(left) and tried < len(self.centres):
                count = max(_VALUES_AT_ONCE // (len(left) * points.shape[1]), 1)
                distance = self._least_distance(points[left], slice(tried, tried + count))
                left = left[distance > self.limit]
                tried += count
            is_empty[start + left] = True
        return is_empty

    def _distance(self, x: Array) -> Array:
        distance = np.empty(len(x))
        for rows in row_blocks(len(x), max(self.centres.size // 16, 1)):
            distance[rows] = self._least_distance(self._projected(x[rows]), slice(None))
        return distance

    def _projected(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            scaled = np.clip((x - self.median) / self.scale, -1e300, 1e300)
        return np.arcsinh(scaled) @ self.directions

    def _least_distance(self, points: Array, clusters: slice) -> Array:
        """Each projected point's distance from the nearest of these `clusters`."""
        whitened = (points - self.centres[clusters, None]) @ self.whitening[clusters]
        squares = np.einsum("knd,knd->kn", whitened, whitened)
        return (squares + self.offsets[clusters, None]).min(axis=0)


def _main_directions(points: Array) -> Array:
    """As columns: the inputs' own axes or, of very many, their leading principal components."""
    if points.shape[1] <= _MOST_DIRECTIONS:
        return np.eye(points.shape[1])
    _, components = np.linalg.eigh(np.cov(points.T))
    return components[:, -_MOST_DIRECTIONS:]


def _clusters(points: Array) -> list[Array]:
    """The points of each k-means cluster that is large enough to keep."""
    from sklearn.cluster import KMeans  # slow to import

    n_rows, width = points.shape
    rows_needed = _ROWS_A_CLUSTER + _ROWS_A_DIRECTION * width
    count = min(_MOST_CLUSTERS, n_rows // rows_needed, _MOST_STORED // width**2)
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than clusters
        label = KMeans(max(count, 1), n_init=1, max_iter=20, random_state=0).fit_predict(points)
    kept = np.flatnonzero(np.bincount(label) >= _FEWEST_ROWS)
    return [points[label == cluster] for cluster in kept]


def _covariances(clusters: list[Array], centres: Array) -> Array:
    """Each cluster's covariance, shrunk towards the pooled one."""
    width = centres.shape[1]
    scatter = np.empty((len(clusters), width, width))
    for index, (points, centre) in enumerate(zip(clusters, centres, strict=True)):
        scatter[index] = (points - centre).T @ (points - centre)
    sizes = np.array([len(points) for points in clusters])[:, None, None]
    pooled = scatter.sum(axis=0) / sizes.sum() + _LEAST_VARIANCE * np.eye(width)
    borrowed = width / 2 + 1  # rows of the pooled shape, which steady a small cluster's own
    return (scatter + borrowed * pooled) / (sizes + borrowed)
