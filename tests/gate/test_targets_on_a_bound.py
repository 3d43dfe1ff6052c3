"""Targets that are often exactly on a bound, as rain and sales are on 0."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import harness
from harness.base.settings import Settings
from harness.predictives.parts.repairs import QuantileCurve, TargetValues
from harness.stats.dependence import Dependence
from harness.trust.evidence.all_views import AllViews
from harness.trust.gate.building.repair_judging import _unsure_regions

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def rows(count, seed):
    """A normal whose negative half is moved onto 0."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2))
    return x, np.maximum(rng.normal(x[:, 0], 1), 0)


def true_quantiles(x):
    return np.maximum(x[:, :1] + ndtri(LEVELS), 0)


def least_squares(x):
    """What a linear regression makes of such targets."""
    return harness.Normal(0.56 + 0.5 * x[:, 0], 0.65)


def draws_too_high(x):
    noise = np.random.default_rng(0).normal(size=(len(x), 200))
    return harness.Samples(np.maximum(x[:, :1] + 0.7 + noise, 0))


def quantiles_too_high(x):
    return harness.Quantiles(true_quantiles(x + 0.7), LEVELS)


@pytest.mark.parametrize("model", [least_squares, draws_too_high, quantiles_too_high])
def test_the_repaired_quantiles_are_near_the_true_ones(model):
    x, y = rows(3000, seed=0)
    gate = harness.evaluate(x, y, model(x)).gate()
    fresh, _ = rows(2000, seed=1)

    served = gate.predict(fresh, model(fresh), LEVELS.tolist())

    error = np.abs(served.filter(regex="^q").to_numpy() - true_quantiles(fresh))
    assert error.mean() < 0.08
    assert not (served.verdict == "rejected").any()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_bound_gets_its_probability_in_each_row(sign):
    x, y = rows(3000, seed=2)
    given = least_squares(x)
    given = harness.Normal(sign * given.mean, given.sd)
    target_range = (0, None) if sign == 1 else (None, 0)
    gate = harness.evaluate(x, sign * y, given).gate(target_range=target_range)

    below = gate.repair(x, given).cdf(sign * 1e-9)

    on_bound = below if sign == 1 else 1 - below
    assert np.abs(on_bound - ndtr(-x[:, 0])).mean() < 0.04


def test_a_normal_that_is_right_before_the_bound_is_only_trusted_once_repaired():
    x, y = rows(3000, seed=3)
    uncut = harness.Normal(x[:, 0], 1)
    gate = harness.evaluate(x, y, uncut).gate()
    mostly_zero = x[:, 0] < -1

    served = gate.predict(x, uncut)

    assert not (gate.lookup(x, uncut).verdict[mostly_zero] == "trusted").any()
    assert (served["mean"] >= 0).all()
    true_mean = x[:, 0] * ndtr(x[:, 0]) + np.exp(-(x[:, 0] ** 2) / 2) / np.sqrt(2 * np.pi)
    assert np.abs(served["mean"] - true_mean).mean() < 0.05


def test_draws_that_are_nearly_all_0_do_not_make_a_positive_target_look_wild():
    scores = ndtri(np.arange(1, 201) / 201)
    draws = np.maximum(scores - 1.8, 0)[None, :]
    curve = QuantileCurve.of_target(draws, scores, TargetValues(unit=1.0, low=0.0))
    assert curve.score_of(np.array([1.5]), seed=0) == pytest.approx(1.8 + 1.5, abs=0.1)


@pytest.mark.parametrize(("bias", "unsure"), [(0.0, []), (0.5, [0])])
def test_a_sure_minority_does_not_share_the_verdict_of_its_region(bias, unsure):
    """The others err the opposite way, so the region is right on average."""
    is_sure = np.arange(3000) < 600
    y = np.random.default_rng(4).normal(np.where(is_sure, bias, -bias / 4))
    summary = harness.Normal(np.zeros(3000), 1).summarise(y, 0.9, seed=0)
    evidence = AllViews(summary, Dependence(), Settings())
    assert _unsure_regions([np.arange(3000)], is_sure, evidence, Settings()) == unsure
