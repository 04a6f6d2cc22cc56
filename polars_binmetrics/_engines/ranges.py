"""Cut one model's scores into ranges that each fit in memory, and never split a tie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.packing import order_keys

SAMPLES_PER_PARTITION = 200


def rank_key(scores: pl.Series) -> pl.Series:
    """Return integers that order and tie as the scores do."""
    if scores.dtype.is_float():
        return pl.Series(order_keys(scores.to_numpy()))
    return scores.to_physical()


@dataclass(frozen=True, eq=False)
class Range:
    partitions: range
    """These partitions hold its rows. There is just one, unless the range is a `tie`."""
    tie: pl.Series | None = None
    """This is the range's only score. Its rows may be too many to sort, and are only counted."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """The ranges run from the highest scores to the lowest."""

    ranges: Sequence[Range]
    lower_bounds: pl.Series
    """These are the lowest `rank_key` of each range but the last, in ascending order."""

    @classmethod
    def of(cls, sample: pl.Series, first_partition: int) -> Ranges:
        """Choose the bounds at evenly spaced quantiles of a sample, as sample sort does.

        A score that would fill over half a partition gets a range of its own.
        """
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
        lower_bounds: list[int] = []

        def add(size: int, tie: pl.Series | None = None) -> None:
            start = ranges[-1].partitions.stop if ranges else first_partition
            ranges.append(Range(range(start, start + size), tie))

        for index in np.flatnonzero(is_tie | fills_partition).tolist():
            key = distinct["key"][index]
            if is_tie[index]:
                # Scores that the sample missed may lie just above the tie.
                if key < keys.upper_bound().item() and lower_bounds[-1:] != [key + 1]:
                    add(1)
                    lower_bounds.append(key + 1)
                add(-(-int(counts[index]) // SAMPLES_PER_PARTITION), distinct["score"][[index]])
            else:
                add(1)
            lower_bounds.append(key)
        add(1)
        return cls(ranges, pl.Series(lower_bounds[::-1], dtype=keys.dtype))

    @property
    def next_partition(self) -> int:
        return self.ranges[-1].partitions.stop

    def partitions_of(self, scores: pl.Series) -> NDArray[np.int64]:
        """Return each score's partition. A tie's rows go round-robin to its partitions."""
        ascending = self.lower_bounds.search_sorted(rank_key(scores), side="right").to_numpy()
        spans = [found.partitions for found in reversed(self.ranges)]
        partitions: NDArray[np.int64] = np.array([span.start for span in spans])[ascending]
        sizes = np.array([len(span) for span in spans])
        if sizes.max() > 1:
            partitions += np.arange(len(scores)) % sizes[ascending]
        return partitions
