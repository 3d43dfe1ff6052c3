"""The one registry of metrics: for each its name, heading, best value, meaning and formula.

The other modules of this folder enter their metrics with `metric` and `declare`. `compute_metrics`
then gives every one that applies to what is known of a fit. `describe_metric` goes the other way,
from a stored name such as `kl_nuts_floor` or `rmse[NO2]@gap` to the `Metric` that it stands for.
"""

import fnmatch
import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from harness.base.arrays import Array
from harness.base.set_names import on_set, split_set
from harness.base.wording import on_one_line
from harness.stats.dependence import Dependence, standard_error

Goal = Literal["lower", "higher", "level", "one", "none"]
Formula = Callable[..., Any]

# A distance's floor is what the chance in the reference's draws alone gives it: `kl_nuts_floor`.
# Its noise is what the chance in both fits' draws does: `noise_of_kl_nuts`.
FLOOR = "_floor"
NOISE = "noise_of_"

TIE_MARGIN = 0.01  # two values this close are tied: relatively, or in a share's units or in nats
_WIDE_MARGIN = 0.1  # the same for values that are compared by their logs


@dataclass(frozen=True)
class Metric:
    """A number that describes a fit.

    name: `{}` in it, and in the heading and the meaning, stands for a reference's name.
    goal: which value is best: the `lower` or `higher` one, the intervals' `level`, or `one`.
    column: the report's table that shows it, and its place there. Others are "further metrics".
    decimals: fixes the precision of a share; other numbers get three significant digits.
    is_contest: False where a direction exists but "best" would mean nothing.
    scale: what it takes to compare two values: their `ratio`, their difference in `nats`, or the
        difference of their `log`s, as for distances that span orders of magnitude.
    power: a distance grows as this power of a small error: 1 for a length, and 2 for the KL.
    is_coarse: one repeat gives only a few values, so only their mean is set against the ideal.
    is_time: it is measured anew in each repeat, whatever the data.
    has_sign: its values for single parameters have one, and must not cancel over the repeats.
    formula: see `metric`. None where the number is not computed from the predictions.
    alternative: see the function of that name.
    finish: applied to the mean of what the formula gives for each point.
    derived: the metric and the function from which a report derives this one, if a study asks.
    reserves: the pattern of names that a plugin's diagnostic would be mistaken for it by.
        None where plugins report this number themselves.

    `describe_metric` fills in what a stored name says, so that no other code has to read names:

    family: the name under which it was declared, as `kl_{}` for `kl_nuts`.
    part: the one output or parameter that it is of, as in `rmse[NO2]`.
    reference: of a distance, what it is measured to.
    floor_of, noise_of: the distance whose floor, or whose noise, this is.
    shifted_set: the set that it is measured on, as in `nll@gap`. Empty for the ordinary rows.
    """

    name: str
    heading: str
    goal: Goal = "none"
    meaning: str = ""
    column: tuple[str, int] | None = None
    decimals: int | None = None
    is_contest: bool = True
    scale: Literal["ratio", "nats", "log"] = "ratio"
    power: Literal[1, 2] = 1
    is_coarse: bool = False
    is_time: bool = False
    has_sign: bool = False
    formula: Formula | None = None
    alternative: Formula | None = None
    finish: Formula = float
    derived: tuple[str, Formula] | None = None
    reserves: str | None = ""
    family: str = ""
    part: str = ""
    reference: str = ""
    floor_of: str = ""
    noise_of: str = ""
    shifted_set: str = ""

    @property
    def plain_name(self) -> str:
        """Its name on the ordinary rows."""
        return split_set(self.name).metric if self.shifted_set else self.name

    @property
    def floor(self) -> str:
        """The name of a distance's floor, which is stored in the reference's row."""
        return on_set(self.plain_name + FLOOR, self.shifted_set)

    @property
    def has_own_floor(self) -> bool:
        """Whether its floor is declared as a metric, with a formula and a column of its own.

        The floor of any other distance is that distance between two halves of the draws.
        """
        return self.family + FLOOR in METRICS

    def margin(self, typical: float) -> float:
        """The difference from a `typical` value below which two count as tied."""
        if self.scale == "log" or self.goal == "one":
            return _WIDE_MARGIN
        is_share = self.decimals is not None
        if is_share or self.scale == "nats":
            return TIE_MARGIN
        return TIE_MARGIN * typical

    def margin_in_words(self) -> str:
        """The margin as reports give it: "1%" where it is relative, and else "0.01"."""
        is_relative = self.margin(typical=0) != TIE_MARGIN
        margin = self.margin(typical=1)
        return f"{margin:.0%}" if is_relative else f"{margin:g}"

    def direction(self, level: float) -> str:
        """The mark beside its heading that says which value is best. Empty where none is."""
        arrows = {"lower": "↓", "higher": "↑", "level": f"→ {level:g}", "one": "→ 1"}
        return arrows.get(self.goal, "")


