"""Define a study's questions. Each names the sums that it needs, then answers from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Method, Purpose
from polars_binmetrics._inference.sizes import CLUSTERS
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, mask_unless
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.weight_range import refuse_uncountable

LABEL_FREE = ("psi", "missing_rate", "selection_rate")


@dataclass(frozen=True, eq=False)
class Measure:
    """A measure is one metric of one model, with its rows and its method of inference."""

    model: str
    rows: Rows
    method: Method
    is_multiclass: bool = False
    class_name: str | None = None
    classes: Sequence[Measure] = ()
    """With any, this measure is their macro average."""

    @classmethod
    def of(cls, model: Model, rows: Rows, method: Method) -> Measure:
        return cls(model.name, rows, method, model.is_multiclass, model.class_name)

    @property
    def request(self) -> Request:
        return self.method.request

    @property
    def needs_label(self) -> bool:
        return self.request.entry.name not in LABEL_FREE

    @property
    def names(self) -> dict[str, pl.Expr]:
        """Return the columns that name it in a result."""
        own = {"class": pl.lit(self.class_name, pl.String)} if self.is_multiclass else {}
        return {"model": pl.lit(self.model), **own, "metric": pl.lit(self.request.name)}

    def on(self, rows: Rows) -> Measure:
        return replace(self, rows=rows)

    def where(self, condition: pl.Expr) -> Measure:
        classes = [own.where(condition) for own in self.classes]
        return replace(self, rows=self.rows.where(condition), classes=classes)

    def without_clusters(self) -> Measure:
        if self.rows.cluster is None:
            return self
        method = replace(self.method, sampling=replace(self.method.sampling, is_clustered=False))
        classes = [own.without_clusters() for own in self.classes]
        return replace(self, rows=replace(self.rows, cluster=None), method=method, classes=classes)


@dataclass(frozen=True, eq=False)
class Results:
    """Results hold what one run of the engine found for every slice."""

    slices: Slices
    by_rows: Mapping[Rows, Evidence]
    count_dtype: pl.DataType
    _completed: dict[tuple[Rows, str], Evidence] = field(default_factory=dict)

    def evidence(self, measure: Measure) -> Evidence:
        key = measure.rows, str(measure.method.sizes.usable)
        if key not in self._completed:
            self._completed[key] = measure.method.with_cluster_counts(self.by_rows[measure.rows])
        return self._completed[key]

    def described(self, measure: Measure, **columns: NDArray[Any]) -> pl.DataFrame:
        """Return the columns that start every answer, then `columns`. NaN becomes null."""
        sums = self.evidence(measure).sums
        positives, negatives, left_out = measure.method.sizes.counts(sums)
        counts = {"n": positives + negatives, "n_positive": positives, "n_missing": left_out}
        if self.count_dtype.is_integer():
            refuse_uncountable(max(np.max(count, initial=0) for count in counts.values()))
        found = {name: column_of(count, self.count_dtype) for name, count in counts.items()}
        if measure.rows.cluster is not None:
            found["n_clusters"] = column_of(sums[CLUSTERS], pl.Int64)
        columns = {"too_small": self.too_small(measure), **columns}
        found |= {name: pl.Series(values, nan_to_null=True) for name, values in columns.items()}
        names = (value.alias(name) for name, value in measure.names.items())
        table = pl.DataFrame(found).select(*names, pl.all())
        has_positives = not measure.is_multiclass or measure.class_name is not None
        return table if has_positives else table.with_columns(pl.when(False).then("n_positive"))

    def too_small(self, measure: Measure) -> NDArray[np.bool_]:
        evidence = self.evidence(measure)
        is_small = measure.method.too_small(evidence)
        if measure.class_name is not None and measure.needs_label:
            is_small = is_small | (measure.method.sizes.counts(evidence.sums).positives == 0)
        return is_small


class Question(Protocol):
    """Equal questions have equal answers, so a study answers each once."""

    @property
    def measure(self) -> Measure: ...

    @property
    def purpose(self) -> Purpose: ...

    @property
    def jobs(self) -> Sequence[Job]: ...

    def answer(self, results: Results) -> pl.DataFrame:
        """Return a frame with one row for each slice."""


class BetweenSlices:
    """A question of this kind sets a slice against others of its slicing, which share no rows."""


def job_of(measure: Measure, *plans: Any) -> Job:
    return Job(measure.rows, [measure.method.sizes.plan, measure.request.plan, *plans])


@dataclass(frozen=True, eq=False)
class FromSums:
    """This question returns the columns that `read` makes of the sums, without counts of rows."""

    measure: Measure
    plans: Sequence[Plan]
    read: Callable[[Sums], Mapping[str, Floats]]
    purpose: Purpose = "value"

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.measure.rows, self.plans)]

    def answer(self, results: Results) -> pl.DataFrame:
        return pl.DataFrame(self.read(results.by_rows[self.measure.rows].sums))


def bare_value(measure: Measure) -> FromSums:
    """Ask for a measure's `value` alone, without the counts of rows."""
    request = measure.request
    return FromSums(measure, [request.plan], lambda sums: {"value": request.value(sums)})


