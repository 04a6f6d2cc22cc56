"""Confidence intervals and the paired AUC test."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._inference import paired_auc
from polars_binmetrics._inference.closed_form import closed_form, interval
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods
from polars_binmetrics._rows.binary import Rows, over_columns
from polars_binmetrics._rows.columns import Column, single_column, with_dtypes
from polars_binmetrics._rows.weights import WeightKind, is_sampling


class UncertaintyMethods(Methods):
    def ci(
        self,
        label: IntoColumn,
        metric: MetricLike = "roc_auc",
        *,
        confidence: float = 0.95,
        method: Literal["logit", "wald", "wilson", "t"] | None = None,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        weight_kind: WeightKind | None = None,
        pos_label: object = None,
    ) -> pl.Expr:
        wanted = request(metric, threshold)
        level = _options.confidence_level(confidence)
        form = closed_form(wanted, method, sampling=is_sampling(weight, weight_kind))
        if form is None:
            raise ValueError(
                f"binm: {wanted.entry.name} has no closed-form interval; "
                "binm.evaluate(..., confidence=0.95) bootstraps one for all metrics but ece and ks"
            )
        return self._apply(
            f"{wanted.name}_ci", label, weight, pos_label, lambda rows: interval(rows, form, level)
        )

    def compare_auc(
        self,
        label: IntoColumn,
        *,
        baseline: IntoColumn,
        confidence: float = 0.95,
        weight: IntoWeight = None,
        weight_kind: WeightKind | None = None,
        pos_label: object = None,
    ) -> pl.Expr:
        other = single_column("baseline", baseline)
        level = _options.confidence_level(confidence)
        sampling = is_sampling(weight, weight_kind)

        def build(score: Column, truth: Column, weights: Column | None) -> pl.Expr:
            def against(columns: list[Column]) -> pl.Expr:
                rows, base = (Rows.of(s, truth, weights, pos_label) for s in (score, columns[0]))
                return paired_auc.compare_auc(rows, base, level, sampling=sampling)

            return with_dtypes([other], against)

        return over_columns(self._receiver, label, weight, build).name.suffix("_compare_auc")
