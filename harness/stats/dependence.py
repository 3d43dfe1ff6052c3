"""How much less is known from rows that belong together, or follow each other in time.

The variance of a sum of n such rows is n × a factor, the *inflation*, so they count as n / factor
independent ones. With ρ the correlation of two rows,

    factor = 1 + (Σ ρ over all ordered pairs of different rows) / n

Three words are used throughout. A *unit* is a group, or a step of time. A *cluster* is a group, or
a block of steps so long that different clusters are about independent. A *cell* holds the rows that
one set, such as a region, has in one unit or cluster.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `scipy.signal`, a slow import, on first use

from harness.base.arrays import Array
from harness.base.records import Record
from harness.stats.row_sets import RowSets
from harness.stats.tails import deflated

_MOST_LAGS = 32  # longer memories are measured on coarser steps of time
_COARSENING = 4  # how many steps then become one
_BLOCK_PER_MEMORY = 4  # a block of a series is this many times as long as its correlations reach
_FEWEST_BLOCKS = 10
_LENGTH_PER_LAG = 3  # lags are tried up to a third of the series' length

# How many standard errors a correlation must exceed. A series' memory is its first correlated lags.
_Z_TO_START_MEMORY = 2  # at the first lag
_Z_TO_EXTEND_MEMORY = 1  # at each lag that follows it
_Z_TO_STAND_OUT = 4.5  # at any later lag by itself
_Z_OF_NEIGHBOURS = 5  # for `neighbour_correlation` to report it

_ONE_SD_UP = 0.84  # the level of the quantile that lies one sd above a normal's mean
_LEAST_DEGREES = 0.1  # of freedom, for rows that all lie in one cluster
_LEAST_UNCERTAINTY = 1e-9  # a factor of exactly 1 would have infinite degrees of freedom
_TINY = 1e-300  # in place of a divisor of 0
# Of equal groups with normal effects, a third seem to carry the variance. 2 errs on the safe side.
_DEGREES_A_CARRYING_GROUP = 2


@dataclass(frozen=True, eq=False)
class Dependence(Record):
    """Which rows may be correlated: those of one group, and those near in time.

    Each field has a whole number for each row, or is None. With neither, the record is false.
    """

    groups: Array | None = None
    time: Array | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Dependence":
        """The inverse of `arrays`. Any others among them are passed over."""
        return cls(arrays.get("groups"), arrays.get("time"))

    def __bool__(self) -> bool:
        return self.groups is not None or self.time is not None

    def arrays(self) -> dict[str, Array]:
        """Those of `groups` and `time` that are known, by name."""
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
        standardised = []
        if counted.any():
            standardised = [_standardised(values, counted) for values in residuals]
        weight = counted.astype(float)
        self._groupings = [
            _Grouping(codes, standardised, weight, is_ordered=name == "time")
            for name, codes in dependence.arrays().items()
        ]

    @property
    def clusters(self) -> list[Array]:
        """For groups and for time: each row's cluster. Different clusters are about independent."""
        return [grouping.cluster for grouping in self._groupings]

    def expected_inflation(self, rows: Array) -> Inflation:
        """The inflation of one set of uncounted rows, were they as dependent as the counted ones.

        The dependence must have groups or a time, and not both.
        """
        (grouping,) = self._groupings
        return grouping.expected_inflation(rows)

    def inflation(self, sets: RowSets) -> Inflation:
        """The inflation of each set, by the groups and the time together."""
        parts = [grouping.inflation(sets) for grouping in self._groupings]
        if len(parts) == 1:
            return parts[0]

        # Pairs of rows that share a group and are near in time count twice, to be on the safe side.
        factor = 1 + np.sum([part.factor - 1 for part in parts], axis=0)
        # Welch and Satterthwaite's degrees of freedom, for a sum of estimated variances.
        uncertainty = sum((part.factor - 1) ** 2 / part.degrees for part in parts)
        degrees = factor**2 / np.maximum(uncertainty, _LEAST_UNCERTAINTY)
        return Inflation(factor, degrees, worst=None)


def _standardised(values: Array, counted: Array) -> Array:
    """The values with mean 0 and sd 1 in the `counted` rows, and 0 in all others."""
    centred = (values - values[counted].mean()) * counted.astype(float)
    sd = np.sqrt(np.mean(centred[counted] ** 2))
    return centred / (sd or 1.0)


