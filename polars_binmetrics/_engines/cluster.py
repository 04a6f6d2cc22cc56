"""Process the partitions on a Dask cluster. Every task is pure, so it can run again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from operator import attrgetter, call, getitem
from typing import Any

import polars as pl

from polars_binmetrics._engines import partitions, tasks
from polars_binmetrics._engines.first_pass import merged
from polars_binmetrics._engines.partials import joined, totals_from
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.scatter import Partitioning
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._engines.shuffle import shuffled
from polars_binmetrics._errors import WrongType, blaming
from polars_binmetrics._extras import require
from polars_binmetrics._inference.evidence import Advance
from polars_binmetrics._source import open_shared
from polars_binmetrics._study.arguments import Columns
from polars_binmetrics._study.engine import Found, Step, Totals, Work
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.staged import Item, Staged

# Dask's own default is none, so that one failed read would end a long run.
RETRIES = 2


class ClusterEngine:
    """This engine runs on Dask. The caller never touches the files, and needs no access to them."""

    holds_rows = False

    def __init__(self, frames: Sequence[Any], columns: Columns, limit: int, client: Any) -> None:
        """Open the frame and, if there is a second, the reference."""
        for module in ("distributed", "pandas", "pyarrow"):
            require(module, "dask")
        if not isinstance(client, require("distributed", "dask").Client):
            raise WrongType(f"client must be a dask.distributed.Client, got {client!r}")
        self._client, self._limit = client, limit
        sources = [open_shared(frames[0], columns.names)]
        with blaming("reference"):
            sources += [open_shared(frame, columns.names) for frame in frames[1:]]
        with _running(self._client) as start:
            found = start(_task(tasks.opened, _opaque(sources), _opaque(columns), limit)).result()
        self.inputs: Inputs
        self.inputs, self._parts, notes = found
        for note in notes:
            note.warn()

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        return _reduced(self._client, self._reading(read, columns), merge)

    def stage(self, read: Callable[[pl.DataFrame], Found], columns: Sequence[str]) -> Staged[Found]:
        return OnWorkers(self._client, self._reading(read, columns))

    def derived(self, inputs: Inputs, step: Step) -> ClusterEngine:
        engine = copy(self)
        engine.inputs, engine._parts = inputs, [part.then(step) for part in self._parts]
        return engine

    def _reading(self, read: Callable[[pl.DataFrame], object], columns: Sequence[str]) -> list[Any]:
        shared = _opaque(columns), _opaque(read)
        return [_task(tasks.gather, _opaque(part), *shared) for part in self._parts]

    def totals(self, work: Work, advance: Advance) -> Totals:
        plain = Schedule.of(work, len(self.inputs.sources), self._limit)
        schedule = _opaque(plain)
        parts = [(_opaque(part), schedule, i) for i, part in enumerate(self._parts)]
        with _running(self._client) as start:
            counted = [_task(tasks.count, *part) for part in parts]
            first_pass = start(_tree_reduce(counted, partial(_task, merged, schedule)))
            partitioning = start(_task(Partitioning.of, first_pass))
            ranges = start(_task(attrgetter("ranges"), partitioning)).result()
            advance(0.5)
            tables = [_task(tasks.scatter, *part, partitioning) for part in parts]
            sweeps = _sweeps(plain, _task(attrgetter("counts"), partitioning), ranges, tables)
            totals: Totals = start(_task(totals_from, schedule, first_pass, sweeps)).result()
            advance(0.5)
        return totals


class OnWorkers(Staged[Item]):
    """Staged items that the workers keep, and spill to their disks, until this object goes."""

    def __init__(self, client: Any, making: Sequence[Any]) -> None:
        self._client, self._futures = client, client.compute(list(making), retries=RETRIES)

    def map(self, function: Callable[[Item], Found]) -> Staged[Found]:
        return OnWorkers(self._client, self._mapped(function))

    def gather(
        self, read: Callable[[Item], Found], merge: Callable[[Sequence[Found]], Found]
    ) -> Found:
        return _reduced(self._client, self._mapped(read), merge)

    def _mapped(self, function: Callable[[Item], object]) -> list[Any]:
        shared = _opaque(function)
        return [_task(call, shared, future) for future in self._futures]


def _reduced(client: Any, each: Sequence[Any], merge: Callable[[Sequence[Found]], Found]) -> Found:
    with _running(client) as start:
        found: Found = start(_tree_reduce(each, lambda *two: _task(merge, list(two)))).result()
    return found


@contextmanager
def _running(client: Any) -> Iterator[Callable[[Any], Any]]:
    started: list[Any] = []

    def start(task: Any) -> Any:
        started.append(client.compute(task, retries=RETRIES))
        return started[-1]

    try:
        yield start
    finally:
        # A traceback would keep the futures alive, and their tasks running.
        for future in started:
            future.release()


def _opaque(value: object) -> Any:
    """Wrap a value for Dask, which would take a dataclass or a list apart in search of tasks."""
    return require("dask", "dask").delayed(value, traverse=False, pure=False)


def _task(function: Callable[..., object], *arguments: object) -> Any:
    return require("dask", "dask").delayed(function, pure=False)(*arguments)


def _tree_reduce(items: Sequence[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Join neighbours pairwise, keeping their order."""
    if len(items) == 1:
        return items[0]
    middle = len(items) // 2
    return join(_tree_reduce(items[:middle], join), _tree_reduce(items[middle:], join))


