"""Keep to a memory limit on this machine, by spilling partitions to a temporary folder."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce

import polars as pl

from polars_binmetrics._engines import partitions
from polars_binmetrics._engines.budget import Budget
from polars_binmetrics._engines.first_pass import FirstPass, first_pass_of, merged
from polars_binmetrics._engines.partials import Partial, joined, totals_from
from polars_binmetrics._engines.scatter import Partitioning, ShuffleBlocks, scattered
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._engines.spill import OnDisk, Spill
from polars_binmetrics._inference.evidence import Advance
from polars_binmetrics._source import temporary_folder
from polars_binmetrics._study.engine import Found, Step, Totals, Work
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.staged import Staged


class OutOfCoreEngine:
    holds_rows = False

    def __init__(self, inputs: Inputs, frame: pl.LazyFrame, limit: int) -> None:
        self.inputs, self._frame, self._limit = inputs, frame, limit
        self._height = 1

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        return reduce(lambda *two: merge(two), map(read, self._batches_of(columns)))

    def stage(self, read: Callable[[pl.DataFrame], Found], columns: Sequence[str]) -> Staged[Found]:
        return OnDisk(map(read, self._batches_of(columns)))

    def derived(self, inputs: Inputs, step: Step) -> OutOfCoreEngine:
        return OutOfCoreEngine(inputs, step(self._frame), self._limit)

    def totals(self, work: Work, advance: Advance) -> Totals:
        schedule = Schedule.of(work, len(self.inputs.sources), self._limit, pl.thread_pool_size())
        budget, rankings = schedule.budget, schedule.rankings
        # Each read of the source and each model's sweep counts as one step.
        step = 1 / (2 + len(rankings)) if rankings else 1

        def batches() -> Iterator[pl.DataFrame]:
            for batch in self._batches(self._frame, budget):
                yield batch
                advance(step * batch.height / self._height)

        counting = (partial(first_pass_of, schedule, b, [i]) for i, b in enumerate(batches()))
        found: list[FirstPass] = []
        for first_pass in _run_in_order(counting, budget):
            found.append(first_pass)
            # Merging only once as much again is waiting keeps the cost linear with many slices.
            if sum(len(part.slices) for part in found[1:]) >= len(found[0].slices):
                found = [merged(schedule, *found)]
        first_pass = merged(schedule, *found)
        if not rankings:
            return totals_from(schedule, first_pass, [])
        partitioning = Partitioning.of(first_pass)
        with temporary_folder() as folder:
            spill = Spill(folder)
            scattering = (partial(scattered, schedule, partitioning, batch) for batch in batches())
            for blocks in _run_in_order(scattering, budget):
                spill.extend(blocks)
            sweeps = [
                _sweep(schedule, partitioning, index, spill, lambda done: advance(step * done))
                for index in range(len(rankings))
            ]
        return totals_from(schedule, first_pass, sweeps)

    def _batches_of(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        budget = Budget.of(self._limit, pl.thread_pool_size(), columns=len(columns))
        return self._batches(self._frame.select(columns), budget)

    def _batches(self, frame: pl.LazyFrame, budget: Budget) -> Iterator[pl.DataFrame]:
        """Yield at least one batch, each in one chunk so that rounding is the same in every run."""
        height = 0
        for batch in frame.collect_batches(chunk_size=budget.batch_rows, engine="streaming"):
            height += batch.height
            yield batch.rechunk()
        if not height:
            yield pl.DataFrame(schema=frame.collect_schema())
        self._height = max(height, 1)


def _sweep(
    schedule: Schedule, partitioning: Partitioning, index: int, spill: Spill, advance: Advance
) -> tuple[Sequence[Partial], partitions.WeightSums]:
    """Return one ranking's partial sums and its total sums of weights, for each slicing."""
    ranking, ranges, counts = (
        schedule.rankings[index],
        partitioning.ranges[index].ranges,
        partitioning.counts,
    )
    paired_ranges = (
        None if ranking.baseline_of is None else partitioning.ranges[ranking.baseline_of]
    )
    zeros = partitions.no_weight_sums(ranking, counts)

    def weight_sums(partition: int) -> partitions.WeightSums:
        return partitions.weight_sums_of(ranking, counts, spill.read(partition))

    counting = (
        partial(weight_sums, partition) for found in ranges for partition in found.partitions
    )
    whole = reduce(partitions.added, _run_in_order(counting, schedule.budget), zeros)

    def sweeps() -> Iterator[Callable[[], tuple[list[Partial], ShuffleBlocks]]]:
        """Yield the ranges' sweeps. Weights add up in the same order again, to exactly `whole`."""
        after = zeros
        for found in ranges:
            before, rows = after, pl.DataFrame()
            if found.tie is None:
                rows = spill.read(found.partitions.start)
                after = partitions.added(before, partitions.weight_sums_of(ranking, counts, rows))
            else:
                after = reduce(partitions.added, map(weight_sums, found.partitions), before)
            with_totals = partitions.RangeWithTotals(ranking, found.tie, before, after, whole)
            if found.tie is not None and (paired_ranges or ranking.paired):
                for partition in found.partitions:
                    is_first = partition == found.partitions.start
                    yield partial(with_totals.swept, spill.read(partition), is_first, paired_ranges)
            else:
                yield partial(with_totals.swept, rows, True, paired_ranges)
            advance(1 / len(ranges))

    def partials() -> Iterator[list[Partial]]:
        for found, blocks in _run_in_order(sweeps(), schedule.budget):
            spill.extend(blocks)
            yield found

    return reduce(partial(joined, ranking.sweep), partials()), whole


def _run_in_order(calls: Iterable[Callable[[], Found]], budget: Budget) -> Iterator[Found]:
    """Yield the calls' results in order.

    Unlike a pool's `map`, this takes up only one call for each thread at a time.
    """
    running: deque[Future[Found]] = deque()
    with ThreadPoolExecutor(budget.threads) as pool:
        for call in calls:
            running.append(pool.submit(call))
            if len(running) == budget.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
