"""`diagnose` says what is wrong with a model."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._diagnosis.diagnosing import diagnosed
from polars_binmetrics._diagnosis.examination import AUC
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.periods import Every, Periods, optional_time


def diagnose(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    slices: IntoSlices = (),
    depth: int = 2,
    baseline: str | pl.Expr | None = None,
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    confidence: float = 0.95,
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
    threshold: IntoThresholds = None,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    pos_label: object = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Name each model's distinct faults, the most harmful first.

    A fault is listed once, under the slice and kind that explain it best. Redundant slices and
    metrics that show the same fault are not listed, nor are differences that base rates alone
    produce. Arguments that are not listed here are those of `evaluate`; nothing is resampled.

    Parameters
    ----------
    baseline
        The score column of the model in use. It is diagnosed itself only if `score` lists it.
    time, every
        Together, as in `monitor`: look for lasting drops too.
    confidence
        `1 - confidence` bounds the chance of any false row in the whole table.
    metrics, threshold
        Each kind of fault has its own metric, so `metrics` is refused. None of them has a
        threshold, so `threshold` changes nothing.

    Returns
    -------
    DataFrame
        A row for each fault; empty for healthy models. After `evaluate`'s columns up to
        `too_small` come `kind` (`ranking`, `calibration`, `change` or `regression`), `value`,
        `reference_value`, `p_adjusted`, `summary` and, with `time`, a change's first `period`.

    Examples
    --------
    >>> models, slices = ["linear", "forest", "boosted"], ["region", "channel", "age_band"]
    >>> found = binm.diagnose(binm.demo_data(), models, "y", slices=slices)
    >>> for fault in found.select("model", "kind", "slice").rows():
    ...     print(fault)
    ('forest', 'calibration', 'overall')
    ('boosted', 'ranking', 'region=west, channel=partner')
    """
    _options.confidence_level(confidence)
    if metrics is not None:
        raise InvalidInput(
            "diagnose takes no metrics: each kind of fault has its own",
            "leave metrics out, or search a metric of your choice with worst_slices",
        )
    given = score, label, slices, depth, threshold, weight, pos_label, cluster_by
    columns = Columns(*given, baseline=baseline, carried=optional_time(time, every), every=every)
    settings = Settings(None, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "diagnose", frame, columns, settings, ["gap"], memory_limit, client, defaults=[AUC]
    )
    periods = None if every is None else Periods.of(study.engine, every)
    diagnosis = diagnosed(study, confidence, periods)
    for caution in diagnosis.cautions:
        caution.warn()
    return diagnosis.table
