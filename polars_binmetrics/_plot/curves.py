"""Draw ROC, precision-recall, calibration and decision curves."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import polars as pl

from polars_binmetrics._curves.calibration import calibration_curve
from polars_binmetrics._curves.decision import risk_thresholds
from polars_binmetrics._curves.table import descending_thresholds
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.proportions import wilson_bounds
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._plot import style
from polars_binmetrics._plot.groups import ChartGroups
from polars_binmetrics._plot.layout import arranged
from polars_binmetrics._reductions.bins import IntoBins, Strategy, calibration_bins
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._source import naming_read_failures

_POINTS = 300
_FEW_POINTS = 25
_LABEL_WIDTH = 0.06
_LOW_SCORES = 0.2


class _Encoding(NamedTuple):
    """Segments of one model share a panel while there are colours for them; else models do."""

    colour: alt.Color
    panel: str | None
    tips: list[alt.Tooltip]

    @classmethod
    def of(cls, groups: ChartGroups) -> _Encoding:
        models = style.colour("model", groups.models)
        if not groups.is_split:
            return cls(models, None, style.text_tips("model"))
        tips = style.text_tips("model", "segment")
        if len(groups.models) == 1 and len(groups.segment_names) <= len(style.PALETTE):
            return cls(style.colour("segment", groups.segment_names), None, tips)
        return cls(models, "segment", tips)


def roc(groups: ChartGroups, max_points: int | None) -> style.Chart:
    limit = groups.points_each(_POINTS) if max_points is None else max_points
    data = groups.reduce(lambda score, _: score.roc_curve(max_points=limit, **groups.inputs))
    defined = pl.col("fpr").is_not_null() & pl.col("tpr").is_not_null()
    data = _numbered(data.filter(defined.all().over("model", "segment")))
    encoding = _Encoding.of(groups)
    base = alt.Chart().encode(
        x=alt.X("fpr:Q", title="False-positive rate", scale=style.unit_scale()),
        y=alt.Y("tpr:Q", title="True-positive rate (recall)", scale=style.unit_scale()),
        color=encoding.colour,
    )
    tips = [*encoding.tips, *style.number_tips("threshold", "fpr", "tpr")]
    layers = [style.diagonal(), base.mark_line().encode(order="step:Q"), dots(base, tips, data)]
    notes = ["Dashed: random guessing", *groups.undrawn(data, "needs both classes")]
    return arranged(layers, data, style.title("ROC curve", notes), encoding.panel)


def pr(groups: ChartGroups, max_points: int | None) -> style.Chart:
    limit = groups.points_each(_POINTS) if max_points is None else max_points
    data = groups.reduce(lambda score, _: score.pr_curve(max_points=limit, **groups.inputs))
    # The last point selects every row, so its precision is the share of positives.
    prevalence = pl.col("precision").last().over("model", "segment")
    data = _numbered(data.drop_nulls("recall").with_columns(prevalence=prevalence))
    encoding = _Encoding.of(groups)
    y = alt.Y("precision:Q", title="Precision", scale=style.unit_scale())
    base = alt.Chart().encode(
        x=alt.X("recall:Q", title="Recall", scale=style.unit_scale()), y=y, color=encoding.colour
    )
    chance = (
        alt.Chart()
        .transform_filter("datum.step === 0")
        .mark_rule(strokeDash=[4, 4], opacity=0.7, aria=False)
        .encode(y=alt.Y("prevalence:Q", title="Precision"), color=encoding.colour)
    )
    # Steps, as in average precision: a straight line between points overstates precision.
    line = base.mark_line(interpolate="step-before").encode(order="step:Q")
    tips = [*encoding.tips, *style.number_tips("threshold", "recall", "precision")]
    notes = ["Dashed: the share of positives", *groups.undrawn(data, "no positives")]
    heading = style.title("Precision-recall curve", notes)
    return arranged([chance, line, dots(base, tips, data)], data, heading, encoding.panel)


def calibration(
    groups: ChartGroups, bins: IntoBins, strategy: Strategy, weight_kind: WeightKind | None = None
) -> style.Chart:
    """Draw a reliability diagram, with a 95% Wilson interval for each bin."""
    sampling = Sampling.of(groups.inputs.get("weight"), weight_kind)
    cuts, notes = calibration_bins(bins, strategy), ["Dashed: perfect. Bars: 95% intervals"]
    if (
        isinstance(cuts, int)
        and cuts > 1
        and strategy == "uniform"
        and (top := _low_score_limit(groups))
    ):
        cuts = tuple(float(f"{top * index / cuts:.12g}") for index in range(1, cuts))
        notes.append(f"No score is above {top:g}, so the bins divide that range")
    if sampling.is_weighted and weight_kind is None:
        notes.append("Without weight_kind, each bar is the wider of its two readings")
    data = groups.reduce(
        lambda _, model: calibration_curve(model.rows, cuts, strategy, with_effective_n=True)
    ).drop_nulls("mean_score")
    data, encoding = _with_intervals(data, sampling), _Encoding.of(groups)
    # The long bar of a nearly empty bin must not squeeze the others into a corner.
    end = _rounded_up(max(data["mean_score"], default=1.0))
    scale = alt.Scale(domain=[0, _rounded_up(max([end, *data["positive_rate"]]))])
    rate = "Share of positives"
    base = alt.Chart().encode(
        x=alt.X("mean_score:Q", title="Mean score", scale=alt.Scale(domain=[0, end])),
        y=alt.Y("positive_rate:Q", title=rate, scale=scale),
        color=encoding.colour,
    )
    bars = base.mark_rule(opacity=0.6, clip=True, aria=False).encode(
        y=alt.Y("ci_low:Q", title=rate, scale=scale), y2="ci_high:Q"
    )
    key = alt.Legend(
        title="Weight" if sampling.is_weighted else "Rows",
        orient="bottom",
        tickCount=4,
        format="~s",
    )
    points = base.mark_circle(opacity=0.9).encode(
        size=alt.Size("n:Q", scale=alt.Scale(range=[12, 220]), legend=key),
        tooltip=[
            *encoding.tips,
            *style.number_tips("low", "high", "mean_score", "positive_rate", "ci_low", "ci_high"),
            *style.number_tips("n", form=style.COUNT),
        ],
    )
    perfect = style.diagonal().encode(x2=alt.datum(end), y2=alt.datum(end))
    layers = [perfect, bars, base.mark_line(), points]
    if not groups.panel and (data["mean_score"].diff() >= _LABEL_WIDTH * end).all():
        counts = base.mark_text(align="left", dx=4, dy=-13, fontSize=10, aria=False)
        layers.append(counts.encode(text=alt.Text("n:Q", format=",.3~s")))
    notes += groups.undrawn(data, "no rows")
    return arranged(layers, data, style.title("Calibration", notes), encoding.panel)


def _low_score_limit(groups: ChartGroups) -> float | None:
    """Return a round number above all scores, if it is so low that bins up to 1 would be wasted."""
    scores = (model.rows.probability.filter(model.rows.kept).max() for model in groups.members)
    with naming_read_failures():
        highest = groups.frame.select(pl.max_horizontal(scores)).collect().item()
    return _rounded_up(highest) if highest and 0 < highest <= _LOW_SCORES else None


def _rounded_up(value: float) -> float:
    """Round up to one significant digit, and to 1 above a half."""
    if not 0 < value <= 0.5:
        return 1.0
    return float(Context(1, ROUND_CEILING).create_decimal(repr(value)))


def _with_intervals(bins: pl.DataFrame, sampling: Sampling) -> pl.DataFrame:
    """Add Wilson's (1927) 95% score interval for each bin's share of positives.

    Sampling weights use Kish's effective sample size, and frequency weights their sum. Weights of
    no stated kind use the smaller of the two.
    """
    counted, effective = (bins[name].cast(pl.Float64).to_numpy() for name in ("n", "effective_n"))
    sizes = {"frequency": counted, "sampling": effective, None: np.minimum(counted, effective)}
    with np.errstate(all="ignore"):
        rates = bins["positive_rate"].to_numpy()
        low, high = wilson_bounds(rates, sizes[sampling.weight_kind], ConfidenceLevel(0.95))
    return bins.drop("effective_n").with_columns(ci_low=low, ci_high=high)


def decision(groups: ChartGroups, thresholds: Iterable[float | Decimal] | None) -> style.Chart:
    """Draw the decision curve of Vickers and Elkin (2006): net benefit against the threshold."""
    risks: list[Any] = risk_thresholds(thresholds)
    if thresholds is None:
        risks = descending_thresholds(risks, groups.points_each(len(risks))) or risks
    data = groups.reduce(lambda score, _: score.decision_curve(thresholds=risks, **groups.inputs))
    data, encoding = data.drop_nulls("net_benefit"), _Encoding.of(groups)
    # Treating all falls without limit, and only what is near or above 0 bears on a decision.
    best = max([*data["net_benefit"], *data["treat_all"]], default=0.0)
    top = 1.05 * best if best > 0 else 0.1
    scale = alt.Scale(domain=[-top / 5, top], nice=False)
    base = alt.Chart().encode(
        x=alt.X("threshold:Q", title="Threshold probability"),
        y=alt.Y("net_benefit:Q", title="Net benefit", scale=scale),
        color=encoding.colour,
    )
    everybody = base.mark_line(strokeDash=[1, 3], clip=True, aria=False).encode(
        y=alt.Y("treat_all:Q", title="Net benefit", scale=scale)
    )
    tips = [*encoding.tips, *style.number_tips("threshold", "net_benefit", "treat_all")]
    points = dots(base, tips, data).transform_filter(f"datum.net_benefit >= {-top / 5!r}")
    layers = [
        style.reference_line().encode(y=alt.datum(0)),
        everybody,
        base.mark_line(clip=True),
        points,
    ]
    notes = ["Dotted: treat all. Dashed: treat none", *groups.undrawn(data, "no rows")]
    return arranged(layers, data, style.title("Decision curve", notes), encoding.panel)


def dots(base: alt.Chart, tips: list[alt.Tooltip], data: pl.DataFrame) -> alt.Chart:
    """Return the points that carry tooltips. They show only on curves too coarse without them."""
    longest = data.group_by("model", "segment").len()["len"].to_list()
    visible = max(longest, default=0) <= _FEW_POINTS
    points: alt.Chart = base.mark_circle(size=60, opacity=int(visible), aria=False)
    return points.encode(tooltip=tips)


def _numbered(data: pl.DataFrame) -> pl.DataFrame:
    """Number each curve's points, or Vega would join them by x and scramble a vertical run."""
    return data.with_columns(step=pl.int_range(pl.len()).over("model", "segment"))
