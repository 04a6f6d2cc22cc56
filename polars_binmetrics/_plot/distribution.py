"""Draw histograms of the score in each class."""

from __future__ import annotations

from math import inf

import altair as alt
import polars as pl

from polars_binmetrics._plot import style
from polars_binmetrics._plot.groups import ChartGroups
from polars_binmetrics._plot.layout import arranged
from polars_binmetrics._reductions.bins import checked_bins
from polars_binmetrics._study.inputs import Model

_BINS = 40
_CLASS_OF = {"fp": "negative", "tp": "positive"}


def distribution(groups: ChartGroups, bins: int | None) -> style.Chart:
    count = groups.points_each(_BINS, len(_CLASS_OF)) if bins is None else checked_bins(bins)
    edges = {model.name: _edges(groups.frame, model, count) for model in groups.members}
    # Counts at or above each edge. The lowest is left open, so that it takes in -inf.
    above = groups.reduce(
        lambda score, model: score.threshold_table(
            thresholds=[-inf, *edges[model.name][1:-1]], **groups.inputs
        )
    ).drop_nulls("threshold")
    bounds = pl.DataFrame(
        [
            (model, low if index else -inf, low, cuts[index + 1])
            for model, cuts in edges.items()
            for index, low in enumerate(cuts[:-1])
        ],
        schema=["model", "threshold", "low", "high"],
        orient="row",
    )
    series = ("model", "segment", "class")
    data = (
        above.join(bounds, on=["model", "threshold"], maintain_order="left")
        .rename(_CLASS_OF)
        .unpivot(
            list(_CLASS_OF.values()),
            index=["model", "segment", "low", "high"],
            variable_name="class",
            value_name="count",
        )
        .with_columns(pl.col("count") - pl.col("count").shift(fill_value=0).over(series))
        .with_columns(share=pl.col("count") / pl.col("count").sum().over(series))
        .filter(pl.col("count") > 0)
    )
    bars = (
        alt.Chart()
        .mark_rect(opacity=0.6)
        .encode(
            x=alt.X("low:Q", title="Score", scale=alt.Scale(zero=False)),
            x2="high:Q",
            y=alt.Y("share:Q", title="Share of the class", axis=alt.Axis(format="%")),
            y2=alt.datum(0),
            color=style.colour("class", list(_CLASS_OF.values())),
            tooltip=[
                *style.text_tips(*series),
                *style.number_tips("low", "high"),
                *style.number_tips("count", form=style.COUNT),
                *style.number_tips("share", form=".1%"),
            ],
        )
    )
    heading = style.title("Scores by class", groups.undrawn(data, "no rows"))
    chart = arranged([bars], groups.with_names(data), heading, groups.panel)
    same_range = len({tuple(cuts) for cuts in edges.values()}) == 1
    return chart if same_range else chart.resolve_scale(x=groups.score_scale)


def _edges(rows: pl.LazyFrame, model: Model, bins: int) -> list[float]:
    """Return equal-width edges over [0, 1] for probabilities, else over the finite scores."""
    score = model.rows.probability
    finite = pl.when(score.is_finite()).then(score)
    low, high = rows.select(low=finite.min(), high=finite.max()).collect().row(0)
    if low is None or 0 <= low <= high <= 1:
        low, high = 0.0, 1.0
    elif low == high:
        low, high = low - abs(low) / 2, high + abs(high) / 2
    return sorted({low + (high - low) * index / bins for index in range(bins)} | {high})
