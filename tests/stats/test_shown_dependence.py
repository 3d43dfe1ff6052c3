import numpy as np

from harness.stats.dependence import Dependence
from harness.stats.markers import Timeline
from harness.stats.shown_dependence import find_dependence


def test_millions_of_independent_rows_are_no_series_but_a_weak_one_is():
    z = np.random.default_rng(0).normal(size=3_000_000)
    order = [Timeline(values=np.arange(float(len(z))), may_tie=True)]
    assert not find_dependence(Dependence(), order, [z, z * z - 1], 0.01).found
    assert find_dependence(Dependence(), order, [z + 0.02 * np.roll(z, 1)], 0.01).found
