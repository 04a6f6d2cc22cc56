"""Lay out one chart's layers in one panel, or in a panel for each group."""

from __future__ import annotations

from collections.abc import Sequence

import altair as alt
import polars as pl

from polars_binmetrics._plot import style

_PANELS_PER_ROW = 3


def arranged(
    layers: Sequence[alt.Chart],
    data: pl.DataFrame,
    title: alt.Title,
    panel: str | None,
    size: int = 320,
) -> alt.LayerChart | alt.FacetChart:
    """Draw the layers once for each value of the column `panel`, in the order of `data`."""
    data = style.drawable(data)
    if panel is None:
        return alt.LayerChart(data=data, layer=layers, title=title, width=size, height=size)
    order = pl.int_range(pl.len()).alias("panel_order")
    data = data.with_columns(order).with_columns(pl.col("panel_order").min().over(panel))
    side = min(size, 220)
    facet = alt.Facet(
        panel,
        type="nominal",
        sort=alt.EncodingSortField("panel_order", op="min"),
        header=alt.Header(title=None, labelFontSize=12, **style.WRAPPED_LABEL),
    )
    cell = alt.LayerChart(data=data, layer=layers, width=side, height=side)
    return cell.facet(facet, columns=_PANELS_PER_ROW, title=title)
