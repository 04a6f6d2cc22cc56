"""The swept terms of some neighbouring score ranges, and how they merge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polars_binmetrics._engines.census import Census
from polars_binmetrics._engines.schedule import KEPT_ROWS, Schedule
from polars_binmetrics._kernel.arrays import Floats, Integers, differs_from_previous
from polars_binmetrics._kernel.steps import ListedSteps, Running, ScoredSteps, Steps
from polars_binmetrics._kernel.totals import GroupMasses
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.names import side_by_side
from polars_binmetrics._reductions.swept import Sweep, end_to_end
from polars_binmetrics._source import source_changed
from polars_binmetrics._study.engine import Totals


class Bins(NamedTuple):
    steps: Steps
    numbers: Integers

    def subset(self, positions: Integers, masses: Sequence[str]) -> Bins:
        """It holds its own arrays, and none of the piece's."""
        spans, index = self.steps.spans(positions, positions), self.numbers[positions]
        running = {mass: spans.running(mass) for mass in masses}
        return Bins(ListedSteps(spans.offsets, running, index, np.empty(0)), index)

    def followed_by(self, lower: Bins, masses: Sequence[str]) -> Bins:
        order = np.argsort(np.concatenate([self.steps.group, lower.steps.group]), kind="stable")

        def running(mass: str) -> Running:
            ours, theirs = self.steps.running(mass), lower.steps.running(mass)
            above, through = (np.concatenate([ours[i], theirs[i]])[order] for i in (0, 1))
            return Running(above, through, ours.total)

        index = np.concatenate([self.numbers, lower.numbers])[order]
        offsets = self.steps.offsets + lower.steps.offsets
        return Bins(
            *ListedSteps(offsets, {m: running(m) for m in masses}, index, np.empty(0)).merged(index)
        )


@dataclass(frozen=True, eq=False)
class Partial:
    """Of one slicing, with an entry for each slice."""

    terms: Sums
    """Combined over the steps, and over the bins known to be whole."""
    open_bins: Mapping[str, Bins]
    """For each binning: each slice's first and last bin, which other ranges may continue."""
    added: dict[str, Floats] = field(default_factory=dict)
    """Plain sums over the rows."""

    @classmethod
    def of(cls, sweep: Sweep, steps: ScoredSteps) -> Partial:
        terms, open_bins = sweep.terms_of(steps, None), {}
        for key in sweep.binnings:
            closed, open_bins[key] = _closed_and_open(sweep, key, Bins(*sweep.binned(steps, key)))
            terms |= closed
        return cls(terms, open_bins)

    def joined(self, lower: Partial, sweep: Sweep) -> Partial:
        terms, open_bins = sweep.combined(self.terms, lower.terms), {}
        for key, bins in self.open_bins.items():
            both = bins.followed_by(lower.open_bins[key], sweep.needs.masses)
            closed, open_bins[key] = _closed_and_open(sweep, key, both)
            terms = sweep.combined(terms, closed)
        added = self.added | {n: self.added.get(n, 0) + sums for n, sums in lower.added.items()}
        return Partial(terms, open_bins, added)

    def finished(self, sweep: Sweep, whole: GroupMasses) -> Sums:
        """What the plans' formulas read, from the partial of all ranges."""
        terms = self.terms
        for key, bins in self.open_bins.items():
            terms = sweep.combined(terms, sweep.terms_of(bins.steps, key))
        return side_by_side(terms, sweep.named_totals(whole.masses), self.added)


def joined(sweep: Sweep, higher: Sequence[Partial], lower: Sequence[Partial]) -> list[Partial]:
    """For each slicing, the partial of two runs of ranges that meet."""
    with np.errstate(all="ignore"):
        return [ours.joined(theirs, sweep) for ours, theirs in zip(higher, lower, strict=True)]


def totals_from(
    schedule: Schedule,
    census: Census,
    sweeps: Sequence[tuple[Sequence[Partial], Sequence[GroupMasses]]],
) -> Totals:
    """`sweeps` holds, for each ranking, the partials and the masses of all its ranges."""
    sums = schedule.adder.by_job(census.sums)
    for ranking, (partials, whole) in zip(schedule.rankings, sweeps, strict=True):
        masses = end_to_end(part.masses for part in whole)
        rows = np.add(*(masses[mass] for mass in ranking.row_counts))
        if not np.array_equal(rows, sums[ranking.job][KEPT_ROWS]):
            raise source_changed()
        with np.errstate(all="ignore"):
            swept = end_to_end(
                p.finished(ranking.sweep, w) for p, w in zip(partials, whole, strict=True)
            )
        # Without a single row, no piece has added a paired test's sums.
        zeros = dict.fromkeys(
            ranking.paired.names if ranking.paired else (), np.zeros(len(census.slices))
        )
        sums[ranking.job] = side_by_side(sums[ranking.job], zeros | swept)
    return Totals(census.slices, sums)


def _closed_and_open(sweep: Sweep, binning: str, bins: Bins) -> tuple[Sums, Bins]:
    """The terms of the bins that lie between two others of their slice, and the other bins."""
    opens = differs_from_previous(bins.steps.group)
    is_outer = opens | np.roll(opens, -1)
    inner, outer = np.flatnonzero(~is_outer), np.flatnonzero(is_outer)
    terms = sweep.terms_of(bins.steps.spans(inner, inner), binning)
    return terms, bins.subset(outer, sweep.needs.masses)
