"""Distributions of SciPy, torch and NumPyro, far into their tails, against closed forms."""

import numpy as np
import numpyro.distributions as numpyros
import pyro.distributions as pyros
import pytest
import scoringrules
import torch
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from torch import distributions as torchs

from harness import Bernoulli, Categorical, Distribution, InputError, Predictive, evaluate


def single(*values):
    """In single precision and part of a graph, as a network's output is."""
    return torch.tensor(values, dtype=torch.float32, requires_grad=True) * 1


def points(d, y):
    return Distribution(d).summarise(y, 0.9, seed=0).points


def two_normals(means, sd=1.0):
    means = torch.as_tensor(means, dtype=torch.float32)
    return torchs.MixtureSameFamily(
        torchs.Categorical(torch.ones_like(means)), torchs.Normal(means, sd)
    )


class OwnNormal(torchs.Normal):
    """A user's class, of which only the CDF and the density can be used."""

    def log_prob(self, value):
        return super().log_prob(value)


class OwnScipyNormal(stats.rv_continuous):
    def _logpdf(self, x):
        return stats.norm.logpdf(x)

    def _cdf(self, x):
        return (1 + special.erf(x / 2**0.5)) / 2

    def _stats(self):
        return 0, 1, 0, 0


def with_probs_derived(d):
    assert d.probs.max() == 1
    return d


LOGITS = np.float32([18, -18])


@pytest.mark.parametrize(
    "make",
    [
        lambda: torchs.Bernoulli(logits=single(18, -18)),
        lambda: with_probs_derived(torchs.Bernoulli(logits=single(18, -18))),
        lambda: torchs.Binomial(1, logits=single(18, -18)),
        lambda: pyros.Binomial(1, logits=single(18, -18)),
        lambda: torchs.Categorical(logits=single([0, 18], [0, -18])),
        lambda: numpyros.Bernoulli(logits=LOGITS),
        lambda: numpyros.Binomial(1, logits=LOGITS),
        lambda: numpyros.Categorical(logits=np.float32([[0, 18], [0, -18]])),
        lambda: numpyros.OrderedLogistic(LOGITS, np.float32([0])),
        lambda: stats.bernoulli(special.expit([18.0, -18.0])),
    ],
)
def test_one_miss_in_two_at_logits_of_18_costs_9_nats(make):
    assert evaluate(None, [0, 0], Distribution(make())).metrics["nll"] == pytest.approx(9.0)


def test_logits_stay_exact_beyond_double_precision():
    binomial = points(torchs.Binomial(5, logits=single(50, -50)), [3, 2])
    assert_allclose(binomial["nll"], 100 - np.log(10))
    assert_allclose(np.abs(binomial["z"]), -special.ndtri_exp(np.log(5) - 100), atol=0.2)
    for library, logits in ((torchs, single(18, -50)), (numpyros, np.float32([18, -50]))):
        make = getattr(library, "NegativeBinomialLogits", library.NegativeBinomial)
        assert_allclose(points(make(3, logits=logits), [0, 1])["nll"], [54, 50 - np.log(3)])
    labels = Distribution(torchs.Bernoulli(logits=single(50, -50))).for_one_output()
    draws = Bernoulli.from_logits([[800, 800], [-800, -800]])
    classes = Categorical.from_logits([[0, 800, -np.inf], [0, -800, 0]])
    for predictive, nll in ((labels, 50), (draws, 800), (classes, 800)):
        again = Predictive.from_bytes(predictive.to_bytes()).take(np.array([0]))
        assert again.summarise([0], 0.9, seed=0).points["nll"] == pytest.approx([nll])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: stats.Normal(mu=np.zeros(n, "float32"), sigma=1),
        lambda n: stats.truncate(stats.Normal(mu=np.full(n, 3.0), sigma=2), lb=-np.inf) / 2 - 1.5,
        lambda n: OwnScipyNormal()(loc=np.zeros(n)),
        lambda n: stats.skewnorm(np.zeros(n)),
        lambda n: two_normals(np.zeros((n, 2))),
        lambda n: OwnNormal(torch.zeros(n), 1),
        lambda n: torchs.TransformedDistribution(
            torchs.LogNormal(torch.zeros(n), 1),
            [torchs.ExpTransform().inv, torchs.AffineTransform(0, -1)],
        ),
        lambda n: numpyros.Normal(0, 1).expand([n]),
        lambda n: numpyros.Normal(np.zeros(n), 1).mask(False).to_event(1),
    ],
)
def test_a_standard_normal_in_any_guise_has_its_scores_far_out(make):
    y = np.array([-60, -9, -5.6, -1, 0.3, 5.6, 9, 60])
    d = make(len(y))
    found = points(d, y)
    assert_allclose(found["z"], y, atol=2e-3)
    assert_allclose(found["nll"], -stats.norm.logpdf(y))
    assert_allclose(found["crps"], scoringrules.crps_normal(y, 0, 1), rtol=3e-3)
    assert_allclose(found["high"], stats.norm.ppf(0.95))
    assert_allclose(found["sd"], 1, rtol=2e-3)
    assert_allclose(Distribution(d).univariate.values_at(y[None] / 2)[0], y / 2, atol=1e-2)


