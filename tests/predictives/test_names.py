"""Where a prediction's columns carry names, the names decide."""

import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose

from harness import (
    Bernoulli,
    Categorical,
    InputError,
    Interval,
    MultivariateNormal,
    Normal,
    NormalMixture,
    Quantiles,
    Samples,
    evaluate,
)

ROWS = 200
RNG = np.random.default_rng(0)
ANIMALS = ["ant", "bee", "cat"]
P = RNG.dirichlet([1, 2, 4], ROWS)
POSITIONS = (P.cumsum(axis=1) < RNG.random((ROWS, 1))).sum(axis=1)
LABELS = np.array(ANIMALS)[POSITIONS]
GASES = pd.DataFrame(RNG.normal([0, 100], [3, 30], (ROWS, 2)), columns=["NO2", "CO"])
MEANS = pd.DataFrame({"NO2": np.zeros(ROWS), "CO": 100.0})
COV = pd.DataFrame(np.diag([1.0, 100]), index=MEANS.columns, columns=MEANS.columns)


def backwards(frame):
    return frame[frame.columns[::-1]]


def table(columns):
    return pd.DataFrame(P, columns=columns)


@pytest.mark.parametrize(
    ("y", "make"),
    [
        (LABELS, lambda: Categorical(backwards(table(ANIMALS)))),
        (LABELS, lambda: Categorical(backwards(table(ANIMALS)), classes=ANIMALS)),
        (LABELS, lambda: Categorical(backwards(table(ANIMALS).add_prefix("p_")))),
        (LABELS, lambda: Categorical(backwards(table(["P(Ant)", "P(Bee)", "P(Cat)"])), ANIMALS)),
        (LABELS, lambda: Categorical(table(["p0", "p1", "p2"]), classes=ANIMALS)),
        (LABELS, lambda: Categorical(pd.DataFrame(P[:, ::-1]), classes=ANIMALS[::-1])),
        (LABELS, lambda: Categorical(xarray.DataArray(backwards(table(ANIMALS))))),
        (POSITIONS, lambda: Categorical(backwards(pd.DataFrame(P)))),
        (POSITIONS * 1.0, lambda: Categorical(backwards(table(["p_0", "p_1", "p_2"])))),
        (POSITIONS, lambda: Categorical(table(ANIMALS))),
        (backwards(pd.get_dummies(LABELS, prefix="is")), lambda: Categorical(P, ANIMALS)),
        (pd.get_dummies(LABELS), lambda: Categorical(P)),
    ],
)
def test_classes_are_matched_by_name(y, make):
    expected = -np.log(P[np.arange(ROWS), POSITIONS]).mean()
    assert evaluate(None, y, make()).metrics["nll"] == pytest.approx(expected)


def test_a_reference_and_a_methods_classes_are_matched_by_name():
    reference = Categorical(P[:, ::-1], ANIMALS[::-1])
    found = evaluate(None, LABELS, Categorical(P, ANIMALS), reference=reference).metrics
    assert found["wasserstein_reference"] == pytest.approx(0)
    for columns in (ANIMALS, [0, 1, 2]):
        assert_allclose(Categorical(backwards(table(columns))).for_classes(ANIMALS).p, P)


def test_outputs_are_matched_by_name():
    expected = evaluate(None, GASES, MultivariateNormal(MEANS.to_numpy(), COV.to_numpy())).metrics
    turned = COV.iloc[::-1, ::-1]
    for mean, cov in [
        (backwards(MEANS), COV),
        (backwards(MEANS).add_suffix("_mean"), turned.to_numpy()),
        (MEANS.set_axis(["m1", "m2"], axis=1), COV.to_numpy()),
    ]:
        assert evaluate(None, GASES, MultivariateNormal(mean, cov)).metrics == expected
    draws = RNG.normal([0, 100], 1, (20, ROWS, 2))
    named = xarray.DataArray(draws, {"gas": ["NO2", "CO"]}, ("draw", "row", "gas"))
    in_order = evaluate(None, GASES, Samples(draws.transpose(1, 2, 0))).metrics
    turned_draws = Samples(named.sel(gas=["CO", "NO2"]))
    assert evaluate(None, xarray.DataArray(GASES), turned_draws).metrics == pytest.approx(in_order)