METRICS: dict[str, Metric] = {}


def declare(
    name: str, heading: str, goal: Goal = "none", meaning: str = "", **options: Any
) -> None:
    """Enter a metric in the registry. The `options` are `Metric`'s further fields."""
    METRICS[name] = Metric(name, heading, goal, meaning, family=name, **options)
    describe_metric.cache_clear()


def metric(
    heading: str, goal: Goal, column: tuple[str, int] | None = None, **options: Any
) -> Callable[[Formula], Formula]:
    """Declare the metric that a function computes, by default under the function's name.

    The first paragraph of its docstring is the meaning that reports give. Its parameters say what
    it needs: arrays of a summary, settings, or whatever else the pipeline is told. It applies
    wherever all of them are known. It returns a number, NaN where it has none, or one number a
    point, which are averaged.
    """

    def enter(formula: Formula) -> Formula:
        name = options.pop("name", formula.__name__)
        declare(name, heading, goal, _meaning(formula), column=column, formula=formula, **options)
        return formula

    return enter


def _meaning(formula: Formula) -> str:
    """The first paragraph of its docstring, as a phrase that can stand within a sentence."""
    paragraph, _, _ = inspect.cleandoc(formula.__doc__ or "").partition("\n\n")
    text = on_one_line(paragraph).removesuffix(".")
    starts_with_acronym = text[1:2].isupper()
    return text if starts_with_acronym else text[:1].lower() + text[1:]


def alternative(name: str) -> Callable[[Formula], Formula]:
    """Declare another formula of a metric, for predictions that lack what the first one needs."""

    def enter(formula: Formula) -> Formula:
        METRICS[name] = replace(METRICS[name], alternative=formula)
        describe_metric.cache_clear()
        return formula

    return enter


def apply(formula: Formula, known: Mapping[str, object]) -> Any:
    """Call the formula with the values that its parameters name. None if one is not known."""
    arguments = [known.get(name) for name in _needs(formula)]
    if any(argument is None for argument in arguments):
        return None
    return formula(*arguments)


@cache
def _needs(formula: Formula) -> list[str]:
    return list(inspect.signature(formula).parameters)


def compute_metrics(known: Mapping[str, object], reference: str = "") -> dict[str, float]:
    """The value of every metric that applies. `reference` fills in the names that take one."""
    numbers = {}
    for entry, values in _results(METRICS.values(), known):
        number = float(entry.finish(np.mean(values)))
        if not math.isnan(number):
            numbers[entry.name.format(reference)] = number
    return numbers


def standard_errors(known: Mapping[str, Any], dependence: Dependence) -> dict[str, float]:
    """The standard errors of the metrics that are means over the test points.

    They allow for dependent rows. Where a metric is a function of a mean, as RMSE is, its error is
    how far it moves when that mean rises by its own error.
    """
    errors = {}
    for name, terms in row_values(known).items():
        if len(terms) > 1 and np.isfinite(terms).all():
            finish = METRICS[name].finish
            mean = float(np.mean(terms))
            error_of_mean = standard_error(terms, dependence)
            errors[name] = float(finish(mean + error_of_mean) - finish(mean))
    return errors


def row_values(known: Mapping[str, Any]) -> dict[str, Array]:
    """Each test point's term of the metrics that are means over them."""
    one_a_point = (len(known["y"]),)
    terms = {}
    may_have_terms = [entry for entry in METRICS.values() if not _gives_one_number(entry)]
    for entry, values in _results(may_have_terms, known):
        if np.shape(values) == one_a_point:
            terms[entry.name] = values * 1.0  # a mask becomes numbers
    return terms


def _gives_one_number(entry: Metric) -> bool:
    """Whether its formulas say that they return a float, and so no term for each point."""
    formulas = filter(None, (entry.formula, entry.alternative))
    return all(inspect.get_annotations(formula).get("return") is float for formula in formulas)


