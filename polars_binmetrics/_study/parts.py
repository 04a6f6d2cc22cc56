"""Slices that one more key cuts into parts: periods, stretches of time or folds."""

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
    """Of slices whose last key is the one that cuts. They ascend by whole, then by that key."""

    wholes: Slices
    whole: Integers
    """Each part's slice among `wholes`."""
    value: pl.Series
    """Each part's value of the last key."""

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
        """Where each whole's parts begin, and where the last one's end."""
        return offsets_of(np.bincount(self.whole, minlength=len(self.wholes)))

    def grid(self, values: pl.Series) -> Integers:
        """Wholes by `values`: the number of each part, or `NOBODY` where it has no rows."""
        found = np.full((len(self.wholes), len(values)), NOBODY)
        column = positions_in(values, self.value)
        (listed,) = np.nonzero(column != NOBODY)
        found[self.whole[listed], column[listed]] = listed
        return found


def positions_in(distinct: pl.Series, wanted: pl.Series) -> Integers:
    """Return where each of `wanted` stands among `distinct`, or `NOBODY`."""
    positions = pl.Series(np.arange(len(distinct)))
    return wanted.replace_strict(distinct, positions, default=NOBODY).to_numpy()


def values_at(values: Floats, positions: Integers) -> Floats:
    """Return NaN where a position is `NOBODY`."""
    return np.concatenate([values, np.full_like(values[:1], np.nan)])[positions.ravel()]


def rows_at(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
    """Null where a position is `NOBODY`."""
    flat = pl.Series(positions.ravel())
    return frame.select(pl.all().gather(flat.set(flat == NOBODY, None)))


def looked_up(keys: Mapping[Key, Encoded], values: NDArray[Any]) -> pl.Expr:
    """For each row, the one of `values` that stands for its slice, given `Slices.keys_of`."""
    if not keys:
        return pl.lit(values.item())
    slices = pl.DataFrame({key.column: e.values[e.codes] for key, e in keys.items()}).to_struct()
    return pl.struct(key.value for key in keys).replace_strict(
        slices, pl.Series(values), default=None
    )
