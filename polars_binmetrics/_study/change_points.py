"""Find change points by binary segmentation, then backward elimination with two-sample tests.

Binary segmentation (Scott and Knott, 1974) of the periods' values proposes candidates. One is kept
only if the metric's own test between the pooled rows of the segments on its two sides passes, after
a Bonferroni correction for every split that could have been made.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._errors import InputNote
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.changepoint import Series
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.critical_values import ONE_SE, ConfidenceLevel
from polars_binmetrics._inference.multiplicity import bonferroni, bonferroni_alpha
from polars_binmetrics._kernel.arrays import Booleans, Floats, group_sums
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.parts import Parts, looked_up
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import FromSums, Gaps, Measure, Values
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule

# A candidate is tested if its approximate z is at least this share of the critical value.
_SCREENING_SHARE = 0.7
_FINDINGS = ("better", "worse", "different")


class NothingSearched(InputNote):
    pass


def _values_and_weights(measure: Measure) -> FromSums:
    """Ask for each slice's value, and a weight that is roughly proportional to 1 / variance."""
    request, sizes = measure.request, measure.method.sizes

    def read(sums: Sums) -> dict[str, Floats]:
        value = request.value(sums)
        weight = np.where(np.isfinite(value), sizes.information(sums), 0.0)
        return {"value": value, "weight": fill_nan(weight, 0.0)}

    return FromSums(measure, [sizes.plan, request.plan], read)


def find_change_points(study: Study, periods: Periods, rule: DecisionRule) -> pl.DataFrame:
    """Return a row for each change point, ordered by slice, then model and metric, then period."""
    table, wholes = change_points_by_slice(study, periods, rule, study.all_measures())
    return wholes.described[table["whole"]].hstack(table.drop("whole", "z"))


def change_points_by_slice(
    study: Study, periods: Periods, rule: DecisionRule, measures: Sequence[Measure]
) -> tuple[pl.DataFrame, Slices]:
    """Return the change points with their `z`, and the slices that their `whole` points into."""
    by_period = study.within(periods.key)
    estimates = by_period.ask(list(map(_values_and_weights, measures)))
    # Clusters that span periods widen a slice's own interval but not its steps.
    plain = [measure.without_clusters() for measure in measures]
    overall = study.ask([Values(measure, ONE_SE) for measure in plain])
    parts = Parts.of(by_period.slices)
    search = _ChangePointSearch(study, periods, by_period.slices, parts, rule)
    found = [
        search.change_points(measure, search.series(each, whole))
        for measure, each, whole in zip(measures, estimates, overall, strict=True)
    ]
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

    def series(self, estimates: pl.DataFrame, overall: pl.DataFrame) -> Series:
        """Return the periods' estimates as series, with a variance of noise² / weight each.

        A slice's noise follows from the standard error of its estimate over all periods.
        """
        offsets, is_dated = self.parts.offsets, self.parts.value.is_not_null().to_numpy()
        value, weight = (np.where(is_dated, column.to_numpy(), 0.0) for column in estimates)
        width = (overall["ci_high"] - overall["ci_low"]).to_numpy()
        se = width / (2 * ConfidenceLevel(ONE_SE).normal)
        noise = se * np.sqrt(group_sums(weight, offsets))
        return Series(value, weight, offsets, noise, self.study.settings.min_per_class)

    def change_points(self, measure: Measure, series: Series) -> pl.DataFrame:
        """Propose change points, then drop the weakest failing ones until all the others pass."""
        if not series.splits:
            NothingSearched(
                f"{measure.request.name} of {measure.model!r} has a value in too few periods or "
                "rows to search for a change",
                "choose another length of period, or bring more rows",
            ).warn()
        n_splits = max(series.splits, 1)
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
                tested = self._tested(measure, is_change, series, n_splits)
                failing, abs_z = np.zeros_like(is_change), np.zeros(is_change.shape)
                failing[is_change] = ~tested["verdict"].is_in(_FINDINGS).to_numpy()
                if not failing.any():
                    return tested
                abs_z[is_change] = tested["z"].abs().clip(upper_bound=1e300).to_numpy()
                is_change = is_change & ~series.weakest(is_change, failing, abs_z)

    def _tested(
        self, measure: Measure, is_change: Booleans, series: Series, n_splits: int
    ) -> pl.DataFrame:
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
        (gaps,) = pooled.ask([Gaps(measure, self.rule.confidence, _previous_segment)])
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


def _previous_segment(slices: Slices) -> ReferenceGroups:
    """Compare each segment of time with the one before it in the same slice."""
    parts = Parts.of(slices)
    is_later = (parts.value > 0).to_numpy()
    return ReferenceGroups(parts.whole, np.where(is_later, np.arange(len(slices)) - 1, NOBODY))
