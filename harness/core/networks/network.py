"""The model that `Model(...)` makes: layers, a normal prior on their weights, and a likelihood."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError, Unsupported, unknown_name
from harness.base.tensors import Library, Tensor
from harness.core.model import Model, needs_network
from harness.core.networks.layers import ACTIVATIONS, Layers, as_constant
from harness.core.networks.likelihoods import (
    CorrelatedGaussian,
    Gaussian,
    LearnedNoise,
    Likelihood,
    Logistic,
    Softmax,
)
from harness.core.networks.noise import LOG_SQRT_2PI, Noise
from harness.core.targets import TargetKind
from harness.predictives.parts.outputs import MOST_OUTPUTS

if TYPE_CHECKING:
    from harness.core.density import Data, Density

LIKELIHOODS = ("gaussian", "bernoulli", "categorical")

_FIRST_NOISE_SHARE = 0.3  # of the targets' sd: a start that puts most of y down to the inputs
_FIRST_NOISE_JITTER = 0.5  # of its log, so that chains start apart


@dataclass(frozen=True, kw_only=True)
class Network(Model):
    """A fully connected network. `help(harness.Model)` explains its fields and its `theta`."""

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

    summary = "a network"
    may_have_funnel = False
    has_own_units = False
    runs_in_torch = True

    def __post_init__(self) -> None:
        self._settle_layers()
        self._settle_likelihood()
        self._settle_prior("prior_mean")
        self._settle_prior("prior_sd")
        if np.min(self.prior_sd) <= 0:
            raise InputError("prior_sd must be above 0.")

    # ---- Sizes

    @property
    def layer_shapes(self) -> tuple[tuple[int, int], ...]:
        """(bias + fan-in, fan-out) of each layer."""
        return self._layers.shapes

    @property
    def fan_ins(self) -> Array:
        """For each weight, how many weights its unit has."""
        return np.concatenate([np.full(rows * units, rows) for rows, units in self.layer_shapes])

    @property
    def n_weights(self) -> int:
        return self._layers.n_weights

    @property
    def infers_noise(self) -> bool:
        return self.noise is not None and self.noise.kind != "known"

    @property
    def learns_noise(self) -> bool:
        """Whether the noise sd depends on the input. It then follows from the weights alone."""
        return self.noise is not None and self.noise.kind == "learned"

    @property
    def n_parameters(self) -> int:
        if not self._has_noise_parameters:
            return self.n_weights
        n_slopes = math.comb(self.outputs, 2)
        return self.n_weights + self.outputs + n_slopes

    @property
    def has_mirrored_modes(self) -> bool:
        return bool(self.hidden)

    @property
    def is_linearisable(self) -> bool:
        return not self.learns_noise

    # ---- Outputs

    def forward(self, theta: Tensor, x: Tensor, xp: Library = np) -> Tensor:
        """The mean of y, or the probability of class 1, shape (..., points).

        With several outputs or classes, their means or probabilities: (..., points, outputs).
        """
        return self.predictor.forward(theta, x, xp)

    def logits(self, theta: Tensor, x: Tensor, xp: Library = np) -> Tensor:
        """The log odds of class 1 under a Bernoulli likelihood, shape (..., points)."""
        return self._layers.last_sums(theta, x, xp)[..., 0, :]

    def noise_sd(self, theta: Tensor, xp: Library = np) -> Tensor:
        """The noise sd, shape (...), or (..., outputs) for several."""
        return self._gaussian.noise_sd(theta, xp)

    def noise_root(self, theta: Tensor, xp: Library = np) -> Tensor:
        """The Cholesky factor of the noise's covariance, shape (..., outputs, outputs)."""
        return self._gaussian.noise_root(theta, xp)

    def require_constant_noise(self) -> None:
        """Raise `Unsupported` if the noise is learned, for a method that knows only one sd."""
        if self.learns_noise:
            raise Unsupported("It needs a constant noise sd, and the model's depends on the input.")

    @property
    def target_kind(self) -> TargetKind:
        return self.predictor.target_kind

    @cached_property
    def predictor(self) -> Likelihood:
        """The likelihood that suits its outputs and its noise."""
        if self.noise is None:
            return Logistic(self._layers) if self.outputs == 1 else Softmax(self._layers)
        if self.learns_noise:
            return LearnedNoise(self._layers, self.noise)
        if self.outputs == 1:
            return Gaussian(self._layers, self.noise)
        return CorrelatedGaussian(self._layers, self.noise)

    # ---- Densities

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        x = as_constant(x, theta, xp)
        y = as_constant(y, theta, xp)
        return self.log_prior(theta, xp) + self.log_likelihood(theta, x, y, xp).sum(-1)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        return self.predictor.log_likelihood(theta, x, y, xp)

    def log_prior(self, theta: Tensor, xp: Library = np) -> Tensor:
        """Σ log N(weight; prior_mean, prior_sd²), plus the prior of any unknown noise."""
        mean = _per_weight(self.prior_mean, theta, xp)
        sd = _per_weight(self.prior_sd, theta, xp)
        squares = (((theta[..., : self.n_weights] - mean) / sd) ** 2).sum(-1)
        log_prior_sds = np.broadcast_to(np.log(self.prior_sd), self.n_weights)
        normaliser = float(log_prior_sds.sum()) + self.n_weights * LOG_SQRT_2PI
        if self.noise is None or self.learns_noise:
            return -0.5 * squares - normaliser

        log_sds = self._gaussian.log_noise_sds(theta, xp)
        if self.prior_scales_with_noise:  # which shrinks the squares, and adds to the normaliser
            squares = squares * xp.exp(-2 * log_sds[..., 0]) + 2 * self.n_weights * log_sds[..., 0]
        of_weights = -0.5 * squares - normaliser
        if not self.infers_noise:
            return of_weights
        return self._gaussian.with_noise_prior(of_weights, theta, log_sds, xp)

    def density(self, x: Array, y: Array, dtype: type = np.float64) -> "tuple[Density, Data]":
        from harness.core.networks.density import network_density  # it imports JAX

        centred, prior_mean = self.centred()
        return network_density(centred, prior_mean, x, y, dtype)

    def centred(self) -> tuple[Self, Array]:
        """The network with a prior mean of 0, and its own prior mean laid out like `theta`.

        Passing the mean as data lets one compiled function serve repeats whose prior means differ.
        """
        prior_mean = np.zeros(self.n_parameters)
        prior_mean[: self.n_weights] = self.prior_mean
        return replace(self, prior_mean=0.0), prior_mean

    # ---- Parameters

    def starting_point(self, x: Array, y: Array, rng: np.random.Generator) -> Array:
        """Random weights scaled by their fan-in, and a noise sd below the targets' spread."""
        theta = np.zeros(self.n_parameters)
        weights = np.minimum(self.prior_sd, 1) * rng.standard_normal(self.n_weights)
        theta[: self.n_weights] = weights / self.fan_ins**0.5
        if self.output == "relu" and self.bias:
            # A ReLU output that is 0 at every point has no gradient, so its bias starts positive.
            last_layer = self.n_weights - math.prod(self.layer_shapes[-1])
            theta[last_layer : last_layer + self.outputs] = 1.0
        if self._has_noise_parameters:
            spreads = np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)
            jitter = rng.uniform(-_FIRST_NOISE_JITTER, _FIRST_NOISE_JITTER)
            log_sds = np.log(_FIRST_NOISE_SHARE * spreads) + jitter
            theta[self.n_weights : self.n_weights + self.outputs] = log_sds
        return theta

    def constrain(self, theta: ArrayLike) -> dict[str, Array]:
        """The `weights`; any unknown `noise_sd`; and for several outputs its `noise_covariance`."""
        theta = self._as_theta(theta)
        values = {"weights": theta[..., : self.n_weights]}
        if self._has_noise_parameters:
            values["noise_sd"] = self.noise_sd(theta)
        if self.infers_noise and self.outputs > 1:
            root = self.noise_root(theta)
            values["noise_covariance"] = root @ root.swapaxes(-1, -2)
        return values

    @property
    def latent_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {"weights": (self.n_weights,)}
        if self._has_noise_parameters and self.outputs == 1:
            shapes["noise_sd"] = ()
        elif self._has_noise_parameters:
            shapes["noise_covariance"] = (self.outputs, self.outputs)
        return shapes

    def _unconstrain_each(self, latents: Array) -> Array:
        weights = latents[:, : self.n_weights]
        noise = latents[:, self.n_weights :]
        if self.outputs == 1 or not self.infers_noise:
            return np.hstack([weights, np.log(noise)])
        # The covariance's root is (I − S)⁻¹ D, with the slopes S and the own parts' sds D.
        root = np.linalg.cholesky(noise.reshape(-1, self.outputs, self.outputs))
        sds = np.diagonal(root, axis1=1, axis2=2)
        slopes = -sds[:, :, None] * np.linalg.inv(root)
        rows, columns = np.tril_indices(self.outputs, k=-1)
        return np.hstack([weights, np.log(sds), slopes[:, rows, columns]])

    def compared_values(self, theta: Array) -> dict[str, Array]:
        """No values: a weight means little by itself, so all of them are compared together."""
        return {}

    def description(self) -> dict[str, Any]:
        fields = asdict(self)
        if self.outputs == 1:  # left unsaid, so that the digests in stored run folders still match
            del fields["outputs"]
        return fields

    # ---- Parts, and the checks of the fields

    @property
    def _has_noise_parameters(self) -> bool:
        """Whether `theta` goes on after the weights."""
        return self.infers_noise and not self.learns_noise

    @cached_property
    def _layers(self) -> Layers:
        last_units = 2 if self.learns_noise else self.outputs  # the mean and the sd
        return Layers(
            widths=(self.inputs, *self.hidden, last_units),
            activation=self.activation,
            output=self.output,
            leak=self.leak,
            bias=self.bias,
        )

    @property
    def _gaussian(self) -> Gaussian:
        """Its likelihood, for what only a constant Gaussian noise has. Raises for any other."""
        self.require_constant_noise()
        if not isinstance(self.predictor, Gaussian):
            raise InputError(f"A {self.likelihood.capitalize()} likelihood has no noise sd.")
        return self.predictor

    def _settle_layers(self) -> None:
        """Check the widths and the activations, and store the widths as plain integers."""
        hidden = tuple(np.atleast_1d(self.hidden).tolist())
        widths = (self.inputs, *hidden, self.outputs)
        if not all(isinstance(width, int | np.integer) and width > 0 for width in widths):
            raise InputError(
                f"inputs, hidden and outputs must be whole numbers above 0; got {widths}."
            )
        object.__setattr__(self, "inputs", int(self.inputs))
        object.__setattr__(self, "hidden", hidden)
        object.__setattr__(self, "outputs", int(self.outputs))
        for activation in (self.activation, self.output):
            if activation not in ACTIVATIONS:
                raise unknown_name("activation", activation, ACTIVATIONS)

    def _settle_likelihood(self) -> None:
        """Check that the output function, the outputs and the noise suit the likelihood."""
        if self.likelihood not in LIKELIHOODS:
            raise unknown_name("likelihood", self.likelihood, LIKELIHOODS)
        has_noise = self.noise or self.prior_scales_with_noise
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
        """Give a Gaussian likelihood its default noise, and refuse what does not go together."""
        if self.noise is None:
            object.__setattr__(self, "noise", Noise.half_normal(1.0))
        elif not isinstance(self.noise, Noise):
            raise InputError("noise must be a Noise, such as Noise.known(0.1).")
        if self.outputs > MOST_OUTPUTS:
            raise InputError(f"At most {MOST_OUTPUTS} outputs are supported; got {self.outputs}.")
        if self.outputs > 1 and self.prior_scales_with_noise:
            raise InputError("prior_scales_with_noise takes one output.")
        if self.learns_noise and (self.outputs > 1 or self.prior_scales_with_noise):
            raise InputError("A learned noise takes one output, and no prior_scales_with_noise.")

    def _settle_prior(self, name: str) -> None:
        """Check `prior_mean` or `prior_sd`, and store it in a form that can be hashed."""
        values = as_floats(getattr(self, name), name)
        if values.shape not in {(), (self.n_weights,)} or not np.isfinite(values).all():
            raise InputError(
                f"{name} must be one finite number, or {self.n_weights}: one a weight."
            )
        hashable = tuple(values.tolist()) if values.ndim else float(values)
        object.__setattr__(self, name, hashable)


def require_network(model: Model) -> Network:
    """The model, if it is a network. Otherwise raises `Unsupported`, so the method is n/a."""
    if not isinstance(model, Network):
        raise needs_network(model)
    return model


def _per_weight(values: float | tuple[float, ...], theta: Tensor, xp: Library) -> Tensor:
    """A prior's mean or sd for `xp`. One number stays a number, which costs nothing."""
    return values if isinstance(values, float) else as_constant(values, theta, xp)
