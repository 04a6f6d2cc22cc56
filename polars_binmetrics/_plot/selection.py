"""Choose a result's series, and its slices where there is no room for all of them."""

from __future__ import annotations

import polars as pl

_FAULTS = ["worse", "adverse", "overpredicts", "underpredicts", "overconfident", "underconfident"]
_FAULTS += ["surprise"]


def with_classes_as_models(result: pl.DataFrame) -> pl.DataFrame:
    """Make each class of a multiclass result a series of its own."""
    if "class" not in result.columns:
        return result
    own = pl.coalesce(": " + pl.col("class").cast(pl.String), pl.lit(", all classes"))
    return result.with_columns(model=pl.format("{}{}", "model", own))


def slices_that_matter(result: pl.DataFrame, limit: int) -> pl.DataFrame:
    """Keep `limit` slices, in their own order: the overall, then the worst, then the largest."""
    rank = [(pl.col("slice_by") == "overall").any()]
    if "verdict" in result.columns:
        gap, verdict = _gap(result).abs(), pl.col("verdict").cast(pl.String)
        rank.append(gap.filter(verdict.is_in(_FAULTS)).max().alias("shortfall"))
        rank.append(gap.filter(verdict.is_in(["better", "different"])).max().alias("other gap"))
    ranked = result.group_by("slice", maintain_order=True).agg(*rank, pl.col("n").max())
    kept = ranked.sort(ranked.columns[1:], descending=True, nulls_last=True, maintain_order=True)
    return result.join(kept.head(limit), on="slice", how="semi", maintain_order="left")


def left_out(result: pl.DataFrame, shown: pl.DataFrame) -> list[str]:
    """Return notes on what `slices_that_matter` did not keep."""
    if shown.height == result.height:
        return []
    notes = [
        f"Showing {shown['slice'].n_unique():,} of {result['slice'].n_unique():,} slices: "
        "significant ones first, then the largest"
    ]
    if "keys" in result.columns and "period" not in result.columns:
        keys = zip(*(rows["keys"].struct.unnest() for rows in (result, shown)), strict=True)
        if any(a.dtype.is_temporal() and a.n_unique() > b.n_unique() for a, b in keys):
            notes.append("Periods are missing in between: monitor and over_time show them all")
    return notes


def _gap(result: pl.DataFrame) -> pl.Expr:
    """Return each row's difference or, in a result of ratios, the ratio's logarithm."""
    if "difference" in result.columns:
        return pl.col("difference")
    return pl.col("ratio" if "ratio" in result.columns else "value").log()
