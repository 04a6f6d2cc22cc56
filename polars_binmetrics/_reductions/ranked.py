"""A group's kept rows as a list of `{key, positive, weight}`, highest score first."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._reductions.binding import field, record
from polars_binmetrics._reductions.keys import key_dtype, order_key
from polars_binmetrics._rows.binary import Rows


def ranked_rows(rows: Rows) -> pl.Expr:
    """Sorts one integer per row: the score's key in the high bits, and the rest below it."""
    keys = key_dtype(rows.score.dtype)
    if keys is None:
        return ranked_rows_carrying(rows)
    packed = pl.Int64() if keys == pl.Int32 and rows.weight is None else pl.Int128()
    low_bits = pl.element().cast(pl.UInt64, wrap_numerical=True)
    if rows.weight is None:
        base, payload = 2, rows.positive
        unpacked = {"positive": (low_bits & 1) == 1}
    else:
        # A weight is positive, so its sign bit is free to hold the label.
        signed = rows.weight * (2 * rows.positive.cast(pl.Float64) - 1)
        base, payload = 2**64, signed.reinterpret(dtype=pl.UInt64)
        weight = low_bits.reinterpret(dtype=pl.Float64)
        unpacked = {"positive": weight > 0, "weight": weight.abs()}
    shift = pl.lit(base, dtype=packed)
    row = order_key(rows.score).cast(packed) * shift + payload.cast(packed)
    key = (pl.element() // shift).cast(keys, wrap_numerical=True)
    listed = pl.when(rows.kept).then(row).implode(maintain_order=False)
    ordered = listed.list.drop_nulls().list.sort(descending=True)
    return ordered.list.eval(record({"key": key, **unpacked}))


def ranked_rows_carrying(rows: Rows, **carried: pl.Expr) -> pl.Expr:
    """The slower form, for any dtype of score and with further fields."""
    key = pl.when(rows.kept).then(order_key(rows.score))
    weight = {} if rows.weight is None else {"weight": rows.weight}
    row = record({"key": key, "positive": rows.positive, **weight, **carried})
    return row.sort_by(key, descending=True).implode().list.filter(field("key").is_not_null())
