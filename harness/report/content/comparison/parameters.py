"""The table of a posterior whose parameters have names: a row a parameter, a column a method."""

import numpy as np

from harness.base.arrays import Array
from harness.report.content.common.blocks import ABSENT, Cell, TableColumn, TextTable
from harness.report.content.common.numbers import decimals_for, format_estimate
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell
from harness.results.storage.schema import TRUTH
from harness.scoring.metrics.parameters import MEAN, MEAN_ERROR, SD, SD_RATIO

_MOST_ROWS = 12


def with_posteriors(scores: TaskScores) -> list[str]:
    """The methods that have a posterior: the reference first, and any that is off last."""
    means = [f"{MEAN}[{name}]" for name in scores.parameter_names]
    methods = [
        method
        for method in scores.competitors
        if any(len(scores.values(mean, method)) for mean in means)
    ]
    exact = scores.task.reference_rows.get(_reference(scores))
    return sorted(methods, key=lambda method: (method != exact, scores.fits[method].is_off))


def _reference(scores: TaskScores) -> str:
    """The name of what the errors are measured from, or "" if there is nothing."""
    if scores.task.truth:
        return TRUTH
    return scores.exact_reference or ""


def _compared_parameters(scores: TaskScores) -> list[str]:
    """The named parameters or, where a truth is stored, those of them that it has."""
    truth = scores.task.truth
    return [name for name in scores.parameter_names if truth is None or name in truth.means]


def shown_parameters(scores: TaskScores) -> list[str]:
    """The parameters that get a row, in the model's order.

    Scalars are chosen first, and then the elements on which the methods are furthest off.
    """
    names = _compared_parameters(scores)
    reference = _reference(scores)

    def priority(name: str) -> tuple[bool, float]:
        is_element = "[" in name
        return is_element, -_largest_fault(scores, name, reference)

    chosen = set(sorted(names, key=priority)[:_MOST_ROWS])
    return [name for name in names if name in chosen]


def _largest_fault(scores: TaskScores, name: str, reference: str) -> float:
    """The most that any fit is off in a parameter: its mean in sds, or its sd as a share."""
    errors = scores.by_repeat(f"{MEAN_ERROR}_{reference}[{name}]").values()
    sd_ratios = scores.by_repeat(f"{SD_RATIO}_{reference}[{name}]").values()
    faults = [*errors, *(ratios - 1 for ratios in sd_ratios)]
    return np.fmax.reduce(np.abs(np.ravel(faults)), initial=0)


def parameter_tables(scores: TaskScores) -> list[TextTable]:
    """The table, where some method has a posterior of named parameters.

    The truth or the reference has its mean and sd, and the other methods their errors from it.
    """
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
            return _error_cell(scores, name, method, reference)
        mean = scores.mean(f"{MEAN}[{name}]", method)
        sd = scores.mean(f"{SD}[{name}]", method)
        return _mean_and_sd(mean, sd)

    has_errors = exact in methods and len(methods) > 1
    note = _note(scores, errors_from=exact if has_errors else None, n_shown=len(names))
    columns = [TableColumn("Parameter", is_text=True)]
    columns += [TableColumn(heading.flagged, flags=heading.flags) for heading in headings]
    rows = [[Cell(name), *(cell(name, method) for method in methods)] for name in names]
    return [TextTable("Parameters", columns, rows, [note])]


def _note(scores: TaskScores, errors_from: str | None, n_shown: int) -> str:
    """How to read the table. `errors_from` is the column that the others are measured from."""
    has_repeats = len(scores.repeats) > 1
    if errors_from is None:
        note = "The posterior's mean, with its sd in brackets."
        if has_repeats:
            note += " Both are averaged over the repeats."
    else:
        note = (
            f"For {errors_from}, the mean with its sd in brackets. For the others, the error of "
            "the mean in these sds, and the ratio of the sds."
        )
        if has_repeats:
            note += (
                " Errors are averaged over the repeats by their size; ± and ×/ mean that their "
                "direction changes."
            )
    if n_others := len(scores.parameter_names) - n_shown:
        note += f" The other {n_others:,} are in metrics.csv."
    return note


def _error_cell(scores: TaskScores, name: str, method: str, reference: str) -> Cell:
    """As in "+0.12 ×0.85": the error of a parameter's mean in sds, and the ratio of its sd."""
    errors = scores.values(f"{MEAN_ERROR}_{reference}[{name}]", method)
    ratios = scores.values(f"{SD_RATIO}_{reference}[{name}]", method)
    if not (len(errors) and len(ratios)):
        return Cell(ABSENT)
    return Cell(f"{_typical_error(errors)} {_typical_ratio(ratios)}")


def _mean_and_sd(mean: float, sd: float) -> Cell:
    text, spread = format_estimate(mean, sd, decimals_for([sd]), fixed=False)
    return Cell(text, spread=spread)


def _typical_error(errors: Array) -> str:
    """The mean size of the repeats' errors, so that those in opposite directions do not cancel."""
    if (errors >= 0).all():
        sign = "+"
    elif (errors <= 0).all():
        sign = "-"
    else:
        sign = "±"
    return sign + _two_places(np.abs(errors).mean())


def _typical_ratio(ratios: Array) -> str:
    """The ratios' mean size on a log scale: sds of half and of twice the right size are 2 off."""
    with np.errstate(divide="ignore"):
        factor = np.exp(np.abs(np.log(ratios)).mean())
    if (ratios >= 1).all():
        return f"×{_two_places(factor)}"
    if (ratios <= 1).all():
        return f"×{_two_places(1 / factor)}"
    return f"×/{_two_places(factor)}"


def _two_places(value: float) -> str:
    return f"{value:.2f}" if value < 100 else f"{value:.2g}"
