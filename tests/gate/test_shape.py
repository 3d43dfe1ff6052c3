"""The repair mends skew and tails, and keeps to the target's range."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness.cli import app
from harness.predictives import Reshaped
from harness.stats.dependence import Dependence
from harness.workflows.gate.building.repair_trial import RepairTrial

ROWS = 2000
LEVELS = np.array([0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995])
SKEWED = stats.lognorm(0.6)
MEAN, SD = SKEWED.mean(), SKEWED.std()
HEAVY = stats.t(3, scale=SD / np.sqrt(3), loc=MEAN)
# Each has the right mean and sd, so that only its shape is wrong.
FORMS = {
    "normal": lambda n: harness.Normal(np.full(n, MEAN), SD),
    "mixture": lambda n: harness.NormalMixture(
        np.tile(MEAN + SD * np.r_[-0.6, 0.6], (n, 1)), 0.8 * SD
    ),
    "distribution": lambda n: harness.Distribution(stats.logistic(np.full(n, MEAN), SD / 1.8138)),
    "draws": lambda n: harness.Samples(np.random.default_rng(n).normal(MEAN, SD, (n, 300))),
}
normal = FORMS["normal"]


def gate_of(y, predictive, **options):
    return harness.evaluate(None, y, predictive).gate(**options)


def assert_right_at_every_level(shares_below, rows=ROWS):
    """Within 3.5 standard errors of the rows that made the gate."""
    errors = np.abs(shares_below - LEVELS) / np.sqrt(LEVELS * (1 - LEVELS) / rows)
    assert errors.max() < 3.5


@pytest.fixture(scope="module")
def skewed_gate():
    return gate_of(SKEWED.rvs(ROWS, np.random.default_rng(0)), normal(ROWS))


@pytest.mark.parametrize(
    ("form", "truth"), [*((form, SKEWED) for form in FORMS), ("normal", HEAVY), ("draws", HEAVY)]
)
def test_a_fault_of_shape_alone_is_mended_at_every_level(form, truth):
    gate = gate_of(truth.rvs(ROWS, np.random.default_rng(1)), FORMS[form](ROWS))
    repaired = gate.repair(None, FORMS[form](200))
    assert_right_at_every_level(truth.cdf(repaired.quantile(LEVELS)).mean(axis=0))
    assert "mends the skew and the tails" in repr(gate)
    assert isinstance(repaired, harness.Samples if form == "draws" else Reshaped)


def test_the_repair_is_nearly_the_truth_and_can_be_evaluated_and_compared(skewed_gate):
    y = SKEWED.rvs(5000, np.random.default_rng(2))
    repaired = skewed_gate.repair(None, normal(5000))
    result = harness.evaluate(None, y, repaired)
    assert result.verdict == "trusted"
    assert result.metrics["nll"] == pytest.approx(-SKEWED.logpdf(y).mean(), abs=0.015)
    assert harness.compare(harness.evaluate(None, y, normal(5000)), result).verdict == "better"
    assert repaired.mean == pytest.approx(MEAN, rel=0.04)
    assert repaired.sd == pytest.approx(SD, rel=0.12)
    assert repaired.quantile(1e-12).min() >= 0


def test_a_saved_gate_mends_alike(skewed_gate, tmp_path):
    skewed_gate.save(tmp_path / "skewed.gate")
    repaired = harness.Gate.load(tmp_path / "skewed.gate").repair(None, normal(3))
    assert repaired.digest() == skewed_gate.repair(None, normal(3)).digest()


def test_the_repaired_predictions_can_get_a_gate_of_their_own(skewed_gate):
    wider = stats.lognorm(0.9)
    first = skewed_gate.repair(None, normal(ROWS))
    second = gate_of(wider.rvs(ROWS, np.random.default_rng(3)), first).repair(None, first.take([0]))
    assert_right_at_every_level(wider.cdf(second.quantile(LEVELS)[0]))


def test_normal_errors_stay_a_normal():
    y = np.random.default_rng(0).normal(MEAN + 1, 2 * SD, ROWS)
    assert type(gate_of(y, normal(ROWS)).repair(None, normal(1))) is harness.Normal


def test_counts_stay_counts_and_gain_their_extra_zeros():
    rng = np.random.default_rng(0)
    y = rng.poisson(6, ROWS) * (rng.random(ROWS) > 0.25)
    gate = gate_of(y, harness.Distribution(stats.poisson(np.full(ROWS, 4.5))))
    repaired = gate.repair(None, harness.Distribution(stats.poisson(np.full(12, 4.5))))
    counts = np.arange(12)
    assert repaired.cdf(counts) == pytest.approx(np.mean(y[:, None] <= counts, axis=0), abs=0.02)
    assert not (repaired.quantile(LEVELS) % 1).any()
    assert repaired.mean == pytest.approx(4.5, rel=0.05)


def test_a_target_with_exact_zeros_gets_their_probability():
    def rows(seed):
        rng = np.random.default_rng(seed)
        return rng.gamma(2, 1, ROWS) * (rng.random(ROWS) > 0.4)

    repaired = gate_of(rows(0), normal(ROWS)).repair(None, normal(ROWS))
    assert repaired.cdf(0) == pytest.approx(0.4, abs=0.04)
    assert repaired.cdf(2) == pytest.approx(0.4 + 0.6 * stats.gamma.cdf(2, 2), abs=0.04)
    new = harness.evaluate(None, rows(1), repaired)
    assert new.verdict != "rejected"
    # The probability of a zero cannot be set against a density.
    comparison = harness.compare(harness.evaluate(None, rows(1), normal(ROWS)), new)
    assert comparison.verdict == "better"
    assert "nll" not in comparison.metrics.to_string().lower()


def test_several_outputs_each_get_their_shape_and_keep_their_correlation():
    def rows(seed):
        z = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], ROWS)
        return pd.DataFrame({"a": np.exp(0.6 * z[:, 0]), "b": z[:, 1]})

    means = pd.DataFrame({"a": np.full(ROWS, MEAN), "b": 0.0})
    gate = gate_of(rows(0), harness.MultivariateNormal(means, np.diag([SD**2, 1])))
    swapped = harness.MultivariateNormal(means[["b", "a"]], np.diag([1, SD**2]))
    repaired = gate.repair(None, swapped)
    of_b, of_a = repaired.quantile(LEVELS)[0]
    assert_right_at_every_level(SKEWED.cdf(of_a))
    assert_right_at_every_level(stats.norm.cdf(of_b))
    assert repaired.take([0]).cov[0, 0, 1] == pytest.approx(
        0.36 * MEAN, rel=0.12
    )  # by Stein's lemma

    fresh = rows(1)
    copula = stats.multivariate_normal([0, 0], [[0.36, 0.36], [0.36, 1]])
    log_a = np.log(fresh.a)
    true_nll = np.mean(log_a - copula.logpdf(np.column_stack([log_a, fresh.b])))
    assert harness.evaluate(None, fresh, repaired).metrics["nll"] == pytest.approx(
        true_nll, abs=0.025
    )


BOUNDED = FORMS | {
    "interval": lambda n: harness.Interval(np.full(n, -1.0), np.full(n, 3.0)),
    "quantiles": lambda n: harness.Quantiles(np.tile([-1.0, 3.0], (n, 1)), [0.05, 0.95]),
}


@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize("form", BOUNDED)
def test_no_quantile_leaves_the_range_even_where_nothing_is_mended(form, rows):
    y = np.random.default_rng(0).beta(0.5, 0.5, rows) * 2
    levels = [0.05, 0.95] if form in ("interval", "quantiles") else [1e-6, 1 - 1e-6]
    given = BOUNDED[form](5)
    for target_range, high in ((None, np.inf), ((0, 2), 2)):
        gate = gate_of(y, BOUNDED[form](rows), target_range=target_range)
        quantiles = gate.repair(None, given).take([1, 2]).quantile(levels)
        served = gate.predict(None, given, levels).filter(regex="^(q|low|high)").to_numpy()
        assert min(quantiles.min(), served.min()) >= 0
        assert max(quantiles.max(), served.max()) <= high


def test_a_target_that_is_negative_after_all_is_scored_with_a_warning(skewed_gate):
    y = np.r_[-0.2, SKEWED.rvs(999, np.random.default_rng(0))]
    with pytest.warns(UserWarning, match=r"at least 0, but it is not in 1 row.*target_range"):
        result = harness.evaluate(None, y, skewed_gate.repair(None, normal(1000)))
    assert np.isfinite(result.metrics["nll"])
    assert "No repaired quantile is negative" in repr(skewed_gate)

    lifted = gate_of(y[1:], normal(999), target_range=(None, None))
    assert lifted.repair(None, normal(1)).quantile(1e-12) < 0


@pytest.mark.parametrize(
    ("target_range", "message"),
    [
        ((0, 1), "between 0 and 1, but it is not in 1 row, such as 1.5"),
        ((2, 0), "from low to high"),
        ((np.nan, 2), "from low to high"),
        (0, r"must be \(low, high\)"),
        (("0", None), r"must be \(low, high\)"),
        ({"other": (0, None)}, "names 'other'"),
    ],
)
def test_a_wrong_range_is_refused(target_range, message):
    with pytest.raises(harness.InputError, match=message):
        gate_of([0.5, 1.5, 1], normal(3), target_range=target_range)


def test_angles_that_were_never_negative_may_wrap_below_0():
    y = np.random.default_rng(0).laplace(0, 0.3, 250) % (2 * np.pi)
    given = harness.Distribution(stats.vonmises(2, np.zeros(250)))
    repaired = gate_of(y, given).repair(None, given)
    assert repaired.quantile(0.05) == pytest.approx(0.3 * np.log(0.1), abs=0.2)


def test_zeros_that_a_distribution_rules_out_do_not_bar_its_repair():
    rng = np.random.default_rng(0)
    y = SKEWED.rvs(250, rng) * (rng.random(250) > 0.3)
    given = harness.Distribution(stats.gamma(np.full(250, 2.0)))
    assert gate_of(y, given).repair(None, given).quantile(0.15) == pytest.approx(0, abs=1e-3)


def test_a_small_rise_of_the_crps_does_not_bar_a_repair_that_gains():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.01, ROWS)

    def worsened(rise):
        before = {"nll": np.ones(ROWS), "crps": np.ones(ROWS)}
        after = {"nll": 0.9 + noise, "crps": 1 + rise + noise}
        return RepairTrial(before, after, ["nll", "crps"], Dependence(), False).worsened()

    assert worsened(0.005) is None
    assert worsened(0.02) == "crps"


def test_classes_have_no_range():
    with pytest.raises(harness.InputError, match="Classes have no range"):
        gate_of([0, 1], harness.Bernoulli([0.5, 0.5]), target_range=(0, 1))


def test_the_range_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    y = SKEWED.rvs(200, np.random.default_rng(0)) - 1
    pd.DataFrame({"y": y, "mean": MEAN - 1, "sd": SD}).to_csv("rows.csv", index=False)
    evaluate = ["evaluate", "rows.csv", "--target", "y", "--mean", "mean", "--sd", "sd"]
    for wrong, message in (
        (["--target-range", "-1,"], "Add --gate"),
        (["--gate", "a.gate", "--target-range", "0"], "takes LOW,HIGH"),
        (["--gate", "a.gate", "--target-range", "0,"], "is at least 0, but it is not"),
    ):
        with pytest.raises(harness.InputError, match=message):
            app([*evaluate, *wrong, "--out", "out"], standalone_mode=False)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]

    app(
        [*evaluate, "--gate", "a.gate", "--target-range", "-1,", "--out", "out"],
        standalone_mode=False,
    )
    capsys.readouterr()
    app(["lookup", "a.gate", "rows.csv", "--repair", "--levels", "1e-12"], standalone_mode=False)
    (tmp_path / "served.csv").write_text(capsys.readouterr().out)
    assert pd.read_csv("served.csv").filter(like="repaired_q").to_numpy() == pytest.approx(-1)
