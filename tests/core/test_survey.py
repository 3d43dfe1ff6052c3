import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

from harness import Fit, Model, Problem
from harness.core.search.mode import mode_at
from harness.core.search.starts import spread_starts
from harness.core.search.survey import survey_modes
from methods._shared.compilation.ascent import quick_survey


def mixture(weight, centres=(-6.0, 6.0), sds=(1.0, 1.0)):
    """Two normals in theta[0], the first of this weight, and a standard normal in theta[1]."""

    def log_density(theta):
        first = np.log(weight / sds[0]) - ((theta[0] - centres[0]) / sds[0]) ** 2 / 2
        second = np.log((1 - weight) / sds[1]) - ((theta[0] - centres[1]) / sds[1]) ** 2 / 2
        return jnp.logaddexp(first, second) - theta[1] ** 2 / 2 - np.log(2 * np.pi)

    return Problem(model=Model.from_log_density(log_density, 2))


def fit_around(problem, centres):
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((2000, 2))
    draws[:, 0] += rng.choice(centres, 2000)
    return Fit.from_draws(problem.model, draws)


@pytest.mark.parametrize("survey", [survey_modes, quick_survey])
def test_both_modes_are_found_and_ordered_by_mass_not_height(survey):
    heavy, light = survey(mixture(0.3, centres=(-3.0, 12.0), sds=(0.5, 2.0))).modes
    assert light.log_density > heavy.log_density
    assert heavy.theta == pytest.approx([12, 0], abs=1e-3)
    assert heavy.root @ heavy.root.T == pytest.approx(np.diag([4, 1]), abs=1e-4)
    assert np.exp([heavy.log_mass, light.log_mass]) == pytest.approx([0.7, 0.3], abs=1e-4)


def test_draws_that_miss_a_mode_are_marked_with_its_share():
    problem = mixture(0.3)
    survey = survey_modes(problem)
    assert survey.checked(fit_around(problem, [-6, 6])).converged
    for centre, percent in [(6, 30), (-6, 70)]:
        checked = survey.checked(fit_around(problem, [centre]))
        assert not checked.converged
        stated = int(checked.note.split("about ")[1].split("%")[0])
        assert stated == pytest.approx(percent, abs=4)
        assert "Use smc" in checked.note


def test_a_mode_of_no_mass_may_be_missed_and_gets_no_start():
    problem = mixture(1e-4)
    survey = survey_modes(problem)
    assert len(survey.modes) == 2
    assert survey.checked(fit_around(problem, [6])).converged
    assert "nearly all" in survey.checked(fit_around(problem, [-6])).note
    assert np.all(spread_starts(survey, 8, np.random.default_rng(0))[:, 0] > 0)


def test_chains_start_in_every_main_mode():
    starts = spread_starts(survey_modes(mixture(0.3)), 4, np.random.default_rng(0))
    assert np.sign(starts[:, 0]).tolist() == [1, -1, 1, -1]


def test_a_mode_that_no_start_near_zero_reaches_is_mostly_found():
    model = mixture(0.5, centres=(0.0, 10.0)).model
    found = [len(survey_modes(Problem(model=model, seed=seed)).modes) == 2 for seed in range(40)]
    # One of four starts, each with an sd of 10, must lie beyond 5.
    assert np.mean(found) == pytest.approx(1 - norm.cdf(0.5) ** 4, abs=0.2)


def test_the_mode_deep_in_a_funnel_is_no_start():
    def funnel(theta):
        """theta[0] ~ N(0, 2²) is the log variance of nine others. The top lies at −18."""
        spread = jnp.sum(theta[1:] ** 2) * jnp.exp(-theta[0])
        return -(theta[0] ** 2) / 8 - 4.5 * theta[0] - spread / 2

    problem = Problem(model=Model.from_log_density(funnel, 10))
    assert mode_at(problem, np.append(-18.0, np.zeros(9))) is not None
    assert quick_survey(problem).heaviest is None


def test_a_network_with_hidden_layers_is_not_searched():
    x = np.linspace(-1, 1, 20)
    assert survey_modes(Problem(x=x, y=x**2, model=Model(inputs=1, hidden=(3,)))).modes == ()
