"""Find change points by binary segmentation, then backward elimination with two-sample tests.

Binary segmentation (Scott and Knott, 1974) of the periods' values proposes candidates. One is kept
only if the metric's own test between the pooled rows of the segments on its two sides passes, after
a Bonferroni correction for every split that could have been made. Both steps allow for the
ordinary variance between periods.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._errors import holding_notes
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.changepoint import Series
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.critical_values import ONE_SE, ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.heterogeneity import Heterogeneity, Pooled
from polars_binmetrics._inference.multiplicity import bonferroni, bonferroni_alpha
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.over_time import (
    GapsOverTime,
    OnLinkScale,
    heterogeneity_of,
    wide_spread,
)
from polars_binmetrics._study.parts import Parts, looked_up
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import FromSums, Gaps, Measure, SliceSizes, Values
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule, NothingTested

# A candidate is tested if its approximate z is at least this share of the critical value.
_SCREENING_SHARE = 0.7
_FINDINGS = ("better", "worse", "different")


def _values_and_weights(measure: Measure) -> FromSums:
    """Ask for each slice's value, and a weight that is roughly proportional to 1 / variance."""
    request, sizes = measure.request, measure.method.sizes

    def read(sums: Sums) -> dict[str, Floats]:
        value = request.value(sums)
        weight = np.where(np.isfinite(value), sizes.information(sums), 0.0)
        return {"value": value, "weight": fill_nan(weight, 0.0)}

    return FromSums(measure, [sizes.plan, request.plan], read)


def find_change_points(
    study: Study, periods: Periods, rule: DecisionRule, horizon: int | None
) -> pl.DataFrame:
    """Return a row for each change point, ordered by slice, then model and metric, then period."""
    table, wholes = change_points_by_slice(study, periods, rule, study.all_measures(), horizon)
    return wholes.described[table["whole"]].hstack(table.drop("whole", "z"))


def change_points_by_slice(
    study: Study,
    periods: Periods,
    rule: DecisionRule,
    measures: Sequence[Measure],
    horizon: int | None = None,
) -> tuple[pl.DataFrame, Slices]:
    """Return the change points with their `z`, and the slices that their `whole` points into."""
    by_period, count = study.within(periods.key), len(measures)
    # Periods that are too small to test alone are no mistake here.
    with holding_notes():
        asked = by_period.ask([*map(_values_and_weights, measures), *map(OnLinkScale, measures)])
    # Clusters that span periods widen a slice's own interval but not its steps.
    plain = [Values(measure.without_clusters(), ONE_SE) for measure in measures]
    overall = study.ask([*plain, *map(SliceSizes, measures)])
    parts, found = Parts.of(by_period.slices), []
    for index, measure in enumerate(measures):
        is_dated = parts.value.is_not_null().to_numpy()
        between = heterogeneity_of(asked[count + index], parts, is_dated)
        search = _ChangePointSearch(study, periods, by_period.slices, parts, rule, measure, between)
        series = search.series(asked[index], overall[index])
        search.warn_if_untestable(series, overall[count + index].head(1))
        n_splits = series.splits if horizon is None else count * series.splits_up_to(horizon)
        found.append(search.change_points(series, max(n_splits, 1)))
        if found[-1].is_empty():
            for note in wide_spread(measure, between, asked[count + index], parts):
                note.warn()
    return pl.concat(found).sort("whole", maintain_order=True), parts.wholes


