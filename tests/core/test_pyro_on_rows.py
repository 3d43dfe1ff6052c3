"""A Pyro function of x and y predicts as `pyro.infer.Predictive` does, or is refused."""

import pickle

import cloudpickle
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from pyro.infer import Predictive
from scipy import stats
from scipy.special import entr
from torch import nn

from harness import Fit, InputError, Model, Problem, Task, Unsupported
from harness.execution.fits.value_digest import value_digest
from tests.core._pyro_networks import Net, as_built_in

RNG = np.random.default_rng(0)
X = RNG.normal(size=(24, 2))
NEW = RNG.normal(size=(5, 2))
Y = RNG.normal(size=24)
CODES = np.arange(24.0) % 3


def bound(function, y=Y):
    return Problem(x=X, y=y, model=Model.from_pyro(function)).model


def draws_of(model, count=6):
    return np.random.default_rng(1).normal(0, 0.6, (count, model.n_parameters))


def as_task(function, x_test=NEW, y_test=Y[:5]):
    return Task(model=Model.from_pyro(function), x_train=X, y_train=Y, x_test=x_test, y_test=y_test)


def test_a_module_that_equals_the_built_in_network_has_its_density_and_predictions():
    model = bound(Net(2, (4, 4)))
    network = Model(inputs=2, hidden=(4, 4))
    theta = draws_of(model)
    same = as_built_in(model, theta)
    # The module's priors hold their constants in single precision.
    assert model.log_joint(theta, X, Y) == pytest.approx(network.log_joint(same, X, Y), abs=1e-6)
    assert model.log_prior(theta) == pytest.approx(network.log_prior(same), abs=1e-6)
    for rows in (slice(None), slice(3, 9)):
        expected = network.log_likelihood(same, X[rows], Y[rows])
        assert model.log_likelihood(theta, X[rows], Y[rows]) == pytest.approx(expected)

    ours = Fit.from_draws(model, theta)
    built_in = Fit.from_draws(network, same)
    assert ours.predict(NEW).means == pytest.approx(built_in.predict(NEW).means)
    assert np.array(ours.uncertainty(NEW)) == pytest.approx(np.array(built_in.uncertainty(NEW)))


INPUT_DISTRIBUTIONS = {
    "learned noise": (2, Y, lambda s: dist.Normal(s[:, 0], nn.functional.softplus(s[:, 1]))),
    "heavy tails": (1, Y, lambda s: dist.StudentT(8.0, s[:, 0], 0.5)),
    "counts": (1, CODES, lambda s: dist.Poisson(s[:, 0].exp())),
    "two outputs": (2, X, lambda s: dist.Normal(s, 0.5).to_event(1)),
    "two classes": (1, CODES % 2, lambda s: dist.Bernoulli(logits=s[:, 0])),
    "two by softmax": (2, CODES % 2, lambda s: dist.Categorical(logits=s)),
    "three classes": (3, CODES, lambda s: dist.Categorical(logits=s)),
}


@pytest.mark.parametrize("name", INPUT_DISTRIBUTIONS)
def test_it_predicts_as_pyros_predictive_does(name):
    outputs, y, distribution = INPUT_DISTRIBUTIONS[name]
    net = Net(2, (3,), outputs, distribution)
    model = bound(net, y)
    theta = draws_of(model)
    fit = Fit.from_draws(model, theta)
    parts = fit.uncertainty(NEW)

    # Pyro runs the model once a draw, so the new rows are repeated to get many y from each run.
    copies = 4000
    latents = {
        site: torch.tensor(values).float() for site, values in model.constrain(theta).items()
    }
    pyro.set_rng_seed(0)
    drawn = Predictive(net, latents)(torch.tensor(NEW).float().repeat(copies, 1))["y"].numpy()
    drawn = drawn.reshape(len(theta), copies, len(NEW), *y.shape[1:])

    if model.target_kind.task_kind in ("regression", "several outputs"):
        assert parts.epistemic == pytest.approx(drawn.mean(axis=1).var(axis=0), rel=0.1, abs=0.01)
        assert parts.aleatoric == pytest.approx(drawn.var(axis=1).mean(axis=0), rel=0.08)
        ours = model.predictor.draw(np.tile(theta, (40, 1)), NEW, np.random.default_rng(0))
        errors = (ours.mean(axis=-1) - drawn.mean(axis=(0, 1))) / np.sqrt(parts.aleatoric / 240)
        assert np.abs(errors).max() < 4
        return
    shares = np.stack([(drawn == label).mean(axis=1) for label in np.unique(y)], axis=-1)
    p = fit.predict(NEW).p
    if shares.shape[-1] == 2:
        p = np.column_stack([1 - p.mean(axis=1), p.mean(axis=1)])
    assert p == pytest.approx(shares.mean(axis=0), abs=0.015)
    assert parts.aleatoric == pytest.approx(entr(shares).sum(axis=-1).mean(axis=0), abs=0.015)


def line(x):
    return x @ pyro.sample("w", dist.Normal(0, 1).expand([2]).to_event(1))


