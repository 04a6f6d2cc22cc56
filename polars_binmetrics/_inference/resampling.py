"""Drawing the Poisson bootstrap's replicates, and reducing them in blocks of bounded memory.

In a replicate each observation counts a Poisson(1) number of times (Hanley and MacGibbon 2006).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl

from polars_binmetrics._inference import poisson
from polars_binmetrics._inference.estimate import zero_if_tiny
from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._inference.poisson import Factors, OwnRuns, long_runs
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._kernel.totals import RankedCounts, StepRows
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, mask_unless
from polars_binmetrics._reductions.fitted import Fitted, grouped_sample
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.swept import CLASS_TOTALS, Sweep, Swept
from polars_binmetrics._rows.binary import Rows

_BLOCK_CELLS = 400_000
_BLOCKS_PER_THREAD = 8


class Replicates(Protocol):
    """A source of bootstrap replicates."""

    @property
    def cells(self) -> int:
        """Return the length of the longest array that one replicate takes."""

    def draw(self, random: np.random.Generator, count: int) -> Sequence[Sums]:
        """Return each model's sums in `count` replicates, each of shape (count, n_slices)."""


@dataclass(frozen=True)
class RunningMoments:
    """The count, mean and sum of squared deviations of each slice's defined replicates."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, replicates: Floats) -> RunningMoments:
        """Compute the moments of replicates of shape (n_replicates, n_slices)."""
        defined = np.isfinite(replicates)
        count = defined.sum(axis=0).astype(np.float64)
        mean = replicates.sum(axis=0, where=defined) / np.maximum(count, 1)
        return cls(count, mean, ((replicates - mean) ** 2).sum(axis=0, where=defined))

    def merged(self, other: RunningMoments) -> RunningMoments:
        """Combine two blocks by the pairwise update of Chan, Golub and LeVeque (1979)."""
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + shift**2 * self.count * share
        return RunningMoments(count, self.mean + shift * share, squares)

    def se_and_mean(self, resamples: int) -> Floats:
        """Return the standard error and the mean, of shape (2, n_slices).

        Undefined replicates are dropped; if most are undefined, so are both results.
        """
        se = np.sqrt(self.squares / np.maximum(self.count - 1, 1))
        found = np.array([zero_if_tiny(se), self.mean])
        return mask_unless(self.count >= max(2, resamples / 2), found)


def resample(
    replicates: Replicates,
    statistics: Callable[[Sequence[Sums]], Sequence[Floats]],
    resamples: int,
    seed: int,
    advance: Advance,
) -> Floats:
    """Return bootstrap standard errors and means, of shape (n_statistics, 2, n_slices).

    Blocks have their own seeds and merge in order, so the number of threads changes nothing.
    """
    per_block = max(1, _BLOCK_CELLS // max(1, replicates.cells))
    sizes = [min(per_block, resamples - start) for start in range(0, resamples, per_block)]

    def block(index: int) -> list[RunningMoments]:
        sums = replicates.draw(np.random.default_rng([seed, index]), sizes[index])
        return list(map(RunningMoments.of, statistics(sums)))

    threads = threads_calling_polars()
    moments: list[RunningMoments] = []
    for start in range(0, len(sizes), _BLOCKS_PER_THREAD * threads):
        indices = range(len(sizes))[start : start + _BLOCKS_PER_THREAD * threads]
        for found in in_parallel(block, indices, threads):
            moments = list(map(RunningMoments.merged, moments, found)) if moments else found
        advance(sum(sizes[index] for index in indices) / resamples)
    return np.array([each.se_and_mean(resamples) for each in moments])


class CellReplicates:
    """Poisson replicates of disjoint cells, such as those of a confusion matrix.

    A sum of Poisson counts is one too, so no row is needed. With unequal weights, a cell is its
    effective number of observations, all of one weight.
    """

    def __init__(
        self, weight_sums: Floats, squares: Floats, sides: Sequence[Mapping[str, Sequence[int]]]
    ) -> None:
        """Take sums of shape (n_cells, n_slices) and, for each model, the cells of each sum."""
        self._means = poisson.effective_counts(weight_sums, squares)
        self._weights = np.where(weight_sums > 0, weight_sums / self._means, 0.0)
        self._sides, self.cells = sides, weight_sums.size

    def draw(self, random: np.random.Generator, count: int) -> list[Sums]:
        """Draw Poisson bootstrap replicates of the confusion matrix, with one count a cell."""
        drawn = random.poisson(self._means, (count, *self._means.shape)) * self._weights
        return [
            {name: drawn[:, cells].sum(axis=1) for name, cells in side.items()}
            for side in self._sides
        ]


class RowReplicates:
    """Poisson replicates of the rows in some slices of a slicing.

    The unit that is drawn is a row, a whole cluster, or a run of rows that rank alike. Paired
    models see the same replicates.
    """

    def __init__(
        self,
        sliced: SlicedRows,
        wanted: Booleans,
        sides: Sequence[tuple[Rows, Plan]],
        sampling: Sampling,
    ) -> None:
        held, count, (rows, _) = sliced.held, int(wanted.sum()), sides[0]
        numbers = np.where(wanted, wanted.cumsum() - 1, count).astype(np.min_scalar_type(count))
        groups = held.groups(rows, numbers.take(sliced.slice_of_rows()), count)
        self._draw: poisson.Draw = poisson.draw_single_counts
        if (runs := long_runs(held, sides, groups, count, sampling)) is not None:
            self._draw = poisson.mean_count_sampler(runs.counts)
            self.cells = self._units = len(runs.counts)
            self._sides = [
                _run_replicator(held, rows, plan, groups, count, own)
                for (rows, plan), own in zip(sides, runs.sides, strict=True)
            ]
            return
        is_drawn = groups < count
        unit_of_row, self._units = is_drawn.cumsum() - 1, int(is_drawn.sum())
        if rows.cluster is not None:
            ids = held.ids(rows.cluster)
            has_rows = np.bincount(ids[is_drawn], minlength=ids.max() + 1) > 0
            unit_of_row, self._units = (has_rows.cumsum() - 1)[ids], int(has_rows.sum())
        elif sampling.repeats_rows and rows.weight is not None:
            copies = held.array(rows.weight)[is_drawn]
            self._draw = poisson.mean_count_sampler(poisson.effective_counts(copies, copies))
        self._sides = [
            replicator(held, rows, plan, groups, count, unit_of_row, self._units)
            for rows, plan in sides
        ]
        is_summed = isinstance(sides[0][1], Summed)
        self.cells = max(self._units, count) if is_summed else int(is_drawn.sum())

    def draw(self, random: np.random.Generator, count: int) -> list[Sums]:
        """Draw Poisson bootstrap replicates, with one count for each row, run or cluster."""
        factors = self._draw(random, (count, self._units))
        return [side(factors) for side in self._sides]


def replicator(
    held: HeldRows,
    rows: Rows,
    plan: Plan,
    groups: Integers,
    count: int,
    unit_of_row: Integers,
    units: int,
) -> Callable[[Factors], Sums]:
    """Return the function from the units' factors, of shape (n_replicates, units), to the sums."""
    if isinstance(plan, Summed):
        return _summed_replicator(held, rows, plan, groups, count, unit_of_row, units)
    if isinstance(plan, Fitted):
        return partial(_refitted, held.columns(rows), plan, groups, count, unit_of_row)
    return _swept_replicator(held, rows, plan, groups, count, unit_of_row)


