"""A gate's decisions for new rows, in words: the columns of `lookup`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.results.storage.schema import GateRegion
from harness.results.trust.left_out import Denial
from harness.trust.gate.corrections.interface import DIRECTIONS, TOO_NARROW, TOO_WIDE
from harness.trust.gate.decisions import Decisions, ModelDecisions, RepairDecisions
from harness.trust.gate.reasons import TRUSTED, VERDICT_BY_REASON, VERDICTS, Reason, deciding_rows
from harness.workflows.gate.answering.estimate_words import estimates_in_words
from harness.workflows.gate.answering.new_rows import NewRows
from harness.workflows.gate.contents import GateContents, PlaceWords

_EXPLAINS = 0.5  # the size from which a row's own estimate says why its region is rejected
_FIXED_WORDS = {
    Reason.FOREIGN_REPAIR: "it was repaired by another gate, or for other inputs",
    Reason.CROSSED_QUANTILES: "its quantiles cross as no evaluated ones did: check their order",
    Reason.EMPTY_SPACE: "no evaluated rows are near",
}
_OPPOSITE = "too few rows like it: it falls among rows that are off the other way"
_UNSURE = "rows like it are right on average, but too few to be sure of its own repair"
_REASON_BY_VERDICT_OF_DENIAL = {
    "outside": Reason.OTHER_CONSTANT,
    "rejected": Reason.FAULTY_LABEL,
    "inconclusive": Reason.MAYBE_FAULTY_LABEL,
}


@dataclass(frozen=True)
class Words:
    """What is said of the rows that one reason decides: one value for all, or one for each."""

    reason: str | Array
    direction: str | Array = ""
    bias: float | Array = np.nan
    sd_ratio: float | Array = np.nan
    output: str | Array = ""


# Takes the positions of the rows that the reason decides.
Wording = Callable[[Array], Words]


class Answers:
    """Collects the reasons that apply to some new rows, and says the first one for each."""

    def __init__(self, gate: GateContents, rows: NewRows) -> None:
        self._gate = gate
        self._applying: dict[Reason, Array] = {}
        self._wordings: dict[Reason, Wording] = {}
        # Of the rows that are trusted.
        self._bias = np.full(len(rows), np.nan)
        self._sd_ratio = np.full(len(rows), np.nan)
        self._output = _filled(len(rows), "")
        self._add_texts(Reason.INVALID_PREDICTION, rows.invalid)
        self._add_texts(Reason.UNKNOWN_INPUT, rows.unseen)
        self._add_denials(gate.left_out.denials(rows.x, len(rows)), len(rows))

    def add_foreign_repairs(self, is_foreign: Array) -> None:
        self._applying[Reason.FOREIGN_REPAIR] = is_foreign

    def add_of_model(self, decided: ModelDecisions) -> None:
        """What was decided about the prediction as the model made it."""
        own = decided.estimates
        regions = self._gate.record.regions
        output = _output_names(self._gate, own.subject)

        def by_region(rows: Array) -> Words:
            return replace(_of_region_or_row(self._gate, decided, rows), output=output[rows])

        def opposite(rows: Array) -> Words:
            return Words(_OPPOSITE, "", own.bias[rows], own.sd_ratio[rows], output[rows])

        self._add_shared(decided, self._gate.places, own.bias, own.sd_ratio, output)
        self._applying[Reason.OPPOSITE_FAULT] = has_opposite_fault(decided, regions)
        self._wordings |= {
            Reason.OPPOSITE_FAULT: opposite,
            Reason.REJECTED_REGION: by_region,
            Reason.UNDECIDED_REGION: by_region,
            Reason.OWN_ESTIMATE: by_region,
        }

    def add_of_repair(self, decided: RepairDecisions) -> None:
        """What was decided about the repaired prediction."""
        regions = self._gate.record.repaired_regions
        measured_bias = _numbers([each.bias for each in regions])[decided.region]
        measured_ratio = _numbers([each.sd_ratio for each in regions])[decided.region]
        bias = np.where(np.isnan(decided.bias), measured_bias, decided.bias)
        sd_ratio = np.where(np.isnan(decided.sd_ratio), measured_ratio, decided.sd_ratio)
        measured_output = _texts([each.output for each in regions])[decided.region]
        own_output = _output_names(self._gate, decided.subject)
        output = np.where(np.isnan(decided.bias), measured_output, own_output)

        def by_region(rows: Array) -> Words:
            region = decided.region[rows]
            reasons = _texts([f"among repaired rows like it, {each.reason}" for each in regions])
            directions = _texts([each.direction for each in regions])
            return Words(
                reasons[region],
                directions[region],
                measured_bias[rows],
                measured_ratio[rows],
                measured_output[rows],
            )

        def unsure(rows: Array) -> Words:
            return Words(_UNSURE, "", bias[rows], sd_ratio[rows], output[rows])

        self._add_shared(decided, self._gate.repaired_places, bias, sd_ratio, output)
        self._wordings |= {
            Reason.REJECTED_REGION: by_region,
            Reason.UNDECIDED_REGION: by_region,
            Reason.UNSURE_REPAIR: unsure,
        }

    def columns(self) -> dict[str, Array]:
        count = len(self._bias)
        found = {
            "verdict": _filled(count, VERDICTS[TRUSTED]),
            "direction": _filled(count, ""),
            "bias": self._bias.copy(),
            "sd_ratio": self._sd_ratio.copy(),
            "reason": _filled(count, ""),
            "output": self._output.copy(),
        }
        for reason, rows in deciding_rows(self._applying).items():
            is_fixed = reason in _FIXED_WORDS
            words = Words(_FIXED_WORDS[reason]) if is_fixed else self._wordings[reason](rows)
            found["verdict"][rows] = VERDICTS[VERDICT_BY_REASON[reason]]
            found["direction"][rows] = words.direction
            found["bias"][rows] = words.bias
            found["sd_ratio"][rows] = words.sd_ratio
            found["reason"][rows] = words.reason
            found["output"][rows] = words.output
        if not any(region.output for region in self._gate.record.regions):
            del found["output"]  # there is only one, or the gate is of version 1
        return found

    def _add_shared(
        self,
        decided: Decisions,
        places: Sequence[PlaceWords],
        bias: Array,
        sd_ratio: Array,
        output: Array,
    ) -> None:
        """What is said alike before and after repair."""

        def beyond(rows: Array) -> Words:
            features = self._gate.learned.columns.features
            causes = [f"{each.column} is beyond the evaluated range" for each in features]
            return Words(_texts(causes)[decided.beyond[rows]])

        def by_place(rows: Array) -> Words:
            place = decided.finding[rows]
            return Words(
                _texts([each.reason for each in places])[place],
                _texts([each.direction for each in places])[place],
                _numbers([each.bias for each in places])[place],
                _numbers([each.sd_ratio for each in places])[place],
                _texts([each.output for each in places])[place],
            )

        self._bias = bias
        self._sd_ratio = sd_ratio
        self._output = output
        self._applying |= decided.applying
        self._wordings |= {Reason.BEYOND_RANGE: beyond, Reason.FAULTY_PLACE: by_place}

    def _add_texts(self, reason: Reason, texts: Array) -> None:
        """`texts` is empty in the rows that the reason does not apply to."""
        self._applying[reason] = texts.astype(bool)
        self._wordings[reason] = lambda rows: Words(texts[rows])

    def _add_denials(self, denials: Sequence[Denial], count: int) -> None:
        """These come with no estimate, which knows nothing of their columns."""
        for verdict in {denial.verdict for denial in denials}:
            texts = _filled(count, "")
            for denial in reversed(denials):  # the first has the last word
                if denial.verdict == verdict:
                    texts[denial.rows] = denial.reason
            self._add_texts(_REASON_BY_VERDICT_OF_DENIAL[verdict], texts)


def has_opposite_fault(decided: ModelDecisions, regions: Sequence[GateRegion]) -> Array:
    """A region that is too narrow says nothing of a row that seems too wide, and vice versa.

    They meet where the rows are so few that one region holds all faults.
    """
    opposites = {DIRECTIONS[TOO_NARROW]: TOO_WIDE, DIRECTIONS[TOO_WIDE]: TOO_NARROW}
    opposite = np.array([opposites.get(region.direction, -1) for region in regions])
    is_contrary = decided.estimates.direction == opposite[decided.region]
    return is_contrary & decided.applying[Reason.REJECTED_REGION]


def _of_region_or_row(gate: GateContents, decided: ModelDecisions, rows: Array) -> Words:
    """A row's own estimate speaks where it is large enough, or where its region's is mixed."""
    own = decided.estimates
    regions = gate.record.regions
    region = decided.region[rows]
    reason = _texts([f"among rows like it, {each.reason}" for each in regions])[region]
    direction = _texts([each.direction for each in regions])[region]
    is_rejected = decided.applying[Reason.REJECTED_REGION][rows]
    is_large = own.size[rows] > np.where(is_rejected, _EXPLAINS, gate.learned.limit)
    is_own = is_large | (is_rejected & (direction == ""))

    endings = [
        f"; among rows like it, {each.reason}" if each.verdict == "rejected" else ""
        for each in regions
    ]
    reason[is_own] = estimates_in_words(gate, own, rows[is_own]) + _texts(endings)[region[is_own]]
    direction[is_own] = _texts(DIRECTIONS)[own.direction[rows[is_own]]]
    return Words(reason, direction, own.bias[rows], own.sd_ratio[rows])


def _output_names(gate: GateContents, subjects: Array) -> Array:
    """Of the outputs at these positions. Empty unless the gate has several."""
    if not gate.learned.outputs:
        return _filled(len(subjects), "")
    return _texts(gate.learned.outputs)[subjects]


def _texts(texts: Sequence[str]) -> Array:
    return np.array(texts, dtype=object)


def _filled(count: int, text: str) -> Array:
    texts = np.empty(count, dtype=object)
    texts.fill(text)  # np.full would make a string of its own for each row
    return texts


def _numbers(numbers: Sequence[float | None]) -> Array:
    return np.array(numbers, dtype=float)
