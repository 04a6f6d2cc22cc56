"""Wilson's score interval for a proportion."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from polars_binmetrics._inference.estimate import (
    Bounds,
    ClosedForm,
    Estimate,
    is_representable,
    normal_quantile,
)
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.counts import cell_terms, read_counts
from polars_binmetrics._reductions.sums import Summed


def wilson_bounds(estimate: Estimate, confidence: float) -> Bounds:
    pull = normal_quantile(confidence) ** 2 / estimate.size

    def lower(share: pl.Expr) -> pl.Expr:
        # The smaller root as the roots' product over the larger: exactly 0 when the share is.
        spread = (pull * (share * (1 - share) + pull / 4)).sqrt()
        return share * share / (share + pull / 2 + spread)

    return lower(estimate.value), 1 - lower(1 - estimate.value)


def wilson(request: Request, share: Proportion, *, sampling: bool) -> ClosedForm:
    assert request.threshold is not None and isinstance(request.plan, Summed)
    cells = cell_terms(request.threshold)
    squares = cell_terms(request.threshold, weight_power=2) if sampling else {}

    def estimate(sums: Sums) -> Estimate:
        value = request.value(sums)
        size = pl.Expr.add(*share.split(read_counts(sums, cells)))
        if sampling:  # Kish's effective sample size
            squared = pl.Expr.add(*share.split(read_counts(sums, squares)))
            size = pl.when(is_representable(squared)).then(size / squared * size)
        return Estimate(value, (value * (1 - value) / size).sqrt(), size)

    plan = replace(request.plan, terms={**cells, **squares})
    return ClosedForm("wilson", plan, estimate, wilson_bounds)
