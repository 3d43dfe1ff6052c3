"""Know the columns that `lookup` added to a file, when that file comes back."""

from harness.tabular.files.table import Table

_VERDICTS = {"trusted", "inconclusive", "rejected", "outside"}
_BEFORE_VERDICT = "region"  # from a map
_AFTER_VERDICT = ["direction", "bias", "sd_ratio", "reason"]  # from a gate
_OF_SEVERAL_OUTPUTS = "output"  # follows those
_RENAMED = "harness_"  # begins the name of an added column that the file had already
_REPAIRED = "repaired_"  # begins the names of a repaired prediction


def added_by_lookup(table: Table) -> list[str]:
    """The names of the columns that `lookup` added, and of the prediction that they repair.

    They describe the model, not the row, and so are no inputs.
    """
    names = [_without_prefixes(name, _RENAMED) for name in table.names]
    added: set[int] = set()
    for position, name in enumerate(names):
        if name == "verdict" and set(table.frame.iloc[:, position].unique()) <= _VERDICTS:
            added.update(_positions_of_answer(names, verdict=position))
    if not added:
        return []

    predictions = _prediction_names(names, answers={names[position] for position in added})
    added.update(position for position, name in enumerate(names) if name in predictions)
    return [table.names[position] for position in sorted(added)]


def _positions_of_answer(names: list[str], verdict: int) -> range:
    """The position of a `verdict`, and those of the columns that were added along with it.

    They are known by where they stand, since the user's own columns may have the same names.
    """
    end = verdict + 1 + len(_AFTER_VERDICT)
    if names[verdict + 1 : end] == _AFTER_VERDICT:
        if end < len(names) and names[end] == _OF_SEVERAL_OUTPUTS:
            end += 1
        return range(verdict, end)
    if verdict > 0 and names[verdict - 1] == _BEFORE_VERDICT:
        return range(verdict - 1, verdict + 1)
    return range(verdict, verdict + 1)


def _prediction_names(names: list[str], answers: set[str]) -> set[str]:
    """The names of a repaired prediction and of its original. `answers` are other added names."""
    repaired = {name for name in names if name.startswith(_REPAIRED)}
    originals = {_without_prefixes(name, _REPAIRED) for name in repaired}
    # The verdict on a repair has no original, and the user's own columns may have its names.
    originals -= {"verdict", *_AFTER_VERDICT, *answers}
    if f"{_REPAIRED}mean" in repaired:  # a normal's repair has ends that the original lacks
        originals -= {"low", "high"}
    return repaired | originals


def _without_prefixes(name: str, prefix: str) -> str:
    while name.startswith(prefix):
        name = name.removeprefix(prefix)
    return name
