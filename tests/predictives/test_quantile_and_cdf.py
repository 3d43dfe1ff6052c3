"""`quantile` and `cdf` of every form, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import harness
from harness.base.errors import InputError

LEVELS = [0.995, 0.05, 0.5]
MEAN = np.array([-1.0, 0.5, 30.0])
SD = np.array([0.5, 1.0, 4.0])
NORMAL = stats.norm(MEAN[:, None], SD[:, None])
EVEN_DRAWS = NORMAL.ppf(np.arange(1, 1000) / 1000)
SAME_NORMAL = {
    "normal": harness.Normal(MEAN, SD),
    "mixture": harness.NormalMixture(np.column_stack([MEAN, MEAN]), SD[:, None]),
    "distribution": harness.Distribution(stats.norm(MEAN, SD)),
    "draws": harness.Samples(EVEN_DRAWS[:, ::-1]),
    "quantiles": harness.Quantiles(NORMAL.ppf([0.001, 0.3, 0.999]), [0.001, 0.3, 0.999]),
}


@pytest.mark.parametrize("form", SAME_NORMAL)
def test_every_form_of_one_normal_has_its_quantiles_and_cdf(form):
    predictive = SAME_NORMAL[form]
    assert predictive.quantile(LEVELS) == pytest.approx(NORMAL.ppf(LEVELS))
    assert predictive.quantile(0.5) == pytest.approx(MEAN)
    assert predictive.cdf(MEAN + SD) == pytest.approx(stats.norm.cdf(1), abs=1e-3)
    assert not predictive.is_repaired


@pytest.mark.parametrize("form", ["normal", "mixture", "distribution", "draws"])
def test_the_cdf_of_an_infinite_value_is_0_or_1(form):
    assert SAME_NORMAL[form].cdf([-np.inf, np.inf, np.inf]).tolist() == [0, 1, 1]


def test_a_mixture_with_distant_modes_is_inverted():
    means = np.array([[-50.0, 0.0, 0.1, 900.0]])
    sd = np.array([[0.01, 1.0, 5.0, 0.2]])
    levels = np.array([1e-12, 0.1, 0.2499, 0.2501, 0.6, 0.76, 1 - 1e-9])
    values = harness.NormalMixture(means, sd).quantile(levels)
    assert stats.norm.cdf(values.T, means, sd).mean(axis=1) == pytest.approx(levels, rel=1e-6)


def test_counts_have_whole_quantiles_and_a_cdf_in_steps():
    poisson = stats.poisson([0.5, 20.0])
    counts = harness.Distribution(poisson)
    assert counts.quantile(0.9).tolist() == poisson.ppf(0.9).tolist()
    assert counts.cdf([1.7, 20]) == pytest.approx(poisson.cdf([1, 20]))
    draws = harness.Samples([[0, 0, 1, 4]])
    assert draws.quantile([0.001, 0.5, 0.7])[0] % 1 == pytest.approx(0)
    assert draws.quantile(0.001) == 0


def test_draws_have_normal_tails_beyond_the_outermost():
    few = harness.Samples(NORMAL.ppf(np.arange(1, 10) / 10))
    assert few.quantile(LEVELS) == pytest.approx(NORMAL.ppf(LEVELS))


def test_several_outputs_each_have_their_own():
    normal = harness.MultivariateNormal([MEAN] * 2, np.diag(SD**2))
    for predictive in (normal, harness.Samples([EVEN_DRAWS] * 2)):
        assert predictive.quantile(LEVELS) == pytest.approx(np.array([NORMAL.ppf(LEVELS)] * 2))
        assert predictive.cdf(MEAN) == pytest.approx(np.full((2, 3), 0.5), abs=1e-3)


def test_quantiles_and_intervals_say_nothing_beyond_their_levels():
    quartiles = harness.Quantiles([[0, 1, 1]] * 3, [0.25, 0.5, 0.75])
    assert quartiles.cdf([-1, 1, 2]) == pytest.approx([np.nan, 0.75, np.nan], nan_ok=True)
    with pytest.raises(InputError, match=r"0\.25 to 0\.75, and say nothing of 0\.9"):
        quartiles.quantile([0.5, 0.9])
    interval = harness.Interval([0], [3], level=0.8)
    assert interval.quantile([0.9, 0.1]).tolist() == [[3, 0]]
    with pytest.raises(InputError, match=r"0\.1 and 0\.9, and says nothing of 0\.5"):
        interval.quantile(0.5)
    assert np.isnan(harness.Interval([-np.inf], [3], level=0.8).quantile(0.9))
    with pytest.raises(InputError, match="no CDF"):
        interval.cdf(1)


@pytest.mark.parametrize("classes", [harness.Bernoulli([0.2]), harness.Categorical([[0.2, 0.8]])])
def test_classes_have_neither(classes):
    with pytest.raises(InputError, match="predicts classes"):
        classes.quantile(0.5)
    with pytest.raises(InputError, match="predicts classes"):
        classes.cdf(0)


@pytest.mark.parametrize("levels", [[5, 95], [], 0, [np.nan], [[0.5]]])
def test_levels_must_lie_between_0_and_1(levels):
    with pytest.raises(InputError, match="between 0 and 1"):
        SAME_NORMAL["normal"].quantile(levels)


def test_the_cdf_needs_one_value_a_point():
    with pytest.raises(InputError, match=r"shape \(3,\); got \(2,\)"):
        SAME_NORMAL["normal"].cdf([1, 2])
