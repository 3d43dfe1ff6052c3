"""Complete a fit's score with what needs another fit: its distances to the references.

`references` are always the fits of the same repeat, by the references' names. A distance has a
*floor*: how far chance alone puts a reference from its own exact answer.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.execution.fits.fit_scoring import ScoredFit
from harness.scoring.metrics import parameters
from harness.scoring.metrics.registry import FLOOR, compute_metrics, diagnostic_name
from harness.scoring.pipeline import Score, score
from harness.scoring.yardsticks import noise_of_distances
from harness.trust.held_out import HeldOut
from harness.workflows.run.collecting.collect_shifted import shifted_metrics


def final_score(
    fit: ScoredFit, references: Mapping[str, ScoredFit], held_out: HeldOut, settings: Settings
) -> Score:
    """The worker's score of a fit, with its distances and all its other metrics added."""
    assert fit.score
    final = fit.score
    if settings.partition == "reference":  # the worker could not know these regions
        remapped = score(final.summary, held_out, settings)
        final = replace(remapped, metrics=final.metrics | remapped.metrics)

    comparable = _comparable(fit, references)
    for name, reference in comparable.items():
        final = final.compared(name, distance(fit, reference))

    itself = {name: reference for name, reference in references.items() if reference is fit}
    metrics = final.metrics | posterior_metrics(fit, references)
    metrics.update(shifted_metrics(fit, comparable | itself))
    return replace(final, metrics=metrics)


def posterior_metrics(fit: ScoredFit, references: Mapping[str, ScoredFit]) -> dict[str, float]:
    """The metrics that need no test rows. A reference gets the floors of the distances to it."""
    metrics = fit.of_curves | fit.against_truth
    if fit.marginals is not None:
        metrics.update(parameters.moment_metrics(fit.marginals))

    for name, reference in references.items():
        if reference is fit:
            for distance_name, floor in fit.floors.items():
                metrics[distance_name.format(name) + FLOOR] = floor
    for name, reference in _comparable(fit, references).items():
        metrics.update(_between_posteriors(fit, reference, name))
        metrics.update(noise_of_distances(fit.floors, reference.floors, name))

    if fit.accuracy is not None:
        metrics.update(fit.accuracy.metrics)
    for name, value in fit.facts.diagnostics.items():
        if not math.isnan(value):
            metrics[diagnostic_name(name)] = value
    return metrics


def distance(fit: ScoredFit, other: ScoredFit) -> Array | None:
    """The distance between two fits' predictions at each test point, if their forms have one."""
    assert fit.score and other.score
    return fit.score.summary.distance(other.score.summary)


def _comparable(fit: ScoredFit, references: Mapping[str, ScoredFit]) -> dict[str, ScoredFit]:
    """The references that a fit is compared with.

    One that infers the task's model is compared only with methods that do so too.
    """
    return {
        name: reference
        for name, reference in references.items()
        if reference is not fit and (reference.facts.own_model or not fit.facts.own_model)
    }


def _between_posteriors(fit: ScoredFit, reference: ScoredFit, name: str) -> dict[str, float]:
    """How far a fit's posterior is from that of the reference `name`, if both have one."""
    if fit.marginals is None or reference.marginals is None:
        return {}
    matched = parameters.matched(fit.marginals, reference.marginals)
    of_marginals = parameters.metrics_against(*matched, name)
    posteriors = {"posterior": fit.posterior, "reference": reference.posterior}
    return of_marginals | compute_metrics(posteriors | parameters.as_known(*matched), name)
