"""Closed-form intervals and the paired AUC test, as aggregations."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._inference.delong import DeLong, normal_test
from polars_binmetrics._inference.estimate import Interval
from polars_binmetrics._inference.level import Level
from polars_binmetrics._inference.method import Method
from polars_binmetrics._inference.misplacements import PairedSweep
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import request
from polars_binmetrics._reductions.aggregation import Groups, aggregation, summary
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.samples import struct_of
from polars_binmetrics._rows.binary import Rows

_INTERVAL = pl.Struct(dict.fromkeys(Interval._fields, pl.Float64))
_COMPARISON = pl.Struct(
    dict.fromkeys(("difference", "se", "ci_low", "ci_high", "p_value"), pl.Float64)
)


def interval(rows: Rows, method: Method, level: Level, variant: str) -> pl.Expr:
    def finish(sums: Sums) -> pl.Series:
        found = method.estimate(sums)
        bounds = method.bounds(found, level, variant)
        return struct_of(Interval(found.value, found.se, *bounds)._asdict(), _INTERVAL)

    return summary(rows, method.interval_plans(), finish, _INTERVAL)


def compare_auc(rows: Rows, baseline: Rows, sampling: Sampling, level: Level) -> pl.Expr:
    method, plan = DeLong(request("roc_auc"), sampling), PairedSweep(baseline, sampling)

    def finish(groups: Groups) -> pl.Series:
        own, other = groups.samples
        difference, se, *_ = method.difference(plan.sums(own, other, pl.thread_pool_size()))
        low, high, p_value, _ = normal_test(difference, se, level)
        bounds = {"ci_low": low.clip(-1, 1), "ci_high": high.clip(-1, 1)}
        fields = {"difference": difference, "se": se, **bounds, "p_value": p_value}
        return struct_of(fields, _COMPARISON)

    scores = [rows.score.expr, baseline.score.expr]
    return aggregation(rows.shared_with(baseline), finish, _COMPARISON, listed=scores)
