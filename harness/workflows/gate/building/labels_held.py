"""Which of the user's labels a gate's file holds, for whoever is about to pass it on."""

from harness.base.wording import counted, listing, quoted
from harness.results.trust.left_out import LeftOut
from harness.tabular.features.encoding import Encoding


def labels_lines(encoding: Encoding | None, left_out: LeftOut, classes: list[str]) -> list[str]:
    """A line on the labels in the file, if any. It counts them, as they may be people's names."""
    by_column = {name: set(labels) for name, labels in left_out.labels().items()}
    for column in encoding.columns if encoding else ():
        if column.levels:
            by_column[column.name] = set(column.levels)

    held = []
    for name, labels in by_column.items():
        held.append(f"{counted(len(labels), 'label')} of {quoted(name)}")
    if not all(name.isdecimal() for name in classes):
        held.append(f"the names of {len(classes):,} classes")
    if not held:
        return []
    return [f"The gate's file holds, as plain text, {listing(held, most=len(held))}."]
