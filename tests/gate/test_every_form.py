"""Properties of a gate that hold for every form of prediction, with a fault drawn at random."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, ndtri, softmax
from torch import distributions as torchs

import harness

ROWS = 1200
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
CORRELATION = np.array([[1, 0.5], [0.5, 1]])


def torch_mixture(mean):
    means = torch.tensor(mean[:, None] + [-0.3, 0.3], dtype=torch.float32)
    return torchs.MixtureSameFamily(torchs.Categorical(torch.ones(2)), torchs.Normal(means, 0.95))


def numbers(mean, error, rng):
    return mean + error


def pairs(mean, error, rng):
    return mean[:, None] + np.column_stack([error, rng.normal(size=len(mean))])


def counts(mean, error, rng):
    return np.clip(np.rint(30 + 5 * mean + 5 * error), 0, 60)


def two_labels(mean, error, rng):
    return (mean + error > 0) * 1.0


def three_labels(mean, error, rng):
    return np.digitize(mean + error, [-0.5, 0.5])


def both(mean):
    return np.column_stack([mean, mean])


# For each form: how targets arise, and the prediction at a mean.
FORMS = {
    "normal": (numbers, lambda m, rng: harness.Normal(m, 1)),
    "mixture": (numbers, lambda m, rng: harness.NormalMixture(m[:, None] + [-0.3, 0.3], 0.95)),
    "draws": (numbers, lambda m, rng: harness.Samples(rng.normal(m, 1, (60, len(m))).T)),
    "interval": (numbers, lambda m, rng: harness.Interval(m - 1.645, m + 1.645)),
    "lower bound": (numbers, lambda m, rng: harness.Interval(m - 1.28, m + np.inf)),
    "quantiles": (numbers, lambda m, rng: harness.Quantiles(m[:, None] + ndtri(LEVELS), LEVELS)),
    "student": (  # some rows have no sd
        numbers,
        lambda m, rng: harness.Distribution(stats.t(np.where(m > 1.5, 1.9, 60), m)),
    ),
    "torch mixture": (numbers, lambda m, rng: harness.Distribution(torch_mixture(m))),
    "counts": (counts, lambda m, rng: harness.Distribution(stats.binom(60, (30 + 5 * m) / 60))),
    "outputs": (pairs, lambda m, rng: harness.MultivariateNormal(both(m), CORRELATION)),
    "joint draws": (
        pairs,
        lambda m, rng: harness.Samples(both(m)[:, :, None] + rng.normal(size=(len(m), 2, 40))),
    ),
    "two classes": (two_labels, lambda m, rng: harness.Bernoulli(expit(3 * m))),
    "classes": (
        three_labels,
        lambda m, rng: harness.Categorical(softmax(3 * m[:, None] * [-1, 0, 1], axis=1)),
    ),
}


@pytest.fixture(scope="module", params=FORMS)
def case(request):
    """A gate, and fresh rows: their inputs, targets and predictions."""
    rng = np.random.default_rng(list(FORMS).index(request.param))
    targets, predicted = FORMS[request.param]
    bias, scale, edge = rng.uniform([-0.5, 1.6, 0.3], [0.5, 2.2, 0.7])

    def rows():
        x = rng.random(ROWS)
        mean = rng.uniform(-2, 2, ROWS)
        error = rng.normal(size=ROWS)
        error = np.where(x > edge, bias + scale * error, error)
        return x, targets(mean, error, rng), predicted(mean, rng)

    return harness.evaluate(*rows()).gate(), *rows()


def test_what_a_gate_reports_of_its_repair_holds_on_fresh_rows(case):
    gate, x, y, predictive = case
    (said,) = (note for note in gate.notes if note.startswith("Repair is"))
    points = gate.repair(x, predictive).summarise(y, 0.9, seed=1).points
    if insides := [values for name, values in points.items() if name.startswith("inside")]:
        reported = float(re.search(r"coverage from [\d.]+% to ([\d.]+)%", said)[1]) / 100
        # 3 standard errors of the difference, from 600 rows that set the bounds and 1,200 fresh.
        assert np.mean(insides) == pytest.approx(reported, abs=0.045)
    assert insides or "nll" in points
    if "nll" in points:
        reported = float(re.search(r"NLL from [\d.]+ to ([\d.]+)", said)[1])
        error = points["nll"].std() * np.sqrt(3 / ROWS)
        assert points["nll"].mean() == pytest.approx(reported, abs=3 * error)


def described(predictive):
    """Numbers that do not depend on random ranks, one row a point."""
    if isinstance(predictive, harness.Distribution):
        return np.column_stack(
            [*predictive.univariate.moments, predictive.univariate.quantiles(LEVELS).T]
        )
    arrays = [v for v in vars(predictive).values() if np.shape(v)[:1] == (len(predictive),)]
    return np.hstack([np.reshape(each, (len(predictive), -1)) for each in arrays])


def test_a_rows_answer_does_not_depend_on_its_batch(case):
    gate, x, _, predictive = case
    batch = np.arange(41)
    together = gate.lookup(x[batch], predictive.take(batch))
    repaired = described(gate.repair(x[batch], predictive.take(batch)))
    assert len(together.drop_duplicates()) > 1
    for rows in ([0], [7], [40], [3, 3, 12, 1, 30, 8, 9]):
        given = x[rows], predictive.take(np.array(rows))
        alone = gate.lookup(*given)
        pd.testing.assert_frame_equal(alone, together.iloc[rows].reset_index(drop=True))
        assert_allclose(described(gate.repair(*given)), repaired[rows], rtol=1e-9)


def test_predict_gives_the_repair_and_the_verdict_of_looking_that_up(case):
    gate, x, _, predictive = case
    batch = np.arange(41)
    x = x[batch]
    predictive = predictive.take(batch)
    served = gate.predict(x, predictive)
    repaired = gate.repair(x, predictive)
    pd.testing.assert_frame_equal(served.loc[:, "verdict":], gate.lookup(x, repaired))
    pd.testing.assert_frame_equal(gate.predict(x, repaired), served)
    if isinstance(predictive, harness.Interval):
        assert_allclose(served[["low", "high"]], np.column_stack([repaired.low, repaired.high]))
    elif isinstance(predictive, harness.Bernoulli | harness.Categorical):
        assert_allclose(served.filter(regex="^p_"), repaired.probabilities(batch))
    else:
        quantiles = repaired.quantile([0.05, 0.5, 0.95]).reshape(len(x), -1)
        assert_allclose(served.filter(regex="^q"), quantiles)
    for rows in ([0], [3, 3, 12, 1, 30]):
        alone = gate.predict(x[rows], predictive.take(np.array(rows)))
        pd.testing.assert_frame_equal(alone, served.iloc[rows].reset_index(drop=True))
