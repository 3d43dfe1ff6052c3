"""Name what is wrong with normal scores that were shown to be off.

The tests say that a set is off, and this chooses the reason that users read: a bias, a wrong
spread, a wrong shape, or a few far rows. These are rules of thumb, and change no verdict. A fault's
*size* is 1 at the tolerance.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from harness.base.arrays import Array
from harness.stats.exact_tests import chi_square_p
from harness.stats.few_draws import LARGEST_RATIO
from harness.stats.tails import binomial_tails
from harness.trust.evidence.tolerance import SHAPE_SCORES, Tolerance
from harness.trust.faults import Bias, Fault, FewRows, WrongShape, WrongSpread

_LEAST_SD = 1e-50  # keeps a division finite
_CAPPED_RATIO = 0.999 * LARGEST_RATIO  # an sd ratio from ranks stops there, up to rounding

_WORTH_NAMING = 0.01  # the p-value below which a reason names the bias or the spread
_SHAPE_WORTH_NAMING = _WORTH_NAMING / 10  # the same for one tail of one check of the shape
_NOTABLE_SIZE = 0.5  # a smaller fault is not named beside a larger one
_GROSS_BIAS = 2  # beside a bias of this size, the shape is not named
_SHAPE_BESIDE_SPREAD = 0.5  # the least size of a named shape, as a share of the spread's
_SPREAD_BESIDE_SHAPE = 0.7  # and that of a spread that is named with it, as a share of the shape's
_NOTABLE_SKEWNESS = 0.4

_FAR_SCORE = 4.0
_FEW_ROWS = 5  # far rows are few up to this count, or up to the share below if that is more
_FEW_ROWS_SHARE = 0.01
_CARRIED_BY_FAR_ROWS = 0.7  # the part of the excess of Σz² over n that they must hold
_LEAST_CARRIED = 0.1  # and how large that part must be, as a share of n


class _ShapeFault(NamedTuple):
    fault: WrongShape
    size: float


def diagnose(
    z: Array, numbers: Mapping[str, float], limits: Tolerance, level: float
) -> list[Fault]:
    """The faults to name for one set's normal scores `z`.

    `numbers` are the set's `bias`, its `sd_ratio` and perhaps its `coverage` at `level`.
    """
    mean = float(z.mean()) if len(z) else 0.0
    bias = Bias(error=numbers["bias"], mean_z=mean)
    if len(z) < 2:
        return [bias]

    sd = max(float(z.std(ddof=1)), _LEAST_SD)
    ratio = numbers["sd_ratio"]
    is_capped = limits.ranks is not None and max(ratio, 1 / ratio) > _CAPPED_RATIO
    spread = WrongSpread(ratio, is_capped)
    sizes = limits.sizes(np.array(mean), np.array(sd))

    # First choose between the bias and the spread, or keep both.
    p_bias, p_spread = _separate_p_values(mean, sd, len(z))
    misses_though_wide = ratio < 1 and numbers.get("coverage", 1) < level
    faults: list[Fault]
    if max(p_bias, p_spread) >= _WORTH_NAMING:
        faults = [bias if p_bias < p_spread else spread]
    elif misses_though_wide and sizes.bias > _NOTABLE_SIZE:
        faults = [bias]  # intervals that miss because of a bias are not helped by being narrower
    elif sizes.bias < _NOTABLE_SIZE or sizes.spread < _NOTABLE_SIZE:
        faults = [bias if sizes.bias > sizes.spread else spread]
    else:
        faults = [bias, spread]

    # Then see whether a few far rows, or the shape, explain more than the spread does.
    named: list[Fault] = []
    if few_rows := _few_rows(z):
        if bias in faults:
            named.append(bias)
        return [*named, WrongShape("heavy tails"), few_rows]

    shape = _wrong_shape((z - mean) / sd, level, limits)
    if shape is None or sizes.bias > _GROSS_BIAS:
        return faults
    if shape.size < _SHAPE_BESIDE_SPREAD * sizes.spread:
        return faults
    if bias in faults and sizes.bias > _NOTABLE_SIZE:
        named.append(bias)
    if spread in faults and sizes.spread > 1 and sizes.spread > _SPREAD_BESIDE_SHAPE * shape.size:
        named.append(spread)
    return [*named, shape.fault]


def _separate_p_values(mean: float, sd: float, n: int) -> tuple[float, float]:
    """The two-sided p-values of a mean of 0, by a t-test, and of an sd of 1, by a chi-square test.

    Unlike the tests of being off, each of these two is blind to the other's fault.
    """
    degrees = n - 1
    p_bias = 2 * stdtr(degrees, -abs(mean) / sd * math.sqrt(n))
    p_spread = chi_square_p(np.array(sd**2 * degrees), degrees)
    return float(p_bias), float(p_spread)


def _few_rows(z: Array) -> FewRows | None:
    """The fault, if a few far rows carry most of the excess of z² over 1."""
    n = len(z)
    far = z[np.abs(z) > _FAR_SCORE]
    most_rows = min(max(_FEW_ROWS, _FEW_ROWS_SHARE * n), n / 10)
    if not 0 < len(far) <= most_rows:
        return None
    excess = z @ z - n
    if far @ far > _CARRIED_BY_FAR_ROWS * excess > _LEAST_CARRIED * n:
        return FewRows(len(far))
    return None


def _wrong_shape(standardised: Array, level: float, limits: Tolerance) -> _ShapeFault | None:
    """What is still wrong with scores whose mean and sd were put right, if anything.

    The share in the central interval, and that below each of `SHAPE_SCORES`, get a binomial test
    against a normal distribution's. The fault's size is that of the worst share that is off.
    """
    n = np.array(len(standardised))
    half_width = ndtri((1 + level) / 2)
    inside = np.count_nonzero(np.abs(standardised) <= half_width)
    below = np.count_nonzero(standardised < SHAPE_SCORES[:, None], axis=1, keepdims=True)

    sizes = []
    for band, counts in [
        (limits.coverage(level), np.array([inside])),
        (limits.shares_below, below),
    ]:
        is_off = binomial_tails(counts, n, band.nominal).min(axis=0) < math.log(_SHAPE_WORTH_NAMING)
        if is_off.any():
            sizes.append(float(band.size(counts, n)[is_off].max()))
    if not sizes:
        return None
    return _ShapeFault(_name_of_shape(standardised), max(sizes))


def _name_of_shape(standardised: Array) -> WrongShape:
    """Skewed, where the skewness is notable and outweighs the kurtosis; else by the tails."""
    squares = standardised**2
    skewness = np.mean(squares * standardised)
    excess_kurtosis = np.mean(squares**2) - 3
    if abs(skewness) > _NOTABLE_SKEWNESS and 4 * skewness**2 > excess_kurtosis:
        return WrongShape("skewed up" if skewness > 0 else "skewed down")
    return WrongShape("heavy tails" if excess_kurtosis > 0 else "light tails")
