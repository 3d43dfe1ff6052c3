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
from harness.trust.gate.building.evaluated_rows import EvaluatedRows
from harness.trust.gate.building.fault_regions import cut_regions, members_of
from harness.trust.gate.building.overlooked_faults import overlooked
from harness.trust.gate.columns import GateColumns
from harness.trust.gate.corrections import correction_for
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.crossing import CrossingLimit
from harness.trust.gate.held_out_units import held_out_units
from harness.trust.gate.input_support import InputSupport
from harness.trust.gate.learned_gate import LearnedGate, Repair, region_axes
from harness.trust.gate.learner.model import FOLDS, LearningRows
from harness.trust.gate.reasons import VERDICTS
from harness.trust.regions.partition import kd_partition
from harness.trust.trust_map import Finding, Judgement, judge_each

# To look for local faults takes so many rows, in so many groups or stretches of time.
FEWEST_TO_LEARN = 300
FEWEST_UNITS = 4 * FOLDS

# More rows than these would add time and little else.
_MOST_LEARNING = 50_000
_MOST_JUDGING = 150_000
_MOST_CLUSTERED = 10_000
# With many columns fewer rows teach the learner, but no fewer than `_ALWAYS_USED`.
_MOST_VALUES = 3_000_000  # rows times columns
_ALWAYS_USED = 5_000

# A learned fault fades out at its edges, so trust stops short of the tolerance: by `_MARGIN` over
# the root of the number of rows that it was learned from.
_MARGIN = 10.0
_WIDEST_MARGIN = 0.3
_NOTABLE_SHARE = 0.005  # of the judging rows, which a second opinion must deny to be kept
# Of the estimates, where the tolerance is 1, by the share of rows that is left out at each end.
_NOTABLE_RANGES = {0.02: 0.5, 0.003: 2.0}

# Of the repair's trial.
_TRIAL_FOLDS = 5
_PLENTY_OF_UNITS = 2_000  # half of them repair about as well as all, so two folds will do
_MOST_TRIED = 5_000  # rows, in all folds
_MOST_CALIBRATING = 20_000  # rows, for one fold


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
    limit: the largest estimated fault of a row that is trusted, where the tolerance is 1.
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
    """The gate of the `given` rows. `whole` is what the evaluation says of them all together."""
    import sklearn.ensemble  # noqa: F401  The limit below reaches only libraries that are loaded.

    with threadpool_limits(1):  # threads gain little on these sizes, and stall on a busy machine
        return _GateBuilder(given, settings, seed).build(whole)


