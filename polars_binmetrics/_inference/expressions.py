"""Closed-form intervals and the paired AUC test, as Polars aggregations."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import ClusteredVariance, ClusterInfluences
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.delong import DeLong, z_test
from polars_binmetrics._inference.design_effects import of_value
from polars_binmetrics._inference.estimate import Interval
from polars_binmetrics._inference.method import Method
from polars_binmetrics._inference.placements import PairedSweep, PlacementCollector
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.request import request
from polars_binmetrics._reductions.aggregation import summary, summary_with_rows
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.listing import Groups, listed
from polars_binmetrics._reductions.names import merge_sums
from polars_binmetrics._reductions.samples import struct_of
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows

_INTERVAL = pl.Struct(dict.fromkeys(Interval._fields, pl.Float64))
_COMPARISON = pl.Struct(
    dict.fromkeys(("difference", "se", "ci_low", "ci_high", "p_value"), pl.Float64)
)


def interval(rows: Rows, method: Method, level: ConfidenceLevel, variant: str) -> pl.Expr:
    """Return the aggregation of a metric's value, standard error and confidence interval."""

    def finish(sums: Sums, clustered: ClusteredVariance | None = None) -> pl.Series:
        found = method.interval_of(method.estimate(sums), clustered, level, variant)
        return struct_of(found._asdict(), _INTERVAL)

    plans, ids = method.interval_plans(), method.clusters(rows)
    if ids is None:
        return summary(rows, plans, finish, _INTERVAL)
    values = method.row_values(rows, None)
    # The sort that gives the sums also gives each row's placement value.
    swept = [plan for plan in plans if isinstance(plan, Swept)]

    def with_clusters(sums: Sums, groups: Groups) -> pl.Series:
        placements = None
        if swept:
            collector, sweep = PlacementCollector(groups.samples[0]), Sweep(swept, rows.score.dtype)
            ranked = sweep.sums(groups.samples[0], pl.thread_pool_size(), collector.visit)
            sums, placements = merge_sums(sums, ranked), collector.found
        return finish(sums, _variance(method, groups, len(values), placements))

    others = [plan for plan in plans if plan not in swept]
    return summary_with_rows(rows, others, with_clusters, _INTERVAL, [ids, *values])


def compare_auc(rows: Rows, baseline: Rows, sampling: Sampling, level: ConfidenceLevel) -> pl.Expr:
    """Return the aggregation of DeLong's paired test, or Obuchowski's (1997) under clusters."""
    method, plan = DeLong(request("roc_auc"), sampling), PairedSweep(baseline, sampling)

    def finish(groups: Groups) -> pl.Series:
        own, other = groups.samples
        change = method.difference(plan.sums(own, other, pl.thread_pool_size()))
        se, adjusted = change.se, level
        if groups.carried:
            clustered = _variance(method, groups, 0)
            se, adjusted = np.sqrt(clustered.variance), level.under(of_value(clustered, change))
        low, high, p_value, _ = z_test(change.value, change.se, adjusted)
        bounds = {"ci_low": low.clip(-1, 1), "ci_high": high.clip(-1, 1)}
        fields = {"difference": change.value, "se": se, **bounds, "p_value": p_value}
        return struct_of(fields, _COMPARISON)

    return listed(
        rows.shared_with(baseline),
        [rows.score.expr, baseline.score.expr],
        finish,
        _COMPARISON,
        carried=[] if rows.cluster is None else [rows.cluster],
    )


def _variance(
    method: Method, groups: Groups, value_count: int, placements: Floats | None = None
) -> ClusteredVariance:
    """Return each group's cluster-robust variance.

    The groups carry the clusters' ids, the method's row values, and its subgroups' ids.
    """
    ids, *columns = groups.carried
    samples, threads = groups.samples, pl.thread_pool_size()
    rows = ClusteredRows(
        groups.cells(ids),
        samples[0].positive,
        samples[0].weight,
        [column.cast(pl.Float64).to_numpy() for column in columns[:value_count]],
        samples.__getitem__,
        lambda: groups.cells(columns[value_count]),
        lambda score, cells: cells.ranked(samples[score], threads),
        threads,
        placements,
    )
    return ClusterInfluences(
        rows.cells, method.row_terms(rows, paired=len(samples) > 1), threads
    ).own
