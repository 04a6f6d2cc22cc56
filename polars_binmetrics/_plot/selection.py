"""Choosing slices where there is no room for all of them."""

from __future__ import annotations

import polars as pl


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
