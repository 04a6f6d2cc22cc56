"""Each slice's value against that of other rows, with an interval and an unadjusted p-value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_binmetrics._audit.bootstrap import Bootstrap, Replicates, Task
from polars_binmetrics._audit.evaluation import Measure, jobs_of, measures_of, value_task
from polars_binmetrics._audit.others import Others, Reference, others_of
from polars_binmetrics._audit.progress import Advance
from polars_binmetrics._audit.slices import Slicing
from polars_binmetrics._audit.study import Study
from polars_binmetrics._audit.totals import Totals, struct_per_slice, totals_of
from polars_binmetrics._inference import deviance, independent
from polars_binmetrics._inference.differences import untested
from polars_binmetrics._inference.independent import OTHER, OTHER_COLUMNS
from polars_binmetrics._inference.resampling import Floats
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._inference.student import PowerSums
from polars_binmetrics._metrics.entry import Mean, Proportion, Untested
from polars_binmetrics._reductions.binding import COLUMNS, Lookup
from polars_binmetrics._reductions.counts import cell_terms, read_counts
from polars_binmetrics._reductions.summary import summary
from polars_binmetrics._reductions.sums import Summed


class Contrasts:
    """Tests a study, which must be in memory, one slicing at a time."""

    def __init__(self, study: Study, confidence: float, reference: Reference = None) -> None:
        self.study = study
        self.measures = [self._with_skewness(m) for m in measures_of(study, inference=True)]
        self._confidence = confidence
        self._reference = reference
        self._bootstrap = Bootstrap(study)

    def of(self, slicing: Slicing, advance: Advance) -> tuple[Totals, list[pl.DataFrame]]:
        """The slicing's slices, and a frame about them for each of `measures`."""
        (totals,) = totals_of(self.study, [slicing], jobs_of(self.study, self.measures))
        others = others_of(totals, self._reference)
        tasks = {m: _task(m, others) for m in self.measures if m.is_resampled}
        spreads = self._bootstrap.run(totals, list(tasks.values()), advance)
        return totals, [
            self._contrast(
                measure, totals, others, spreads[tasks[measure]] if measure in tasks else []
            )
            for measure in self.measures
        ]

    def _with_skewness(self, measure: Measure) -> Measure:
        if not isinstance(measure.request.entry.inference, Mean):
            return measure
        assert measure.form is not None
        plan = replace(measure.form.plan, terms=self._powers(measure).terms(3))  # type: ignore[arg-type]
        return replace(measure, form=replace(measure.form, plan=plan))

    def _powers(self, measure: Measure) -> PowerSums:
        return PowerSums.of(measure.request, sampling=self.study.sampling)

    def _contrast(
        self, measure: Measure, totals: Totals, others: Others, spreads: Sequence[pl.DataFrame]
    ) -> pl.DataFrame:
        request, sizes = measure.request, measure.sizes
        own = totals.sums[measure.job]
        additive = [name for p in measure.plans if isinstance(p, Summed) for name in p.terms]
        estimates = own.select(**_estimate(measure, spreads[0] if spreads else None))
        is_averaged = not isinstance(request.plan, Summed) and (
            request.entry.kind == "ranking" or others.partners is not None
        )
        # A slice without a value adds nothing to a mean, so its rows do not count towards one.
        counts = estimates["value"].is_not_null() if is_averaged else pl.lit(True)
        counted = own.select(pl.when(counts).then(name).otherwise(0.0) for name in additive)
        sums = _side_by_side(own, others.added_columns(counted))
        either_small = sizes.too_small(COLUMNS) | sizes.too_small(OTHER_COLUMNS)
        if isinstance(request.plan, Summed):
            theirs = sums.select(_prefixed_estimate(measure, spreads[1] if spreads else None))
        elif is_averaged:
            theirs = _weighted_mean(measure, estimates, sums, others)
            if measure.is_resampled:
                sizeable = estimates.with_columns(
                    pl.when(~sums.select(sizes.too_small(COLUMNS)).to_series()).then("value")
                )
                trusted = _weighted_mean(measure, sizeable, sums, others)
                theirs = _doubting_small_slices(theirs, trusted)
                either_small |= trusted[OTHER + "value"].is_null()
        else:
            theirs = self._of_complements(measure, totals).to_frame(OTHER + "value")
        estimates = estimates.hstack(theirs).with_columns(
            sums.select(sizes.information(OTHER_COLUMNS).alias(OTHER + "size"))
        )
        value, reference = COLUMNS["value"], OTHER_COLUMNS["value"]
        described = sums.select(
            **sizes.columns(COLUMNS),
            either_small=either_small,
            is_reference=others.is_reference,
        )
        gaps = estimates.select(
            value,
            reference_value=reference,
            difference=value - reference,
            ratio=pl.when(reference != 0).then(value / reference),
        )
        return described.hstack(gaps.fill_nan(None)).hstack(self._test(measure, sums, estimates))

    def _test(self, measure: Measure, sums: pl.DataFrame, estimates: pl.DataFrame) -> pl.DataFrame:
        entry, form, confidence = measure.request.entry, measure.form, self._confidence
        match entry.inference:
            case Untested():
                return untested(sums)
            case Proportion() as share:
                sampling = self.study.sampling
                return independent.proportions(
                    sums, measure.request, share, confidence, sampling=sampling
                )
            case Mean() if form:
                return independent.means(sums, form, self._powers(measure), confidence)
        scale = Scale(entry.low, entry.high)
        return independent.standard_errors(estimates, scale, confidence, _largest_z(measure, sums))

    def _of_complements(self, measure: Measure, totals: Totals) -> pl.Series:
        """The value on all other rows, for a metric that neither adds up nor is averaged."""
        frame = self.study.frame.collect()
        slices = pl.Series(totals.slicing.slice_of_rows(frame))
        aggregation = summary(measure.model.rows, [measure.request.plan])
        rests = (
            replace(self.study, frame=frame.lazy().filter(slices != i)) for i in range(totals.count)
        )
        sums = pl.concat(struct_per_slice(rest, Slicing(), aggregation) for rest in rests)
        return sums.select(measure.request.value(COLUMNS)).to_series()


