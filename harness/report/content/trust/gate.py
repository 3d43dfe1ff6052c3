"""What a report says of the gate that was made with an evaluation."""

from collections.abc import Sequence

from harness.base.wording import percents
from harness.report.content.common.blocks import Cell, Section, TableColumn, TextTable
from harness.results.storage.schema import GateRecord, GateRegion

GATE = "The gate"
_MOST_REGIONS = 32


def gate_section(gate: GateRecord) -> Section:
    """The gate's account of itself, and its regions: before and after repair, if it repairs."""
    if gate.repaired_regions:
        tables = [
            _regions_table("Regions before repair", gate.regions, gate.measured),
            _regions_table("Regions after repair", gate.repaired_regions, gate.measured),
        ]
    else:
        tables = [_regions_table("Learned regions", gate.regions, gate.measured)]
    return Section(GATE, gate.lines, tables, figures=("gate",))


def _regions_table(title: str, regions: Sequence[GateRegion], measured: str) -> TextTable:
    """A row a region, the furthest from its claim first. `measured` names the claimed rate."""
    gaps = [abs(region.observed - region.claimed) for region in regions]
    numbers = sorted(range(len(regions)), key=lambda number: -gaps[number])
    rows = [_row(number, regions[number]) for number in numbers[:_MOST_REGIONS]]
    columns = [
        TableColumn("Region"),
        TableColumn("Verdict", is_text=True),
        *map(TableColumn, ("Points", "Claimed", "Measured")),
        TableColumn("Reason", is_text=True),
    ]
    notes = [f"Claimed and measured: the {measured}."]
    if len(regions) > _MOST_REGIONS:
        notes.append(f"Only the worst {_MOST_REGIONS} are listed.")
    return TextTable(title, columns, rows, notes)


def _row(number: int, region: GateRegion) -> list[Cell]:
    """One region's row. Two rates that differ get the digits that it takes to tell them apart."""
    if region.claimed == region.observed:
        claimed = observed = f"{region.claimed:.0%}"
    else:
        claimed, observed = percents(region.claimed, region.observed)
    return [
        Cell(str(number)),
        Cell(region.verdict, verdict=region.verdict),
        Cell(f"{region.n:,}"),
        Cell(claimed),
        Cell(observed),
        Cell(region.reason),
    ]
