"""What every step of a run in pieces needs to know."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.evaluation import Evaluation
from polars_binmetrics._audit.pieces.budget import Budget
from polars_binmetrics._audit.pieces.steps import masses_read
from polars_binmetrics._audit.slices import Slicing
from polars_binmetrics._audit.totals import Job
from polars_binmetrics._reductions.steps import Swept
from polars_binmetrics._rows.binary import Rows


@dataclass(frozen=True, eq=False)
class Ranking:
    """One model's plans that need its rows in order of score."""

    job: int
    rows: Rows
    plans: Sequence[Swept]
    masses: Sequence[str]

    @property
    def is_binned(self) -> bool:
        return any(plan.binning for plan in self.plans)

    @property
    def masses_held(self) -> int:
        """Fine bins hold as much again as the steps do."""
        return len(self.masses) * (2 if self.is_binned else 1)

    @property
    def reads_scores(self) -> bool:
        """Whether the plans need the scores' values as well as their order."""
        return "expected" in self.masses or self.is_binned

    @property
    def over_positives(self) -> bool:
        """Whether steps without a positive can be left out."""
        return not self.is_binned and all(plan.over_positives for plan in self.plans)


@dataclass(frozen=True, eq=False)
class Work:
    slicings: Sequence[Slicing]
    jobs: Sequence[Job]
    rankings: Sequence[Ranking]
    budget: Budget

    @classmethod
    def of(cls, evaluation: Evaluation, limit: int, threads: int = 1) -> Work:
        rankings = [
            Ranking(index, job.rows, job.swept, masses_read(job.swept, job.rows.score.dtype))
            for index, job in enumerate(evaluation.jobs)
            if job.swept
        ]
        budget = Budget.of(
            limit,
            threads,
            columns=len(evaluation.study.projection.exprs),
            terms=sum(len(job.terms) for job in evaluation.jobs),
            masses=max((ranking.masses_held for ranking in rankings), default=0),
            slicings=len(evaluation.slicings),
        )
        return cls(evaluation.slicings, evaluation.jobs, rankings, budget)

    def batches(self, frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        """One read of `frame`. The chunks are joined so that rounding is the same in every run."""
        for batch in frame.collect_batches(chunk_size=self.budget.batch_rows, engine="streaming"):
            yield batch.rechunk()
