"""Find slices and periods whose scores rank badly, which true probabilities can do too.

These are the scans of `worst_slices` and `change_points`, with a tolerance for the gaps that
healthy models have.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.examination import (
    AUC,
    CHANCE,
    CLEARANCE,
    SOME_SKILL,
    Candidate,
    Examination,
)
from polars_binmetrics._diagnosis.measuring import (
    UNUSED_LEVEL,
    between_sides,
    class_weights,
    on_both_sides,
)
from polars_binmetrics._errors import holding_notes
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._residuals.coding import CodedRows
from polars_binmetrics._residuals.columns import RangeColumn, TagColumn, ValueColumn
from polars_binmetrics._residuals.places import Place, region_of_slice
from polars_binmetrics._residuals.regions import Condition, Region
from polars_binmetrics._residuals.selection import MOST_TERMS
from polars_binmetrics._study.change_points import change_points_by_slice
from polars_binmetrics._study.covering import distinct_findings
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import Gaps, Measure
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key, Slicing, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule

# True probabilities have a different AUC at a different base rate: by up to this much for a unit
# of log odds, if risks are logit-normal, beta or in proportion to the base rate.
_AUC_PER_LOG_ODDS = 0.04
# Cut at a fixed threshold, they move further.
_HARD_AUC_PER_LOG_ODDS = 0.12
# Beyond that, a gap matters if it loses this share of the reference's lead over chance.
_LEAST_SHARE_LOST = 0.15
_MOST_VALUES_SCANNED = 20


@dataclass(frozen=True, eq=False)
class Scanned:
    """The slices whose AUC is scanned: the study's, and tags, and the values of some features."""

    coded: CodedRows

    @cached_property
    def study(self) -> Study:
        study = self.coded.study
        further = [Slicing((key,)) for key in self._feature_keys]
        return study.on([*study.slicings, *further]) if further else study

    @cached_property
    def strata(self) -> list[Key]:
        values = self.study.slices.values
        keys = [key for key in keys_in(self.study.slicings) if not key.is_flag]
        return [key for key in keys if len(values[key.column]) <= _MOST_VALUES_SCANNED]

    @cached_property
    def is_region(self) -> Booleans:
        """Mark all slices but those of a feature's rare values, which no condition names."""
        keys = self._feature_keys
        return ~self.study.slices.any_key(lambda k, found: found.is_null() if k in keys else None)

    def region(self, index: int) -> Region:
        if index < len(self.coded.study.slices):
            return region_of_slice(self.coded.space, index)
        ((key, code),) = self.study.slices.conditions(index).items()
        low = self.study.slices.values[key.column][code]
        return (Condition(self._feature_keys[key], low, low + 1),)

    @cached_property
    def _feature_keys(self) -> dict[Key, int]:
        """Map a key of bin numbers for each feature of few values to its column's position."""
        space, keys = self.coded.space, {}
        for index, column in enumerate(space.columns):
            has_few = column.n_bins <= _MOST_VALUES_SCANNED
            if isinstance(column, RangeColumn | ValueColumn) and has_few:
                end = int(space.offsets[index + 1]) - isinstance(column, ValueColumn)
                number = pl.coalesce(
                    pl.when(Place(space, None, (Condition(index, low, low + 1),)).holds).then(low)
                    for low in range(int(space.offsets[index]), end)
                )
                own = column.key
                keys[Key(own.name, own.source, f"bin of {own.column}", bins=number)] = index
            elif isinstance(column, TagColumn) and not column.key.is_feature:
                low = int(space.offsets[index])
                place = Place(space, None, (Condition(index, low, low + 1),))
                number = pl.when(place.holds).then(low)
                keys[
                    Key(place.label, column.key.source, f"tag {index}", bins=number, is_flag=True)
                ] = index
        return keys


class AucGap(NamedTuple):
    """A region's AUC against its other side's."""

    value: float
    reference: float
    se: float
    log_odds_apart: float
    """The distance between the two sides' base rates."""
    positives: float
    negatives: float

    @classmethod
    def of(cls, exam: Examination, region: Region, measure: Measure) -> AucGap:
        questions = between_sides(measure), class_weights(exam, measure)
        gaps, weights = on_both_sides(exam, region, questions)
        se = pl.when(~pl.col("either_small")).then(pl.col("difference") / pl.col("z"))
        value, reference, se = gaps.select("value", "reference_value", se).to_numpy()[0]
        positives, negatives = weights.to_numpy().T
        apart = np.diff(np.log(positives / negatives)).item()
        return cls(value, reference, se, apart, positives[0], negatives[0])

    def clears(self, exam: Examination, z: float = CLEARANCE, lost: float | None = None) -> bool:
        """Return whether it is `z` standard errors lower than tolerated, or than losing `lost`."""
        least = _tolerance(exam, self.reference, self.log_odds_apart, lost)
        return bool(self.reference - self.value - least > z * self.se)

    @property
    def harm(self) -> float:
        return harm.of_ranking(self.positives, self.negatives, self.value, self.reference)


