"""Later edits to the caller's arrays reach no prediction."""

import numpy as np
import numpyro.distributions as numpyros
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import distributions as torchs

import harness

ROWS = 6


def tensor(values):
    """It shares their memory."""
    return torch.from_numpy(values)


# Each is made from an array of shape (rows, 2) whose rows sum to 1.
FORMS = {
    "normal": lambda a: harness.Normal(a[:, 0], a[:, 1]),
    "normal of tensors": lambda a: harness.Normal(tensor(a)[:, 0], tensor(a)[:, 1]),
    "normal of a frame": lambda a: harness.Normal(pd.DataFrame(a, copy=False)[0], 1),
    "mixture": lambda a: harness.NormalMixture(a, a),
    "draws": harness.Samples,
    "interval": lambda a: harness.Interval(a[:, 0], a[:, 1]),
    "quantiles": lambda a: harness.Quantiles(a, [0.05, 0.95]),
    "two classes": lambda a: harness.Bernoulli(a[:, 0]),
    "classes": harness.Categorical,
    "outputs": lambda a: harness.MultivariateNormal(a[:, :1], np.eye(1)),
    "scipy": lambda a: harness.Distribution(stats.t(4, a[:, 0])),
    "scipy, unnamed": lambda a: harness.Distribution(stats.Logistic() + a[:, 0]),
    "torch": lambda a: harness.Distribution(torchs.Normal(tensor(a)[:, 0], 1)),
    "torch, unnamed": lambda a: harness.Distribution(
        torchs.ContinuousBernoulli(logits=tensor(a)[:, 0])
    ),
    "torch, transformed": lambda a: harness.Distribution(
        torchs.TransformedDistribution(
            torchs.Normal(torch.zeros(ROWS), 1), torchs.AffineTransform(tensor(a)[:, 0], -1)
        )
    ),
    "numpyro": lambda a: harness.Distribution(numpyros.Normal(a[:, 0], 1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_prediction_keeps_the_values_that_it_was_given(form):
    given = np.linspace([0.1, 0.9], [0.4, 0.6], ROWS)
    edited = given.copy()
    predictive = FORMS[form](edited)
    edited += 0.05
    found, expected = (
        each.summarise(np.ones(ROWS), 0.9, seed=0).points
        for each in (predictive, FORMS[form](given))
    )
    np.testing.assert_equal(found, expected)


def test_a_predictions_own_arrays_cannot_be_edited():
    with pytest.raises(ValueError, match="read-only"):
        harness.Normal([0.0, 1.0], 1).mean[0] = 5


def test_an_array_that_nobody_can_edit_is_not_copied():
    p = np.full((ROWS, 4), 0.25)
    view = p[:]
    view.flags.writeable = False
    assert not np.shares_memory(harness.Categorical(view).p, p)
    p.flags.writeable = False
    assert harness.Categorical(p).p is p