def _sweeps(
    schedule: Schedule, counts: Any, ranges: Sequence[Ranges], tables: Sequence[Any]
) -> list[tuple[Any, Any]]:
    """Build every ranking's tasks. Those with a baseline come last, after a second shuffle."""
    sweeps: list[tuple[Any, Any]] = []
    for is_paired in (False, True):
        indices = [i for i, r in enumerate(schedule.rankings) if bool(r.paired) == is_paired]
        if indices:
            by_partition, tables = shuffled(tables, ranges[-1].next_partition), []
            for index in indices:
                sweeps.append(_sweep(schedule, index, counts, ranges, by_partition, tables))
    return sweeps


def _sweep(
    schedule: Schedule,
    index: int,
    counts: Any,
    ranges: Sequence[Ranges],
    by_partition: Sequence[Any],
    paired_tables: list[Any],
) -> tuple[Any, Any]:
    """Build the tasks for one ranking's partial sums and its total sums of weights.

    If the ranking is a baseline, the tables of rows for the second shuffle join `paired_tables`.
    """
    plain = schedule.rankings[index]
    ranking, sweep = _opaque(plain), _opaque(plain.sweep)
    paired_ranges = None if plain.baseline_of is None else _opaque(ranges[plain.baseline_of])
    cumulative = [_task(partitions.no_weight_sums, ranking, counts)]
    add = partial(_task, partitions.added)
    for found in ranges[index].ranges:
        weight_sums = [
            _task(tasks.weight_sums, ranking, counts, by_partition[partition])
            for partition in found.partitions
        ]
        cumulative.append(add(cumulative[-1], _tree_reduce(weight_sums, add)))
    partials = []
    for found, before, after in zip(ranges[index].ranges, cumulative, cumulative[1:], strict=False):
        with_totals = _task(
            partitions.RangeWithTotals, ranking, _opaque(found.tie), before, after, cumulative[-1]
        )
        reads_rows = found.tie is None or paired_ranges is not None or plain.paired is not None
        for partition in found.partitions if reads_rows else found.partitions[:1]:
            table = by_partition[partition] if reads_rows else None
            is_first = partition == found.partitions.start
            swept = _task(tasks.sweep, with_totals, table, partition, is_first, paired_ranges)
            partials.append(_task(getitem, swept, 0))
            paired_tables += [] if paired_ranges is None else [_task(getitem, swept, 1)]
    return _tree_reduce(partials, partial(_task, joined, sweep)), cumulative[-1]
