"""Draw a forest plot of an audit's result, with a row for each slice and a panel a metric."""

from __future__ import annotations

from typing import NamedTuple

import altair as alt
import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._plot import style
from polars_binmetrics._plot.selection import left_out, slices_that_matter, with_classes_as_models

_MOST_ROWS = 1200
_MOST_SLICES = 60
_MOST_BOARDS = 12
_LINE_HEIGHT = 13
_REQUIRED = ("slice_by", "slice", "model", "metric", "n", "too_small", "value")
_NUMBER_TIPS = (
    *("value", "baseline_value", "reference_value", "difference", "ratio"),
    *("ci_low", "ci_high", "p_adjusted"),
)


def forest(result: pl.DataFrame) -> style.Chart:
    if not isinstance(result, pl.DataFrame):
        raise WrongType(f"forest draws an audit's DataFrame, got {type(result).__name__}")
    if _is_impact(result):
        result = result.with_columns(metric=pl.lit("impact ratio"))
    if missing := [name for name in _REQUIRED if name not in result.columns]:
        raise InvalidInput(
            f"forest draws the result of evaluate, compare, gaps or another audit, "
            f"but this frame lacks the columns {', '.join(missing)}"
        )
    if {"period", "difference"} <= {*result.columns}:
        raise InvalidInput("forest has no room for periods", "draw this with binm.plot.over_time")
    if result.is_empty():
        return style.empty_chart(f"No {'faults' if _is_diagnosis(result) else 'slices'} to draw")
    result = with_classes_as_models(result).with_columns(pl.col("slice", "model").cast(pl.String))
    if _is_diagnosis(result):
        result = _as_faults(result)
    panels = _by_slice(result) if "rank" in result.columns else _by_metric(result)
    if len(panels) == 1:
        return panels[0]
    own_scales = alt.Resolve(scale=dict.fromkeys(("color", "shape", "yOffset"), "independent"))
    return alt.VConcatChart(vconcat=panels, resolve=own_scales)


def _as_faults(result: pl.DataFrame) -> pl.DataFrame:
    """Give each kind of fault a row of its own, since a slice can have several."""
    period = cs.by_name("period", require_all=False).cast(pl.String)
    kind = pl.concat_str("kind", period, separator=" since ", ignore_nulls=True)
    return result.with_columns(slice=pl.format("{} ({})", "slice", kind), verdict=pl.lit("worse"))