def with_empty_slices(answer: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """Fill in the leading columns of an answer's null rows, which stand for slices without rows."""
    counts = pl.col("^n(_.+)?$")
    if measure.is_multiclass and measure.class_name is None:
        counts = counts.exclude("n_positive")
    is_small = pl.col("too_small").fill_null(True)
    return answer.with_columns(counts.fill_null(0), is_small, **measure.names)


@dataclass(frozen=True)
class SliceSizes:
    """This question counts each slice's rows, without computing the metric."""

    measure: Measure
    purpose: Purpose = "gap"

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.measure.rows, [self.measure.method.sizes.plan])]

    def answer(self, results: Results) -> pl.DataFrame:
        return results.described(self.measure)


@dataclass(frozen=True)
class Values:
    """This question estimates the metric and, given `confidence`, its confidence interval."""

    measure: Measure
    confidence: float | None = None

    @property
    def purpose(self) -> Purpose:
        return "value" if self.confidence is None else "interval"

    @property
    def jobs(self) -> list[Job]:
        plans = () if self.confidence is None else self.measure.method.interval_plans()
        return [job_of(self.measure, *plans)]

    def answer(self, results: Results) -> pl.DataFrame:
        measure, evidence = self.measure, results.evidence(self.measure)
        if self.confidence is None:
            return results.described(measure, value=measure.request.value(evidence.sums))
        value, _, low, high = measure.method.interval(evidence, ConfidenceLevel(self.confidence))
        found = results.described(measure, value=value, ci_low=low, ci_high=high)
        return found.with_columns(ci_method=measure.method.interval_names(evidence))


@dataclass(frozen=True)
class Gaps(BetweenSlices):
    """This question tests each slice against its reference group, in a two-sample test.

    The answer has the difference, its confidence interval and an unadjusted p-value.
    """

    measure: Measure
    confidence: float
    against: Callable[[Slices], ReferenceGroups] = the_rest
    purpose: Purpose = "gap"

    @property
    def jobs(self) -> list[Job]:
        return [job_of(self.measure, *self.measure.method.gap_plans())]

    def answer(self, results: Results) -> pl.DataFrame:
        return self.at_level(results, ConfidenceLevel(self.confidence))

    def at_level(self, results: Results, level: ConfidenceLevel) -> pl.DataFrame:
        measure, others = self.measure, self.against(results.slices)
        evidence = results.evidence(measure)
        value = measure.request.value(evidence.sums)
        is_untested = others.is_own_partner | results.slices.is_filler
        reference, is_small, test = measure.method.gap(evidence, others, level)
        return results.described(
            measure,
            value=value,
            reference_value=reference,
            difference=value - reference,
            ratio=mask_unless(reference != 0, value / reference),
            **test._asdict(),
            either_small=is_small | results.too_small(measure) | is_untested,
            is_reference=others.is_own_partner,
        )


@dataclass(frozen=True)
class Comparison:
    """This question tests a model against a baseline in each slice, in a paired test.

    Both measures must be on the rows that both models scored. The p-value is unadjusted.
    """

    measure: Measure
    baseline: Measure
    confidence: float
    purpose: Purpose = "paired"

    def where(self, condition: pl.Expr) -> Comparison:
        sides = self.measure.where(condition), self.baseline.where(condition)
        return Comparison(*sides, self.confidence)

    @cached_property
    def _paired_baseline(self) -> Baseline:
        return Baseline(self.baseline.request, self.baseline.rows)

    @property
    def jobs(self) -> list[Job]:
        return [
            job_of(self.baseline),
            job_of(self.measure, *self.measure.method.paired_plans(self._paired_baseline)),
        ]

    def answer(self, results: Results) -> pl.DataFrame:
        measure, level = self.measure, ConfidenceLevel(self.confidence)
        value, baseline = (
            side.request.value(results.by_rows[side.rows].sums) for side in (measure, self.baseline)
        )
        test = measure.method.paired(
            results.evidence(measure), self._paired_baseline, value - baseline, level
        )
        width = measure.request.entry.high - measure.request.entry.low
        low, high = np.clip([test.ci_low, test.ci_high], -width, width)
        return results.described(
            measure,
            value=value,
            baseline_value=baseline,
            difference=value - baseline,
            **test._replace(ci_low=low, ci_high=high)._asdict(),
            either_small=results.too_small(measure),
        )
