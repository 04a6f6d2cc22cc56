"""Multiclass metrics: means over the true class's probability, and any metric per class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics._metrics.catalog import find_entry
from polars_binmetrics._metrics.probability import checked_eps, mean_of, row_log_loss
from polars_binmetrics._metrics.request import Metric, Request, value
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._reductions.sums import POSITIVE_WEIGHT_SUM, Summed
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.elementwise import as_number

Average = Literal["macro", "weighted"] | None
ACCURACY, LOG_LOSS = "multiclass_accuracy", "multiclass_log_loss"
OF_ALL_CLASSES = {
    name: Metric(replace(find_entry(like), name=name), name, options)
    for name, like, options in ((ACCURACY, "recall", {"threshold": 1}), (LOG_LOSS, "log_loss", {}))
}
"""An audit takes these as binary metrics of rows that are all positive.

Their scores are whether the prediction is right, and the probability of the true class.
"""


def multiclass_accuracy() -> Summed:
    """Plan the weighted share of rows whose predicted class is the true one."""
    return mean_of("correct", lambda rows: as_number(rows.positive), checks=())


def multiclass_log_loss(eps: float) -> Summed:
    """Plan the categorical cross-entropy: the mean of -log of the true class's probability."""
    eps = checked_eps(eps)
    return mean_of("log loss", lambda rows: row_log_loss(rows.probability, eps), checks=())


def one_vs_rest(classes: Mapping[str, Rows], wanted: Request, average: Average) -> pl.Expr:
    """Return a binary metric of each class against the rest, or its macro or weighted mean."""
    values = [value(rows, wanted) for rows in classes.values()]
    if average is None:
        return pl.struct(found.alias(name) for name, found in zip(classes, values, strict=True))
    if wanted.threshold is not None and isinstance(cut := wanted.threshold.value, pl.Expr):
        classes = {name: rows.where(cut.is_not_null()) for name, rows in classes.items()}
    (positives,) = POSITIVE_WEIGHT_SUM.values()
    weight_sums = (
        [positives.total(rows) for rows in classes.values()] if average == "weighted" else []
    )

    def mean(fields: pl.Series) -> pl.Series:
        table = fields.struct.unnest().to_numpy()
        found, weights = table[:, : len(values)], table[:, len(values) :] if weight_sums else 1.0
        weights = np.where(np.isnan(found), 0.0, weights)
        with np.errstate(all="ignore"):
            total = np.where(weights > 0, weights * found, 0.0).sum(axis=1)
            return column_of(wanted.entry.finished(total / weights.sum(axis=1)))

    parts = pl.struct(part.alias(str(index)) for index, part in enumerate([*values, *weight_sums]))
    return parts.map_batches(mean, pl.Float64, is_elementwise=True)
