"""`aurc` against every order of the rows, and `shift_auroc` against scikit-learn."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import harness
from harness import (
    Bernoulli,
    Categorical,
    Distribution,
    Interval,
    MultivariateNormal,
    Normal,
    Quantiles,
)
from harness.scoring.metrics.ranking import RiskCoverage, shift_auroc, shift_metrics

Y = np.array([0.3, -2.0, 1.1, 0.1, 4.0, -0.7, 0.9])
CENTRE = np.array([0.1, 0.7, 0.3, -0.6, 1000 / 333, 0.2, 0.0])
SD = np.array([0.1, 0.3, 0.1, 0.7, 0.3, 0.3, 0.2])
SQUARES = (Y - CENTRE) ** 2


def area_over_all_orders(losses, doubts):
    """The mean area over every order in which no row comes before a surer one."""
    orders = np.array(list(itertools.permutations(range(len(losses)))))
    allowed = orders[(np.diff(doubts[orders], axis=1) >= 0).all(axis=1)]
    kept = range(1, len(losses) + 1)
    return np.mean([losses[allowed[:, :k]].mean() for k in kept])


def metrics_of(y, predictive):
    return harness.evaluate(np.arange(len(y)), y, predictive).metrics


def symmetric_quantiles(levels):
    return Quantiles(CENTRE[:, None] + SD[:, None] * stats.norm.ppf(levels), levels)


@pytest.mark.parametrize(
    "predictive",
    [
        Normal(CENTRE, SD),
        Distribution(stats.cauchy(CENTRE, SD)),
        Interval(CENTRE - SD, CENTRE + SD),
        symmetric_quantiles([0.05, 0.5, 0.95]),
        symmetric_quantiles([0.05, 0.95]),
    ],
    ids=["normal", "no moments", "interval", "quantiles", "no median"],
)
def test_aurc_of_numbers_is_the_mean_over_the_orders_of_tied_rows(predictive):
    assert metrics_of(Y, predictive)["aurc"] == pytest.approx(area_over_all_orders(SQUARES, SD))


def test_aurc_of_labels_counts_wrong_ones_in_the_order_of_confidence():
    y = np.array([1, 0, 0, 1, 1, 0, 1])
    p = np.array([0.9, 0.1, 0.9, 0.3, 0.7, 0.6, 0.99])
    wrong = np.array([0, 0, 1, 1, 0, 1, 0])
    expected = area_over_all_orders(wrong, doubts=np.array([10, 10, 10, 30, 30, 40, 1]))
    assert metrics_of(y, Bernoulli(p))["aurc"] == pytest.approx(expected)
    of_three = Categorical(np.column_stack([1 - p, p, np.zeros(7)]))
    assert metrics_of(y, of_three)["aurc"] == pytest.approx(expected)


def test_each_of_several_outputs_has_its_own_aurc():
    covariances = np.array([np.diag([sd**2, 1.0]) for sd in SD])
    predictive = MultivariateNormal(np.column_stack([CENTRE, CENTRE]), covariances)
    metrics = metrics_of(np.column_stack([Y, Y]), predictive)
    assert metrics["aurc[y1]"] == pytest.approx(area_over_all_orders(SQUARES, SD))
    assert metrics["aurc[y2]"] == pytest.approx(SQUARES.mean())
    assert "aurc" not in metrics


def test_a_constant_width_orders_nothing_although_its_ends_round():
    rng = np.random.default_rng(0)
    centre = rng.uniform(0, 1000, 200)
    y = centre + centre / 1000 * rng.normal(size=200)
    ends = np.float32([centre - 0.1, centre + 0.1])
    points = Interval(*ends).summarise(y, 0.9, seed=0).points
    assert len(set(points["predicted width"])) > 1
    assert RiskCoverage.of(points).risks() == pytest.approx(np.mean((y - centre) ** 2), 1e-3)
    halves = [Interval(*ends[:, rows]) for rows in (centre < 500, centre > 520)]
    assert shift_metrics(*halves, {}, {})["shift_auroc"] == 0.5


@pytest.mark.parametrize(
    "predictive",
    [
        Interval(CENTRE, np.full(7, np.inf)),
        Quantiles(CENTRE, [0.5]),
        symmetric_quantiles([0.6, 0.9]),
    ],
    ids=["one end", "no spread", "no centre"],
)
def test_a_form_without_a_centre_or_a_spread_has_no_aurc(predictive):
    assert "aurc" not in metrics_of(Y, predictive)


def test_aurc_has_no_terms_by_row_to_give_an_error_or_a_paired_test():
    evaluation = harness.evaluate(np.arange(7), Y, Normal(CENTRE, SD))
    other = harness.evaluate(np.arange(7), Y, Normal(CENTRE, SD[::-1]))
    assert "aurc" not in str(harness.compare(evaluation, other)).lower()
    assert "aurc" not in evaluation.regions.columns


def by_scikit_learn(ordinary, shifted):
    is_shifted = np.r_[np.zeros(len(ordinary)), np.ones(len(shifted))]
    return roc_auc_score(is_shifted, np.r_[ordinary, shifted])


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_shift_auroc_is_scikit_learns_with_ties(decimals):
    rng = np.random.default_rng(decimals)
    ordinary = rng.exponential(1, 80).round(decimals)
    shifted = rng.exponential(2, 50).round(decimals)
    assert shift_auroc(ordinary, shifted) == pytest.approx(by_scikit_learn(ordinary, shifted))


def test_shift_auroc_of_several_outputs_does_not_depend_on_their_units():
    ordinary, shifted = np.random.default_rng(0).exponential(size=(2, 50, 2))
    units = np.array([1, 1e6])
    assert shift_auroc(ordinary * units, shifted * units) == shift_auroc(ordinary, shifted)


def test_shift_auroc_takes_the_epistemic_part_where_there_is_one_and_says_so():
    sets = Normal(np.zeros(2), 2.0), Normal(np.zeros(3), 1.0)
    parts = {"epistemic": np.full(2, 0.1)}, {"epistemic": np.full(3, 0.5)}
    assert shift_metrics(*sets, *parts) == {
        "shift_auroc": 1,
        "shift_auroc_of_total": 0,
        "shift_auroc_is_epistemic": 1,
    }
    assert set(shift_metrics(*sets, {}, {}).values()) == {0}


def test_the_total_is_the_entropy_of_labels_and_the_width_of_an_interval():
    p = np.random.default_rng(0).dirichlet(np.ones(4), (2, 30))
    expected = by_scikit_learn(*stats.entropy(p, axis=2))
    assert shift_metrics(*map(Categorical, p), {}, {})["shift_auroc"] == pytest.approx(expected)

    ordinary = Interval([0, 0], [1, 3])
    shifted = Interval([0, 0], [2, np.inf])
    assert shift_metrics(ordinary, shifted, {}, {})["shift_auroc"] == 0.75
    medians = Quantiles([1.0, 2.0], [0.5])
    assert shift_metrics(medians, medians, {}, {}) == {}
