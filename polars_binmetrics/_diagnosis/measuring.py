"""A fault's figures, on all rows of its region, as the other audits would give them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.bins import logit_of
from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.departures import LOG_TOLERANCE
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.histograms import ScoreHistogram, histogram_terms
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.overall import CHANCE, ECE
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.regressions import comparison
from polars_binmetrics._kernel.logistic import has_logit
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._study.questions import Gaps, Measure, Values
from polars_binmetrics._study.study import Study

DUE = {RATIO: 1.0, SLOPE: 1.0, ECE: 0.0, AUC: CHANCE}
"""What an overall value is held against."""
# The share of the gap that was found which all rows must show.
_LEAST_SHOWN = 0.5
# Steps of log odds this fine leave an error of about 1e-7 in a slope.
_STEPS_PER_LOGIT, _WIDEST = 1000, 30


def measured(exam: Examination, lead: Lead) -> pl.DataFrame:
    """Return a row: the leading columns, `value`, `reference_value` and, for a slope, the `ratio`.

    If earlier findings hide the fault, their rows are left out, and `is_partial` says so.
    """
    whole = _figures(exam, lead, ())
    if lead.aside:
        part = _figures(exam, lead, lead.aside)
        gaps = [(row["value"] - row["reference_value"]).item() for row in (whole, part)]
        is_alike = whole["metric"].equals(part["metric"]) and gaps[0] is not None
        if gaps[1] and not (is_alike and gaps[0] / gaps[1] >= _LEAST_SHOWN):
            return part.with_columns(is_partial=True)
    return whole.with_columns(is_partial=False)


def _figures(exam: Examination, lead: Lead, aside: Sequence[Region]) -> pl.DataFrame:
    regions, region = exam.regions, lead.region
    measure = regions.without(exam.measure(RATIO if lead.metric == SLOPE else lead.metric), aside)
    slicing = int(regions.slices.slicing_of[region.slice])
    own_slicing = regions.study.on([regions.slices.slicings[slicing]])
    if lead.kind == "regression":
        (found,) = own_slicing.ask([comparison(exam, aside)])
        found = found.slice(region.slice - regions.span(slicing).start, 1)
        found = found.rename({"baseline_value": "reference_value"})
    elif region == Region(0):
        (found,) = own_slicing.ask([Values(measure)])
        found = found.with_columns(reference_value=pl.lit(DUE[lead.metric]))
    else:
        found = regions.contrast(region, lambda against: Gaps(measure, exam.confidence, against))
    found = found.select(*found.columns[: found.columns.index("value") + 1], "reference_value")
    found = found.with_columns(ratio=pl.lit(None, pl.Float64))
    if lead.metric != SLOPE:
        return found
    own, other = slopes(regions.study, measure, regions.side(region))
    other = DUE[SLOPE] if region == Region(0) else other
    if own is None or any(abs(own - near) < LOG_TOLERANCE * abs(near) for near in (other or 1, 1)):
        # The fault lies in scores of 0 or 1, which a slope leaves out.
        shown = found.select((pl.col("value") / pl.col("reference_value")).log().abs()).item()
        is_shown = shown is not None and shown > LOG_TOLERANCE
        return found if is_shown else _figures(exam, lead._replace(metric=ECE), aside)
    return found.with_columns(
        metric=pl.lit(SLOPE),
        value=pl.lit(own, pl.Float64),
        reference_value=pl.lit(other, pl.Float64),
        ratio="value",
    )


def slopes(study: Study, measure: Measure, side: pl.Expr) -> list[float | None]:
    """Fit the calibration slope where `side` is true and where false, from fine histograms."""
    score, sides = measure.rows.probability, 2
    rows = measure.rows.where(has_logit(score) & side.is_not_null())
    steps = (logit_of(score).clip(-_WIDEST, _WIDEST) + _WIDEST) * _STEPS_PER_LOGIT
    parts = side.not_().cast(pl.Int32), steps.cast(pl.Int32, strict=False)
    place = {f"place {axis}": part.fill_null(0) for axis, part in enumerate(parts)}
    terms = histogram_terms(rows, measure.method.sampling, of_probabilities=True)
    shape = sides, 2 * _WIDEST * _STEPS_PER_LOGIT + 1

    def read(batch: pl.DataFrame) -> ScoreHistogram:
        found = batch.select(**terms, **place)
        own = {name: found[name].to_numpy() for name in terms}
        return ScoreHistogram.zeros(own, shape).add([found[name].to_numpy() for name in place], own)

    whole, found = study.engine.gather(read, ScoreHistogram.merged, list(study.inputs.sources)), []
    for index in range(sides):
        histogram = whole[[index]][:, whole.weight_sum[index] > 0]
        lines = Lines.of(histogram, Curve.straight((0.0, 1.0)))
        slope = lines.fit(free_slope=True).slope.item()
        found.append(None if np.isnan(slope) else slope)
    return found
