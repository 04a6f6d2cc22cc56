"""A fault's figures, on all rows of its region, as the other audits would give them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._diagnosis.examination import AUC, CHANCE, ECE, Candidate, Examination
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._kernel import logistic
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._source import names_in
from polars_binmetrics._study.parts import Parts, rows_at
from polars_binmetrics._study.questions import (
    Comparison,
    FromSums,
    Gaps,
    Measure,
    Question,
    SliceSizes,
    Values,
)
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.study import Study

DUE = {RATIO: 1.0, SLOPE: 1.0, ECE: 0.0, AUC: CHANCE}
"""What an overall value is held against."""
UNUSED_LEVEL = 0.95
"""The confidence of a question whose interval is not read."""
# Steps of log odds this fine leave an error of about 1e-7 in a slope.
_STEPS_PER_LOGIT, _WIDEST = 1000, 30
_SIDES = pl.Series([True, False])


def measured(exam: Examination, candidate: Candidate) -> pl.DataFrame:
    """Return the leading columns, `value`, `reference_value` and, beside a slope, `ratio`."""
    region, metric = candidate.region, candidate.metric
    if candidate.figures is not None:
        found, (value, reference) = (
            on_both_sides(exam, region, [SliceSizes(exam.measure(AUC))])[0].head(1),
            candidate.figures,
        )
        found = found.with_columns(metric=pl.lit(metric), value=value, reference_value=reference)
    elif candidate.kind == "regression":
        (found,) = on_both_sides(exam, region, [comparison(exam)])
        found = found.head(1).rename({"baseline_value": "reference_value"})
    else:
        found = figures(exam, region, metric)
    ratio = figures(exam, region, RATIO)["value"].item() if metric == SLOPE else None
    leading = found.columns[: found.columns.index("value")]
    numbers = pl.col("value", "reference_value").cast(pl.Float64).fill_nan(None)
    return found.select(*leading, numbers, ratio=pl.lit(ratio, pl.Float64))


def figures(exam: Examination, region: Region, metric: str) -> pl.DataFrame:
    """Return a metric's row for a region, against its other side or the rest of its slicing."""
    if (region, metric) not in exam.known:
        exam.known[region, metric] = _figures(exam, region, metric)
    return exam.known[region, metric]


def _figures(exam: Examination, region: Region, metric: str) -> pl.DataFrame:
    if metric == SLOPE:
        own, other = slopes(exam.study, exam.model.rows, exam.place(region).side)
        reference = other if region else DUE[SLOPE]
        found = figures(exam, region, RATIO)
        return found.with_columns(metric=pl.lit(SLOPE), value=own, reference_value=reference)
    measure, place = exam.measure(metric), exam.place(region)
    if not region:
        (found,) = exam.study.on(exam.study.slicings[:1]).ask([Values(measure)])
        found = found.with_columns(reference_value=DUE[metric])
    elif place.slice and len(region) == 1 and metric == AUC:
        slices = exam.study.slices
        slicing = int(slices.slicing_of[place.slice])
        (found,) = exam.study.on([slices.slicings[slicing]]).ask([Gaps(measure, UNUSED_LEVEL)])
        found = found.slice(place.slice - int(slices.offsets[slicing]), 1)
    else:
        found = on_both_sides(exam, region, [between_sides(measure)])[0].head(1)
    return found


def on_both_sides(
    exam: Examination, region: Region, questions: Sequence[Question]
) -> list[pl.DataFrame]:
    """Return answers of two rows: the region's and its other side's, null where there are none."""
    study = exam.sides(region)
    answers = study.ask(questions)
    return [rows_at(answer, Parts.of(study.slices).grid(_SIDES)) for answer in answers]


def between_sides(measure: Measure) -> Gaps:
    return Gaps(measure, UNUSED_LEVEL, _other_side)


def class_weights(exam: Examination, measure: Measure) -> FromSums:
    """Ask for the weights of the positives and the negatives, in the residual model's unit."""

    # A study keeps its questions, so one that held `exam` would keep the rows alive in a cycle.
    unit = exam.coded.unit

    def read(sums: Sums) -> Sums:
        return {name: sums[name] / unit for name in ("positives", "negatives")}

    return FromSums(measure, [measure.request.plan], read)


def comparison(exam: Examination) -> Comparison:
    assert exam.baseline is not None
    return exam.study.comparisons(exam.ranking, exam.baseline, UNUSED_LEVEL, [AUC])[0]


def slopes(study: Study, rows: Rows, side: pl.Expr) -> Floats:
    """Fit the calibration slope where `side` is true and where false, from fine histograms."""
    from scipy.special import expit

    is_usable = rows.kept & logistic.has_logit(rows.probability) & side.is_not_null()
    columns = {"score": rows.probability, "side": side, "positive": rows.positive}
    columns["weight"] = pl.lit(1.0) if rows.weight is None else rows.weight.cast(pl.Float64)
    shape = 2, 2, 2 * _WIDEST * _STEPS_PER_LOGIT + 1

    def read(batch: pl.DataFrame) -> Histogram:
        found = batch.lazy().select(usable=is_usable, **columns).filter("usable").collect()
        score, side, positive, weight = (found[name].to_numpy() for name in columns)
        x = logistic.logit(score)
        step = ((x.clip(-_WIDEST, _WIDEST) + _WIDEST) * _STEPS_PER_LOGIT).astype(np.intp)
        terms = {"weight": weight, "x": weight * x}
        return Histogram.zeros(terms, shape).add([~side, positive, step], terms)

    def slope(weight: Floats, x: Floats) -> float:
        positive, _ = at = np.nonzero(weight)
        sample = Sample(
            expit(x[at] / weight[at]), positive > 0, weight[at], np.array([0, len(positive)])
        )
        return float(logistic.fit(sample, free_slope=True, with_errors=False, threads=1).slope[0])

    sums = study.engine.gather(read, Histogram.merged, names_in(is_usable, *columns.values())).sums
    return np.array(
        [slope(w, x) if w.any() else np.nan for w, x in zip(*sums.values(), strict=True)]
    )


def score_moments(exam: Examination, region: Region) -> tuple[Floats, Floats]:
    """Return the mean and the standard deviation of the finite scores, on a region's two sides."""
    rows, side = exam.study.models[exam.model.position].rows, exam.place(region).side
    weight, score = pl.lit(1.0) if rows.weight is None else rows.weight, rows.probability
    # Sums about a typical score keep their digits.
    centre = exam.coded.sample.select(score.filter(score.is_finite()).median()).item() or 0.0
    is_usable = rows.kept & score.is_finite()
    sums = [
        pl.when(is_usable, side == value)
        .then(weight * (score - centre) ** power)
        .sum()
        .alias(f"{value} {power}")
        for power in range(3)
        for value in _SIDES
    ]
    found = exam.study.engine.gather(lambda batch: batch.select(sums), pl.concat, names_in(*sums))
    total, first, second = found.sum().to_numpy().reshape(3, 2)
    return centre + first / total, np.sqrt((second / total - (first / total) ** 2).clip(0))


def _other_side(slices: Slices) -> ReferenceGroups:
    parts = Parts.of(slices)
    is_inside = parts.value.fill_null(False).to_numpy()
    outside = parts.grid(_SIDES)[parts.whole, 1]
    return ReferenceGroups(parts.whole, np.where(is_inside, outside, NOBODY))
