"""Multiclass metrics, as means over rows that hold the true class's probability."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._metrics.probability import checked_eps, mean_of, surprise
from polars_binmetrics._reductions.sums import Summed


def multiclass_accuracy() -> Summed:
    return mean_of("correct", lambda rows: rows.positive.cast(pl.Float64), checks=())


def multiclass_log_loss(eps: float) -> Summed:
    eps = checked_eps(eps)
    return mean_of("log loss", lambda rows: surprise(rows.probability, eps), checks=())
