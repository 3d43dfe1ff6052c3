"""Probabilities of several classes.

The verdicts test the top label, and each class against the rest. Where there are many classes, the
rare ones are tested in pools.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from harness.base.arrays import Array, as_floats, require, row_blocks
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives.bernoulli import Bernoulli, as_probabilities, rounding_slack
from harness.predictives.interface import Predictive
from harness.predictives.parts.distances import CompactClasses
from harness.predictives.parts.names import distinguishing_parts, order_by_name, stated_names
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.uncertainty import entropy
from harness.predictives.parts.views import EventView, Points, View, blank_points

MOST_SINGLE = 20  # classes that are each tested against the rest
_LEAST_SINGLE_SHARE = 0.025  # with more classes than that, rarer ones are pooled
_POOL_SHARE = 0.05  # of the predicted probability, that a pool should hold
_MOST_POOLS = 10
_LEAST_DIVISOR = 1e-300  # stands in for the share of rare classes that are never predicted
_FEWEST_TO_SHOW = 5  # a class with fewer cases than this, predicted and seen, can only deny trust
_BINS = 10  # of each class's probability, for the classwise calibration error
_ONTO_BIN_EDGE = 1e-9  # lifts a probability that rounding left just below a bin's edge
_LEAST_LOG = -700.0  # a smaller probability rounds to 0
_SLACK_OF_ANOTHER_AXIS = 0.02  # sums along it this near to 1 suggest a transposed array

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

    def __init__(self, p: ArrayLike, classes: Iterable[object] | None = None) -> None:
        columns = stated_names(p)
        p = as_floats(p, "p", keep_single=True)
        if p.ndim not in (2, 3) or p.shape[1] < 2 or not all(p.shape[2:]):
            raise InputError(
                "p must have shape (points, classes) or (points, classes, draws), with at least 2 "
                f"classes; got {p.shape}. For the probability of one class, use Bernoulli."
            )

        if classes is not None:
            names = _as_names(classes)
        else:
            names = columns or _as_names(range(p.shape[1]))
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
    def from_logits(cls, logits: ArrayLike, classes: Iterable[object] | None = None) -> Self:
        """From logits of shape (points, classes). One of -inf rules its class out."""
        with np.errstate(invalid="ignore"):  # NaN is noted below
            log_p = log_softmax(as_floats(logits, "logits"), axis=-1)
        if np.isnan(log_p).any():
            predictive = cls(sealed(np.exp(log_p)), classes)._with(log_p=sealed(log_p), flaws=())
            rule = "Each row needs a finite logit, and none that is NaN or +inf"
            predictive._check(~np.isnan(log_p), log_p, rule)
            return predictive
        any_rounds_to_zero = (np.isfinite(log_p) & (log_p < _LEAST_LOG)).any()
        if any_rounds_to_zero:
            return cls(sealed(np.exp(log_p)), classes)._with(log_p=sealed(log_p))
        return cls(sealed(np.exp(log_p, out=log_p)), classes)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(sealed(stored["p"]), stored["classes"])._with(log_p=stored["log_p"])

    def _take(self, rows: Array) -> Self:
        log_p = None if self.log_p is None else sealed(self.log_p[rows])
        return self._with(p=sealed(self.p[rows]), log_p=log_p)

    def with_classes(self, classes: Sequence[str]) -> Self:
        """A copy with other labels for the same columns."""
        return self._with(classes=list(classes))

    def named_as(self, other: Self) -> Self:
        return super().named_as(other).with_classes(other.classes)

    def _fields_in_order(self, order: Array) -> dict[str, object]:
        return {
            "p": sealed(self.p[:, order]),
            "classes": [self.classes[position] for position in order],
            "log_p": None if self.log_p is None else sealed(self.log_p[:, order]),
        }

    def rescaled(self, shift: float, scale: float) -> "Categorical":
        return self  # labels have no units

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of the class, as its position among `classes`: shape (points, count)."""
        edges = self.probabilities(slice(None)).cumsum(axis=1)[:, :-1]
        return np.array([np.searchsorted(row, rng.random(count)) for row in edges], dtype=float)

    def for_one_output(self) -> Predictive:
        if len(self.classes) > 2:
            return self
        class_one = 0 if distinguishing_parts(self.classes) == ["1", "0"] else 1
        return Bernoulli(self.p[:, class_one] / self.p.sum(axis=1))

    def for_classes(self, labels: Sequence[str]) -> Self:
        """A method's prediction under the task's `labels`, matched by number or else by name.

        A class that the method never saw in training, and so left out, has probability 0.
        """
        position_of = {str(position): position for position in range(len(labels))}
        names = distinguishing_parts(self.classes)
        if all(name in position_of for name in names):
            p = np.zeros((len(self), len(labels)))
            p[:, [position_of[name] for name in names]] = self.probabilities(slice(None))
            return type(self)(sealed(p), labels)
        if self.column_names:
            order = order_by_name(self.column_names, labels, whose="the task's classes")
            return self.reordered(order).with_classes(labels)
        raise InputError(
            f"The task's classes are 0 to {len(labels) - 1}, but the prediction has "
            f"{listed_quoted(self.classes)}."
        )

    def for_pooling(self) -> Self:
        return self

    def followed_by(self, other: Self) -> Self:
        return type(self)(sealed(np.vstack([self.p, other.p])), self.classes)

    def probabilities(self, rows: slice | Array) -> Array:
        """The probabilities in some rows, shape (rows, classes), in double precision.

        They are averaged over any draws, and made to sum to 1.
        """
        draws = self.p[0, 0].size
        p = self.p[rows].reshape(-1, len(self.classes), draws).mean(axis=2, dtype=float)
        return p / p.sum(axis=1, keepdims=True)

    def with_probabilities(self, p: Array) -> Self:
        """A copy with these probabilities, shape (points, classes)."""
        return self._with(p=sealed(p), log_p=None)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        """The confidence, and the predicted class or, among many classes, the entropy."""
        has_few_classes = len(self.classes) <= MOST_SINGLE
        confidence = np.empty(len(self))
        top_class = np.empty(len(self), int)
        entropies = np.empty(len(self))
        for rows in self._blocks():
            p = self.probabilities(rows)
            confidence[rows] = p.max(axis=1)
            if has_few_classes:
                top_class[rows] = p.argmax(axis=1)
            else:
                entropies[rows] = entropy(p)

        if not has_few_classes:
            return {"confidence": confidence, "entropy": entropies}
        # The quotes keep a label such as 3 from being taken as a number.
        labels = np.array([f"'{name}'" for name in self.classes], dtype=object)
        return {"confidence": confidence, "predicted class": labels[top_class]}

    def _blocks(self) -> Iterator[slice]:
        """Slices of the rows. They are large, since each pays for every class's table of bins."""
        values_a_row = self.p[:1].size
        return row_blocks(len(self), width=max(values_a_row // 8, 1))

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        count = len(self.classes)
        require(np.isin(y, np.arange(count)), y, f"y must be a class from 0 to {count - 1}")
        true_class = y.astype(int)

        points = blank_points(len(y))
        p_true = np.empty(len(y))
        expected_cases = np.zeros(count)
        # For each class and each bin of its probability: the cases seen, less those expected.
        bin_gaps = np.zeros(count * _BINS)
        for rows in self._blocks():
            p = self.probabilities(rows)
            at_true_class = (np.arange(len(p)), true_class[rows])
            top_class = p.argmax(axis=1)
            p_true[rows] = p[at_true_class]
            points["confidence"][rows] = p.max(axis=1)
            points["right"][rows] = top_class == true_class[rows]
            points["predicted"][rows] = top_class
            points["brier"][rows] = np.einsum("ij,ij->i", p, p) - 2 * p_true[rows] + 1

            bins = _bins_of(p)
            bin_gaps += np.bincount(bins[at_true_class], minlength=len(bin_gaps))
            bin_gaps -= np.bincount(bins.ravel(), weights=p.ravel(), minlength=len(bin_gaps))
            expected_cases += p.sum(axis=0)

        if self.log_p is None:
            with np.errstate(divide="ignore"):
                points["nll"] = -np.log(p_true)
        else:
            points["nll"] = -self.log_p[np.arange(len(y)), true_class]
        points["classwise_gap"] = np.full(len(y), np.abs(bin_gaps).sum() / len(y) / count)

        views = self._class_views(points, true_class, expected_cases)
        compact = CompactClasses(self.probabilities(slice(None))) if for_distances else None
        return Summary(points, [TOP_LABEL, *views], compact, axes={"confidence": "confidence"})

    def _class_views(self, points: Points, true_class: Array, expected_cases: Array) -> list[View]:
        """A view of each class, or pool of rare ones, against the rest. Their arrays join `points`.

        `expected_cases` is the sum of each class's probability over the rows.
        """
        count = len(self.classes)
        cases = np.maximum(expected_cases, np.bincount(true_class, minlength=count))
        pools = _pools(expected_cases / len(true_class), cases / len(true_class))
        # Of shape (classes, pools): 1 where the class is in the pool.
        membership = np.array([np.isin(np.arange(count), pool) for pool in pools], float).T
        chances = np.vstack([self.probabilities(rows) @ membership for rows in self._blocks()])

        views: list[View] = []
        for index, pool in enumerate(pools):
            points[f"class_{index}"] = membership[true_class, index] == 1
            points[f"p_class_{index}"] = np.minimum(chances[:, index], 1.0)
            names = listed_quoted([self.classes[position] for position in pool])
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


def _bins_of(p: Array) -> Array:
    """The bin of each probability in p, (rows, classes). Each class has `_BINS` of its own."""
    within_class = np.minimum((p * _BINS + _ONTO_BIN_EDGE).astype(int), _BINS - 1)
    return within_class + _BINS * np.arange(p.shape[1])


def _pools(predicted_shares: Array, larger_shares: Array) -> list[Array]:
    """The sets of classes to test: frequent ones alone, others with those of similar frequency.

    Both arrays hold each class's share of the rows: as predicted, and the larger of that and the
    share that was seen.
    """
    classes = np.arange(len(predicted_shares))
    if len(classes) == 2:  # one says all about the other
        return [classes[1:]]
    if len(classes) <= MOST_SINGLE:
        return list(classes[:, None])

    commonest = np.argsort(-larger_shares, kind="stable")[:MOST_SINGLE]
    single = np.sort(commonest[larger_shares[commonest] >= _LEAST_SINGLE_SHARE])
    pools = list(single[:, None])

    # Cut the others, from the likeliest down, into pools of about equal probability.
    rare = np.setdiff1d(classes, single)
    rare = rare[np.argsort(-predicted_shares[rare], kind="stable")]
    shares = predicted_shares[rare]
    pool_count = int(np.clip(shares.sum() / _POOL_SHARE, 1, _MOST_POOLS))
    share_before = (np.cumsum(shares) - shares) / max(shares.sum(), _LEAST_DIVISOR)
    pool_of = np.minimum((share_before * pool_count).astype(int), pool_count - 1)
    for pool in np.unique(pool_of):
        pools.append(np.sort(rare[pool_of == pool]))
    return pools


def _as_names(classes: Iterable[object]) -> list[str]:
    """The labels as text. Those in an array or a tensor are first made plain Python values."""
    if hasattr(classes, "tolist"):
        classes = classes.tolist()
    return [str(label) for label in classes]


@np.errstate(invalid="ignore", over="ignore")  # in rows that are not finite
def _check_sums_of_one(predictive: Predictive, p: Array) -> None:
    """Note a flaw in the rows whose probabilities do not sum to 1, with the likely cure."""
    totals = p.sum(axis=1, dtype=float)
    is_wrong = ~(np.abs(totals - 1) <= rounding_slack(p.shape[1]))  # so that NaN is wrong too
    if not is_wrong.any():
        return

    if any(np.allclose(p.sum(axis=axis), 1, atol=_SLACK_OF_ANOTHER_AXIS) for axis in (0, -1)):
        cure = "Another axis does: the classes must run along axis 1, so transpose the array."
    else:
        cure = "For logits, apply a softmax; otherwise give one column for every class."
    first = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    predictive._note_flaw(
        is_in_row=is_wrong.reshape(len(p), -1).any(axis=1),
        rule="the probabilities must sum to 1",
        message=f"The probabilities of each row must sum to 1, but those of row {first[0]} "
        f"(counting from 0) sum to {totals[first]:.4g}. {cure}",
    )
