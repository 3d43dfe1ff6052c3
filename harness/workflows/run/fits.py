"""Get every fit's score: from the cache where possible, from the workers otherwise."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.base.seeds import derive_seed, digest
from harness.execution.cache import Cache
from harness.execution.environment import code_digest, libraries_digest
from harness.execution.fits.fit_job import FitJob
from harness.execution.fits.fit_scoring import ScoredFit, score_fit
from harness.execution.fits.fitting import FitFacts, Fitted, fit_and_predict
from harness.execution.fits.global_state import frameworks_of
from harness.execution.fits.opened_files import are_unchanged
from harness.execution.job import Outcome
from harness.execution.pool import Executor, QueuedJob
from harness.plugins.select import Selected
from harness.results.schema import TRUTH
from harness.workflows.run.instances import Instance
from harness.workflows.run.plan import Plan
from harness.workflows.run.protocols import MethodRow


@dataclass(kw_only=True, eq=False)
class PlannedFit:
    """One row of `fits.csv` in the making. No method means the truth. Its score waits on disk."""

    instance: Instance
    method: MethodRow | None
    seed: int
    score_seed: int
    key: str
    score_key: str
    score_path: Path
    finished: bool = False
    cached: bool = False
    failure: Outcome | None = None

    @property
    def label(self) -> str:
        return self.method.label if self.method else TRUTH

    def scored(self) -> ScoredFit:
        if self.failure:
            return ScoredFit(FitFacts(self.failure.status, self.failure.message))
        return ScoredFit.from_bytes(self.score_path.read_bytes())


def plan_fits(plan: Plan, instances: Sequence[Instance]) -> list[PlannedFit]:
    libraries, fits = libraries_digest(), []
    fitting_code, scoring_code = (code_digest(f.__module__) for f in (fit_and_predict, score_fit))
    options = {method.label: method.resolved_options for method in plan.all_methods}
    for instance in instances:
        names = (plan.seed, instance.source.name, instance.repeat)
        score_seed = derive_seed("score", *names)
        features = [asdict(feature) for feature in instance.encoding.features]
        scored = (instance.digest, features, asdict(plan.settings), score_seed)
        methods = [*plan.methods[instance.source.label], *[None] * bool(instance.truth_digest)]
        for position, method in enumerate(methods):
            row = instance.source.label, method.method_label if method else TRUTH
            if instance.repeat >= plan.fewer_repeats.get(row, plan.repeats):
                continue
            seed = derive_seed(*names, method.plugin.name if method else TRUTH)
            code = (
                (method.source.digest, options[method.label]) if method else instance.truth_digest
            )
            key = digest(instance.seen_digest, code, seed, libraries, fitting_code)
            if method and (protocol := method.protocol):  # it scores the test rows as it goes
                own_code = protocol.code_digest(), code_digest(type(protocol).__module__)
                key = digest(
                    key, protocol.described(), own_code, instance.digest, plan.settings.level
                )
            fits.append(
                PlannedFit(
                    instance=instance,
                    method=method,
                    seed=seed,
                    score_seed=score_seed,
                    key=key,
                    score_key=digest(key, scored, scoring_code),
                    score_path=instance.path.with_suffix(f".score{position}"),
                )
            )
    return fits


def complete_fits(
    fits: Sequence[PlannedFit],
    plan: Plan,
    *,
    cache: Cache,
    executor: Executor,
    timeout: float | None,
    on_finish: Callable[[PlannedFit], None],
) -> None:
    """Each fit is kept as soon as it ends, so an interruption loses only those under way."""
    waiting: dict[QueuedJob, PlannedFit] = {}
    for fit in fits:
        if stored := _still_valid(cache, fit.score_key, ScoredFit, fit.method):
            fit.score_path.write_bytes(stored)
            fit.cached = fit.finished = True
            on_finish(fit)
        else:
            family = _family(fit.method) if fit.method else TRUTH
            group = f"{fit.label} {fit.instance.source.label}"
            waiting[QueuedJob(family, group, partial(_job, fit, plan, cache, timeout))] = fit
    for queued, outcome in executor.execute(list(waiting)):
        fit = waiting[queued]
        if "fitted" in outcome.results:
            cache.put(fit.key, outcome.results["fitted"])
        if "scored" in outcome.results:
            cache.put(fit.score_key, outcome.results["scored"])
            fit.score_path.write_bytes(outcome.results["scored"])
        else:
            fit.failure = Outcome(outcome.status, outcome.message)
        fit.finished = True
        on_finish(fit)


def _still_valid(
    cache: Cache, key: str, kind: type[Fitted] | type[ScoredFit], method: Selected | None
) -> bytes | None:
    """A cache entry, unless a file that the plugin read has changed since."""
    entry: tuple[bytes, Any] | None = cache.get(key, kind)
    if entry and (method is None or are_unchanged(entry[1].facts.opened_files, method.source)):
        return entry[0]
    return None


def _job(fit: PlannedFit, plan: Plan, cache: Cache, timeout: float | None) -> FitJob:
    method, instance = fit.method, fit.instance
    fitted = (
        _still_valid(cache, fit.key, Fitted, method) if method else instance.truth_path.read_bytes()
    )
    fit.cached = bool(method and fitted)
    return FitJob(
        task=instance.path.read_bytes(),
        regions=instance.regions_path.read_bytes(),
        settings=plan.settings,
        score_seed=fit.score_seed,
        fitted=fitted,
        method=method.source if method and not fitted else None,
        options=method.options if method else {},
        seed=fit.seed,
        timeout=timeout,
        protocol=method.protocol if method and not fitted else None,
    )


def _family(method: MethodRow) -> str:
    """Importing torch takes seconds, so the methods that need it go to one worker if they can."""
    return "torch" if "torch" in frameworks_of(method.source.libraries) else method.plugin.name
