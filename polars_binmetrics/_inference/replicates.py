"""The Poisson bootstrap's replicates: each observation counts a random number of times."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from polars_binmetrics._inference import poisson
from polars_binmetrics._inference.evidence import SlicedRows
from polars_binmetrics._inference.poisson import Factors
from polars_binmetrics._inference.runs import OwnRuns, long_runs
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.totals import RankedCounts, StepRows
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.swept import CLASS_TOTALS, Sweep, Swept
from polars_binmetrics._rows.binary import Rows


class CellReplicates:
    """Of cells that share no row. A sum of Poisson counts is one too, so no row is needed.

    With unequal weights, a cell is its effective number of observations, all of one weight.
    """

    def __init__(
        self, weight_sums: Floats, squares: Floats, sides: Sequence[Mapping[str, Sequence[int]]]
    ) -> None:
        """Arrays are cells by slices. `sides` gives, for each model, the cells of each sum."""
        self._means = poisson.effective_counts(weight_sums, squares)
        self._weights = np.where(weight_sums > 0, weight_sums / self._means, 0.0)
        self._sides, self.cells = sides, weight_sums.size

    def draw(self, random: np.random.Generator, count: int) -> list[Sums]:
        drawn = random.poisson(self._means, (count, *self._means.shape)) * self._weights
        return [
            {name: drawn[:, cells].sum(axis=1) for name, cells in side.items()}
            for side in self._sides
        ]


class RowReplicates:
    """Of the rows in some slices of a slicing. Paired models see the same replicates.

    The unit that is drawn is a row, a whole cluster, or a run of rows that rank alike.
    """

    def __init__(
        self,
        sliced: SlicedRows,
        slicing: int,
        wanted: Booleans,
        sides: Sequence[tuple[Rows, Plan]],
        sampling: Sampling,
    ) -> None:
        held, count, (rows, _) = sliced.held, int(wanted.sum()), sides[0]
        numbers = np.where(wanted, wanted.cumsum() - 1, count).astype(np.min_scalar_type(count))
        groups = held.groups(rows, numbers.take(sliced.slice_of_rows(slicing)), count)
        self._draw: poisson.Draw = poisson.of_single_observations
        if (runs := long_runs(held, sides, groups, count, sampling)) is not None:
            self._draw = poisson.of_many_observations(runs.counts)
            self.cells = self._units = len(runs.counts)
            self._sides = [
                _swept_runs(held, rows, plan, groups, count, own)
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
            self._draw = poisson.of_many_observations(poisson.effective_counts(copies, copies))
        self._sides = [
            _summed(held, rows, plan, groups, count, unit_of_row, self._units)
            if isinstance(plan, Summed)
            else _swept(held, rows, plan, groups, count, unit_of_row)
            for rows, plan in sides
        ]
        is_summed = isinstance(sides[0][1], Summed)
        self.cells = max(self._units, count) if is_summed else int(is_drawn.sum())

    def draw(self, random: np.random.Generator, count: int) -> list[Sums]:
        factors = self._draw(random, (count, self._units))
        return [side(factors) for side in self._sides]


def _summed(
    held: HeldRows,
    rows: Rows,
    plan: Summed,
    groups: Integers,
    count: int,
    unit_of_row: Integers,
    units: int,
) -> Callable[[Factors], Sums]:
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


def _swept_runs(
    held: HeldRows, rows: Rows, plan: Plan, groups: Integers, count: int, runs: OwnRuns
) -> Callable[[Factors], Sums]:
    from scipy.sparse import csc_array

    standing = np.where(runs.stands_for_run, groups, groups.dtype.type(count))
    sums = _swept(held, rows, plan, standing, count, runs.stands_for_run.cumsum() - 1)
    adder = csc_array((runs.shares, (runs.of_shared, np.arange(len(runs.shares)))))
    return lambda factors: sums((adder @ factors.T).T)


def _swept(
    held: HeldRows, rows: Rows, plan: Plan, groups: Integers, count: int, unit_of_row: Integers
) -> Callable[[Factors], Sums]:
    assert isinstance(plan, Swept)
    sweep = Sweep([plan], rows.score.dtype)
    ranked = held.ranked(rows, groups, count, numbered=True)
    layout = StepRows(ranked, only_positives=plan.over_positives)
    units = {label: unit_of_row.take(layout.members(label)) for label in CLASS_TOTALS}

    def sums(factors: Factors) -> Sums:
        steps = RankedCounts(layout, {label: factors.take(u, axis=1) for label, u in units.items()})
        return sweep.terms(steps) | sweep.totals(steps)

    return sums
