"""Score a fit's posterior against the task's stored reference."""

import math
from collections.abc import Mapping
from dataclasses import replace

from harness.core.cost import WARMUP_EVALUATIONS
from harness.core.posterior import Posterior
from harness.core.task import Task
from harness.execution.fits.fitting import Fitted, problem_of
from harness.results.storage.schema import TRUTH
from harness.scoring.accuracy.one_fit import Cost, FitAccuracy, judge
from harness.scoring.accuracy.reference import Reference
from harness.scoring.metrics import parameters
from harness.scoring.metrics.fit_metrics import KL
from harness.scoring.metrics.parameters import Marginals
from harness.scoring.metrics.registry import compute_metrics
from harness.scoring.metrics.weights import gaussian_kl, gaussian_moments
from harness.scoring.yardsticks import floors_of_parameters, noise_of_distances


def accuracy_of(
    fitted: Fitted,
    task: Task,
    reference: Reference,
    *,
    tolerance: float,
    marginals: Marginals | None,
    floors: Mapping[str, float],
) -> FitAccuracy:
    """The verdict on a fit's posterior, with its distances to the reference and their noise.

    `marginals` and `floors` are those of the fit's draws, as a `ScoredFit` has them.
    """
    facts = fitted.facts
    if fitted.curves:  # its rows and their scaling need not be the task's
        return FitAccuracy("Not judged: it learned under a protocol.")
    if facts.own_model:
        return FitAccuracy("Not judged: it infers a model of its own.")
    if fitted.posterior is None or marginals is None:
        return FitAccuracy("Not judged: it has no draws of the model that can be compared.")

    posterior = fitted.posterior
    if posterior.lacks_names:
        posterior = posterior.with_names(problem_of(task, seed=0))
        marginals = Marginals.of(posterior)
        floors = {**floors, **floors_of_parameters(posterior)}

    cost = Cost(posterior.evaluations, facts.diagnostics.get(WARMUP_EVALUATIONS), facts.seconds)
    has_warned = facts.converged is False
    accuracy = judge(posterior, reference, cost, has_warned=has_warned, tolerance=tolerance)
    if not accuracy.verdict:
        return accuracy

    distances = _distances(posterior, marginals, reference)
    own_floors = {key: floor for key, floor in floors.items() if key.format(TRUTH) in distances}
    noise = noise_of_distances(own_floors, reference.floors, TRUTH)
    return replace(accuracy, metrics={**accuracy.metrics, **distances, **noise})


def _distances(
    posterior: Posterior, marginals: Marginals, reference: Reference
) -> dict[str, float]:
    """The distances to the stored reference: the same as are measured to a reference method."""
    of_fit, of_reference = parameters.matched(marginals, reference.marginals)
    distances = parameters.metrics_against(of_fit, of_reference, TRUTH)
    distances |= compute_metrics(parameters.as_known(of_fit, of_reference), TRUTH)
    if posterior.weights is not None and reference.weight_moments is not None:
        kl = gaussian_kl(reference.weight_moments, gaussian_moments(posterior.weights))
        if not math.isnan(kl):
            distances[KL.format(TRUTH)] = kl
    return distances
