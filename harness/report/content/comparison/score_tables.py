"""A task's tables of scores: one row a method, mean ± standard error over the repeats."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.base.wording import counted, listing, sentence
from harness.core.cost import WARMUP_EVALUATIONS
from harness.report.content.common.basis import basis_of
from harness.report.content.common.blocks import (
    ABSENT,
    BY_TOTAL,
    CACHED,
    COLLAPSES,
    FEWER_REPEATS,
    FLOOR_SIGN,
    METHOD,
    NOT_CONVERGED,
    OFF,
    OWN_MODEL,
    UNDECIDED,
    UNDERFITS,
    WITHIN_NOISE,
    Cell,
    Mark,
    TableColumn,
    TextTable,
    signs,
)
from harness.report.content.common.fits import OUTCOMES
from harness.report.content.common.numbers import decimals_for, format_estimate, format_number
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED, SET_UP_TIMES, SQUARED_BIAS, TIMES
from harness.report.content.truth.cells import pooled_cells
from harness.report.content.truth.tables import ranked_methods
from harness.results.storage.schema import FAILED, TRUTH, Manifest
from harness.scoring.comparisons.standings import Outcome
from harness.scoring.metrics.detection import CONFIDENT, CONFIDENT_DETECTION, DETECTION
from harness.scoring.metrics.registry import columns_of, describe_metric
from harness.scoring.metrics.scores import CALIBRATION, PREDICTIONS, UNCERTAINTY

MetricsByTitle = dict[str, Sequence[str]]

_DIAGNOSTICS = ("rhat", "ess", "tail_ess", "divergences")
_METHOD_FLAGS = (OFF, NOT_CONVERGED, OWN_MODEL, UNDERFITS, COLLAPSES, FEWER_REPEATS)
_MARKS: dict[Outcome, Mark] = {"best": "best", "tied": "tied"}
_MOST_MESSAGES = 3
_LONGEST_MESSAGE = 600


def full_tables(scores: TaskScores) -> list[TextTable]:
    """The tables for a paper."""
    study = scores.manifest.study
    groups: MetricsByTitle
    if study and study.metrics:
        groups = {"Scores": study_metrics(scores, study.metrics)}
    else:
        groups = {
            PREDICTIONS: (*columns_of(PREDICTIONS), scores.main_score) * bool(scores.task.n_test),
            CALIBRATION: (*_trusted_share(scores), *columns_of(CALIBRATION), *_confidence(scores)),
            UNCERTAINTY: columns_of(UNCERTAINTY),
            "Distances and weights": (
                *distance_metrics(scores.manifest),
                *(() if scores.task.truth else divergence_metrics(scores.manifest)),
                "weight_coverage",
            ),
            "Distances between the posteriors": parameter_metrics(scores),
        }
    groups |= _detection_groups(scores, groups) | {"Time and convergence": (*TIMES, *_DIAGNOSTICS)}
    return _tables(scores, groups)


def output_tables(scores: TaskScores) -> list[TextTable]:
    """Where there are several outputs, a few scores of each."""
    names = {"RMSE": "rmse", "CRPS": "crps", "Coverage": "coverage"}
    groups: MetricsByTitle = {
        f"{heading} of each output": [f"{name}[{output}]" for output in scores.task.outputs]
        for heading, name in names.items()
    }
    return _tables(scores, groups)


def further_tables(scores: TaskScores, shown: Sequence[TextTable]) -> list[TextTable]:
    """Every metric that `shown` leaves out, plugins' own diagnostics included."""
    taken = {"joint_p", *POOLED, *(column.metric for table in shown for column in table.columns)}
    rest = [m for m in scores.metrics if m not in taken and _takes_a_column(scores, m)]
    return _tables(scores, {"Further metrics": rest})


