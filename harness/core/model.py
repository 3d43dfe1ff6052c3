"""The model that a task states and methods infer: network, prior and likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError, unknown_name
from harness.core.names import ColumnNames
from harness.core.noise import LOG_SQRT_2PI, Noise, log_noise_prior
from harness.predictives.parts.outputs import MOST_OUTPUTS

ACTIVATIONS = ("identity", "relu", "leaky-relu", "sigmoid", "tanh")
LIKELIHOODS = ("gaussian", "bernoulli", "categorical")


@dataclass(frozen=True, kw_only=True)
class Model:
    """A fully connected network, a Gaussian weight prior and a likelihood.

    Args:
        inputs: the number of features.
        outputs: the number of targets or, for a categorical likelihood, of classes.
        hidden: the widths of the hidden layers, such as (50,).
        activation, output: of the hidden layers and of the output: "identity", "relu",
            "leaky-relu", "sigmoid" or "tanh".
        leak: the slope of "leaky-relu" below 0.
        bias: whether each unit has a bias.
        prior_mean, prior_sd: of the weights: one number, or one a weight.
        prior_scales_with_noise: multiply `prior_sd` by the noise sd, as a conjugate prior does.
        likelihood: "gaussian"; "bernoulli" with output="sigmoid"; or "categorical", a softmax over
            three or more classes.
        noise: of a Gaussian likelihood; `Noise.half_normal(1)` by default.

    Its functions take the parameters as one array, `theta`. That holds, layer by layer, a
    (bias + fan-in, fan-out) matrix in row-major order with the bias row first. Where the noise is
    unknown, the log of its sd follows. Leading axes of `theta` are batch axes. `xp` is the array
    library: `numpy`, `jax.numpy` or `torch`. A model is hashable, so it can key compiled code.

    The unknown noise of several outputs is correlated: each output's noise is a linear function of
    the earlier outputs' noise, plus a part of its own. `theta` then ends with the log sd of each
    own part, and the slopes row by row, which have N(0, 1) priors. Known noise is independent.

    >>> line = harness.Model(inputs=2)
    >>> theta = np.array([10.0, 1.0, 2.0, 0.0])  # the bias, two weights, and the log of the sd
    >>> line.forward(theta, np.array([[3.0, 4.0]]))
    array([21.])
    """

    inputs: int
    outputs: int = 1
    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    output: str = "identity"
    leak: float = 0.01
    bias: bool = True
    prior_mean: float | tuple[float, ...] = 0.0
    prior_sd: float | tuple[float, ...] = 1.0
    prior_scales_with_noise: bool = False
    likelihood: str = "gaussian"
    noise: Noise | None = None

    # Those of the data that it was given with. No field: equal models share compiled code.
    column_names = ColumnNames()

    def __post_init__(self) -> None:
        widths = (self.inputs, *np.atleast_1d(self.hidden).tolist(), self.outputs)
        if not all(isinstance(width, int | np.integer) and width > 0 for width in widths):
            raise InputError(
                f"inputs, hidden and outputs must be whole numbers above 0; got {widths}."
            )
        object.__setattr__(self, "inputs", int(widths[0]))
        object.__setattr__(self, "hidden", widths[1:-1])
        object.__setattr__(self, "outputs", int(widths[-1]))
        for activation in (self.activation, self.output):
            if activation not in ACTIVATIONS:
                raise unknown_name("activation", activation, ACTIVATIONS)
        self._settle_likelihood()
        self._settle_prior("prior_mean")
        self._settle_prior("prior_sd")
        if np.min(self.prior_sd) <= 0:
            raise InputError("prior_sd must be above 0.")

    @staticmethod
    def from_numpyro(function: Callable[..., Any]) -> "Model":
        """Any NumPyro model whose latent sites are continuous.

        `theta` holds the latent sites, unconstrained, in the order in which they are sampled.
        Their sizes may depend on the data, so use the `model` of a `Problem` or a `Task`.

        Args:
            function: `function(x, y=None)`, with an observed site `y`. `x` is a NumPy array of
                shape (points, features).

        >>> import numpyro
        >>> def counts(x, y=None):
        ...     rate = numpyro.sample("rate", numpyro.distributions.Exponential(1))
        ...     numpyro.sample("y", numpyro.distributions.Poisson(rate * x[:, 0]), obs=y)
        >>> model = harness.Model.from_numpyro(counts)
        >>> harness.Problem(x=[1.0, 2.0], y=[0, 3], model=model).model.n_parameters
        1
        """
        from harness.core.programs.program import Program  # it imports JAX

        return Program(function)

    def bound_to(self, x: Array, y: Array) -> "Model":
        """The model for these training rows. A network does not depend on them."""
        return self

    def with_column_names(self, names: ColumnNames) -> "Model":
        """An equal model, whose fits take a DataFrame's columns by these names."""
        if names == self.column_names:
            return self
        named = object.__new__(type(self))
        vars(named).update(vars(self), column_names=names)
        return named

    def _settle_likelihood(self) -> None:
        has_noise = self.noise or self.prior_scales_with_noise
        if self.likelihood not in LIKELIHOODS:
            raise unknown_name("likelihood", self.likelihood, LIKELIHOODS)
        if self.likelihood == "gaussian":
            self._settle_noise()
        elif self.likelihood == "bernoulli":
            if self.output != "sigmoid" or has_noise or self.outputs > 1:
                raise InputError(
                    "A Bernoulli likelihood takes output='sigmoid', one output and no noise."
                )
        elif self.output != "identity" or has_noise or self.outputs < 3:
            raise InputError(
                "A categorical likelihood takes one output a class, at least 3, with no noise and "
                "no output function. For two classes, use likelihood='bernoulli'."
            )

    def _settle_noise(self) -> None:
        if self.noise is None:
            object.__setattr__(self, "noise", Noise.half_normal(1.0))
        elif not isinstance(self.noise, Noise):
            raise InputError("noise must be a Noise, such as Noise.known(0.1).")
        if self.outputs > MOST_OUTPUTS:
            raise InputError(f"At most {MOST_OUTPUTS} outputs are supported; got {self.outputs}.")
        if self.outputs > 1 and self.prior_scales_with_noise:
            raise InputError("prior_scales_with_noise takes one output.")

    def _settle_prior(self, name: str) -> None:
        values = as_floats(getattr(self, name), name)
        if values.shape not in {(), (self.n_weights,)} or not np.isfinite(values).all():
            raise InputError(
                f"{name} must be one finite number, or {self.n_weights}: one a weight."
            )
        object.__setattr__(self, name, tuple(values.tolist()) if values.ndim else float(values))

    @property
    def layer_shapes(self) -> tuple[tuple[int, int], ...]:
        """(bias + fan-in, fan-out) of each layer."""
        widths = (self.inputs, *self.hidden, self.outputs)
        return tuple((self.bias + fan_in, fan_out) for fan_in, fan_out in pairwise(widths))

    @property
    def n_weights(self) -> int:
        return sum(rows * columns for rows, columns in self.layer_shapes)

    @property
    def infers_noise(self) -> bool:
        return self.noise is not None and self.noise.kind != "known"

    @property
    def n_parameters(self) -> int:
        """The length of `theta`."""
        return self.n_weights + self.infers_noise * self.outputs * (self.outputs + 1) // 2

    def forward(self, theta: Any, x: Any, xp: Any = np) -> Any:
        """The mean of y, or the probability of class 1, shape (..., points).

        With several outputs or classes, their means or probabilities: (..., points, outputs).
        """
        totals = self._last_sums(theta, x, xp)
        if self.outputs == 1:
            return self._activate(self.output, totals[..., 0, :], xp)
        if self.likelihood == "categorical":
            return xp.swapaxes(xp.exp(_log_softmax(totals, xp)), -1, -2)
        return xp.swapaxes(self._activate(self.output, totals, xp), -1, -2)

    def logits(self, theta: Any, x: Any, xp: Any = np) -> Any:
        """The log odds of class 1 under a Bernoulli likelihood, shape (..., points)."""
        return self._last_sums(theta, x, xp)[..., 0, :]

    def noise_sd(self, theta: Any, xp: Any = np) -> Any:
        """The noise sd, shape (...), or (..., outputs) for several."""
        if self.outputs == 1:
            return xp.exp(self._log_noise_sd(theta, xp))[..., 0]
        return xp.sqrt((self.noise_root(theta, xp) ** 2).sum(-1))

    def noise_root(self, theta: Any, xp: Any = np) -> Any:
        """The Cholesky factor of the noise's covariance, shape (..., outputs, outputs)."""
        identity = _constant(np.eye(self.outputs), theta, xp)
        sds = xp.exp(self._log_noise_sd(theta, xp))[..., None, :]
        if self.outputs == 1 or not self.infers_noise:
            return identity * sds
        return xp.linalg.inv(identity - self._noise_slopes(theta, xp)) * sds

    def log_joint(self, theta: Any, x: Array, y: Array, xp: Any = np) -> Any:
        """What `Problem.log_joint` returns."""
        x, y = _constant(x, theta, xp), _constant(y, theta, xp)
        return self.log_prior(theta, xp) + self.log_likelihood(theta, x, y, xp).sum(-1)

    def log_likelihood(self, theta: Any, x: Any, y: Any, xp: Any = np) -> Any:
        """log p(y | x, theta) of each point, shape (..., points)."""
        if self.likelihood == "bernoulli":
            logit = self.logits(theta, x, xp)
            return y * logit - _softplus(logit, xp)
        if self.likelihood == "categorical":
            is_label = y == xp.arange(self.outputs)[:, None]
            return (_log_softmax(self._last_sums(theta, x, xp), xp) * is_label).sum(-2)
        log_sd = self._log_noise_sd(theta, xp)
        if self.outputs == 1:
            residual = (y - self.forward(theta, x, xp)) * xp.exp(-log_sd)
            return -0.5 * residual**2 - (log_sd + LOG_SQRT_2PI)
        residual = y.T - self._activate(self.output, self._last_sums(theta, x, xp), xp)
        if self.infers_noise:
            residual = residual - self._noise_slopes(theta, xp) @ residual
        log_sd = log_sd[..., None]
        return (-0.5 * (residual * xp.exp(-log_sd)) ** 2 - (log_sd + LOG_SQRT_2PI)).sum(-2)

    def log_prior(self, theta: Any, xp: Any = np) -> Any:
        """The prior's log density over `theta`, the Jacobian of the log sd included."""
        mean, sd = (
            value if isinstance(value, float) else _constant(value, theta, xp)
            for value in (self.prior_mean, self.prior_sd)
        )
        log_sds = np.broadcast_to(np.log(self.prior_sd), self.n_weights)
        constant = float(log_sds.sum()) + self.n_weights * LOG_SQRT_2PI
        squares = (((theta[..., : self.n_weights] - mean) / sd) ** 2).sum(-1)
        if self.noise is None:
            return -0.5 * squares - constant
        log_sds = self._log_noise_sd(theta, xp)
        if self.prior_scales_with_noise:
            squares = squares * xp.exp(-2 * log_sds[..., 0]) + 2 * self.n_weights * log_sds[..., 0]
        if not self.infers_noise:
            return -0.5 * squares - constant
        if self.outputs == 1:
            return -0.5 * squares - constant + log_noise_prior(self.noise, log_sds[..., 0], xp)
        slopes = theta[..., self.n_weights + self.outputs :]
        of_slopes = (0.5 * slopes**2 + LOG_SQRT_2PI).sum(-1)
        of_sds = log_noise_prior(self.noise, log_sds, xp).sum(-1)
        return -0.5 * squares - constant + of_sds - of_slopes

    def _log_noise_sd(self, theta: Any, xp: Any) -> Any:
        """Shape (..., outputs)."""
        if self.noise is None:
            raise InputError(f"A {self.likelihood.capitalize()} likelihood has no noise sd.")
        if self.infers_noise:
            return theta[..., self.n_weights : self.n_weights + self.outputs]
        return xp.full_like(theta[..., : self.outputs], math.log(self.noise.scale))

    def _noise_slopes(self, theta: Any, xp: Any) -> Any:
        """Shape (..., outputs, outputs), and 0 from the diagonal up."""
        is_below = np.tri(self.outputs, k=-1)
        places = self.n_weights + self.outputs + np.maximum(is_below.cumsum().astype(int) - 1, 0)
        slopes = theta[..., places].reshape((*theta.shape[:-1], *is_below.shape))
        return slopes * _constant(is_below, theta, xp)

    def _last_sums(self, theta: Any, x: Any, xp: Any) -> Any:
        """Shape (..., outputs, points)."""
        units, start = x.T, 0  # points run along the last axis, where SIMD pays
        for depth, (rows, columns) in enumerate(self.layer_shapes):
            if depth:
                units = self._activate(self.activation, units, xp)
            flat = theta[..., start : start + rows * columns]
            layer = xp.swapaxes(flat.reshape((*theta.shape[:-1], rows, columns)), -1, -2)
            units = layer[..., 1:] @ units + layer[..., :1] if self.bias else layer @ units
            start += rows * columns
        return units

    def _activate(self, name: str, total: Any, xp: Any) -> Any:
        if name == "relu":
            if xp is np:
                return np.maximum(total, 0.0)
            # torch's own is several times faster than its `where`.
            return xp.relu(total) if hasattr(xp, "relu") else xp.where(total > 0, total, 0.0)
        if name == "leaky-relu":
            return xp.where(total > 0, total, self.leak * total)
        if name == "sigmoid":
            return expit(total) if xp is np else xp.exp(-_softplus(-total, xp))
        return xp.tanh(total) if name == "tanh" else total


def _softplus(values: Any, xp: Any) -> Any:
    return xp.logaddexp(values, xp.zeros_like(values))


def _log_softmax(logits: Any, xp: Any) -> Any:
    shifted = logits - xp.amax(logits, -2)[..., None, :]
    return shifted - xp.log(xp.exp(shifted).sum(-2))[..., None, :]


def _constant(values: Any, like: Any, xp: Any) -> Any:
    return xp.asarray(values, dtype=(like * 1.0).dtype)
