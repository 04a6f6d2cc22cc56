"""Metrics of how scores order the rows."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class RankingMethods(Methods):
    def roc_auc(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("roc_auc", label, weight, pos_label)

    def gini(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("gini", label, weight, pos_label)

    def partial_auc(
        self,
        label: IntoColumn,
        *,
        max_fpr: float,
        min_fpr: float = 0.0,
        standardize: bool = True,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar(
            "partial_auc",
            label,
            weight,
            pos_label,
            max_fpr=max_fpr,
            min_fpr=min_fpr,
            standardize=standardize,
        )

    def average_precision(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("average_precision", label, weight, pos_label)

    def pr_auc(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("pr_auc", label, weight, pos_label)

    def keras_auc(
        self,
        label: IntoColumn,
        *,
        curve: Literal["ROC", "PR"] = "ROC",
        num_thresholds: int = 200,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar(
            "keras_auc", label, weight, pos_label, curve=curve, num_thresholds=num_thresholds
        )

    def ks(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("ks", label, weight, pos_label)

    def precision_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("precision_at_top", label, weight, pos_label, k=k, fraction=fraction)

    def recall_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("recall_at_top", label, weight, pos_label, k=k, fraction=fraction)

    def lift_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("lift_at_top", label, weight, pos_label, k=k, fraction=fraction)