def test_far_tails_of_other_shapes_agree_with_closed_forms():
    def log_above(d, y):
        return Distribution(d).univariate.log_tails(np.array([y], float))[1][0]

    assert log_above(stats.expon([0]), 2000) == pytest.approx(-2000)
    assert log_above(stats.fisk([2]), 1e12) == pytest.approx(-2 * np.log(1e12), abs=0.01)
    assert log_above(stats.geom([0.5]), 2000) == pytest.approx(2000 * np.log(0.5))
    poisson = special.logsumexp(stats.poisson(3).logpmf(np.arange(401, 600)))
    assert log_above(stats.poisson([3]), 400) == pytest.approx(poisson)
    counts = Distribution(stats.poisson([300.0] * 2)).univariate
    ends = counts.values_at(np.array([[-9.0, 9.0]]))[0]
    assert (counts.scores(ends - 1) < [-9, 9]).all() and (counts.scores(ends) >= [-9, 9]).all()


@pytest.mark.parametrize("kappa", [30, 200])
def test_an_angle_is_judged_the_short_way_round(kappa):
    errors = np.array([0.1, 2.0, -2.0])
    y = (3 + errors + np.pi) % (2 * np.pi) - np.pi
    found = points(stats.vonmises(kappa, loc=[3.0] * 3), y)
    density = stats.vonmises(kappa).pdf
    tails = [integrate.quad(density, abs(e), np.pi, epsabs=0)[0] for e in errors]
    assert_allclose(found["z"], -np.sign(errors) * special.ndtri(tails), atol=2e-3)
    assert_allclose(y - found["mean"], errors)


def test_a_mixture_with_a_narrow_peak_has_its_crps_and_its_interval():
    rng = np.random.default_rng(0)
    means = rng.normal(0, 3, (50, 2)).astype("float32")
    sds = np.tile(np.float32([1, 0.01]), (50, 1))
    y = means[:, 1] + rng.normal(0, 0.5, 50)
    found = points(two_normals(means, torch.tensor(sds)), y)
    assert_allclose(found["crps"], scoringrules.crps_mixnorm(y, means, sds), rtol=0.02)
    assert_allclose(stats.norm(means, sds).cdf(found["high"][:, None]).mean(axis=1), 0.95)


COUNTS = np.arange(100)[:, None]
RATES = np.float32([1, 2, 9])
AT_MOST_GRADE = special.expit(np.array([[-np.inf], [1], [3], *[[np.inf]] * 98]) - RATES)


@pytest.mark.parametrize(
    ("make", "p"),
    [
        (
            lambda: numpyros.OrderedLogistic(RATES, np.float32([1, 3])),
            np.diff(AT_MOST_GRADE, axis=0),
        ),
        (
            lambda: pyros.ZeroInflatedPoisson(single(*RATES), gate=single(0.3)),
            0.3 * (COUNTS == 0) + 0.7 * stats.poisson(RATES).pmf(COUNTS),
        ),
        (
            lambda: numpyros.NegativeBinomial2(RATES, 4.0),
            stats.nbinom(4, 4 / (4 + RATES)).pmf(COUNTS),
        ),
        (
            lambda: torchs.Geometric(single(*RATES / 20) + 0.5),
            stats.geom(RATES / 20 + 0.5).pmf(COUNTS + 1),
        ),
        (
            lambda: pyros.BetaBinomial(single(*RATES), 2.0, 6),
            stats.betabinom(6, RATES, 2).pmf(COUNTS),
        ),
    ],
)
def test_counts_have_the_scores_that_their_probabilities_give(make, p):
    y = np.array([0, 2, 1])
    found = points(make(), y)
    assert_allclose(found["nll"], -np.log(p[y, range(3)]), rtol=1e-5)
    assert_allclose(found["mean"], (p * COUNTS).sum(axis=0), rtol=1e-4)
    assert_allclose(found["crps"], ((p.cumsum(axis=0) - (y <= COUNTS)) ** 2).sum(axis=0), rtol=1e-4)
    assert_allclose(found["high"], (p.cumsum(axis=0) < 0.95).sum(axis=0))


def test_a_mean_is_scored_although_one_row_has_no_sd():
    found = evaluate(None, [1, -1, 1], Distribution(stats.t([5, 5, 1.9]))).metrics
    assert found["rmse"] == 1 and "anees" not in found


def test_a_distribution_that_cannot_be_judged_names_the_cure():
    with pytest.raises(InputError, match=r"no CDF.*Samples"):
        points(torchs.VonMises(single(0, 0), 1), [0, 0])
    with pytest.raises(InputError, match="several outputs"):
        Distribution(numpyros.Normal(np.zeros((4, 2)), 1).to_event(1))
