"""Merge the partial sums of neighbouring score ranges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polars_binmetrics._engines.first_pass import FirstPass
from polars_binmetrics._engines.schedule import KEPT_ROWS, Schedule
from polars_binmetrics._kernel.arrays import Floats, Integers, differs_from_previous
from polars_binmetrics._kernel.cumulative import (
    CumulativeCounts,
    ListedCounts,
    Running,
    ScoredCounts,
)
from polars_binmetrics._kernel.totals import GroupWeightSums
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.names import merge_sums
from polars_binmetrics._reductions.swept import Sweep, concat_sums
from polars_binmetrics._source import source_changed
from polars_binmetrics._study.engine import Totals


class BinnedCounts(NamedTuple):
    """These cumulative counts have one entry for each slice and score bin, with its number."""

    steps: CumulativeCounts
    numbers: Integers

    def subset(self, positions: Integers, weight_sums: Sequence[str]) -> BinnedCounts:
        """Return a copy of the bins at `positions`, which keeps no array of the partition alive."""
        spans, index = self.steps.spans(positions, positions), self.numbers[positions]
        running = {quantity: spans.running(quantity) for quantity in weight_sums}
        return BinnedCounts(ListedCounts(spans.offsets, running, index, np.empty(0)), index)

    def followed_by(self, lower: BinnedCounts, weight_sums: Sequence[str]) -> BinnedCounts:
        """Append each slice's bins of lower scores, and merge a bin that the two share."""
        order = np.argsort(np.concatenate([self.steps.group, lower.steps.group]), kind="stable")

        def running(quantity: str) -> Running:
            ours, theirs = self.steps.running(quantity), lower.steps.running(quantity)
            exclusive, inclusive = (np.concatenate([ours[i], theirs[i]])[order] for i in (0, 1))
            return Running(exclusive, inclusive, ours.total)

        index = np.concatenate([self.numbers, lower.numbers])[order]
        offsets = self.steps.offsets + lower.steps.offsets
        sums = {quantity: running(quantity) for quantity in weight_sums}
        return BinnedCounts(*ListedCounts(offsets, sums, index, np.empty(0)).merged(index))


@dataclass(frozen=True, eq=False)
class Partial:
    """This holds one slicing's sums over adjacent score ranges, each with shape (n_slices,)."""

    terms: Sums
    """The terms are combined over the distinct scores, and over the bins known to be complete."""
    open_bins: Mapping[str, BinnedCounts]
    """Each binning keeps each slice's first and last bin, which other ranges may continue."""
    added: dict[str, Floats] = field(default_factory=dict)
    """These are plain sums over the rows."""

    @classmethod
    def of(cls, sweep: Sweep, steps: ScoredCounts) -> Partial:
        terms, open_bins = sweep.terms_of(steps, None), {}
        for key in sweep.binnings:
            closed, open_bins[key] = _closed_and_open(
                sweep, key, BinnedCounts(*sweep.binned(steps, key))
            )
            terms |= closed
        return cls(terms, open_bins)

    def joined(self, lower: Partial, sweep: Sweep) -> Partial:
        terms, open_bins = sweep.combined(self.terms, lower.terms), {}
        for key, bins in self.open_bins.items():
            both = bins.followed_by(lower.open_bins[key], sweep.needs.weight_sums)
            closed, open_bins[key] = _closed_and_open(sweep, key, both)
            terms = sweep.combined(terms, closed)
        added = self.added | {n: self.added.get(n, 0) + sums for n, sums in lower.added.items()}
        return Partial(terms, open_bins, added)

    def finished(self, sweep: Sweep, whole: GroupWeightSums) -> Sums:
        """Return the sums that the plans' formulas read, once this covers all ranges."""
        terms = self.terms
        for key, bins in self.open_bins.items():
            terms = sweep.combined(terms, sweep.terms_of(bins.steps, key))
        return merge_sums(terms, sweep.named_totals(whole.weight_sums), self.added)


def joined(sweep: Sweep, higher: Sequence[Partial], lower: Sequence[Partial]) -> list[Partial]:
    """Merge the partial sums of two adjacent runs of ranges, for each slicing."""
    with np.errstate(all="ignore"):
        return [ours.joined(theirs, sweep) for ours, theirs in zip(higher, lower, strict=True)]


def totals_from(
    schedule: Schedule,
    first_pass: FirstPass,
    sweeps: Sequence[tuple[Sequence[Partial], Sequence[GroupWeightSums]]],
) -> Totals:
    """Combine the first pass's sums with those of the sweeps.

    `sweeps` holds, for each ranking, the partial sums and the sums of weights of all its ranges.
    """
    sums = schedule.adder.by_job(first_pass.sums)
    for ranking, (partials, whole) in zip(schedule.rankings, sweeps, strict=True):
        weight_sums = concat_sums(part.weight_sums for part in whole)
        rows = np.add(*(weight_sums[quantity] for quantity in ranking.row_counts))
        if not np.array_equal(rows, sums[ranking.job][KEPT_ROWS]):
            raise source_changed()
        with np.errstate(all="ignore"):
            swept = concat_sums(
                p.finished(ranking.sweep, w) for p, w in zip(partials, whole, strict=True)
            )
        # Without a single row, no partition has added a paired test's sums.
        zeros = dict.fromkeys(
            ranking.paired.names if ranking.paired else (), np.zeros(len(first_pass.slices))
        )
        sums[ranking.job] = merge_sums(sums[ranking.job], zeros | swept)
    return Totals(first_pass.slices, sums)


def _closed_and_open(sweep: Sweep, binning: str, bins: BinnedCounts) -> tuple[Sums, BinnedCounts]:
    """Return the terms of each slice's inner bins, and its first and last bins as they are."""
    opens = differs_from_previous(bins.steps.group)
    is_outer = opens | np.roll(opens, -1)
    inner, outer = np.flatnonzero(~is_outer), np.flatnonzero(is_outer)
    terms = sweep.terms_of(bins.steps.spans(inner, inner), binning)
    return terms, bins.subset(outer, sweep.needs.weight_sums)
