"""Draw a metric over time, with one panel for each metric and slice."""

from __future__ import annotations

from typing import NamedTuple

import altair as alt
import polars as pl

from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._inference.psi import PSI
from polars_binmetrics._plot import style
from polars_binmetrics._plot.selection import left_out, slices_that_matter, with_classes_as_models
from polars_binmetrics._wording import axis_positions

_MOST_SLICES = 12
_REQUIRED = ("slice_by", "slice", "model", "metric", "n", "period", "value", "verdict")
_NUMBERS = ["value", "reference_value", "difference", "p_adjusted", "mix_effect"]
_NUMBERS += ["realized", "unfamiliar", "missing", "unseen"]
_IS_FLAGGED = "indexof(['better', 'worse', 'different', 'surprise'], datum.status) >= 0"
_KEYS = {
    "feature": f"The population stability index. Dashed: {PSI.min_difference}, the least finding",
    "realized": "Line: the estimate. Band: where the metric will fall. Rings: the realised values. "
    "Dashed: the reference",
    "ci_low": "Dashed: the reference. Band: the interval of the difference, drawn around the value",
}
"""What a series shows, by the first of these columns that its result has."""
_FLAG = "#B2182B"
_WIDTH, _HEIGHT = 560, 130
_WEEK = 7 * 86_400_000


class _Channels(NamedTuple):
    """All panels share these encoding channels."""

    x: alt.X
    ends: tuple[float, float]
    colour: alt.Color
    shape: alt.Shape


def over_time(result: pl.DataFrame) -> style.Chart:
    if not isinstance(result, pl.DataFrame):
        raise WrongType(f"over_time draws an audit's DataFrame, got {type(result).__name__}")
    key = next((text for name, text in _KEYS.items() if name in result.columns), None)
    if "feature" in result.columns and "value" in result.columns:
        result = result.with_columns(
            model=pl.lit(PSI.name), metric="feature", difference="value"
        ).with_columns(reference_value=PSI.min_difference)
    if missing := [name for name in (*_REQUIRED, "reference_value") if name not in result.columns]:
        raise InvalidInput(
            "over_time draws the result of monitor, change_points, estimate or drift by period, "
            f"but this frame lacks the columns {', '.join(missing)}"
        )
    if result.is_empty():
        return style.empty_chart("No changes to draw")
    result = with_classes_as_models(result)
    result = result.with_columns(pl.col("slice", "model", "metric", "verdict").cast(pl.String))
    if "difference" not in result.columns:
        result = result.with_columns(difference=pl.col("value") - pl.col("reference_value"))
    shown = slices_that_matter(result, _MOST_SLICES)
    shown = shown.with_columns(at=axis_positions(shown["period"])).sort("at", maintain_order=True)
    is_series = key is not None
    is_time = shown["period"].dtype.is_temporal()
    first, last = shown["at"][0], shown["at"][-1]
    margin = (last - first) * (0.02 if is_series else 0.3) or (4 * _WEEK if is_time else 4)
    ends = first - margin, last + margin
    colour = style.colour("model", result["model"].unique(maintain_order=True).to_list())
    channels = _Channels(
        _time_axis(ends, is_time), ends, colour, style.verdict_shape(shown["verdict"])
    )
    order = result.select("metric", "slice").unique(maintain_order=True)
    groups = shown.partition_by("metric", "slice", as_dict=True)
    panels = [
        _panel(groups[metric, name], f"{metric}: {name}", channels, is_series)
        for (metric,), slices in order.group_by("metric", maintain_order=True)
        for name in slices["slice"]
        if (metric, name) in groups
    ]
    key = (
        key or "The level on each side of a shift. The lines' outer ends are not those of the data"
    )
    heading = "By period" if is_series else "Lasting shifts"
    return alt.VConcatChart(
        vconcat=panels,
        title=style.title(heading, [key, *left_out(result, shown)]),
        resolve=alt.Resolve(scale={"color": "shared", "shape": "shared"}),
    )


def _time_axis(ends: tuple[float, float], is_time: bool) -> alt.X:
    scale = alt.Scale(type="utc" if is_time else "linear", domain=list(ends), nice=False)
    axis = alt.Axis(tickCount=8) if is_time else alt.Axis(tickCount=8, format="d", tickMinStep=1)
    return alt.X(
        "at", type="temporal" if is_time else "quantitative", title=None, scale=scale, axis=axis
    )


