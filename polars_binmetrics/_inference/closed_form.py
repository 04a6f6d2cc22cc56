"""Choosing a metric's closed-form interval, and computing it in an aggregation."""

from __future__ import annotations

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._inference.delong import delong
from polars_binmetrics._inference.estimate import ClosedForm, Estimate
from polars_binmetrics._inference.student import student
from polars_binmetrics._inference.wilson import wilson
from polars_binmetrics._metrics.entry import Concordance, Mean, Proportion
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.binding import FIELDS, field, let, record
from polars_binmetrics._reductions.summary import summary
from polars_binmetrics._rows.binary import Rows


def closed_form(
    request: Request, method: str | None = None, *, sampling: bool
) -> ClosedForm | None:
    """The metric's closed-form interval, if it has one."""

    def chosen(*methods: str) -> str:
        return _options.choice(f"method for {request.entry.name}", method or methods[0], methods)

    match request.entry.inference:
        case Concordance():
            return delong(request, chosen("logit", "wald"), sampling=sampling)
        case Proportion() as share:
            chosen("wilson")
            return wilson(request, share, sampling=sampling)
        case Mean():
            chosen("t")
            return student(request, sampling=sampling)
    return None


def interval(rows: Rows, form: ClosedForm, confidence: float) -> pl.Expr:
    """An aggregation that gives `{value, se, ci_low, ci_high}`."""
    bound = Estimate.named(field)
    low, high = form.bounds(bound, confidence)
    estimate = record(form.estimate(FIELDS)._asdict())
    result = pl.struct(bound.value, bound.se, ci_low=low, ci_high=high)
    return let(summary(rows, [form.plan]), estimate, result)
