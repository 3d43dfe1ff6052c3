"""What a user can do about a map that says less than it might."""

import numpy as np

from harness.base.arrays import Array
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
    """Sentences on what limits this map, each with the cure where there is one."""
    lines = [_SEEMS_DEPENDENT] if trust.seems_dependent else []
    lines += _too_few_points(trust, held_out)

    tree = held_out.partition
    does_vary = tree.data_low < tree.data_high
    uncut = _uncut_columns(held_out, does_vary)
    if uncut and tree.n_regions > 1:
        lines.append(f"No region is cut along {listed(uncut)}; only the scan looks there.")

    most = most_paired(trust.whole.n)
    if does_vary.sum() > most:
        lines.append(
            f"The scan tried every input alone, but paired only the {most} that looked worst alone."
        )
    return lines


def _uncut_columns(held_out: HeldOut, does_vary: Array) -> list[str]:
    """The user's columns that vary, but along which no region is cut. The mask is by feature."""
    columns = [feature.column for feature in held_out.features]
    cut = {columns[index] for index in held_out.partition.feature}
    varying = dict.fromkeys(columns[index] for index in np.flatnonzero(does_vary))
    return [column for column in varying if column not in cut]


def _too_few_points(trust: TrustMap, held_out: HeldOut) -> list[str]:
    """The advice for regions that are inconclusive for lack of points. Empty without any."""
    undecided = [region for region in trust.regions if region.verdict == "inconclusive"]
    small = [region for region in undecided if region.n_effective < trust.points_needed]
    if not small:
        return []

    # Dependent rows count as fewer, so it takes more of them.
    inflation = float(np.median([region.n / region.n_effective for region in small]))
    needed = rounded_up(trust.points_needed * inflation)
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
