"""Bootstrap standard errors of statistics over a study's slices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.progress import Advance
from polars_binmetrics._audit.study import Study
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._errors import WrongType
from polars_binmetrics._inference.replicates import (
    Integers,
    SumLayout,
    SweepLayout,
    SweptReplicates,
)
from polars_binmetrics._inference.resampling import Floats, resample
from polars_binmetrics._reductions.steps import Binning, ScoredSteps, row_mass
from polars_binmetrics._reductions.summary import Plan
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.binary import Rows

Replicates = Mapping[str, Floats]
"""Sums by name, each an array of slices by replicates."""


@dataclass(frozen=True, eq=False)
class Task:
    """Statistics of one or two models' sums. Paired models see the same replicates."""

    sides: Sequence[tuple[Rows, Plan]]
    statistics: Callable[..., Sequence[Floats]]

    @property
    def only_counts(self) -> bool:
        plans = [plan for _, plan in self.sides]
        return all(
            isinstance(plan, Summed) and all(term.is_boolean for term in plan.terms.values())
            for plan in plans
        )


class Bootstrap:
    """Resamples a study that is in memory. Each model is sorted once, for all slicings."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._frame = study.frame.collect()
        self._rankings: dict[tuple[Rows, str | None], tuple[Integers, Integers]] = {}

    def run(
        self, totals: Totals, tasks: Sequence[Task], advance: Advance
    ) -> dict[Task, list[pl.DataFrame]]:
        """For each task and each of its statistics, every slice's `se` and replicate `mean`."""
        if not tasks:
            advance(1)
            return {}
        slices = totals.slicing.slice_of_rows(self._frame)
        over_rows = [task for task in tasks if not task.only_counts]
        groups = [[task] for task in tasks if task.only_counts] + ([over_rows] if over_rows else [])
        found: dict[Task, list[pl.DataFrame]] = {}
        for group in groups:
            share = len(group) / len(tasks)

            def advance_by_share(done: float, share: float = share) -> None:
                advance(done * share)

            found |= self._run_together(group, slices, totals.count, advance_by_share)
        return found

    def _run_together(
        self, tasks: Sequence[Task], slices: Integers, count: int, advance: Advance
    ) -> dict[Task, list[pl.DataFrame]]:
        sides = [side for task in tasks for side in task.sides]
        units = self._units(sides, slices, merge=tasks[0].only_counts)
        sum_layouts, sweep_layouts = {}, {}
        for index, (rows, plan) in enumerate(sides):
            if isinstance(plan, Summed):
                terms = {name: units[f"{index} {name}"].to_numpy() for name in plan.terms}
                sum_layouts[rows, plan] = SumLayout(units["slice"].to_numpy(), count, terms)
            elif (rows, plan.binning) not in sweep_layouts:
                sweep_layouts[rows, plan.binning] = self._sweep(rows, plan.binning, slices, count)
        outputs: dict[Task, int] = {}

        def statistics(factors: Floats) -> list[Floats]:
            found: list[Floats] = []
            swept: dict[SweepLayout, SweptReplicates] = {}

            def sums(rows: Rows, plan: Plan) -> Replicates:
                if isinstance(plan, Summed):
                    return sum_layouts[rows, plan].sums(factors)
                layout = sweep_layouts[rows, plan.binning]
                if layout not in swept:
                    swept.clear()  # Tasks come model by model, so one layout at a time will do.
                    swept[layout] = SweptReplicates(layout, factors)
                return swept[layout].sums(plan)

            for task in tasks:
                values = task.statistics(*(sums(*side) for side in task.sides))
                outputs[task] = len(values)
                found += values
            return found

        options = self._study.arguments
        copies = units["copies"].to_numpy()
        spreads = iter(resample(statistics, copies, options.resamples, options.seed, advance))
        return {task: [next(spreads) for _ in range(outputs[task])] for task in tasks}

    def _units(
        self, sides: Sequence[tuple[Rows, Plan]], slices: Integers, *, merge: bool
    ) -> pl.DataFrame:
        """What is resampled: rows or, if `merge`, sets of rows that add the same to every sum."""
        terms = {
            f"{index} {name}": term.per_row(rows).cast(pl.Float64).fill_null(0.0)
            for index, (rows, plan) in enumerate(sides)
            if isinstance(plan, Summed)
            for name, term in plan.terms.items()
        }
        frequency = self._study.frequency
        copies = pl.col("weight").cast(pl.Float64).fill_null(1.0) if frequency else pl.lit(1.0)
        units = self._frame.select(slice=pl.Series(slices), copies=copies, **terms)
        if not merge:
            return units
        alike = [
            (pl.col(name) > 0 if frequency else pl.col(name)).alias(f"by {name}") for name in terms
        ]
        added = pl.col("copies", *terms).implode().list.sum()
        merged = units.group_by("slice", *alike).agg(added)
        return merged.sort("slice", *(f"by {name}" for name in terms))

    def _sweep(
        self, rows: Rows, binning: Binning | None, slices: Integers, count: int
    ) -> SweepLayout:
        key = (rows, binning.key if binning else None)
        if key not in self._rankings:
            level = rows.score.expr if binning is None else binning.index(_Scores(rows))
            ranked = (
                self._frame.select(level=level, kept=rows.kept)
                .with_row_index()
                .filter("kept")
                .sort("level", descending=True, maintain_order=True)
                .select("index", pl.col("level").rle_id().cast(pl.Int64))
            )
            self._rankings[key] = (ranked["index"].to_numpy(), ranked["level"].to_numpy())
        masses = self._frame.select(
            row_mass(name, rows.score.expr, rows.positive, rows.weight).alias(name)
            for name in ("tp", "fp")
        )
        arrays = {mass.name: mass.to_numpy() for mass in masses}
        return SweepLayout(slices, count, *self._rankings[key], arrays)


class _Scores(ScoredSteps):
    """Rows standing in for steps, for bins that depend on the score alone."""

    def __init__(self, rows: Rows) -> None:
        self.dtype = rows.score.dtype
        self._score = rows.score.expr

    @property
    def score(self) -> pl.Expr:
        return self._score

    @property
    def unit(self) -> pl.Expr:
        return self.total("tp")

    def total(self, mass: str) -> pl.Expr:
        raise WrongType("bins that move with the sample cannot be bootstrapped")

    through = above = total
