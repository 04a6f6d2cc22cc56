"""Metrics of a model with one probability per class."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics._metrics import multiclass
from polars_binmetrics._metrics.probability import DEFAULT_EPS
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.binding import FIELDS, let
from polars_binmetrics._reductions.summary import summary
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.binary import over_columns
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.multiclass import checked_classes, true_class_rows


class MulticlassMethods(Methods):
    def multiclass_accuracy(
        self,
        label: IntoColumn,
        *,
        classes: Iterable[object] | None = None,
        weight: IntoWeight = None,
    ) -> pl.Expr:
        plan = multiclass.multiclass_accuracy()
        mean = self._multiclass_mean(plan, label, classes, weight, must_sum_to_one=False)
        return mean.name.suffix("_multiclass_accuracy")

    def multiclass_log_loss(
        self,
        label: IntoColumn,
        *,
        classes: Iterable[object] | None = None,
        eps: float = DEFAULT_EPS,
        weight: IntoWeight = None,
    ) -> pl.Expr:
        plan = multiclass.multiclass_log_loss(eps)
        mean = self._multiclass_mean(plan, label, classes, weight, must_sum_to_one=True)
        return mean.name.suffix("_multiclass_log_loss")

    def _multiclass_mean(
        self,
        plan: Summed,
        label: IntoColumn,
        classes: Iterable[object] | None,
        weight: IntoWeight,
        *,
        must_sum_to_one: bool,
    ) -> pl.Expr:
        names = checked_classes(classes)

        def build(score: Column, truth: Column, weights: Column | None) -> pl.Expr:
            rows = true_class_rows(
                score, truth, weights, classes=names, must_sum_to_one=must_sum_to_one
            )
            return let(summary(rows, [plan]), plan.formula(FIELDS).fill_nan(None))

        return over_columns(self._receiver, label, weight, build)
