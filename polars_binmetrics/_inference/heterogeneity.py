"""The variance between periods beyond their sampling error, as in a random-effects meta-analysis.

It comes from the mean square successive difference (von Neumann and others 1941), to which a slow
drift adds next to nothing and a step adds one outlier. Values are on the metric's link scale.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.critical_values import DesignEffect
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, group_of, offsets_of
from polars_binmetrics._reductions.arithmetic import fill_nan

# A difference with a smaller p-value is a step, and says nothing of the ordinary variance.
_STEP_LEVEL = 1e-3
_ITERATIONS = 8
# With fewer periods, ordinary variance cannot be told from the very changes that are tested.
FEWEST_PERIODS = 6
_FEWEST_DIFFERENCES = FEWEST_PERIODS - 1


class Pooled(NamedTuple):
    """Some periods, pooled into one side of a test."""

    weight: Floats
    squares: Floats
    """The sum of the periods' squared weights."""

    @classmethod
    def of(cls, weight: Floats, group: Integers, count: int) -> Pooled:
        """Pool the periods of each of `count` groups."""
        return cls(*(np.bincount(group, weight**power, count).astype(float) for power in (1, 2)))

    def take(self, positions: Integers) -> Pooled:
        return Pooled(self.weight[positions], self.squares[positions])


@dataclass(frozen=True, eq=False)
class Heterogeneity:
    """The variance between a slice's periods, as it applies to a test at each of them.

    Arrays have shape (n_periods,). The difference that leads into a period is what a test there
    asks about, so it is left out of that period's estimate.
    """

    variance: Floats
    df: Floats
    unit_variance: Floats
    """The sampling variance of a value of weight 1."""

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls,
        value: Floats,
        variance: Floats,
        weight: Floats,
        offsets: Integers,
        is_settled: Booleans | bool = False,
    ) -> Heterogeneity:
        """Estimate it from each period's value, sampling variance and weight, slice after slice.

        No step lies between two periods that are `is_settled`. The first slice is the whole frame,
        which shows best what all slices share, so no other gets less than it has.
        """
        slice_of, n_slices = group_of(offsets), len(offsets) - 1
        usable = np.flatnonzero(np.isfinite(value + variance) & (variance > 0) & (weight > 0))
        total, weighted = (
            np.bincount(slice_of[usable], part[usable], n_slices)
            for part in (weight, weight**2 * variance)
        )
        unit_variance = (weighted / total)[slice_of]
        is_pair = slice_of[usable[1:]] == slice_of[usable[:-1]]
        n_pairs = np.bincount(slice_of[usable], minlength=n_slices) - 1
        is_pair &= n_pairs[slice_of[usable[1:]]] >= _FEWEST_DIFFERENCES
        earlier, later = usable[:-1][is_pair], usable[1:][is_pair]
        settled = np.broadcast_to(is_settled, value.shape)
        differences = _Differences(
            (value[later] - value[earlier]) ** 2,
            variance[later] + variance[earlier],
            slice_of[later],
            n_slices,
        )
        terms = differences.ordinary_terms(settled[earlier] & settled[later])
        totals = differences.by_slice(terms)
        sums = totals[:, slice_of]
        sums[:, later] -= terms
        own, overall = _estimate(sums), _estimate(totals[:, :1])
        is_below = (own[0] < overall[0]) & (slice_of > 0)
        between, df = (np.where(is_below, *pair) for pair in zip(overall, own, strict=True))
        return cls(between, df, unit_variance)

    def take(self, periods: Integers) -> Heterogeneity:
        return Heterogeneity(self.variance[periods], self.df[periods], self.unit_variance[periods])

    def design_effect(self, *sides: Pooled) -> DesignEffect:
        """Return the factor by which it raises the variance of one side, or of a gap of two."""
        within = self.unit_variance * sum(1 / side.weight for side in sides)
        between = self.variance * sum(side.squares / side.weight**2 for side in sides)
        excess = fill_nan(between / within, 0.0)
        return DesignEffect(1 + excess, _df_of_total(self.df, excess))


class _Differences(NamedTuple):
    """The differences between successive periods, in arrays of shape (n_differences,)."""

    squared: Floats
    variance: Floats
    """The part that sampling error explains."""
    slice_of: Integers
    n_slices: int

    def by_slice(self, terms: Floats) -> Floats:
        return np.array([np.bincount(self.slice_of, t, self.n_slices) for t in terms], np.float64)

    def ordinary_terms(self, is_known: Booleans) -> Floats:
        """Return each difference's terms for `_estimate`, which are 0 for a step.

        This is a forward search (Atkinson and Riani 2000): it starts from the smaller half of the
        differences and those that `is_known`, and admits any other that they make plausible. Where
        enough are known, the smaller half must be plausible beside those too, or a fault that comes
        and goes would pass for the ordinary spread.
        """
        offsets = offsets_of(np.bincount(self.slice_of, minlength=self.n_slices))
        rank = np.lexsort((self.squared / self.variance, self.slice_of)).argsort()
        is_smaller = rank < ((offsets[:-1] + offsets[1:]) // 2)[self.slice_of]
        has_few = np.bincount(self.slice_of, is_known, self.n_slices) < _FEWEST_DIFFERENCES
        _, _, is_plausible = self._fitted(is_known, self.variance)
        is_ordinary = is_known | (is_smaller & (has_few[self.slice_of] | is_plausible))
        total = self.variance
        for _ in range(_ITERATIONS):
            terms, total, is_plausible = self._fitted(is_ordinary, total)
            is_ordinary |= is_plausible
        return terms

    def _fitted(self, is_ordinary: Booleans, total: Floats) -> tuple[Floats, Floats, Booleans]:
        """Weight some differences by their `total` variance, and estimate it anew.

        Return their terms, each difference's new variance, and whether that makes it plausible.
        """
        weight = is_ordinary / total**2
        terms = np.array([weight * (self.squared - self.variance) / 2, weight, weight**2])
        between, df = (found[self.slice_of] for found in _estimate(self.by_slice(terms)))
        total = self.variance + 2 * between
        df = _df_of_total(df, 2 * between / self.variance)
        return terms, total, tails.t_p_value(np.sqrt(self.squared / total), df) > _STEP_LEVEL


def _estimate(sums: Floats) -> tuple[Floats, Floats]:
    """Return the weighted moment estimate of the variance, and its degrees of freedom."""
    excess, weight, squares = sums
    count = np.maximum(fill_nan(weight**2 / squares, 1.0), 1.0)
    # Neighbouring differences share a period, so each is worth about two thirds of one.
    return np.where(weight > 0, excess / weight, 0.0).clip(0), 2 * count**2 / (3 * count - 1)


def _df_of_total(df: Floats, excess: Floats) -> Floats:
    """Return the degrees of freedom of a known variance plus an estimated `excess` times as much.

    Satterthwaite's (1946) formula squares this factor, and so trusts an excess that came out low.
    """
    return np.where(excess > 0, df * (1 + 1 / excess), np.inf)