def _by_metric(result: pl.DataFrame) -> list[alt.LayerChart]:
    rows_per_slice = result.select("model", "metric").n_unique()
    shown = slices_that_matter(result, max(1, min(_MOST_SLICES, _MOST_ROWS // rows_per_slice)))
    models = result["model"].unique(maintain_order=True).to_list()
    return [
        _panel(rows, str(metric), left_out(result, shown), models)
        for (metric,), rows in shown.group_by("metric", maintain_order=True)
    ]


def _by_slice(board: pl.DataFrame) -> list[alt.LayerChart]:
    """Return a leaderboard's panels. Its models are the rows, being too many to tell by colour."""
    shown = slices_that_matter(board, _MOST_BOARDS)
    panels: list[alt.LayerChart] = []
    for (name, metric), rows in shown.group_by("slice", "metric", maintain_order=True):
        notes = [] if panels else left_out(board, shown)
        if rows.height > _MOST_SLICES:
            notes.append(f"Showing the first {_MOST_SLICES} of {rows.height:,} models")
        panels.append(_panel(rows.head(_MOST_SLICES), f"{metric}: {name}", notes))
    return panels


def _panel(
    rows: pl.DataFrame, heading: str, notes: list[str], models: list[str] | None = None
) -> alt.LayerChart:
    """Draw one metric's rows. `models` fixes the colours, so that they agree between charts."""
    field, axis_title, neutral = _value_axis(rows)
    is_board = "rank" in rows.columns
    row = "model" if is_board else "slice"
    tips = [name for name in _NUMBER_TIPS if name in rows.columns]
    size = pl.when("too_small").then(pl.lit("too small")).otherwise(pl.lit("enough rows"))
    data = rows.select(
        pl.col("slice", "model").cast(pl.String),
        "n",
        *tips,
        status=pl.coalesce(cs.by_name("verdict", require_all=False).cast(pl.String), size),
        is_overall=pl.col("slice_by") == "overall",
    )
    data = style.drawable(data)
    drawn = data["model"].unique(maintain_order=True).to_list()
    colour = style.colour("model", models or drawn)
    offset = alt.YOffset("model:N", scale=alt.Scale(type="point", domain=drawn, padding=1))
    x = alt.X(
        f"{field}:Q",
        title=axis_title,
        axis=alt.Axis(tickCount=5),
        scale=alt.Scale(zero=neutral == 0, padding=8),
    )
    # A domain of its own keeps the row of a slice whose value is undefined.
    slices = alt.Scale(domain=data[row].unique(maintain_order=True).to_list())
    labels = alt.Axis(
        labelBaseline="middle",
        labelLineHeight=_LINE_HEIGHT,
        # Vega centres a label's first line on its row, so the others would run into the next.
        labelOffset=alt.ExprRef(f"(1 - length({style.LABEL_LINES})) * {_LINE_HEIGHT / 2}"),
        grid=True,
        tickBand="extent",
        **style.WRAPPED_LABEL,
    )
    base = alt.Chart().encode(
        y=alt.Y(f"{row}:N", title=None, scale=slices, axis=labels),
        yOffset=alt.Undefined if is_board else offset,
        color=alt.value(style.PALETTE[0]) if is_board else colour,
        opacity=alt.when("datum.status === 'too small'")
        .then(alt.value(0.4))
        .otherwise(alt.value(1)),
        tooltip=[
            *style.text_tips("slice", "model", "status"),
            *style.number_tips("n", form=style.COUNT),
            *style.number_tips(*tips),
        ],
    )
    notes, layers = [*notes], []
    if _is_diagnosis(rows):
        reference = alt.X("reference_value:Q", title=axis_title)
        layers.append(
            base.mark_rule(strokeDash=[1, 3], aria=False).encode(x=x, x2="reference_value")
        )
        layers.append(base.mark_point(size=60, aria=False).encode(x=reference))
        notes.append("Hollow: the value that the fault is held against")
    elif neutral is not None:
        layers.append(style.reference_line().encode(x=alt.datum(neutral)))
    elif data["is_overall"].any() and not data["is_overall"].all():
        overall = alt.Chart().transform_filter("datum.is_overall")
        rule = overall.mark_rule(strokeDash=[4, 4], opacity=0.6, aria=False)
        layers.append(rule.encode(x=x, color=colour))
        notes.append("Dashed: the overall value")
    if "ci_low" in tips:
        bounds = base.mark_rule(strokeWidth=2, aria=False)
        layers.append(bounds.encode(x=alt.X("ci_low:Q", title=axis_title), x2="ci_high:Q"))
    layers.append(
        base.mark_point(filled=True, size=80).encode(x=x, shape=style.verdict_shape(data["status"]))
    )
    if undefined := data[field].null_count():
        notes.append(f"{undefined:,} undefined or infinite value(s) have no point")
    step = max(
        0 if is_board else 9 * len(drawn) + 12, _LINE_HEIGHT * style.most_lines(data[row]) + 7
    )
    return alt.LayerChart(
        data=data,
        layer=layers,
        title=style.title(heading, notes),
        width=420,
        height=step * data[row].n_unique(),
    )


class _ValueAxis(NamedTuple):
    field: str
    title: str
    neutral: float | None = None
    """This is the value under the null hypothesis, where there is nothing to find."""


def _value_axis(rows: pl.DataFrame) -> _ValueAxis:
    columns = set(rows.columns)
    if "difference" in columns:
        other = "baseline" if "baseline_value" in columns else "reference"
        other = "leader" if "rank" in columns else other
        return _ValueAxis("difference", f"Difference from the {other}", 0)
    if _is_impact(rows):
        return _ValueAxis("ratio", "Favourable rate over the reference's", 1)
    if "p_value" in columns and columns.isdisjoint(("reference_value", "baseline_value")):
        return _ValueAxis("value", "Value (1 is calibrated)", 1)
    return _ValueAxis("value", "Value")


def _is_diagnosis(result: pl.DataFrame) -> bool:
    return {"kind", "reference_value"} <= {*result.columns}


def _is_impact(result: pl.DataFrame) -> bool:
    return "ratio" in result.columns and {"difference", "n_positive"}.isdisjoint(result.columns)
