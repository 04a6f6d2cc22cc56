"""How much of a variance comes from rows that were sampled together.

Each row's influence on a metric is summed within its cluster, and the clusters' sums are taken as
independent (Obuchowski 1997, for the AUC). Set against the variance of independent rows, that
gives a design effect, which widens any method's interval and weakens its test alike.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless

# What rounding leaves of the influences of a constant, relative to its mean.
_ROUNDING = 1e-13
_ADDED_AT_ONCE = 1_000_000


class RowTerms(NamedTuple):
    """A metric as a weighted mean over rows or, with `positive`, as a sum of one for each class."""

    value: Floats | None
    """None if only the clusters' sizes are wanted."""
    weight: Floats | None
    """0 for a row that does not count; None if all are 1."""
    positive: Booleans | None = None


class Variance(NamedTuple):
    """Of each slice's value."""

    variance: Floats
    squares: Floats
    """The sum of the clusters' squared shares: 1 over their number, if they are of one size."""
    cubes: Floats
    fourths: Floats

    def df(self, effect: Floats | float) -> Floats:
        """Satterthwaite's degrees of freedom.

        A cluster's part of the variance grows with its share for independent rows, and with the
        square of its share for what its rows have in common, which `effect` measures.
        """
        common = 1 - 1 / np.fmax(effect, 1.0)
        concentration = (
            common**2 * self.fourths / self.squares**2
            + 2 * common * (1 - common) * self.cubes / self.squares
            + (1 - common) ** 2 * self.squares
        )
        return mask_unless(self.squares < 1 - _ROUNDING, np.maximum(1 / concentration - 1, 1.0))

    @property
    def shortfall(self) -> Floats:
        """The factor that plain sums of squares miss by, since large clusters pull the mean."""
        return self.squares / (self.squares - 2 * self.cubes + self.squares**2)


class Influences:
    """Each cluster's influence on each slice's value."""

    def __init__(self, cells: Cells, terms: RowTerms, threads: int = 1) -> None:
        self._cells = cells
        totals, weight_sums = _cell_sums(cells, terms, threads)
        wholes = cells.per_group(weight_sums)
        means = cells.per_group(totals) / wholes
        shares = fill_nan(weight_sums / wholes[:, cells.group], 0.0)
        pulls = totals / wholes[:, cells.group] - shares * means[:, cells.group]
        pulls[~(np.abs(pulls) > _ROUNDING * shares * np.abs(means[:, cells.group]))] = 0.0
        # A cluster pulls the mean towards itself, and so seems closer to it than it is.
        self._influence = np.where(shares < 1, pulls / np.sqrt(1 - shares), 0.0).sum(axis=0)
        self._share, self._mean = shares.mean(axis=0), means.mean(axis=0)
        is_defined = np.isfinite(self._mean)
        self._weight_sum = np.where(is_defined, wholes.sum(axis=0), 0.0)
        has_two = (cells.per_group(np.sign(weight_sums)) > 1).all(axis=0)
        self.own = Variance(
            mask_unless(is_defined & has_two, cells.per_group(self._influence**2)),
            *map(cells.per_group, _powers(self._share)),
        )

    def against(self, others: ReferenceGroups) -> tuple[Variance, Floats]:
        """The other side's variance, and its covariance with each slice's value."""
        rest, shared = self._of_the_rest(others)
        cells, partners = self._cells, others.partners.clip(0)
        keys = partners[cells.group] * cells.ids + cells.id
        twins = cells.keys.searchsorted(keys).clip(None, len(cells) - 1)
        paired = self._influence * np.where(cells.keys[twins] == keys, self._influence[twins], 0.0)
        sides = zip(rest, self.own, strict=True)
        other = Variance(*(np.where(others.is_rest, r, own[partners]) for r, own in sides))
        return other, np.where(others.is_rest, shared, cells.per_group(paired))

    def _of_the_rest(self, others: ReferenceGroups) -> tuple[Variance, Floats]:
        """The rest is a mean of the other slices, weighted by their masses."""
        cells, mean = self._cells, fill_nan(self._mean, 0.0)
        weight_sum = fill_nan(
            self._weight_sum / (self._weight_sum + others.rest(self._weight_sum)), 0.0
        )
        whole = others.rest(weight_sum)
        centre = others.rest(weight_sum * mean) / whole
        weight_sums = weight_sum[cells.group] * self._share
        totals = weight_sum[cells.group] * self._influence + weight_sums * mean[cells.group]
        rest = Rest(cells, others, weight_sums, totals)
        squares, cubes, fourths = rest.sums(lambda w, _: _powers(w))
        xx, xw = rest.sums(lambda w, x: [x * x, x * w])
        variance = (xx - 2 * centre * xw + centre**2 * squares).clip(0) / whole**2
        elsewhere = rest.outside[1] - centre[cells.group] * rest.outside[0]
        return (
            Variance(variance, squares / whole**2, cubes / whole**3, fourths / whole**4),
            cells.per_group(self._influence * elsewhere) / whole,
        )


class Rest:
    """Each cluster's sums over the other slices of a family. The first column is a mass."""

    def __init__(self, cells: Cells, others: ReferenceGroups, *columns: Floats) -> None:
        self._cells, self._others = cells, others
        families = np.unique(others.families, return_inverse=True)[1]
        clusters = Cells.of(families[cells.group], int(families.max(initial=0)) + 1, cells.id)
        self._whole = [clusters.of_rows(column)[clusters.of_row] for column in columns]
        self._part = fill_nan(columns[0] / self._whole[0], 0.0)
        self.outside = [whole - own for whole, own in zip(self._whole, columns, strict=True)]
        """For each cell, what its cluster has in the other slices."""

    def sums(self, terms: Callable[..., Sequence[Floats]]) -> Floats:
        """For each slice, the sum over clusters of `terms` of their sums outside it.

        Each cluster is shared among its slices, and mended where it reaches into the one left out.
        Unlike a total less the slice, that loses nothing when the slice is by far the largest.
        """
        whole, outside = np.array(terms(*self._whole)), np.array(terms(*self.outside))
        shared = self._others.rest(self._cells.per_group(whole * self._part))
        return shared + self._cells.per_group(outside - whole * (1 - self._part))


def _powers(share: Floats) -> list[Floats]:
    square = share * share
    return [square, square * share, square * square]


def _cell_sums(cells: Cells, terms: RowTerms, threads: int) -> list[Floats]:
    """The weighted values and the weights, each as classes by cells."""
    value, weight, positive = terms
    classes, count = 1 if positive is None else 2, len(cells.of_row)

    def added(rows: slice) -> Floats:
        index = cells.of_row[rows]
        if positive is not None:
            index = positive[rows] * len(cells)
            index += cells.of_row[rows]
        weights = None if weight is None else weight[rows]
        weight_sums = totals = np.bincount(index, weights, classes * len(cells))
        if value is not None:
            terms = (
                value[rows] if weights is None else np.where(weights > 0, value[rows] * weights, 0)
            )
            totals = np.bincount(index, terms, len(weight_sums))
        return np.array([totals, weight_sums], np.float64)

    # Each part has a table of all the cells, so parts are no smaller than that.
    size = max(_ADDED_AT_ONCE, 2 * len(cells))
    parts = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    sums = reduce(np.add, in_parallel(added, parts, threads))
    return list(sums.reshape(2, classes, len(cells)))
