"""The joint NLL of ten test points near two anchors: dyadic sampling (Osband et al. 2022).

Points near each other share the model's uncertainty, which no score of single points can see. The
paper repeats each anchor. A table has one y for it, and repeating that would reward a prediction
without noise, so the anchor's nearest rows stand in for the repeats.
"""

import numpy as np
from scipy.spatial.distance import cdist

from harness.base.arrays import Array
from harness.predictives.parts.views import Points

BATCH_ROWS = 10
_PRIOR_COPIES = 0.25  # keeps a label that no copy shows from having probability 0


def dyadic_batches(x: Array, most: int) -> Array:
    """Row numbers, shape (batches, 10). They depend on the inputs alone."""
    count = min(len(x) // 2, most) * (len(x) >= BATCH_ROWS)
    scaled = x / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    anchors = np.random.default_rng(0).permutation(len(x))[: 2 * count].reshape(2, count)
    first, second = (cdist(scaled[each], scaled, "sqeuclidean") for each in anchors)
    if not count:
        return np.empty((0, BATCH_ROWS), int)
    half = BATCH_ROWS // 2
    near_first = np.argpartition(first, half - 1)[:, :half]
    np.put_along_axis(second, near_first, np.inf, axis=1)
    return np.hstack([near_first, np.argpartition(second, half - 1)[:, :half]])


def joint_nll_of_numbers(points: Points, draws: Array, batches: Array) -> float:
    """The points' own densities, tied by a Gaussian copula with the joint draws' correlations.

    One output without a density gets the normal of the draws' moments.
    """
    mean, sd = draws.mean(axis=-1), draws.std(axis=-1, ddof=1)
    unit = np.where(sd > 0, sd, 1.0)
    standardised, z = (draws - mean[..., None]) / unit[..., None], (points["y"] - mean) / unit
    nll, tied = points.get("nll"), standardised[:, None]
    if nll is None and (draws.ndim == 3 or not sd.all()):
        return np.nan
    if nll is None:
        nll = z**2 / 2 + np.log(sd * np.sqrt(2 * np.pi))
    elif draws.ndim == 2:
        z = points["z"]
    if draws.ndim == 3:  # the rows' own NLL has the correlation between the outputs
        products = np.einsum("nid,njd->ij", standardised, standardised) / standardised[:, 0].size
        whitening = np.linalg.inv(np.linalg.cholesky(products + 1e-9 * np.eye(len(products))))
        tied, z = whitening @ standardised, z @ whitening.T
        spreads = tied.std(axis=2, ddof=1) + 1e-300
        tied, z = tied / spreads[..., None], z / spreads
    each = zip(z.reshape(len(z), -1).T, tied.swapaxes(0, 1), strict=True)
    return float(nll[batches].mean() + sum(_dependence(a[batches], b[batches]) for a, b in each))


def _dependence(z: Array, draws: Array) -> float:
    """The copula's NLL a point, from scores (batches, 10) and standardised draws."""
    _, size, count = draws.shape
    correlation = draws @ draws.swapaxes(1, 2) / (count - 1)
    correlation[:, range(size), range(size)] = 1 + 1e-9
    squares = (z * np.linalg.solve(correlation, z[..., None])[..., 0]).sum(axis=1)
    # Both terms are freed of the bias that estimating the correlations gives them.
    squares *= (count - size - 2) / (count - 3)
    log_determinant = np.linalg.slogdet(correlation)[1] + size * (size - 1) / (2 * count)
    return float(np.mean(log_determinant + squares - (z**2).sum(axis=1)) / 2 / size)


def joint_nll_of_labels(points: Points, copies: Array, batches: Array) -> float:
    """`copies` holds labels drawn several times at each point: (batches, 10, copies, draws).

    The copies of one draw share its parameters, so they estimate its probability of the true label.
    """
    nll, y = points["nll"][batches], points["y"][batches]
    hits = (copies == y[:, :, None, None]).sum(axis=2)
    chances = hits + _PRIOR_COPIES * np.maximum(np.exp(-nll), 1e-12)[:, :, None]
    dependence = np.prod(chances / chances.mean(axis=2, keepdims=True), axis=1).mean(axis=1)
    return float(nll.mean() - np.log(dependence).mean() / batches.shape[1])
