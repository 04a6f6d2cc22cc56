"""Adjusting p-values for the number of tests."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics import _options

Adjustment = Literal["holm", "bh"] | None


def checked_adjustment(method: Adjustment) -> Adjustment:
    return _options.choice("adjust", method, ("holm", "bh", None))


def adjusted(p: pl.Expr, method: Adjustment) -> pl.Expr:
    """Holm's or Benjamini and Hochberg's p-values. Nulls are not tests, and stay null."""
    if checked_adjustment(method) is None:
        return p
    ascending = p.sort(nulls_last=True)
    tests, rank = p.count().cast(pl.Float64), pl.int_range(1, p.len() + 1)
    if method == "holm":
        ordered = (ascending * (tests - rank + 1)).cum_max()
    else:
        ordered = (ascending * tests / rank).cum_min(reverse=True)
    return ordered.gather(p.rank("ordinal") - 1).clip(upper_bound=1.0)
