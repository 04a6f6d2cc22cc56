"""`recalibrate` fits a correction to a model's scores."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._recalibration.learning import learned
from polars_binmetrics._recalibration.recalibration import Recalibration
from polars_binmetrics._recalibration.validation import METRICS
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.arguments import Columns, IntoSlices, Settings


def recalibrate(
    frame: Any,
    score: str | pl.Expr,
    label: str | pl.Expr,
    *,
    features: IntoSlices = (),
    slices: IntoSlices = (),
    depth: int = 2,
    confidence: float = 0.95,
    memory_limit: int | str | None = None,
    client: Any = None,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    pos_label: object = None,
    min_per_class: int = 10,
    seed: int = 0,
    progress: bool | None = None,
) -> Recalibration:
    """
    Fit a correction that turns one model's scores into calibrated probabilities.

    It is the residual model of `diagnose`: an overall curve, and an intercept and a slope for each
    region where the scores are off. It is fitted four times, each without a quarter of the rows,
    then averaged, and shrunk as far as the held-out rows ask. Fit it on rows that the model was
    not trained on. Arguments that are not listed here are those of `evaluate`.

    Parameters
    ----------
    score
        One column of probabilities, logits or points, in either direction.
    features, slices, depth
        The columns whose regions may get a correction of their own, as in `diagnose`. They must be
        columns, and not computed. With none, the correction is strictly monotone.
    confidence
        The level of the intervals in `validation`.
    cluster_by
        Whole clusters are held out.
    seed
        It decides which rows are held out together.

    Returns
    -------
    Recalibration
        It has `expr()`, `sql()`, `terms`, `validation` and `save(path)`.

    Examples
    --------
    >>> loans = binm.demo_data(40_000)
    >>> fix = binm.recalibrate(loans.head(20_000), "forest", "y", features=["region", "channel"])
    >>> scored = loans.tail(20_000).with_columns(fix.expr())
    >>> slopes = pl.col("forest", "forest_recalibrated").binm.calibration_slope("y")
    >>> scored.select(slopes.round(1)).row(0)
    (0.6, 1.0)
    """
    _options.confidence_level(confidence)
    given = score, label, slices, depth, None, weight, pos_label, cluster_by
    settings = Settings(None, weight_kind, min_per_class, 1000, seed, progress)
    columns = Columns(*given, searched=features)
    return fitted(frame, columns, settings, confidence, memory_limit, client)


def fitted(
    frame: Any,
    columns: Columns,
    settings: Settings,
    confidence: float,
    memory_limit: int | str | None,
    client: Any,
) -> Recalibration:
    study = open_study(
        "recalibrate", frame, columns, settings, ["paired"], memory_limit, client, defaults=METRICS
    )
    with naming_read_failures(), np.errstate(all="ignore"):
        return Recalibration(learned(study, confidence))