@dataclass(frozen=True, eq=False)
class _ChangePointSearch:
    """This searches all slices at once. A change point is flagged at the first period after it.

    `is_change` has shape (n_parts,), where a part is one period of one slice.
    """

    study: Study
    periods: Periods
    by_period: Slices
    parts: Parts
    rule: DecisionRule
    measure: Measure
    heterogeneity: Heterogeneity

    def series(self, estimates: pl.DataFrame, overall: pl.DataFrame) -> Series:
        """Return the periods' estimates as series, with a variance of noise² / weight each.

        A slice's noise follows from the standard error of its estimate over all periods, and
        grows with the least variance between periods that any of its tests will assume.
        """
        offsets, is_dated = self.parts.offsets, self.parts.value.is_not_null().to_numpy()
        value, weight = (np.where(is_dated, column.to_numpy(), 0.0) for column in estimates)
        width = (overall["ci_high"] - overall["ci_low"]).to_numpy()
        se = width / (2 * ConfidenceLevel(ONE_SE).normal)
        whole = Pooled.of(weight, self.parts.whole, len(offsets) - 1)
        with np.errstate(all="ignore"):
            effect = self.heterogeneity.design_effect(whole.take(self.parts.whole)).effect
        noise = se * np.sqrt(whole.weight * np.minimum.reduceat(effect, offsets[:-1]))
        return Series(value, weight, offsets, noise, self.study.settings.min_per_class)

    def warn_if_untestable(self, series: Series, sizes: pl.DataFrame) -> None:
        """Warn if no split of all rows, whose counts are `sizes`, could be tested."""
        subject = f"{self.measure.request.name} of {self.measure.model!r}"
        if not series.splits:
            NothingTested(
                f"{subject} has a value in too few periods or rows to search for a change",
                "choose another length of period, or bring more rows",
            ).warn()
        elif sizes["too_small"].item():
            least = self.study.settings.min_per_class
            NothingTested.of(f"no change in {subject}", sizes, least).warn()

    def change_points(self, series: Series, n_splits: int) -> pl.DataFrame:
        """Propose change points, then drop the weakest failing ones until all the others pass."""
        critical_z = tails.normal_z(np.array(bonferroni_alpha(1 - self.rule.confidence, n_splits)))
        least_z = np.full(len(series.noise), _SCREENING_SHARE * critical_z)
        with np.errstate(all="ignore"):
            is_change = series.proposed()
            while True:
                is_change = series.pruned(is_change, least_z)
                if (outliers := series.outliers(is_change)).any():
                    series, is_change = series.absorb_outliers(outliers, is_change)
                    # An outlier's rows stay in the tests, and must not make a weak step pass.
                    least_z[self.parts.whole[outliers]] = critical_z
                    continue
                tested = self._tested(is_change, series, n_splits)
                failing, abs_z = np.zeros_like(is_change), np.zeros(is_change.shape)
                failing[is_change] = ~tested["verdict"].is_in(_FINDINGS).to_numpy()
                if not failing.any():
                    return tested
                abs_z[is_change] = tested["z"].abs().clip(upper_bound=1e300).to_numpy()
                is_change = is_change & ~series.weakest(is_change, failing, abs_z)

    def _tested(self, is_change: Booleans, series: Series, n_splits: int) -> pl.DataFrame:
        """Test each segment against the one before it, and return a row for each change point.

        P-values have a Bonferroni correction for all `n_splits`, and a further one in a slice that
        has several change points.
        """
        is_dated = self.parts.value.is_not_null().to_numpy()
        segment = np.where(is_dated, series.changes_so_far(is_change), NOBODY)
        n_tests = n_splits * series.n_tests_factor(is_change)
        slicings, offsets = [], self.by_period.offsets
        for index, slicing in enumerate(self.study.slicings):
            own = looked_up(
                self.by_period.keys_of(index), segment[offsets[index] : offsets[index + 1]]
            )
            slicings.append(Slicing((*slicing.keys, self.periods.key_of(f"segment {index}", own))))
        pooled = self.study.on(slicings)
        measure, design_effect = self.measure, partial(self._design_effect, is_change, series)
        test = Gaps(measure, self.rule.confidence, _previous_segment)
        (gaps,) = pooled.ask([GapsOverTime(test, design_effect)])
        whole = self.parts.whole[is_change]
        gaps = gaps.filter(Parts.of(pooled.slices).value > 0)
        p_value = gaps.select(pl.when(~pl.col("either_small")).then("p_value")).to_series()
        p_adjusted = pl.lit(column_of(bonferroni(p_value.to_numpy(), n_tests[whole])))
        leading = gaps.columns[: gaps.columns.index("value")]
        return gaps.select(
            *leading,
            self.periods.shown(self.parts.value.filter(is_change)),
            *("value", "reference_value", "difference", "z"),
            p_adjusted=p_adjusted,
            verdict=self.rule.verdict(measure.request.entry, p_adjusted),
            whole=pl.Series(whole),
        )

    def _design_effect(self, is_change: Booleans, series: Series, pooled: Slices) -> DesignEffect:
        """Return the effect of the variance between periods on each segment's gap to the last."""
        segment, at = series.segment_numbers(is_change), np.flatnonzero(is_change)
        sides = Pooled.of(series.weight, segment, len(segment))
        found = self.heterogeneity.take(at).design_effect(
            sides.take(segment[at]), sides.take(segment[at] - 1)
        )
        effect, df = np.ones(len(pooled)), np.full(len(pooled), np.inf)
        is_later = (Parts.of(pooled).value > 0).to_numpy()
        effect[is_later], df[is_later] = found
        return DesignEffect(effect, df)


def _previous_segment(slices: Slices) -> ReferenceGroups:
    """Compare each segment of time with the one before it in the same slice."""
    parts = Parts.of(slices)
    is_later = (parts.value > 0).to_numpy()
    return ReferenceGroups(parts.whole, np.where(is_later, np.arange(len(slices)) - 1, NOBODY))
