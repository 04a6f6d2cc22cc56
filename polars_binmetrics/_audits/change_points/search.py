"""Finding lasting shifts: the periods' values propose cuts, and tests on pooled rows judge them.

A cut stands only if the metric's own gap test between the stretches on its two sides passes,
after a correction for every place where a cut could have been made.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._errors import InputNote
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.changepoint import Series
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._inference.multiplicity import bonferroni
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

# A cut is put to the test if its rough evidence is this share of what a finding needs.
_LENIENCY = 0.7
_FINDINGS = ("better", "worse", "different")
_ONE_SE = 0.6827


class NothingSearched(InputNote):
    pass


def _weighed(measure: Measure) -> FromSums:
    """`value`, and a weight to which its variance is roughly inverse."""
    request, sizes = measure.request, measure.method.sizes

    def read(sums: Sums) -> dict[str, Floats]:
        value = request.value(sums)
        weight = np.where(np.isfinite(value), sizes.information(sums), 0.0)
        return {"value": value, "weight": fill_nan(weight, 0.0)}

    return FromSums(measure, [sizes.plan, request.plan], read)


def lasting_shifts(study: Study, periods: Periods, rule: DecisionRule) -> pl.DataFrame:
    """Rows by slice, then by model and metric, then by period."""
    measures, by_period = study.all_measures(), study.within(periods.key)
    weighed = by_period.ask(list(map(_weighed, measures)))
    # Clusters that span periods widen a slice's own interval but not its steps.
    plain = [measure.without_clusters() for measure in measures]
    wholes = study.ask([Values(measure, _ONE_SE) for measure in plain])
    parts = Parts.of(by_period.slices)
    search = _Search(study, periods, by_period.slices, parts, rule)
    found = [
        search.shifts(measure, search.series(each, whole))
        for measure, each, whole in zip(measures, weighed, wholes, strict=True)
    ]
    table = pl.concat(found).sort("whole", maintain_order=True)
    return parts.wholes.described[table["whole"]].hstack(table.drop("whole"))


@dataclass(frozen=True, eq=False)
class _Search:
    study: Study
    periods: Periods
    by_period: Slices
    parts: Parts
    rule: DecisionRule

    def series(self, weighed: pl.DataFrame, whole: pl.DataFrame) -> Series:
        offsets, is_dated = self.parts.offsets, self.parts.value.is_not_null().to_numpy()
        value, weight = (np.where(is_dated, column.to_numpy(), 0.0) for column in weighed)
        se = (whole["ci_high"] - whole["ci_low"]).to_numpy() / (2 * ConfidenceLevel(_ONE_SE).normal)
        noise = se * np.sqrt(group_sums(weight, offsets))
        return Series(value, weight, offsets, noise, self.study.settings.min_per_class)

    def shifts(self, measure: Measure, series: Series) -> pl.DataFrame:
        if not series.splits:
            NothingSearched(
                f"{measure.request.name} of {measure.model!r} has a value in too few periods or "
                "rows to search for a change",
                "choose another length of period, or bring more rows",
            ).warn()
        splits = max(series.splits, 1)
        needed = tails.normal_z(np.array((1 - self.rule.confidence) / splits))
        least_z = np.full(len(series.noise), _LENIENCY * needed)
        with np.errstate(all="ignore"):
            cuts = series.proposed()
            while True:
                cuts = series.pruned(cuts, least_z)
                if (blips := series.blips(cuts)).any():
                    series, cuts = series.absorbing(blips, cuts)
                    # A blip's rows stay in the tests, and must not carry a weak cut through them.
                    least_z[self.parts.whole[blips]] = needed
                    continue
                tested = self._tested(measure, cuts, series, splits)
                failing, strength = np.zeros_like(cuts), np.zeros(cuts.shape)
                failing[cuts] = ~tested["verdict"].is_in(_FINDINGS).to_numpy()
                if not failing.any():
                    return tested.drop("z")
                strength[cuts] = tested["z"].abs().clip(upper_bound=1e300).to_numpy()
                cuts = cuts & ~series.weakest(cuts, failing, strength)

    def _tested(
        self, measure: Measure, cuts: Booleans, series: Series, splits: int
    ) -> pl.DataFrame:
        """A row for each cut, in order, with p-values adjusted for all `splits`."""
        is_dated = self.parts.value.is_not_null().to_numpy()
        stretch = np.where(is_dated, series.cuts_so_far(cuts), NOBODY)
        n_tests = splits * series.further_choices(cuts)
        slicings, offsets = [], self.by_period.offsets
        for index, slicing in enumerate(self.study.slicings):
            own = looked_up(
                self.by_period.keys_of(index), stretch[offsets[index] : offsets[index + 1]]
            )
            slicings.append(Slicing((*slicing.keys, self.periods.key_of(f"stretch {index}", own))))
        pooled = self.study.on(slicings)
        (gaps,) = pooled.ask([Gaps(measure, self.rule.confidence, _the_stretch_before)])
        whole = self.parts.whole[cuts]
        gaps = gaps.filter(Parts.of(pooled.slices).value > 0)
        p_value = gaps.select(pl.when(~pl.col("either_small")).then("p_value")).to_series()
        p_adjusted = pl.lit(column_of(bonferroni(p_value.to_numpy(), n_tests[whole])))
        leading = gaps.columns[: gaps.columns.index("value")]
        return gaps.select(
            *leading,
            self.periods.shown(self.parts.value.filter(cuts)),
            *("value", "reference_value", "difference", "z"),
            p_adjusted=p_adjusted,
            verdict=self.rule.verdict(measure.request.entry, p_adjusted),
            whole=pl.Series(whole),
        )


def _the_stretch_before(slices: Slices) -> ReferenceGroups:
    parts = Parts.of(slices)
    is_later = (parts.value > 0).to_numpy()
    return ReferenceGroups(parts.whole, np.where(is_later, np.arange(len(slices)) - 1, NOBODY))
