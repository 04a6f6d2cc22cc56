"""A cluster's workers run these tasks: the steps of an out-of-core run, on parts of files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl

from polars_binmetrics._engines import partitions
from polars_binmetrics._engines.budget import Budget
from polars_binmetrics._engines.first_pass import FirstPass, first_pass_of, merged
from polars_binmetrics._engines.partials import Partial
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.scatter import Partitioning, scattered
from polars_binmetrics._engines.schedule import Ranking, Schedule
from polars_binmetrics._engines.separable import refuse_unless_row_by_row
from polars_binmetrics._engines.shuffle import block_table, partition_rows
from polars_binmetrics._errors import InputNote, holding_notes
from polars_binmetrics._source import Files, Part
from polars_binmetrics._study.arguments import Columns
from polars_binmetrics._study.engine import Found, Step
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.selection import require_rows
from polars_binmetrics._study.stacking import resolve_all

_BATCHES_PER_PART = 4


@dataclass(frozen=True, eq=False)
class ProjectedPart:
    """A part of a file, with the steps that make a study's rows of it."""

    part: Part
    steps: Sequence[Step]

    def then(self, step: Step) -> ProjectedPart:
        return ProjectedPart(self.part, [*self.steps, step])

    def rows(self) -> pl.LazyFrame:
        return reduce(pl.LazyFrame.pipe, self.steps, self.part.scan())


def opened(
    sources: Sequence[Files], columns: Columns, limit: int
) -> tuple[Inputs, list[ProjectedPart], list[InputNote]]:
    """Read the files' footers, and return the inputs, the parts and the notes for the caller."""
    parts = []
    with holding_notes() as notes:
        each = [inputs for inputs, _ in resolve_all(sources, columns)]
        for source, inputs in zip(sources, each, strict=True):
            for expr in inputs.sources.values():
                refuse_unless_row_by_row(expr)
            rows = _BATCHES_PER_PART * Budget.of(limit, 1, columns=len(inputs.sources)).batch_rows
            parts += [ProjectedPart(p, [inputs.project]) for p in source.parts(inputs.uses, rows)]
    require_rows(len(parts))
    return each[0], parts, list({str(note): note for note in notes}.values())


def gather(
    part: ProjectedPart, columns: Sequence[str], read: Callable[[pl.DataFrame], Found]
) -> Found:
    return read(part.rows().select(columns).collect())


def count(part: ProjectedPart, schedule: Schedule, index: int) -> FirstPass:
    batches = enumerate(_batches(part, schedule))
    return merged(schedule, *(first_pass_of(schedule, batch, [index, i]) for i, batch in batches))


def scatter(part: ProjectedPart, schedule: Schedule, index: int, partitioning: Partitioning) -> Any:
    batches = _batches(part, schedule)
    return block_table(
        index, (block for batch in batches for block in scattered(schedule, partitioning, batch))
    )


def weight_sums(ranking: Ranking, counts: Sequence[int], table: Any) -> partitions.WeightSums:
    return partitions.weight_sums_of(ranking, counts, partition_rows(table))


def sweep(
    with_totals: partitions.RangeWithTotals,
    table: Any,
    partition: int,
    is_first: bool,
    paired_ranges: Ranges | None,
) -> tuple[list[Partial], Any]:
    rows = pl.DataFrame() if table is None else partition_rows(table)
    partials, blocks = with_totals.swept(rows, is_first, paired_ranges)
    return partials, block_table(partition, blocks)


def _batches(part: ProjectedPart, schedule: Schedule) -> list[pl.DataFrame]:
    """Return at least one batch, even if no row of the part has any weight."""
    rows = part.rows().collect().rechunk()
    return list(rows.iter_slices(schedule.budget.batch_rows)) or [rows]
