"""Standardise a task by its training rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.model import Model
from harness.core.task import Task
from harness.predictives import Predictive
from harness.predictives.parts.uncertainty import Uncertainty

_ROUNDING = 1e-12  # of a constant column's mean


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """Maps the data's units to those that a method works in.

    A method sees (x − x_shift) × x_factor and (y − y_shift) / y_scale. The inputs' fields have one
    number a feature, and for several outputs the target's have one number an output.
    """

    x_shift: Array | float = 0.0
    x_factor: Array | float = 1.0
    y_shift: Tensor = 0.0
    y_scale: Tensor = 1.0

    @classmethod
    def of(cls, task: Task) -> "Scaling":
        """The scaling that the task asks for, which may leave all as it is."""
        return cls.fitted(task.x_train, task.y_train, task.model) if task.standardise else cls()

    @classmethod
    def fitted(cls, x_train: Array, y: Array, model: Model) -> "Scaling":
        """The scaling that brings these rows to mean 0 and sd 1. Labels stay as they are."""
        x = np.ma.masked_invalid(x_train)
        # A column that is constant in training teaches nothing, so it is 0 at test points too.
        varies = (x.max(axis=0) > x.min(axis=0)).filled(False)
        sds = x.std(axis=0).filled(1.0)
        factor = np.divide(1.0, sds, out=np.zeros(len(varies)), where=varies)
        shift = x.mean(axis=0).filled(0.0)
        if not model.target_kind.has_units:
            return cls(x_shift=shift, x_factor=factor)
        y_varies = np.ptp(y, axis=0) > 0
        scale = np.where(y_varies, y.std(axis=0), 1.0)[()]  # a plain number for one output
        return cls(x_shift=shift, x_factor=factor, y_shift=y.mean(axis=0), y_scale=scale)

    def after(self, x: Array) -> "Scaling":
        """The scaling after a stream's further rows: an input that first varies gets a scale.

        Such an input was 0 in all earlier rows and still is, so what they taught stays valid.
        """
        is_at_centre = np.isclose(x, self.x_shift, rtol=_ROUNDING, atol=0).all(axis=0)
        first_varies = (self.x_factor == 0) & ~is_at_centre
        distance = np.sqrt(np.mean((x - self.x_shift) ** 2, axis=0))
        factor = np.divide(1.0, distance, out=np.array(self.x_factor), where=first_varies)
        return replace(self, x_factor=factor)

    def inputs(self, x: Array) -> Array:
        """The inputs in the method's units. A missing value becomes the training mean."""
        return np.nan_to_num((x - self.x_shift) * self.x_factor, nan=0.0)

    def targets(self, y: Array) -> Array:
        return (y - self.y_shift) / self.y_scale

    def restore(self, predictive: Predictive, *, in_place: bool = False) -> Predictive:
        """A method's prediction in the data's units. `in_place` may spoil the one that is given."""
        if not np.any(self.y_shift) and np.all(self.y_scale == 1):
            return predictive
        rescaled = predictive.rescaled_in_place if in_place else predictive.rescaled
        return rescaled(self.y_shift, self.y_scale)

    def restore_draws(self, draws: Array) -> Array:
        """A method's draws of y, which run along the last axis, in the data's units."""
        return np.expand_dims(self.y_shift, -1) + np.expand_dims(self.y_scale, -1) * draws

    def restore_uncertainty(self, parts: Uncertainty) -> Uncertainty:
        """A method's variances in the data's units. Labels have no scale, so their nats stay."""
        return parts.times(np.square(self.y_scale))
