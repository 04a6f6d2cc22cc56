"""A forest plot of an audit's result: one row a slice, one panel a metric."""

from __future__ import annotations

import altair as alt
import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._plot import style
from polars_binmetrics._plot.selection import slices_that_matter

_MOST_ROWS = 1200
_MOST_SLICES = 60
_REQUIRED = ("slice_by", "slice", "model", "metric", "n", "too_small", "value")
_NUMBER_TIPS = (
    *("value", "baseline_value", "reference_value", "difference"),
    *("ci_low", "ci_high", "p_adjusted"),
)
_SHAPES = {
    "worse": "triangle-down",
    "better": "triangle-up",
    "different": "diamond",
    "inconclusive": "circle",
    "not tested": "square",
    "enough rows": "circle",
    "too small": "cross",
}


def forest(result: pl.DataFrame) -> style.Chart:
    if not isinstance(result, pl.DataFrame):
        raise WrongType(f"forest draws an audit's DataFrame, got {type(result).__name__}")
    if missing := [name for name in _REQUIRED if name not in result.columns]:
        raise InvalidInput(
            f"forest draws the result of evaluate, compare, gaps or worst_slices, "
            f"but this frame lacks the columns {', '.join(missing)}"
        )
    if result.is_empty():
        return panel(result, "No slices to draw")
    result = result.with_columns(pl.col("slice").cast(pl.String))
    rows_per_slice = result.select("model", "metric").n_unique()
    shown = slices_that_matter(result, max(1, min(_MOST_SLICES, _MOST_ROWS // rows_per_slice)))
    models = result["model"].cast(pl.String).unique(maintain_order=True).to_list()
    notes = []
    if shown.height < result.height:
        notes.append(
            f"Showing {shown['slice'].n_unique():,} of {result['slice'].n_unique():,} slices: "
            "significant ones first, then the largest"
        )
    panels = [
        panel(rows, str(metric), notes, models)
        for (metric,), rows in shown.group_by("metric", maintain_order=True)
    ]
    if len(panels) == 1:
        return panels[0]
    own_legends = alt.Resolve(scale={"color": "independent", "shape": "independent"})
    return alt.VConcatChart(vconcat=panels, resolve=own_legends)


def panel(
    rows: pl.DataFrame,
    heading: str,
    notes: list[str] | None = None,
    models: list[str] | None = None,
) -> alt.LayerChart:
    """One metric's rows. `models` fixes the colours, so that they agree between charts."""
    is_gap = "difference" in rows.columns
    field = "difference" if is_gap else "value"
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
    axis_title = _axis_title(rows)
    x = alt.X(
        f"{field}:Q",
        title=axis_title,
        axis=alt.Axis(tickCount=5),
        scale=alt.Scale(zero=is_gap, padding=8),
    )
    # A domain of its own keeps the row of a slice whose value is undefined.
    slices = alt.Scale(domain=data["slice"].unique(maintain_order=True).to_list())
    labels = alt.Axis(
        labelLimit=240,
        labelExpr="split(datum.label, ', ')",
        labelBaseline="middle",
        grid=True,
        tickBand="extent",
    )
    base = alt.Chart().encode(
        y=alt.Y("slice:N", title=None, scale=slices, axis=labels),
        yOffset=alt.YOffset("model:N", scale=alt.Scale(type="point", domain=drawn, padding=1)),
        color=colour,
        opacity=alt.when("datum.status === 'too small'")
        .then(alt.value(0.4))
        .otherwise(alt.value(1)),
        tooltip=[
            *style.text_tips("slice", "model", "status"),
            *style.number_tips("n", form=style.COUNT),
            *style.number_tips(*tips),
        ],
    )
    notes = list(notes or [])
    layers = []
    if is_gap:
        layers.append(style.reference_line().encode(x=alt.datum(0)))
    elif data["is_overall"].any() and not data["is_overall"].all():
        overall = alt.Chart().transform_filter("datum.is_overall")
        rule = overall.mark_rule(strokeDash=[4, 4], opacity=0.6, aria=False)
        layers.append(rule.encode(x=x, color=colour))
        notes.append("Dashed: the overall value")
    if "ci_low" in tips:
        bounds = base.mark_rule(strokeWidth=2, aria=False)
        layers.append(bounds.encode(x=alt.X("ci_low:Q", title=axis_title), x2="ci_high:Q"))
    layers.append(base.mark_point(filled=True, size=80).encode(x=x, shape=_shape(data["status"])))
    if undefined := data[field].null_count():
        notes.append(f"{undefined:,} undefined or infinite value(s) have no point")
    lines = data["slice"].str.count_matches(", ", literal=True).to_list()
    step = max(9 * len(drawn) + 12, 13 * max(lines, default=0) + 20)
    return alt.LayerChart(
        data=data,
        layer=layers,
        title=style.title(heading, notes),
        width=420,
        height=step * max(1, data["slice"].n_unique()),
    )


def _axis_title(rows: pl.DataFrame) -> str:
    if "baseline_value" in rows.columns:
        return "Difference from the baseline"
    return "Difference from the reference" if "difference" in rows.columns else "Value"


def _shape(status: pl.Series) -> alt.Shape:
    explained = [name for name in _SHAPES if name in status and name != "enough rows"]
    legend = alt.Legend(
        orient="bottom", title=None, values=explained, symbolFillColor=style.GREY, columns=3
    )
    scale = alt.Scale(domain=list(_SHAPES), range=list(_SHAPES.values()))
    return alt.Shape("status:N", scale=scale, legend=legend if explained else None)
