"""Hand a fit's predictions to the scoring pipeline, with all else that is known of the fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from harness.base.arrays import Array, evenly_spaced
from harness.base.feature import Feature
from harness.base.records import Record
from harness.base.settings import Settings
from harness.core.model import Model
from harness.core.posterior import Posterior
from harness.core.task import Task
from harness.execution.fits.against_reference import accuracy_of
from harness.execution.fits.fitting import FitFacts, Fitted, subset
from harness.predictives import Predictive
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points
from harness.scoring.accuracy.one_fit import FitAccuracy
from harness.scoring.accuracy.reference import Reference
from harness.scoring.metrics.fit_metrics import KL
from harness.scoring.metrics.parameters import Marginals
from harness.scoring.metrics.registry import compute_metrics
from harness.scoring.metrics.weights import kl_floor
from harness.scoring.pipeline import Score, score
from harness.scoring.yardsticks import floors_of_parameters
from harness.stats.dependence import Dependence
from harness.tabular.draws.chains import FileDraws
from harness.trust.held_out import HeldOut

_PICTURED_WEIGHTS = 10  # a model with more gets no figure of its weights
_PICTURED_DRAWS = 500


def shared_regions(
    x: Array,
    y: Array,
    model: Model,
    features: Sequence[Feature],
    dependence: Dependence,
    settings: Settings,
) -> HeldOut:
    """Regions that depend on the task alone, so that they favour no method."""
    typical = model.target_kind.crude_fit(x, y).summarise(y, settings.level, seed=0)
    return HeldOut.in_kd_regions(x, features, settings, typical, dependence)


@dataclass(frozen=True, eq=False)
class RepeatRegions(Record):
    """One repeat's test points in their regions: `all`, and those of the `joint` check.

    shifted: the same for each shifted set that has targets.
    """

    all: HeldOut | None = None
    joint: HeldOut | None = None
    shifted: dict[str, "RepeatRegions"] = field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, features: Sequence[Feature], settings: Settings) -> Self:
        """Cut a task's test rows into regions. Empty for a task without any."""
        if not len(task.y_test):
            return cls()
        dependence = Dependence(task.groups, task.time)
        whole = shared_regions(task.x_test, task.y_test, task.model, features, dependence, settings)
        whole = replace(whole, lines=task.test_rows)

        x_joint = task.x_test[subset(len(task.x_test))]
        if len(x_joint) == len(task.x_test):
            joint = whole
        else:
            joint = HeldOut.in_kd_regions(x_joint, features, settings)

        shifted: dict[str, RepeatRegions] = {
            name: cls.of(task.tested_on(name), features, settings)
            for name, rows in task.shifted.items()
            if rows.y is not None
        }
        return cls(all=whole, joint=joint, shifted=shifted)


@dataclass(frozen=True, eq=False)
class ScoredSet(Record):
    """A fit on one shifted set: a `score`, or where the set has no targets its `points` alone.

    floors: as in `ScoredFit`.
    """

    metrics: dict[str, float]
    score: Score | None = None
    points: dict[str, Array] = field(default_factory=dict)
    floors: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ScoredFit(Record):
    """A fit's score, where it has one, and what else it is drawn and compared by.

    pictured: further groups of arrays for the run folder.
    posterior, marginals: as in `Fitted`, and each of its parameters by itself.
    accuracy: against the task's stored reference, where it has one.
    floors: how far chance alone puts it from its own exact answer. By the distance's name, with
        `{}` for the reference's, as in `kl_{}`.
    against_truth: the metrics of its posterior that need no reference.
    for_pooling: its prediction, where a pooled map cannot be made from the folds' summaries.
    curves, of_curves, kept: as in `Fitted`.
    shifted: by the name of the set.
    """

    facts: FitFacts
    score: Score | None = None
    pictured: dict[str, dict[str, Array]] = field(default_factory=dict)
    posterior: Posterior | None = None
    marginals: Marginals | None = None
    accuracy: FitAccuracy | None = None
    floors: dict[str, float] = field(default_factory=dict)
    against_truth: dict[str, float] = field(default_factory=dict)
    for_pooling: Predictive | None = None
    curves: dict[str, Array] = field(default_factory=dict)
    of_curves: dict[str, float] = field(default_factory=dict)
    kept: FileDraws | None = None
    shifted: dict[str, ScoredSet] = field(default_factory=dict)


