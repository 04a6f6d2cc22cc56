"""Index the parts into which one more key cuts slices: periods, segments of time or folds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._inference.contrasts import NOBODY
from polars_binmetrics._kernel.arrays import Floats, Integers, offsets_of
from polars_binmetrics._study.slices import Encoded, Slices, numbered
from polars_binmetrics._study.slicings import Key, Slicing


@dataclass(frozen=True, eq=False)
class Parts:
    """Parts are slices, grouped by the whole slice that all their keys but the last define.

    Only parts that hold rows are kept. They ascend by whole, then by the last key.
    """

    wholes: Slices
    whole: Integers
    """This gives each part's index among `wholes`, with shape (n_parts,)."""
    value: pl.Series
    """This gives each part's value of the last key."""

    @classmethod
    def of(cls, slices: Slices) -> Parts:
        numbers, codes, values, first = [], [], [], 0
        for index, own in enumerate(slices.codes):
            *held, last = slices.keys_of(index).values()
            number, combinations = numbered(held, len(own))
            numbers.append(first + number.astype(np.int64))
            codes.append(combinations)
            values.append(last.values[last.codes])
            first += len(combinations)
        slicings = [Slicing(slicing.keys[:-1]) for slicing in slices.slicings]
        return cls(
            Slices(slicings, slices.values, codes), np.concatenate(numbers), pl.concat(values)
        )

    @cached_property
    def offsets(self) -> Integers:
        """Return where each whole's parts begin, and where the last one's end."""
        return offsets_of(np.bincount(self.whole, minlength=len(self.wholes)))

    def grid(self, values: pl.Series) -> Integers:
        """Return the parts' indices with shape (n_wholes, n_values), and `NOBODY` for no rows."""
        found = np.full((len(self.wholes), len(values)), NOBODY)
        column = positions_in(values, self.value)
        (listed,) = np.nonzero(column != NOBODY)
        found[self.whole[listed], column[listed]] = listed
        return found

    def among(self, others: Parts) -> Integers:
        """Return each part's index among `others` of the same wholes, or `NOBODY`."""
        ours, theirs = (pl.DataFrame({"whole": p.whole, "value": p.value}) for p in (self, others))
        found = ours.join(theirs.with_row_index(), ours.columns, "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(NOBODY).to_numpy()


def positions_in(distinct: pl.Series, wanted: pl.Series) -> Integers:
    """Return where each of `wanted` stands among `distinct`, or `NOBODY`."""
    positions = pl.Series(np.arange(len(distinct)))
    return wanted.replace_strict(distinct, positions, default=NOBODY).to_numpy()


def values_at(values: Floats, positions: Integers) -> Floats:
    """Take `values` at the flattened `positions`, with NaN where a position is `NOBODY`."""
    return np.concatenate([values, np.full_like(values[:1], np.nan)])[positions.ravel()]


def rows_at(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
    """Take the rows at the flattened `positions`, with nulls where a position is `NOBODY`."""
    flat = pl.Series(positions.ravel())
    return frame.select(pl.all().gather(flat.set(flat == NOBODY, None)))


def looked_up(keys: Mapping[Key, Encoded], values: NDArray[Any]) -> pl.Expr:
    """Return an expression that maps each row to its slice's entry in `values`.

    `keys` comes from `Slices.keys_of`, and `values` has one entry for each slice of that slicing.
    """
    if not keys:
        return pl.lit(values.item())
    slices = pl.DataFrame({key.column: e.values[e.codes] for key, e in keys.items()}).to_struct()
    return pl.struct(key.value for key in keys).replace_strict(
        slices, pl.Series(values), default=None
    )
