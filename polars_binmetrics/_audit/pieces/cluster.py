"""Running the pieces on a Dask cluster. Every task is pure, so Dask may run it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import polars as pl

from polars_binmetrics._audit.pieces import tasks
from polars_binmetrics._audit.pieces.partial import joined
from polars_binmetrics._audit.pieces.ranges import Range
from polars_binmetrics._audit.pieces.shuffle import shuffled
from polars_binmetrics._audit.pieces.sweep import swept_tie
from polars_binmetrics._audit.pieces.tally import added, nothing
from polars_binmetrics._audit.progress import progress_bar
from polars_binmetrics._audit.study import Arguments
from polars_binmetrics._errors import WrongType
from polars_binmetrics._extras import require
from polars_binmetrics._source import Part, open_shared

DEFAULT_TASK_LIMIT = 500_000_000
_BATCHES_PER_PART = 4


def evaluate_on_cluster(
    frame: Any, arguments: Arguments, confidence: float | None, limit: int, client: Any
) -> pl.DataFrame:
    for module in ("distributed", "pandas", "pyarrow"):
        require(module, "dask")
    if not isinstance(client, require("distributed", "dask").Client):
        raise WrongType(f"client must be a dask.distributed.Client, got {client!r}")
    source = open_shared(frame, arguments.names)
    started: list[Any] = []

    def start(task: Any) -> Any:
        started.append(client.compute(task))
        return started[-1]

    try:
        with progress_bar(arguments.progress, 3, "evaluate") as advance:
            setup = start(_task(tasks.set_up, source, arguments, confidence, limit))
            ready: tasks.Setup = setup.result()
            part_rows = ready.work.budget.batch_rows * _BATCHES_PER_PART
            parts = start(_task(tasks.parts, source, setup, part_rows)).result()
            advance(1)
            counted = [_task(tasks.count, setup, part, index) for index, part in enumerate(parts)]
            census = start(_tree(counted, lambda *two: _task(tasks.merge_counts, setup, *two)))
            layout = start(_task(tasks.lay_out, setup, census))
            ranges = start(_task(tasks.ranges, layout)).result()
            advance(1)
            sweeps = _sweeps(setup, layout, parts, ranges)
            totals = start(_task(tasks.totals, setup, census, sweeps)).result()
    finally:
        # A traceback would keep the futures alive, and their tasks running.
        for future in started:
            future.release()
    # Slicings are told apart by identity, and each result came with its own copies.
    pairs = zip(totals, ready.evaluation.slicings, strict=True)
    return ready.evaluation.table([replace(part, slicing=own) for part, own in pairs], {})


def _task(function: Callable[..., object], *arguments: object) -> Any:
    """Dataclasses go whole: Dask would take them apart in search of tasks."""
    delayed = require("dask", "dask").delayed
    opaque = (delayed(a, traverse=False) if is_dataclass(a) else a for a in arguments)
    return delayed(function, pure=False)(*opaque)


def _tree(items: Sequence[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Joins neighbours pairwise, keeping their order."""
    if len(items) == 1:
        return items[0]
    middle = len(items) // 2
    return join(_tree(items[:middle], join), _tree(items[middle:], join))


def _sweeps(
    setup: Any, layout: Any, parts: Sequence[Part], ranges: Sequence[Sequence[Range]]
) -> list[tuple[Any, Any]]:
    if not ranges:
        return []
    tables = [_task(tasks.scatter, setup, layout, part, index) for index, part in enumerate(parts)]
    pieces = shuffled(tables, ranges[-1][-1].pieces.stop)
    return [
        _sweep_of(
            _task(tasks.ranking, setup, index), _task(tasks.slice_counts, layout), found, pieces
        )
        for index, found in enumerate(ranges)
    ]


def _sweep_of(
    ranking: Any, counts: Any, ranges: Sequence[Range], pieces: Sequence[Any]
) -> tuple[Any, Any]:
    carried = [_task(nothing, ranking, counts)]
    for found in ranges:
        tallies = [_task(tasks.tally, ranking, counts, pieces[piece]) for piece in found.pieces]
        carried.append(_task(added, carried[-1], _tree(tallies, lambda *two: _task(added, *two))))
    whole = carried[-1]
    partials = [
        _task(tasks.sweep, ranking, pieces[found.pieces.start], before, after, whole)
        if found.tie is None
        else _task(swept_tie, ranking, found.tie, before, after, whole)
        for found, before, after in zip(ranges, carried, carried[1:], strict=False)
    ]
    return _tree(partials, lambda *two: _task(joined, ranking, *two, whole)), whole
