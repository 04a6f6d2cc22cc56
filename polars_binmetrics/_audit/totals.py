"""Each slice's sums, for a frame whose sorted columns fit in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.progress import Advance, silent
from polars_binmetrics._audit.slices import Slicing
from polars_binmetrics._audit.study import Study
from polars_binmetrics._reductions.steps import Swept
from polars_binmetrics._reductions.summary import Plan, checked_for, summary
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows

# Streamed floats are added in whatever order the threads finish, so their last bits vary from
# run to run. Up to this many cells, a term's values are held and added in row order.
_MAX_CELLS_ADDED_IN_ORDER = 40_000_000


@dataclass(frozen=True, eq=False)
class Job:
    """The sums wanted of one model's rows."""

    rows: Rows
    plans: Sequence[Plan]

    @property
    def terms(self) -> dict[str, Term]:
        return {n: t for p in self.plans if isinstance(p, Summed) for n, t in p.terms.items()}

    @property
    def swept(self) -> list[Swept]:
        return [plan for plan in self.plans if isinstance(plan, Swept)]


@dataclass(frozen=True, eq=False)
class Totals:
    """One slicing's slices, in the order of `Slicing.aggregate`, and each job's sums for them."""

    slicing: Slicing
    slices: pl.DataFrame
    """The slicing's key columns."""
    sums: Sequence[pl.DataFrame]

    @property
    def count(self) -> int:
        return self.sums[0].height


def totals_of(
    study: Study, slicings: Sequence[Slicing], jobs: Sequence[Job], advance: Advance = silent
) -> Iterator[Totals]:
    """Sums stream in one query per slicing; each model's sort runs apart, to bound memory."""
    streamed: dict[Slicing, Totals] = {}
    for slicing in slicings:
        # The overall sums are those of any other slicing, added up.
        parts = slicing if slicing.keys else next((s for s in slicings if s.keys), slicing)
        found = streamed.pop(parts, None) or _streamed(study, parts, jobs)
        if parts is not slicing:
            streamed[parts] = found
            found = Totals(slicing, pl.DataFrame(), [sums.sum() for sums in found.sums])
        sums = []
        for job, added in zip(jobs, found.sums, strict=True):
            if job.swept:
                added = added.hstack(struct_per_slice(study, slicing, summary(job.rows, job.swept)))
            sums.append(added)
            advance(1 / len(jobs))
        yield Totals(slicing, found.slices, sums)


def struct_per_slice(study: Study, slicing: Slicing, aggregation: pl.Expr) -> pl.DataFrame:
    """The fields of a struct aggregation, one row per slice."""
    query = slicing.aggregate(study.frame, [aggregation.alias("fields")])
    return query.collect()["fields"].struct.unnest()


def _streamed(study: Study, slicing: Slicing, jobs: Sequence[Job]) -> Totals:
    def is_float(job: Job, term: Term) -> bool:
        return not term.is_boolean or (job.rows.weight is not None and term.weight_power > 0)

    floats = sum(is_float(job, term) for job in jobs for term in job.terms.values())
    in_order = study.height * floats <= _MAX_CELLS_ADDED_IN_ORDER

    def total(job: Job, term: Term) -> pl.Expr:
        if in_order and is_float(job, term):
            return term.per_row(job.rows).implode().list.sum()
        return term.total(job.rows)

    aggregations = [
        checked_for(job.rows, job.plans)
        .checked(pl.struct(total(job, term).alias(name) for name, term in job.terms.items()))
        .alias(f"job {index}")
        for index, job in enumerate(jobs)
    ]
    result = slicing.aggregate(study.frame, aggregations).collect()
    sums = [result[f"job {index}"].struct.unnest() for index in range(len(jobs))]
    return Totals(slicing, result.select(slicing.columns), sums)