class _Grouping:
    """The rows by group, or by step of time, with the correlations that this shows.

    Each set gets the larger of two estimates of its inflation. One comes from the correlations in
    all rows, and is steady. The other comes from the set's own clusters, and notices where the
    dependence is stronger than elsewhere.

    Args:
        codes: each row's group or time.
        residuals: standardised.
        weight: 1 for a row that is counted, and else 0.
        is_ordered: whether the codes are times.
    """

    def __init__(
        self, codes: Array, residuals: list[Array], weight: Array, *, is_ordered: bool
    ) -> None:
        self._residuals = residuals
        self._weight = weight
        self._is_ordered = is_ordered
        _, self._unit = np.unique(codes, return_inverse=True)

        self._correlation_by_lag: dict[int, float] = {}
        if is_ordered:
            while (by_lag := self._correlations_over_time()) is None:
                self._unit //= _COARSENING
            self._correlation_by_lag = by_lag
        self._correlation_within = self._correlation_within_units()

        longest_lag = max(self._correlation_by_lag, default=0)
        longest_block = (self._unit.max() + 1) // _FEWEST_BLOCKS
        block = min(_BLOCK_PER_MEMORY * longest_lag, longest_block)
        self.cluster = self._unit // max(block, 1)

    def expected_inflation(self, rows: Array) -> Inflation:
        """The steady estimate alone, for one set of rows that need not be counted."""
        cells = _Cells(RowSets([rows]), self._unit, weight=np.ones(len(rows)))
        clusters = len(np.unique(self.cluster[self._weight > 0]))
        degrees = np.array([max(clusters - 1, _LEAST_DEGREES)])
        return Inflation(self._steady_factor(cells), degrees, worst=None)

    def inflation(self, sets: RowSets) -> Inflation:
        """The larger of the two estimates, for each set."""
        weight = self._weight[sets.rows]
        cells = _Cells(sets, self._unit, weight)
        factor = self._steady_factor(cells)

        # The set's own estimate: how much more its clusters' sums vary than its rows explain.
        if self._is_ordered:
            cells = _Cells(sets, self.cluster, weight)
        degrees = np.maximum(cells.equal_count - 1, _LEAST_DEGREES)
        for residual in self._residuals:
            values = residual[sets.rows]
            means = sets.sum(values) / cells.set_sizes
            values = (values - sets.spread(means)) * weight
            of_clusters = cells.per_set(cells.sums(values) ** 2) * cells.equal_count / degrees
            of_rows = np.maximum(sets.sum(values**2), _TINY)
            factor = np.maximum(factor, of_clusters / of_rows)

        if self._is_ordered:
            return Inflation(factor, degrees, worst=None)
        worst = cells.set_sizes / cells.equal_count
        return Inflation(np.minimum(factor, worst), degrees, worst)

    def _steady_factor(self, cells: "_Cells") -> Array:
        """Each set's factor, from the correlations in all rows and the pairs that it holds."""
        keys = cells.keys
        sizes = cells.sizes
        total = cells.per_set(self._correlation_within * sizes * (sizes - 1))
        for lag, correlation in self._correlation_by_lag.items():
            # For each cell, the one of its set that lies `lag` units later, if there is one.
            later = np.minimum(np.searchsorted(keys, keys + lag), len(keys) - 1)
            exists = keys[later] == keys + lag
            total += 2 * correlation * cells.per_set(sizes * sizes[later] * exists)
        return 1 + total / cells.set_sizes

    def _correlation_within_units(self) -> float:
        """The correlation of two rows in one unit, between 0 and 1."""
        sizes = np.bincount(self._unit, self._weight)
        largest = 0.0
        for values in self._residuals:
            # In each unit, the sum of products over its pairs of different rows.
            products = np.bincount(self._unit, values) ** 2 - np.bincount(self._unit, values**2)
            # A unit counts by its rows, not by its pairs, or the largest would decide alone.
            largest = max(largest, float(np.sum(products / np.maximum(sizes, 1))))
        if_all_alike = float(np.maximum(sizes - 1, 0).sum())
        return min(largest / max(if_all_alike, 1.0), 1.0)

    def _correlations_over_time(self) -> dict[int, float] | None:
        """By lag, the correlation of two rows that many units apart. None if it lasts too long.

        It holds the first lags, until the correlation fades to chance, and any later ones that
        stand out clearly, as a season's do.
        """
        # These arrays start at the lag 1.
        pairs = np.maximum(self._lagged_products(self._weight), 1)
        products = [np.zeros(len(pairs)), *map(self._lagged_products, self._residuals)]
        correlations = np.minimum(np.max(products, axis=0) / pairs, 1)
        z = correlations * np.sqrt(pairs)

        memory = _length_of_memory(z)
        if memory > _MOST_LAGS:
            return None
        kept = [*range(memory), *_standing_out(z)]
        return {int(index) + 1: float(correlations[index]) for index in kept}

    def _lagged_products(self, values: Array) -> Array:
        """For the lags 1, 2, ...: the sum of products over the pairs of rows that far apart."""
        sums = np.bincount(self._unit, values)
        at_positive_lags = scipy.signal.correlate(sums, sums, method="fft")[len(sums) :]
        return at_positive_lags[: len(sums) // _LENGTH_PER_LAG]


def _length_of_memory(z: Array) -> int:
    """How many of the first lags are correlated, from each correlation in standard errors."""
    if not (len(z) and z[0] > _Z_TO_START_MEMORY):
        return 0
    faded = np.flatnonzero(~(z > _Z_TO_EXTEND_MEMORY))
    return int(faded[0]) if len(faded) else len(z)


def _standing_out(z: Array) -> Array:
    """The positions of the correlations, in standard errors, that are far beyond chance."""
    # Correlated rows make all estimates vary more (Bartlett), as the later lags show.
    chance = max(1.0, float(np.quantile([0, *z], _ONE_SD_UP)))
    count = np.count_nonzero(z > _Z_TO_STAND_OUT * chance)
    return np.argsort(-z)[: min(count, _MOST_LAGS)]


class _Cells:
    """The rows that each of some sets has of each unit. A cell is a pair of a set and a unit.

    keys: each cell's number, rising. Those of one set differ as their units do.
    sizes: each cell's rows, counted by their `weight`.
    set_sizes: each set's, and at least 1.
    equal_count: for each set, how many equally large cells would say as much as its own.
    """

    def __init__(self, sets: RowSets, unit: Array, weight: Array) -> None:
        self._stride = 2 * int(unit.max()) + 2  # no lag reaches from one set into the next
        set_of_row = sets.spread(np.arange(len(sets.sizes)))
        keys = set_of_row * self._stride + unit[sets.rows]
        self.keys, self._cell_of_row = np.unique(keys, return_inverse=True)

        self.set_sizes = np.maximum(sets.sum(weight), 1)
        self.sizes = self.sums(weight)
        self.equal_count = self.set_sizes**2 / np.maximum(self.per_set(self.sizes**2), 1)

    def sums(self, of_rows: Array) -> Array:
        """Each cell's sum of its rows' values."""
        return np.bincount(self._cell_of_row, of_rows)

    def per_set(self, of_cells: Array) -> Array:
        """Each set's sum of its cells' values."""
        return np.bincount(self.keys // self._stride, of_cells, minlength=len(self.set_sizes))

    def of_set(self, of_sets: Array) -> Array:
        """Each set's value, once for each of its cells."""
        return of_sets[self.keys // self._stride]


def neighbour_correlation(values: Array) -> float:
    """The correlation of each value with the next, or 0 where that is within reach of chance."""
    centred = values - values.mean()
    sum_of_squares = centred @ centred or 1.0
    correlation = float(centred[1:] @ centred[:-1] / sum_of_squares)
    is_clear = correlation > _Z_OF_NEIGHBOURS / math.sqrt(len(values))
    return correlation if is_clear else 0.0


def overall_inflation(values: Array, dependence: Dependence) -> float:
    """How many rows count as one independent row, in the mean of one value a row."""
    if not dependence:
        return 1.0
    all_rows = RowSets([np.arange(len(values))])
    return float(_inflation_of(values, dependence, all_rows).factor[0])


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
        inflation = _inflation_of(values, dependence, sets)
        variance = variance * inflation.factor
        degrees = np.minimum(degrees, inflation.degrees)

    if dependence.groups is not None:
        jackknife_variance, jackknife_degrees = _jackknife(centred, dependence.groups, sets)
        variance = np.maximum(variance, jackknife_variance)
        degrees = np.minimum(degrees, jackknife_degrees)
    return np.sqrt(variance), degrees


def standard_error(values: Array, dependence: Dependence) -> float:
    """The standard error of the mean of one value a row."""
    errors, _ = errors_of_means(values, dependence, RowSets([np.arange(len(values))]))
    return float(errors[0])


def _inflation_of(values: Array, dependence: Dependence, sets: RowSets) -> Inflation:
    """Each set's inflation, as it shows in one value a row, with all rows counted."""
    counted = np.ones(len(values), dtype=bool)
    return Correlations(dependence, [values], counted).inflation(sets)


def _jackknife(centred: Array, groups: Array, sets: RowSets) -> tuple[Array, Array]:
    """The variance of each set's mean by leaving out each group, and its degrees of freedom.

    `centred` has a value for each of `sets.rows`, less its set's mean. If leaving out one of G
    groups shifts that mean by d, the variance is (G − 1) / G × Σ d².
    """
    _, group = np.unique(groups, return_inverse=True)
    cells = _Cells(sets, group, weight=np.ones(len(sets.rows)))
    rows_left = np.maximum(cells.of_set(sets.sizes) - cells.sizes, 1)
    squared_shifts = (cells.sums(centred) / rows_left) ** 2
    total = cells.per_set(squared_shifts)
    n_groups = cells.per_set(np.ones(len(squared_shifts)))
    variance = total * (n_groups - 1) / n_groups

    # Only the groups that hold the variance count as degrees of freedom.
    shares = squared_shifts / cells.of_set(np.maximum(total, _TINY))
    carrying_groups = 1 / np.maximum(cells.per_set(shares**2), _TINY)
    return variance, _DEGREES_A_CARRYING_GROUP * carrying_groups
