"""The work on one piece of a score range, which is the same on this machine and on a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._engines.partials import Partial
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.scatter import (
    NEXT_SCORE,
    POSITIVE,
    SCORE,
    WEIGHT,
    ShuffleBlocks,
    dealt,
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
"""One for each slicing."""


def no_weight_sums(ranking: Ranking, counts: Sequence[int]) -> WeightSums:
    return [GroupWeightSums.none(ranking.weight_sums, count) for count in counts]


def weight_sums_of(ranking: Ranking, counts: Sequence[int], partition: pl.DataFrame) -> WeightSums:
    """The same to the last bit each time, so that they can be computed again, not kept."""
    if partition.is_empty():
        return no_weight_sums(ranking, counts)
    sample, slices = (
        _sample(partition),
        (partition[slice_column(i)].to_numpy() for i in range(len(counts))),
    )
    with np.errstate(all="ignore"):
        return [
            GroupWeightSums.of(sample, *s, ranking.weight_sums)
            for s in zip(slices, counts, strict=True)
        ]


def added(first: WeightSums, second: WeightSums) -> WeightSums:
    with np.errstate(all="ignore"):
        return [mine + theirs for mine, theirs in zip(first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class PlacedRange:
    """A range of one ranking's scores, with each slice's masses around it."""

    ranking: Ranking
    tie: pl.Series | None
    before: WeightSums
    after: WeightSums
    whole: WeightSums

    def swept(
        self, partition: pl.DataFrame, is_first: bool, heir: Ranges | None
    ) -> tuple[list[Partial], ShuffleBlocks]:
        """A partial for each slicing, and the rows to hand on to the ranking with these `heir`."""
        sweep, paired = self.ranking.sweep, self.ranking.paired
        with np.errstate(all="ignore"):
            if self.tie is not None or partition.is_empty():
                # A tie is one step however many pieces it fills, so only the first has it.
                steps = (self._tie_steps(carry, counted=is_first) for carry in self._carries())
                partials = [Partial.of(sweep, found) for found in steps]
            else:
                ranked = self._steps(partition, sweep.needs.numbered, sweep.needs.only_positives)
                partials = [Partial.of(sweep, found) for found in ranked]
            if partition.is_empty() or not (paired or heir):
                return partials, []
            own = list(self._placements(partition))
            if heir is not None:
                carried = (pl.Series(f"baseline {i}", values) for i, values in enumerate(own))
                rows = partition.drop(SCORE).rename({NEXT_SCORE: SCORE}).with_columns(carried)
                return partials, dealt(rows, heir)
            assert paired is not None
            sample = _sample(partition)
            for index, partial in enumerate(partials):
                gain = partition[f"baseline {index}"].to_numpy() - own[index]
                slices, count = (
                    partition[slice_column(index)].to_numpy(),
                    len(self.whole[index].units),
                )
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
        """A range of one score is one step in each slice that has it, and needs no rows."""
        before, after, whole = (part.weight_sums for part in carry)
        has_rows = np.any([after[m] > before[m] for m in self.ranking.row_counts], axis=0) & counted
        weight_sums = {m: Running(before[m][has_rows], after[m][has_rows], whole[m]) for m in whole}
        score = 0.0 if self.tie is None else self.tie.cast(pl.Float64).item()
        scores = np.full(has_rows.sum(), score)
        return ListedCounts(offsets_of(has_rows), weight_sums, scores, carry.whole.units)

    def _placements(self, partition: pl.DataFrame) -> Iterator[Floats]:
        """For each slicing, in the piece's order."""
        if self.tie is None:
            for steps in self._steps(partition, numbered=True, only_positives=True):
                found = np.empty(partition.height)
                found[steps.rows.ranked.rows] = pairs.row_placements(steps)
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
