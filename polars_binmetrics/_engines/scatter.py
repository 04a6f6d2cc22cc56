"""The second pass sends each model's rows to the partitions of its score ranges."""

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

SCORE, POSITIVE, WEIGHT, PAIRED_SCORE = "score", "positive", "weight", "paired score"

ShuffleBlocks = list[tuple[int, bytes]]
"""Each block is a partition's number and some of its rows, as an Arrow IPC stream."""


@dataclass(frozen=True, eq=False)
class Partitioning:
    """This says where rows go. In a partition, a slice is known by its index in its slicing."""

    slices: Slices
    ranges: Sequence[Ranges]
    """Each ranking has its own. Partition numbers run on from one ranking to the next."""

    @classmethod
    def of(cls, first_pass: FirstPass) -> Partitioning:
        ranges: list[Ranges] = []
        for sample in first_pass.samples:
            ranges.append(Ranges.of(sample, ranges[-1].next_partition if ranges else 0))
        return cls(first_pass.slices, ranges)

    @property
    def counts(self) -> list[int]:
        """Return the number of slices in each slicing."""
        return [len(codes) for codes in self.slices.codes]


def slice_column(slicing: int) -> str:
    return f"slice {slicing}"


def scattered(schedule: Schedule, partitioning: Partitioning, batch: pl.DataFrame) -> ShuffleBlocks:
    """Return a batch's shuffle blocks for every ranking that is not fed by a baseline."""
    positions, blocks = _positions(schedule, partitioning, batch), []
    for ranking, ranges in zip(schedule.rankings, partitioning.ranges, strict=True):
        rows = ranking.rows
        if ranking.paired is None:
            columns = {SCORE: rows.score.expr, POSITIVE: rows.positive}
            columns |= {} if rows.weight is None else {WEIGHT: rows.weight}
            if ranking.baseline_of is not None:
                columns[PAIRED_SCORE] = schedule.rankings[ranking.baseline_of].rows.score.expr
            kept = batch.select(positions, **columns, kept=rows.kept).filter("kept").drop("kept")
            blocks += partitioned(kept, ranges)
    return blocks


def partitioned(rows: pl.DataFrame, ranges: Ranges) -> ShuffleBlocks:
    """Split rows by their score's partition, and serialise each block."""
    numbered = rows.with_columns(partition=ranges.partitions_of(rows[SCORE]))
    parts = numbered.partition_by("partition", as_dict=True, include_key=False)
    return [
        (partition, part.write_ipc_stream(None).getvalue()) for (partition,), part in parts.items()
    ]


def read_blocks(blocks: Iterable[bytes]) -> pl.DataFrame:
    """Return a partition's rows, or a frame without columns if it has none."""
    frames = [pl.read_ipc_stream(io.BytesIO(block)) for block in blocks]
    return pl.concat(frames, rechunk=True) if frames else pl.DataFrame()


def _positions(
    schedule: Schedule, partitioning: Partitioning, batch: pl.DataFrame
) -> list[pl.Series]:
    """Return a column for each slicing, with the index of each row's slice in that slicing."""
    numbering = schedule.numbering(batch)
    together, (_, places) = Slices.merged([partitioning.slices, numbering.slices])
    if len(together) > len(partitioning.slices):
        raise source_changed()
    columns = []
    for index, count in enumerate(partitioning.counts):
        own = places[numbering.slices.offsets[index] : numbering.slices.offsets[index + 1]]
        table = (own - together.offsets[index]).astype(np.min_scalar_type(count))
        columns.append(pl.Series(slice_column(index), table.take(numbering.slice_of_rows(index))))
    return columns
