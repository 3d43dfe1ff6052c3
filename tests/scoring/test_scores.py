import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from harness.predictives import Bernoulli, Normal, NormalMixture, Samples
from harness.scoring.metrics.detection import detection_rate
from harness.scoring.metrics.registry import compute_metrics


def scores(predictive, y):
    return compute_metrics({**predictive.summarise(y, 0.9, seed=0).points, "level": 0.9})


@pytest.mark.parametrize(
    ("p", "y", "ece", "top_label"),
    [
        ([1, 1], [0, 0], 1, 1),
        ([0, 0], [1, 1], 1, 1),
        ([0.3, 0.7], [1, 1], 0.5, 0.2),
        ([0.1, 0.1, 0.1, 0.9], [0, 0, 0, 0], 0.3, 0.15),
        ([0.1, 0.9], [1, 0], 0.9, 0.9),
    ],
)
def test_known_ece(p, y, ece, top_label):
    result = scores(Bernoulli(p), y)
    assert (result["ece"], result["ece_top_label"]) == pytest.approx((ece, top_label))
    assert ("auc" in result) == (len(set(y)) == 2)


def test_classification_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    p = rng.integers(1, 20, 500) / 20
    y = (rng.random(500) < p).astype(float)
    result = scores(Bernoulli(p), y)
    assert result["nll"] == pytest.approx(sklearn.log_loss(y, p))
    assert result["brier"] == pytest.approx(sklearn.brier_score_loss(y, p))
    assert result["accuracy"] == pytest.approx(sklearn.accuracy_score(y, p > 0.5))
    assert result["auc"] == pytest.approx(
        stats.mannwhitneyu(p[y == 1], p[y == 0]).statistic / y.sum() / (1 - y).sum()
    )
    assert "confident_share" not in result


def test_high_confidence_set():
    p = np.linspace([0.0, 0.85, 0.1, 0.9], [0.1, 0.95, 0.5, 1.0], 11).T
    result = scores(Bernoulli(p), [0, 1, 0, 0])
    assert (result["confident_share"], result["confident_accuracy"]) == pytest.approx((0.75, 2 / 3))
    assert "confident_accuracy" not in scores(Bernoulli(p[2:3]), [0])


def test_detection_rate():
    y, score = np.repeat([0, 1], [20, 4]), np.append(np.arange(20), [5, 18, 18.5, 30])
    assert detection_rate(y, score) == 0.5
    assert detection_rate(y, score, false_alarm=0) == 0.25
    assert detection_rate(y, score, false_alarm=1) == 1
    assert detection_rate(y, score, among=score > 18) == 1
    assert detection_rate(y, np.ones(24)) == 0
    assert np.isnan(detection_rate(y, score, among=y == 0))
    assert np.isnan(detection_rate(np.ones(3), np.arange(3)))


def test_one_sd_for_every_point():
    result = scores(Normal([0, 0], 2), [4, -4])
    expected = {"rmse": 4, "anees": 4, "uce": 12, "ence": 1, "qce": 0.9, "coverage": 0}
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert scores(Normal([0], 2), [2])["anees"] == 1


def test_binned_errors_do_not_cancel_between_sds():
    result = scores(Normal(np.zeros(4), [1, 1, 1, 3]), [2, -2, 2, 0])
    assert (result["uce"], result["ence"], result["qce"]) == pytest.approx((4.5, 1, 0.7))


def test_sds_that_differ_by_rounding_share_a_bin():
    rng = np.random.default_rng(1)
    y, sd = rng.normal(size=200), 1 + 1e-15 * rng.integers(9, size=200)
    assert scores(Normal(0 * y, sd), y) == pytest.approx(scores(Normal(0 * y, 1), y))


@pytest.mark.parametrize(
    "make", [lambda v: Normal(v[:, 0], np.exp(v[:, 1])), lambda v: NormalMixture(v, 0.5), Samples]
)
def test_units_of_the_target(make):
    rng = np.random.default_rng(2)
    predictive, y = make(rng.normal(size=(300, 30))), rng.normal(size=300)
    before, after = scores(predictive, y), scores(predictive.rescaled(1e6, 1000), 1e6 + 1000 * y)
    for name, factor in {"anees": 1, "coverage": 1, "ence": 1, "crps": 1e3, "uce": 1e6}.items():
        assert after[name] == pytest.approx(factor * before[name])
    if "nll" in before:
        assert after["nll"] - before["nll"] == pytest.approx(6.9078, abs=1e-4)
