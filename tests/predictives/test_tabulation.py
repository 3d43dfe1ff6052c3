"""Quantiles that are read off a table are SciPy's, whichever rows come with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr

import harness
from harness.predictives import Reshaped
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.repairs import Reshaping
from harness.predictives.univariates.tabulation import WORTH_A_TABLE, tabulated

ROWS = WORTH_A_TABLE
FAMILIES = {
    "t": (stats.t, [5]),
    "cauchy": (stats.cauchy, []),
    "gamma, steep at 0": (stats.gamma, [0.3]),
    "log-normal": (stats.lognorm, [1.5]),
    "laplace, with a kink": (stats.laplace_asymmetric, [2]),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_smooth_function_is_asked_for_few_values(rng):
    asked = []

    def counted_exp(scores):
        asked.extend(scores)
        return np.exp(scores)

    scores = rng.uniform(-8, 8, (10, ROWS))
    assert_allclose(tabulated(counted_exp, scores), np.exp(scores), rtol=1e-12)
    assert len(asked) < scores.size / 50


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda z: np.abs(z - 0.3), id="kink"),
        pytest.param(lambda z: z + (z > 0.3), id="jump"),
        pytest.param(lambda z: np.where(z > 0.3, np.inf, z), id="overflow"),
        pytest.param(lambda z: np.where(z > 0.3, np.nan, z), id="undefined"),
    ],
)
def test_a_function_that_is_not_smooth_keeps_its_values(function):
    scores = np.linspace(-1, 1, ROWS)
    assert_allclose(tabulated(function, scores), function(scores), rtol=1e-10)


def test_scores_beyond_the_table_keep_their_values():
    scores = np.array([-np.inf, -1e300, -37, 1, 37, 40, np.inf, np.nan])
    assert_allclose(tabulated(np.arctan, scores), np.arctan(scores), rtol=1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_quantiles_of_a_shared_shape_are_scipys(name, rng):
    family, shapes = FAMILIES[name]
    given = family(*shapes, scale=rng.uniform(0.1, 10, ROWS))
    scores = rng.uniform(-9, 9, (2, ROWS))
    expected = np.where(scores < 0, given.ppf(ndtr(scores)), given.isf(ndtr(-scores)))
    assert_allclose(harness.Distribution(given).univariate.values_at(scores), expected, rtol=1e-8)


@pytest.mark.parametrize("df", [[4.0], [4.0, 9.0]], ids=["one shape", "two shapes"])
def test_a_repaired_row_is_the_same_alone_and_among_many(df, rng):
    given = harness.Distribution(stats.t(np.resize(df, ROWS), rng.normal(size=ROWS), 2))
    reshaping = Reshaping(rng.normal(size=ROWS), rng.uniform(0.5, 2, ROWS), ErrorShape.normal())
    many = Reshaped.of(given, reshaping, Bounds())
    levels = [0.05, 0.5, 0.95]
    quantiles = many.quantile(levels)
    for row in range(10):
        alone = many.take(np.array([row]))
        assert_allclose(alone.mean, many.mean[row], rtol=1e-9)
        assert_allclose(alone.sd, many.sd[row], rtol=1e-9)
        assert_allclose(alone.quantile(levels)[0], quantiles[row], rtol=1e-9)
