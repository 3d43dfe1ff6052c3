"""Make a gate: learn the faults on one half of the rows, and judge their regions on the other."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from harness.base.arrays import Array
from harness.base.seeds import derive_seed
from harness.base.settings import Settings
from harness.predictives import Predictive, Quantiles
from harness.predictives.parts.repairs import TargetValues
from harness.stats.conformal import fewest_for_interval
from harness.stats.splits import at_most, deal, split_units
from harness.trust.evidence.all_views import AllViews
from harness.trust.gate.columns import GateColumns
from harness.trust.gate.corrections import correction_for
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.crossing import CrossingLimit
from harness.trust.gate.evaluated_rows import EvaluatedRows
from harness.trust.gate.fault_regions import cut_regions, members_of
from harness.trust.gate.input_support import InputSupport
from harness.trust.gate.learned_gate import LearnedGate, Repair, region_axes
from harness.trust.gate.learner.model import FOLDS, LearningRows
from harness.trust.gate.overlooked_faults import overlooked
from harness.trust.gate.reasons import VERDICTS
from harness.trust.regions.partition import kd_partition
from harness.trust.trust_map import Finding, Judgement, judge_each

FEWEST_TO_LEARN = 300
FEWEST_UNITS = 4 * FOLDS
# More rows than these would add time and little else.
_MOST_LEARNING = 50_000
_MOST_JUDGING = 150_000
_MOST_CLUSTERED = 10_000
_MOST_VALUES = 3_000_000  # rows times columns
_ALWAYS_USED = 5_000
# A learned fault fades out at its edges, so trust stops short of the tolerance: by less, the more
# rows it was learned from.
_MARGIN = 10.0
_WIDEST_MARGIN = 0.3
_NOTABLE_SHARE = 0.005
# Of the estimates, where the tolerance is 1, by the share of rows that is left out at each end.
_NOTABLE_RANGES = {0.02: 0.5, 0.003: 2.0}
_TRIAL_FOLDS = 5
_PLENTY_OF_UNITS = 2_000  # half of them repair about as well as all, so two folds will do
_MOST_TRIED = 5_000
_MOST_CALIBRATING = 20_000


@dataclass(frozen=True)
class HeldOutRepair:
    """The repair of some of the judged `rows`, which they had no part in making."""

    rows: Array
    repaired: Predictive


@dataclass(frozen=True, kw_only=True)
class BuiltGate:
    """A gate, and what is known of it.

    judged: the rows that gave the `regions` their verdicts. `members` has those of each.
    findings: one for each of the gate's places.
    learning_rows: how many other rows taught it. With 0, it has one region.
    could_learn: whether there were enough rows to look for local faults.
    held_out_repairs: to score the repair by. None are made where it changes nothing.
    used: the rows that taught it and those that judged it, which `is_judging` marks.
    second_opinion: a correction that saw both, to judge the repair by. None where the gate does
        not repair, or the rows are too few.
    """

    gate: LearnedGate
    judged: EvaluatedRows
    regions: list[Judgement]
    members: list[Array]
    findings: list[Finding]
    learning_rows: int
    could_learn: bool
    points_needed: int
    held_out_repairs: list[HeldOutRepair]
    used: EvaluatedRows
    is_judging: Array
    second_opinion: Correction | None


@dataclass(frozen=True)
class _LearnedFaults:
    """A correction, and the rows to judge it on with their positions on its `axes`.

    judging, learning: the positions of those rows, and of the others that taught it, if any.
    """

    correction: Correction
    judged: EvaluatedRows
    axes: Array
    judging: Array
    learning: Array
    limit: float = 1.0

    @property
    def learning_rows(self) -> int:
        return len(self.learning)


def build_gate(given: EvaluatedRows, whole: Judgement, settings: Settings, seed: int) -> BuiltGate:
    """`whole` is what the evaluation says of all rows together."""
    import sklearn.ensemble  # noqa: F401  The limit below reaches only libraries that are loaded.

    with threadpool_limits(1):  # threads gain little on these sizes, and stall on a busy machine
        return _GateBuilder(given, settings, seed).build(whole)


class _GateBuilder:
    def __init__(self, given: EvaluatedRows, settings: Settings, seed: int) -> None:
        self._given = given
        self._settings = settings
        self._seed = seed
        self._rng = np.random.default_rng(derive_seed(seed, "gate"))
        self._kind = correction_for(given.predictive)
        outputs = zip(given.y.reshape(len(given.y), -1).T, given.stated_bounds, strict=True)
        self._target = [TargetValues.of(y, bounds) for y, bounds in outputs]
        self._columns = GateColumns.of(
            given.x,
            given.features,
            self._predicted(given),
            self._kind.chance_variances(given.predictive),
        )
        self._all_rows = np.arange(len(given.y))
        self._units = split_units(len(given.y), given.dependence)
        half = deal(self._units, 2, self._rng)
        self._halves = [np.flatnonzero(half == side) for side in (0, 1)]

    def build(self, whole: Judgement) -> BuiltGate:
        could_learn = (
            self._units.max() + 1 >= FEWEST_UNITS
            and min(map(len, self._halves)) >= FEWEST_TO_LEARN / 2
        )
        faults = (self._on_one_half() if could_learn else None) or self._overall()
        judged = faults.judged
        evidence = AllViews(judged.summary, judged.dependence, self._settings)
        if faults.learning_rows:
            partition = cut_regions(faults.axes, evidence, self._settings)
        else:
            partition = kd_partition(faults.axes, len(faults.axes))
        members = members_of(faults.axes, partition)
        regions = judge_each(members, evidence, self._settings.error_rate)
        trusted = [rows for rows, each in zip(members, regions, strict=True) if each.is_within]
        correction = self._calibrated(faults.correction, judged)
        gate = LearnedGate(
            columns=self._columns,
            input_support=self._input_support() if could_learn else None,
            correction=correction,
            second_opinion=self._second_opinion(faults, trusted) if could_learn else None,
            limit=faults.limit,
            partition=partition,
            verdicts=np.array([VERDICTS.index(region.verdict) for region in regions]),
            places=[],
            outputs=judged.summary.outputs,
            repair=self._repair(correction, whole, regions),
            crossing=self._crossing_limit(),
        )
        scanned = self._given.take(self._sample(self._all_rows, _MOST_JUDGING))
        findings = overlooked(gate, scanned, self._settings)
        used = np.union1d(faults.learning, faults.judging)
        return BuiltGate(
            gate=replace(gate, places=[finding.place for finding in findings]),
            judged=judged,
            regions=regions,
            members=members,
            findings=findings,
            learning_rows=faults.learning_rows,
            could_learn=bool(could_learn),
            points_needed=evidence.points_needed,
            held_out_repairs=self._held_out_repairs(gate, faults) if gate.repairs else [],
            used=self._given.take(used),
            is_judging=np.isin(used, faults.judging),
            second_opinion=self._from_all_rows if gate.repairs and could_learn else None,
        )

    def _calibrated(self, correction: Correction, rows: EvaluatedRows) -> Correction:
        unseen = LearningRows(self._scores(rows), None, rows.dependence)
        return correction.calibrated(unseen, rows.predictive, rows.y, self._seed)

    def _held_out_repairs(self, gate: LearnedGate, faults: _LearnedFaults) -> list[HeldOutRepair]:
        """The judged rows set the repair's bounds, and would flatter it.

        So it is made again without each fold of them, and run on that fold.
        """
        judged = faults.judged
        units = split_units(len(judged.y), judged.dependence)
        if not units.any():  # one group cannot be held out from itself
            units = np.arange(len(units))
        folds = 2 if units.max() >= _PLENTY_OF_UNITS else _TRIAL_FOLDS
        fold = deal(units, folds, self._rng)
        repairs = []
        for number in np.unique(fold):
            others = at_most(np.flatnonzero(fold != number), _MOST_CALIBRATING, self._rng)
            calibrating = judged.take(others)
            correction = faults.correction
            if not faults.learning_rows:  # it was learned from the judged rows too
                correction = self._learned(calibrating, None)
            without_fold = replace(gate, correction=self._calibrated(correction, calibrating))

            rows = at_most(np.flatnonzero(fold == number), _MOST_TRIED // folds, self._rng)
            tried = judged.take(rows)
            values = gate.values(tried.x, tried.predictive)
            repairs.append(HeldOutRepair(rows, without_fold.repaired(values, tried.predictive)))
        return repairs

    def _on_one_half(self) -> _LearnedFaults | None:
        """None where the prediction seems equally good or bad everywhere."""
        learning = self._sample(self._halves[0], _MOST_LEARNING)
        judging = self._sample(self._halves[1], _MOST_JUDGING)
        correction = self._learn(learning, locally=True)
        judged = self._given.take(judging)
        limit = 1.0
        if correction.is_local:
            limit -= min(_WIDEST_MARGIN, _MARGIN / math.sqrt(len(learning)))
        axes = self._axes(correction, judged, limit)
        if not _vary_notably(axes[:, 1:]):
            return None
        return _LearnedFaults(correction, judged, axes, judging, learning, limit)

    def _overall(self) -> _LearnedFaults:
        """One region needs no rows set aside."""
        rows = self._sample(self._all_rows, _MOST_JUDGING)
        correction = self._learn(rows, locally=False)
        judged = self._given.take(rows)
        axes = self._axes(correction, judged, 1.0)
        return _LearnedFaults(correction, judged, axes, judging=rows, learning=np.arange(0))

    def _predicted(self, rows: EvaluatedRows) -> dict[str, Array]:
        return self._kind.columns(rows.predictive, self._target, rows.summary.outputs)

    def _scores(self, rows: EvaluatedRows) -> Array:
        return self._columns.normal_scores(self._columns.joined(rows.x, self._predicted(rows)))

    def _sample(self, rows: Array, most: int) -> Array:
        """Fewer where the inputs are many."""
        affordable = max(_MOST_VALUES // len(self._columns.features), _ALWAYS_USED)
        return at_most(rows, min(most, affordable * most // _MOST_LEARNING), self._rng)

    def _learn(self, rows: Array, *, locally: bool) -> Correction:
        fold = deal(self._units[rows], FOLDS, self._rng) if locally else None
        return self._learned(self._given.take(rows), fold)

    def _learned(self, part: EvaluatedRows, fold: Array | None) -> Correction:
        """Without folds, one correction for all rows."""
        learning = LearningRows(self._scores(part), fold, part.dependence)
        return self._kind.learned(
            learning, part.predictive, part.y, self._target, self._settings, self._seed
        )

    @cached_property
    def _from_all_rows(self) -> Correction:
        """From a sample of them, where they are plenty."""
        return self._learn(self._sample(self._all_rows, _MOST_LEARNING), locally=True)

    def _second_opinion(self, faults: _LearnedFaults, trusted: list[Array]) -> Correction | None:
        """None unless it denies trust to some of the `trusted` judging rows."""
        is_plenty = len(self._sample(self._all_rows, _MOST_LEARNING)) < len(self._all_rows)
        if is_plenty or not trusted:
            return None
        correction = self._from_all_rows
        rows = np.concatenate(trusted)
        axes = self._axes(correction, faults.judged.take(rows), faults.limit)
        denied = np.sum(axes[:, 0] > faults.axes[rows, 0])
        matters = correction.is_local and denied >= _NOTABLE_SHARE * len(faults.axes)
        return correction if matters else None

    def _axes(self, correction: Correction, rows: EvaluatedRows, limit: float) -> Array:
        return region_axes(correction.estimate(self._scores(rows), rows.predictive), limit)

    def _input_support(self) -> InputSupport | None:
        inputs = self._columns.inputs
        if not len(inputs):
            return None
        halves = (self._given.x[at_most(rows, _MOST_CLUSTERED, self._rng)] for rows in self._halves)
        return InputSupport.around(*(self._columns.filled(x[:, inputs]) for x in halves))

    def _crossing_limit(self) -> CrossingLimit | None:
        predictive = self._given.predictive
        return CrossingLimit.usual_in(predictive) if isinstance(predictive, Quantiles) else None

    def _repair(self, correction: Correction, whole: Judgement, regions: list[Judgement]) -> Repair:
        if whole.n_effective < fewest_for_interval(self._settings.level):
            return "too few rows"
        is_off = whole.p_value <= self._settings.error_rate or any(each.faults for each in regions)
        if not is_off and not correction.shows_fault_of_shape:
            return "nothing to mend"  # and a correction would only add its own noise
        return "local" if correction.repairs_locally else "overall"


def _vary_notably(estimates: Array) -> bool:
    """Whether many rows differ a little from the others, or a few differ much."""
    for share, notable in _NOTABLE_RANGES.items():
        low, high = np.quantile(estimates, [share, 1 - share], axis=0)
        if np.max(high - low) >= notable:
            return True
    return False
