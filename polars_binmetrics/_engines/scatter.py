"""The second read: it deals each model's rows out to the pieces of its score ranges."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._engines.first_pass import FirstPass
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._source import source_changed
from polars_binmetrics._study.slices import Slices

SCORE, POSITIVE, WEIGHT, NEXT_SCORE = "score", "positive", "weight", "next score"

ShuffleBlocks = list[tuple[int, bytes]]
"""Piece numbers, each with some of its rows."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Where rows go. In a piece, a slice is known by its position among its slicing's."""

    slices: Slices
    ranges: Sequence[Ranges]
    """For each ranking. Piece numbers run on from one to the next."""

    @classmethod
    def of(cls, first_pass: FirstPass) -> Layout:
        ranges: list[Ranges] = []
        for sample in first_pass.samples:
            ranges.append(Ranges.of(sample, ranges[-1].next_partition if ranges else 0))
        return cls(first_pass.slices, ranges)

    @property
    def counts(self) -> list[int]:
        """Of each slicing's slices."""
        return [len(codes) for codes in self.slices.codes]


def slice_column(slicing: int) -> str:
    return f"slice {slicing}"


def scattered(schedule: Schedule, layout: Layout, batch: pl.DataFrame) -> ShuffleBlocks:
    positions, shuffle_blocks = _positions(schedule, layout, batch), []
    for ranking, ranges in zip(schedule.rankings, layout.ranges, strict=True):
        rows, heir = ranking.rows, ranking.hands_on_to
        if ranking.paired is None:
            columns = {SCORE: rows.score.expr, POSITIVE: rows.positive}
            columns |= {} if rows.weight is None else {WEIGHT: rows.weight}
            columns |= {} if heir is None else {NEXT_SCORE: schedule.rankings[heir].rows.score.expr}
            kept = batch.select(positions, **columns, kept=rows.kept).filter("kept").drop("kept")
            shuffle_blocks += dealt(kept, ranges)
    return shuffle_blocks


def dealt(rows: pl.DataFrame, ranges: Ranges) -> ShuffleBlocks:
    numbered = rows.with_columns(partition=ranges.partitions_of(rows[SCORE]))
    parts = numbered.partition_by("partition", as_dict=True, include_key=False)
    return [
        (partition, part.write_ipc_stream(None).getvalue()) for (partition,), part in parts.items()
    ]


def unpacked(shuffle_blocks: Iterable[bytes]) -> pl.DataFrame:
    """A piece's rows; a frame without columns if it has none."""
    frames = [pl.read_ipc_stream(io.BytesIO(shuffle_block)) for shuffle_block in shuffle_blocks]
    return pl.concat(frames, rechunk=True) if frames else pl.DataFrame()


def _positions(schedule: Schedule, layout: Layout, batch: pl.DataFrame) -> list[pl.Series]:
    numbering = schedule.numbering(batch)
    together, (_, places) = Slices.merged([layout.slices, numbering.slices])
    if len(together) > len(layout.slices):
        raise source_changed()
    columns = []
    for index, count in enumerate(layout.counts):
        own = places[numbering.slices.offsets[index] : numbering.slices.offsets[index + 1]]
        table = (own - together.offsets[index]).astype(np.min_scalar_type(count))
        columns.append(pl.Series(slice_column(index), table.take(numbering.slice_of_rows(index))))
    return columns
