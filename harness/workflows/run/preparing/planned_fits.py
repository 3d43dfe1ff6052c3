"""The fits of a run, each with its seeds and with the keys that the cache knows it by.

A fit has two keys. One covers all that decides its predictions, and the other adds all that
decides their score. So a new reference is scored against without a refit.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from harness.base.records import Record
from harness.base.seeds import derive_seed, digest
from harness.execution.environment import code_digest, libraries_digest
from harness.execution.fits.file_fit import with_test_rows_predicted
from harness.execution.fits.fit_scoring import ScoredFit
from harness.execution.fits.fitting import FitFacts, Fitted
from harness.execution.fits.kept_draws import kept_draws
from harness.execution.fits.module_state import forgetting_if_changed
from harness.execution.fits.shifted_predictions import fit_and_predict_every_set
from harness.execution.fits.shifted_scoring import score_on_every_set
from harness.execution.fits.task_archive import task_from_bytes
from harness.execution.inputs.listen import start_watching
from harness.execution.job import Outcome
from harness.execution.main_score_job import MainScore
from harness.execution.protocols.active import Active
from harness.execution.worker_environment import library_settings_digest
from harness.plugins.select import Selected
from harness.results.storage.schema import TRUTH, TaskRecord
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.preparing.instances import Instance, fit_seed

# With all that they import, the modules of these functions decide a fit's numbers and its inputs.
_FITTING_CODE = (fit_and_predict_every_set, task_from_bytes, forgetting_if_changed, start_watching)

KeptPoints = Literal["all", "shown", "none"]


@dataclass(kw_only=True, eq=False)
class PlannedFit:
    """One row of `fits.csv` in the making. Its score waits on disk.

    instance: the repeat of the task that it is fitted to.
    method: without one nothing is fitted. It is then the truth or a file of draws.
    seed, score_seed: of the fit, and of its scoring, which all rows of a repeat share.
    key, score_key: under which the cache holds the fit, and its score.
    score_path: where the score waits.
    draws_name: the name of its row, if it is a file of draws.
    only_metric: in a further repeat, the one metric that it is scored by.
    references: the fits of its repeat that it is compared with, by the references' names.
    kept_points: how much of its per-point arrays the run folder takes.
    finished: whether it has a score or a `failure`.
    cached: whether the fit came from the cache.
    version: the state of what it read, which completes its keys. None if it cannot be cached.
    """

    instance: Instance
    method: MethodRow | None
    seed: int
    score_seed: int
    key: str
    score_key: str
    score_path: Path
    draws_name: str = ""
    only_metric: str = ""
    references: "dict[str, PlannedFit] | None" = field(default=None, repr=False)
    kept_points: KeptPoints = "all"
    finished: bool = False
    cached: bool = False
    version: str | None = None
    failure: Outcome | None = None

    @property
    def label(self) -> str:
        if self.method:
            return self.method.label
        return self.draws_name or TRUTH

    @property
    def fitted_path(self) -> Path:
        """Where a fit without a method waits to be scored."""
        if self.draws_name:
            return self.score_path.with_suffix(".draws")
        return self.instance.truth_path

    @property
    def plugins(self) -> list[Selected]:
        """The method, and the rule that buys its labels."""
        if self.method is None:
            return []
        if isinstance(self.method.protocol, Active):
            return [self.method, self.method.protocol.rule]
        return [self.method]

    @property
    def kind_of_score(self) -> type[Record]:
        return MainScore if self.only_metric else ScoredFit

    @property
    def is_reference(self) -> bool:
        """Whether others are compared with its score, which is the same under any label."""
        references = self.references or {}
        return any(self.score_key == reference.score_key for reference in references.values())

    @property
    def is_in_cache(self) -> bool:
        """Whether it has a score, which a later run can find."""
        return self.finished and self.failure is None and self.version is not None

    @cached_property
    def score_digest(self) -> str:
        """A digest of the score that waits on disk."""
        return digest(self.score_path.read_bytes())

    def finish(self, outcome: Outcome) -> None:
        """Take the score that its job sent, or note why there is none."""
        if "scored" in outcome.results:
            self.score_path.write_bytes(outcome.results["scored"])
        else:
            self.failure = Outcome(outcome.status, outcome.message)
        self.finished = True

    def finish_from_cache(self, scored: bytes) -> None:
        self.score_path.write_bytes(scored)
        self.cached = True
        self.finished = True

    def scored(self) -> ScoredFit:
        """Read the score of a finished fit. That of a failed one holds only the failure."""
        if self.failure:
            return ScoredFit(FitFacts(self.failure.status, self.failure.message))
        return ScoredFit.from_bytes(self.score_path.read_bytes())

    def main_score(self) -> MainScore:
        """As `scored`, for a fit in a further repeat."""
        if self.failure:
            return MainScore(FitFacts(self.failure.status, self.failure.message))
        return MainScore.from_bytes(self.score_path.read_bytes())


class PreparedTask(NamedTuple):
    """A task whose repeats wait on disk."""

    record: TaskRecord  # its entry in `run.json`, which collecting completes
    fits: list[PlannedFit]  # in order of repeat


def all_fits(tasks: Sequence[PreparedTask]) -> list[PlannedFit]:
    return [fit for task in tasks for fit in task.fits]


def plan_fits(plan: Plan, instances: Sequence[Instance]) -> list[PlannedFit]:
    """The fits of one task: in each repeat every method, and then the truth where it is known."""
    software = _software_digest()
    method_digests = {method.label: _method_digest(method, plan) for method in plan.all_methods}

    fits = []
    for instance in instances:
        planner = _RepeatPlanner(plan, instance)
        task = instance.source.label
        for position, method in enumerate(plan.methods[task]):
            if instance.repeat < plan.repeats_of(task, method.method_label):
                content = [method_digests[method.label], software]
                fits.append(planner.fit(content, f".score{position}", method=method))
        if instance.truth_digest:
            fits.append(planner.fit([instance.truth_digest, software], ".truth-score"))
    return fits


def plan_further_fits(
    plan: Plan, instance: Instance, labels: Sequence[str], metric: str
) -> list[PlannedFit]:
    """The fits of some methods in a further repeat, to be scored by one `metric`.

    They have the seeds that they would have with a larger `--repeats`.
    """
    planner = _RepeatPlanner(plan, instance)
    software = [_software_digest(), code_digest(MainScore.__module__)]
    fits = []
    for position, method in enumerate(plan.methods[instance.source.label]):
        if method.label in labels:
            content = [_method_digest(method, plan), software, metric]
            fit = planner.fit(content, f".score{position}", method=method)
            fits.append(replace(fit, only_metric=metric))
    return fits


def plan_file_fit(
    plan: Plan, instance: Instance, name: str, fitted: Fitted, position: int
) -> PlannedFit:
    """The fit of the `--draws` at a `position`, whose `fitted` is put on disk to be scored.

    Its keys follow from what was read, so a changed file is scored anew.
    """
    software = [libraries_digest(), code_digest(with_test_rows_predicted.__module__)]
    content = [fitted.digest(), plan.keeps_draws, software]
    fit = _RepeatPlanner(plan, instance).fit(content, f".file{position}.score", draws_name=name)
    fit.fitted_path.write_bytes(fitted.to_bytes())
    return fit


class _RepeatPlanner:
    """Gives the fits of one repeat their seeds and keys, so that all are scored alike."""

    def __init__(self, plan: Plan, instance: Instance) -> None:
        self._run_seed = plan.seed
        self._instance = instance
        self._score_seed = derive_seed("score", plan.seed, instance.source.name, instance.repeat)
        self._scoring_digest = _scoring_digest(instance, plan, self._score_seed)

    def fit(
        self,
        content: Sequence[object],
        score_suffix: str,
        *,
        method: MethodRow | None = None,
        draws_name: str = "",
    ) -> PlannedFit:
        """The fit of a `method`, of a file of draws, or with neither of the truth.

        `content` is all that decides its predictions, besides the data and the seed.
        `score_suffix` sets its score's file apart from the others of the repeat.
        """
        instance = self._instance
        name = method.plugin.name if method else (draws_name or TRUTH)
        seed = fit_seed(self._run_seed, instance.source, instance.repeat, name)
        key = digest(_data_digest(instance, method), seed, *content)
        return PlannedFit(
            instance=instance,
            method=method,
            draws_name=draws_name,
            seed=seed,
            score_seed=self._score_seed,
            key=key,
            score_key=digest(key, self._scoring_digest),
            score_path=instance.path.with_suffix(score_suffix),
        )


def _software_digest() -> str:
    """A digest of the libraries, and of our own code that every fit runs through."""
    code = code_digest(*(function.__module__ for function in _FITTING_CODE))
    return digest(libraries_digest(), library_settings_digest(), code)


def _method_digest(method: MethodRow, plan: Plan) -> str:
    """A digest of a method's code and options, and of its protocol."""
    parts: list[object] = [method.source.digest, method.resolved_options]
    parts.append(code_digest(*method.source.harness_modules))
    if plan.keeps_draws:  # other fits are cached without them, since they take much room
        parts.append(code_digest(kept_draws.__module__))
    if protocol := method.protocol:
        parts += [protocol.described(), protocol.code_digest(), plan.settings.level]
        parts.append(code_digest(type(protocol).__module__))
    return digest(*parts)


def _data_digest(instance: Instance, method: MethodRow | None) -> str:
    """A digest of the model and the rows that a fit depends on."""
    parts = [instance.seen_digest, instance.program_digest]
    if method and method.protocol:  # it scores the test rows as it goes
        parts.append(instance.digest)
    return digest(*parts)


def _scoring_digest(instance: Instance, plan: Plan, seed: int) -> str:
    """A digest of all that a score depends on, besides the fit."""
    features = [asdict(feature) for feature in instance.features]
    code = code_digest(score_on_every_set.__module__)
    reference = instance.reference.digest if instance.reference else None
    return digest(instance.digest, reference, features, asdict(plan.settings), seed, code)