def test_levels_and_components_are_matched_by_name():
    frame = pd.DataFrame({"q95": [3.0], "q05": [1.0], "q50": [2.0]})
    by_xarray = xarray.DataArray([[1.0, 2, 3]], dims=("row", "draw")).quantile([1, 0.5], "draw")
    for values, levels in [
        (frame, [0.05, 0.5, 0.95]),
        (frame.set_axis([0.95, 0.05, 0.5], axis=1), [0.5, 0.95, 0.05]),
        (frame.set_axis(["high", "low", "middle"], axis=1), [0.95, 0.05, 0.5]),
        (by_xarray.assign_coords(quantile=[0.9, 0.5]), [0.5, 0.9]),
    ]:
        quantiles = Quantiles(values, levels)
        assert (quantiles.values[0, -1], quantiles.crossed_rows) == (3, 0)
    ends = pd.DataFrame({"lower_95": [0.0], "upper_95": [1.0]})
    assert Interval(ends.lower_95, ends.upper_95).level == 0.95
    assert NormalMixture(frame, backwards(frame)).sd.tolist() == [[3, 1, 2]]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Categorical(table(ANIMALS), ["ant", "bee", "dog"]), "'cat', but .* 'dog'"),
        (
            lambda: evaluate(None, LABELS, Categorical(table(["ant", "bee", "dog"]))),
            "'dog', but .* 'cat'",
        ),
        (lambda: evaluate(None, POSITIONS, Categorical(table([1, 2, 3]))), "'3', but .* '0'"),
        (
            lambda: evaluate(
                None, GASES.rename(columns={"CO": "O3"}), MultivariateNormal(MEANS, COV)
            ),
            "'NO2', 'CO', but .* 'NO2', 'O3'",
        ),
        (
            lambda: evaluate(None, ["no", "yes"], Bernoulli(pd.Series([0.9, 0.2], name="p_no"))),
            "class 'no', not of 'yes'",
        ),
        (lambda: Samples(pd.DataFrame({"q10": [0, 1], "q90": [2, 3]})), "'q90' are quantiles"),
        (lambda: Quantiles(table(["q10", "q50", "q90"]), [0.05, 0.5, 0.95]), "'q90', but .* 0.95"),
        (
            lambda: Interval(pd.Series([0], name="lo_95"), pd.Series([1], name="hi_95"), 0.9),
            "95% .* 90%",
        ),
        (
            lambda: evaluate(None, GASES.CO, Normal(xarray.DataArray(MEANS.CO[::-1]), 1)),
            "another order",
        ),
    ],
)
def test_a_mismatch_is_refused_with_both_lists(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_a_gate_matches_outputs_by_name_and_repairs_them_in_the_callers_order():
    gate = evaluate(None, GASES, MultivariateNormal(MEANS.to_numpy(), COV.to_numpy())).gate()
    given, turned = MultivariateNormal(MEANS, COV), MultivariateNormal(backwards(MEANS), COV)
    pd.testing.assert_frame_equal(gate.lookup(None, turned), gate.lookup(None, given))
    repaired, repaired_turned = gate.repair(None, given), gate.repair(None, turned)
    assert repaired.cov[0, 1, 1] > 500
    assert_allclose(repaired_turned.cov[:, ::-1, ::-1], repaired.cov)
    assert evaluate(None, GASES, repaired_turned).metrics == evaluate(None, GASES, repaired).metrics
    with pytest.raises(InputError, match="'NO2', 'O3', but the gate's outputs are 'NO2', 'CO'"):
        gate.lookup(None, MultivariateNormal(MEANS.rename(columns={"CO": "O3"}), np.eye(2)))


@pytest.mark.parametrize("y", [LABELS, POSITIONS])
def test_a_gate_matches_classes_by_name(y):
    sharp = table(ANIMALS).add_prefix("p_") ** 4
    sharp = sharp.div(sharp.sum(axis=1), axis=0)
    gate = evaluate(None, y, Categorical(sharp)).gate()
    given, turned = Categorical(sharp), Categorical(backwards(sharp))
    pd.testing.assert_frame_equal(gate.lookup(None, turned), gate.lookup(None, given))
    repaired = gate.repair(None, turned)
    assert repaired.classes == ["p_cat", "p_bee", "p_ant"]
    assert np.abs(repaired.p[:, ::-1] - P).mean() < 0.06
