"""The decision curve: net benefit at many thresholds, beside that of treating everyone."""

from __future__ import annotations

from collections.abc import Sequence, Sized

import polars as pl

from polars_binmetrics._curves.table import TABLE_FIELDS, descending_thresholds, threshold_table
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.benefit import benefit, checked_risk
from polars_binmetrics._metrics.probability import NEEDS_PROBABILITIES
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Number

_PERCENTS = [percent / 100 for percent in range(1, 100)]


def risk_thresholds(thresholds: object) -> list[Number]:
    """Return the checked thresholds, descending."""
    if isinstance(thresholds, Sized) and not len(thresholds):
        raise InvalidInput("thresholds is empty", "pass None for 0.01 to 0.99")
    listed = descending_thresholds(_PERCENTS if thresholds is None else thresholds, None) or []
    for threshold in listed:
        checked_risk("thresholds", threshold)
    return listed


def decision_curve(rows: Rows, thresholds: Sequence[Number]) -> pl.Expr:
    """Return the decision curve (Vickers and Elkin, 2006): net benefit by threshold."""
    table = threshold_table(rows.with_checks(NEEDS_PROBABILITIES), [], thresholds, None)
    risk, tp, fp, fn, tn = map(pl.element().struct.field, TABLE_FIELDS)
    total = (tp + fp) + (fn + tn)
    point = pl.struct(
        threshold=risk,
        net_benefit=benefit(tp / total, fp / total, risk),
        treat_all=benefit((tp + fn) / total, (fp + tn) / total, risk),
    )
    return table.list.eval(point).list.reverse()
