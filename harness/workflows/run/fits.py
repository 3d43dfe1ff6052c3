"""Get every fit's score: from the cache where possible, from the workers otherwise."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.base.records import Record
from harness.base.seeds import digest
from harness.execution.cache import Cache, NoCache
from harness.execution.fit_job import FitJob
from harness.execution.fits.fit_scoring import ScoredFit
from harness.execution.fits.fitting import Fitted
from harness.execution.fits.global_state import frameworks_of
from harness.execution.fits.shifted_predictions import serves_every_set
from harness.execution.inputs.record import Followed, NotFollowed
from harness.execution.inputs.versions import InputVersions
from harness.execution.job import Outcome
from harness.execution.pool import Executor, QueuedJob
from harness.execution.worker import SHARED
from harness.plugins.built_in import is_built_in
from harness.results.storage.schema import TRUTH
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.planned_fits import PlannedFit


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
    kept = _KeptFits(cache, InputVersions(cache, fits_are_local=executor.is_local))
    waiting: dict[QueuedJob, PlannedFit] = {}
    for fit in fits:
        if scored := kept.get(fit, fit.score_key, ScoredFit):
            fit.score_path.write_bytes(scored)
            fit.cached = fit.finished = True
            on_finish(fit)
        else:
            group = f"{fit.label} {fit.instance.source.label}"
            build = partial(_job, fit, plan, kept, timeout)
            waiting[QueuedJob(_family(fit), group, build, _tenant(fit))] = fit
    for queued, outcome in executor.execute(list(waiting)):
        fit = waiting[queued]
        kept.put(fit, outcome)
        if "scored" in outcome.results:
            fit.score_path.write_bytes(outcome.results["scored"])
        else:
            fit.failure = Outcome(outcome.status, outcome.message)
        fit.finished = True
        on_finish(fit)


class _KeptFits:
    """The cache, as far as it holds fits and scores whose inputs are unchanged."""

    def __init__(self, cache: Cache, versions: InputVersions) -> None:
        self._cache = cache
        self._versions = versions
        self._found: dict[PlannedFit, str] = {}  # the version of each fit that was taken from it
        self._warned_of: set[str] = set()

    def get(self, fit: PlannedFit, key: str, kind: type[Record]) -> bytes | None:
        # The truth and a file's draws come ready, and read nothing.
        version = self._versions.present(fit.key, _folders(fit)) if fit.method else TRUTH
        if version is None or (entry := self._cache.get(digest(key, version), kind)) is None:
            return None
        self._found[fit] = version
        return entry[0]

    def put(self, fit: PlannedFit, outcome: Outcome) -> None:
        if (version := self._version_of(fit, outcome)) is None:
            return
        for name, key in (("fitted", fit.key), ("scored", fit.score_key)):
            if name in outcome.results:
                self._cache.put(digest(key, version), outcome.results[name])

    def _version_of(self, fit: PlannedFit, outcome: Outcome) -> str | None:
        if fit.method is None:
            return TRUTH
        match outcome.results.get("inputs"):
            case Followed() as followed if self._versions.can_check(followed.inputs):
                return self._versions.remember(fit.key, _folders(fit), followed)
            case Followed():
                self._warn(fit, "reads files or variables on the cluster")
            case NotFollowed(reason):
                self._warn(fit, reason)
            case None:  # it failed, or it came from the cache and was only scored
                return self._found.get(fit)
        return None

    def _warn(self, fit: PlannedFit, reason: str) -> None:
        assert fit.method
        name = fit.method.plugin.name
        if name in self._warned_of or isinstance(self._cache, NoCache):
            return
        self._warned_of.add(name)
        logging.getLogger("harness").warning(
            "%s on %s %s. The cache cannot follow that, so the fit is not kept.",
            fit.label,
            fit.instance.source.label,
            reason,
        )


def _job(fit: PlannedFit, plan: Plan, kept: _KeptFits, timeout: float | None) -> FitJob:
    method = fit.method
    instance = fit.instance
    job = partial(
        FitJob,
        task=instance.path.read_bytes(),
        regions=instance.regions_path.read_bytes(),
        settings=plan.settings,
        score_seed=fit.score_seed,
        seed=fit.seed,
        keeps_draws=plan.keeps_draws,
    )
    if instance.reference and fit.label != TRUTH:
        job = partial(job, reference=instance.reference.path.read_bytes())
    if method is None:
        return job(fitted=fit.fitted_path.read_bytes(), is_of_file=bool(fit.draws_name))
    fitted = kept.get(fit, fit.key, Fitted)
    keys = list(instance.shifted_keys.values())
    if fitted and (not keys or serves_every_set(Fitted.from_bytes(fitted), keys)):
        fit.cached = True
        return job(fitted=fitted)
    return job(
        method=method.source,
        options=method.options,
        timeout=timeout,
        protocol=method.protocol,
        resets_globals=not is_built_in(method.plugin),  # those keep only compiled code there
    )


def _folders(fit: PlannedFit) -> list[Path]:
    return [each.source.folder for each in fit.plugins]


def _tenant(fit: PlannedFit) -> str:
    """Users' code shares a process only with what it is run with: its method, rule and model."""
    code = [
        f"{each.source.folder} {each.source.digest}"
        for each in fit.plugins
        if not is_built_in(each.plugin)
    ]
    if fit.instance.program_digest:
        code.append(fit.instance.source.code_digest)
    return digest(code) if code else SHARED


def _family(fit: PlannedFit) -> str:
    """Importing torch takes seconds, so the methods that need it go to one worker if they can."""
    if fit.method is None:
        return TRUTH
    if "torch" in frameworks_of(fit.method.source.libraries):
        return "torch"
    return fit.method.plugin.name
