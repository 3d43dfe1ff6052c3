"""Posteriors whose parameters have names, one by one."""

import numpy as np

from harness.base.arrays import Array
from harness.report.content.common.blocks import ABSENT, Cell, TableColumn, TextTable
from harness.report.content.common.numbers import decimals_for, format_estimate
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_cell
from harness.results.storage.schema import TRUTH
from harness.scoring.metrics.parameters import MEAN, MEAN_ERROR, SD, SD_RATIO

_MOST_ROWS = 12


def with_posteriors(scores: TaskScores) -> list[str]:
    """The methods that have one. The reference comes first, and any that is off the truth last."""
    means = [f"{MEAN}[{name}]" for name in scores.parameter_names]
    having = [m for m in scores.competitors if any(len(scores.values(n, m)) for n in means)]
    exact = scores.task.reference_rows.get(_reference(scores))
    return sorted(having, key=lambda method: (method != exact, scores.fits[method].is_off))


def _reference(scores: TaskScores) -> str:
    return TRUTH if scores.task.truth else scores.exact_reference or ""


def _compared_parameters(scores: TaskScores) -> list[str]:
    truth = scores.task.truth
    return [name for name in scores.parameter_names if truth is None or name in truth.means]


def shown_parameters(scores: TaskScores) -> list[str]:
    """The scalar sites, and then the elements on which the methods are furthest off."""
    names = _compared_parameters(scores)
    reference = _reference(scores)

    def fault(name: str) -> float:
        errors, ratios = (
            np.ravel([*scores.by_repeat(f"{kind}_{reference}[{name}]").values()])
            for kind in (MEAN_ERROR, SD_RATIO)
        )
        return np.fmax.reduce(np.abs([*errors, *(ratios - 1)]), initial=0)

    chosen = set(sorted(names, key=lambda name: ("[" in name, -fault(name)))[:_MOST_ROWS])
    return [name for name in names if name in chosen]


def parameter_tables(scores: TaskScores) -> list[TextTable]:
    methods = with_posteriors(scores)
    names = shown_parameters(scores)
    if not (methods and names):
        return []
    reference = _reference(scores)
    truth = scores.task.truth
    exact = TRUTH if truth else scores.task.reference_rows.get(reference)
    headings = [method_cell(scores, method) for method in methods]
    if truth:
        methods.insert(0, TRUTH)
        headings.insert(0, Cell(TRUTH))

    def cell(name: str, method: str) -> Cell:
        if truth and method == TRUTH:
            return _mean_and_sd(truth.means[name], truth.sds[name])
        if exact in methods and method != exact:
            errors = scores.values(f"{MEAN_ERROR}_{reference}[{name}]", method)
            ratios = scores.values(f"{SD_RATIO}_{reference}[{name}]", method)
            if not (len(errors) and len(ratios)):
                return Cell(ABSENT)
            return Cell(f"{_typical_error(errors)} {_typical_ratio(ratios)}")
        mean, sd = (scores.estimate(f"{kind}[{name}]", method)[0] for kind in (MEAN, SD))
        return _mean_and_sd(mean, sd)

    note = "The posterior's mean, with its sd in brackets."
    if exact in methods and len(methods) > 1:
        note = (
            f"For {exact}, the mean with its sd in brackets. For the others, the error of the mean "
            "in these sds, and the ratio of the sds."
        )
        if len(scores.repeats) > 1:
            note += (
                " Errors are averaged over the repeats by their size; ± and ×/ mean that their "
                "direction changes."
            )
    elif len(scores.repeats) > 1:
        note += " Both are averaged over the repeats."
    if others := len(scores.parameter_names) - len(names):
        note += f" The other {others:,} are in metrics.csv."
    columns = [TableColumn(heading.flagged, flags=heading.flags) for heading in headings]
    rows = [[Cell(name), *(cell(name, method) for method in methods)] for name in names]
    return [
        TextTable("Parameters", [TableColumn("Parameter", is_text=True), *columns], rows, [note])
    ]


def _mean_and_sd(mean: float, sd: float) -> Cell:
    text, spread = format_estimate(mean, sd, decimals_for([sd]), fixed=False)
    return Cell(text, spread=spread)


def _typical_error(errors: Array) -> str:
    """Their mean size, so that errors in opposite directions do not cancel."""
    if (errors >= 0).all():
        sign = "+"
    elif (errors <= 0).all():
        sign = "-"
    else:
        sign = "±"
    return sign + _two_places(np.abs(errors).mean())


def _typical_ratio(ratios: Array) -> str:
    """The same on a logarithmic scale: sds of half and of twice the right size are 2 off."""
    with np.errstate(divide="ignore"):
        factor = np.exp(np.abs(np.log(ratios)).mean())
    if (ratios >= 1).all():
        return f"×{_two_places(factor)}"
    if (ratios <= 1).all():
        return f"×{_two_places(1 / factor)}"
    return f"×/{_two_places(factor)}"


def _two_places(value: float) -> str:
    return f"{value:.2f}" if value < 100 else f"{value:.2g}"
