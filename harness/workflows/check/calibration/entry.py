"""Calibrate a method on a user's program: what is simulated, the lines printed, and the end."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.base.wording import counted, listed_quoted, sentence
from harness.execution.fits.task_archive import task_bytes
from harness.execution.pool import available_cores
from harness.tabular.files.stan_data import is_stan_data
from harness.workflows.check.calibration.job import SimulationJob
from harness.workflows.check.calibration.plot import save_rank_plot
from harness.workflows.check.calibration.simulations import Simulations, simulate
from harness.workflows.check.calibration.verdicts import verdicts
from harness.workflows.check.clock import Clock
from harness.workflows.check.result import MORE_TIME, CheckResult, Conclusion, Mark
from harness.workflows.fit_in_process import select_one
from harness.workflows.run.preparing.instances import make_repeat
from harness.workflows.run.tasks.sources import TaskSource, program_source
from harness.workflows.run.tasks.table_options import TableOptions
from harness.workflows.run.tasks.table_source import table_sources

MOST_SIMULATIONS = 2000  # enough to show a bias of a tenth of an sd
ENOUGH_SIMULATIONS = 100  # to pass; with fewer, draws 1.5 times too narrow may go unseen

_FEWEST_JUDGED = 10  # fits with ranks, below which no verdict is given
_MOST_WORKERS = 4  # each compiles for itself, and holds JAX in its memory


class UsersModel(NamedTuple):
    """A user's model and its data, as the flags give them. With a `target`, `data` is a table."""

    file: str
    data: Path | None = None
    target: list[str] | None = None
    features: list[str] | None = None


def calibrate(
    method: str | Path,
    model: UsersModel,
    clock: Clock,
    *,
    seed: int = 0,
    simulations: int = MOST_SIMULATIONS,
) -> Iterator[CheckResult]:
    """Run the simulations, save the rank plot, and yield the lines of the output.

    These say what became of the fits, and then give a verdict for each quantity.
    """
    selected = select_one(method)
    clock.doing = "loading the model"
    task, _ = make_repeat(_source_of(model), index=0, seed=seed)
    packed = task_bytes(task)

    def job_of(number: int) -> SimulationJob:
        return SimulationJob(packed, selected.source, selected.options, derive_seed(seed, number))

    n_workers = min(available_cores(), _MOST_WORKERS)
    done = simulate(job_of, most=simulations, clock=clock, n_workers=n_workers)
    yield from _account_of(done, wanted=simulations)
    if len(done.ranked) < _FEWEST_JUDGED:
        return

    clock.doing = "judging the ranks"
    fits = [done.ranked[number] for number in sorted(done.ranked)]
    results = verdicts(done.names, fits)
    yield from results
    where = save_rank_plot(results, fits, stem=f"ranks-{selected.plugin.name}")
    yield CheckResult("rank plot", "", where)


def _source_of(model: UsersModel) -> TaskSource:
    """The user's model as a task: on all rows of a table, or with its data from JSON."""
    if model.target and model.data is not None:
        options = TableOptions(
            data=model.data,
            target=model.target,
            features=model.features,
            model=[model.file],
            hold_out=False,
        )
        (source,) = table_sources(options)
        return source
    if model.target or model.features:
        raise InputError("--target and --features belong to a table: --data FILE --target COLUMN.")
    if model.data is not None and not is_stan_data(model.data):
        raise InputError("A table needs --target COLUMN: the column that the model observes.")
    return program_source(model.file, model.data)


def _account_of(done: Simulations, wanted: int) -> Iterator[CheckResult]:
    """The lines that say what became of the fits, so that none is left out without a word."""
    warnings = [fit.warning for fit in done.ranked.values() if fit.warning is not None]

    def line(name: str, mark: Mark, messages: list[str], what_happened: str) -> CheckResult:
        detail = f"{len(messages):,} of {counted(len(done), 'fit')} {what_happened}."
        if messages[0]:
            detail += f" The first: {sentence(messages[0])}"
        return CheckResult(name, mark, detail)

    if not done.are_in_vain:
        yield _count_of(done, wanted)
    if done.failed:
        yield line("failed fits", "BROKEN", done.failed, "failed, and gave no ranks")
    if done.declined:
        yield line("declined fits", "n/a", done.declined, "gave no draws to rank")
    if done.stopped:
        yield line("slow fits", "no time", done.stopped, "did not end")
    if warnings:
        yield line("marked fits", "warned", warnings, "warned; their ranks count too")


def _count_of(done: Simulations, wanted: int) -> CheckResult:
    """The line that says how many fits gave ranks, and whether that is enough."""
    ranked = len(done.ranked)
    detail = f"{counted(ranked, 'fit')} gave ranks."
    if len(done) < wanted:
        detail += f" There was no time for {wanted - len(done):,} more."
    if ranked:
        detail += (
            f" Each drew {listed_quoted(done.observed)} anew; all else that the model reads of "
            "its data stayed as given."
        )
    if ranked >= ENOUGH_SIMULATIONS:
        return CheckResult("simulations", "ok", detail)
    return CheckResult("simulations", "no time", f"{detail} It takes {ENOUGH_SIMULATIONS} to pass.")


def conclude(results: Sequence[CheckResult]) -> Conclusion:
    """A method passes if enough fits were ranked, none was lost, and no quantity is rejected."""
    marks = [result.mark for result in results]
    rejected = [result.name for result in results if result.mark == "rejected"]
    if rejected:
        words = f"The method is not calibrated on this model: see {listed_quoted(rejected)}."
        return Conclusion(words, passes=False)
    if "BROKEN" in marks or "n/a" in marks:
        words = "The method is not shown to be calibrated, since some fits gave no ranks."
        return Conclusion(words, passes=False)
    if "no time" in marks:
        return Conclusion(f"The method is not shown to be calibrated. {MORE_TIME}", passes=False)
    if "inconclusive" in marks:
        words = "No fault was found. To trust every quantity takes more simulations."
        return Conclusion(f"{words} {MORE_TIME}", passes=True)
    return Conclusion("The method is calibrated on this model, within the tolerance.", passes=True)
