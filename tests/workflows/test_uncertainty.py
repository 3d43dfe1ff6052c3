"""Which fits get the two parts of their uncertainty, and what a run keeps of them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

import harness
from harness import Bernoulli, Categorical, Fit, InputError, Model, Normal, NormalMixture
from harness.core.scaling import Scaling
from harness.execution.fits.fitting import checked_prediction
from harness.execution.fits.uncertainty import uncertainty_at
from harness.results.storage.folder import RunFolder

X = np.linspace(0.1, 2, 30)[:, None]
LINE = Model(inputs=1)
LABELS = Model(inputs=1, output="sigmoid", likelihood="bernoulli")
SLOPES = np.array([-1.0, 0.0, 0.5, 2.0])


def parts_of(fit, model=LINE, x=X):
    predictive = checked_prediction(fit.predict, x, model)
    return uncertainty_at(fit, x, predictive, model, Scaling(), seed=0)


def standard_slope(x):
    """y = w x + noise, where both are standard normal."""
    return Normal(np.zeros(len(x)), np.sqrt(x[:, 0] ** 2 + 1))


def draw_slopes(x, n, rng):
    return x * rng.standard_normal(n)


def members(x):
    return NormalMixture(x * SLOPES, 0.1 * x)


def test_sample_mean_gives_parts_within_their_monte_carlo_error_that_add_up():
    parts = parts_of(Fit(predict=standard_slope, sample_mean=draw_slopes))
    assert parts["epistemic"] == pytest.approx(X[:, 0] ** 2, rel=0.1)
    assert parts["epistemic"] + parts["aleatoric"] == pytest.approx(X[:, 0] ** 2 + 1)


def test_noise_that_is_lost_in_that_error_is_unknown_and_not_guessed():
    parts = parts_of(
        Fit(predict=standard_slope, sample_mean=draw_slopes), x=np.array([[1], [99.0]])
    )
    assert parts["epistemic"] == pytest.approx([1, 99**2], rel=0.1)
    assert np.isnan(parts["aleatoric"]).tolist() == [False, True]


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_extreme_units_survive_storing(unit):
    fit = Fit.from_draws(LINE, np.column_stack([np.zeros(4), SLOPES, np.zeros(4)]))
    parts = uncertainty_at(fit, X, fit.predict(X), LINE, Scaling(y_scale=unit), seed=0)
    assert parts["aleatoric"] / unit**2 == pytest.approx(1)


def test_a_mixture_is_split_exactly_where_sample_mean_shows_its_components_to_be_draws():
    fit = Fit(predict=members, sample_mean=lambda x, n, rng: x * rng.choice(SLOPES, n))
    parts = parts_of(fit)
    assert parts["epistemic"] == pytest.approx(X[:, 0] ** 2 * SLOPES.var())
    assert parts["aleatoric"] == pytest.approx((0.1 * X[:, 0]) ** 2)


def test_weights_alone_give_parts():
    weights = np.column_stack([np.zeros(4), SLOPES])
    assert parts_of(Fit(predict=members, weights=weights))["aleatoric"] == pytest.approx(
        (0.1 * X[:, 0]) ** 2
    )


@pytest.mark.parametrize(
    "fit",
    [
        Fit(predict=standard_slope),
        Fit(predict=members),
        Fit(predict=members, sample_mean=lambda x, n, rng: x * np.full(n, SLOPES.mean())),
        Fit(predict=standard_slope, sample_mean=lambda x, n, rng: 5 * draw_slopes(x, n, rng)),
        Fit(predict=standard_slope, sample_mean=lambda x, n, rng: 3 + draw_slopes(x, n, rng)),
        Fit(predict=members, weights=np.column_stack([np.zeros(4), SLOPES]), own_model=True),
        Fit(predict=lambda x: harness.Interval(-x, x), sample_mean=draw_slopes),
        Fit.from_draws(LINE, np.zeros((1, 3))),
        Fit(predict=standard_slope, sample_mean=lambda x, n, rng: x * np.full(n, np.inf)),
    ],
    ids=[
        "a total",
        "a mixture density",
        "a mixture density with its mean",
        "draws wider than the total",
        "draws around another mean",
        "another model's weights",
        "no variance",
        "a point estimate",
        "no mean",
    ],
)
def test_nothing_is_guessed(fit):
    assert parts_of(fit) == {}


def test_stated_parts_are_passed_over_once_predict_no_longer_matches_them():
    stated = Fit(predict=standard_slope, uncertainty=lambda x: (x[:, 0] ** 2, np.ones(len(x))))
    assert parts_of(stated)["aleatoric"].tolist() == [1] * len(X)
    assert parts_of(replace(stated, predict=lambda x: Normal(np.zeros(len(x)), 9))) == {}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"uncertainty": lambda x: x[:, 0]}, r"the pair \(epistemic, aleatoric\)"),
        ({"uncertainty": lambda x: (-x[:, 0], x[:, 0])}, "epistemic part must be 0 or more"),
        ({"sample_mean": lambda x, n, rng: draw_slopes(x, n, rng).T}, "must return shape"),
    ],
)
def test_a_wrong_result_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        parts_of(Fit(predict=standard_slope, **fields))


def test_draws_of_probabilities_give_the_mutual_information():
    def draws(x):
        return softmax(x[:, :, None] * np.outer([0, 1, -2], SLOPES), axis=1)

    model = Model(inputs=1, outputs=3, likelihood="categorical")
    parts = parts_of(Fit(predict=lambda x: Categorical(draws(x))), model)
    mean_kl = stats.entropy(draws(X), draws(X).mean(axis=2, keepdims=True), axis=1).mean(axis=1)
    assert parts["epistemic"] == pytest.approx(mean_kl)
    assert parts_of(Fit(predict=lambda x: Categorical(draws(x).mean(axis=2))), model) == {}


def test_sample_mean_of_labels_gives_parts_that_add_up_to_the_entropy():
    fit = Fit(
        predict=lambda x: Bernoulli(np.full(len(x), 0.5)),
        sample_mean=lambda x, n, rng: expit(draw_slopes(x, n, rng)),
    )
    parts = parts_of(fit, LABELS)
    expected = stats.norm.expect(lambda w: stats.bernoulli.entropy(expit(2 * w)), lb=-8, ub=8)
    assert parts["aleatoric"][-1] == pytest.approx(expected, rel=0.03)
    assert parts["epistemic"] + parts["aleatoric"] == pytest.approx(np.log(2))


def stored_points(results, method, repeat):
    folder = RunFolder(results.path)
    return folder.points(folder.manifest.tasks[0].label, repeat, method).group("test")


def test_a_run_stores_them_in_the_targets_units_pooled_too_and_the_cache_keeps_them(run):
    fresh = run("linear", "diabetes", repeats=2, out="fresh", debug=False)
    cached = run("linear", "diabetes", repeats=2, out="cached", debug=False)
    assert cached.fits["cached"].all()
    for repeat in (0, None):
        points = stored_points(fresh, "linear", repeat)
        assert points["aleatoric"].min() > 40**2  # the target's sd is 77
        assert points["epistemic"] + points["aleatoric"] == pytest.approx(points["sd"] ** 2)
        assert (stored_points(cached, "linear", repeat)["epistemic"] == points["epistemic"]).all()


def test_a_pooled_map_of_several_outputs_keeps_them_and_its_figure_is_drawn(run, workspace):
    x = np.random.default_rng(0).normal(size=(100, 3))
    np.savetxt("t.csv", x * [1, 1, 100], delimiter=",", header="x,a,b", comments="")
    results = run("linear", None, data="t.csv", target=["a", "b"], repeats=2)
    points = stored_points(results, "linear", None)
    assert points["epistemic:1"] + points["aleatoric:1"] == pytest.approx(points["sd:1"] ** 2)
    assert [axes.get_title() for axes in results.plot("risk-coverage").axes] == ["a", "b"]


def test_an_evaluations_figure_shows_its_curve_beside_the_best_and_a_random_order():
    errors = np.arange(1.0, 101)
    surest_where_worst = Normal(np.zeros(100), 1 / errors)
    (axes,) = harness.evaluate(None, errors, surest_where_worst).plot("risk-coverage").axes
    best, own, random = (np.interp(0.5, *line.get_data()) for line in axes.lines)
    assert best == pytest.approx(np.mean(errors[:50] ** 2))
    assert own == pytest.approx(np.mean(errors[50:] ** 2))
    assert random == pytest.approx(np.mean(errors**2))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["Poisson", "Cauchy"])
def test_a_programs_parts_are_its_own_moments_where_it_has_any(family):
    import numpyro
    from numpyro import distributions

    def program(x, y=None):
        slope = numpyro.sample("slope", distributions.LogNormal())
        with numpyro.plate("rows", len(x)):
            numpyro.sample("y", getattr(distributions, family)(slope * x[:, 0]), obs=y)

    model = harness.Problem(x=X, y=np.ones(len(X)), model=Model.from_numpyro(program)).model
    parts = parts_of(Fit.from_draws(model, SLOPES[:, None]), model)
    if family == "Cauchy":
        assert parts == {}
    else:
        assert parts["epistemic"] == pytest.approx(X[:, 0] ** 2 * np.exp(SLOPES).var())
        assert parts["aleatoric"] == pytest.approx(X[:, 0] * np.exp(SLOPES).mean())
