"""Several metrics from one pass."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics._metrics.request import MetricLike, requests, values
from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods


class CombinedMethods(Methods):
    def metrics(
        self,
        label: IntoColumn,
        metrics: MetricLike | Iterable[MetricLike],
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        wanted = requests(metrics, threshold)
        if not wanted:
            raise ValueError("binm: metrics is empty; name at least one from binm.catalog()")
        return self._apply("metrics", label, weight, pos_label, lambda rows: values(rows, wanted))
