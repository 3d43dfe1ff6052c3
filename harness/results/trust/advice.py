"""What a user can do about a map that says less than it might."""

import numpy as np

from harness.base.wording import counted, listed
from harness.trust.evidence.interface import rounded_up
from harness.trust.held_out import HeldOut
from harness.trust.scan.boxes import most_paired
from harness.trust.trust_map import TrustMap

_SEEMS_DEPENDENT = (
    "The errors of neighbouring rows are alike. That is taken as a fault along the inputs, since "
    "the rows may be sorted by them. If the rows belong together or form a series, name their "
    "--groups or --time (in Python, groups= or time=)."
)


def advice(trust: TrustMap, held_out: HeldOut) -> list[str]:
    lines = [_SEEMS_DEPENDENT] if trust.seems_dependent else []
    lines += _too_few_points(trust, held_out)
    tree = held_out.partition
    varies = tree.data_low < tree.data_high
    columns = [feature.column for feature in held_out.features]
    split = {columns[index] for index in tree.feature}
    unsplit = list(
        dict.fromkeys(columns[i] for i in np.flatnonzero(varies) if columns[i] not in split)
    )
    if unsplit and tree.n_regions > 1:
        lines.append(f"No region is cut along {listed(unsplit)}; only the scan looks there.")
    if varies.sum() > (most := most_paired(trust.whole.n)):
        lines.append(
            f"The scan tried every input alone, but paired only the {most} that looked worst alone."
        )
    return lines


def _too_few_points(trust: TrustMap, held_out: HeldOut) -> list[str]:
    undecided = [each for each in trust.regions if each.verdict == "inconclusive"]
    small = [each for each in undecided if each.n_effective < trust.points_needed]
    if not small:
        return []
    needed = rounded_up(
        trust.points_needed * float(np.median([e.n / e.n_effective for e in small]))
    )
    more = "groups" if held_out.dependence.groups is not None else "test points"
    if trust.whole.n < 2 * needed:
        cure = f"add {more} (there are {trust.whole.n:,} points)"
    elif held_out.leaf_size < 2 * needed:
        cure = f"raise the leaf size to {2 * needed:,} or add {more}"
    else:
        cure = f"these regions hold rare values of the inputs, so add {more} with such values"
    regions = counted(len(trust.regions), "region")
    return [
        f"Too few points for trust in {len(small):,} of {regions}. "
        f"It takes about {needed:,} a region: {cure}."
    ]
