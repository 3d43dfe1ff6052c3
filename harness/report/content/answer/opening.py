"""Put the answer of a run together. Nothing in it depends on the name of a method or a task."""

from dataclasses import dataclass, field

from harness.base.wording import counted
from harness.report.content.answer.cautions import failed_fits, faults, limits
from harness.report.content.answer.choices import model_advice, rule_advice
from harness.report.content.answer.identical import identical_methods
from harness.report.content.answer.own import own_sentences
from harness.report.content.answer.posteriors import reference_advice, silent_failures, truth_advice
from harness.report.content.answer.predictions import online_advice, prediction_advice
from harness.report.content.answer.table import answer_table
from harness.report.content.answer.tally import tallies_of
from harness.report.content.answer.trust import TrustShares
from harness.report.content.common.blocks import TextTable
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.paired import merged_sections
from harness.report.content.comparison.variants import variant_families
from harness.report.content.inference.doubt import doubt_answer
from harness.report.content.shift.answer import shift_answer
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH

INTERRUPTED = (
    "This run was interrupted, so fits or figures are missing. "
    "The same command carries on from here."
)


@dataclass(frozen=True)
class Answer:
    """What a report opens with. That of one model has only `advice`.

    table, records: a row a method, as text and as plain values.
    alarms: what no reader may miss: silent failures, failed fits, an interruption.
    advice: how the user's methods did, and what to use for what.
    cautions: what else went wrong, and what the run cannot show.
    """

    table: TextTable | None = None
    records: list[dict[str, object]] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [*self.alarms, *self.advice, *self.cautions]


def run_title(tasks: list[TaskScores]) -> str:
    """The study's title, or else the run's size."""
    study = tasks[0].manifest.study
    if study and study.title:
        return study.title
    methods = {method for scores in tasks for method in scores.methods} - {TRUTH}
    return f"{counted(len(methods), 'method')} on {counted(len(tasks), 'task')}"


def run_answer(folder: RunFolder, tasks: list[TaskScores]) -> Answer:
    """The table and the sentences. A topic that does not apply to the run has none."""
    tallies = tallies_of(tasks)
    alarms = [] if folder.manifest.complete else [INTERRUPTED]
    if not any(tally.fitted for tally in tallies):
        alarms.append("No fit succeeded, so there is nothing to compare.")
        return Answer(alarms=[*alarms, *failed_fits(tallies)])
    alarms += [*silent_failures(tallies), *failed_fits(tallies)]

    trust = TrustShares(folder, tasks, tallies)
    table, records = answer_table(tallies, trust)
    if merged := [section for scores in tasks for section in merged_sections(scores)]:
        verdicts = [section.paragraphs[0] for section in merged]  # on evaluations, row by row
        return Answer(table, records, alarms, verdicts, trust.sentences())

    advice = [
        *(line for family in variant_families(folder, tasks) for line in model_advice(family)),
        *rule_advice(tasks),
        *shift_answer(tasks),
        *own_sentences(tallies),
        *truth_advice(tasks, tallies),
        *reference_advice(tasks, tallies),
        *prediction_advice(tasks, tallies),
        *online_advice(tasks, tallies),
        *identical_methods(tasks, tallies),
    ]
    cautions = [
        *doubt_answer([scores for scores in tasks if not scores.task.truth]),
        *faults(tallies),
        *trust.sentences(),
        *limits(tasks),
    ]
    return Answer(table, records, alarms, advice, cautions)