def score_fit(
    fitted: Fitted,
    task: Task,
    regions: RepeatRegions,
    settings: Settings,
    seed: int,
    reference: Reference | None = None,
    *,
    needs_findings: bool = True,
) -> ScoredFit:
    """Score a fit's posterior and its prediction of the test rows, as far as it has them."""
    scored = _score_posterior(fitted, task, settings, reference)
    if fitted.test is None or regions.all is None:
        return scored

    test = fitted.test.for_classes(task.classes)
    train: Points = {}
    if fitted.train:
        y_train = task.y_train[subset(len(task.y_train))]
        train = fitted.train.summarise(y_train, settings.level, seed).points
    summary = test.summarise(
        task.y_test, settings.level, seed, for_distances=True, names=task.output_names
    )
    summary = summary.with_points(fitted.uncertainty)

    # What metrics may ask for beside the summary, by the names of their parameters.
    known: dict[str, Any] = {f"train_{name}": values for name, values in train.items()}
    known["abundance"] = task.extras.get("abundance")
    if fitted.joint:
        known |= _known_of_joint_draws(fitted, summary, task, regions)

    bought = {}
    if fitted.bought is not None:
        bought = {"row": fitted.bought, "x": task.x_train[fitted.bought]}
    return replace(
        scored,
        score=score(summary, regions.all, settings, needs_findings=needs_findings, **known),
        pictured={"train": train, "bought": bought, **scored.pictured},
        curves=fitted.curves,
        of_curves=fitted.of_curves,
        for_pooling=None if task.test_rows is None else test.for_pooling(),
    )


def _score_posterior(
    fitted: Fitted, task: Task, settings: Settings, reference: Reference | None
) -> ScoredFit:
    """The part of a fit's score that takes no test rows."""
    posterior = fitted.posterior
    known = {"posterior": posterior, "true_weights": task.true_weights, "level": settings.level}
    scored = ScoredFit(
        fitted.facts,
        pictured=_pictured_weights(posterior),
        posterior=posterior,
        marginals=None if posterior is None else Marginals.of(posterior),
        kept=fitted.kept,
        floors=_floors(fitted),
        against_truth=compute_metrics(known),
    )
    if reference is None or fitted.facts.status != "ok":
        return scored
    accuracy = accuracy_of(
        fitted,
        task,
        reference,
        tolerance=settings.tolerance,
        marginals=scored.marginals,
        floors=scored.floors,
    )
    return replace(scored, accuracy=accuracy)


def _known_of_joint_draws(
    fitted: Fitted, summary: Summary, task: Task, regions: RepeatRegions
) -> dict[str, object]:
    """What the metrics of joint draws take. The draws are at a `subset` of the test rows."""
    points = summary.take(subset(len(task.y_test))).points
    return {
        "joint_points": regions.joint,
        "joint_y": points["y"],
        "joint_scores": points,
        **fitted.joint,
        "joint_draws": fitted.joint["draws"],
        "n_classes": len(task.classes),
    }


def _pictured_weights(posterior: Posterior | None) -> dict[str, dict[str, Array]]:
    """Some draws of a few weights, for their figure. Named parameters have one of their own."""
    if posterior is None or posterior.weights is None or posterior.names:
        return {}
    if posterior.weights.shape[1] > _PICTURED_WEIGHTS:
        return {}
    few = evenly_spaced(len(posterior), _PICTURED_DRAWS)
    return {"weights": {"draws": posterior.weights[few]}}


def _floors(fitted: Fitted) -> dict[str, float]:
    """How large each distance is by chance alone: mostly, between the two halves of the draws.

    The KL has a better estimate.
    """
    floors = compute_metrics({"distance": fitted.floor}, reference="{}")
    posterior = fitted.posterior
    if posterior is not None:
        floors |= floors_of_parameters(posterior)
        if posterior.weights is not None:
            floors[KL] = kl_floor(posterior.weights)
    return {name: floor for name, floor in floors.items() if not math.isnan(floor)}