def test_another_familys_density_is_the_mixture_over_the_draws():
    def in_a_column(x, y=None):
        column = None if y is None else y[:, None]
        pyro.sample("y", dist.Laplace(line(x)[:, None], 2).to_event(2), obs=column)

    model = bound(in_a_column)
    theta = draws_of(model)
    expected = stats.laplace(NEW @ theta.T, 2).pdf(Y[:5, None]).mean(axis=1)
    predictive = Fit.from_draws(model, theta).predict(NEW)
    assert np.exp(predictive.log_density(np.arange(5), Y[:5])) == pytest.approx(expected)


def masked_by_x(x, y=None):
    mean = line(x)
    with poutine.mask(mask=x[:, 0] > 0), poutine.scale(scale=2.0):
        pyro.sample("y", dist.Normal(mean, 1), obs=y)


def test_a_mask_and_a_scale_change_the_likelihood_and_no_prediction():
    task = as_task(masked_by_x)
    theta = draws_of(task.model)
    expected = 2 * (X[:, 0] > 0) * stats.norm(theta @ X.T).logpdf(Y)
    assert task.model.log_likelihood(theta, X, Y) == pytest.approx(expected)
    assert task.model.predictor.means(theta, NEW) == pytest.approx(NEW @ theta.T)
    assert "also names some test rows" in task.note


def test_frozen_weights_in_single_precision_are_constants_and_stay_as_they_were():
    features = pyro.nn.PyroModule[nn.Linear](3, 3).requires_grad_(False)
    model = as_task(Net(2, (3,), between=features)).model
    assert model.n_parameters == 14
    assert not model.has_mirrored_modes  # the frozen layer tells the units apart
    assert (features.weight.dtype, features.weight.requires_grad) == (torch.float32, False)


def normal_around(mean_of):
    return lambda x, y=None: pyro.sample("y", dist.Normal(mean_of(x, y), 1), obs=y)


def an_effect_a_row(x, y):
    return pyro.sample("effects", dist.Normal(0, 1).expand([len(x)]).to_event(1))


def with_a_factor(x, y):
    mean = line(x)
    pyro.factor("truncation", -dist.Normal(mean, 1).cdf(torch.tensor(9.0)).log() - mean**2)
    return mean


def subsampled(x, y=None):
    mean = line(x)
    with pyro.plate("rows", len(x), subsample_size=8) as rows:
        pyro.sample("y", dist.Normal(mean[rows], 1), obs=y[rows])


def masked_by_y(x, y=None):
    pyro.sample("y", dist.Normal(line(x), 1).mask(True if y is None else y != Y[0]), obs=y)


def jointly(x, y=None):
    pyro.sample("y", dist.MultivariateNormal(line(x), torch.eye(len(x)) + 1), obs=y)


PLAIN = nn.Linear(2, 2).double()
REFUSED = [
    (normal_around(an_effect_a_row), "add latent values to 'effects'"),
    (normal_around(lambda x, y: line(x - x.mean(0))), "other rows.*standardise=True"),
    (normal_around(lambda x, y: line(x).cumsum(0)), "order of the rows"),
    (normal_around(lambda x, y: line(x) + (0 if y is None else y.roll(1))), "on y itself"),
    (normal_around(lambda x, y: line(x) + y.mean()), "y=None, and that failed"),
    (normal_around(with_a_factor), "'truncation' holds a part"),
    (normal_around(lambda x, y: line(x)[:, None]), r"\(24, 1\).*squeeze"),
    (normal_around(lambda x, y: line(x.float())), r"Remove \.float\(\)"),
    (normal_around(lambda x, y: line(PLAIN(x))), "nn.Parameter that has no prior"),
    (subsampled, "subsamples"),
    (masked_by_y, "leaves out some values of y"),
    (jointly, "one joint density"),
    (lambda x, y=None: pyro.sample("y", dist.Normal(line(x), 1), obs=2 * y), "y, unchanged"),
    (Net(2, (3,), between=pyro.nn.PyroModule[nn.Linear](3, 3)), "Nothing would infer.*PyroSample"),
    (Net(2, (8,), between=nn.Dropout(0.5)), "dropout"),
    (Net(2, (3,), between=nn.BatchNorm1d(3, affine=False)), "batch norm"),
    (Net, "give an instance"),
]


@pytest.mark.parametrize(("function", "words"), REFUSED)
def test_what_would_be_predicted_wrongly_is_refused(function, words):
    with pyro.get_param_store().scope(), pytest.raises(InputError, match=words):
        as_task(function)


def test_rows_that_are_tied_together_are_inferred_but_give_no_batches():
    model = bound(normal_around(lambda x, y: line(x - x.mean(0))))
    with pytest.raises(Unsupported, match="ties them together"):
        model.log_likelihood(np.zeros(2), X[:4], Y[:4])


def test_a_module_reaches_a_worker_and_has_the_same_digest_when_it_is_made_again():
    model = Problem(x=X, y=Y, model=Model.from_pyro(Net(2, (3,)), standardise=True)).model
    sent = pickle.loads(cloudpickle.dumps(model))
    theta = draws_of(model)
    assert sent.standardises
    assert sent.log_joint(theta, X, Y) == pytest.approx(model.log_joint(theta, X, Y))
    first = Net(2, (3,))
    second = Net(2, (3,))
    assert value_digest(first) == value_digest(second) != value_digest(Net(2, (4,)))
