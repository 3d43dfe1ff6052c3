"""Differentiate, in torch, a loss that is built on a problem's log joint.

The computation is recorded once and then replayed. A network's recording takes the data as
arguments, so it serves every repeat of a task. That of a user's code in torch holds its rows, and
serves one fit.

A recording cannot call JAX, and one of very many rows would fill the memory. The log joint is then
left out of it, and comes from `slopes.py`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import torch

from harness import Problem
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.networks.network import Network, require_network
from harness.core.recording import Shape, TorchFunction

from ..compilation.recording import recorded
from .frame import Frame
from .slopes import (
    KEPT_RECORDINGS,
    Slopes,
    block_rows,
    slopes_in_blocks,
    slopes_in_jax,
    with_gradient,
)

# Takes `theta`, shape (..., parameters), and gives log p(y, theta | x), shape (...).
LogJoint = Callable[[Tensor], Tensor]

# Takes the log joint and a point, and gives one number. It calls the log joint once, at particles
# that it draws from torch's generator. Equal losses share a recording.
Loss = Callable[[LogJoint, Tensor], Tensor]

# Takes a point, and gives the loss and its gradient there.
ValueAndGradient = Callable[[Array], tuple[float, Array]]


def differentiate(
    loss: Loss, problem: Problem, size: int, particles: int, frame: Frame | None = None
) -> ValueAndGradient:
    """The loss and its gradient as a NumPy function of a point, whose shape is (size,).

    `particles` is the number of `theta` at which the loss evaluates the log joint. With a
    `frame`, the loss is given the log joint as a function of u.
    """
    frame_tensors = [torch.tensor(array) for array in frame or ()]
    in_torch = _quickest(loss, problem, size, particles, frame_tensors)

    def in_numpy(point: Array) -> tuple[float, Array]:
        spend(particles)
        value, gradient = in_torch(torch.from_numpy(point))
        return value.item(), gradient.numpy()

    return in_numpy


def _quickest(
    loss: Loss, problem: Problem, size: int, particles: int, frame_tensors: Sequence[Tensor]
) -> TorchFunction:
    """The value and the gradient at a point, in the way that suits the model."""
    model = problem.model
    theta_shape = (particles, model.n_parameters)
    if not model.runs_in_torch:
        return _around(slopes_in_jax(problem), loss, size, theta_shape, frame_tensors)
    if model.code is not None:
        log_joint = _in_frame(partial(problem.log_joint, xp=torch), frame_tensors)
        return recorded(partial(_value_and_gradient, loss, log_joint), [(size,)])
    if len(problem.y) > block_rows(require_network(model), particles):
        return _around(slopes_in_blocks(problem, particles), loss, size, theta_shape, frame_tensors)
    return _replayed(loss, problem, size, frame_tensors)


def _in_frame(log_joint: LogJoint, frame_tensors: Sequence[Tensor]) -> LogJoint:
    if not frame_tensors:
        return log_joint
    frame = Frame(*frame_tensors)
    return lambda u: log_joint(frame.to_theta(u))


def _value_and_gradient(loss: Loss, log_joint: LogJoint, point: Tensor) -> tuple[Tensor, Tensor]:
    return with_gradient(partial(loss, log_joint), point)


# ---- A network and its loss in one recording


def _replayed(
    loss: Loss, problem: Problem, size: int, frame_tensors: Sequence[Tensor]
) -> TorchFunction:
    # The prior mean and the frame may differ between repeats, so they are passed as data too.
    centred, prior_mean = require_network(problem.model).centred()
    data = [torch.tensor(array) for array in (prior_mean, problem.x, problem.y)]
    data += frame_tensors
    replay = _recording(loss, centred, ((size,), *(tuple(each.shape) for each in data)))
    return lambda point: replay(point, *data)


@lru_cache(maxsize=KEPT_RECORDINGS)
def _recording(loss: Loss, centred: Network, shapes: tuple[Shape, ...]) -> TorchFunction:
    def of_data(
        point: Tensor, prior_mean: Tensor, x: Tensor, y: Tensor, *frame_tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        def log_joint(theta: Tensor) -> Tensor:
            log_likelihood = centred.log_likelihood(theta, x, y, torch).sum(-1)
            return centred.log_prior(theta - prior_mean, torch) + log_likelihood

        return _value_and_gradient(loss, _in_frame(log_joint, frame_tensors), point)

    return recorded(of_data, shapes)


# ---- The loss in two recordings, with the log joint between them


def _around(
    slopes: Slopes, loss: Loss, size: int, theta_shape: Shape, frame_tensors: Sequence[Tensor]
) -> TorchFunction:
    """Draw the particles, take the log joint's tangents there, and differentiate the loss on those.

    At its own particle, a tangent has the log joint's value and gradient, so the result is exact.
    """
    frame_shapes = tuple(tuple(each.shape) for each in frame_tensors)
    draw = _recorded_draw(loss, size, frame_shapes)
    on_tangents = _recorded_on_tangents(loss, size, theta_shape, frame_shapes)

    def value_and_gradient(point: Tensor) -> tuple[Tensor, ...]:
        before_drawing = torch.default_generator.get_state()
        (theta,) = draw(point, *frame_tensors)
        values, gradients = slopes(theta)
        torch.default_generator.set_state(before_drawing)  # so the loss draws the same particles
        return on_tangents(point, values, gradients, *frame_tensors)

    return value_and_gradient


@lru_cache(maxsize=KEPT_RECORDINGS)
def _recorded_draw(loss: Loss, size: int, frame_shapes: tuple[Shape, ...]) -> TorchFunction:
    def particles_at(point: Tensor, *frame_tensors: Tensor) -> tuple[Tensor, ...]:
        asked = []

        def note(theta: Tensor) -> Tensor:
            asked.append(theta)
            return theta.sum(-1)  # any numbers will do, since the loss is not used

        loss(_in_frame(note, frame_tensors), point)
        return tuple(asked)

    return recorded(particles_at, [(size,), *frame_shapes])


@lru_cache(maxsize=KEPT_RECORDINGS)
def _recorded_on_tangents(
    loss: Loss, size: int, theta_shape: Shape, frame_shapes: tuple[Shape, ...]
) -> TorchFunction:
    def on_tangents(
        point: Tensor, values: Tensor, gradients: Tensor, *frame_tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        def tangents(theta: Tensor) -> Tensor:
            return values + ((theta - theta.detach()) * gradients).sum(-1)

        return _value_and_gradient(loss, _in_frame(tangents, frame_tensors), point)

    return recorded(on_tangents, [(size,), theta_shape[:1], theta_shape, *frame_shapes])