def _takes_a_column(scores: TaskScores, metric: str) -> bool:
    """The noise, most floors and the numbers of single parameters are shown in other ways."""
    about = describe_metric(metric)
    if metric == WARMUP_EVALUATIONS:  # it only places a sampler's curve against cost
        return False
    if about.shifted_set:  # these have tables of their own, and summary.csv has the rest
        return False
    if about.floor_of:
        return describe_metric(about.floor_of).has_own_floor
    return not (about.noise_of or scores.is_of_one_parameter(metric))


def _with_floors(metrics: Sequence[str]) -> list[str]:
    """A floor that has a column of its own stands beside its distance."""
    names = []
    for about in map(describe_metric, metrics):
        names.append(about.name)
        if about.has_own_floor:
            names.append(about.floor)
    return names


def distance_metrics(manifest: Manifest) -> list[str]:
    return [f"wasserstein_{name}" for name in (TRUTH, *manifest.references)]


def parameter_metrics(scores: TaskScores) -> list[str]:
    """To the stored truth, or else to the references that stand in for it."""
    kinds = ("parameter_distance", "mean_error", "sd_error")
    if scores.task.truth:
        return [*(f"{kind}_{TRUTH}" for kind in kinds), SQUARED_BIAS]
    return [f"{kind}_{name}" for name in scores.manifest.references for kind in kinds]


def divergence_metrics(manifest: Manifest) -> list[str]:
    return _with_floors([f"kl_{name}" for name in manifest.references])


def metric_column(metric: str, manifest: Manifest) -> TableColumn:
    about = describe_metric(metric)
    return TableColumn(about.heading, about.direction(manifest.settings.level), metric=metric)


def method_cell(scores: TaskScores, method: str) -> Cell:
    fits = scores.fits[method]
    applies = {
        OFF: fits.is_off,
        NOT_CONVERGED: bool(fits.not_converged),
        OWN_MODEL: scores.has_own_model(method),
        UNDERFITS: method in scores.underfitting,
        COLLAPSES: bool(scores.collapses[method]),
        FEWER_REPEATS: scores.is_partial(method),
    }
    return Cell(method, flags=signs(applies))


def method_flags(tasks: Sequence[TaskScores], method: str) -> str:
    """The warnings that a method carries into a figure or a summary across tasks."""
    flags = "".join(method_cell(s, method).flags for s in tasks if method in s.methods)
    return signs({flag: flag in flags for flag in _METHOD_FLAGS})


def name_across(tasks: Sequence[TaskScores], method: str) -> Cell:
    """For a row with one cell a task. It takes the ‡ if the method always fits its own model."""
    fitted = [scores for scores in tasks if method in scores.competitors]
    is_own = bool(fitted) and all(scores.has_own_model(method) for scores in fitted)
    return Cell(method, flags=signs({OWN_MODEL: is_own}))


def cell_across(cell: Cell, scores: TaskScores, name: Cell) -> Cell:
    """One task's cell of such a row, with the method's warnings there that its `name` lacks."""
    if name.text not in scores.methods:
        return cell
    flags = dict.fromkeys(cell.flags + method_cell(scores, name.text).flags)
    return replace(cell, flags=signs({flag: flag not in name.flags for flag in flags}))


