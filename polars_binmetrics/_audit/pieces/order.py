"""Putting scores in order, by way of integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._reductions.keys import order_key
from polars_binmetrics._rows.columns import Column


def rank_key(scores: pl.Series) -> pl.Series:
    """Integers that order and tie as the scores do."""
    key = order_key(Column(pl.first(), scores.dtype)).to_physical()
    return scores.to_frame().select(key).to_series()


def descending(scores: pl.Series) -> tuple[NDArray[Any], NDArray[Any]]:
    """The stable order of the rows from the highest score down, and their keys in that order.

    Sorting plain integers is several times as fast as an arg-sort, so each row's number rides in
    its key's low bits. Keys that this cuts short are put right by a sort of nearly sorted values.
    """
    keys = rank_key(scores)
    if keys.dtype in (pl.Int128, pl.UInt128):
        keys = keys.rank("dense")
    values = keys.to_numpy()
    # Unsigned subtraction wraps to the true distance, even across zero.
    depths = values.max(keepdims=True).astype(np.uint64) - values.astype(np.uint64)
    row_bits = len(depths).bit_length()
    lost_bits = max(int(depths.max()).bit_length() + row_bits - 64, 0)
    packed = depths >> np.uint64(lost_bits)
    packed <<= np.uint64(row_bits)
    packed |= np.arange(len(packed), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64(2**row_bits - 1)
    order = packed.view(np.int64)
    depths = depths[order]
    if (depths[1:] < depths[:-1]).any():
        correction = np.argsort(depths, kind="stable")
        return order[correction], depths[correction]
    return order, depths
