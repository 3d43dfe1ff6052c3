"""How much less is known from rows that belong together, or follow each other in time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `scipy.signal`, a slow import, on first use

from harness.base.arrays import Array
from harness.base.records import Record
from harness.stats.row_sets import RowSets
from harness.stats.tails import deflated

_MOST_LAGS = 32  # longer memories are measured on coarser steps of time
_BLOCK_PER_MEMORY = 4  # a block of a series is this many times as long as its correlations reach
_FEWEST_BLOCKS = 10
# Of equal groups with normal effects, a third seem to carry the variance. 2 errs on the safe side.
_DEGREES_A_CARRYING_GROUP = 2


@dataclass(frozen=True, eq=False)
class Dependence(Record):
    """Whole numbers, one a row. Rows of one group may be correlated, as may rows near in time."""

    groups: Array | None = None
    time: Array | None = None

    def __bool__(self) -> bool:
        return bool(self.arrays())

    def arrays(self) -> dict[str, Array]:
        return {name: codes for name, codes in self.stored_fields().items() if codes is not None}

    def take(self, rows: Array) -> "Dependence":
        return Dependence(**{name: codes[rows] for name, codes in self.arrays().items()})


@dataclass(frozen=True)
class Inflation:
    """For each of some sets of rows, how much more a sum varies than over independent rows.

    factor: the estimate, at least 1, which has `degrees` of freedom.
    worst: the factor if the rows of a group were all alike, which needs no estimate.
    """

    factor: Array
    degrees: Array
    worst: Array | None

    def correct(self, log_p: Array) -> Array:
        """One-sided log p-values that assumed independent rows, made to hold for these."""
        corrected = deflated(log_p, self.factor, self.degrees)
        if self.worst is not None:
            corrected = np.minimum(corrected, deflated(log_p, self.worst))
        return np.maximum(corrected, log_p)


class Correlations:
    """The dependence as it shows in some `residuals`, each with one value a row.

    Only the rows that are `counted` take part. The most correlated residual decides.
    """

    def __init__(self, dependence: Dependence, residuals: Sequence[Array], counted: Array) -> None:
        weight = counted.astype(float)
        centred = [(each - each[counted].mean()) * weight for each in residuals if counted.any()]
        scaled = [each / (np.sqrt(np.mean(each[counted] ** 2)) or 1.0) for each in centred]
        self._ways = [
            _Units(codes, scaled, weight, is_ordered=name == "time")
            for name, codes in dependence.arrays().items()
        ]

    @property
    def clusters(self) -> list[Array]:
        """For groups and for time: each row's cluster. Different clusters are about independent."""
        return [way.cluster for way in self._ways]

    def expected_inflation(self, rows: Array) -> Inflation:
        """Of one set of other rows than the counted ones, were they as dependent as these are."""
        (way,) = self._ways
        return way.expected_inflation(rows)

    def inflation(self, sets: RowSets) -> Inflation:
        each = [way.inflation(sets) for way in self._ways]
        if len(each) == 1:
            return each[0]
        # Pairs of rows that share a group and are near in time count twice, to be on the safe side.
        excess = [way.factor - 1 for way in each]
        uncertainty = sum(e**2 / way.degrees for e, way in zip(excess, each, strict=True))
        factor = 1 + np.sum(excess, axis=0)
        return Inflation(factor, factor**2 / np.maximum(uncertainty, 1e-9), None)


