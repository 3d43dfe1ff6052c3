"""What every model is: a log density over one array of parameters, `theta`, with names.

Methods, tasks and the evaluator know models by this class alone. Its kinds are siblings under it:
the network in `networks/`, and in `programs/` what users write in NumPyro, Pyro, PyMC or JAX.
"""

import inspect
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError, Unsupported
from harness.base.tensors import Library, Tensor
from harness.core.latent_draws import side_by_side
from harness.core.names import ColumnNames
from harness.core.predictor import Predictor
from harness.core.targets import TargetKind

if TYPE_CHECKING:  # they import JAX or PyTensor, which most commands never need
    import pymc

    from harness.core.density import Data, Density

# Each kind is loaded when it is first made, since a program brings JAX with it.
_KINDS = {
    "network": "harness.core.networks.network:Network",
    "numpyro on rows": "harness.core.programs.numpyro.on_rows:NumPyroOnRows",
    "numpyro": "harness.core.programs.numpyro.with_data:NumPyroWithData",
    "pyro on rows": "harness.core.programs.pyro.on_rows:PyroOnRows",
    "pyro": "harness.core.programs.pyro.models:PyroWithData",
    "pymc": "harness.core.programs.pymc:PyMCModel",
    "log density": "harness.core.programs.log_density:BareDensity",
}

LOG_DENSITY = "log density"  # its name among the values by which posteriors are compared

# A method that asks another kind of model for one of these is n/a. See `__getattr__`.
_OF_NETWORKS_ALONE = frozenset(
    {"activation", "output", "leak", "bias", "layer_shapes", "forward", "logits"}
    | {"prior_mean", "prior_sd", "prior_scales_with_noise", "noise", "noise_sd", "noise_root"}
)


