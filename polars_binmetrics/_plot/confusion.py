"""Draw the confusion matrix."""

from __future__ import annotations

import altair as alt
import polars as pl

from polars_binmetrics._namespace import BinmNamespace
from polars_binmetrics._plot import style
from polars_binmetrics._plot.groups import ChartGroups
from polars_binmetrics._plot.layout import arranged
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._study.inputs import Model

_CLASSES = ["positive", "negative"]
_CELLS = pl.DataFrame(
    [
        ("tp", "positive", "positive"),
        ("fn", "positive", "negative"),
        ("fp", "negative", "positive"),
        ("tn", "negative", "negative"),
    ],
    schema=["cell", "actual", "predicted"],
    orient="row",
)


def confusion(groups: ChartGroups) -> style.Chart:
    def matrix(score: BinmNamespace, model: Model) -> pl.Expr:
        cut = _threshold(groups, model)
        given = None if cut.is_default else cut.value
        return score.confusion_matrix(threshold=given, **groups.inputs)

    counts = groups.reduce(matrix)
    share = pl.col("count") / pl.col("count").sum().over("model", "segment", "actual")
    data = (
        groups.with_names(counts)
        .unpivot(index=["model", "segment", "panel"], variable_name="cell", value_name="count")
        .join(_CELLS, on="cell", maintain_order="left")
        .with_columns(share=share.fill_nan(None))
    )
    classes = alt.Scale(domain=_CLASSES)
    base = alt.Chart().encode(
        x=alt.X("predicted:N", title="Predicted", scale=classes, axis=alt.Axis(labelAngle=0)),
        y=alt.Y("actual:N", title="Actual", scale=classes),
        tooltip=[
            *style.text_tips("model", "segment", "actual", "predicted"),
            *style.number_tips("count", form=style.COUNT),
            *style.number_tips("share", form=".1%"),
        ],
    )
    shade = alt.Color("share:Q", scale=alt.Scale(domain=[0, 1], scheme="blues"), legend=None)
    ink = alt.when("datum.share > 0.55").then(alt.value("white")).otherwise(alt.value("black"))
    count_form = ",d" if data.schema["count"].is_integer() else ",.5~r"
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(color=shade),
        base.mark_text(dy=-8, fontSize=15).encode(
            alt.Text("count:Q", format=count_form), color=ink
        ),
        base.transform_filter("isValid(datum.share)")
        .mark_text(dy=10)
        .encode(alt.Text("share:Q", format=".1%"), color=ink),
    ]
    notes = [f"Positive when score ≥ {_described(groups)}", "Shares are of the actual class"]
    return arranged(layers, data, style.title("Confusion matrix", notes), groups.panel, size=180)


def _threshold(groups: ChartGroups, model: Model) -> Threshold:
    threshold = groups.columns.requests(model.name, ["accuracy"])[0].threshold
    assert threshold is not None
    return threshold


def _described(groups: ChartGroups) -> str:
    values = [_threshold(groups, model).value for model in groups.members]
    cuts = ["each row's threshold" if isinstance(cut, pl.Expr) else str(cut) for cut in values]
    if len(set(cuts)) == 1:
        return cuts[0]
    return ", ".join(f"{cut} ({model})" for cut, model in zip(cuts, groups.models, strict=True))
