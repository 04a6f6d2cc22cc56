"""What a cluster's workers run: the steps of a local run, on parts of files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_binmetrics._audit.evaluation import Evaluation
from polars_binmetrics._audit.pieces.census import Census, census_of, merged
from polars_binmetrics._audit.pieces.outcome import Sweeps, totals_from
from polars_binmetrics._audit.pieces.partial import Partial
from polars_binmetrics._audit.pieces.ranges import Range
from polars_binmetrics._audit.pieces.scatter import Layout, scattered
from polars_binmetrics._audit.pieces.separable import refuse_unless_row_by_row
from polars_binmetrics._audit.pieces.shuffle import parcel_table, piece_rows
from polars_binmetrics._audit.pieces.sweep import swept_piece
from polars_binmetrics._audit.pieces.tally import Tallies, tallies_of
from polars_binmetrics._audit.pieces.work import Ranking, Work
from polars_binmetrics._audit.slices import MAX_SLICES_EVALUATED
from polars_binmetrics._audit.study import Arguments, prepare
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._source import Files, Part


@dataclass(frozen=True, eq=False)
class Setup:
    evaluation: Evaluation
    """Its frame has the right columns and no rows: the caller may have no access to the files."""
    work: Work

    def batches(self, part: Part) -> list[pl.DataFrame]:
        """At least one, even if no row of the part has any weight."""
        rows = self.evaluation.study.projection(part.scan()).collect().rechunk()
        return list(rows.iter_slices(self.work.budget.batch_rows)) or [rows]


def set_up(source: Files, arguments: Arguments, confidence: float | None, limit: int) -> Setup:
    study = prepare(source, arguments, inference=confidence is not None)
    for expr in study.projection.exprs.values():
        refuse_unless_row_by_row(expr)
    study.refuse_more_slices_than(MAX_SLICES_EVALUATED)
    no_rows = pl.LazyFrame(schema=study.frame.collect_schema())
    evaluation = Evaluation(replace(study, frame=no_rows), confidence)
    return Setup(evaluation, Work.of(evaluation, limit))


def parts(source: Files, setup: Setup, rows: int) -> list[Part]:
    return source.parts(setup.evaluation.study.projection.uses, rows)


def count(setup: Setup, part: Part, index: int) -> Census:
    return census_of(setup.work, setup.batches(part), seed=index)


def merge_counts(setup: Setup, first: Census, second: Census) -> Census:
    return merged(setup.work, first, second)


def lay_out(setup: Setup, census: Census) -> Layout:
    return Layout.of(setup.work, census)


def ranges(layout: Layout) -> list[Sequence[Range]]:
    return [found.ranges for found in layout.ranges]


def slice_counts(layout: Layout) -> Sequence[int]:
    return layout.counts


def ranking(setup: Setup, index: int) -> Ranking:
    return setup.work.rankings[index]


def scatter(setup: Setup, layout: Layout, part: Part, index: int) -> Any:
    batches = setup.batches(part)
    return parcel_table(index, (p for b in batches for p in scattered(setup.work, layout, b)))


def tally(ranking: Ranking, counts: Sequence[int], table: Any) -> Tallies:
    return tallies_of(ranking, counts, piece_rows(table))


def sweep(
    ranking: Ranking, table: Any, before: Tallies, after: Tallies, whole: Tallies
) -> Sequence[Partial]:
    return swept_piece(ranking, piece_rows(table), before, after, whole)


def totals(setup: Setup, census: Census, sweeps: Sweeps) -> list[Totals]:
    return totals_from(setup.work, census, sweeps)
