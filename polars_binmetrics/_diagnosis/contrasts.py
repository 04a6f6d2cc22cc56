"""One round's tests of every slice, against the rest or against its own past."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis import design, harm
from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.departures import departure
from polars_binmetrics._diagnosis.examination import AUC, Examination
from polars_binmetrics._diagnosis.fits import LineGaps
from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._diagnosis.onsets import Onsets
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.separation import AucDifferences
from polars_binmetrics._diagnosis.signs import Signs
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._study.questions import Gaps
from polars_binmetrics._study.references import the_rest


@dataclass(frozen=True, eq=False)
class Contrasts:
    exam: Examination
    aside: Sequence[Region]
    histogram: ScoreHistogram
    """Its shape is (slices, periods, bins)."""
    curve: Curve | None
    onsets: Onsets | None
    """It is None to hold each slice against the rest."""
    refuted: Booleans
    """The slices whose gap in AUC did not stand up to a closer look."""
    _exact: dict[int, pl.DataFrame] = field(default_factory=dict)

    @property
    def _starts(self) -> Integers | None:
        return None if self.onsets is None else self.onsets.start

    def region(self, index: int) -> Region:
        return Region(index, None if self.onsets is None else int(self.onsets.start[index]))

    def without(self, slices: Sequence[int]) -> Contrasts:
        """Repeat the tests without these slices' rows of any period."""
        aside = (*self.aside, *map(Region, slices))
        histogram = self.exam.histograms.without(aside)
        curve = self.curve and self.curve.fitted(histogram.whole[0])
        return Contrasts(self.exam, aside, histogram, curve, self.onsets, self.refuted)

    @cached_property
    def own(self) -> ScoreHistogram:
        return self._of_periods(later=True)

    @cached_property
    def _other(self) -> ScoreHistogram:
        if self.onsets is not None:
            return self._of_periods(later=False)
        return self.own.rest(the_rest(self.exam.regions.slices))

    def _of_periods(self, *, later: bool) -> ScoreHistogram:
        if self.onsets is None:
            return self.histogram.map(lambda sums: sums.sum(axis=1))
        dated = self.histogram[:, :-1]
        is_later = np.arange(dated.total.shape[1]) >= self.onsets.start[:, None]
        return dated.map(lambda sums: sums.sum(axis=1, where=(is_later == later)[..., None]))

    @cached_property
    def _design(self) -> design.Design:
        measures = [self.exam.regions.without(m, self.aside) for m in self.exam.measures]
        return design.of_gaps(self.exam.regions, measures, self._starts)

    @cached_property
    def auc(self) -> AucDifferences:
        exam, count = self.exam, len(self.refuted)
        if self.onsets is None:
            histogram, others = self.own, the_rest(exam.regions.slices)
        else:
            histogram, slices = ScoreHistogram.concat([self.own, self._other]), np.arange(count)
            others = ReferenceGroups(
                np.tile(slices, 2), np.append(slices + count, np.full(count, NOBODY))
            )
        level = ConfidenceLevel(exam.confidence)
        if exam.regions.study.sampling.is_clustered:
            _, effect, df = (np.resize(part, len(histogram.total)) for part in self._design)
            level = level.under(DesignEffect(effect, df))
        return exam.separation.gaps(histogram, others, level).head(count)

    @cached_property
    def lines(self) -> LineGaps | None:
        exam = self.exam
        if self.curve is None or exam.straight is None:
            return None
        return LineGaps.of(
            (self.own, self._other),
            self.curve,
            exam.min_per_class,
            departure([self.histogram.whole], exam.straight),
            exam.regions.slices if self.onsets is None else None,
            self._design,
        )

    @property
    def families(self) -> list[Signs]:
        """The results of the AUC tests and, for probabilities, of the likelihood-ratio tests."""
        return [self.auc.signs] if self.lines is None else [self.auc.signs, self.lines.signs]

    @cached_property
    def is_tested(self) -> Booleans:
        return np.asarray(np.any([~np.isnan(signs.p_value) for signs in self.families], axis=0))

    def p_adjusted(self, signs: Signs) -> Floats:
        tests = self.is_tested if self.onsets is None else self.onsets.splits[self.is_tested]
        return self.exam.adjusted(signs.p_value, int(tests.sum()))

    def _is_real(self, signs: Signs) -> Booleans:
        return (self.p_adjusted(signs) < self.exam.alpha) & signs.matters

    def is_fault(self, signs: Signs) -> Booleans:
        found = self._is_real(signs) & signs.is_worse
        if signs is self.auc.signs:
            found &= ~self.refuted
        return found if self.onsets is None else found & self.onsets.lasts

    def is_exception(self, signs: Signs) -> Booleans:
        """Find the slices that stand out by being right."""
        return self._is_real(signs) & ~signs.is_worse

    def fault_strength(self, signs: Signs | None = None) -> Floats:
        """Return each slice's chi-squared, or 0 if it is no fault; by default in any family."""
        families = self.families if signs is None else [signs]
        return np.asarray(np.max([s.strength * self.is_fault(s) for s in families], axis=0))

    def exact_auc(self, index: int) -> AucDifferences:
        """Test one slice's AUC on exact ranks, since bins tie scores that lie close together."""
        exam, regions = self.exam, self.exam.regions
        slicing = int(regions.slices.slicing_of[index])
        span = regions.span(slicing)
        if slicing not in self._exact:
            measure = regions.without(exam.measure(AUC), self.aside)
            (self._exact[slicing],) = regions.contrasted(
                slicing,
                None if self._starts is None else self._starts[span],
                lambda against: [Gaps(measure, exam.confidence, against)],
            )
        found = self._exact[slicing][index - span.start].with_columns(
            p_value=pl.when(~pl.col("either_small")).then("p_value")
        )
        columns = {n: found[n].to_numpy() for n in ("value", "difference", "z", "p_value")}
        return replace(self.auc, allowance=self.auc.allowance[[index]], **columns)

    def confirms(self, exact: AucDifferences) -> bool:
        return bool((self._is_real(exact.signs) & exact.signs.is_worse).item())

    def harm(self, index: int, auc: AucDifferences | None) -> float:
        """Return the log loss added by wrong probabilities and, with `auc`, by a weaker ranking."""
        found = (
            0.0
            if self.lines is None
            else float(np.nan_to_num(np.add(*self.lines.gains)[index])) / 2
        )
        if auc is None:
            return found
        value, own = auc.value.item(), self.own[index]
        weight_sums = own.positives.sum(), own.negatives.sum()
        return found + harm.of_ranking(*weight_sums, value, value - auc.difference.item())
