"""Streams whose truth is known, in each form of prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr, ndtri, softmax

import harness

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
CORRELATION = np.array([[1, 0.6], [0.6, 1]])


def normal(mean, error, rng):
    return mean + error, harness.Normal(mean, 1)


def draws(mean, error, rng):
    return mean + error, harness.Samples(rng.normal(mean, 1, (15, len(mean))).T)


def counts(mean, error, rng):
    distribution = stats.poisson(np.exp(mean - 1.5))
    return distribution.ppf(ndtr(np.clip(error, -6, 6))), harness.Distribution(distribution)


def interval(mean, error, rng):
    return mean + error, harness.Interval(mean - 1.645, mean + 1.645)


def quantiles(mean, error, rng):
    return mean + error, harness.Quantiles(mean[:, None] + ndtri(LEVELS), LEVELS)


def two_classes(mean, error, rng):
    p = expit(mean - 1)
    return np.where(ndtr(-error) < p, "yes", "no"), harness.Bernoulli(p)


def classes(mean, error, rng):
    p = softmax(mean[:, None] * [-1, 0, 1], axis=1)
    position = np.sum(p.cumsum(axis=1)[:, :2] < ndtr(error)[:, None], axis=1)
    names = ["ant", "bee", "cat"]
    return np.array(names)[position], harness.Categorical(p, names)


def outputs(mean, error, rng, correlation=0.6):
    other = correlation * error + np.sqrt(1 - correlation**2) * rng.normal(size=len(mean))
    y = pd.DataFrame({"a": mean + error, "b": other})
    return y, harness.MultivariateNormal(np.column_stack([mean, 0 * mean]), CORRELATION)


def joint_draws(mean, error, rng, correlation=0.6):
    y, predictive = outputs(mean, error, rng, correlation)
    return y, harness.Samples(predictive.draw(25, rng))


FORMS = [normal, draws, counts, interval, quantiles, two_classes, classes, outputs, joint_draws]


def rows(rng, n, form=normal, error=lambda x, z: z):
    x = pd.DataFrame({"age": rng.uniform(20, 80, n), "dose": rng.uniform(0, 4, n)})
    return x, *form(rng.uniform(-1, 1, n), np.asarray(error(x, rng.normal(size=n))), rng)


def higher_when_old(x, z):
    return z + 2 * (x.age > 65)


def wider_when_old(x, z):
    return z * np.where(x.age > 65, 2.5, 1)


def in_batches(monitor, stream, cuts):
    x, y, predictive = stream
    for batch in np.split(np.arange(len(x)), cuts):
        own = y.iloc[batch] if isinstance(y, pd.DataFrame) else y[batch]
        monitor.update(x.iloc[batch], own, predictive.take(batch))
    return monitor


def assert_same_findings(first, second):
    assert first.alarm
    assert first.rows == second.rows
    assert list(map(str, first.findings)) == list(map(str, second.findings))
    assert first.findings[0].evidence == pytest.approx(second.findings[0].evidence, rel=1e-6)
