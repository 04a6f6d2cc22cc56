"""Choosing and naming slices where there is no room for all of them."""

from __future__ import annotations

import polars as pl


def told_apart(name: pl.Expr, *within: str) -> pl.Expr:
    """`name`, numbered where it repeats: a null and the text "null" read the same."""
    count = pl.int_range(1, pl.len() + 1).over(name, *within)
    return name + pl.when(count > 1).then(pl.format(" ({})", count)).otherwise(pl.lit(""))


def with_distinct_slices(result: pl.DataFrame) -> pl.DataFrame:
    """An audit's result in which `slice` alone identifies a slice."""
    return result.with_columns(told_apart(pl.col("slice").cast(pl.String), "model", "metric"))


def slices_that_matter(result: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The rows of the overall slice, then the worst, then the largest, in their own order."""
    rank = [(pl.col("slice_by") == "overall").any()]
    if "verdict" in result.columns:
        gap, verdict = pl.col("difference").abs(), pl.col("verdict").cast(pl.String)
        rank.append(gap.filter(verdict == "worse").max().alias("shortfall"))
        rank.append(gap.filter(verdict.is_in(["better", "different"])).max().alias("other gap"))
    ranked = result.group_by("slice", maintain_order=True).agg(*rank, pl.col("n").max())
    kept = ranked.sort(ranked.columns[1:], descending=True, nulls_last=True, maintain_order=True)
    return result.join(kept.head(limit), on="slice", how="semi", maintain_order="left")
