"""Score one model's predictions. Both `evaluate` and its command come here."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.notes import WarningNote
from harness.base.settings import Settings, given_settings, whole_number
from harness.predictives import Predictive
from harness.predictives.parts.distances import NO_DISTANCE
from harness.predictives.parts.summary import Summary
from harness.results.comparisons.row_scores import RowScores
from harness.results.trust.left_out import LeftOut
from harness.results.trust.map_rows import faulty_places, map_rows
from harness.scoring.pipeline import score
from harness.tabular.predictions import Predictions
from harness.trust.held_out import HeldOut
from harness.trust.regions.reference_intervals import reference_partition
from harness.workflows.evaluate.leaks import without_leaks
from harness.workflows.evaluate.mistakes import refuse_transposed, warnings_of
from harness.workflows.evaluate.ties import with_shown_ties
from harness.workflows.gate.building.from_evaluation import gate_contents
from harness.workflows.gate.building.target_range import TargetRange
from harness.workflows.gate.contents import GateContents

_REFERENCE = "reference"  # the second model's name in the results


class ScoredPredictions:
    """Predictions with their scores and trust map.

    given: the predictions, without the inputs that give the outcome away, and with the groups and
        the time that the errors show.
    held_out: their inputs, in regions.
    score: the metrics, their standard errors and the trust map.
    notes: what was left out or taken up, and any doubts about how the predictions were given.
    """

    def __init__(self, given: Predictions, asked: Mapping[str, object], seed: int) -> None:
        """`asked` holds the settings that the user gave."""
        default_level = given.predictive.natural_level(Settings().level)
        chosen = {"level": default_level, **given_settings(asked)}
        settings = Settings(**chosen)
        self.settings = settings
        self.seed = whole_number("--seed", seed, least=0)

        summary = self._summarise(given.predictive, given)
        distance = self._distance_to_reference(summary, given)
        given = without_leaks(given, summary)
        given = with_shown_ties(given, summary, settings)
        self.given = given

        self.held_out = self._in_regions(summary, distance)
        scored = score(summary, self.held_out, settings)
        self.score = scored.compared(_REFERENCE, distance).with_errors(given.dependence, settings)
        self.notes = [*given.notes, *warnings_of(given.predictive, scored)]

    def _summarise(self, predictive: Predictive, given: Predictions) -> Summary:
        """Set the model's or the reference's predictions against the targets."""
        refuse_transposed(predictive, given.y)
        for_distances = given.reference is not None
        level = self.settings.level
        return predictive.summarise(
            given.y, level, self.seed, for_distances=for_distances, names=given.outputs
        )

    def _distance_to_reference(self, summary: Summary, given: Predictions) -> Array | None:
        """At each point, how far the prediction is from the reference's, if there is one."""
        if given.reference is None:
            return None
        distance = summary.distance(self._summarise(given.reference, given))
        if distance is None:
            raise InputError(NO_DISTANCE)
        return distance

    def _in_regions(self, summary: Summary, distance: Array | None) -> HeldOut:
        """The inputs, cut into the kind of regions that the settings ask for."""
        given = self.given
        settings = self.settings
        features = list(given.encoding.features)
        if settings.partition == "kd":
            held_out = HeldOut.in_kd_regions(given.x, features, settings, summary, given.dependence)
        elif distance is not None:
            intervals = reference_partition(given.x, distance, settings)
            held_out = HeldOut(given.x, features, intervals, given.dependence)
        else:
            raise InputError("--partition reference needs a second model: give --reference.")
        markers = list(given.markers)
        return replace(held_out, lines=given.lines, line_word=given.line_word, markers=markers)

    @property
    def left_out(self) -> LeftOut:
        """What the columns that are no inputs say: constants, and faulty labels and periods."""
        findings = map_rows(self.score, self.held_out, self.settings.level)["findings"]
        return LeftOut.of(self.given.encoding, faulty_places(findings))

    @property
    def warnings(self) -> list[WarningNote]:
        """The notes that are also raised as Python warnings."""
        notes = [*self.notes, *self.score.summary.notes]
        return [note for note in notes if isinstance(note, WarningNote)]

    @property
    def verdict(self) -> str:
        return self.score.trust.whole.verdict

    @cached_property
    def gate(self) -> GateContents:
        """The gate with the default range of the target, which is learned only once."""
        return self.gate_within(None)

    def gate_within(self, target_range: TargetRange | None) -> GateContents:
        """Learn a gate whose repairs keep to this range of the target."""
        return gate_contents(
            self.given, self.score, self.left_out, self.settings, self.seed, target_range
        )

    def row_scores(self) -> RowScores:
        """What `compare` needs to set this model beside another, row by row."""
        given = self.given
        return RowScores(
            x=given.x,
            features=self.held_out.features,
            has_inputs=given.has_inputs,
            kind=given.predictive.task_kind,
            dependence=given.dependence,
            markers=list(given.markers),
            summary=self.score.summary,
            level=self.settings.level,
            error_rate=self.settings.error_rate,
        )