class Model:
    """The model that a task states and methods infer.

    `Model(...)` makes a fully connected network with a Gaussian weight prior, as `Path(...)` makes
    a `PosixPath`. `from_numpyro`, `from_pyro`, `from_pymc` and `from_log_density` make the others.

    Args:
        **fields: of the network, as follows.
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

    A model's functions take its parameters as one array, `theta`, in which any real numbers are
    allowed. Leading axes of `theta` are batch axes. `xp` is the array library: `numpy`, `jax.numpy`
    or `torch`. A model is hashable, so it can key compiled code.

    A network's `theta` holds, layer by layer, a (bias + fan-in, fan-out) matrix in row-major order
    with the bias row first. Where the noise is unknown, the log of its sd follows. A learned noise
    is a second unit of the last layer instead.

    The unknown noise of several outputs is correlated: each output's noise is a linear function of
    the earlier outputs' noise, plus a part of its own. `theta` then ends with the log sd of each
    own part, and the slopes row by row, which have N(0, 1) priors. Known noise is independent.

    >>> line = harness.Model(inputs=2)
    >>> theta = np.array([10.0, 1.0, 2.0, 0.0])  # the bias, two weights, and the log of the sd
    >>> line.forward(theta, np.array([[3.0, 4.0]]))
    array([21.])
    """

    # The shape of the data, and of the network that a method with a model of its own should match.
    inputs: int
    outputs: int
    hidden: tuple[int, ...]
    likelihood: str

    summary: ClassVar[str]  # its kind in a few words, for messages

    # Those of the data that it was given with. Models that differ only in these are equal.
    column_names = ColumnNames()

    def __new__(cls, **fields: object) -> Self:
        kind = resolve_name(_KINDS["network"]) if cls is Model else cls
        return object.__new__(kind)

    @staticmethod
    def from_numpyro(
        function: Callable[..., object],
        data: Mapping[str, object] | None = None,
        *,
        standardise: bool = False,
    ) -> "Model":
        """Any NumPyro model whose latent sites are continuous.

        `theta` holds the latent sites, unconstrained, in the order in which they are sampled.

        Args:
            function: with `data`, of any signature. Without, `function(x, y=None)` with an observed
                site `y`, where `x` is a NumPy array of shape (points, features). Its sizes may
                then depend on the rows, so use the `model` of a `Problem` or a `Task`.
            data: the program is then `function(**data)`, and takes no rows.
            standardise: a task then scales x and a continuous y to mean 0 and sd 1 by its training
                rows, as for a network, and converts the predictions back.

        >>> import numpyro
        >>> def counts(x, y=None):
        ...     rate = numpyro.sample("rate", numpyro.distributions.Exponential(1))
        ...     numpyro.sample("y", numpyro.distributions.Poisson(rate * x[:, 0]), obs=y)
        >>> model = harness.Model.from_numpyro(counts)
        >>> harness.Problem(x=[1.0, 2.0], y=[0, 3], model=model).model.constrain([0.0])
        {'rate': array(1.)}
        """
        return _from_function("numpyro", function, data, standardise)

    @staticmethod
    def from_pyro(
        function: Callable[..., object],
        data: Mapping[str, object] | None = None,
        *,
        standardise: bool = False,
    ) -> "Model":
        """Any Pyro function or `PyroModule` whose latent sites are continuous.

        Args:
            function, data, standardise: as for `from_numpyro`. Arrays reach the function as
                tensors, in double precision.
        """
        return _from_function("pyro", function, data, standardise)

    @staticmethod
    def from_pymc(model: "pymc.Model") -> "Model":
        """Any PyMC model whose free variables are continuous. It takes the extra `pymc`.

        Args:
            model: a `pymc.Model`, which holds its data.
        """
        return resolve_name(_KINDS["pymc"])(model=model)

    @staticmethod
    def from_log_density(f: Callable[[Tensor], Tensor], n_parameters: int) -> "Model":
        """A posterior by its log density, up to a constant. Its values are named `theta`.

        Args:
            f: `f(theta)` in JAX, which gives one number for any real `theta`.
            n_parameters: the length of `theta`.

        >>> normal = harness.Model.from_log_density(lambda theta: -(theta**2).sum() / 2, 2)
        >>> float(harness.Problem(model=normal).log_joint(np.array([1.0, 2.0])))
        -2.5
        """
        return resolve_name(_KINDS["log density"])(function=f, size=n_parameters)

    # ---- What every kind of model defines

    @property
    def n_parameters(self) -> int:
        """The length of `theta`."""
        raise NotImplementedError

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        """log p(y, theta | x): the log posterior up to a constant, one number for each `theta`."""
        raise NotImplementedError

    def density(self, x: Array, y: Array, dtype: type = np.float64) -> "tuple[Density, Data]":
        """`log_joint` for compiled JAX code, as `density.log_density(theta, data)`.

        The density holds the operations and no data. Repeats of a task share it, so a sampler is
        compiled once for all of them. `dtype` is the least precision that the caller can do with.
        """
        raise NotImplementedError

    def starting_point(self, x: Array, y: Array, rng: np.random.Generator) -> Array:
        """A random `theta` with a finite density, from which a sampler or optimiser can start."""
        raise NotImplementedError

    def constrain(self, theta: ArrayLike) -> dict[str, Array]:
        """What `theta` stands for: values by name, in their own units, such as a positive sd."""
        raise NotImplementedError

    @property
    def latent_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of those named values that decide all others, in the order of `theta`."""
        raise NotImplementedError

    def _unconstrain_each(self, latents: Array) -> Array:
        """`theta` for each row of `latents`, which holds those values flat, one after another."""
        raise NotImplementedError

    def description(self) -> dict[str, Any]:
        """JSON that differs between models, by which a run folder tells its tasks apart."""
        raise NotImplementedError

    # ---- What some kinds add. A method that asks another kind for it is n/a, and not wrong.

    def log_prior(self, theta: Tensor, xp: Library = np) -> Tensor:
        """log p(theta), with the Jacobian of whatever `constrain` transforms."""
        raise Unsupported("It needs the prior apart from the likelihood.")

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        """log p(y | x, theta) of each row, shape (..., points). The rows may be a minibatch."""
        raise Unsupported("It needs the likelihood of each row.")

    @property
    def target_kind(self) -> TargetKind:
        """What y is: a number, several of them, or a class."""
        raise Unsupported("It needs a model of rows with a target.")

    @property
    def predictor(self) -> Predictor:
        """What turns draws of `theta` into predictions for new rows."""
        raise Unsupported("It needs a model that predicts new rows.")

    def __getattr__(self, name: str) -> Any:
        """Called for an attribute that this kind lacks, such as a program's `layer_shapes`."""
        if name in _OF_NETWORKS_ALONE:
            raise needs_network(self)
        return object.__getattribute__(self, name)  # which raises the usual error

    # ---- What a method may have to allow for. The defaults assume nothing that would help it.

    @property
    def takes_rows(self) -> bool:
        """Whether it models y given x. Otherwise it holds its own data, and ignores x and y."""
        return True

    @property
    def has_mirrored_modes(self) -> bool:
        """Whether different `theta` are known to predict the same, as when two units swap.

        Chains then need not agree on the parameters, and are compared by their predictions.
        """
        return False

    @property
    def may_have_funnel(self) -> bool:
        """Whether one parameter may set the scale of others, as in a hierarchy.

        The density can then rise without end in a narrow neck. An optimiser falls into it, and a
        sampler that misses it shows no more than a few divergences.
        """
        return True

    @property
    def has_own_units(self) -> bool:
        """Whether it is stated in the units of its data, which are then not standardised.

        Its parameters may be of any size, so a random start may lie very far from the posterior.
        """
        return True

    @property
    def standardises(self) -> bool:
        """Whether it asks every task for standardised rows. Otherwise the task decides."""
        return False

    @property
    def is_linearisable(self) -> bool:
        """Whether y depends on `theta` through `forward` alone, under a normal prior.

        The slopes of `forward` then give the Gauss-Newton curvature, without a Hessian.
        """
        return False

    @property
    def runs_in_torch(self) -> bool:
        """Whether `xp=torch` computes in torch itself, so that the steps can be recorded."""
        return False

    @property
    def code(self) -> object:
        """The user's code that it runs, or None. It is watched for changes, and never stored."""
        return None

    # ---- What a kind may refine

    @property
    def n_weights(self) -> int:
        """How many of the parameters come before those of the noise. By default all."""
        return self.n_parameters

    @property
    def infers_noise(self) -> bool:
        """Whether a network's noise is unknown. Unless it is learned, `theta` ends with it."""
        return self.n_weights < self.n_parameters

    @property
    def noise_columns(self) -> Array:
        """The columns of `theta` that are known to move no mean of y, log sds first."""
        return np.arange(self.n_weights, self.n_parameters)

    def unmirrored_values(self, theta: Array, x: Array, rows: slice) -> Array:
        """What chains in mirrored modes must still agree on, at some of the training rows `x`.

        `theta` has shape (draws, parameters), and the result (draws, values).
        """
        outputs = self.forward(theta, x[rows]).reshape(len(theta), -1)
        return np.hstack([outputs, theta[:, self.noise_columns]])

    def judged_by_parameters(self) -> "Model":
        """The model for a task that compares parameters: without mirrored modes, if it can be."""
        return self

    def bound_to(self, x: Array, y: Array) -> "Model":
        """The model for these training rows, from which it may take its sizes."""
        return self

    def compared_values(self, theta: Array) -> dict[str, Array]:
        """The named values whose means and sds a report sets beside the reference's."""
        return self.constrain(theta)

    # ---- What follows for all

    def unconstrain(self, values: Mapping[str, ArrayLike]) -> Array:
        """The inverse of `constrain`. It needs the names of `latent_shapes`, and ignores others."""
        latents, batch_shape = side_by_side(values, self.latent_shapes)
        with np.errstate(all="ignore"):  # a value outside its support gives NaN
            theta = self._unconstrain_each(latents)
        return theta.reshape(*batch_shape, self.n_parameters)

    def with_column_names(self, names: ColumnNames) -> Self:
        """An equal model, whose fits take a DataFrame's columns by these names."""
        if names == self.column_names:
            return self
        named = object.__new__(type(self))
        vars(named).update(vars(self), column_names=names)
        return named

    def _as_theta(self, given: ArrayLike) -> Array:
        """What a user passed for `theta`, as an array whose last axis has the right length."""
        theta = as_floats(given, "theta")
        if theta.shape[-1:] != (self.n_parameters,):
            raise InputError(
                f"theta must have shape (..., {self.n_parameters}); got {theta.shape}."
            )
        return theta


def needs_network(model: Model) -> Unsupported:
    """Why a method that works on layers and weights is n/a for another kind of model."""
    return Unsupported(f"It needs a network, and the task's model is {model.summary}.")


def _from_function(
    library: str,
    function: Callable[..., object],
    data: Mapping[str, object] | None,
    standardise: bool,
) -> Model:
    """The library's kind for `function(**data)` or, given no data, for `function(x, y)`."""
    if data is None and callable(function) and not inspect.signature(function).parameters:
        data = {}
    if data is None:
        kind = resolve_name(_KINDS[f"{library} on rows"])
        return kind(function=function, standardises=standardise)
    if standardise:
        raise InputError("The model holds its own data, so there is nothing to standardise.")
    return resolve_name(_KINDS[library])(function=function, data=data)
