"""Describe a partitioned run, for each of its steps to read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._engines.budget import Budget
from polars_binmetrics._engines.sums import Adder
from polars_binmetrics._inference.placements import PairedSweep
from polars_binmetrics._reductions.sums import Summed, every_row
from polars_binmetrics._reductions.swept import Sweep
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.engine import Job, Work
from polars_binmetrics._study.slices import Numbering
from polars_binmetrics._study.slicings import Slicing

KEPT_ROWS = "kept rows"


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking holds those plans of one job that need its rows in order of score."""

    job: int
    rows: Rows
    sweep: Sweep
    paired: PairedSweep | None
    """If this is set, the rows come from the baseline's partitions, with their placement values."""
    baseline_of: int | None
    """This is the index of the later ranking that has this one as its baseline."""

    @property
    def row_counts(self) -> tuple[str, str]:
        """Return the names of the sums that count each class's rows, whatever their weights."""
        return ("tp", "fp") if self.rows.weight is None else ("tp^0", "fp^0")

    @property
    def weight_sums(self) -> list[str]:
        return list(dict.fromkeys([*self.sweep.needs.weight_sums, *self.row_counts]))


@dataclass(frozen=True, eq=False)
class Schedule:
    slicings: Sequence[Slicing]
    most_slices: int
    adder: Adder
    rankings: Sequence[Ranking]
    budget: Budget

    @classmethod
    def of(cls, work: Work, columns: int, limit: int, threads: int = 1) -> Schedule:
        swept = [(index, job, sweep) for index, job in enumerate(work.jobs) if (sweep := job.sweep)]
        swept.sort(key=lambda item: item[1].paired is not None)
        paired_with = {job.paired.baseline: i for i, (_, job, _) in enumerate(swept) if job.paired}
        rankings = [
            Ranking(i, job.rows, s, job.paired, paired_with.get(job.rows)) for i, job, s in swept
        ]
        # The second read must find as many rows as the first.
        counted = Summed({KEPT_ROWS: every_row(0)}, lambda sums: sums[KEPT_ROWS])
        jobs = [Job(job.rows, [*job.plans, counted]) for job in work.jobs]
        adder = Adder(jobs, [job.terms for job in jobs])
        # Fine bins double the cumulative counts; a paired test adds one array for each slicing.
        weight_sums = [len(r.weight_sums) * (2 if r.sweep.binnings else 1) for r in rankings]
        budget = Budget.of(
            limit,
            threads,
            columns=columns,
            terms=len(adder),
            weight_sums=max(weight_sums, default=0) + (len(work.slicings) if paired_with else 0),
            slicings=len(work.slicings),
        )
        return cls(work.slicings, work.most_slices, adder, rankings, budget)

    def numbering(self, batch: pl.DataFrame) -> Numbering:
        return Numbering.of(batch, self.slicings, self.most_slices)
