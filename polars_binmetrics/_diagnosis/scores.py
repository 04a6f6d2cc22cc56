"""Inspect a model's scores before its labels: their scale, and their faults as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_binmetrics._diagnosis.defects import Defect, defects, stuck_values
from polars_binmetrics._diagnosis.examination import MISSING, OUT_OF_RANGE, STUCK, Examination
from polars_binmetrics._residuals.coding import Response
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._residuals.scales import LogOdds, NormalScores

# Scores may be probabilities in part if [0, 1] has this many times the rows of the units beside it.
_CROWDING = 5.0
# They are probabilities still if at most this share lies outside, apart from the named regions.
_MOST_STRAYS = 0.01
# Two mean scores are about as near the base rate if they differ by no more than this.
_ALIKE = 0.1


@dataclass(frozen=True, eq=False)
class Scores:
    exam: Examination
    defects: Sequence[Defect] = ()
    """These include the ones whose time has passed."""
    missing: float = 0.0
    """The share of the rows that have no score, and lie in no region that is named for it."""
    strays: float = 0.0
    """The share of the scores that were clipped to [0, 1], beyond a rounding error."""
    swapped: Sequence[Region] = ()
    """In these regions, a class's scores are those of another class."""

    @classmethod
    def inspect(cls, exam: Examination) -> Scores:
        found = cls(exam)._with_missing()._with_range()
        # Broken scores show before their labels arrive.
        rows, measure = found.exam.model.rows.with_unlabelled(), found.exam.measure("roc_auc")
        usable, scored = (
            found.exam.without(m, found.aside).rows for m in (measure, measure.on(rows))
        )
        distribution = exam.coded.distribution(scored)
        is_hard = set(distribution.values.head(3)) <= {0, 1}
        is_probability = found.exam.is_probability and not is_hard
        exam = replace(found.exam, is_probability=is_probability, n_scores=len(distribution.values))
        stuck = [
            defect
            for value in stuck_values(exam.coded, usable, distribution)
            for defect in defects(exam, STUCK, rows.probability == value, rows.kept, found.aside)
        ]
        return replace(found, exam=exam, defects=[*found.defects, *stuck])

    @property
    def aside(self) -> list[Region]:
        """Return the regions whose scores cannot be judged."""
        unusable = (d.candidate for d in self.defects if d.candidate.metric != MISSING)
        return [*(candidate.region for candidate in unusable if candidate.region), *self.swapped]

    def response(self, *, is_whole: bool = False) -> Response:
        """Return the label and the score, without the defective scores unless `is_whole`."""
        exam, rows = self.exam, self.exam.model.rows
        for defect in () if is_whole else self.defects:
            rows = rows.where(~defect.flag)
        aside = [] if is_whole else self.aside
        usable = exam.without(exam.measure("roc_auc").on(rows), aside).rows
        scale = LogOdds if exam.is_probability else NormalScores
        return Response.of(rows, scale.of(exam.coded.distribution(usable)), *aside)

    def reversed(self) -> Scores:
        """Reverse the order. Probabilities stay such if they look like those of the other class."""
        exam, rows = self.exam, self.exam.model.rows
        claimed, positives, whole = exam.coded.totals(
            [rows.kept.cast(pl.Float64) * v for v in (rows.probability, rows.positive, 1)]
        )
        is_probability = (
            exam.is_probability
            and abs(whole - claimed - positives) <= abs(claimed - positives) + _ALIKE * whole
        )
        model = exam.model.rescored(int(is_probability) - rows.probability)
        return replace(
            self,
            exam=replace(exam, model=model, unclipped=None, is_probability=bool(is_probability)),
        )

    def _with_missing(self) -> Scores:
        rows = self.exam.model.rows
        is_missing = rows.source.expr.is_null()
        every_row = pl.lit(True) if rows.weight is None else rows.weight > 0
        missing, present = self.exam.coded.totals([is_missing, ~is_missing])
        if not missing:
            return self
        found = defects(self.exam, MISSING, is_missing, every_row)
        # Scores that are missing evenly may be so by design, and are only warned of.
        named = [defect for defect in found if defect.candidate.region]
        unnamed = max(missing - sum(defect.weight for defect in named), 0.0)
        return replace(self, defects=named, missing=unnamed / (missing + present))

    def _with_range(self) -> Scores:
        """Take the scores for probabilities if they are, but for rounding or in some regions."""
        exam, rows = self.exam, self.exam.model.rows
        if exam.is_probability:
            return self
        score = rows.probability
        is_outside = ~score.is_between(*LogOdds.domain)
        inside, outside, beside = exam.coded.totals(
            [~is_outside, is_outside, is_outside & score.is_between(-1, 2)]
        )
        if inside <= _CROWDING * beside:
            return self
        found = (
            list(defects(exam, OUT_OF_RANGE, is_outside, rows.with_unlabelled().kept))
            if outside
            else []
        )
        named = [defect for defect in found if defect.candidate.region]
        strays = max(outside - sum(defect.weight for defect in named), 0.0)
        if strays > _MOST_STRAYS * inside or not inside:
            return self
        exam = replace(
            exam,
            model=exam.model.rescored(score.clip(0, 1)),
            unclipped=exam.model,
            is_probability=True,
        )
        share = strays / (inside + outside)
        return replace(self, exam=exam, defects=[*self.defects, *named], strays=share)
