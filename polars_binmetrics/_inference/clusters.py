"""Cluster-robust (sandwich) variances, from each row's influence on a metric.

The influences are summed within each cluster, and the clusters' sums are taken as independent
(Obuchowski 1997, for the AUC). Set against the variance of independent rows, that gives a design
effect, which widens any method's interval and weakens its test alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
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
    """A metric linearised as a weighted mean over rows, with arrays of shape (n_rows,).

    Given `positive`, it is the sum of one such mean for each class.
    """

    value: Floats | None
    """The value is None if only the clusters' sizes are wanted."""
    weight: Floats | None
    """The weight is 0 for a row that does not count, and None if all are 1."""
    positive: Booleans | None = None


class ClusteredVariance(NamedTuple):
    """Each slice's cluster-robust variance, with the power sums of its clusters' shares."""

    variance: Floats
    squares: Floats
    """The sum of the clusters' squared shares: 1 over their number, if they are of one size."""
    cubes: Floats
    fourths: Floats

    @classmethod
    def concat(cls, parts: Iterable[ClusteredVariance]) -> ClusteredVariance:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def df(self, effect: Floats | float) -> Floats:
        """Return Satterthwaite's (1946) degrees of freedom, given the design effect.

        A cluster's part of the variance grows with its share for independent rows, and with the
        square of its share for the between-cluster component, which `effect` measures.
        """
        between = 1 - 1 / np.fmax(effect, 1.0)
        concentration = (
            between**2 * self.fourths / self.squares**2
            + 2 * between * (1 - between) * self.cubes / self.squares
            + (1 - between) ** 2 * self.squares
        )
        return mask_unless(self.squares < 1 - _ROUNDING, np.maximum(1 / concentration - 1, 1.0))

    @property
    def bias_correction(self) -> Floats:
        """Return the small-sample factor for an uncorrected sandwich or bootstrap variance.

        Those are too small because large clusters shift the mean. For G equal ones it is G / (G -
        1).
        """
        return self.squares / (self.squares - 2 * self.cubes + self.squares**2)


class ClusterInfluences:
    """Each cluster's influence on each slice's value.

    Residuals are divided by sqrt(1 - leverage), as in Bell and McCaffrey's (2002) CR2 estimator.
    `own` holds the resulting variance of each slice.
    """

    def __init__(self, cells: Cells, terms: RowTerms, threads: int = 1) -> None:
        self._cells = cells
        totals, weight_sums = _cell_sums(cells, terms, threads)
        wholes = cells.per_group(weight_sums)
        means = cells.per_group(totals) / wholes
        shares = fill_nan(weight_sums / wholes[:, cells.group], 0.0)
        residuals = totals / wholes[:, cells.group] - shares * means[:, cells.group]
        residuals[~(np.abs(residuals) > _ROUNDING * shares * np.abs(means[:, cells.group]))] = 0.0
        # A cluster's leverage is its share: it shifts the mean, which shrinks its own residual.
        self._influence = np.where(shares < 1, residuals / np.sqrt(1 - shares), 0.0).sum(axis=0)
        self._share, self._mean = shares.mean(axis=0), means.mean(axis=0)
        is_defined = np.isfinite(self._mean)
        self._weight_sum = np.where(is_defined, wholes.sum(axis=0), 0.0)
        has_two = (cells.per_group(np.sign(weight_sums)) > 1).all(axis=0)
        self.own = ClusteredVariance(
            mask_unless(is_defined & has_two, cells.per_group(self._influence**2)),
            *map(cells.per_group, _powers(self._share)),
        )

    def against(self, others: ReferenceGroups) -> tuple[ClusteredVariance, Floats]:
        """Return each reference group's variance, and its covariance with the slice's value."""
        rest, shared = self._of_the_rest(others)
        cells, partners = self._cells, others.partners.clip(0)
        keys = partners[cells.group] * cells.ids + cells.id
        matches = cells.keys.searchsorted(keys).clip(None, len(cells) - 1)
        paired = self._influence * np.where(
            cells.keys[matches] == keys, self._influence[matches], 0.0
        )
        sides = zip(rest, self.own, strict=True)
        other = ClusteredVariance(*(np.where(others.is_rest, r, own[partners]) for r, own in sides))
        return other, np.where(others.is_rest, shared, cells.per_group(paired))

    def _of_the_rest(self, others: ReferenceGroups) -> tuple[ClusteredVariance, Floats]:
        """Return the variance and covariance of the weighted mean of a family's other slices."""
        cells, mean = self._cells, fill_nan(self._mean, 0.0)
        weight = fill_nan(
            self._weight_sum / (self._weight_sum + others.rest(self._weight_sum)), 0.0
        )
        total_weight = others.rest(weight)
        centre = others.rest(weight * mean) / total_weight
        cell_weights = weight[cells.group] * self._share
        totals = weight[cells.group] * self._influence + cell_weights * mean[cells.group]
        rest = LeaveOneSliceOut(cells, others, cell_weights, totals)
        squares, cubes, fourths = rest.sums(lambda w, _: _powers(w))
        xx, xw = rest.sums(lambda w, x: [x * x, x * w])
        variance = (xx - 2 * centre * xw + centre**2 * squares).clip(0) / total_weight**2
        elsewhere = rest.outside[1] - centre[cells.group] * rest.outside[0]
        return (
            ClusteredVariance(
                variance,
                squares / total_weight**2,
                cubes / total_weight**3,
                fourths / total_weight**4,
            ),
            cells.per_group(self._influence * elsewhere) / total_weight,
        )


class LeaveOneSliceOut:
    """Each cluster's sums over the other slices of a family.

    The columns have shape (n_cells,), and the first is a sum of weights.
    """

    def __init__(self, cells: Cells, others: ReferenceGroups, *columns: Floats) -> None:
        self._cells, self._others = cells, others
        families = np.unique(others.families, return_inverse=True)[1]
        clusters = Cells.of(families[cells.group], int(families.max(initial=0)) + 1, cells.id)
        self._whole = [clusters.of_rows(column)[clusters.of_row] for column in columns]
        self._share_of_cluster = fill_nan(columns[0] / self._whole[0], 0.0)
        self.outside = [whole - own for whole, own in zip(self._whole, columns, strict=True)]
        """The sums of each cell's cluster in the other slices."""

    def sums(self, terms: Callable[..., Sequence[Floats]]) -> Floats:
        """Sum, over clusters, the `terms` of their sums outside each slice.

        The result has shape (n_terms, n_slices). Each cluster is apportioned among its slices, and
        corrected where it reaches into the one left out. Unlike a total less the slice, that loses
        no precision when the slice is by far the largest.
        """
        whole, outside = np.array(terms(*self._whole)), np.array(terms(*self.outside))
        shared = self._others.rest(self._cells.per_group(whole * self._share_of_cluster))
        return shared + self._cells.per_group(outside - whole * (1 - self._share_of_cluster))


def _powers(share: Floats) -> list[Floats]:
    square = share * share
    return [square, square * share, square * square]


def _cell_sums(cells: Cells, terms: RowTerms, threads: int) -> list[Floats]:
    """Return the sums of weighted values and of weights, each of shape (n_classes, n_cells)."""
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
