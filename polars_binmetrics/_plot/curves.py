"""ROC, precision-recall and calibration curves."""

from __future__ import annotations

from typing import NamedTuple

import altair as alt
import polars as pl

from polars_binmetrics._plot import style
from polars_binmetrics._plot.groups import Groups
from polars_binmetrics._plot.layout import arranged
from polars_binmetrics._reductions.bins import Strategy

_POINTS = 300
_FEW_POINTS = 25


class _Series(NamedTuple):
    """Segments of one model share a panel while there are colours for them; else models do."""

    colour: alt.Color
    panel: str | None
    tips: list[alt.Tooltip]

    @classmethod
    def of(cls, groups: Groups) -> _Series:
        models = style.colour("model", groups.models)
        if not groups.is_split:
            return cls(models, None, style.text_tips("model"))
        tips = style.text_tips("model", "segment")
        if len(groups.models) == 1 and len(groups.segment_names) <= len(style.PALETTE):
            return cls(style.colour("segment", groups.segment_names), None, tips)
        return cls(models, "segment", tips)


def roc(groups: Groups, max_points: int | None) -> style.Chart:
    limit = groups.points_each(_POINTS) if max_points is None else max_points
    data = groups.reduce(lambda score, _: score.roc_curve(max_points=limit, **groups.inputs))
    defined = pl.col("fpr").is_not_null() & pl.col("tpr").is_not_null()
    data = _numbered(data.filter(defined.all().over("model", "segment")))
    series = _Series.of(groups)
    base = alt.Chart().encode(
        x=alt.X("fpr:Q", title="False-positive rate", scale=style.unit_scale()),
        y=alt.Y("tpr:Q", title="True-positive rate (recall)", scale=style.unit_scale()),
        color=series.colour,
    )
    tips = [*series.tips, *style.number_tips("threshold", "fpr", "tpr")]
    layers = [style.diagonal(), base.mark_line().encode(order="step:Q"), dots(base, tips, data)]
    notes = ["Dashed: random guessing", *groups.undrawn(data, "needs both classes")]
    return arranged(layers, data, style.title("ROC curve", notes), series.panel)


def pr(groups: Groups, max_points: int | None) -> style.Chart:
    limit = groups.points_each(_POINTS) if max_points is None else max_points
    data = groups.reduce(lambda score, _: score.pr_curve(max_points=limit, **groups.inputs))
    # The last point selects every row, so its precision is the share of positives.
    prevalence = pl.col("precision").last().over("model", "segment")
    data = _numbered(data.drop_nulls("recall").with_columns(prevalence=prevalence))
    series = _Series.of(groups)
    y = alt.Y("precision:Q", title="Precision", scale=style.unit_scale())
    base = alt.Chart().encode(
        x=alt.X("recall:Q", title="Recall", scale=style.unit_scale()), y=y, color=series.colour
    )
    chance = (
        alt.Chart()
        .transform_filter("datum.step === 0")
        .mark_rule(strokeDash=[4, 4], opacity=0.7, aria=False)
        .encode(y=alt.Y("prevalence:Q", title="Precision"), color=series.colour)
    )
    # Steps, as in average precision: a straight line between points overstates precision.
    line = base.mark_line(interpolate="step-before").encode(order="step:Q")
    tips = [*series.tips, *style.number_tips("threshold", "recall", "precision")]
    notes = ["Dashed: the share of positives", *groups.undrawn(data, "no positives")]
    heading = style.title("Precision-recall curve", notes)
    return arranged([chance, line, dots(base, tips, data)], data, heading, series.panel)


def calibration(groups: Groups, bins: int, strategy: Strategy) -> style.Chart:
    data = groups.reduce(
        lambda score, _: score.calibration_curve(bins=bins, strategy=strategy, **groups.inputs)
    ).drop_nulls("mean_score")
    series = _Series.of(groups)
    base = alt.Chart().encode(
        x=alt.X("mean_score:Q", title="Mean score", scale=style.unit_scale()),
        y=alt.Y("positive_rate:Q", title="Share of positives", scale=style.unit_scale()),
        color=series.colour,
    )
    points = base.mark_circle(opacity=0.9).encode(
        size=alt.Size("n:Q", scale=alt.Scale(range=[12, 220]), legend=None),
        tooltip=[
            *series.tips,
            *style.number_tips("low", "high", "mean_score", "positive_rate"),
            *style.number_tips("n", form=style.COUNT),
        ],
    )
    notes = ["Dashed: perfect. Larger dots hold more rows", *groups.undrawn(data, "no rows")]
    layers = [style.diagonal(), base.mark_line(), points]
    return arranged(layers, data, style.title("Calibration", notes), series.panel)


def dots(base: alt.Chart, tips: list[alt.Tooltip], data: pl.DataFrame) -> alt.Chart:
    """Points that carry the tooltips. They show only on curves too coarse to read without."""
    longest = data.group_by("model", "segment").len()["len"].to_list()
    visible = max(longest, default=0) <= _FEW_POINTS
    points: alt.Chart = base.mark_circle(size=60, opacity=int(visible), aria=False)
    return points.encode(tooltip=tips)


def _numbered(data: pl.DataFrame) -> pl.DataFrame:
    """Vega would join points in order of x alone, which scrambles a vertical stretch."""
    return data.with_columns(step=pl.int_range(pl.len()).over("model", "segment"))
