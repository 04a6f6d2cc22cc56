"""Misordered pairs, which give the AUC, with a faster route for unweighted rows."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._reductions.arithmetic import Value
from polars_binmetrics._reductions.binding import field, let
from polars_binmetrics._reductions.steps import Steps
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column


def midpoint_rate(steps: Steps, mass: str) -> Value:
    """The share of a class that outranks this step, ties counting half."""
    return (steps.through(mass) + steps.above(mass)) / (2 * steps.total(mass))


def misordered(steps: Steps) -> Value:
    """Positives, each weighted by the share of negatives that outrank it."""
    return steps.at("tp") * midpoint_rate(steps, "fp")


MISORDERED = {"misordered": misordered}


def misordered_by_search(rows: Rows) -> pl.Expr | None:
    """What the sweep gives for `MISORDERED`, or None for rows that need the sweep.

    Sorting each class's plain integers is about twice as fast as sorting rows by score. One
    search for each positive and its successor counts the negatives below, and below or tied.
    """
    key = _ordered_integers(rows.score)
    if key is None or rows.weight is not None:
        return None
    is_positive, is_negative = rows.kept & rows.positive, rows.kept & ~rows.positive

    def sorted_keys(mask: pl.Expr) -> pl.Expr:
        return key.filter(mask).implode(maintain_order=False).list.sort()

    probes = sorted_keys(is_positive).list.eval(pl.element().append(pl.element() + 1))
    below = sorted_keys(is_negative).explode().search_sorted(probes.explode(), side="left")
    totals = pl.struct(
        twice_ordered=below.cast(pl.UInt64).sum(),
        positives=is_positive.sum(),
        negatives=is_negative.sum(),
    )
    positives, negatives = (field(name).cast(pl.UInt64) for name in ("positives", "negatives"))
    twice_misordered = 2 * positives * negatives - field("twice_ordered")
    return let(
        totals,
        pl.struct(
            positives=positives.cast(pl.Float64),
            negatives=negatives.cast(pl.Float64),
            misordered=twice_misordered / (2 * negatives),
        ),
    )


def _ordered_integers(score: Column) -> pl.Expr | None:
    """Integers that order and tie as the scores do, and to which 1 can be added."""
    if score.expr.meta.is_scalar():
        return None
    if score.dtype in (pl.Int8, pl.UInt8, pl.Int16, pl.UInt16):
        return score.expr.cast(pl.Int32)
    if score.dtype in (pl.Int32, pl.UInt32):
        return score.expr.cast(pl.Int64)
    if not score.dtype.is_float():
        return None
    wide = score.dtype == pl.Float64
    floats, integers, sign = (
        (pl.Float64, pl.Int64, 2**63) if wide else (pl.Float32, pl.Int32, 2**31)
    )
    bits = score.expr.cast(floats).reinterpret(dtype=integers)
    # A float is a sign and a magnitude; multiplying them out also ties -0.0 with 0.0.
    return (bits & pl.lit(sign - 1, dtype=integers)) * bits.sign()
