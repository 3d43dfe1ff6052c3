"""Score one model's predictions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from harness.base.errors import InputError
from harness.base.settings import Settings, given_settings, whole_number
from harness.predictives.parts.sketches import NO_DISTANCE
from harness.results.row_scores import RowScores
from harness.scoring.pipeline import score
from harness.tabular.predictions import Predictions
from harness.trust.held_out import HeldOut
from harness.trust.regions.reference_intervals import reference_partition
from harness.workflows.evaluate.slips import warnings_of
from harness.workflows.gate.contents import GateContents
from harness.workflows.gate.from_evaluation import gate_contents

_REFERENCE = "reference"


class ScoredPredictions:
    def __init__(self, given: Predictions, asked: Mapping[str, Any], seed: int) -> None:
        """`asked` holds the settings that the user gave."""
        usual: dict[str, Any] = {"level": given.predictive.natural_level(Settings().level)}
        settings = Settings(**usual | given_settings(asked))
        self.given, self.settings = given, settings
        self.seed = seed = whole_number("--seed", seed, least=0)
        summary, *reference = (
            each.summarise(
                given.y,
                settings.level,
                seed,
                sketch=given.reference is not None,
                names=given.outputs,
            )
            for each in (given.predictive, given.reference)
            if each is not None
        )
        distance = summary.distance(reference[0]) if reference else None
        if reference and distance is None:
            raise InputError(NO_DISTANCE)
        features = list(given.encoding.features)
        if settings.partition == "kd":
            held_out = HeldOut.in_kd_regions(given.x, features, settings, summary, given.dependence)
        elif distance is not None:
            intervals = reference_partition(given.x, distance, settings)
            held_out = HeldOut(given.x, features, intervals, given.dependence)
        else:
            raise InputError("--partition reference needs a second model: give --reference.")
        held_out = replace(held_out, lines=given.lines, line_word=given.line_word)
        self.held_out, scored = held_out, score(summary, held_out, settings)
        self.score = scored.compared(_REFERENCE, distance).with_errors(given.dependence, settings)
        self.notes = [*given.notes, *warnings_of(given, scored)]

    @property
    def verdict(self) -> str:
        return self.score.trust.whole.verdict

    @cached_property
    def gate(self) -> GateContents:
        return gate_contents(self.given, self.score, self.settings, self.seed)

    def row_scores(self) -> RowScores:
        given = self.given
        return RowScores(
            x=given.x,
            features=self.held_out.features,
            has_inputs=given.has_inputs,
            kind=given.predictive.task_kind,
            dependence=given.dependence,
            summary=self.score.summary,
            level=self.settings.level,
            error_rate=self.settings.error_rate,
        )