def weak_slices(exam: Examination, scanned: Scanned, aside: Sequence[Region]) -> list[Candidate]:
    """Test each scanned slice against the rest, on the rows outside `aside`."""
    study, rule = scanned.study, _rule(exam)
    if len(study.slicings) == 1:
        return []
    measure = exam.without(exam.measure(AUC), aside)
    (gaps,) = study.with_verdicts([Gaps(measure, UNUSED_LEVEL)], rule)
    value, difference, z = (gaps[name].to_numpy() for name in ("value", "difference", "z"))
    reference, apart = _of_the_rest(study, gaps)
    matters = reference - value - _tolerance(exam, reference, apart) > CLEARANCE * difference / z
    gaps = gaps.with_columns(
        verdict=pl.when(pl.Series(matters & scanned.is_region)).then("verdict")
    )
    found = []
    for index in distinct_findings(study, measure, gaps, rule, MOST_TERMS):
        region = scanned.region(index)
        gap = AucGap.of(exam, region, measure)._replace(reference=reference[index])
        if not _is_of_the_mix(exam, scanned, region, measure, gap):
            p_adjusted = exam.adjusted(gaps["p_adjusted"][index])
            found.append(Candidate(region, "ranking", AUC, p_adjusted, gap.harm))
    return found


def lasting_drops(
    exam: Examination, scanned: Scanned, aside: Sequence[Region]
) -> Iterator[Candidate]:
    """Yield the slices whose latest change in AUC is a drop, each without the rows of the last."""
    periods, space, aside = exam.coded.periods, exam.coded.space, list(aside)
    if periods is None or not space.has_periods:
        return
    column = len(space.columns) - 1
    first, shown = int(space.offsets[column]), periods.shown(periods.observed)
    for _ in range(MOST_TERMS):
        measure = exam.without(exam.measure(AUC), aside)
        with holding_notes():
            changes, _ = change_points_by_slice(exam.study, periods, _rule(exam), [measure])
        latest = changes.with_columns(start=shown.search_sorted(changes["period"]))
        latest = latest.unique("whole", keep="last").filter(verdict="worse").sort("z", "whole")
        for whole, start, p_adjusted in latest.select("whole", "start", "p_adjusted").rows():
            since = Condition(column, first + start, first + len(shown))
            region = (*region_of_slice(space, whole), since)
            gap = AucGap.of(exam, region, measure)
            if gap.clears(exam) and not _is_of_the_mix(exam, scanned, region, measure, gap):
                aside.append(region)
                yield Candidate(region, "change", AUC, exam.adjusted(p_adjusted), gap.harm)
                break
        else:
            return


def _rule(exam: Examination) -> DecisionRule:
    return DecisionRule(1 - exam.family_alpha, "holm", None)


def _tolerance(
    exam: Examination, reference: Floats | float, apart: Floats | float, lost: float | None = None
) -> Floats:
    """Return the gap in AUC that is no fault, between base rates `apart` log odds apart."""
    rate = _HARD_AUC_PER_LOG_ODDS if exam.n_scores <= 2 else _AUC_PER_LOG_ODDS
    lead = np.maximum(reference - CHANCE, 0) * (_LEAST_SHARE_LOST if lost is None else lost)
    return np.asarray(rate * np.nan_to_num(np.abs(apart), posinf=0.0) + lead)


def _of_the_rest(study: Study, gaps: pl.DataFrame) -> tuple[Floats, Floats]:
    """Return each slice's reference AUC, and its distance from the rest in log odds of a positive.

    The reference is at most its slicing's median, or one excellent slice would fault all others.
    That is no excuse for a slice without skill.
    """
    tested = gaps.select(pl.when(pl.col("p_value").is_not_null()).then("value"))
    tested = tested.with_columns(slicing=study.slices.slicing_of)
    median = pl.col("value").quantile(0.5, "higher").over("slicing")
    cap = tested.select(pl.when(pl.col("value") >= SOME_SKILL).then(median)).to_series()
    reference = np.fmin(gaps["reference_value"].to_numpy(), cap.to_numpy())
    positives, rows = (gaps[name].cast(pl.Float64).to_numpy() for name in ("n_positive", "n"))
    own = np.array([positives, rows - positives])
    ratios = own / the_rest(study.slices).rest(own)
    return reference, np.log(ratios[0] / ratios[1])


def _is_of_the_mix(
    exam: Examination, scanned: Scanned, region: Region, measure: Measure, gap: AucGap
) -> bool:
    """Return whether a gap fails when rows are compared within some other column's values.

    Pairs across segments of unequal base rates are easy, so even true probabilities rank better
    where the segments mix more.
    """
    place = exam.place(region)
    own = {key.name for key, _ in place.predicates}
    # Pooled, the other slices would be such a mix themselves.
    apart = (
        []
        if place.span[0] is not None
        else [k for k in keys_in(scanned.study.slicings) if k.name in own]
    )
    question = Gaps(measure, UNUSED_LEVEL, _rest_of_stratum) if apart else between_sides(measure)
    for key in (key for key in scanned.strata if key.name not in own):
        study = exam.sides(region, key, *apart)
        found = study.ask([question])[0].filter(Parts.of(study.slices).value)
        tested = found.filter(~pl.col("either_small"))
        if 2 * tested["n"].sum() > found["n"].sum():
            share = pl.col("n") / pl.col("n").sum()
            se = (share * pl.col("difference") / pl.col("z")).fill_nan(0).pow(2).sum().sqrt()
            means = (pl.col("value", "reference_value") * share).sum()
            value, reference, error = tested.select(means, se=se).row(0)
            if not gap._replace(value=value, reference=reference, se=error).clears(exam):
                return True
    return False


def _rest_of_stratum(slices: Slices) -> ReferenceGroups:
    return ReferenceGroups.the_rest(slices.codes[0][:, 0])