class _Units:
    """Groups, or steps of time. Each set gets the larger of two estimates of its inflation.

    One comes from the correlations in all rows, and is steady. The other comes from the set's own
    clusters, and notices where the dependence is stronger than elsewhere.
    """

    def __init__(
        self, codes: Array, residuals: list[Array], weight: Array, is_ordered: bool
    ) -> None:
        self._residuals, self._weight, self._is_ordered = residuals, weight, is_ordered
        self._unit = np.unique(codes, return_inverse=True)[1]
        self._by_lag = self._over_time() if is_ordered else {}
        self._within = self._within_units()
        longest = (self._unit.max() + 1) // _FEWEST_BLOCKS
        block = min(_BLOCK_PER_MEMORY * max(self._by_lag, default=0), longest)
        self.cluster = self._unit // max(block, 1)

    def _within_units(self) -> float:
        """The correlation of two rows in one unit."""
        sizes = np.bincount(self._unit, self._weight)
        products = [
            np.bincount(self._unit, each) ** 2 - np.bincount(self._unit, each**2)
            for each in self._residuals
        ]
        # A unit counts by its rows, not by its pairs, or the largest would decide alone.
        largest = max([0.0, *(float(np.sum(each / np.maximum(sizes, 1))) for each in products)])
        return min(largest / max(float(np.maximum(sizes - 1, 0).sum()), 1.0), 1.0)

    def _over_time(self) -> dict[int, float]:
        """By lag, the correlation of two rows that many units apart.

        It holds the first lags, until the correlation fades to chance, and any later ones that
        stand out clearly, as a season's do.
        """

        def lagged_products(values: Array) -> Array:
            sums = np.bincount(self._unit, values)
            return scipy.signal.correlate(sums, sums, method="fft")[len(sums) :][: len(sums) // 3]

        pairs = np.maximum(lagged_products(self._weight), 1)
        products = [np.zeros(len(pairs)), *map(lagged_products, self._residuals)]
        correlation = np.minimum(np.max(products, axis=0) / pairs, 1)
        clarity = correlation * np.sqrt(pairs)
        memory = int(np.argmin([*(clarity > 1), False])) if clarity[:1].sum() > 2 else 0
        if memory > _MOST_LAGS:
            self._unit //= 4
            return self._over_time()
        # Correlated rows make all estimates vary more (Bartlett), as the later lags show.
        chance = max(1.0, float(np.quantile([0, *clarity], 0.84)))
        clear = np.argsort(-clarity)[: min(np.count_nonzero(clarity > 4.5 * chance), _MOST_LAGS)]
        return {int(lag) + 1: float(correlation[lag]) for lag in (*range(memory), *clear)}

    def expected_inflation(self, rows: Array) -> Inflation:
        factor = self._steady_factor(_Cells(RowSets([rows]), self._unit, np.ones(len(rows))))
        clusters = len(np.unique(self.cluster[self._weight > 0]))
        return Inflation(factor, np.array([max(clusters - 1, 0.1)]), None)

    def inflation(self, sets: RowSets) -> Inflation:
        weight = self._weight[sets.rows]
        cells = _Cells(sets, self._unit, weight)
        factor = self._steady_factor(cells)
        if self._is_ordered:
            cells = _Cells(sets, self.cluster, weight)
        degrees = np.maximum(cells.equal_count - 1, 0.1)
        for residual in self._residuals:
            values = residual[sets.rows]
            values = (values - sets.spread(sets.sum(values) / cells.n)) * weight
            between = cells.per_set(cells.sums(values) ** 2) * cells.equal_count / degrees
            factor = np.maximum(factor, between / np.maximum(sets.sum(values**2), 1e-300))
        if self._is_ordered:
            return Inflation(factor, degrees, None)
        worst = cells.n / cells.equal_count
        return Inflation(np.minimum(factor, worst), degrees, worst)

    def _steady_factor(self, cells: "_Cells") -> Array:
        """From the correlations in all rows, and the pairs of rows that each set holds."""
        keys, sizes = cells.keys, cells.sizes
        pairs = cells.per_set(self._within * sizes * (sizes - 1))
        for lag, correlation in self._by_lag.items():
            later = np.minimum(np.searchsorted(keys, keys + lag), len(keys) - 1)
            exists = keys[later] == keys + lag
            pairs += 2 * correlation * cells.per_set(sizes * sizes[later] * exists)
        return 1 + pairs / cells.n


class _Cells:
    """The rows that each of some sets has of each unit. A cell is a pair of a set and a unit.

    n: each set's rows, by their `weight`. sizes: each cell's.
    equal_count: for each set, how many equally large cells would say as much as its own.
    """

    def __init__(self, sets: RowSets, unit: Array, weight: Array) -> None:
        self._stride = 2 * int(unit.max()) + 2  # no lag reaches from one set into the next
        set_of_row = sets.spread(np.arange(len(sets.sizes)))
        keys = set_of_row * self._stride + unit[sets.rows]
        self.keys, self._cell_of_row = np.unique(keys, return_inverse=True)
        self.n = np.maximum(sets.sum(weight), 1)
        self.sizes = self.sums(weight)
        self.equal_count = self.n**2 / np.maximum(self.per_set(self.sizes**2), 1)

    def sums(self, of_rows: Array) -> Array:
        """In each cell."""
        return np.bincount(self._cell_of_row, of_rows)

    def per_set(self, of_cells: Array) -> Array:
        return np.bincount(self.keys // self._stride, of_cells, len(self.n))

    def of_set(self, of_sets: Array) -> Array:
        """Each set's value, once for each of its cells."""
        return of_sets[self.keys // self._stride]


def neighbour_correlation(values: Array) -> float:
    """The correlation of each value with the next, or 0 where that is within reach of chance."""
    centred = values - values.mean()
    correlation = float(centred[1:] @ centred[:-1] / (centred @ centred or 1.0))
    return correlation if correlation > 5 / math.sqrt(len(values)) else 0.0


def overall_inflation(values: Array, dependence: Dependence) -> float:
    """How many rows count as one independent row, in the mean of one value a row."""
    if not dependence:
        return 1.0
    correlations = Correlations(dependence, [values], np.ones(len(values), dtype=bool))
    return float(correlations.inflation(RowSets([np.arange(len(values))])).factor[0])


def errors_of_means(values: Array, dependence: Dependence, sets: RowSets) -> tuple[Array, Array]:
    """The standard error of the mean of `values` in each set, and its degrees of freedom.

    An `Inflation` is for residuals, which vary alike in all rows. Scores do not: a few groups may
    hold most of their variance. So the error is at least that of leaving out each group in turn.
    """
    n = sets.sizes
    centred = values[sets.rows] - sets.spread(sets.mean(values[sets.rows]))
    variance = sets.sum(centred**2) / np.maximum(n - 1, 1) / n
    degrees = n - 1.0
    if dependence:
        inflation = Correlations(dependence, [values], np.ones(len(values), bool)).inflation(sets)
        variance = variance * inflation.factor
        degrees = np.minimum(degrees, inflation.degrees)
    if dependence.groups is not None:
        group = np.unique(dependence.groups, return_inverse=True)[1]
        cells = _Cells(sets, group, np.ones(len(sets.rows)))
        shifts = cells.sums(centred) / np.maximum(cells.of_set(n) - cells.sizes, 1)
        count = cells.per_set(np.ones(len(shifts)))
        variance = np.maximum(variance, cells.per_set(shifts**2) * (count - 1) / count)
        # Likewise, only the groups that hold the variance count as degrees of freedom.
        shares = shifts**2 / cells.of_set(np.maximum(cells.per_set(shifts**2), 1e-300))
        carrying = 1 / np.maximum(cells.per_set(shares**2), 1e-300)
        degrees = np.minimum(degrees, _DEGREES_A_CARRYING_GROUP * carrying)
    return np.sqrt(variance), degrees


def standard_error(values: Array, dependence: Dependence) -> float:
    """Of the mean of one value a row."""
    errors, _ = errors_of_means(values, dependence, RowSets([np.arange(len(values))]))
    return float(errors[0])
