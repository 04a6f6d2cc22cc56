"""Which other model to use where one is at fault."""

from __future__ import annotations

from math import inf

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.examination import AUC
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis, Fault
from polars_binmetrics._diagnosis.measuring import DUE, slopes
from polars_binmetrics._metrics.calibration import SLOPE
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import Values
from polars_binmetrics._study.study import Study


def alternatives(diagnosis: Diagnosis, confidence: float) -> list[Alternative | None]:
    """Return the best other model on each fault's rows, if that is clearly better.

    For a fault of calibration that takes a lower log loss, and a value closer to the true one.
    """
    whole = diagnosis.study.on(diagnosis.study.slicings[:1])
    with np.errstate(all="ignore"):
        return [_alternative(whole, fault, 1 - confidence) for fault in diagnosis.faults]


def _alternative(whole: Study, fault: Fault, alpha: float) -> Alternative | None:
    if fault.metric not in DUE or (fault.kind == "data" and fault.metric != AUC):
        return None
    by, sign = (AUC, 1) if fault.metric == AUC else ("log_loss", -1)
    others = [
        model
        for model in whole.models
        if model is not fault.model
        and not model.classes
        and model.class_name == fault.model.class_name
        and (by == AUC or whole.is_probability(model))
    ]
    questions = [
        question.where(fault.place.holds)
        for other in others
        for question in whole.comparisons(other, fault.examined, 1 - alpha, [by])
    ]
    rows = [answer.row(0, named=True) for answer in whole.ask(questions)]
    gains = {
        other: sign * row["difference"]
        for other, row in zip(others, rows, strict=True)
        if not row["either_small"]
        and row["p_value"] is not None
        and row["p_value"] * len(others) < alpha
    }
    for other in sorted((m for m, gain in gains.items() if gain > 0), key=lambda m: -gains[m]):
        value = value_where(whole, other, fault.metric, fault.place.holds)
        if value is not None and (by == AUC or _error(value, fault) < _error(fault.value, fault)):
            return Alternative(other.name, value, other.position)
    return None


def value_where(whole: Study, model: Model, metric: str, holds: pl.Expr) -> float | None:
    """Return a metric on some rows of a study that has no slices."""
    if metric == SLOPE:
        slope = float(slopes(whole, model.rows, holds)[0])
        return None if np.isnan(slope) else slope
    (measure,) = whole.measures(model, [metric])
    value: float | None = whole.ask([Values(measure.where(holds))])[0]["value"][0]
    return value


def _error(value: float | None, fault: Fault) -> float:
    return inf if value is None else abs(value - DUE[fault.metric])
