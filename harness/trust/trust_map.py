"""Verdicts for each region and for the whole space, with the findings of the scan.

A set of rows is `trusted` where it is shown to be within the tolerance, `rejected` where it is
shown to be off and not within, and otherwise `inconclusive`. `evidence/` gives the p-values, and
this module corrects them and decides. See `docs/trust-maps.md`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.settings import Settings
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import View
from harness.stats.corrections import benjamini_hochberg
from harness.stats.dependence import neighbour_correlation
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews, JointTests
from harness.trust.faults import Fault
from harness.trust.held_out import HeldOut
from harness.trust.places import Place, SingleRows
from harness.trust.scan.found import Found
from harness.trust.scan.marked import MARKERS_SHARE, MarkerSearch
from harness.trust.scan.search import scan

_LEAST_OVERLAP = 0.1  # the share of a region that a grave finding must hold to cost it its trust
_CLEAR_CORRELATION = 0.1  # of neighbouring rows' errors, above which they seem dependent


@dataclass(frozen=True, kw_only=True)
class Judgement(Record):
    """What the tests say of one set of `n` points, which count as `n_effective` independent ones.

    p_value: of the hypothesis that the predictions are calibrated there.
    faults: empty unless they are shown to be off. `view` is the one that has them.
    is_within, is_beyond: whether they are shown to be within the tolerance on average, or beyond.
    size: the estimated size of the gravest fault, where the tolerance is 1.
    numbers: other estimates of how far off they are, such as `bias`.
    measured_view: the position of the view that has those numbers, among the summary's.
    overlaps: the rank of a finding that costs a region its trust, or 0.
    """

    n: int
    n_effective: float
    verdict: str
    p_value: float
    view: View | None
    faults: list[Fault]
    is_within: bool
    is_beyond: bool
    size: float
    numbers: dict[str, float]
    measured_view: int = 0
    overlaps: int = 0


@dataclass(frozen=True)
class Finding(Record):
    """A place that the scan found. Its p-value is corrected for the whole search."""

    place: Place
    judgement: Judgement


@dataclass(frozen=True, kw_only=True)
class TrustMap(Record):
    """Where predictions can be trusted; see `docs/trust-maps.md`. Findings come gravest first.

    points_needed: the independent points that a perfect model needs in a region to be trusted.
    seems_dependent: the rows were taken as independent, but neighbours' errors are correlated.
    """

    regions: list[Judgement]
    whole: Judgement
    findings: list[Finding]
    points_needed: int
    seems_dependent: bool

    def count(self, verdict: str) -> int:
        """How many regions have this verdict."""
        return sum(region.verdict == verdict for region in self.regions)


class _JudgedPlace(NamedTuple):
    """A finding that still has its rows."""

    found: Found
    judgement: Judgement


def trust_map(
    summary: Summary, held_out: HeldOut, settings: Settings, *, needs_findings: bool = True
) -> TrustMap:
    """Test the summary's views in each region, overall, and in the places that the scan tries.

    Unless it `needs_findings`, the scan is spared where it could change no verdict.
    """
    evidence = AllViews(summary, held_out.dependence, settings)
    rate = settings.error_rate
    scan_rate = rate * (1 - MARKERS_SHARE) if _has_markers(held_out) else rate
    scanned: list[Found] = []
    if needs_findings or not _has_no_trust_to_lose(evidence, held_out, rate):
        scanned = scan(summary, held_out, evidence, scan_rate)

    # The regions, the whole space and the scan's places are tested in one go, in that order.
    sets = held_out.sets
    if scanned:
        sets = RowSets([*held_out.members, *(found.rows for found in scanned)])
    tests = evidence.weigh(sets)
    regions, whole = _judge_regions_and_whole(tests, sets, held_out, rate)
    places = []
    for index, found in enumerate(scanned, start=len(held_out.members)):
        (judgement,) = judge_sets(tests, sets.sizes, rate, chosen=[index], found=found)
        places.append(_JudgedPlace(found, judgement))
    places += _marked_places(summary, held_out, settings)
    places.sort(key=_gravity, reverse=True)

    regions = _without_spoiled_trust(regions, places, evidence, held_out)
    findings = [Finding(found.place, judgement) for found, judgement in places]
    return TrustMap(
        regions=regions,
        whole=replace(whole, verdict=_whole_verdict(whole, regions, findings)),
        findings=findings,
        points_needed=evidence.points_needed,
        seems_dependent=not held_out.dependence and _neighbours_agree(evidence),
    )


def judge_each(members: list[Array], evidence: AllViews, rate: float) -> list[Judgement]:
    """Test and judge each set of rows in `members`, with every claim corrected across them."""
    sets = RowSets(members)
    return judge_sets(evidence.weigh(sets), sets.sizes, rate, chosen=list(range(len(members))))


def judge_sets(
    tests: JointTests, sizes: Array, rate: float, chosen: list[int], found: Found | None = None
) -> list[Judgement]:
    """The judgements of the `chosen` among some tested sets, which have these `sizes`.

    The claims "off", "within" and "beyond" are each corrected across the chosen sets, by
    Benjamini and Hochberg's rule at the error `rate`. For one set that the scan has `found`, "off"
    and "beyond" are corrected for its search.
    """
    log_p_beyond = np.nan_to_num(tests.beyond[chosen])
    if found is None:
        p_off = np.exp(tests.off[chosen])
    else:
        p_off = np.exp([found.log_p])
        log_p_beyond = log_p_beyond + found.log_factor

    is_off = benjamini_hochberg(p_off, rate)
    is_beyond = is_off & benjamini_hochberg(np.exp(np.minimum(log_p_beyond, 0)), rate)
    is_within = ~is_beyond & benjamini_hochberg(np.exp(tests.within[chosen]), rate)
    if found is not None and isinstance(found.place, SingleRows):
        is_within[:] = False

    judgements = []
    for position, index in enumerate(chosen):
        view, faults = tests.faults(index) if is_off[position] else (None, [])
        judgement = Judgement(
            n=int(sizes[index]),
            n_effective=float(sizes[index] / tests.inflation[index]),
            verdict=_verdict(is_within=is_within[position], is_off=is_off[position]),
            p_value=float(p_off[position]),
            view=view,
            faults=faults,
            is_within=bool(is_within[position]),
            is_beyond=bool(is_beyond[position]),
            size=float(tests.size[index]),
            numbers={name: float(values[index]) for name, values in tests.numbers.items()},
            measured_view=int(tests.measured_view[index]),
        )
        judgements.append(judgement)
    return judgements


def _verdict(*, is_within: bool, is_off: bool) -> str:
    """A set that is measurably off, but within the tolerance, is still trusted."""
    if is_within:
        return "trusted"
    return "rejected" if is_off else "inconclusive"


def _judge_regions_and_whole(
    tests: JointTests, sets: RowSets, held_out: HeldOut, rate: float
) -> tuple[list[Judgement], Judgement]:
    """Judge the regions, and apart from them all points. `sets` begin with `held_out.members`."""
    n_regions = held_out.partition.n_regions
    regions = judge_sets(tests, sets.sizes, rate, chosen=list(range(n_regions)))
    (whole,) = judge_sets(tests, sets.sizes, rate, chosen=[n_regions])
    return regions, whole


def _has_no_trust_to_lose(evidence: AllViews, held_out: HeldOut, rate: float) -> bool:
    """Whether the regions alone reject the whole space, and none of them is trusted."""
    sets = held_out.sets
    regions, whole = _judge_regions_and_whole(evidence.weigh(sets), sets, held_out, rate)
    has_trust = any(region.verdict == "trusted" for region in regions)
    return not has_trust and _whole_verdict(whole, regions, findings=[]) == "rejected"


def _has_markers(held_out: HeldOut) -> bool:
    """Whether there are ids, labels or dates that the scan of the inputs does not cover."""
    return any(not marker.is_input for marker in held_out.all_markers)


def _marked_places(summary: Summary, held_out: HeldOut, settings: Settings) -> list[_JudgedPlace]:
    """The labels and periods that are off."""
    if not _has_markers(held_out):
        return []
    search = MarkerSearch(summary, held_out.all_markers, settings)
    places = []
    for found in search.all_found():
        sets = RowSets([found.rows])
        tests = search.evidence.weigh(sets)
        (judgement,) = judge_sets(tests, sets.sizes, settings.error_rate, chosen=[0], found=found)
        places.append(_JudgedPlace(found, judgement))
    return places


def _gravity(place: _JudgedPlace) -> tuple[bool, bool, float]:
    """The key that ranks findings, which is largest for the gravest.

    One that is shown to be beyond the tolerance is graver than any other, and one shown to be
    within it is less grave. Then the fault's size decides, where single rows count as 1.
    """
    judgement = place.judgement
    size = 1.0 if isinstance(place.found.place, SingleRows) else judgement.size
    return judgement.is_beyond, not judgement.is_within, size


def _without_spoiled_trust(
    regions: list[Judgement], ranked: list[_JudgedPlace], evidence: AllViews, held_out: HeldOut
) -> list[Judgement]:
    """The regions, where a trusted one that a grave finding spoils has become inconclusive."""
    regions = list(regions)
    for rank, (found, judgement) in enumerate(ranked, start=1):
        is_grave = not judgement.is_within and judgement.size > 1
        if not is_grave:
            continue
        trusted = [index for index, region in enumerate(regions) if region.verdict == "trusted"]
        for region in _regions_spoiled_by(found, trusted, evidence, held_out):
            regions[region] = replace(regions[region], verdict="inconclusive", overlaps=rank)
    return regions


def _regions_spoiled_by(
    found: Found, regions: list[int], evidence: AllViews, held_out: HeldOut
) -> list[int]:
    """Those `regions` with a good part in the finding, where that looks beyond the tolerance."""
    is_inside = np.zeros(len(held_out.x), dtype=bool)
    is_inside[found.rows] = True
    overlaps = {}
    for region in regions:
        rows = held_out.members[region]
        rows_inside = rows[is_inside[rows]]
        if len(rows_inside) >= _LEAST_OVERLAP * len(rows):
            overlaps[region] = rows_inside
    if not overlaps:
        return []
    fault_sizes = evidence.weigh(RowSets(list(overlaps.values()))).size
    return [region for region, size in zip(overlaps, fault_sizes, strict=True) if size > 1]


def _whole_verdict(whole: Judgement, regions: list[Judgement], findings: list[Finding]) -> str:
    """The verdict on the whole space: that of all points, unless a part of them is worse.

    Local faults can cancel or drown in the average, so they have the last word.
    """
    parts = regions + [finding.judgement for finding in findings]
    if any(part.is_beyond for part in parts):
        return "rejected"
    if whole.verdict == "trusted" and any(part.verdict == "rejected" for part in parts):
        return "inconclusive"
    return whole.verdict


def _neighbours_agree(evidence: AllViews) -> bool:
    """Whether the first view's errors are clearly correlated from one row to the next."""
    residuals = evidence.by_view[0].residuals()
    correlations = (neighbour_correlation(residual.values) for residual in residuals)
    return any(correlation > _CLEAR_CORRELATION for correlation in correlations)
