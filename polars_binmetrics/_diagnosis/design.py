"""What clusters do to the search's tests, which it borrows from two metrics' own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.regions import Against, Regions
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.questions import Measure, Results, job_of


class Design(NamedTuple):
    """Design effects of at least 1. All is NaN for a side with too few clusters."""

    level: Floats | float = 1.0
    """The design effect of the observed-to-expected ratio."""
    slope: Floats | float = 1.0
    """The design effect of the AUC."""
    df: Floats | float = np.inf


@dataclass(frozen=True, eq=False)
class _Effect:
    measure: Measure
    against: Against | None
    purpose: Purpose = "value"

    @property
    def jobs(self) -> list[Job]:
        return [job_of(self.measure, *self.measure.method.gap_plans())]

    def answer(self, results: Results) -> pl.DataFrame:
        others = None if self.against is None else self.against(results.slices)
        evidence = results.evidence(self.measure)
        effect, df = self.measure.method.design_effect(evidence, others)
        found = results.described(self.measure, effect=np.asarray(effect), df=df)
        has_enough = pl.col("n_clusters") >= evidence.min_per_class
        return found.select(pl.when(has_enough).then(pl.col("effect", "df")))


def of_gaps(regions: Regions, measures: Sequence[Measure], starts: Integers | None) -> Design:
    """Return each gap's design effects, from the AUC and, for probabilities, the ratio."""
    if not regions.study.sampling.is_clustered:
        return Design()
    answers = [
        regions.contrasted(
            index,
            None if starts is None else starts[regions.span(index)],
            lambda against: [_Effect(measure, against) for measure in measures],
        )
        for index in range(len(regions.slices.slicings))
    ]
    return _design(list(map(pl.concat, zip(*answers, strict=True))))


def of_the_whole(regions: Regions, measures: Sequence[Measure]) -> Design:
    if not regions.study.sampling.is_clustered:
        return Design()
    whole = regions.study.on(regions.slices.slicings[:1])
    return _design(whole.ask([_Effect(measure, None) for measure in measures]))


def _design(answers: Sequence[pl.DataFrame]) -> Design:
    """A side of one class has no AUC, and so only its level's effect."""
    slope, level = (answers[at]["effect"].to_numpy().clip(1) for at in (0, -1))
    df = np.fmin.reduce([answer["df"].to_numpy() for answer in answers])
    return Design(level, np.where(np.isnan(slope), level, slope), df)
