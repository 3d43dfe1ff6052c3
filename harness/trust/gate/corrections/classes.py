"""Recalibrate class probabilities: overall first, then one event's odds at a time, locally."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import entr, expit, logit

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.predictives import Predictive
from harness.predictives.parts.repairs import TargetValues
from harness.stats.dependence import standard_error
from harness.trust.evidence.events import allowed_gap
from harness.trust.gate.corrections.interface import TOO_HIGH, TOO_LOW, Correction, Estimates
from harness.trust.gate.corrections.temperature import Temperature
from harness.trust.gate.learner.losses import LogOdds
from harness.trust.gate.learner.model import LearningRows, LocalModel, learn

TOP_LABEL = -1
_MOST_CLASSES, _LEAST_SHARE = 20, 0.025  # that get a correction of their own
_TREES_OF_ALL_EVENTS = 600  # a booster; it bounds the file's size
_SURE = 1e-12


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassCorrection(Correction):
    """`events` are classes, or `TOP_LABEL`. Each has its rarer outcome's rate, and a model.

    The rows that taught it nothing decide whether the repair uses the models, and `adjust` it.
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
        predictive: Any,
        target: Sequence[TargetValues],
        outputs: Sequence[str],
    ) -> dict[str, Array]:
        p = predictive.probabilities(slice(None))
        if p.shape[1] == 2:
            return {"predicted p": p[:, 1]}
        columns = {"confidence": p.max(axis=1), "entropy": entr(p).sum(axis=1)}
        each = zip(predictive.classes, p.T, strict=True) if p.shape[1] <= _MOST_CLASSES else ()
        return columns | {f"probability of '{name}'": values for name, values in each}

    @classmethod
    def learned(
        cls,
        rows: LearningRows,
        predictive: Any,
        y: Array,
        target: list[TargetValues],
        settings: Settings,
        seed: int,
    ) -> Self:
        given, label = predictive.probabilities(slice(None)), y.astype(int)
        overall = Temperature.fitted(given, label, rows.dependence)
        events, p = _events(np.bincount(label, minlength=given.shape[1])), overall.apply(given)
        rows = replace(
            rows,
            most_trees=min(rows.most_trees, _TREES_OF_ALL_EVENTS // len(events)),
            rivals=len(events),
        )
        rates, models = [], []
        for event in events:
            column = _column(event, given)
            happened, odds = (label == column) * 1.0, _log_odds(p, column)
            model, held_out = learn(rows, happened, LogOdds(), odds)
            if model.is_local:
                p = _with_log_odds(p, column, odds + held_out)
            rates.append(max(min(happened.mean(), 1 - happened.mean()), 1 / len(y)))
            models.append(model)
        common: dict[str, Any] = {"level": settings.level, "tolerance": settings.tolerance}
        return cls(
            target=target,
            **common,
            overall=overall,
            events=events,
            rarer_rates=rates,
            models=models,
        )

    @property
    def is_local(self) -> bool:
        return any(model.is_local for model in self.models)

    def estimate(self, x: Array, predictive: Any) -> Estimates:
        given, each = predictive.probabilities(slice(None)), list[Estimates]()
        repaired, rows = self._repaired(x, given), np.arange(len(x))
        for event, rate, model in zip(self.events, self.rarer_rates, self.models, strict=True):
            claimed, true = (p[rows, _column(event, given)] for p in (given, repaired))
            allowed = allowed_gap(self.tolerance, np.clip(0.5 - np.abs(claimed - 0.5), rate, 1))
            size = (claimed - true) / allowed
            estimates = Estimates(
                axes=size[:, None][:, : model.is_local or not each],
                size=np.abs(size),
                subject=np.full(len(x), event),
                direction=np.where(size > 0, TOO_HIGH, TOO_LOW),
                bias=claimed - true,
                sd_ratio=np.full(len(x), np.nan),
                rate=true,
            )
            each.append(estimates)
        return Estimates.gravest(each)

    @property
    def repairs_locally(self) -> bool:
        return self.is_local and self.is_confirmed

    def calibrated(self, rows: LearningRows, predictive: Any, y: Array, seed: int) -> Self:
        given, label = predictive.probabilities(slice(None)), y.astype(int)
        plain, local = self.overall.apply(given), self._repaired(rows.x, given)
        before, after = (np.log(p[np.arange(len(y)), label] + _SURE) for p in (plain, local))
        is_confirmed = self.is_local and np.mean(after - before) > standard_error(
            after - before, rows.dependence
        )
        # Both halves of the rows have an equal say in the overall correction.
        adjust = Temperature.fitted(
            local if is_confirmed else plain, label, rows.dependence
        ).halved()
        return replace(self, is_confirmed=bool(is_confirmed), adjust=adjust)

    def repair(self, x: Array, predictive: Any) -> Predictive:
        given = predictive.probabilities(slice(None))
        p = self._repaired(x, given) if self.is_confirmed else self.overall.apply(given)
        return predictive.with_probabilities(self.adjust.apply(p) if self.adjust else p)

    def _repaired(self, x: Array, given: Array) -> Array:
        p = self.overall.apply(given)
        for event, model in zip(self.events, self.models, strict=True):
            if model.is_local:
                column = _column(event, given)
                p = _with_log_odds(p, column, _log_odds(p, column) + model.predict(x))
        return p


def _events(counts: Array) -> list[int]:
    if len(counts) == 2:
        return [1]
    frequent = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
    is_kept = (counts[frequent] >= _LEAST_SHARE * counts.sum()) | (len(counts) <= _MOST_CLASSES)
    return [TOP_LABEL, *np.sort(frequent[is_kept]).tolist()]


def _column(event: int, given: Array) -> Array:
    return given.argmax(axis=1) if event == TOP_LABEL else np.full(len(given), event)


def _log_odds(p: Array, column: Array) -> Array:
    return logit(np.clip(p[np.arange(len(p)), column], _SURE, 1 - _SURE))


def _with_log_odds(p: Array, column: Array, log_odds: Array) -> Array:
    """The other classes keep their proportions. It overwrites `p`."""
    p[np.arange(len(p)), column] = 0
    p *= (expit(-log_odds) / np.maximum(p.sum(axis=1), 1e-300))[:, None]
    p[np.arange(len(p)), column] = expit(log_odds)
    return p
