"""Cutting one model's scores into ranges that each fit in memory, and never split a tie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.packing import order_keys

SAMPLES_PER_PARTITION = 200


def rank_key(scores: pl.Series) -> pl.Series:
    """Integers that order and tie as the scores do."""
    return (
        pl.Series(order_keys(scores.to_numpy()))
        if scores.dtype.is_float()
        else scores.to_physical()
    )


@dataclass(frozen=True, eq=False)
class Range:
    partitions: range
    """The numbers of the pieces that hold its rows: just one, unless it is a `tie`."""
    tie: pl.Series | None = None
    """The range's only score. So many rows may share it that they are counted, never sorted."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """From the highest scores to the lowest."""

    ranges: Sequence[Range]
    floors: pl.Series
    """The lowest `rank_key` of each range but the last, ascending."""

    @classmethod
    def of(cls, sample: pl.Series, first_partition: int) -> Ranges:
        keys = rank_key(sample)
        distinct = (
            pl.DataFrame({"key": keys, "score": sample})
            .group_by("key")
            .agg(pl.col("score").first(), count=pl.len())
            .sort("key", descending=True)
        )
        counts = distinct["count"].to_numpy().astype(np.int64)
        is_tie = counts > SAMPLES_PER_PARTITION // 2
        fills_partition = (
            np.diff(np.cumsum(counts * ~is_tie) // SAMPLES_PER_PARTITION, prepend=0) > 0
        )
        ranges: list[Range] = []
        floors: list[int] = []

        def add(size: int, tie: pl.Series | None = None) -> None:
            start = ranges[-1].partitions.stop if ranges else first_partition
            ranges.append(Range(range(start, start + size), tie))

        for index in np.flatnonzero(is_tie | fills_partition).tolist():
            key = distinct["key"][index]
            if is_tie[index]:
                # Scores that the sample missed may lie just above the tie.
                if key < keys.upper_bound().item() and floors[-1:] != [key + 1]:
                    add(1)
                    floors.append(key + 1)
                add(-(-int(counts[index]) // SAMPLES_PER_PARTITION), distinct["score"][[index]])
            else:
                add(1)
            floors.append(key)
        add(1)
        return cls(ranges, pl.Series(floors[::-1], dtype=keys.dtype))

    @property
    def next_partition(self) -> int:
        return self.ranges[-1].partitions.stop

    def partitions_of(self, scores: pl.Series) -> NDArray[np.int64]:
        """Each score's piece. A tie's rows are dealt out to its pieces in turn."""
        ascending = self.floors.search_sorted(rank_key(scores), side="right").to_numpy()
        spans = [found.partitions for found in reversed(self.ranges)]
        partitions: NDArray[np.int64] = np.array([span.start for span in spans])[ascending]
        sizes = np.array([len(span) for span in spans])
        if sizes.max() > 1:
            partitions += np.arange(len(scores)) % sizes[ascending]
        return partitions
