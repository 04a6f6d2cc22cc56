"""Running the pieces one after another in this process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import polars as pl

from polars_binmetrics._audit.evaluation import Evaluation
from polars_binmetrics._audit.pieces.census import census_of
from polars_binmetrics._audit.pieces.files import check_files
from polars_binmetrics._audit.pieces.outcome import totals_from
from polars_binmetrics._audit.pieces.partial import Partial, joined
from polars_binmetrics._audit.pieces.ranges import Ranges
from polars_binmetrics._audit.pieces.scatter import Layout, scattered
from polars_binmetrics._audit.pieces.spill import Spill, temporary_spill
from polars_binmetrics._audit.pieces.sweep import swept_piece, swept_tie
from polars_binmetrics._audit.pieces.tally import Tallies, added, nothing, tallies_of
from polars_binmetrics._audit.pieces.work import Ranking, Work
from polars_binmetrics._audit.progress import Advance, progress_bar
from polars_binmetrics._audit.slices import MAX_SLICES_EVALUATED
from polars_binmetrics._audit.source import parquet_paths
from polars_binmetrics._audit.study import Arguments, prepare


def evaluate_locally(
    frame: Any, arguments: Arguments, confidence: float | None, limit: int
) -> pl.DataFrame:
    check_files(parquet_paths(frame) or [])
    study = prepare(frame, arguments, inference=confidence is not None)
    study.refuse_more_slices_than(MAX_SLICES_EVALUATED)
    evaluation = Evaluation(study, confidence)
    work = Work.of(evaluation, limit)
    # Each read of the source and each model's sweep counts as one step.
    steps = 2 + len(work.rankings) if work.rankings else 1
    with progress_bar(arguments.progress, steps, "evaluate") as advance:

        def batches() -> Iterator[pl.DataFrame]:
            for batch in work.batches(study.frame):
                yield batch
                advance(batch.height / study.height)

        census = census_of(work, batches())
        if not work.rankings:
            return evaluation.table(totals_from(work, census, []), {})
        layout = Layout.of(work, census)
        with temporary_spill() as spill:
            for batch in batches():
                for piece, parcel in scattered(work, layout, batch):
                    spill.append(piece, parcel)
            sweeps = [
                _sweep(ranking, ranges, layout.counts, spill, advance)
                for ranking, ranges in zip(work.rankings, layout.ranges, strict=True)
            ]
    return evaluation.table(totals_from(work, census, sweeps), {})


def _sweep(
    ranking: Ranking, ranges: Ranges, counts: Sequence[int], spill: Spill, advance: Advance
) -> tuple[Sequence[Partial], Tallies]:
    def carried(start: Tallies, pieces: Sequence[int]) -> Tallies:
        return reduce(added, (tallies_of(ranking, counts, spill.read(p)) for p in pieces), start)

    whole = carried(nothing(ranking, counts), [p for found in ranges.ranges for p in found.pieces])

    def partials() -> Iterator[Sequence[Partial]]:
        after = nothing(ranking, counts)
        for found in ranges.ranges:
            before = after
            if found.tie is None:
                piece = spill.read(found.pieces.start)
                after = added(before, tallies_of(ranking, counts, piece))
                yield swept_piece(ranking, piece, before, after, whole)
            else:
                after = carried(before, found.pieces)
                yield swept_tie(ranking, found.tie, before, after, whole)
            advance(1 / len(ranges.ranges))

    return reduce(partial(joined, ranking, whole=whole), partials()), whole
