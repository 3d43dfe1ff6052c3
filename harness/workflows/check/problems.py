"""The small problems that `check` poses, and the exact posterior of the linear ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from harness.base.arrays import Array
from harness.core.model import Model
from harness.core.networks.noise import Noise
from harness.core.task import Task

NOISE_SD = 0.5
LINEAR = Model(inputs=2, noise=Noise.known(NOISE_SD))
NETWORK = Model(inputs=2, hidden=(3,), noise=Noise.half_normal(1))
CLASSIFIER = Model(inputs=2, output="sigmoid", likelihood="bernoulli")

# So far out, in the training inputs' sds, the weights' uncertainty is not hidden by the noise.
FAR_REACH = 4.0

_FEW_ROWS = 16
_TEST_POINTS = 40
_STRONG_CORRELATION = 0.9  # of the two inputs


class ExactFunction(NamedTuple):
    """The posterior of the noiseless output, at each test point."""

    mean: Array
    sd: Array


def drawn_from_prior(
    model: Model, seed: int, *, rows: int = _FEW_ROWS, correlation: float = 0.0, reach: float = 1.0
) -> Task:
    """A task with two normal inputs, whose true weights are drawn from the model's prior.

    The training inputs have this `correlation`. The test inputs are uncorrelated, and `reach`
    times as spread out.
    """
    rng = np.random.default_rng(seed)
    mixing = np.linalg.cholesky([[1, correlation], [correlation, 1]])
    x_train = rng.standard_normal((rows, 2)) @ mixing.T
    return _observe(model, x_train, reach, rng)


def orthogonal(seed: int) -> Task:
    """A line whose weights are independent in the posterior, so even mean field can be exact."""
    # These columns are orthogonal to each other and to the first, which is the bias's ones.
    x_train = hadamard(_FEW_ROWS)[:, 1:3].astype(float)
    return _observe(LINEAR, x_train, FAR_REACH, np.random.default_rng(seed))


def correlated(seed: int) -> Task:
    """A line whose weights are strongly correlated in the posterior, which mean field misses."""
    return drawn_from_prior(LINEAR, seed, correlation=_STRONG_CORRELATION, reach=FAR_REACH)


def exact_function(task: Task) -> ExactFunction:
    """The exact posterior of the line, for a task whose model is `LINEAR`.

    With X the training inputs beside a column of ones, σ the noise sd, and standard normal priors,
    the weights have the covariance S = (I + XᵀX / σ²)⁻¹ and the mean S Xᵀy / σ².
    """
    train = np.insert(task.x_train, 0, 1, axis=1)
    test = np.insert(task.x_test, 0, 1, axis=1)
    covariance = np.linalg.inv(np.eye(3) + train.T @ train / NOISE_SD**2)
    weights = covariance @ train.T @ task.y_train / NOISE_SD**2
    variances = np.sum(test @ covariance * test, axis=1)
    return ExactFunction(mean=test @ weights, sd=np.sqrt(variances))


def _observe(model: Model, x_train: Array, reach: float, rng: np.random.Generator) -> Task:
    """The task of these training inputs: draw the weights, the test inputs and all targets."""
    weights = rng.standard_normal(model.n_weights)
    x_test = reach * rng.standard_normal((_TEST_POINTS, 2))

    def targets(x: Array) -> Array:
        output = model.forward(weights, x)
        if model.noise:
            return rng.normal(output, NOISE_SD)
        return rng.random(len(x)) < output

    return Task(
        x_train=x_train,
        y_train=targets(x_train),
        x_test=x_test,
        y_test=targets(x_test),
        model=model,
        true_weights=weights,
    )
