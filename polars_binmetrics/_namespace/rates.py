"""The confusion matrix and its plain proportions."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods
from polars_binmetrics._reductions.binding import FIELDS, let, record
from polars_binmetrics._reductions.counts import Counts, counted
from polars_binmetrics._reductions.summary import summary
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Threshold


class RateMethods(Methods):
    def confusion_matrix(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        plan = counted(lambda counts: counts, Threshold.of(threshold))

        def build(rows: Rows) -> pl.Expr:
            counts: Counts = plan.formula(FIELDS)
            cells = counts.as_output(weighted=rows.weight is not None)
            return let(summary(rows, [plan]), record(cells))

        return self._apply("confusion_matrix", label, weight, pos_label, build)

    def accuracy(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("accuracy", label, weight, pos_label, threshold=threshold)

    def precision(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("precision", label, weight, pos_label, threshold=threshold)

    def recall(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("recall", label, weight, pos_label, threshold=threshold)

    def specificity(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("specificity", label, weight, pos_label, threshold=threshold)

    def npv(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("npv", label, weight, pos_label, threshold=threshold)

    def fpr(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("fpr", label, weight, pos_label, threshold=threshold)

    def fnr(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("fnr", label, weight, pos_label, threshold=threshold)

    def jaccard(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("jaccard", label, weight, pos_label, threshold=threshold)

    def selection_rate(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("selection_rate", label, weight, pos_label, threshold=threshold)

    def prevalence(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("prevalence", label, weight, pos_label)
