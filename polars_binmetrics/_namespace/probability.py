"""Metrics that read the score as a probability."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._metrics.probability import DEFAULT_EPS
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.bins import Strategy


class ProbabilityMethods(Methods):
    def log_loss(
        self,
        label: IntoColumn,
        *,
        eps: float = DEFAULT_EPS,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("log_loss", label, weight, pos_label, eps=eps)

    def brier(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("brier", label, weight, pos_label)

    def d2_log_loss(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("d2_log_loss", label, weight, pos_label)

    def d2_brier(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("d2_brier", label, weight, pos_label)

    def observed_expected_ratio(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        return self._scalar("observed_expected_ratio", label, weight, pos_label)

    def ece(
        self,
        label: IntoColumn,
        *,
        bins: int = 10,
        strategy: Strategy = "uniform",
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        return self._scalar("ece", label, weight, pos_label, bins=bins, strategy=strategy)
