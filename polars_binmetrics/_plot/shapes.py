"""The shape of each verdict's point."""

from __future__ import annotations

import altair as alt
import polars as pl

from polars_binmetrics._plot import style

_SHAPES = {
    "worse": "triangle-down",
    "better": "triangle-up",
    "different": "diamond",
    "adverse": "triangle-down",
    "best": "triangle-up",
    "overpredicts": "triangle-down",
    "underpredicts": "triangle-up",
    "overconfident": "triangle-down",
    "underconfident": "triangle-up",
    "calibrated": "square",
    "within": "square",
    "reference": "M-1,-1H1V1H-1ZM-.55,-.55V.55H.55V-.55Z",  # A hollow square
    "contender": "circle",
    "inconclusive": "circle",
    "not tested": "square",
    "enough rows": "circle",
    "too small": "cross",
}


def verdict_shape(status: pl.Series) -> alt.Shape:
    explained = [name for name in _SHAPES if name in status and name != "enough rows"]
    legend = alt.Legend(
        orient="bottom", title=None, values=explained, symbolFillColor=style.GREY, columns=3
    )
    scale = alt.Scale(domain=list(_SHAPES), range=list(_SHAPES.values()))
    return alt.Shape("status:N", scale=scale, legend=legend if explained else None)