def metric_cells(scores: TaskScores, metric: str, *, contest: bool = True) -> dict[str, Cell]:
    """One column, by method. Without a `contest`, no cell shows its standing."""
    if metric in POOLED:
        return pooled_cells(scores, metric)
    estimates = {method: _shown_estimate(scores, metric, method) for method in scores.methods}
    about = describe_metric(metric)
    fixed = about.decimals
    decimals = decimals_for(*zip(*estimates.values(), strict=True)) if fixed is None else fixed
    standings = scores.standings(metric) if contest else {}
    if {each.outcome for each in standings.values()} == {"best"}:  # all equal: a mark says nothing
        standings = {}
    basis = basis_of(scores, metric, contest=bool(standings))
    if metric in ("seconds", "update_seconds"):
        decimals = 0  # two digits each: times vary more than that from run to run
    reference_row = scores.reference_row(metric)
    floor = math.nan  # shown in the reference's row, unless it has a column of its own
    if reference_row and not about.has_own_floor:
        floor, _ = scores.estimate(about.floor, reference_row)
    cells = {}
    for method, (mean, error) in estimates.items():
        fits = scores.fits[method]
        if not fits.done:
            cells[method] = Cell(fits.outcome)
        elif math.isnan(mean) and method == reference_row and floor >= 0:
            cells[method] = Cell(f"{FLOOR_SIGN}{format_number(floor)}")
        elif math.isnan(mean):
            cells[method] = Cell(ABSENT)
        elif metric == "trusted_share" and not mean and method in scores.too_small_for_trust:
            cells[method] = Cell("too few points")
        else:
            standing = standings.get(method)
            mark = _MARKS.get(standing.outcome, "") if standing else ""
            is_undecided = bool(standing and standing.is_tested and standing.outcome == "undecided")
            is_marked_but_unsure = bool(mark and fits.not_converged)
            lacks_repeats = len(scores.values(metric, method)) < len(fits.done)
            applies = {
                UNDECIDED: is_undecided,
                WITHIN_NOISE: contest and scores.is_within_noise(metric, method),
                NOT_CONVERGED: is_marked_but_unsure or scores.unconverged_reference(metric),
                FEWER_REPEATS: lacks_repeats and metric not in TIMES,
                BY_TOTAL: scores.is_by_total(metric, method),
                CACHED: metric in TIMES and fits.any_done("cached"),
            }
            text = format_estimate(mean, error, decimals, fixed=fixed is not None)
            cells[method] = Cell(*text, mark=mark, flags=signs(applies), basis=basis)
    return cells


def failure_notes(scores: TaskScores, *, lists_declined: bool = True) -> list[str]:
    """The failures with their causes, and what did not apply: with its cause if nothing ran."""
    if not scores.methods:
        return ["No fit finished."]
    statuses = FAILED if scores.competitors else OUTCOMES
    total = len(scores.repeats)
    notes = [
        note
        for method, fits in scores.fits.items()
        for status in statuses
        for note in _by_message(f"{method} {_verb(status)}", fits.with_status(status), total)
    ]
    declined = [method for method, fits in scores.fits.items() if fits.with_status("unsupported")]
    if declined and scores.competitors and lists_declined:
        notes.append(f"n/a: {', '.join(declined)}.")
    return notes


def _verb(status: str) -> str:
    return "is n/a" if status == "unsupported" else OUTCOMES[status]


def fit_notes(scores: TaskScores) -> list[str]:
    """What failed, did not apply or did not converge, and why; and the other fits' notes."""
    notes = []
    total = len(scores.repeats)
    declined: dict[str, list[str]] = {}  # by the reason, which many share where there are no rows
    for method, fits in scores.fits.items():
        reasons = {row["message"] for row in fits.rows}
        if not (scores.task.n_test or fits.done or fits.failed) and len(reasons) == 1:
            declined.setdefault(reasons.pop(), []).append(method)
            continue
        for status in OUTCOMES:
            notes += _by_message(f"{method} {_verb(status)}", fits.with_status(status), total)
        notes += _by_message(f"{method} did not converge", fits.not_converged, total)
        noted = [row for row in fits.done if row["message"] and row["converged"] is not False]
        notes += _by_message(method, noted, total)
        collapsed = scores.collapses[method]
        if collapsed:
            noun = "repeat" if len(collapsed) == 1 else "repeats"
            notes.append(f"{method} collapses in {noun} {listing(list(map(str, collapsed)))}.")
        if scores.is_partial(method) and scores.sampling.differ_by_seed_alone:
            notes.append(f"{method} has results for {len(fits.done)} of {total} repeats.")
        elif scores.is_partial(method):
            notes.append(
                f"{method} has results for {len(fits.done)} of {total} repeats, so its means are "
                "over other data than the others'. Marks compare it on the repeats that it has."
            )
    for reason, methods in declined.items():
        who = f"{listing(methods, len(methods))} {'is' if len(methods) == 1 else 'are'} n/a"
        notes.append(f"{who}: {_shortened(reason)}" if reason else sentence(who))
    return notes


