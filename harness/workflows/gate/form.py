"""The kind of prediction that a gate is for, and how a new one is checked against it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.records import Record
from harness.base.wording import exact_percent, listed, listed_quoted
from harness.predictives import Categorical, Distribution, Predictive, Samples
from harness.predictives.parts.names import order_by_name
from harness.stats.conformal import fewest_for_interval


@dataclass(frozen=True)
class Form(Record):
    """The kind of prediction that was evaluated. A new one must have an equal form.

    name: that of its class, such as `Normal`.
    outputs: how many, or 0 for a form that has only one.
    levels: those of intervals or quantiles.
    family: that of a `Distribution`. Where it is empty, any will do.
    columns: the names that the prediction had for its classes or outputs, if any.
    times_repaired: by other gates, before it was evaluated.
    draws: how many each row of `Samples` had. 0 for other forms, and in version 1.
    """

    name: str
    outputs: int
    levels: list[float]
    classes: list[str]
    family: str = ""
    columns: list[str] = field(default_factory=list, compare=False)
    times_repaired: int = field(default=0, compare=False)
    draws: int = field(default=0, compare=False)

    @classmethod
    def of(cls, predictive: Predictive) -> "Form":
        # Quantiles have `levels`, an interval has a `level`, and other forms have neither.
        levels = getattr(predictive, "levels", getattr(predictive, "level", []))
        has_outputs = predictive.task_kind == "several outputs"
        return cls(
            name=type(predictive).__name__,
            outputs=predictive.main_array.shape[1] if has_outputs else 0,
            levels=np.round(levels, 9).ravel().tolist(),
            classes=list(getattr(predictive, "classes", [])),
            family=predictive.univariate.family if isinstance(predictive, Distribution) else "",
            columns=list(predictive.column_names),
            times_repaired=predictive.times_repaired,
            draws=_draws_of(predictive),
        )

    def __str__(self) -> str:
        words = [self.name]
        if self.family:
            words.append(f"({self.family})")
        if self.outputs:
            words.append(f"of {self.outputs} outputs")
        if self.levels:
            words.append(f"at {listed(list(map(exact_percent, self.levels)))}")
        if self.classes:
            words.append(f"of the classes {listed_quoted(self.classes)}")
        return " ".join(words)

    def before_repair(self, given: Predictive) -> Predictive:
        """The prediction as the model made it, if `given` is a gate's repair of that."""
        while given.unrepaired is not None and given.times_repaired > self.times_repaired:
            given = given.unrepaired
        return given

    def matched(self, given: Predictive, outputs: list[str]) -> tuple[Predictive, Array]:
        """The prediction with its classes or outputs in this order, and where each was in `given`.

        `outputs` are the names that the gate has for several outputs.
        """
        order = self._order_of(given, outputs)
        predictive = given.reordered(order)
        if isinstance(predictive, Categorical) and len(order) and given.column_names:
            predictive = predictive.with_classes(self.classes)
        form = Form.of(predictive)
        compared = form if self.family else replace(form, family="")
        if compared != self:
            raise InputError(
                f"The gate is for {self}, but got {form}. Pass predictions of the model that was "
                "evaluated, or make a gate for this one."
            )
        return predictive, order

    def require_comparable_draws(self, given: Predictive, level: float) -> None:
        """Refuse another number of draws, unless both numbers reach an interval at `level`.

        The ends of that interval otherwise lie beyond all draws, and how far they are off then
        depends on the number. What was measured for one says nothing of another.
        """
        draws = _draws_of(given)
        enough = math.ceil(fewest_for_interval(level))
        if not self.draws or draws == self.draws or min(draws, self.draws) >= enough:
            return
        wanted = f"at least {enough:,}" if self.draws >= enough else f"{self.draws:,}"
        raise InputError(
            f"The gate was made from {self.draws:,} draws a row, and cannot speak for {draws:,}: "
            f"with fewer than {enough:,}, the coverage of {exact_percent(level)} intervals depends "
            f"on their number. Pass {wanted} draws, or make a gate from {draws:,}."
        )

    def _order_of(self, given: Predictive, outputs: list[str]) -> Array:
        """Where each of the gate's classes or outputs is in `given`. Empty for nothing to order."""
        form = Form.of(given)
        if form.name == self.name and form.columns and (self.classes or outputs):
            whose = "the gate's classes" if self.classes else "the gate's outputs"
            return order_by_name(form.columns, self.classes or outputs, self.columns, whose=whose)
        if sorted(form.classes) == sorted(self.classes):
            position = {name: index for index, name in enumerate(form.classes)}
            return np.array([position[name] for name in self.classes], int)
        return np.arange(0)


def _draws_of(predictive: Predictive) -> int:
    return predictive.values.shape[-1] if isinstance(predictive, Samples) else 0
