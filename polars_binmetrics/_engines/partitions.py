"""Sweep one partition of a score range, in the same way on this machine and on a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._engines.partials import Partial
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.scatter import (
    PAIRED_SCORE,
    POSITIVE,
    SCORE,
    WEIGHT,
    ShuffleBlocks,
    partitioned,
    slice_column,
)
from polars_binmetrics._engines.schedule import Ranking
from polars_binmetrics._kernel.arrays import Floats, offsets_of
from polars_binmetrics._kernel.cumulative import ListedCounts, Running
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.totals import (
    Carry,
    ContinuedCounts,
    GroupWeightSums,
    RankedCounts,
    StepRows,
)
from polars_binmetrics._reductions import pairs
from polars_binmetrics._reductions.samples import sample_of

WeightSums = Sequence[GroupWeightSums]
"""Each slicing has one entry."""


def no_weight_sums(ranking: Ranking, counts: Sequence[int]) -> WeightSums:
    return [GroupWeightSums.none(ranking.weight_sums, count) for count in counts]


def weight_sums_of(ranking: Ranking, counts: Sequence[int], partition: pl.DataFrame) -> WeightSums:
    """Return each slice's sums of weights in a partition.

    They are the same to the last bit each time, so they can be computed again instead of kept.
    """
    if partition.is_empty():
        return no_weight_sums(ranking, counts)
    sample = _sample(partition)
    slices = (partition[slice_column(i)].to_numpy() for i in range(len(counts)))
    with np.errstate(all="ignore"):
        return [
            GroupWeightSums.of(sample, *s, ranking.weight_sums)
            for s in zip(slices, counts, strict=True)
        ]


def added(first: WeightSums, second: WeightSums) -> WeightSums:
    with np.errstate(all="ignore"):
        return [ours + theirs for ours, theirs in zip(first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class RangeWithTotals:
    """This is a range of one ranking's scores, with each slice's cumulative sums of weights.

    The sums run down from the highest score: `before` excludes the range, `after` includes it, and
    `whole` covers all ranges.
    """

    ranking: Ranking
    tie: pl.Series | None
    before: WeightSums
    after: WeightSums
    whole: WeightSums

    def swept(
        self, partition: pl.DataFrame, is_first: bool, paired_ranges: Ranges | None
    ) -> tuple[list[Partial], ShuffleBlocks]:
        """Return a partition's partial sums for each slicing, and its rows for a paired test.

        A baseline sends its rows, with their placement values, to the `paired_ranges` of the other
        model. That model adds up the differences in placement for the paired test of DeLong et al.
        (1988).
        """
        sweep, paired = self.ranking.sweep, self.ranking.paired
        with np.errstate(all="ignore"):
            if self.tie is not None or partition.is_empty():
                # A tie is one step however many partitions it fills, so only the first has it.
                steps = (self._tie_steps(carry, counted=is_first) for carry in self._carries())
                partials = [Partial.of(sweep, found) for found in steps]
            else:
                ranked = self._steps(partition, sweep.needs.numbered, sweep.needs.only_positives)
                partials = [Partial.of(sweep, found) for found in ranked]
            if partition.is_empty() or not (paired or paired_ranges):
                return partials, []
            own = list(self._placements(partition))
            if paired_ranges is not None:
                carried = (pl.Series(f"baseline {i}", values) for i, values in enumerate(own))
                rows = partition.drop(SCORE).rename({PAIRED_SCORE: SCORE}).with_columns(carried)
                return partials, partitioned(rows, paired_ranges)
            assert paired is not None
            sample = _sample(partition)
            for index, partial in enumerate(partials):
                gain = partition[f"baseline {index}"].to_numpy() - own[index]
                slices = partition[slice_column(index)].to_numpy()
                count = len(self.whole[index].units)
                terms = paired.per_row(gain, sample.positive, sample.weight)
                for name, values in terms.items():
                    partial.added[name] = np.bincount(slices, values, count).astype(np.float64)
            return partials, []

    def _carries(self) -> Iterator[Carry]:
        return map(Carry, self.before, self.after, self.whole)

    def _steps(
        self, partition: pl.DataFrame, numbered: bool, only_positives: bool
    ) -> Iterator[ContinuedCounts]:
        ranked = _sample(partition).ranked()
        for index, carry in enumerate(self._carries()):
            slices, count = partition[slice_column(index)].to_numpy(), len(carry.whole.units)
            grouped = ranked if count == 1 else ranked.regrouped(slices, count, numbered=numbered)
            rows = StepRows(grouped, only_positives=only_positives)
            yield ContinuedCounts(RankedCounts(rows), carry)

    def _tie_steps(self, carry: Carry, *, counted: bool) -> ListedCounts:
        """Return the counts of a range of one score, which needs no rows.

        It is one step in each slice that has the score.
        """
        before, after, whole = (part.weight_sums for part in carry)
        has_rows = np.any([after[q] > before[q] for q in self.ranking.row_counts], axis=0) & counted
        weight_sums = {q: Running(before[q][has_rows], after[q][has_rows], whole[q]) for q in whole}
        score = 0.0 if self.tie is None else self.tie.cast(pl.Float64).item()
        scores = np.full(has_rows.sum(), score)
        return ListedCounts(offsets_of(has_rows), weight_sums, scores, carry.whole.units)

    def _placements(self, partition: pl.DataFrame) -> Iterator[Floats]:
        """Yield each slicing's DeLong placement values, with shape (n_rows,), in row order."""
        if self.tie is None:
            for steps in self._steps(partition, numbered=True, only_positives=True):
                found = np.empty(partition.height)
                pairs.store_placements(steps, found)
                yield found
            return
        for index, carry in enumerate(self._carries()):
            tied = self._tie_steps(carry, counted=True)
            step = tied.offsets.take(partition[slice_column(index)].to_numpy())
            by_class = pairs.positives_placement(tied), pairs.negatives_placements(tied)[1]
            yield np.where(partition[POSITIVE].to_numpy(), *(values[step] for values in by_class))


def _sample(partition: pl.DataFrame) -> Sample:
    weight = partition.get_column(WEIGHT, default=None)
    return sample_of(partition[SCORE], partition[POSITIVE].to_numpy(), weight)
