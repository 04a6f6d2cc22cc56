"""Testing each slice in each period against the same slice in the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from polars_binmetrics._audits.monitor.standardization import in_reference_mix, mixed_keys
from polars_binmetrics._inference.contrasts import NOBODY
from polars_binmetrics._inference.critical_values import DesignEffect
from polars_binmetrics._inference.heterogeneity import Heterogeneity
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.psi import PopulationStability, stability_index
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.over_time import (
    GapsOverTime,
    OnLinkScale,
    heterogeneity_of,
    wide_spread,
)
from polars_binmetrics._study.parts import Parts, rows_at, values_at
from polars_binmetrics._study.questions import (
    Gaps,
    Measure,
    Results,
    Values,
    job_of,
    with_empty_slices,
)
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import WORKING_COLUMNS, DecisionRule
from polars_binmetrics._study.window import Window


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


@dataclass(frozen=True, eq=False)
class Monitoring:
    study: Study
    window: Window
    pending: Pending
    rule: DecisionRule
    horizon: int | None = None

    def table(self, measures: Sequence[Measure], *, with_mix: bool = True) -> pl.DataFrame:
        """Test every period against the reference. Rows go by slice, model, metric and period."""
        study, window, starts = self.study, self.window, self.window.starts
        count, pooled = len(measures), study.within(window.key)
        asked = self._by_period.ask([*map(_value_question, measures), *map(OnLinkScale, measures)])
        values, linked = asked[:count], asked[count:]
        window.check_sparsity(self._periods, count)
        spreads = list(map(self._spread, measures, linked))
        tests = [
            GapsOverTime(
                Gaps(measure, self.rule.confidence, window.against),
                partial(self._design_effect, spread, answer),
            )
            for measure, spread, answer in zip(measures, spreads, linked, strict=True)
        ]
        answers = pooled.ask([*tests, *map(_value_question, measures)])
        parts = Parts.of(pooled.slices)
        references = window.parts_in(parts).repeat(len(starts))
        own = self._periods.grid(starts)
        slice_of, period_of = np.divmod(np.arange(own.size), len(starts))
        has_mix = with_mix and bool(mixed_keys(study))
        in_mix = in_reference_mix(study, window, measures) if has_mix else [None] * count

        tables, mix_effects = [], []
        for index, (measure, standardized) in enumerate(zip(measures, in_mix, strict=True)):
            value, reference = _at(values[index], own), _at(answers[count + index], references)
            if isinstance(measure.method, PopulationStability):
                if standardized is not None:
                    standardized = stability_index(standardized, reference[: len(starts)])
                value, reference = (stability_index(side, reference) for side in (value, reference))
            table = with_empty_slices(
                rows_at(values[index].drop("value"), own), measure
            ).with_columns(
                *window.period_column(period_of),
                value=column_of(value),
                reference_value=column_of(reference),
                difference=column_of(value - reference),
            )
            tested = np.where(self._is_untested(measure), NOBODY, parts.grid(starts))
            test = rows_at(answers[index], tested).select(
                "ci_low", "ci_high", "p_value", pl.col("either_small").fill_null(True)
            )
            tables.append(table.hstack(test))
            effect = np.full(own.size, np.nan)
            if standardized is not None:
                effect[: len(starts)] = value[: len(starts)] - standardized
            mix_effects.append([column_of(effect).alias("mix_effect")] * has_mix)
        judged = self.rule.by_family(tables, measures, [self._n_tests(t, count) for t in tables])
        for table, measure, spread, answer in zip(judged, measures, spreads, linked, strict=True):
            if table["verdict"].is_in(["inconclusive", "too small"]).all():
                for note in wide_spread(measure, spread, answer, self._periods):
                    note.warn()
        tables = [
            parts.wholes.described[slice_of].hstack(
                table.with_columns(*effect, verdict=self._verdict(measure, period_of))
            )
            for table, measure, effect in zip(judged, measures, mix_effects, strict=True)
        ]
        order = np.argsort(np.tile(slice_of, len(tables)), kind="stable")
        return pl.concat(tables)[order].drop(WORKING_COLUMNS, strict=False)

    def _is_untested(self, measure: Measure) -> Booleans:
        """Mark the periods that overlap the reference, or lack labels that the measure needs."""
        is_pending = self.pending.holds(self.window.starts) & measure.needs_label
        return self.window.overlaps | is_pending

    def _verdict(self, measure: Measure, period_of: Integers) -> pl.Expr:
        return (
            pl.when(pl.Series(self.window.overlaps[period_of]))
            .then(pl.lit("reference"))
            .when(pl.Series(self._is_untested(measure)[period_of]))
            .then(pl.lit("pending"))
            .otherwise("verdict")
        )

    @cached_property
    def _by_period(self) -> Study:
        return self.study.within(self.window.period_key)

    @cached_property
    def _periods(self) -> Parts:
        return Parts.of(self._by_period.slices)

    def _spread(self, measure: Measure, linked: pl.DataFrame) -> Heterogeneity:
        window, periods = self.window, self._periods
        is_used = window.is_period(periods)
        is_used &= ~(self.pending.holds(periods.value) & measure.needs_label)
        return heterogeneity_of(linked, periods, is_used, window.is_settled(periods))

    def _design_effect(
        self, found: Heterogeneity, linked: pl.DataFrame, pooled: Slices
    ) -> DesignEffect:
        """Return the effect of the variance between periods on each one's gap to the reference."""
        window, periods = self.window, self._periods
        effects = found.design_effect(*window.sides(periods, linked["weight"].to_numpy()))
        own = Parts.of(pooled).among(periods)
        return DesignEffect(
            np.where(own == NOBODY, 1.0, np.take(effects.effect, own)),
            np.where(own == NOBODY, np.inf, effects.df[own]),
        )

    def _n_tests(self, test: pl.DataFrame, n_measures: int) -> int | None:
        """Count the tests that all runs up to the horizon will make, or return None without one."""
        if self.horizon is None:
            return None
        is_tested = ~test["either_small"].to_numpy().reshape(-1, len(self.window.starts))
        n_periods = max(self.horizon, is_tested.shape[1]) - int(self.window.overlaps.sum())
        return n_measures * int(is_tested.any(axis=1).sum()) * n_periods