def _refitted(
    columns: tuple[Floats, Booleans, Floats | None],
    plan: Fitted,
    groups: Integers,
    count: int,
    unit_of_row: Integers,
    factors: Factors,
) -> Sums:
    """Fit all replicates of all groups at once, as groups of their own."""
    (scores, positive, own), n = columns, len(factors)
    weight = factors[:, unit_of_row] * (1.0 if own is None else own)
    cell = np.where(
        (weight > 0) & (groups < count), groups + count * np.arange(n)[:, None], n * count
    )
    sample = grouped_sample(
        np.tile(scores, n), np.tile(positive, n), weight.ravel(), cell.ravel(), n * count
    )
    return {name: sums.reshape(n, count) for name, sums in plan.sums(sample, 1).items()}


def _summed_replicator(
    held: HeldRows,
    rows: Rows,
    plan: Summed,
    groups: Integers,
    count: int,
    unit_of_row: Integers,
    units: int,
) -> Callable[[Factors], Sums]:
    """Return the function from the units' factors to a `Summed` plan's sums: a sparse product."""
    from scipy.sparse import csr_array

    adders = {}
    for name, term in plan.terms.items():
        values = held.array(term.per_row(rows).cast(pl.Float64).fill_null(0.0))
        adds = (values != 0) & (groups < count)
        adders[name] = csr_array((values[adds], (groups[adds], unit_of_row[adds])), (count, units))

    def sums(factors: Factors) -> Sums:
        by_unit = np.ascontiguousarray(factors.T, np.float64)
        return {name: (adder @ by_unit).T for name, adder in adders.items()}

    return sums


def _run_replicator(
    held: HeldRows, rows: Rows, plan: Plan, groups: Integers, count: int, runs: OwnRuns
) -> Callable[[Factors], Sums]:
    """Return the function from the runs' factors to a `Swept` plan's sums."""
    from scipy.sparse import csc_array

    representatives = np.where(runs.is_representative, groups, groups.dtype.type(count))
    sums = _swept_replicator(
        held, rows, plan, representatives, count, runs.is_representative.cumsum() - 1
    )
    adder = csc_array((runs.shares, (runs.of_shared, np.arange(len(runs.shares)))))
    return lambda factors: sums((adder @ factors.T).T)


def _swept_replicator(
    held: HeldRows, rows: Rows, plan: Plan, groups: Integers, count: int, unit_of_row: Integers
) -> Callable[[Factors], Sums]:
    """Return the function from the units' factors to a `Swept` plan's sums. It sorts only once."""
    assert isinstance(plan, Swept)
    sweep = Sweep([plan], rows.score.dtype)
    ranked = held.ranked(rows, groups, count, numbered=True)
    layout = StepRows(ranked, only_positives=plan.over_positives)
    units = {label: unit_of_row.take(layout.members(label)) for label in CLASS_TOTALS}

    def sums(factors: Factors) -> Sums:
        steps = RankedCounts(layout, {label: factors.take(u, axis=1) for label, u in units.items()})
        return sweep.terms(steps) | sweep.totals(steps)

    return sums
