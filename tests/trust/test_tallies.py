from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness.trust.scan.tallies import Tallies


@pytest.mark.parametrize("n_points", [500, 40_000])  # without couples of features, and with
def test_each_pairs_tallies_are_its_histograms(n_points):
    rng = np.random.default_rng(0)
    bins = rng.integers(9, size=(5, n_points), dtype=np.uint8)
    terms = list(rng.random((3, n_points)))
    tallies = Tallies(bins, 9, terms)
    for first, second in combinations(range(5), 2):
        expected = [
            np.histogram2d(bins[first], bins[second], np.arange(10), weights=term)[0]
            for term in [None, *terms]
        ]
        assert_allclose(tallies.of([first, second]), expected)
