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
_LEAST_CHANCE = 1e-12  # the same for a label that the prediction itself rules out
_JITTER = 1e-9  # on the diagonal of a correlation matrix, which may be singular without it
_TINY = 1e-300  # in place of a divisor of 0


def dyadic_batches(x: Array, most: int) -> Array:
    """At most `most` batches of row numbers, shape (batches, 10). They depend on the inputs alone.

    A batch has the five rows nearest to one random anchor, and five others nearest to a second.
    """
    count = min(len(x) // 2, most)
    if len(x) < BATCH_ROWS or not count:
        return np.empty((0, BATCH_ROWS), int)

    scaled = x / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    shuffled = np.random.default_rng(0).permutation(len(x))
    from_first = cdist(scaled[shuffled[:count]], scaled, "sqeuclidean")
    from_second = cdist(scaled[shuffled[count : 2 * count]], scaled, "sqeuclidean")

    half = BATCH_ROWS // 2
    near_first = np.argpartition(from_first, half - 1)[:, :half]
    np.put_along_axis(from_second, near_first, np.inf, axis=1)  # no row is in a batch twice
    near_second = np.argpartition(from_second, half - 1)[:, :half]
    return np.hstack([near_first, near_second])


def joint_nll_of_numbers(points: Points, draws: Array, batches: Array) -> float:
    """The joint NLL a point, of a numeric target.

    The points' own densities are tied by a Gaussian copula with the joint draws' correlations. One
    output without a density gets the normal of the draws' moments; several get NaN.

    Args:
        draws: joint over the points, shape (points, draws) or (points, outputs, draws).
        batches: as `dyadic_batches` gives them.
    """
    has_several_outputs = draws.ndim == 3
    mean = draws.mean(axis=-1)
    sd = draws.std(axis=-1, ddof=1)
    unit = np.where(sd > 0, sd, 1.0)
    standardised = (draws - mean[..., None]) / unit[..., None]
    z = (points["y"] - mean) / unit

    nll = points.get("nll")
    if nll is None:
        if has_several_outputs or not sd.all():
            return np.nan
        nll = z**2 / 2 + np.log(sd * np.sqrt(2 * np.pi))
    elif not has_several_outputs:
        z = points["z"]

    if has_several_outputs:  # the rows' own NLL has the correlation between the outputs
        z, standardised = _with_uncorrelated_outputs(z, standardised)
        by_output = list(zip(z.T, standardised.swapaxes(0, 1), strict=True))
    else:
        by_output = [(z, standardised)]
    of_copulas = sum(_copula_nll(scores[batches], drawn[batches]) for scores, drawn in by_output)
    return float(nll[batches].mean() + of_copulas)


def _with_uncorrelated_outputs(z: Array, draws: Array) -> tuple[Array, Array]:
    """The scores (points, outputs) and standardised draws (points, outputs, draws), whitened.

    One matrix serves all points, so each point is then standardised again.
    """
    correlation = np.einsum("nid,njd->ij", draws, draws) / draws[:, 0].size
    root = np.linalg.cholesky(correlation + _JITTER * np.eye(len(correlation)))
    whitening = np.linalg.inv(root)
    white_draws = whitening @ draws
    white_z = z @ whitening.T

    sd = white_draws.std(axis=2, ddof=1) + _TINY
    return white_z / sd, white_draws / sd[..., None]


def _copula_nll(z: Array, draws: Array) -> float:
    """The Gaussian copula's NLL a point, from scores (batches, 10) and draws (batches, 10, draws).

    With R the correlations of a batch's standardised draws, the batch's NLL is

        (log det R + zᵀ R⁻¹ z − zᵀ z) / 2
    """
    _, size, n_draws = draws.shape
    correlation = draws @ draws.swapaxes(1, 2) / (n_draws - 1)
    correlation[:, range(size), range(size)] = 1 + _JITTER
    solved = np.linalg.solve(correlation, z[..., None])[..., 0]
    joint_squares = (z * solved).sum(axis=1)
    log_determinant = np.linalg.slogdet(correlation).logabsdet

    # Both terms are freed of the bias that estimating the correlations gives them.
    joint_squares *= (n_draws - size - 2) / (n_draws - 3)
    log_determinant += size * (size - 1) / (2 * n_draws)

    independent_squares = (z**2).sum(axis=1)
    return float(np.mean(log_determinant + joint_squares - independent_squares) / 2 / size)


def joint_nll_of_labels(points: Points, copies: Array, batches: Array) -> float:
    """The joint NLL a point, of labels.

    `copies` holds labels drawn several times at each point: (batches, 10, copies, draws). The
    copies of one draw share its parameters, so they estimate its probability pᵢ of the true label
    at point i. With E the mean over the draws, a batch's NLL is

        Σ nllᵢ − log E Π (pᵢ / E pᵢ)
    """
    nll = points["nll"][batches]
    y = points["y"][batches]
    hits = (copies == y[:, :, None, None]).sum(axis=2)
    predicted_chances = np.maximum(np.exp(-nll), _LEAST_CHANCE)
    chances = hits + _PRIOR_COPIES * predicted_chances[:, :, None]  # up to a common factor

    relative_chances = chances / chances.mean(axis=2, keepdims=True)
    dependence = np.prod(relative_chances, axis=1).mean(axis=1)
    return float(nll.mean() - np.log(dependence).mean() / batches.shape[1])
