"""Recalibrate class probabilities: overall first, then one event's odds at a time, locally.

An *event* is that the true class is a given one, or that it is the likeliest one: the top label.
Probabilities are (rows, classes) throughout, also for two classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import entr, expit, logit

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.predictives import Bernoulli, Categorical, Predictive
from harness.predictives.parts.repairs import TargetValues
from harness.stats.dependence import standard_error
from harness.trust.evidence.events import allowed_gap
from harness.trust.gate.corrections.interface import TOO_HIGH, TOO_LOW, Correction, Estimates
from harness.trust.gate.corrections.temperature import Temperature
from harness.trust.gate.learner.losses import LogOdds
from harness.trust.gate.learner.model import LearningRows, LocalModel, learn

TOP_LABEL = -1  # as an event; any other event is the position of its class
# So many classes get a correction of their own. Of more, each needs this share of the rows.
_MOST_CLASSES = 20
_LEAST_SHARE = 0.025
_TREES_OF_ALL_EVENTS = 600  # shared among the events' boosters, to bound the file's size
_LEAST_PROBABILITY = 1e-12  # so that logs and log odds are finite


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassCorrection(Correction):
    """The correction of class probabilities.

    overall: the recalibration that comes first, and is the same in all rows.
    events: the positions of classes, or `TOP_LABEL`.
    rarer_rates: for each event, how often it happened or failed to, whichever is rarer.
    models: for each event, what to add to its log odds.
    is_confirmed: whether rows that taught it nothing bore the models out. Only then does the repair
        use them.
    adjust: a last overall recalibration, from those rows.
    """

    overall: Temperature
    events: list[int]
    rarer_rates: list[float]
    models: list[LocalModel]
    is_confirmed: bool = True
    adjust: Temperature | None = None

    @classmethod
    def columns(
        cls,
        predictive: Predictive,
        target: Sequence[TargetValues],
        outputs: Sequence[str],
    ) -> dict[str, Array]:
        """How sure the prediction is and, unless the classes are many, the probability of each."""
        p = probabilities_of(predictive)
        n_classes = p.shape[1]
        if n_classes == 2:
            return {"predicted p": p[:, 1]}

        assert isinstance(predictive, Categorical)
        columns = {"confidence": p.max(axis=1), "entropy": entr(p).sum(axis=1)}
        if n_classes <= _MOST_CLASSES:
            for name, of_class in zip(predictive.classes, p.T, strict=True):
                columns[f"probability of '{name}'"] = of_class
        return columns

    @classmethod
    def learned(
        cls,
        rows: LearningRows,
        predictive: Predictive,
        y: Array,
        target: list[TargetValues],
        settings: Settings,
        seed: int,
    ) -> Self:
        """Learn the events in turn, each from the probabilities that those before it left."""
        given = probabilities_of(predictive)
        label = y.astype(int)
        overall = Temperature.fitted(given, label, rows.dependence)
        events = _events_to_learn(np.bincount(label, minlength=given.shape[1]))
        most_trees = min(rows.most_trees, _TREES_OF_ALL_EVENTS // len(events))
        rows = replace(rows, most_trees=most_trees, rivals=len(events))

        p = overall.apply(given)
        rarer_rates = []
        models = []
        for event in events:
            classes = _classes_of(event, given)
            happened = (label == classes).astype(float)
            log_odds = _log_odds(p, classes)
            model, held_out = learn(rows, happened, LogOdds(), start=log_odds)
            if model.is_local:
                _set_log_odds(p, classes, log_odds + held_out)
            rate = happened.mean()
            rarer_rates.append(max(min(rate, 1 - rate), 1 / len(y)))
            models.append(model)
        return cls(
            target=target,
            level=settings.level,
            tolerance=settings.tolerance,
            overall=overall,
            events=events,
            rarer_rates=rarer_rates,
            models=models,
        )

    @property
    def is_local(self) -> bool:
        return any(model.is_local for model in self.models)

    @property
    def repairs_locally(self) -> bool:
        return self.is_local and self.is_confirmed

    def estimate(self, x: Array, predictive: Predictive) -> Estimates:
        """Each row's gravest gap between an event's claimed and its corrected probability."""
        given = probabilities_of(predictive)
        corrected = self._locally_corrected(x, given)
        by_event: list[Estimates] = []
        for event, rate, model in zip(self.events, self.rarer_rates, self.models, strict=True):
            classes = _classes_of(event, given)
            claimed = _probability(given, classes)
            true = _probability(corrected, classes)
            rarer_claimed = 0.5 - np.abs(claimed - 0.5)
            allowed = allowed_gap(self.tolerance, np.clip(rarer_claimed, rate, 1))
            excess = (claimed - true) / allowed

            # Regions are cut along the first event, and along each whose fault is local.
            has_axis = model.is_local or not by_event
            estimates = Estimates(
                axes=excess[:, None] if has_axis else np.empty((len(x), 0)),
                size=np.abs(excess),
                subject=np.full(len(x), event),
                direction=np.where(excess > 0, TOO_HIGH, TOO_LOW),
                bias=claimed - true,
                sd_ratio=np.full(len(x), np.nan),
                rate=true,
            )
            by_event.append(estimates)
        return Estimates.gravest(by_event)

    def calibrated(self, rows: LearningRows, predictive: Predictive, y: Array, seed: int) -> Self:
        """A copy that keeps the local models only if they gain a standard error in these rows."""
        given = probabilities_of(predictive)
        label = y.astype(int)
        plain = self.overall.apply(given)
        local = self._locally_corrected(rows.x, given)
        gains = _log_likelihoods(local, label) - _log_likelihoods(plain, label)
        is_confirmed = self.is_local and gains.mean() > standard_error(gains, rows.dependence)

        remaining = Temperature.fitted(local if is_confirmed else plain, label, rows.dependence)
        # Both halves of the rows have an equal say in the overall correction.
        return replace(self, is_confirmed=bool(is_confirmed), adjust=remaining.halved())

    def repair(self, x: Array, predictive: Predictive) -> Predictive:
        """The prediction with its corrected probabilities, in the form that it came in."""
        assert isinstance(predictive, Bernoulli | Categorical)
        given = probabilities_of(predictive)
        p = self._locally_corrected(x, given) if self.is_confirmed else self.overall.apply(given)
        if self.adjust:
            p = self.adjust.apply(p)
        return predictive.with_probabilities(p)

    def _locally_corrected(self, x: Array, given: Array) -> Array:
        """The `given` probabilities after the overall recalibration, and then each local model."""
        p = self.overall.apply(given)
        for event, model in zip(self.events, self.models, strict=True):
            if model.is_local:
                classes = _classes_of(event, given)
                _set_log_odds(p, classes, _log_odds(p, classes) + model.predict(x))
        return p


def probabilities_of(predictive: Predictive) -> Array:
    """The probabilities in a prediction of classes, shape (rows, classes)."""
    assert isinstance(predictive, Bernoulli | Categorical)
    return predictive.probabilities(slice(None))


def _events_to_learn(counts: Array) -> list[int]:
    """The events that get a local model, from the number of rows in each class."""
    if len(counts) == 2:
        return [1]
    classes = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
    if len(counts) > _MOST_CLASSES:
        classes = classes[counts[classes] >= _LEAST_SHARE * counts.sum()]
    return [TOP_LABEL, *np.sort(classes).tolist()]


def _classes_of(event: int, given: Array) -> Array:
    """For each row, the class that the event is about."""
    if event == TOP_LABEL:
        return given.argmax(axis=1)
    return np.full(len(given), event)


def _probability(p: Array, classes: Array) -> Array:
    """Each row's probability of its own one of the `classes`."""
    return p[np.arange(len(p)), classes]


def _log_likelihoods(p: Array, label: Array) -> Array:
    return np.log(_probability(p, label) + _LEAST_PROBABILITY)


def _log_odds(p: Array, classes: Array) -> Array:
    return logit(np.clip(_probability(p, classes), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _set_log_odds(p: Array, classes: Array, log_odds: Array) -> None:
    """Give one class in each row of `p` these log odds. The others keep their proportions."""
    rows = np.arange(len(p))
    p[rows, classes] = 0
    of_others = np.maximum(p.sum(axis=1), 1e-300)
    p *= (expit(-log_odds) / of_others)[:, None]
    p[rows, classes] = expit(log_odds)
