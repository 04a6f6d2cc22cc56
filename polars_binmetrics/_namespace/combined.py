"""Several metrics from one pass."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics._errors import InvalidInput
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
        """
        What are several metrics of the same rows?

        Each has the value of its own method, but they share their counts and at most one sort. To
        unnest several models' results, pass `separator="_"` to `unnest`.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.
        metrics
            Names from `binm.catalog()`, or `binm.metric(name, alias=..., **options)` for a metric
            with options. Two may not share an output name.

        Returns
        -------
        Expr
            Struct with one Float64 field per metric, null where that metric is undefined.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
        >>> wanted = ["roc_auc", "recall", binm.metric("precision_at_top", alias="p1", k=1)]
        >>> df.select(pl.col("score").binm.metrics("y", wanted)).item()
        {'roc_auc': 0.75, 'recall': 0.5, 'p1': 1.0}
        """
        wanted = requests(metrics, threshold)
        if not wanted:
            raise InvalidInput("metrics is empty; name at least one from binm.catalog()")
        return self._apply("metrics", label, weight, pos_label, lambda rows: values(rows, wanted))
