"""Threshold metrics that combine the confusion matrix's rates."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods


class ThresholdMethods(Methods):
    def balanced_accuracy(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("balanced_accuracy", label, weight, pos_label, threshold=threshold)

    def f1(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("f1", label, weight, pos_label, threshold=threshold)

    def f_beta(
        self,
        label: IntoColumn,
        *,
        beta: float,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("f_beta", label, weight, pos_label, beta=beta, threshold=threshold)

    def g_mean(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("g_mean", label, weight, pos_label, threshold=threshold)

    def mcc(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("mcc", label, weight, pos_label, threshold=threshold)

    def cohen_kappa(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("cohen_kappa", label, weight, pos_label, threshold=threshold)

    def youden_j(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("youden_j", label, weight, pos_label, threshold=threshold)

    def positive_likelihood_ratio(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar(
            "positive_likelihood_ratio", label, weight, pos_label, threshold=threshold
        )

    def negative_likelihood_ratio(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar(
            "negative_likelihood_ratio", label, weight, pos_label, threshold=threshold
        )

    def expected_cost(
        self,
        label: IntoColumn,
        *,
        cost_fp: float,
        cost_fn: float,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar(
            "expected_cost",
            label,
            weight,
            pos_label,
            cost_fp=cost_fp,
            cost_fn=cost_fn,
            threshold=threshold,
        )
