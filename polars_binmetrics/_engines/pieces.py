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
    Parcels,
    dealt,
    slice_column,
)
from polars_binmetrics._engines.schedule import Ranking
from polars_binmetrics._kernel.arrays import Floats, offsets_of
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.steps import ListedSteps, Running
from polars_binmetrics._kernel.totals import (
    Carry,
    ContinuedSteps,
    GroupMasses,
    RankedSteps,
    StepRows,
)
from polars_binmetrics._reductions import pairs
from polars_binmetrics._reductions.samples import sample_of

Masses = Sequence[GroupMasses]
"""One for each slicing."""


def no_masses(ranking: Ranking, counts: Sequence[int]) -> Masses:
    return [GroupMasses.none(ranking.masses, count) for count in counts]


def masses_of(ranking: Ranking, counts: Sequence[int], piece: pl.DataFrame) -> Masses:
    """The same to the last bit each time, so that they can be computed again, not kept."""
    if piece.is_empty():
        return no_masses(ranking, counts)
    sample, slices = _sample(piece), (piece[slice_column(i)].to_numpy() for i in range(len(counts)))
    with np.errstate(all="ignore"):
        return [
            GroupMasses.of(sample, *s, ranking.masses) for s in zip(slices, counts, strict=True)
        ]


def added(first: Masses, second: Masses) -> Masses:
    with np.errstate(all="ignore"):
        return [mine + theirs for mine, theirs in zip(first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class PlacedRange:
    """A range of one ranking's scores, with each slice's masses around it."""

    ranking: Ranking
    tie: pl.Series | None
    before: Masses
    after: Masses
    whole: Masses

    def swept(
        self, piece: pl.DataFrame, is_first: bool, heir: Ranges | None
    ) -> tuple[list[Partial], Parcels]:
        """A partial for each slicing, and the rows to hand on to the ranking with these `heir`."""
        sweep, paired = self.ranking.sweep, self.ranking.paired
        with np.errstate(all="ignore"):
            if self.tie is not None or piece.is_empty():
                # A tie is one step however many pieces it fills, so only the first has it.
                steps = (self._tie_steps(carry, counted=is_first) for carry in self._carries())
                partials = [Partial.of(sweep, found) for found in steps]
            else:
                ranked = self._steps(piece, sweep.needs.numbered, sweep.needs.only_positives)
                partials = [Partial.of(sweep, found) for found in ranked]
            if piece.is_empty() or not (paired or heir):
                return partials, []
            own = list(self._misplacements(piece))
            if heir is not None:
                carried = (pl.Series(f"baseline {i}", values) for i, values in enumerate(own))
                rows = piece.drop(SCORE).rename({NEXT_SCORE: SCORE}).with_columns(carried)
                return partials, dealt(rows, heir)
            assert paired is not None
            sample = _sample(piece)
            for index, partial in enumerate(partials):
                gain = piece[f"baseline {index}"].to_numpy() - own[index]
                slices, count = piece[slice_column(index)].to_numpy(), len(self.whole[index].units)
                terms = paired.per_row(gain, sample.positive, sample.weight)
                for name, values in terms.items():
                    partial.added[name] = np.bincount(slices, values, count).astype(np.float64)
            return partials, []

    def _carries(self) -> Iterator[Carry]:
        return map(Carry, self.before, self.after, self.whole)

    def _steps(
        self, piece: pl.DataFrame, numbered: bool, only_positives: bool
    ) -> Iterator[ContinuedSteps]:
        ranked = _sample(piece).ranked()
        for index, carry in enumerate(self._carries()):
            slices, count = piece[slice_column(index)].to_numpy(), len(carry.whole.units)
            grouped = ranked if count == 1 else ranked.regrouped(slices, count, numbered=numbered)
            rows = StepRows(grouped, only_positives=only_positives)
            yield ContinuedSteps(RankedSteps(rows), carry)

    def _tie_steps(self, carry: Carry, *, counted: bool) -> ListedSteps:
        """A range of one score is one step in each slice that has it, and needs no rows."""
        before, after, whole = (part.masses for part in carry)
        has_rows = np.any([after[m] > before[m] for m in self.ranking.row_counts], axis=0) & counted
        masses = {m: Running(before[m][has_rows], after[m][has_rows], whole[m]) for m in whole}
        score = 0.0 if self.tie is None else self.tie.cast(pl.Float64).item()
        scores = np.full(has_rows.sum(), score)
        return ListedSteps(offsets_of(has_rows), masses, scores, carry.whole.units)

    def _misplacements(self, piece: pl.DataFrame) -> Iterator[Floats]:
        """For each slicing, in the piece's order."""
        if self.tie is None:
            for steps in self._steps(piece, numbered=True, only_positives=True):
                found = np.empty(piece.height)
                found[steps.rows.ranked.rows] = pairs.row_misplacements(steps)
                yield found
            return
        for index, carry in enumerate(self._carries()):
            tied = self._tie_steps(carry, counted=True)
            step = tied.offsets.take(piece[slice_column(index)].to_numpy())
            by_class = pairs.positives_misplacement(tied), pairs.negatives_misplacements(tied)[1]
            yield np.where(piece[POSITIVE].to_numpy(), *(values[step] for values in by_class))


def _sample(piece: pl.DataFrame) -> Sample:
    weight = piece.get_column(WEIGHT, default=None)
    return sample_of(piece[SCORE], piece[POSITIVE].to_numpy(), weight)
