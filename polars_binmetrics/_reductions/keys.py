"""Scores as integers in the same order. Plain integers sort about twice as fast as rows do."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._rows.columns import Column

_NARROW = (pl.Float16, pl.Float32, pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16)
_WIDE = (pl.Float64, pl.Int64, pl.UInt32)


def key_dtype(dtype: pl.DataType) -> pl.DataType | None:
    """The signed integers that can stand for scores of `dtype`, if 64 bits are enough."""
    if dtype in _NARROW:
        return pl.Int32()
    return pl.Int64() if dtype in _WIDE else None


def order_key(score: Column) -> pl.Expr:
    """Values that order and tie as the scores do: of `key_dtype`, or else the scores."""
    integers = key_dtype(score.dtype)
    if integers is None:
        return score.expr
    if not score.dtype.is_float():
        return score.expr.cast(integers)
    # A float is a sign and a magnitude; multiplying them out also ties -0.0 with 0.0.
    floats = score.expr.cast(_float_of(integers))
    return floats.abs().reinterpret(dtype=integers) * floats.reinterpret(dtype=integers).sign()


def score_of_key(key: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The inverse of `order_key`."""
    integers = key_dtype(dtype)
    if integers is None or not dtype.is_float():
        return key.cast(dtype)
    floats = _float_of(integers)
    return (key.abs().reinterpret(dtype=floats) * key.sign().cast(floats)).cast(dtype)


def _float_of(integers: pl.DataType) -> pl.DataType:
    return pl.Float32() if integers == pl.Int32 else pl.Float64()
