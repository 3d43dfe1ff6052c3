"""The few sentences that the report of one model opens with."""

from harness.base.wording import counted, listing, percent, sentence
from harness.report.content.trust.maps import VERDICTS, ShownMap

_MOST_PLACES = 3
_VERDICTS = {
    "trusted": "The model's uncertainty is shown to hold, within the tolerance",
    "rejected": "The model's uncertainty is shown to be wrong, at least in places",
    "inconclusive": "The data do not show that the model's uncertainty holds everywhere",
}


def evaluation_answer(shown: ShownMap) -> list[str]:
    """The verdict; where the model fails, how, and for how many rows; and what can be trusted."""
    method = shown.methods[0]
    whole, regions, findings = shown.whole(method), shown.regions(method), shown.findings(method)

    def rows(count: int) -> str:
        return f"{counted(count, 'row')} ({percent(count / whole['n'])})"

    lines = [sentence(f"Verdict: {whole['verdict']}. {_VERDICTS[whole['verdict']]}")]
    lines += [sentence(f"Overall: {whole['reason']}")] * bool(whole["reason"])
    failures = [finding for finding in findings if finding["within_tolerance"] is not True]
    lines += [
        sentence(f"Off for {rows(f['n'])} – {f['description']}") for f in failures[:_MOST_PLACES]
    ]
    if len(failures) > _MOST_PLACES:
        lines.append(
            f"The table below has {counted(len(failures) - _MOST_PLACES, 'further place')}."
        )
    if not failures:
        lines.append(
            "The scan found no place that is off"
            + " by more than the tolerance" * bool(findings)
            + "."
        )
    points = regions.groupby("verdict")["n"].sum()
    shares = [
        f"{rows(points[verdict])} in {verdict} regions" for verdict in VERDICTS if verdict in points
    ]
    if whole["verdict"] == "trusted" and "trusted" not in points:
        lines.append("That holds on average over all rows: no single region is shown to hold.")
    return [*lines, f"The map has {listing(shares)}."]
