"""Small versions of `benchmarks/gate.py`, on other people's data."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.special import softmax
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import log_loss

import harness


def test_power_plant_is_repaired_and_its_empty_space_is_outside(outside_data):
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.loadtxt(outside_data / "uci/power-plant.txt"))
    train, held_out, fresh = ((part[:, :-1], part[:, -1]) for part in np.split(rows, [2870, 6700]))
    model = BayesianRidge().fit(*train)

    def with_prediction(x):
        return x, harness.Normal(*model.predict(x, return_std=True))

    gate = harness.evaluate(*held_out, with_prediction(held_out[0])[1]).gate()
    given = with_prediction(fresh[0])
    old, new = (harness.evaluate(*fresh, each).metrics for each in (given[1], gate.repair(*given)))
    assert old["nll"] - new["nll"] > 0.12 and 0.88 < new["coverage"] < 0.93

    x = held_out[0]
    uniform, tree = rng.uniform(x.min(axis=0), x.max(axis=0), (3000, 4)), KDTree(x / x.std(axis=0))
    distance, usual = (tree.query(each / x.std(axis=0))[0] for each in (uniform, fresh[0]))
    far = uniform[distance > np.quantile(usual, 0.995)]
    assert np.mean(gate.lookup(*with_prediction(far)).verdict == "outside") > 0.9
    assert np.mean(gate.lookup(*given).verdict == "outside") < 0.02


@pytest.mark.slow
def test_cifar_is_recalibrated_as_well_as_by_a_temperature(outside_data):
    table = pd.read_csv(outside_data / "classes/cifar10_resnet20.csv")
    y, logits, eces = table.label.to_numpy(), table.filter(like="logit").to_numpy(), []

    def scaled(rows, temperature=1.0):
        return harness.Categorical(softmax(logits[rows] / temperature, axis=1))

    for first, second in permutations(np.arange(len(y)).reshape(-1, 2).T):
        gate = harness.evaluate(None, y[first], scaled(first)).gate()
        best = min(np.arange(1, 3, 0.02), key=lambda t: log_loss(y[first], scaled(first, t).p))
        new = harness.evaluate(None, y[second], gate.repair(None, scaled(second))).metrics
        assert new["nll"] < log_loss(y[second], scaled(second, best).p) + 0.005
        eces.append(new["ece_top_label"])
    assert np.mean(eces) < 0.015