def _panel(
    rows: pl.DataFrame, heading: str, channels: _Channels, is_series: bool
) -> alt.LayerChart:
    x, (first, last), colour, shape = channels
    numbers = [name for name in _NUMBERS if name in rows.columns]
    data = rows.select(
        "at", "model", "n", *numbers, pl.col("period").cast(pl.String), status="verdict"
    )
    y = alt.Y(
        "value:Q", title=None, scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(tickCount=4)
    )
    base, notes = alt.Chart().encode(x=x, color=colour), []
    tips = [
        *style.text_tips("period", "model", "status"),
        *style.number_tips("n", form=style.COUNT),
        *style.number_tips(*numbers),
    ]
    if is_series:
        data = data.hstack(_band(rows))
        layers = _series_layers(base, y, colour, tips)
        if "realized" in rows.columns:
            rings = base.mark_point(filled=False, size=_point_size(data), strokeWidth=1.2)
            layers.append(rings.encode(y="realized:Q", tooltip=tips))
        if undefined := style.drawable(data).filter(pl.col("value").is_null())["period"].n_unique():
            notes.append(f"{undefined:,} period(s) without a value are ticked at the bottom")
    else:
        data = data.with_columns(
            since=pl.col("at").shift(1).over("model").fill_null(first),
            until=pl.col("at").shift(-1).over("model").fill_null(last),
        )
        layers = _change_point_layers(base, y)
    points = base.mark_point(filled=True, strokeWidth=1.5).encode(
        y=y,
        shape=shape,
        size=alt.when(_IS_FLAGGED).then(alt.value(90)).otherwise(alt.value(_point_size(data))),
        stroke=alt.when(_IS_FLAGGED).then(alt.value(_FLAG)).otherwise(alt.value("transparent")),
        opacity=alt.when("datum.status === 'too small' || datum.status === 'pending'")
        .then(alt.value(0.4))
        .otherwise(alt.value(1)),
        tooltip=tips,
    )
    # As values, since Altair refuses a frame of over 5,000 rows.
    values = alt.InlineData(values=style.drawable(data).to_dicts())
    title = style.title(heading, notes)
    title.fontSize = 11
    return alt.LayerChart(
        data=values, layer=[*layers, points], title=title, width=_WIDTH, height=_HEIGHT
    )


def _band(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the band's ends. An estimate's interval is its own, and others are of a difference."""
    if "ci_low" not in rows.columns:
        return rows.select(low="value", high="value")
    level = 0 if "realized" in rows.columns else pl.col("reference_value")
    return rows.select(low=level + pl.col("ci_low"), high=level + pl.col("ci_high"))


def _series_layers(
    base: alt.Chart, y: alt.Y, colour: alt.Color, tips: list[alt.Tooltip]
) -> list[alt.Chart]:
    level = alt.Chart().transform_aggregate(level="max(reference_value)", groupby=["model"])
    lacking = base.transform_filter("!isValid(datum.value)")
    return [
        base.mark_area(opacity=0.18, aria=False).encode(y="low:Q", y2="high:Q"),
        # An area needs two neighbours, so a lone period's interval would not show.
        base.mark_rule(opacity=0.25, aria=False).encode(y="low:Q", y2="high:Q"),
        level.mark_rule(strokeDash=[4, 4], aria=False).encode(y="level:Q", color=colour),
        base.mark_line(strokeWidth=1.5, aria=False).encode(y=y),
        lacking.mark_rule(strokeWidth=2).encode(
            y=alt.value(_HEIGHT), y2=alt.value(_HEIGHT - 7), tooltip=tips
        ),
    ]


def _change_point_layers(base: alt.Chart, y: alt.Y) -> list[alt.Chart]:
    level = base.mark_rule(strokeWidth=2, aria=False)
    return [
        level.encode(x2="since", y="reference_value:Q"),
        level.encode(x2="until", y=y),
        base.mark_rule(strokeDash=[4, 4], aria=False).encode(y=y, y2="reference_value:Q"),
    ]


def _point_size(data: pl.DataFrame) -> float:
    return min(36.0, max(6.0, (_WIDTH / data["at"].n_unique()) ** 2 / 2))
