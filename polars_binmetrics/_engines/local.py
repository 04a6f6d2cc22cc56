"""The engine that keeps to a memory limit on this machine, through a temporary folder."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce

import polars as pl

from polars_binmetrics._engines import pieces
from polars_binmetrics._engines.budget import Budget
from polars_binmetrics._engines.census import Census, census_of, merged
from polars_binmetrics._engines.partials import Partial, joined, totals_from
from polars_binmetrics._engines.scatter import Layout, Parcels, scattered
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._engines.spill import Spill
from polars_binmetrics._inference.evidence import Advance
from polars_binmetrics._source import temporary_folder
from polars_binmetrics._study.engine import Found, Totals, Work
from polars_binmetrics._study.inputs import Inputs


class LocalEngine:
    def __init__(self, inputs: Inputs, frame: pl.LazyFrame, limit: int) -> None:
        self.inputs, self._frame, self._limit = inputs, frame, limit
        self._height = 1

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        budget = Budget.of(self._limit, pl.thread_pool_size(), columns=len(columns))
        found = map(read, self._batches(self._frame.select(columns), budget))
        return reduce(lambda *two: merge(two), found)

    def totals(self, work: Work, advance: Advance) -> Totals:
        schedule = Schedule.of(work, len(self.inputs.sources), self._limit, pl.thread_pool_size())
        budget, rankings = schedule.budget, schedule.rankings
        # Each read of the source and each model's sweep counts as one step.
        step = 1 / (2 + len(rankings)) if rankings else 1

        def batches() -> Iterator[pl.DataFrame]:
            for batch in self._batches(self._frame, budget):
                yield batch
                advance(step * batch.height / self._height)

        counting = (partial(census_of, schedule, b, [i]) for i, b in enumerate(batches()))
        found: list[Census] = []
        for census in _a_few_at_once(counting, budget):
            found.append(census)
            # Merging only once as much again is waiting keeps the cost linear with many slices.
            if sum(len(part.slices) for part in found[1:]) >= len(found[0].slices):
                found = [merged(schedule, *found)]
        census = merged(schedule, *found)
        if not rankings:
            return totals_from(schedule, census, [])
        layout = Layout.of(census)
        with temporary_folder() as folder:
            spill = Spill(folder)
            dealing = (partial(scattered, schedule, layout, batch) for batch in batches())
            for parcels in _a_few_at_once(dealing, budget):
                spill.extend(parcels)
            sweeps = [
                _sweep(schedule, layout, index, spill, lambda done: advance(step * done))
                for index in range(len(rankings))
            ]
        return totals_from(schedule, census, sweeps)

    def _batches(self, frame: pl.LazyFrame, budget: Budget) -> Iterator[pl.DataFrame]:
        """At least one. The chunks are joined so that rounding is the same in every run."""
        height = 0
        for batch in frame.collect_batches(chunk_size=budget.batch_rows, engine="streaming"):
            height += batch.height
            yield batch.rechunk()
        if not height:
            yield pl.DataFrame(schema=frame.collect_schema())
        self._height = max(height, 1)


def _sweep(
    schedule: Schedule, layout: Layout, index: int, spill: Spill, advance: Advance
) -> tuple[Sequence[Partial], pieces.Masses]:
    ranking, ranges, counts = schedule.rankings[index], layout.ranges[index].ranges, layout.counts
    heir = None if ranking.hands_on_to is None else layout.ranges[ranking.hands_on_to]
    nothing = pieces.no_masses(ranking, counts)

    def masses(piece: int) -> pieces.Masses:
        return pieces.masses_of(ranking, counts, spill.read(piece))

    counting = (partial(masses, piece) for found in ranges for piece in found.pieces)
    whole = reduce(pieces.added, _a_few_at_once(counting, schedule.budget), nothing)

    def sweeps() -> Iterator[Callable[[], tuple[list[Partial], Parcels]]]:
        """Adds the masses up in the same order again, so that the last equals `whole`."""
        after = nothing
        for found in ranges:
            before, rows = after, pl.DataFrame()
            if found.tie is None:
                rows = spill.read(found.pieces.start)
                after = pieces.added(before, pieces.masses_of(ranking, counts, rows))
            else:
                after = reduce(pieces.added, map(masses, found.pieces), before)
            placed = pieces.PlacedRange(ranking, found.tie, before, after, whole)
            if found.tie is not None and (heir or ranking.paired):
                for piece in found.pieces:
                    yield partial(
                        placed.swept, spill.read(piece), piece == found.pieces.start, heir
                    )
            else:
                yield partial(placed.swept, rows, True, heir)
            advance(1 / len(ranges))

    def partials() -> Iterator[list[Partial]]:
        for found, parcels in _a_few_at_once(sweeps(), schedule.budget):
            spill.extend(parcels)
            yield found

    return reduce(partial(joined, ranking.sweep), partials()), whole


def _a_few_at_once(calls: Iterable[Callable[[], Found]], budget: Budget) -> Iterator[Found]:
    """The results, in order. Unlike a pool's `map`, this takes up one call per thread at a time."""
    running: deque[Future[Found]] = deque()
    with ThreadPoolExecutor(budget.threads) as pool:
        for call in calls:
            running.append(pool.submit(call))
            if len(running) == budget.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
