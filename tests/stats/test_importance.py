"""Smoothed importance weights, where the ratios' distribution is known."""

import math

import numpy as np
import pytest

from harness.stats.posteriors.importance import smoothed_weights

NORMALS = np.random.default_rng(0).standard_normal(40_000)


@pytest.mark.parametrize("shape", [0.3, 1.0])
def test_k_is_the_shape_of_pareto_ratios(shape):
    log_ratios = shape * np.random.default_rng(0).exponential(size=40_000)
    importance = smoothed_weights(log_ratios)
    assert importance.pareto_k == pytest.approx(shape, abs=0.15)
    assert importance.has_heavy_tail == (shape > 0.7)


def test_the_weights_turn_one_normal_into_another():
    importance = smoothed_weights(0.5 * NORMALS)  # N(0.5, 1) over N(0, 1)
    resampled = NORMALS[importance.resampled(10_000, np.random.default_rng(1))]
    assert resampled.mean() == pytest.approx(0.5, abs=0.03)
    assert resampled.std() == pytest.approx(1, abs=0.03)
    assert importance.effective_size == pytest.approx(len(NORMALS) * math.exp(-0.25), rel=0.02)


def test_a_heavy_shape_of_nearly_equal_ratios_is_no_heavy_tail():
    importance = smoothed_weights(1e-6 * np.exp(NORMALS**2 / 2))
    assert importance.pareto_k > 0.7
    assert not importance.has_heavy_tail


def test_equal_ratios_have_no_tail():
    importance = smoothed_weights(np.full(100, 3.0))
    assert importance.pareto_k == 0
    assert importance.weights == pytest.approx(0.01)


@pytest.mark.parametrize("log_ratios", [1e6 * NORMALS, np.full(100, np.nan)])
def test_ratios_that_no_tail_fits_are_heavy(log_ratios):
    importance = smoothed_weights(log_ratios)
    assert importance.has_heavy_tail
    assert importance.weights.sum() == pytest.approx(1)


def test_a_draw_without_a_density_has_no_weight():
    importance = smoothed_weights(np.where(NORMALS > 0, np.nan, 0.1 * NORMALS))
    assert not importance.weights[NORMALS > 0].any()
    assert not importance.has_heavy_tail
