"""One model's estimates: each row counts as a positive and as a negative, by its probability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_binmetrics._audits.estimate.simulation import Deviations, deviations
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._recalibration.learning import Correction
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed, Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import FromSums, Measure, bare_value
from polars_binmetrics._study.study import Study

CORRECTED, _IS_POSITIVE = "corrected probability", "as a positive"


def corrected(study: Study, model: Model, correction: Correction) -> Study:
    """Return the study with each row's corrected probability as the column `CORRECTED`."""
    column = correction.probability(model.rows.probability).alias(CORRECTED)
    inputs = study.inputs.with_columns(**{CORRECTED: pl.Float64()})
    return study.derived(inputs, lambda rows: rows.with_columns(column))


@dataclass(frozen=True, eq=False)
class Expectation:
    """The estimates of some rows, in the slices of a `corrected` study. It reads no label."""

    study: Study
    rows: Rows
    measures: Sequence[Measure]
    correction: Correction

    def values(self) -> list[Floats]:
        """Evaluate each measure's own plan on the rows stacked twice, once for each class."""
        inputs = self.study.inputs.with_columns(**{_IS_POSITIVE: pl.Boolean()})
        q, is_positive = pl.col(CORRECTED), pl.col(_IS_POSITIVE)
        share = pl.when(is_positive).then(q).otherwise(1 - q)
        rows = replace(
            self.rows,
            label=Column(is_positive, pl.Boolean()),
            weight=share if self.rows.weight is None else share * self.rows.weight,
            mask=self.rows.present,
            cluster=None,
        )
        questions = [bare_value(measure.on(rows)) for measure in self.measures]
        answers = self.study.derived(inputs, _twice).ask(questions)
        return [answer["value"].to_numpy() for answer in answers]

    def deviations(self) -> list[Deviations]:
        requests, scores = [measure.request for measure in self.measures], self.correction.scores
        return deviations(self.study, self.rows, pl.col(CORRECTED), requests, scores)

    def prevalence(self) -> FromSums:
        """Ask for each slice's expected share of positives, as `value`."""
        terms = {**WEIGHT_SUM, CORRECTED: Term(lambda _rows: pl.col(CORRECTED))}
        plan = Summed(terms, lambda sums: {"value": sums[CORRECTED] / sums["weight_sum"]})
        return FromSums(self.measures[0].on(self.rows), [plan], plan.formula)


def _twice(rows: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat(rows.with_columns(pl.lit(own).alias(_IS_POSITIVE)) for own in (True, False))
