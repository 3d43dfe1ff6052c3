"""A fit's score once it has been compared with the references, and how the cache holds that.

Most of a worker's score serves only the distances to the references: the quantiles at each point,
and the posterior's draws. A *settled* score has the distances in their place, and replaces the
worker's in the cache. A reference's stays whole, so that further methods can be compared with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from harness.base.seeds import digest
from harness.base.settings import Settings
from harness.execution.cache import Cache, NoCache
from harness.execution.environment import code_digest
from harness.execution.fits.fit_scoring import ScoredFit, ScoredSet
from harness.results.storage.rounding import rounded_points
from harness.results.storage.schema import TRUTH, TaskRecord
from harness.results.trust.map_rows import distance_statistics
from harness.results.trust.maps import ONLY_FOR_PAIRING
from harness.scoring.pipeline import Score
from harness.trust.held_out import HeldOut
from harness.workflows.run.collecting.distances import final_score, posterior_metrics
from harness.workflows.run.preparing.planned_fits import KeptPoints, PlannedFit, PreparedTask

_NOT_SHOWN = ("y", *ONLY_FOR_PAIRING)  # the targets are with the data


@dataclass(frozen=True, eq=False)
class SettledFit(ScoredFit):
    """All that a run folder takes of a fit. Its `score`, if any, has all its metrics.

    metrics: those of a fit without a `score`.
    """

    metrics: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        fit: ScoredFit,
        references: Mapping[str, ScoredFit],
        held_out: HeldOut | None,
        settings: Settings,
        *,
        kept_points: KeptPoints,
    ) -> "SettledFit":
        """Compare a worker's score with those of the `references`, by their names."""
        shifted = {name: _without_quantiles_on(scored) for name, scored in fit.shifted.items()}
        settled = replace(cls(**vars(fit)), posterior=None, shifted=shifted)
        if fit.score is None or held_out is None:  # no test rows, or a file that predicts none
            return replace(settled, metrics=posterior_metrics(fit, references))

        final = _without_quantiles(final_score(fit, references, held_out, settings))
        final = replace(final, statistics=final.statistics | distance_statistics(final, held_out))
        if kept_points == "none":
            return replace(settled, score=_without_points(final), pictured={})
        if kept_points == "shown":
            return replace(settled, score=_with_shown_points(final))
        return replace(settled, score=final)


def plan_settling(tasks: Sequence[PreparedTask]) -> None:
    """Tell each fit its references, and how much of its points will be kept."""
    for record, fits in tasks:
        rows = {TRUTH: TRUTH, **record.reference_rows}
        by_row = {(fit.instance, fit.label): fit for fit in fits}
        for fit in fits:
            fit.kept_points = _kept_points(record, fit.instance.repeat)
            fit.references = {
                name: by_row[fit.instance, row]
                for name, row in rows.items()
                if (fit.instance, row) in by_row
            }


def references_first(fits: Sequence[PlannedFit]) -> list[PlannedFit]:
    """The order in which to look for fits in the cache, as `settled_keys` needs it."""
    return sorted(fits, key=lambda fit: not fit.is_reference)


def settled_keys(fit: PlannedFit) -> list[str]:
    """The keys under which a settled score serves this run, the smallest entry's first.

    They follow from the references' scores, so there is none until all of those are in the cache.
    """
    if fit.references is None or fit.is_reference:
        return []
    if not all(reference.is_in_cache for reference in fit.references.values()):
        return []
    measured_to = [(name, reference.score_digest) for name, reference in fit.references.items()]
    key = digest(fit.score_key, measured_to, code_digest(__name__))
    serving = ["none", "all"] if fit.kept_points == "none" else [fit.kept_points]
    return [digest(key, kept_points) for kept_points in serving]


def cache_settled(fit: PlannedFit, settled: SettledFit, cache: Cache) -> None:
    """Cache a fit's settled score in place of the worker's, if a later run can find it."""
    keys = settled_keys(fit)
    if keys and fit.is_in_cache and not isinstance(cache, NoCache):
        cache.put(digest(keys[0], fit.version), settled.to_bytes())
        cache.remove(digest(fit.score_key, fit.version))


def _without_quantiles(score: Score) -> Score:
    return replace(score, summary=replace(score.summary, compact=None))


def _without_quantiles_on(scored: ScoredSet) -> ScoredSet:
    return replace(scored, score=_without_quantiles(scored.score)) if scored.score else scored


def _with_shown_points(score: Score) -> Score:
    """The score with only the arrays that an abridged task's figures take, rounded."""
    points = score.summary.points
    shown = {name: values for name, values in points.items() if name not in _NOT_SHOWN}
    summary = replace(score.summary, points=rounded_points(shown))
    return replace(score, summary=summary, distances=dict(islice(score.distances.items(), 1)))


def _without_points(score: Score) -> Score:
    return replace(score, summary=replace(score.summary, points={}), distances={})


def _kept_points(task: TaskRecord, repeat: int) -> KeptPoints:
    if not task.is_abridged or task.shares_rows:  # a pooled map is scored from its folds' points
        return "all"
    return "shown" if task.keeps_predictions(repeat) else "none"
