"""Draw threshold metrics against the threshold."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

import altair as alt
import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.request import Metric, MetricLike, requests
from polars_binmetrics._namespace import BinmNamespace
from polars_binmetrics._plot import style
from polars_binmetrics._plot.curves import dots
from polars_binmetrics._plot.groups import ChartGroups
from polars_binmetrics._plot.layout import arranged
from polars_binmetrics._rows.thresholds import DEFAULT_THRESHOLD
from polars_binmetrics._study.inputs import Model

_POINTS = 200


def thresholds(
    groups: ChartGroups,
    metrics: MetricLike | Iterable[MetricLike],
    given: Iterable[float | Decimal] | None,
    max_points: int | None,
) -> style.Chart:
    wanted = [metrics] if isinstance(metrics, str | Metric) else list(metrics)
    names = [item.name for item in requests(wanted)]
    if not names:
        raise InvalidInput("metrics is empty; name at least one threshold metric to draw")
    cuts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given
    limit = groups.points_each(_POINTS, len(names)) if max_points is None else max_points

    def table(score: BinmNamespace, _: Model) -> pl.Expr:
        points = score.threshold_table(
            metrics=wanted, thresholds=cuts, max_points=limit, **groups.inputs
        )
        # By position, because a metric's alias may be any text, `model` included.
        values = (pl.element().struct[index - len(names)] for index in range(len(names)))
        point = pl.struct(pl.element().struct["threshold"], value=pl.concat_list(values))
        return points.list.eval(point)

    data = (
        groups.reduce(table)
        .filter(pl.col("threshold").is_finite())
        .with_columns(metric=pl.lit(names, pl.List(pl.String)))
        .explode("metric", "value")
    )
    base = alt.Chart().encode(
        x=alt.X("threshold:Q", title="Threshold", scale=alt.Scale(zero=False)),
        y=alt.Y("value:Q", title="Value"),
        color=style.colour("metric", names),
    )
    tips = [
        *style.text_tips("model", "segment", "metric"),
        *style.number_tips("threshold", "value"),
    ]
    # Between two scores, a threshold selects the same rows as the higher one.
    line = base.mark_line(interpolate="step-before" if given is None else "linear")
    layers = [line, dots(base, tips, data.filter(metric=names[0]))]
    notes = groups.undrawn(data, "no rows")
    if probabilities := data["threshold"].is_between(0, 1).all():
        layers.insert(0, style.reference_line().encode(x=alt.datum(DEFAULT_THRESHOLD)))
        notes.insert(0, f"Dashed: the default threshold, {DEFAULT_THRESHOLD}")
    heading = style.title("Metrics by threshold", notes)
    chart = arranged(layers, groups.with_names(data), heading, groups.panel)
    return chart if probabilities else chart.resolve_scale(x=groups.score_scale)
