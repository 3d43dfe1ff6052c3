"""Networks as a user of PyTorch writes them: in single precision, with Pyro's modules."""

import numpy as np
import pyro
import pyro.distributions as dist
from pyro.nn import PyroModule, PyroSample
from torch import nn


def bayesian_linear(inputs, units):
    layer = PyroModule[nn.Linear](inputs, units)
    layer.weight = PyroSample(dist.Normal(0.0, 1.0).expand([units, inputs]).to_event(2))
    layer.bias = PyroSample(dist.Normal(0.0, 1.0).expand([units]).to_event(1))
    return layer


class Net(PyroModule):
    """By default it equals `Model(inputs=inputs, hidden=hidden)`.

    `distribution` gives that of y from the last layer's sums. `between` follows each ReLU.
    """

    def __init__(self, inputs, hidden, outputs=1, distribution=None, between=None):
        super().__init__()
        layers = []
        for fan_in, units in zip((inputs, *hidden), hidden, strict=False):
            layers += [bayesian_linear(fan_in, units), nn.ReLU(), between or nn.Identity()]
        self.layers = PyroModule[nn.Sequential](*layers, bayesian_linear(hidden[-1], outputs))
        self.distribution = distribution

    def forward(self, x, y=None):
        sums = self.layers(x)
        if self.distribution is None:
            distribution = dist.Normal(sums.squeeze(-1), pyro.sample("sd", dist.HalfNormal(1.0)))
        else:
            distribution = self.distribution(sums)
        with pyro.plate("rows", len(x)):
            pyro.sample("y", distribution, obs=y)


def as_built_in(model, theta):
    """The draws of a `Net`, laid out as the built-in network's."""
    values = model.constrain(theta)
    layers = [name.removesuffix(".bias") for name in values if name.endswith(".bias")]
    parts = []
    for layer in layers:
        parts.append(values[f"{layer}.bias"])
        parts.append(values[f"{layer}.weight"].swapaxes(1, 2).reshape(len(theta), -1))
    return np.column_stack([*parts, np.log(values["sd"])])
