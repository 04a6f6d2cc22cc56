"""The sums that `evaluate` needs, and its table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.bootstrap import Bootstrap, Task
from polars_binmetrics._audit.progress import Advance, progress_bar
from polars_binmetrics._audit.sizes import Sizes
from polars_binmetrics._audit.slices import (
    MAX_SLICES_EVALUATED,
    MAX_SLICES_TESTED,
    Slicing,
)
from polars_binmetrics._audit.study import (
    Model,
    Study,
)
from polars_binmetrics._audit.table import Block, long_table, slice_columns, stacked
from polars_binmetrics._audit.totals import Job, Totals, totals_of
from polars_binmetrics._inference.closed_form import closed_form
from polars_binmetrics._inference.estimate import ClosedForm, Estimate
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._metrics.entry import Resampled
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.binding import COLUMNS
from polars_binmetrics._reductions.summary import Plan


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric of one model, and how it gets its standard error."""

    job: int
    model: Model
    request: Request
    sizes: Sizes
    form: ClosedForm | None
    is_resampled: bool

    @property
    def plans(self) -> list[Plan]:
        return [self.sizes.plan, self.form.plan if self.form else self.request.plan]


def measures_of(study: Study, *, inference: bool) -> list[Measure]:
    return [
        Measure(
            job,
            model,
            request,
            Sizes.of(study, request),
            closed_form(request, sampling=study.sampling) if inference else None,
            inference and isinstance(request.entry.inference, Resampled),
        )
        for job, model in enumerate(study.models)
        for request in model.requests
    ]


def jobs_of(study: Study, measures: Sequence[Measure]) -> list[Job]:
    return [
        Job(model.rows, [plan for m in measures if m.model is model for plan in m.plans])
        for model in study.models
    ]


class Evaluation:
    """The sums that `evaluate` needs, and its table once they are known."""

    def __init__(self, study: Study, confidence: float | None) -> None:
        self.study = study
        self.confidence = confidence
        self.slicings = [Slicing(), *study.slicings]
        self.measures = measures_of(study, inference=confidence is not None)
        self.resampled = [measure for measure in self.measures if measure.is_resampled]
        self.jobs = jobs_of(study, self.measures)

    def in_memory(self) -> pl.DataFrame:
        study = self.study
        study.refuse_more_slices_than(MAX_SLICES_TESTED if self.resampled else MAX_SLICES_EVALUATED)
        if self.resampled or (study.slicings and any(job.swept for job in self.jobs)):
            study = study.in_memory()
        # The bootstrap takes far longer than the sums.
        cost = 20 if self.resampled else 0
        steps = len(self.slicings) * (1 + cost)
        with progress_bar(study.arguments.progress, steps, "evaluate") as advance:
            totals = list(totals_of(study, self.slicings, self.jobs, advance))
            errors = self._bootstrap(study, totals, lambda done: advance(done * cost))
        return self.table(totals, errors)

    def table(self, totals: Sequence[Totals], errors: dict[Measure, pl.Series]) -> pl.DataFrame:
        """The result, given the bootstrap's standard errors for the measures in `resampled`."""
        blocks = []
        for measure in self.measures:
            sums = stacked(totals, measure.job)
            columns = sums.select(
                **measure.sizes.columns(COLUMNS), value=measure.request.value(COLUMNS)
            )
            if self.confidence is not None:
                columns = columns.hstack(_interval(measure, sums, errors, self.confidence))
            blocks.append(Block(measure.model.name, measure.request.name, columns))
        return long_table(slice_columns(self.study, totals), blocks)

    def _bootstrap(
        self, study: Study, totals: Sequence[Totals], advance: Advance
    ) -> dict[Measure, pl.Series]:
        if not self.resampled:
            return {}
        tasks = {measure: value_task(measure) for measure in self.resampled}
        bootstrap = Bootstrap(study)
        found = [bootstrap.run(part, list(tasks.values()), advance) for part in totals]
        return {m: pl.concat([part[task][0]["se"] for part in found]) for m, task in tasks.items()}


def value_task(measure: Measure) -> Task:
    plan = measure.request.plan
    return Task([(measure.model.rows, plan)], lambda sums: [plan.formula(sums)])


def _interval(
    measure: Measure, sums: pl.DataFrame, errors: dict[Measure, pl.Series], confidence: float
) -> pl.DataFrame:
    named, entry = Estimate.named(pl.col), measure.request.entry
    method = None
    if measure.form:
        estimates = sums.select(**measure.form.estimate(COLUMNS)._asdict())
        (low, high), method = measure.form.bounds(named, confidence), measure.form.method
    else:
        unknown = pl.lit(None, dtype=pl.Float64)
        estimates = sums.select(
            value=measure.request.value(COLUMNS), se=errors.get(measure, unknown)
        )
        low, high = Scale(entry.low, entry.high).bounds(named, confidence)
        method = "bootstrap" if measure.is_resampled else None
    return estimates.select(ci_low=low, ci_high=high, ci_method=pl.lit(method, dtype=pl.String))
