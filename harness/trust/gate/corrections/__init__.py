"""What is learned of a prediction's faults, and how it is repaired: one class for each kind."""

from harness.predictives import Interval, Predictive, Quantiles
from harness.trust.gate.corrections.classes import ClassCorrection
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.corrections.levels import IntervalCorrection, QuantileCorrection
from harness.trust.gate.corrections.scores import ScoreCorrection

_BY_FORM: dict[type, type[Correction]] = {
    Interval: IntervalCorrection,
    Quantiles: QuantileCorrection,
}
_BY_TASK: dict[str, type[Correction]] = {
    "regression": ScoreCorrection,
    "several outputs": ScoreCorrection,
    "classification": ClassCorrection,
    "several classes": ClassCorrection,
}


def correction_for(predictive: Predictive) -> type[Correction]:
    """The class of correction that suits this form of prediction."""
    return _BY_FORM.get(type(predictive), _BY_TASK[predictive.task_kind])
