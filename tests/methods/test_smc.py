"""Tempered SMC, against closed forms of the evidence and of the modes' weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import harness
from benchmarks.smc import conjugate_regression, with_seed
from harness import InputError, Model, Problem, Unsupported
from harness.core.batches import for_each
from harness.core.density import Data
from harness.core.search.mode import mode_at
from harness.core.search.survey import Survey, survey_modes
from methods import smc
from methods._shared.tempering.diagnosis import Island, diagnosed_fit
from methods._shared.tempering.reference import reference_around
from tests.methods import _conjugate
from tests.methods._problems import wave


def bare(log_density, size, seed=0):
    return Problem(model=Model.from_log_density(log_density, size), seed=seed)


def test_the_evidence_of_a_conjugate_network():
    case = conjugate_regression(inputs=1, rows=20)
    fit = harness.fit("smc", case.problem)
    assert fit.converged
    assert abs(case.errors(fit)["log evidence"]) < 0.3
    exact = harness.fit("linear", case.problem).weights
    assert (np.abs(fit.weights.mean(axis=0) - exact.mean(axis=0)) < 0.1 * exact.std(axis=0)).all()
    assert fit.weights.std(axis=0) == pytest.approx(exact.std(axis=0), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["numpyro", "pyro", "pymc"])
def test_each_library_keeps_the_constants_of_the_evidence(kind):
    if kind == "pymc":
        pytest.importorskip("pymc")
    design = np.column_stack([np.ones_like(_conjugate.X), _conjugate.X])
    spread = 2 / 3 * (np.eye(len(design)) + 2**2 * design @ design.T)
    exact = stats.multivariate_t(shape=spread, df=6).logpdf(_conjugate.Y)
    problem = Problem(model=_conjugate.make(0, kind=kind).model)
    fit = harness.fit("smc[particles=100]" if kind == "pyro" else "smc", problem)
    assert fit.diagnostics["log_evidence"] == pytest.approx(exact, abs=0.3)


def unlike_modes(theta):
    """It integrates to 1. The mode at 11 is half as wide as that at 0, and has 30% of the mass."""
    near = jnp.log(0.7) - (theta**2).sum() / 2
    far = jnp.log(0.3 / 0.5**2) - ((theta[0] - 11) ** 2 + theta[1] ** 2) / (2 * 0.5**2)
    return jnp.logaddexp(near, far) - jnp.log(2 * jnp.pi)


@pytest.mark.parametrize(("known", "particles", "error"), [(1, 2000, 0.08), (2, 250, 0.04)])
def test_modes_get_their_weights_whether_or_not_they_were_known(
    monkeypatch, known, particles, error
):
    problem = bare(unlike_modes, 2)
    tops = [np.array([0.0, 0.0]), np.array([11.0, 0.0])]
    modes = tuple(mode_at(problem, top) for top in tops[:known])
    monkeypatch.setattr(smc, "survey_modes", lambda problem: Survey(problem, modes))
    fit = smc.fit(problem, particles=particles)
    assert np.mean(fit.weights[:, 0] > 7) == pytest.approx(0.3, abs=error)
    assert fit.diagnostics["log_evidence"] == pytest.approx(0, abs=0.15)


def test_a_reference_that_is_far_too_narrow_is_replaced():
    """The curvature at this kink suggests an sd of 0.003, where it is 1.4."""
    problem = bare(lambda theta: -jnp.sqrt(theta**2 + 1e-10).sum(), 2)
    assert np.abs(survey_modes(problem).heaviest.root).max() < 0.01
    fit = harness.fit("smc", problem)
    assert fit.weights.std(axis=0) == pytest.approx(2**0.5, rel=0.12)
    assert fit.diagnostics["log_evidence"] == pytest.approx(2 * np.log(2), abs=0.15)


@pytest.mark.slow
def test_particles_without_a_density_count_as_no_mass():
    """Two Gamma(3, 1) variables, whose log density is NaN below 0."""
    fit = harness.fit("smc", bare(lambda theta: (2 * jnp.log(theta) - theta).sum(), 2))
    assert fit.weights.mean(axis=0) == pytest.approx(3, abs=0.2)
    assert fit.diagnostics["log_evidence"] == pytest.approx(2 * np.log(2), abs=0.2)


@pytest.mark.slow
def test_a_posterior_without_a_mode_far_from_the_start(monkeypatch):
    monkeypatch.setattr(smc, "survey_modes", Survey)
    fit = smc.fit(bare(lambda theta: -((theta - 300) ** 4).sum(), 2))
    area, _ = quad(lambda each: np.exp(-(each**4)), -5, 5)
    assert fit.converged
    assert fit.diagnostics["log_evidence"] == pytest.approx(2 * np.log(area), abs=0.2)


@pytest.mark.slow
def test_a_posterior_that_does_not_integrate_is_marked():
    assert not harness.fit("smc", bare(lambda theta: -(theta[0] ** 2) + 0 * theta[1], 2)).converged


@pytest.mark.slow
@pytest.mark.parametrize("task", ["funnel", "eight-schools[centred=true]"])
def test_a_funnel_is_marked_with_its_cure(task):
    problem = harness.problem(task)
    for seed in range(3):
        fit = harness.fit("smc", with_seed(problem, seed))
        assert not fit.converged
        assert "LocScaleReparam(0)" in fit.note


def right_island(rng):
    theta = rng.standard_normal((250, 4, 2))
    return Island(
        theta=theta,
        log_p=-(theta**2).sum(axis=2) / 2,
        acceptance=np.full((250, 4), 0.9),
        diverged=np.zeros((250, 4), bool),
        log_p_on_arrival=-rng.chisquare(2, 250) / 2,
        log_evidence=0.0,
        stages=5,
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda island: {}, ""),
        (lambda island: {"log_evidence": 3.0}, "log evidences differ by 3.0"),
        (lambda island: {"theta": island.theta + 3}, "R-hat"),
        (
            lambda island: {"theta": np.repeat(island.theta[:5, :1], 200, 0).reshape(-1, 4, 2)},
            "ESS",
        ),
        (lambda island: {"acceptance": island.acceptance / 9}, "accepted only 10%"),
        (lambda island: {"diverged": ~island.diverged}, "25% of their last paths diverged"),
        (lambda island: {"log_p_on_arrival": island.log_p_on_arrival - 2}, "drifts"),
    ],
)
def test_one_faulty_island_marks_the_fit(spoil, words):
    rng = np.random.default_rng(0)
    first, *others = [right_island(rng) for _ in range(4)]
    reference = reference_around(rng.standard_normal((100, 2)))
    problem = bare(_standard_normal, 2)
    fit = diagnosed_fit(problem, reference, [first._replace(**spoil(first)), *others])
    assert fit.converged == (not words)
    assert words in fit.note
    assert fit.note.endswith("Raise moves or particles.") == bool(words)
    assert "Use smc" not in fit.note


def _standard_normal(theta):
    return -(theta**2).sum() / 2


@pytest.mark.parametrize("factorises", [False, True])
def test_factorisations_are_not_batched_since_that_can_hang(factorises):
    def function(scale):
        matrix = scale * jnp.eye(3)
        return (jnp.linalg.cholesky(matrix) if factorises else matrix).sum()

    no_data = Data(np.ones(1, bool), ())
    traced = jax.make_jaxpr(lambda scales: for_each(function, scales, no_data))(np.ones(5))
    assert ("[5,3,3]" in str(traced)) != factorises


def test_what_it_refuses():
    with pytest.raises(Unsupported, match="152 parameters would take too long"):
        harness.fit("smc", wave())
    with pytest.raises(InputError, match="at least 2 islands"):
        harness.fit("smc[islands=1]", wave())


@pytest.mark.slow
def test_a_run_stores_the_evidence(workspace, without_figures):
    results = harness.run("smc", "banana", repeats=1, jobs=1, progress=False)
    (log_evidence,) = results.metrics.query("metric == 'log_evidence'")["value"]
    assert log_evidence == pytest.approx(0, abs=0.3)  # the model has no data