def _tables(scores: TaskScores, groups: MetricsByTitle) -> list[TextTable]:
    tables: list[TextTable] = []
    for title, wanted in groups.items():
        metrics = [name for name in dict.fromkeys(wanted) if _is_worth_a_column(scores, name)]
        if metrics:
            columns = [metric_cells(scores, metric) for metric in metrics]
            rows = [
                [method_cell(scores, method), *(column[method] for column in columns)]
                for method in _listed_methods(scores)
            ]
            headings = [METHOD, *(metric_column(name, scores.manifest) for name in metrics)]
            filled = [row for row in rows if any(cell.text != ABSENT for cell in row[1:])]
            tables.append(TextTable(title, headings, filled if tables else rows))
    return tables


def _listed_methods(scores: TaskScores) -> list[str]:
    """Against a truth the accurate come first, and the many that need rows are left out."""
    if not scores.is_judged_by_truth_alone:
        return scores.methods
    return list(dict.fromkeys([*ranked_methods([scores]), *scores.competitors]))


def _is_worth_a_column(scores: TaskScores, metric: str) -> bool:
    if metric in SET_UP_TIMES:
        return any(scores.values(metric, method).sum() >= 0.05 for method in scores.methods)
    floored = describe_metric(metric).floor_of or metric
    return metric in scores.metrics and floored in scores.metrics


def _shown_estimate(scores: TaskScores, metric: str, method: str) -> tuple[float, float]:
    if metric in SET_UP_TIMES:  # paid once a worker, so a mean over repeats would mean nothing
        values = scores.values(metric, method)
        return (float(values.sum()) if len(values) else math.nan), math.nan
    mean, error = scores.estimate(metric, method)
    about = describe_metric(metric)
    if about.floor_of or about.is_time:
        return mean, math.nan
    return mean, error


def study_metrics(scores: TaskScores, chosen: Sequence[str]) -> list[str]:
    """A KL always comes with its floor."""
    return [*_with_floors(chosen), *_confidence(scores)]


def _trusted_share(scores: TaskScores) -> Sequence[str]:
    """One fold has too few rows to earn trust; where folds are pooled, that map speaks instead."""
    return () if scores.has_pooled_map else ("trusted_share",)


def _confidence(scores: TaskScores) -> Sequence[str]:
    """Every classification task reports its high-confidence set; detection has its own table."""
    return () if set(DETECTION) & set(scores.metrics) else CONFIDENT


def _detection_groups(scores: TaskScores, groups: MetricsByTitle) -> MetricsByTitle:
    shown = {name for names in groups.values() for name in names}
    present = {*DETECTION, *CONFIDENT_DETECTION} & set(scores.metrics)
    if present <= shown:
        return {}
    title = "Probability of detection at a 5% false-alarm rate, by abundance A"
    return {
        f"{title}: full test set": DETECTION,
        f"{title}: high-confidence set": (*CONFIDENT_DETECTION, *CONFIDENT),
    }


def _by_message(subject: str, rows: list[dict[str, Any]], total: int) -> list[str]:
    repeats: dict[str, list[str]] = {}
    for row in rows:
        repeats.setdefault(row["message"], []).append(str(row["repeat"]))
    notes = []
    for message, which in list(repeats.items())[:_MOST_MESSAGES]:
        noun = "repeat" if len(which) == 1 else "repeats"
        where = "" if len(which) == total else f" in {noun} {listing(which)}"
        notes.append(
            f"{subject}{where}: {_shortened(message)}" if message else sentence(subject + where)
        )
    if others := sum(len(which) for which in list(repeats.values())[_MOST_MESSAGES:]):
        notes.append(f"{subject} in {counted(others, 'further repeat')}: see fits.csv.")
    return notes


def _shortened(message: str) -> str:
    if len(message) <= _LONGEST_MESSAGE:
        return message
    return f"{message[:_LONGEST_MESSAGE]}... (the rest is in fits.csv)"