def _side_by_side(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    return own.hstack(other.rename(lambda name: OTHER + name))


def _largest_z(measure: Measure, sums: pl.DataFrame) -> pl.Series | None:
    if (threshold := measure.request.threshold) is None:
        return None
    own, other = (
        deviance.Side(
            read_counts(side, cell_terms(threshold)), *measure.sizes.plan.formula(side)[:2]
        )
        for side in (COLUMNS, OTHER_COLUMNS)
    )
    return sums.select(deviance.largest_z(own, other)).to_series()


def _task(measure: Measure, others: Others) -> Task:
    plan = measure.request.plan
    if not isinstance(plan, Summed):
        return value_task(measure)

    def both_sides(sums: Replicates) -> list[Floats]:
        return [plan.formula(sums), plan.formula({n: others.added(sums[n]) for n in plan.terms})]

    return Task([(measure.model.rows, plan)], both_sides)


def _estimate(
    measure: Measure, spread: pl.DataFrame | None, sums: Lookup = COLUMNS
) -> dict[str, pl.Expr]:
    value = measure.request.value(sums)
    se, bias = pl.lit(None, dtype=pl.Float64), pl.lit(0.0)
    if spread is not None:
        se, bias = pl.lit(spread["se"]), (pl.lit(spread["mean"]) - value).fill_null(0.0)
    elif measure.form:
        se = measure.form.estimate(sums).se
    return {"value": value, "se": se, "bias": bias, "size": measure.sizes.information(sums)}


def _prefixed_estimate(measure: Measure, spread: pl.DataFrame | None) -> list[pl.Expr]:
    found = _estimate(measure, spread, OTHER_COLUMNS)
    return [expr.alias(OTHER + name) for name, expr in found.items()]


def _doubting_small_slices(mean: pl.DataFrame, trusted: pl.DataFrame) -> pl.DataFrame:
    """Count what the too-small slices do to a mean as bias.

    On a handful of rows average precision is far too high, by more than the bootstrap can tell.
    A large, sound slice would look worse than a long tail of tiny ones.
    """
    value, se, bias = (OTHER + name for name in ("value", "se", "bias"))
    return mean.with_columns(
        pl.max_horizontal(se, trusted[se].alias("trusted")),
        (pl.col(value) - trusted[value] + trusted[bias]).alias(bias),
    )


def _weighted_mean(
    measure: Measure, estimates: pl.DataFrame, sums: pl.DataFrame, others: Others
) -> pl.DataFrame:
    """The other slices' mean value.

    Pooling their rows would add pairs across slices. On a predictive feature those are easy
    pairs, and every slice would look worse than its complement.
    """
    entry, value = measure.request.entry, pl.col("value")
    mass = pl.when(value.is_not_null()).then(sums["positives"] + sums["negatives"]).fill_null(0.0)
    mass /= mass.sum()
    se = pl.col("se").fill_null(independent.widest_se(Scale(entry.low, entry.high), pl.col("size")))
    parts = estimates.select(
        mass=mass, value=mass * value, variance=(mass * se) ** 2, bias=mass * pl.col("bias")
    )
    added = others.added_columns(parts.fill_nan(None).fill_null(0.0))
    whole = pl.col("mass")
    means = added.select(
        value=entry.finished(value / whole),
        se=pl.col("variance").sqrt() / whole,
        bias=pl.col("bias") / whole,
    )
    return means.fill_nan(None).rename(lambda name: OTHER + name)
