"""Count a multiclass model's confusion matrix, of true against most probable class."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._diagnosis.findings import Fault
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._report.evidence import ReportEvidence
from polars_binmetrics._source import names_in
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import keys_in

# This bounds the matrices' share of the file.
_MOST_CELLS = 200_000


def confusion_data(
    evidence: ReportEvidence, charted: Integers, faults: Sequence[Fault]
) -> dict[str, Any] | None:
    """Count each score overall, on as many `charted` slices as fit, and on each fault's rows."""
    if (together := evidence.together) is None:
        return None
    study, models = evidence.study, together.study.models
    count = len(study.inputs.classes)
    shown = np.append(0, charted[: _MOST_CELLS // (len(models) * count**2)])
    regions = [fault.place.holds for fault in faults]
    # One further group takes the slices that are not shown, and the faults' follow it.
    group_of_slice = np.full(len(study.slices), len(shown))
    group_of_slice[shown] = np.arange(len(shown))
    shape = len(models), len(shown) + 1 + len(regions), count, count
    exprs = [*regions, *(key.value for key in keys_in(study.slicings))]
    exprs += [expr for model in models for expr in _columns(model).values()]
    needed = names_in(exprs)
    read = partial(_counted, models, study.slices, group_of_slice, regions, shape)
    cells = study.engine.gather(read, Histogram.merged, needed).sums["weight"]
    return {"slices": shown, "cells": [np.delete(own, len(shown), 0).ravel() for own in cells]}


def _columns(model: Model) -> dict[str, pl.Expr]:
    assert model.predicted is not None
    rows = model.rows
    weight = pl.when(rows.kept).then(1.0 if rows.weight is None else rows.weight)
    named = {"true": pl.col("label"), "predicted": model.predicted, "weight": weight}
    return {name: column.fill_null(0) for name, column in named.items()}


def _counted(
    models: Sequence[Model],
    slices: Slices,
    group_of_slice: Integers,
    regions: Sequence[pl.Expr],
    shape: tuple[int, ...],
    batch: pl.DataFrame,
) -> Histogram:
    found = Histogram.zeros(["weight"], shape)
    parts: list[tuple[pl.DataFrame, Sequence[Integers | int]]] = [
        (rows, [group_of_slice[own] for own in numbers]) for rows, numbers in slices.of_rows(batch)
    ]
    first = shape[1] - len(regions)
    parts += [(batch.filter(holds), [group]) for group, holds in enumerate(regions, first)]
    for index, model in enumerate(models):
        for rows, groups in parts:
            true, predicted, weight = (c.to_numpy() for c in rows.select(**_columns(model)))
            for group in groups:
                found.add([index, group, true, predicted], {"weight": weight})
    return found