def _results(
    entries: Iterable[Metric], known: Mapping[str, object]
) -> Iterator[tuple[Metric, Any]]:
    """Each of these metrics that applies, with what its formula gives, or else its alternative."""
    for entry in entries:
        for formula in (entry.formula, entry.alternative):
            values = apply(formula, known) if formula else None
            if values is not None:
                yield entry, values
                break


@cache
def describe_metric(name: str) -> Metric:
    """The metric that is stored under this name.

    A plugin's own diagnostic keeps its name and has no better direction.
    """
    return _on_a_set(name) or _on_ordinary_rows(name) or Metric(name, name)


def _on_ordinary_rows(name: str) -> Metric | None:
    """The metric that a name without a shifted set stands for, if any."""
    return METRICS.get(name) or _of_one_part(name) or _floor(name) or _from_template(name)


def _on_a_set(name: str) -> Metric | None:
    """The metric on a shifted set that a name such as `nll@gap` stands for, if any.

    The metrics that it refers to are on that set too.
    """
    plain_name, shifted_set = split_set(name)
    plain = _on_ordinary_rows(plain_name) if shifted_set else None
    if plain is None:
        return None

    def on_this_set(metric_name: str) -> str:
        return on_set(metric_name, shifted_set) if metric_name else ""

    derived = plain.derived
    if derived is not None:
        source, function = derived
        derived = (on_set(source, shifted_set), function)
    return replace(
        plain,
        name=name,
        heading=on_set(plain.heading, shifted_set),
        meaning=f"{plain.meaning}; on the shifted set {shifted_set}",
        column=None,
        derived=derived,
        floor_of=on_this_set(plain.floor_of),
        noise_of=on_this_set(plain.noise_of),
        shifted_set=shifted_set,
    )


def _of_one_part(name: str) -> Metric | None:
    """The metric of one output or parameter that a name such as `rmse[NO2]` stands for, if any."""
    match = re.fullmatch(r"(?P<family>\w+)\[(?P<part>.*)\]", name, re.DOTALL)
    if not match or match["family"] not in METRICS:
        return None
    whole = METRICS[match["family"]]
    heading = f"{whole.heading} of {match['part']}"
    return replace(whole, name=name, heading=heading, part=match["part"])


def _floor(name: str) -> Metric | None:
    """The floor of a distance that a name such as `kl_nuts_floor` stands for, if any."""
    if not name.endswith(FLOOR):
        return None
    distance = describe_metric(name.removesuffix(FLOOR))
    if not (distance.reference and distance.formula):
        return None

    if distance.has_own_floor:
        floor = _filled_in(METRICS[distance.family + FLOOR], distance.reference)
    else:
        meaning = "that distance between the two halves of the reference's own draws"
        floor = Metric(name, f"Floor of {distance.heading}", meaning=meaning)
    return replace(floor, floor_of=distance.name)


def _from_template(name: str) -> Metric | None:
    """The metric whose `{}` is filled in by a name such as `kl_nuts` or `noise_of_kl_nuts`, if any.

    Of several templates that fit, the longest counts.
    """
    templates = [template for template in METRICS if "{}" in template]
    for template in sorted(templates, key=len, reverse=True):
        match = re.fullmatch(template.format("(?P<blank>.*)"), name)
        if not match:
            continue
        filled = _filled_in(METRICS[template], match["blank"])
        if template == NOISE + "{}":
            return replace(filled, noise_of=match["blank"])
        return replace(filled, reference=match["blank"])
    return None


def _filled_in(template: Metric, text: str) -> Metric:
    return replace(
        template,
        name=template.name.format(text),
        heading=template.heading.format(text),
        meaning=template.meaning.format(text),
    )


def columns_of(table: str) -> list[str]:
    """The metrics that one of the report's tables shows, in order."""
    placed = []
    for name, entry in METRICS.items():
        if entry.column is not None:
            title, position = entry.column
            if title == table:
                placed.append((position, name))
    return [name for _, name in sorted(placed)]


def diagnostic_name(name: str) -> str:
    """The name under which a plugin's own number is stored: it must never pass for one of ours."""
    is_taken = any(fnmatch.fnmatchcase(name, pattern) for pattern in _reserved_patterns())
    if is_taken or describe_metric(name).shifted_set:
        return f"reported_{name}"
    return name


def _reserved_patterns() -> Iterator[str]:
    """The shell patterns of the names that only our own metrics may have."""
    for entry in METRICS.values():
        if entry.reserves is not None:
            yield entry.name.format("*")
        if entry.reserves:
            yield entry.reserves
