"""Testing each slice in each period against the same slice in the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_binmetrics._audits.monitor.reference import Window
from polars_binmetrics._audits.monitor.standardization import in_reference_mix
from polars_binmetrics._binning.quantiles import Variable, quantile_edges
from polars_binmetrics._errors import DuplicateMetric, InputNote, InvalidInput, TooManySlices
from polars_binmetrics._inference.contrasts import NOBODY
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.psi import PSI, PopulationStability, stability_index
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.parts import Parts, rows_at, values_at
from polars_binmetrics._study.questions import Gaps, Measure, Results, Values, job_of
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import WORKING_COLUMNS, DecisionRule

_LABEL_FREE = (PSI.name, "selection_rate")
_PSI_BINS = 10
_CALIBRATION = "observed_expected_ratio"
# Every slice gets a row in every period, for each model and metric. Empty rows are refused once
# they are past both a number, which takes about 250 MB, and a multiple of the others.
_MOST_EMPTY, _MOST_EMPTY_PER_FILLED = 500_000, 10
# Empty periods get a note in the same way. Nights and weekends alone stay below this multiple.
_NOTED_EMPTY, _NOTED_EMPTY_PER_OBSERVED = 100, 4


def default_metrics(*, has_label: bool) -> list[MetricLike]:
    return ["roc_auc", PSI.name, _CALIBRATION] if has_label else [PSI.name]


def catalogued(metrics: Sequence[MetricLike], *, has_label: bool) -> list[MetricLike]:
    """Return the metrics other than `psi`, after checking that they can be computed."""
    others = [metric for metric in metrics if metric != PSI.name]
    if len(metrics) - len(others) > 1:
        raise DuplicateMetric(f"duplicate metric name {PSI.name!r}")
    for found in map(request, others):
        if not has_label and found.entry.name not in _LABEL_FREE:
            raise InvalidInput(
                f"{found.entry.name} needs a label", f"pass one, or use {' or '.join(_LABEL_FREE)}"
            )
    return others


def monitored_measures(
    study: Study, window: Window, metrics: Sequence[MetricLike], *, are_defaults: bool
) -> list[Measure]:
    found = []
    for model in study.models:
        scored = model.rows.with_unlabelled()
        for metric in metrics:
            if metric == PSI.name:
                reference = {model.name: Variable.of_scores(scored.where(window.holds))}
                with naming_read_failures():
                    edges = quantile_edges(study.engine, reference, _PSI_BINS).get(model.name)
                if edges is None:
                    raise window.refusal(f"rows with a score {model.name!r}")
                method = PopulationStability.of(edges, study.sampling)
                found.append(Measure(model.name, scored, method))
            elif not (are_defaults and metric == _CALIBRATION and not study.is_probability(model)):
                (measure,) = study.measures(model, [metric])
                is_free = measure.request.entry.name in _LABEL_FREE
                found.append(measure.on(scored) if is_free else measure)
    return found


@dataclass(frozen=True, eq=False)
class _BinCounts:
    """A question whose `value` is each slice's counts in the bins of the PSI."""

    measure: Measure
    purpose: Purpose = "value"

    @property
    def jobs(self) -> list[Job]:
        return [job_of(self.measure)]

    def answer(self, results: Results) -> pl.DataFrame:
        assert isinstance(self.measure.method, PopulationStability)
        counts = self.measure.method.counts(results.evidence(self.measure).sums)
        return results.described(self.measure, value=np.ascontiguousarray(counts))


def _value_question(measure: Measure) -> Values | _BinCounts:
    return (
        _BinCounts(measure) if isinstance(measure.method, PopulationStability) else Values(measure)
    )


def _at(answer: pl.DataFrame, positions: Integers) -> Floats:
    return values_at(answer["value"].to_numpy(), positions)


