"""Full-rank variational inference on Pyro: one normal over all parameters, with full covariance.

Kucukelbir et al. (2017). It infers any model of up to 1,000 parameters, noise included. It
maximises the ELBO as `mfvi.py` explains, with a guide in which the parameters move together:

    u = mean + scale × (I + slopes) ε,   with ε standard normal
    theta = mode + root u

`slopes` is a matrix that is 0 on and above its diagonal, so diag(scale) (I + slopes) is the
Cholesky factor of u's covariance. Every normal has this form, and a normal posterior is found
exactly.

Departures:

- The paper learns the factor's entries themselves. Split as above, the slopes have no units, and
  one learning rate suits them all.
- The paper's guide is of theta, and along a narrow ridge its steps get nowhere. Here root root' is
  the inverse of the curvature at the mode, so in u the posterior is nearly standard normal.
- The gradient's noise vanishes as the guide nears the posterior (Roeder et al. 2017).

Without a mode to go by, as with hidden layers or in a funnel, u is theta itself, and the start and
the gradient are those of `mfvi`.
"""

import numpy as np
import pyro.distributions as dist
import torch

from harness import Fit, Problem, Unsupported
from harness.base.tensors import Tensor
from harness.core.cost import counts_evaluations
from harness.core.search.mode import Mode

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.variational.descent import Strides
from ._shared.variational.frame import Frame
from ._shared.variational.guide_start import (
    FIRST_SD_SHARE,
    LOG_SD_STRIDE,
    Start,
    mean_field_start,
    survey_for_guide,
)
from ._shared.variational.svi import variational_fit

_MOST_PARAMETERS = 1000  # each step then updates a million numbers
_CURE = "Use a sampler, such as nuts."


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem, *, steps: int | None = None, particles: int = 4, learning_rate: float = 0.1
) -> Fit:
    """Maximise the ELBO, and draw from the guide.

    The fit is marked if its ELBO has not levelled off, or if it finds itself off the posterior.

    Args:
        steps: of Adam. By default 2,000, or 10,000 with hidden layers, and a small model first
            gets two shorter tries.
        particles: draws from the guide at each step.
        learning_rate: Adam's at the start. It falls a hundredfold.
    """
    size = problem.model.n_parameters
    if size > _MOST_PARAMETERS:
        raise Unsupported(
            f"A full covariance is learnt for up to {_MOST_PARAMETERS:,} parameters; "
            f"the model has {size:,}."
        )
    require_positive(steps=steps, particles=particles, learning_rate=learning_rate)
    survey = survey_for_guide(problem)
    if survey.heaviest is None:
        start = mean_field_start(problem, mode=None)
    else:
        start = _in_frame_of(survey.heaviest)
    approximation = variational_fit(
        problem,
        guide,
        _with_slopes(start, size),
        steps=steps,
        particles=particles,
        learning_rate=learning_rate,
        cure=_CURE,
    )
    return survey.checked(approximation)


def guide(parameters: Tensor, size: int) -> dist.Distribution:
    """q for a u of this size.

    `parameters` holds the means, the logs of the scales, and then a square matrix whose entries
    below the diagonal are the slopes.
    """
    mean = parameters[:size]
    scale = parameters[size : 2 * size].exp()
    slopes = parameters[2 * size :].reshape(size, size).tril(-1)
    mixing = slopes + torch.eye(size, dtype=parameters.dtype)
    return dist.MultivariateNormal(mean, scale_tril=scale[:, None] * mixing)


def _in_frame_of(mode: Mode) -> Start:
    """The means and the logs of the scales, of the u in which the mode's normal is standard."""
    size = len(mode.theta)
    parameters = np.concatenate([np.zeros(size), np.full(size, np.log(FIRST_SD_SHARE))])
    lengths = np.concatenate([np.ones(size), np.full(size, LOG_SD_STRIDE)])
    return Start(parameters, Strides(lengths), Frame(mode.theta, mode.root))


def _with_slopes(start: Start, size: int) -> Start:
    """They start at 0. A row's slopes add up in squares, so each steps by 1 / √size."""
    parameters = np.concatenate([start.parameters, np.zeros(size * size)])
    lengths = np.concatenate([start.strides.lengths, np.full(size * size, size**-0.5)])
    return Start(parameters, Strides(lengths), start.frame)
