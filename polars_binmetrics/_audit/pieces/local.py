"""Running the pieces in this process, through a temporary folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import polars as pl

from polars_binmetrics._audit.evaluation import Evaluation
from polars_binmetrics._audit.pieces.census import census_of
from polars_binmetrics._audit.pieces.outcome import totals_from
from polars_binmetrics._audit.pieces.partial import Partial, joined
from polars_binmetrics._audit.pieces.ranges import Ranges
from polars_binmetrics._audit.pieces.scatter import Layout, scattered
from polars_binmetrics._audit.pieces.spill import Spill, temporary_spill
from polars_binmetrics._audit.pieces.sweep import swept_piece, swept_tie
from polars_binmetrics._audit.pieces.tally import Tallies, added, nothing, tallies_of
from polars_binmetrics._audit.pieces.threads import Threads
from polars_binmetrics._audit.pieces.work import Ranking, Work
from polars_binmetrics._audit.progress import Advance, progress_bar
from polars_binmetrics._audit.slices import MAX_SLICES_EVALUATED
from polars_binmetrics._audit.study import Arguments, prepare
from polars_binmetrics._source import open_source


def evaluate_locally(
    frame: Any, arguments: Arguments, confidence: float | None, limit: int
) -> pl.DataFrame:
    source = open_source(frame, arguments.names, memory_limit=limit)
    study = prepare(source, arguments, inference=confidence is not None)
    study.refuse_more_slices_than(MAX_SLICES_EVALUATED)
    evaluation = Evaluation(study, confidence)
    work = Work.of(evaluation, limit, pl.thread_pool_size())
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
        with temporary_spill() as spill, Threads(work.budget.threads) as threads:
            for parcels in threads.run(partial(scattered, work, layout, b) for b in batches()):
                for piece, parcel in parcels:
                    spill.append(piece, parcel)
            sweeps = [
                _sweep(ranking, ranges, layout.counts, spill, threads, advance)
                for ranking, ranges in zip(work.rankings, layout.ranges, strict=True)
            ]
    return evaluation.table(totals_from(work, census, sweeps), {})


def _sweep(
    ranking: Ranking,
    ranges: Ranges,
    counts: Sequence[int],
    spill: Spill,
    threads: Threads,
    advance: Advance,
) -> tuple[Sequence[Partial], Tallies]:
    def tally(piece: int) -> Tallies:
        return tallies_of(ranking, counts, spill.read(piece))

    pieces = [piece for found in ranges.ranges for piece in found.pieces]
    tallies = threads.run(partial(tally, piece) for piece in pieces)
    whole = reduce(added, tallies, nothing(ranking, counts))

    def sweeps() -> Iterator[Callable[[], Sequence[Partial]]]:
        """Adds the tallies up in the same order again, so that the last equals `whole`."""
        after = nothing(ranking, counts)
        for found in ranges.ranges:
            before = after
            if found.tie is None:
                piece = spill.read(found.pieces.start)
                after = added(before, tallies_of(ranking, counts, piece))
                yield partial(swept_piece, ranking, piece, before, after, whole)
            else:
                after = reduce(added, map(tally, found.pieces), before)
                yield partial(swept_tie, ranking, found.tie, before, after, whole)
            advance(1 / len(ranges.ranges))

    return reduce(partial(joined, ranking, whole=whole), threads.run(sweeps())), whole
