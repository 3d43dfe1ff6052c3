"""The private attributes of other libraries that we read or set. A change in one fails here."""

import numpy as np
import numpyro.distributions as numpyros
import pytest
import torch
from scipy import stats
from torch import distributions as torchs

from harness import Distribution
from harness.predictives.univariates.tensors import DoubleCopy


def nll_of(distribution, y):
    return Distribution(distribution).summarise([y], 0.9, seed=0).points["nll"][0]


def test_torch_tells_by_param_whether_it_was_given_probabilities_or_logits():
    # Each holds the other parameter too once it is read, saturated in single precision.
    from_probabilities = torchs.Bernoulli(probs=torch.tensor([1e-12]))
    assert from_probabilities.logits.item() > -20
    assert nll_of(from_probabilities, 1) == pytest.approx(-np.log(1e-12))

    from_logits = torchs.Bernoulli(logits=torch.tensor([30.0]))
    assert from_logits.probs.item() == 1
    assert nll_of(from_logits, 0) == pytest.approx(30)


def test_validate_args_lets_a_copy_be_asked_beyond_its_support():
    of_torch = torchs.Exponential(torch.ones(1), validate_args=True)
    of_numpyro = numpyros.Exponential(np.ones(1), validate_args=True)
    for distribution in (of_torch, of_numpyro):
        copy = DoubleCopy(distribution, shape=(1,))
        log_density = copy.batched(copy.distribution.log_prob)
        # With validation, torch would raise and NumPyro would give -inf.
        assert log_density(np.array([-2.0])) == pytest.approx([2])


def test_scipy_tells_by_ppf_whether_a_family_has_a_quantile_function():
    class WithoutQuantiles(stats.rv_continuous):
        def _cdf(self, x):
            return stats.norm.cdf(x)

    assert Distribution(stats.gamma([2.0])).univariate._has_quantile_function
    assert Distribution(stats.poisson([2.0])).univariate._has_quantile_function
    assert not Distribution(WithoutQuantiles()(loc=[0.0])).univariate._has_quantile_function
