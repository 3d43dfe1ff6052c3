import numpy as np
import pytest
from scipy import stats

from harness.core.posterior import Posterior
from harness.scoring.metrics import parameters


def test_parameters_are_compared_by_name_in_the_references_sds():
    draws = np.random.default_rng(0).normal(size=(5000, 2)) * [2, 0]
    other = 1 + 1.5 * draws
    both = parameters.matched(
        parameters.Marginals.of(Posterior(None, ["a", "fixed"], other)),
        parameters.Marginals.of(Posterior(None, ["fixed", "a"], draws[:, ::-1])),
    )
    measures = (parameters.mean_errors, parameters.sd_ratios, parameters.distances)
    of_a, of_fixed = np.transpose([measure(*both) for measure in measures])
    distance = stats.wasserstein_distance(other[:, 0], draws[:, 0]) / draws[:, 0].std()
    assert of_a == pytest.approx([0.5, 1.5, distance], abs=0.02)
    assert np.isnan(of_fixed).all()