def monitored(
    study: Study, window: Window, measures: Sequence[Measure], rule: DecisionRule
) -> pl.DataFrame:
    """Test every period against the reference. Rows go by slice, model, metric and period."""
    periods, starts = window.periods, window.starts
    by_period, pooled = study.within(periods.key), study.within(window.key)
    tests = [Gaps(measure, rule.confidence, window.against) for measure in measures]
    answers = pooled.ask([*tests, *map(_value_question, measures)])
    parts = Parts.of(pooled.slices)
    if window.parts_in(parts)[0] == NOBODY:
        raise window.refusal("rows")
    values = by_period.ask(list(map(_value_question, measures)))
    _refuse_mostly_empty(parts.wholes, window, len(by_period.slices), len(measures))
    _note_mostly_empty(window)
    references = window.parts_in(parts).repeat(len(starts))
    own = Parts.of(by_period.slices).grid(starts)
    overlaps = window.overlaps.to_numpy()
    tested = np.where(overlaps, NOBODY, parts.grid(starts))
    slice_of, period_of = np.divmod(np.arange(own.size), len(starts))
    in_mix = in_reference_mix(study, window, measures) if len(study.slicings) > 1 else None

    tables = []
    for index, measure in enumerate(measures):
        value, reference = _at(values[index], own), _at(answers[len(measures) + index], references)
        standardized = None if in_mix is None else in_mix[index]
        own_rule = rule
        if isinstance(measure.method, PopulationStability):
            standardized = (
                None
                if standardized is None
                else stability_index(standardized, reference[: len(starts)])
            )
            value, reference = (stability_index(side, reference) for side in (value, reference))
            least = max(rule.min_difference or 0.0, PSI.min_difference)
            own_rule = replace(rule, min_difference=least)
        table = _described(rows_at(values[index], own), measure).with_columns(
            period=periods.shown(starts)[period_of],
            value=column_of(value),
            reference_value=column_of(reference),
            difference=column_of(value - reference),
        )
        test = rows_at(answers[index], tested).select(
            "ci_low", "ci_high", "p_value", pl.col("either_small").fill_null(True)
        )
        table = own_rule.with_verdicts(table.hstack(test), measure.request.entry).with_columns(
            verdict=pl.when(pl.Series(overlaps[period_of]))
            .then(pl.lit("reference"))
            .otherwise("verdict")
        )
        if standardized is not None:
            effect = np.full(own.size, np.nan)
            effect[: len(starts)] = value[: len(starts)] - standardized
            table = table.with_columns(mix_effect=column_of(effect))
        tables.append(parts.wholes.described[slice_of].hstack(table))
    order = np.argsort(np.tile(slice_of, len(tables)), kind="stable")
    return pl.concat(tables)[order].drop(WORKING_COLUMNS, strict=False)


def _described(values: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """Return the leading columns, also for periods without rows."""
    return values.drop("value").with_columns(
        pl.col("^n(_.+)?$").fill_null(0),
        pl.col("too_small").fill_null(True),
        model=pl.lit(measure.model),
        metric=pl.lit(measure.request.name),
    )


def _refuse_mostly_empty(slices: Slices, window: Window, filled: int, measures: int) -> None:
    periods, count = window.periods, len(window.starts)
    empty = len(slices) * count - filled
    if empty * measures <= _MOST_EMPTY or empty <= _MOST_EMPTY_PER_FILLED * filled:
        return
    widest = slices.slicings[int(np.argmax(list(map(len, slices.codes))))]
    crossed = f" in {len(slices):,} slices, most of them of {widest.name!r}," * bool(widest.keys)
    raise TooManySlices(
        f"{count:,} periods of {periods.name!r}{crossed} would give {empty * measures:,} empty "
        f"rows, over the limit of {_MOST_EMPTY:,}: {periods.extent}",
        "choose longer periods or fewer slices, or filter out stray times",
        column=periods.name,
    )


def _note_mostly_empty(window: Window) -> None:
    periods, count = window.periods, len(window.starts)
    observed = len(periods.starts)
    if count - observed > max(_NOTED_EMPTY, _NOTED_EMPTY_PER_OBSERVED * observed):
        InputNote(
            f"only {observed:,} of {count:,} periods of {periods.name!r} hold rows: "
            f"{periods.longest_gap}",
            "choose longer periods, or filter out stray times",
        ).warn()