class _GateBuilder:
    """Makes one gate. Its steps share a random generator, so their order is part of the result."""

    def __init__(self, given: EvaluatedRows, settings: Settings, seed: int) -> None:
        self._given = given
        self._settings = settings
        self._seed = seed
        self._rng = np.random.default_rng(derive_seed(seed, "gate"))
        self._correction_class = correction_for(given.predictive)
        y_by_output = given.y.reshape(len(given.y), -1).T
        self._target = [
            TargetValues.of(y, bounds)
            for y, bounds in zip(y_by_output, given.stated_bounds, strict=True)
        ]
        self._columns = GateColumns.of(
            given.x,
            given.features,
            self._predicted(given),
            self._correction_class.chance_variances(given.predictive),
        )

        self._all_rows = np.arange(len(given.y))
        self._units = split_units(len(given.y), given.dependence)
        half = deal(self._units, 2, self._rng)
        self._halves = [np.flatnonzero(half == side) for side in (0, 1)]

    def build(self, whole: Judgement) -> BuiltGate:
        """Learn the faults, judge their regions, and check the rows that these would trust."""
        could_learn = self._has_rows_to_learn()
        faults = self._local_faults() if could_learn else None
        if faults is None:
            faults = self._overall_faults()

        judged = faults.judged
        evidence = AllViews(judged.summary, judged.dependence, self._settings)
        if faults.learning_rows:
            partition = cut_regions(faults.axes, evidence, self._settings)
        else:
            partition = kd_partition(faults.axes, leaf_size=len(faults.axes))
        members = members_of(faults.axes, partition)
        regions = judge_each(members, evidence, self._settings.error_rate)
        trusted = [rows for rows, region in zip(members, regions, strict=True) if region.is_within]

        # The gate has no places yet: the last checks need its verdicts to find them.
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
            repair=self._choose_repair(correction, whole, regions),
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
            could_learn=could_learn,
            points_needed=evidence.points_needed,
            held_out_repairs=self._held_out_repairs(gate, faults) if gate.repairs else [],
            used=self._given.take(used),
            is_judging=np.isin(used, faults.judging),
            second_opinion=self._from_all_rows if gate.repairs and could_learn else None,
        )

    def _has_rows_to_learn(self) -> bool:
        n_units = int(self._units.max()) + 1
        smaller_half = min(len(rows) for rows in self._halves)
        return n_units >= FEWEST_UNITS and smaller_half >= FEWEST_TO_LEARN / 2

    def _calibrated(self, correction: Correction, rows: EvaluatedRows) -> Correction:
        unseen = LearningRows(self._scores(rows), fold=None, dependence=rows.dependence)
        return correction.calibrated(unseen, rows.predictive, rows.y, self._seed)

    def _held_out_repairs(self, gate: LearnedGate, faults: _LearnedFaults) -> list[HeldOutRepair]:
        """The repair of each fold of the judged rows, made again without that fold.

        The judged rows set the repair's bounds, and would otherwise flatter it.
        """
        judged = faults.judged
        units = held_out_units(len(judged.y), judged.dependence)
        folds = 2 if units.max() >= _PLENTY_OF_UNITS else _TRIAL_FOLDS
        fold = deal(units, folds, self._rng)

        repairs = []
        for number in np.unique(fold):
            others = at_most(np.flatnonzero(fold != number), _MOST_CALIBRATING, self._rng)
            calibrating = judged.take(others)
            correction = faults.correction
            if not faults.learning_rows:  # it was learned from the judged rows too
                correction = self._learned(calibrating, fold=None)
            without_fold = replace(gate, correction=self._calibrated(correction, calibrating))

            rows = at_most(np.flatnonzero(fold == number), _MOST_TRIED // folds, self._rng)
            tried = judged.take(rows)
            values = gate.values(tried.x, tried.predictive)
            repairs.append(HeldOutRepair(rows, without_fold.repaired(values, tried.predictive)))
        return repairs

    def _local_faults(self) -> _LearnedFaults | None:
        """The faults that one half of the rows teach, for the other half to judge.

        None where the prediction seems equally good or bad everywhere.
        """
        learning = self._sample(self._halves[0], _MOST_LEARNING)
        judging = self._sample(self._halves[1], _MOST_JUDGING)
        correction = self._learn_from(learning, locally=True)
        judged = self._given.take(judging)
        limit = 1.0
        if correction.is_local:
            limit -= min(_WIDEST_MARGIN, _MARGIN / math.sqrt(len(learning)))
        axes = self._axes(correction, judged, limit)
        if not _vary_notably(axes[:, 1:]):
            return None
        return _LearnedFaults(correction, judged, axes, judging, learning, limit)

    def _overall_faults(self) -> _LearnedFaults:
        """The faults of all rows as one region, for which none need be set aside."""
        rows = self._sample(self._all_rows, _MOST_JUDGING)
        correction = self._learn_from(rows, locally=False)
        judged = self._given.take(rows)
        axes = self._axes(correction, judged, limit=1.0)
        return _LearnedFaults(correction, judged, axes, judging=rows, learning=np.arange(0))

    def _predicted(self, rows: EvaluatedRows) -> dict[str, Array]:
        """The columns that describe the rows' prediction."""
        return self._correction_class.columns(rows.predictive, self._target, rows.summary.outputs)

    def _scores(self, rows: EvaluatedRows) -> Array:
        """The normal scores of the gate's columns, which the learner sees."""
        values = self._columns.joined(rows.x, self._predicted(rows))
        return self._columns.normal_scores(values)

    def _sample(self, rows: Array, most: int) -> Array:
        """At most so many of the `rows`, at random. Many columns cut every such limit alike."""
        affordable_to_learn = max(_MOST_VALUES // len(self._columns.features), _ALWAYS_USED)
        affordable = affordable_to_learn * most // _MOST_LEARNING
        return at_most(rows, min(most, affordable), self._rng)

    def _learn_from(self, rows: Array, *, locally: bool) -> Correction:
        """A correction from the rows at these positions."""
        fold = deal(self._units[rows], FOLDS, self._rng) if locally else None
        return self._learned(self._given.take(rows), fold)

    def _learned(self, part: EvaluatedRows, fold: Array | None) -> Correction:
        """A correction from this `part` of the rows. Without folds, it is the same everywhere."""
        learning = LearningRows(self._scores(part), fold, part.dependence)
        return self._correction_class.learned(
            learning, part.predictive, part.y, self._target, self._settings, self._seed
        )

    @cached_property
    def _from_all_rows(self) -> Correction:
        """A local correction from both halves, or from a sample of them where they are plenty."""
        return self._learn_from(self._sample(self._all_rows, _MOST_LEARNING), locally=True)

    def _second_opinion(self, faults: _LearnedFaults, trusted: list[Array]) -> Correction | None:
        """The correction from all rows, if it denies some of the `trusted` judging rows."""
        is_plenty = len(self._sample(self._all_rows, _MOST_LEARNING)) < len(self._all_rows)
        if is_plenty or not trusted:
            return None
        correction = self._from_all_rows
        rows = np.concatenate(trusted)
        axes = self._axes(correction, faults.judged.take(rows), faults.limit)
        # The first axis says whether a row's own estimate is beyond the limit.
        denied = np.sum(axes[:, 0] > faults.axes[rows, 0])
        matters = correction.is_local and denied >= _NOTABLE_SHARE * len(faults.axes)
        return correction if matters else None

    def _axes(self, correction: Correction, rows: EvaluatedRows, limit: float) -> Array:
        return region_axes(correction.estimate(self._scores(rows), rows.predictive), limit)

    def _input_support(self) -> InputSupport | None:
        """The support, with clusters from one half and a limit from the other."""
        if not len(self._columns.inputs):
            return None
        clustered = self._some_inputs(self._halves[0])
        others = self._some_inputs(self._halves[1])
        return InputSupport.around(clustered, others)

    def _some_inputs(self, rows: Array) -> Array:
        x = self._given.x[at_most(rows, _MOST_CLUSTERED, self._rng)]
        return self._columns.filled(x[:, self._columns.inputs])

    def _crossing_limit(self) -> CrossingLimit | None:
        predictive = self._given.predictive
        return CrossingLimit.usual_in(predictive) if isinstance(predictive, Quantiles) else None

    def _choose_repair(
        self, correction: Correction, whole: Judgement, regions: list[Judgement]
    ) -> Repair:
        """The repair to make, or why there is none. Its trial may still find it harmful."""
        if whole.n_effective < fewest_for_interval(self._settings.level):
            return "too few rows"
        is_off_overall = whole.p_value <= self._settings.error_rate
        is_off = is_off_overall or any(region.faults for region in regions)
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
