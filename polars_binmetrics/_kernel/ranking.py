"""Putting each group's rows in order, from the highest score down."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, offsets_of
from polars_binmetrics._kernel.packing import Keys, Packing, untie_groups
from polars_binmetrics._kernel.threads import SPAN_ROWS, in_parallel, sort_in_parallel

_LONG_GROUP = 1_024


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, group after group. No score is NaN, and every weight is above 0."""

    scores: NDArray[Any]
    positive: Booleans
    weight: Floats | None
    offsets: Integers
    values: Floats | None = None
    """The scores as numbers, where `scores` are only their ranks."""

    def numbers(self, rows: Integers) -> NDArray[Any]:
        return (self.scores if self.values is None else self.values).take(rows)

    def ranked(self, threads: int = 1) -> Ranked:
        """Rank all rows within their groups, keeping their numbers."""
        rows = len(self.scores)
        groups = range(len(self.offsets) - 1)
        parts = self.score_ranges(groups, SPAN_ROWS, threads, numbered=True)
        if len(parts) == 1:
            return parts[0]
        starts = offsets_of(np.array([len(part.positive) for part in parts]))
        positive, tied, order = (
            np.empty(rows, np.bool_),
            np.zeros(rows, np.bool_),
            np.empty(rows, np.int64),
        )

        def place(index: int) -> None:
            part, (start, stop) = parts[index], starts[index : index + 2]
            positive[start:stop], order[start:stop] = part.positive, part.rows
            if part.tied is not None:
                tied[start : stop - 1] = part.tied

        in_parallel(place, range(len(parts)), threads)
        return Ranked(self, self.offsets, positive, tied[:-1] if tied.any() else None, order)

    def score_ranges(
        self, groups: range, rows: int, threads: int, *, numbered: bool
    ) -> list[Ranked]:
        """Rank some groups. A lone one is cut between ties into ranges of about `rows`."""
        start, stop = int(self.offsets[groups.start]), int(self.offsets[groups.stop])
        offsets = self.offsets[groups.start : groups.stop + 1] - start
        numbered |= self.weight is not None
        if start == stop:
            return [Ranked(self, offsets, self.positive[:0], None, np.zeros(0, np.int64))]
        if len(groups) > 1 or stop - start <= rows:
            return [self._block(start, offsets, numbered=numbered)]
        return self._large_group(slice(start, stop), rows, threads, numbered=numbered)

    def _block(self, start: int, offsets: Integers, *, numbered: bool) -> Ranked:
        """Rank whole groups that start at the row `start`, on one thread."""
        rows, groups = int(offsets[-1]), len(offsets) - 1
        scores, positive = self.scores[start : start + rows], self.positive[start : start + rows]
        # Long groups are sorted one by one, which is faster and leaves the score more bits.
        apart = rows >= groups * _LONG_GROUP
        packed_groups, keys = 1 if apart else groups, Keys.of(scores)
        packing = Packing.of(keys.lowest, keys.highest, packed_groups, rows, numbered=numbered)
        if packing.lost_bits and keys.lowest == 0:
            keys = keys.with_zero_raised()
            packing = Packing.of(keys.lowest, keys.highest, packed_groups, rows, numbered=numbered)
        packed: Integers = np.empty(rows, packing.dtype)
        packing.pack(keys.values, positive, 0, packed)
        if apart:
            for first, stop in pairwise(offsets.tolist()):
                packed[first:stop].sort()
        else:
            packing.add_groups(packed, offsets)
            packed.sort()
        starts = offsets if apart and groups > 1 else None
        labels, tied, order = packing.unpack(packed, scores, numbered=numbered, offsets=starts)
        if order is not None and start:
            order += start
        return Ranked(self, offsets, labels, tied, order)

    def _large_group(self, span: slice, rows: int, threads: int, *, numbered: bool) -> list[Ranked]:
        """Rank one group on all threads, and cut it into score ranges."""
        scores, positive = self.scores[span], self.positive[span]
        firsts = range(0, len(scores), rows)
        parts = in_parallel(lambda first: Keys.of(scores[first : first + rows]), firsts, threads)
        lowest, highest = min(keys.lowest for keys in parts), max(keys.highest for keys in parts)
        packing = Packing.of(lowest, highest, 1, len(scores), numbered=numbered)
        packed: Integers = np.empty(len(scores), packing.dtype)

        def pack(first: int) -> None:
            part = slice(first, first + rows)
            packing.pack(parts[first // rows].values, positive[part], first, packed[part])

        in_parallel(pack, firsts, threads)
        parts.clear()
        sort_in_parallel(packed, threads)

        def unpack(ends: tuple[int, int]) -> Ranked:
            labels, tied, order = packing.unpack(packed[slice(*ends)], scores, numbered=numbered)
            if order is not None and span.start:
                order += span.start
            return Ranked(self, np.array([0, len(labels)]), labels, tied, order)

        cuts = {packing.end_of_tie(packed, first - 1) for first in firsts[1:]}
        return in_parallel(unpack, list(pairwise(sorted({0, len(packed), *cuts}))), threads)


@dataclass(frozen=True, eq=False)
class Ranked:
    """Rows of a sample, group after group, each from its highest score down."""

    sample: Sample
    offsets: Integers
    positive: Booleans
    tied: Booleans | None
    """Whether each row but the last shares its group and score with the next; None if none does."""
    order: Integers | None
    """Each row's position in the sample, if the rows were numbered."""

    @property
    def rows(self) -> Integers:
        assert self.order is not None
        return self.order

    def score_ranges(
        self, groups: range, rows: int, threads: int, *, numbered: bool
    ) -> list[Ranked]:
        """Cut the rows as `Sample.score_ranges` does, with nothing left to sort."""
        offsets = self.offsets[groups.start : groups.stop + 1]
        start, stop = int(offsets[0]), int(offsets[-1])
        if len(groups) > 1 or stop - start <= rows:
            return [self._between(offsets)]
        cuts = np.arange(start + rows, stop, rows)
        if self.tied is not None:
            ends = start + 1 + np.flatnonzero(np.append(~self.tied[start : stop - 1], True))
            cuts = ends[ends.searchsorted(cuts)]
        edges = sorted({start, stop, *cuts.tolist()})
        return [self._between(np.array(span)) for span in pairwise(edges)]

    def regrouped(self, group_of_row: Integers, groups: int, *, numbered: bool) -> Ranked:
        """Split the ranking of one group into new groups, without comparing a score.

        The groups are given in the sample's order.

        A row whose group is `groups` is left out.
        """
        position_bits = len(self.positive).bit_length()
        dtype: Any = np.uint32 if groups.bit_length() + position_bits < 32 else np.uint64
        packed = group_of_row.take(self.rows).astype(dtype)
        packed <<= dtype(position_bits + 1)
        packed |= self._positions_and_labels
        packed.sort()
        offsets = packed.searchsorted(
            np.arange(groups + 1, dtype=dtype) << dtype(position_bits + 1)
        )
        packed = packed[: offsets[-1]]
        positive = (packed.astype(np.uint8) & 1).view(np.bool_)
        numbered |= self.sample.weight is not None
        if not numbered and self.tied is None:
            return Ranked(self.sample, offsets, positive, None, None)
        packed >>= dtype(1)
        packed &= dtype((1 << position_bits) - 1)
        positions, tied = packed.astype(np.intp), None
        if self.tied is not None:
            levels = self._levels.take(positions)
            tied = levels[1:] == levels[:-1]
            untie_groups(tied, offsets)
        order = self.rows.take(positions) if numbered else None
        return Ranked(self.sample, offsets, positive, tied, order)

    @cached_property
    def _positions_and_labels(self) -> Integers:
        count = len(self.positive)
        positions: Integers = np.arange(0, 2 * count, 2, dtype=np.min_scalar_type(2 * count))
        positions |= self.positive
        return positions

    @cached_property
    def _levels(self) -> Integers:
        assert self.tied is not None
        return offsets_of(~self.tied).astype(np.min_scalar_type(len(self.tied)))

    def _between(self, offsets: Integers) -> Ranked:
        start, stop = offsets[0], offsets[-1]
        tied = None if self.tied is None else self.tied[start : max(stop - 1, start)]
        return replace(
            self,
            offsets=offsets - start,
            positive=self.positive[start:stop],
            tied=tied if tied is not None and tied.any() else None,
            order=None if self.order is None else self.order[start:stop],
        )
