"""The forms of prediction, one file each. Only those imported here can be loaded.

`interface.py` says what every form offers. `parts/` holds what they share and reduce to, and
`univariates/` computes the distributions of other libraries.
"""

from harness.predictives.bernoulli import Bernoulli
from harness.predictives.categorical import Categorical
from harness.predictives.distribution import Distribution
from harness.predictives.interface import Predictive
from harness.predictives.interval import Interval
from harness.predictives.mixture import NormalMixture
from harness.predictives.multivariate_normal import MultivariateNormal
from harness.predictives.normal import Normal
from harness.predictives.quantiles import Quantiles
from harness.predictives.reshaped import Reshaped
from harness.predictives.reshaped_outputs import ReshapedOutputs
from harness.predictives.samples import Samples

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Interval",
    "MultivariateNormal",
    "Normal",
    "NormalMixture",
    "Predictive",
    "Quantiles",
    "Reshaped",
    "ReshapedOutputs",
    "Samples",
]
