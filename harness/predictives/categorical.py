"""Probabilities of several classes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import entr, log_softmax

from harness.base.arrays import Array, as_floats, require, row_blocks
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives.bernoulli import Bernoulli, as_probabilities, rounding_slack
from harness.predictives.interface import Predictive
from harness.predictives.parts.distances import CompactClasses
from harness.predictives.parts.names import bare, order_by_name, stated_names
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import EventView, Points, View

MOST_SINGLE = 20  # classes that are each tested against the rest
_LEAST_SINGLE_SHARE = 0.025  # with more classes than that, rarer ones are pooled
_POOL_SHARE = 0.05
_FEWEST_TO_SHOW = 5  # a class with fewer cases than this, predicted and seen, can only deny trust
_BINS = 10
_LEAST_LOG = -700.0  # a smaller probability rounds to 0

TOP_LABEL = EventView(
    event="the top label", happened="right", chance="confidence", is_top_label=True
)


@dataclass(frozen=True, eq=False, init=False)
class Categorical(Predictive):
    """The probability of each of several classes.

    Args:
        p: shape (points, classes), or (points, classes, draws) for posterior draws. Each row must
            sum to 1; for logits, apply a softmax first.
        classes: the label of each column, such as a scikit-learn model's `classes_`. By default
            the labels are the names of p's columns, as in a DataFrame, or else 0, 1, 2, ... Where
            p has names and `classes` are given too, they are matched by name.

    >>> p = harness.Categorical([[0.7, 0.2, 0.1]], classes=["car", "truck", "van"])
    >>> metrics = harness.evaluate(None, ["truck"], p).metrics
    >>> round(metrics["nll"], 6), round(metrics["brier"], 6)
    (1.609438, 1.14)
    """

    task_kind = "several classes"

    p: Array
    classes: list[str]
    # Kept only where logits are so far apart that some probability rounds to 0.
    log_p: Array | None

    def __init__(self, p: Any, classes: Any = None) -> None:
        columns = stated_names(p)
        p = as_floats(p, "p", keep_single=True)
        if p.ndim not in (2, 3) or p.shape[1] < 2 or not all(p.shape[2:]):
            raise InputError(
                "p must have shape (points, classes) or (points, classes, draws), with at least 2 "
                f"classes; got {p.shape}. For the probability of one class, use Bernoulli."
            )
        labels = (columns or range(p.shape[1])) if classes is None else _plain(classes)
        names = [str(each) for each in labels]
        if len(names) != p.shape[1] or len(set(names)) < len(names):
            raise InputError(
                f"classes must hold {p.shape[1]} different labels, one for each column of p; got "
                f"{len(set(names))}: {listed_quoted(names)}."
            )
        _check_sums_of_one(self, p)
        if columns and classes is None:
            self._set(column_names=columns)
        elif columns:
            p = sealed(p[:, order_by_name(columns, names, whose="the classes")])
        self._set(p=as_probabilities(self, p), classes=names, log_p=None)

    @classmethod
    def from_logits(cls, logits: Any, classes: Any = None) -> Self:
        """From logits of shape (points, classes). One of -inf rules its class out."""
        with np.errstate(invalid="ignore"):  # NaN is noted below
            log_p = log_softmax(as_floats(logits, "logits"), axis=-1)
        if np.isnan(log_p).any():
            made = cls(sealed(np.exp(log_p)), classes)._with(log_p=sealed(log_p), flaws=())
            rule = "Each row needs a finite logit, and none that is NaN or +inf"
            made._check(~np.isnan(log_p), log_p, rule)
            return made
        if (np.isfinite(log_p) & (log_p < _LEAST_LOG)).any():
            return cls(sealed(np.exp(log_p)), classes)._with(log_p=sealed(log_p))
        return cls(sealed(np.exp(log_p, out=log_p)), classes)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(sealed(stored["p"]), stored["classes"])._with(log_p=stored["log_p"])

    def _take(self, rows: Array) -> Self:
        log_p = None if self.log_p is None else sealed(self.log_p[rows])
        return self._with(p=sealed(self.p[rows]), log_p=log_p)

    def with_classes(self, classes: Sequence[str]) -> Self:
        """With other labels for the same columns."""
        return self._with(classes=list(classes))

    def named_as(self, other: Self) -> Self:
        return super().named_as(other).with_classes(other.classes)

    def _fields_in_order(self, order: Array) -> dict[str, Any]:
        return {
            "p": sealed(self.p[:, order]),
            "classes": [self.classes[position] for position in order],
            "log_p": None if self.log_p is None else sealed(self.log_p[:, order]),
        }

    def rescaled(self, shift: float, scale: float) -> "Categorical":
        return self  # labels have no units

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """The classes' positions."""
        edges = self.probabilities(slice(None)).cumsum(axis=1)[:, :-1]
        return np.array([np.searchsorted(row, rng.random(count)) for row in edges], dtype=float)

    def for_one_output(self) -> Predictive:
        if len(self.classes) > 2:
            return self
        one = int(bare(self.classes) != ["1", "0"])
        return Bernoulli(self.p[:, one] / self.p.sum(axis=1))

    def for_classes(self, labels: Sequence[str]) -> Self:
        """A class that a method never saw in training, and so left out, has probability 0."""
        numbered = {str(position): position for position in range(len(labels))}
        places = [numbered.get(name, -1) for name in bare(self.classes)]
        if -1 in places and self.column_names:
            order = order_by_name(self.column_names, labels, whose="the task's classes")
            return self.reordered(order).with_classes(labels)
        if -1 in places:
            raise InputError(
                f"The task's classes are 0 to {len(labels) - 1}, but the prediction has "
                f"{listed_quoted(self.classes)}."
            )
        p = np.zeros((len(self), len(labels)))
        p[:, places] = self.probabilities(slice(None))
        return type(self)(sealed(p), labels)

    def for_pooling(self) -> Self:
        return self

    def followed_by(self, other: Self) -> Self:
        return type(self)(sealed(np.vstack([self.p, other.p])), self.classes)

    def probabilities(self, rows: slice | Array) -> Array:
        """Of some rows: the mean over any draws, made to sum to 1, in double precision."""
        p = self.p[rows].reshape(-1, len(self.classes), self.p[0, 0].size).mean(axis=2, dtype=float)
        return p / p.sum(axis=1, keepdims=True)

    def with_probabilities(self, p: Array) -> Self:
        return self._with(p=sealed(p), log_p=None)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        top, confidence, entropy = (
            np.empty(len(self), int),
            np.empty(len(self)),
            np.empty(len(self)),
        )
        is_few = len(self.classes) <= MOST_SINGLE
        for rows in self._blocks():
            p = self.probabilities(rows)
            top[rows], confidence[rows] = p.argmax(axis=1), p.max(axis=1)
            entropy[rows] = 0 if is_few else entr(p).sum(axis=1)
        if is_few:  # the quotes keep a label such as 3 from being taken as a number
            labels = np.array([f"'{name}'" for name in self.classes], dtype=object)
            return {"confidence": confidence, "predicted class": labels[top]}
        return {"confidence": confidence, "entropy": entropy}

    def _blocks(self) -> Iterator[slice]:
        # Large blocks, since each one also pays for a table of bins for every class.
        return row_blocks(len(self), max(self.p[:1].size // 8, 1))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        count = len(self.classes)
        require(np.isin(y, np.arange(count)), y, f"y must be a class from 0 to {count - 1}")
        label, points = y.astype(int), defaultdict[str, Array](lambda: np.empty(len(y)))
        predicted, gaps = np.zeros(count), np.zeros(count * _BINS)
        for rows in self._blocks():
            p = self.probabilities(rows)
            own = np.arange(len(p)), label[rows]
            points["confidence"][rows], points["right"][rows] = (
                p.max(axis=1),
                p.argmax(axis=1) == own[1],
            )
            points["predicted"][rows] = p.argmax(axis=1)
            points["p_true"][rows] = p[own]
            points["brier"][rows] = np.einsum("ij,ij->i", p, p) - 2 * p[own] + 1
            cells = np.minimum((p * _BINS + 1e-9).astype(int), _BINS - 1) + _BINS * np.arange(count)
            gaps += np.bincount(cells[own], minlength=len(gaps))
            gaps -= np.bincount(cells.ravel(), p.ravel(), len(gaps))
            predicted += p.sum(axis=0)
        with np.errstate(divide="ignore"):
            points["nll"] = -np.log(points.pop("p_true"))
        if self.log_p is not None:
            points["nll"] = -self.log_p[np.arange(len(y)), label]
        points["classwise_gap"] = np.full(len(y), np.abs(gaps).sum() / len(y) / count)
        views = self._class_views(points, label, predicted)
        compact = CompactClasses(self.probabilities(slice(None))) if for_distances else None
        return Summary(points, [TOP_LABEL, *views], compact, {"confidence": "confidence"})

    def _class_views(self, points: Points, label: Array, predicted: Array) -> list[View]:
        """Each class, or pool of rare classes, against the rest. Their arrays join `points`."""
        cases = np.maximum(predicted, np.bincount(label, minlength=len(predicted)))
        pools = _pools(predicted / len(label), cases / len(label))
        membership = np.array([np.isin(np.arange(len(predicted)), pool) for pool in pools], float).T
        chances = np.vstack([self.probabilities(rows) @ membership for rows in self._blocks()])
        views: list[View] = []
        for index, pool in enumerate(pools):
            points[f"class_{index}"] = membership[label, index] == 1
            points[f"p_class_{index}"] = np.minimum(chances[:, index], 1.0)
            names = listed_quoted([self.classes[each] for each in pool])
            view = EventView(
                event=f"class {names}" if len(pool) == 1 else f"the pool of classes {names}",
                happened=f"class_{index}",
                chance=f"p_class_{index}",
                is_among_classes=True,
                is_aside=True,
                must_be_shown=bool(cases[pool].sum() >= _FEWEST_TO_SHOW),
            )
            views.append(view)
        return views


def _pools(predicted: Array, largest: Array) -> list[Array]:
    """Frequent classes alone, and the others in pools of similar predicted frequency."""
    if len(predicted) <= MOST_SINGLE:
        return list(np.arange(len(predicted))[:, None][len(predicted) == 2 :])
    single = np.argsort(-largest, kind="stable")[:MOST_SINGLE]
    single = np.sort(single[largest[single] >= _LEAST_SINGLE_SHARE])
    rare = np.setdiff1d(np.arange(len(predicted)), single)
    rare = rare[np.argsort(-predicted[rare], kind="stable")]
    count = int(np.clip(predicted[rare].sum() / _POOL_SHARE, 1, 10))
    before = (np.cumsum(predicted[rare]) - predicted[rare]) / max(predicted[rare].sum(), 1e-300)
    pool_of = np.minimum((before * count).astype(int), count - 1)
    return [*single[:, None], *(np.sort(rare[pool_of == pool]) for pool in np.unique(pool_of))]


def _plain(classes: Any) -> list[Any]:
    return list(classes.tolist() if hasattr(classes, "tolist") else classes)


@np.errstate(invalid="ignore", over="ignore")  # in rows that are not finite
def _check_sums_of_one(predictive: Predictive, p: Array) -> None:
    totals = p.sum(axis=1, dtype=float)
    is_wrong = ~(np.abs(totals - 1) <= rounding_slack(p.shape[1]))
    if is_wrong.any():
        first = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
        cure = "For logits, apply a softmax; otherwise give one column for every class."
        if np.allclose(p.sum(axis=0), 1, atol=0.02) or np.allclose(p.sum(axis=-1), 1, atol=0.02):
            cure = "Another axis does: the classes must run along axis 1, so transpose the array."
        predictive._note_flaw(
            is_wrong.reshape(len(p), -1).any(axis=1),
            "the probabilities must sum to 1",
            f"The probabilities of each row must sum to 1, but those of row {first[0]} (counting "
            f"from 0) sum to {totals[first]:.4g}. {cure}",
        )
