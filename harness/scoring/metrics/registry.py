"""The one registry of metrics: for each its name, heading, best value, meaning and formula."""

import fnmatch
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from harness.base.arrays import Array
from harness.base.set_names import on_set, split_set
from harness.stats.dependence import Dependence, standard_error

Goal = Literal["lower", "higher", "level", "one", "none"]
Formula = Callable[..., Any]

FLOOR = "_floor"
NOISE = "noise_of_"
TIE_MARGIN, _WIDE_MARGIN = 0.01, 0.1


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

    @property
    def is_squared(self) -> bool:
        """Whether a distance grows as the square of a small error, so that floors add.

        That is so of the KL, the one distance with a floor of its own.
        """
        return self.has_own_floor

    def margin(self, typical: float) -> float:
        """The difference from a `typical` value below which two count as tied."""
        if self.scale == "log" or self.goal == "one":
            return _WIDE_MARGIN
        is_share = self.decimals is not None
        return TIE_MARGIN * (1 if is_share or self.scale == "nats" else typical)

    def margin_in_words(self) -> str:
        is_relative = self.margin(typical=0) != TIE_MARGIN
        margin = self.margin(typical=1)
        return f"{margin:.0%}" if is_relative else f"{margin:g}"

    def direction(self, level: float) -> str:
        arrows = {"lower": "↓", "higher": "↑", "level": f"→ {level:g}", "one": "→ 1"}
        return arrows.get(self.goal, "")


METRICS: dict[str, Metric] = {}


def declare(name: str, *about: Any, **options: Any) -> None:
    """Enter a metric. The arguments are `Metric`'s fields."""
    METRICS[name] = replace(Metric(name, *about, **options), family=name)
    describe_metric.cache_clear()


def metric(
    heading: str, goal: Goal, column: tuple[str, int] | None = None, **options: Any
) -> Formula:
    """Declare the metric that a function computes, by default under the function's name.

    Its docstring is the meaning that reports give. Its parameters say what it needs: arrays of a
    summary, settings, or whatever else the pipeline is told. It applies wherever all of them are
    known. It returns a number, NaN where it has none, or one number a point, which are averaged.
    """

    def enter(formula: Formula) -> Formula:
        text = " ".join((formula.__doc__ or "").split()).removesuffix(".")
        meaning = text if text[1:2].isupper() else text[:1].lower() + text[1:]
        name = options.pop("name", formula.__name__)
        declare(name, heading, goal, meaning, column, formula=formula, **options)
        return formula

    return enter


def alternative(name: str) -> Formula:
    """Declare another formula of a metric, for predictions that lack what the first one needs."""

    def enter(formula: Formula) -> Formula:
        METRICS[name] = replace(METRICS[name], alternative=formula)
        describe_metric.cache_clear()
        return formula

    return enter


def apply(formula: Formula, known: Mapping[str, Any]) -> Any:
    """The formula's result, or None if it needs something that is not known."""
    given = [known.get(name) for name in _needs(formula)]
    return None if any(value is None for value in given) else formula(*given)


@cache
def _needs(formula: Formula) -> list[str]:
    return list(inspect.signature(formula).parameters)


def compute_metrics(known: Mapping[str, Any], reference: str = "") -> dict[str, float]:
    """Every metric that applies. `reference` fills in the names that take one."""
    means = {
        each.name.format(reference): float(each.finish(np.mean(values)))
        for each, values in _results(known)
    }
    return {name: value for name, value in means.items() if not math.isnan(value)}


def standard_errors(known: Mapping[str, Any], dependence: Dependence) -> dict[str, float]:
    """Of the metrics that are means over the test points, allowing for dependent rows."""
    errors = {}
    for name, values in row_values(known).items():
        if len(values) > 1 and np.isfinite(values).all():
            mean, error = float(np.mean(values)), standard_error(values, dependence)
            errors[name] = float(METRICS[name].finish(mean + error) - METRICS[name].finish(mean))
    return errors


def row_values(known: Mapping[str, Any]) -> dict[str, Array]:
    """Each test point's term of the metrics that are means over them."""
    shape = (len(known["y"]),)
    return {each.name: v * 1.0 for each, v in _results(known) if np.shape(v) == shape}


def _results(known: Mapping[str, Any]) -> Iterator[tuple[Metric, Any]]:
    for each in METRICS.values():
        results = (apply(formula, known) for formula in (each.formula, each.alternative) if formula)
        if (values := next((r for r in results if r is not None), None)) is not None:
            yield each, values


@cache
def describe_metric(name: str) -> Metric:
    """The metric that is stored under this name.

    A plugin's own diagnostic keeps its name and has no better direction.
    """
    return _on_a_set(name) or _on_ordinary_rows(name) or Metric(name, name)


def _on_ordinary_rows(name: str) -> Metric | None:
    return METRICS.get(name) or _of_one_part(name) or _floor(name) or _from_template(name)


def _on_a_set(name: str) -> Metric | None:
    """As `nll@gap`. The metrics that it refers to are on that set too."""
    plain_name, shifted_set = split_set(name)
    plain = _on_ordinary_rows(plain_name) if shifted_set else None
    if plain is None:
        return None
    derived = plain.derived
    if derived is not None:
        source, function = derived
        derived = on_set(source, shifted_set), function
    return replace(
        plain,
        name=name,
        heading=on_set(plain.heading, shifted_set),
        meaning=f"{plain.meaning}; on the shifted set {shifted_set}",
        column=None,
        derived=derived,
        floor_of=plain.floor_of and on_set(plain.floor_of, shifted_set),
        noise_of=plain.noise_of and on_set(plain.noise_of, shifted_set),
        shifted_set=shifted_set,
    )


def _of_one_part(name: str) -> Metric | None:
    """As `rmse[NO2]`."""
    match = re.fullmatch(r"(?P<family>\w+)\[(?P<part>.*)\]", name, re.DOTALL)
    if not match or match["family"] not in METRICS:
        return None
    whole = METRICS[match["family"]]
    heading = f"{whole.heading} of {match['part']}"
    return replace(whole, name=name, heading=heading, part=match["part"])


def _floor(name: str) -> Metric | None:
    """As `kl_nuts_floor`."""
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
    """As `kl_nuts` and `noise_of_kl_nuts`. Of several templates that fit, the longest counts."""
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
    placed = sorted((each.column, name) for name, each in METRICS.items() if each.column)
    return [name for (title, _), name in placed if title == table]


def diagnostic_name(name: str) -> str:
    """The name under which a plugin's own number is stored: it must never pass for one of ours."""
    ours = [each for each in METRICS.values() if each.reserves is not None]
    patterns = [text for each in ours for text in (each.name.format("*"), each.reserves) if text]
    is_taken = any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
    return f"reported_{name}" if is_taken or describe_metric(name).shifted_set else name
