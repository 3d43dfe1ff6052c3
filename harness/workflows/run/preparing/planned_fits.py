"""The fits of a run, each with its seeds and with the keys that the cache knows it by."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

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
from harness.execution.protocols.active import Active
from harness.execution.worker_environment import library_settings_digest
from harness.plugins.select import Selected
from harness.results.storage.schema import TRUTH
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.preparing.instances import Instance

# With all that they import, the modules of these functions decide a fit's numbers and its inputs.
_FITTING_CODE = (fit_and_predict_every_set, task_from_bytes, forgetting_if_changed, start_watching)


@dataclass(kw_only=True, eq=False)
class PlannedFit:
    """One row of `fits.csv` in the making. Its score waits on disk.

    Without a method nothing is fitted: it is the truth or, with a `draws_name`, a file of draws.
    """

    instance: Instance
    method: MethodRow | None
    seed: int
    score_seed: int
    key: str
    score_key: str
    score_path: Path
    draws_name: str = ""
    finished: bool = False
    cached: bool = False
    failure: Outcome | None = None

    @property
    def label(self) -> str:
        return self.method.label if self.method else self.draws_name or TRUTH

    @property
    def fitted_path(self) -> Path:
        """Where a fit without a method waits to be scored."""
        return (
            self.score_path.with_suffix(".draws") if self.draws_name else self.instance.truth_path
        )

    @property
    def plugins(self) -> list[Selected]:
        """The method, and the rule that buys its labels."""
        if self.method is None:
            return []
        if isinstance(self.method.protocol, Active):
            return [self.method, self.method.protocol.rule]
        return [self.method]

    def scored(self) -> ScoredFit:
        if self.failure:
            return ScoredFit(FitFacts(self.failure.status, self.failure.message))
        return ScoredFit.from_bytes(self.score_path.read_bytes())


def plan_fits(plan: Plan, instances: Sequence[Instance]) -> list[PlannedFit]:
    software = digest(
        libraries_digest(),
        library_settings_digest(),
        code_digest(*(function.__module__ for function in _FITTING_CODE)),
    )
    method_digests = {method.label: _method_digest(method, plan) for method in plan.all_methods}
    fits = []
    for instance in instances:
        names = _seed_names(plan, instance)
        score_seed = derive_seed("score", *names)
        scoring = _scoring_digest(instance, plan, score_seed)
        for position, method in enumerate(_methods_on(instance, plan)):
            row = instance.source.label, method.method_label if method else TRUTH
            if instance.repeat >= plan.fewer_repeats.get(row, plan.repeats):
                continue
            seed = derive_seed(*names, method.plugin.name if method else TRUTH)
            code = method_digests[method.label] if method else instance.truth_digest
            key = digest(_data_digest(instance, method), code, seed, software)
            fits.append(
                PlannedFit(
                    instance=instance,
                    method=method,
                    seed=seed,
                    score_seed=score_seed,
                    key=key,
                    score_key=digest(key, scoring),
                    score_path=instance.path.with_suffix(f".score{position}"),
                )
            )
    return fits


def plan_file_fit(
    plan: Plan, instance: Instance, name: str, fitted: Fitted, position: int
) -> PlannedFit:
    """A row of `--draws`. Its keys follow from what was read, so a changed file is scored anew."""
    names = _seed_names(plan, instance)
    seed = derive_seed(*names, name)
    score_seed = derive_seed("score", *names)
    software = [libraries_digest(), code_digest(with_test_rows_predicted.__module__)]
    key = digest(fitted.digest(), _data_digest(instance, None), seed, plan.keeps_draws, software)
    fit = PlannedFit(
        instance=instance,
        method=None,
        draws_name=name,
        seed=seed,
        score_seed=score_seed,
        key=key,
        score_key=digest(key, _scoring_digest(instance, plan, score_seed)),
        score_path=instance.path.with_suffix(f".file{position}.score"),
    )
    fit.fitted_path.write_bytes(fitted.to_bytes())
    return fit


def _seed_names(plan: Plan, instance: Instance) -> tuple[int, str, int]:
    """What the seeds of a repeat's rows follow from, so that all rows are scored alike."""
    return plan.seed, instance.source.name, instance.repeat


def _methods_on(instance: Instance, plan: Plan) -> list[MethodRow | None]:
    methods: list[MethodRow | None] = list(plan.methods[instance.source.label])
    if instance.truth_digest:
        methods.append(None)
    return methods


def _method_digest(method: MethodRow, plan: Plan) -> str:
    parts: list[object] = [method.source.digest, method.resolved_options]
    parts.append(code_digest(*method.source.harness_modules))
    if plan.keeps_draws:  # other fits are cached without them, since they take much room
        parts.append(code_digest(kept_draws.__module__))
    if protocol := method.protocol:
        parts += [protocol.described(), protocol.code_digest(), plan.settings.level]
        parts.append(code_digest(type(protocol).__module__))
    return digest(*parts)


def _data_digest(instance: Instance, method: MethodRow | None) -> str:
    parts = [instance.seen_digest, instance.program_digest]
    if method and method.protocol:  # it scores the test rows as it goes
        parts.append(instance.digest)
    return digest(*parts)


def _scoring_digest(instance: Instance, plan: Plan, seed: int) -> str:
    features = [asdict(feature) for feature in instance.features]
    code = code_digest(score_on_every_set.__module__)
    reference = instance.reference and instance.reference.digest
    return digest(instance.digest, reference, features, asdict(plan.settings), seed, code)
