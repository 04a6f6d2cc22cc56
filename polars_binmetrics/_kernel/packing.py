"""A row as one integer, which NumPy sorts several times as fast as it arg-sorts.

From the high bits down it holds the group, the score's depth below the highest, perhaps the row's
number, and the label. If they do not fit, the depth loses its low bits, and the rows that then
look tied are put right from their true scores.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Integers, lengths_of


def order_keys(scores: NDArray[Any]) -> Integers:
    """Return integers that order and tie as the scores do."""
    if scores.dtype.kind != "f":
        return scores
    bits = scores.view(f"i{scores.itemsize}")
    if bits.min(initial=0) >= 0:
        return bits
    # A float is a sign and a magnitude; negating the magnitude also ties -0.0 with 0.0.
    sign = bits >> (8 * scores.itemsize - 1)
    keys: Integers = bits & np.iinfo(bits.dtype).max
    keys ^= sign
    keys -= sign
    return keys


class Keys(NamedTuple):
    """The `order_keys` of one or more scores, with their range."""

    values: Integers
    lowest: int
    highest: int

    @classmethod
    def of(cls, scores: NDArray[Any]) -> Keys:
        is_float = scores.dtype.kind == "f"
        keys = scores.view(f"i{scores.itemsize}") if is_float else scores
        if (lowest := int(keys.min())) < 0 and is_float:
            keys = order_keys(scores)
            lowest = int(keys.min())
        return cls(keys, lowest, int(keys.max()))

    def with_zero_raised(self) -> Keys:
        """Move a lowest key of 0 to just below the next: a float's 0 is 62 bits from the rest."""
        below = int((self.values - 1).view(f"u{self.values.itemsize}").min())
        return Keys(np.maximum(self.values, below), below, self.highest)


def untie_groups(tied: Booleans, offsets: Integers) -> None:
    """Mark the last row of each group as not tied with the first of the next."""
    tied[offsets[(offsets > 0) & (offsets <= len(tied))] - 1] = False


class Packing(NamedTuple):
    highest: int
    depth_bits: int
    lost_bits: int
    row_bits: int
    dtype: type[np.uint32 | np.uint64]

    @classmethod
    def of(cls, lowest: int, highest: int, groups: int, rows: int, *, numbered: bool) -> Packing:
        depth_bits, fixed_bits = (highest - lowest).bit_length(), (groups - 1).bit_length() + 1
        row_bits = rows.bit_length() if numbered or depth_bits + fixed_bits > 64 else 0
        wanted = fixed_bits + depth_bits + row_bits
        lost = max(wanted - 64, 0)
        return cls(
            highest, depth_bits - lost, lost, row_bits, np.uint64 if wanted > 32 else np.uint32
        )

    def pack(self, keys: Integers, positive: Booleans, first_row: int, out: Integers) -> None:
        """Write the rows' integers to `out`, numbering the rows from `first_row`."""
        # The subtraction wraps, and read as unsigned it is the true distance.
        signed = out.view(keys.dtype) if out.itemsize == keys.itemsize else None
        depths = np.subtract(keys.dtype.type(self.highest), keys, out=signed)
        if signed is None:
            out[:] = depths.view(f"u{keys.itemsize}")
        if self.lost_bits:
            out >>= self.dtype(self.lost_bits)
        out <<= self.dtype(self.row_bits + 1)
        if not self.row_bits:
            out |= positive
            return
        # The low bits are put together in a narrow dtype, and widened once.
        stop = 2 * (first_row + len(out))
        numbers = np.arange(2 * first_row, stop, 2, dtype=np.min_scalar_type(stop))
        numbers |= positive
        out |= numbers

    def add_groups(self, packed: Integers, offsets: Integers) -> None:
        if len(offsets) > 2:
            groups: Integers = np.arange(len(offsets) - 1, dtype=self.dtype)
            groups <<= self.dtype(self.depth_bits + self.row_bits + 1)
            packed |= groups.repeat(lengths_of(offsets))

    def end_of_tie(self, packed: Integers, position: int) -> int:
        """Return the first sorted integer after `position` that does not look tied with it."""
        ceiling = packed[position] | self.dtype((2 << self.row_bits) - 1)
        return int(packed.searchsorted(ceiling, side="right"))

    def unpack(
        self,
        packed: Integers,
        scores: NDArray[Any],
        *,
        numbered: bool,
        offsets: Integers | None = None,
    ) -> tuple[Booleans, Booleans | None, Integers | None]:
        """Return the labels, ties with the next row, and row numbers in sorted integers.

        Give the `offsets` of groups that were sorted apart.
        """
        tied = (packed[1:] ^ packed[:-1]) < self.dtype(2 << self.row_bits)
        if offsets is not None:
            untie_groups(tied, offsets)
        if self.lost_bits and tied.any():
            self._settle_ties(packed, tied, scores)
        positive = packed.astype(np.uint8)
        positive &= 1
        rows = self._rows(packed) if numbered else None
        return positive.view(np.bool_), tied if tied.any() else None, rows

    def _rows(self, packed: Integers) -> Integers:
        rows = packed >> self.dtype(1)
        rows &= self.dtype((1 << self.row_bits) - 1)
        return rows.view(np.int64) if rows.itemsize == 8 else rows.astype(np.int64)

    def _settle_ties(self, packed: Integers, tied: Booleans, scores: NDArray[Any]) -> None:
        follows = np.concatenate([[False], tied])
        members = np.flatnonzero(follows | np.concatenate([tied, [False]]))
        follows, true_scores = follows[members], scores.take(self._rows(packed[members]))
        if (follows[1:] & (true_scores[1:] > true_scores[:-1])).any():
            order = np.lexsort((true_scores, -np.cumsum(~follows)))[::-1]
            packed[members], true_scores = packed[members[order]], true_scores[order]
        tied[members[:-1]] &= true_scores[1:] == true_scores[:-1]
