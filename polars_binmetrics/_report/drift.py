"""The section on drift: a row for each input, those that drifted most first."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._inference.psi import PSI
from polars_binmetrics._report.outlook import Outlook
from polars_binmetrics._report.timeline import period_names


class DriftSection(NamedTuple):
    rows: list[dict[str, Any]]
    """Each input's row of `drift` with the largest index, among its findings if it has any."""
    drifted: list[str]
    is_tested: bool
    least: float = PSI.min_difference


def drift(outlook: Outlook) -> DriftSection | str:
    """Return the section, or why there is none."""
    table = outlook.drift
    if isinstance(table, str):
        return table
    if (table := table.filter(pl.col("verdict") != "reference")).is_empty():
        return "every period overlaps the reference"
    period = period_names(table["period"]) if "period" in table.columns else pl.lit("")
    is_drifted, is_tested = pl.col("verdict") == "different", pl.col("p_adjusted").is_not_null()
    rows = (
        table.with_columns(period=period)
        .with_columns(
            drifted=is_drifted.sum().over("feature"),
            tested=is_tested.sum().over("feature"),
            first=pl.col("period").filter(is_drifted).first().over("feature"),
        )
        .sort(is_drifted, is_tested, "value", descending=True, nulls_last=True, maintain_order=True)
        .unique("feature", keep="first", maintain_order=True)
    )
    drifted = rows.filter(is_drifted)["feature"].to_list()
    return DriftSection(rows.to_dicts(), drifted, bool(rows["tested"].sum()))
