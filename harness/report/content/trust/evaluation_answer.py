"""The few sentences that the report of one model opens with."""

from harness.base.wording import counted, listing, percent, sentence
from harness.report.content.trust.maps import VERDICTS, ShownMap
from harness.results.trust.map_rows import Row

_MOST_PLACES = 3
_MEANINGS = {
    "trusted": "The model's uncertainty is shown to hold, within the tolerance",
    "rejected": "The model's uncertainty is shown to be wrong, at least in places",
    "inconclusive": "The data do not show that the model's uncertainty holds everywhere",
}


def evaluation_answer(shown: ShownMap) -> list[str]:
    """The verdict; where the model fails, how, and for how many rows; and what can be trusted."""
    method = shown.methods[0]
    whole = shown.whole(method)
    verdict = whole["verdict"]
    lines = [sentence(f"Verdict: {verdict}. {_MEANINGS[verdict]}")]
    if whole["reason"]:
        lines.append(sentence(f"Overall: {whole['reason']}"))
    lines += _failures(shown.findings(method), n_rows=whole["n"])

    rows_by_verdict = shown.regions(method).groupby("verdict")["n"].sum()
    if verdict == "trusted" and "trusted" not in rows_by_verdict:
        lines.append("That holds on average over all rows: no single region is shown to hold.")
    shares = [
        f"{_rows_in_words(rows_by_verdict[name], whole['n'])} in {name} regions"
        for name in VERDICTS
        if name in rows_by_verdict
    ]
    lines.append(f"The map has {listing(shares)}.")
    return lines


def _failures(findings: list[Row], n_rows: int) -> list[str]:
    """Sentences on the gravest findings beyond the tolerance, or one that there are none."""
    if not findings:
        return ["The scan found no place that is off."]
    failures = [finding for finding in findings if finding["within_tolerance"] is not True]
    if not failures:
        return ["The scan found no place that is off by more than the tolerance."]

    lines = []
    for finding in failures[:_MOST_PLACES]:
        rows = _rows_in_words(finding["n"], n_rows)
        lines.append(sentence(f"Off for {rows} – {finding['description']}"))
    n_further = len(failures) - _MOST_PLACES
    if n_further > 0:
        lines.append(f"The table below has {counted(n_further, 'further place')}.")
    return lines


def _rows_in_words(count: int, total: int) -> str:
    return f"{counted(count, 'row')} ({percent(count / total)})"
